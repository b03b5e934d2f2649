"""Score GMML over a grid of t and λ, with one factorisation for each fold and λ, and fit the best point."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from geomml._core.arrays import Array, Floats
from geomml._core.matrices.linalg import NotPositiveDefinite
from geomml._learners.solvers.gmml import gmml_path, learn_gmml
from geomml._learners.solvers.outputs import Learned, is_collapsed
from geomml._learners.solvers.prior import prior_for
from geomml._learners.supervision.base import Supervision


@dataclass(frozen=True)
class Fold:
    supervision: Supervision
    train: Floats  # the rows to score on, in the input's units
    test: Floats
    score: Callable[[Floats, Floats, Floats], Floats]  # of those rows once turned, under each row of column scales


def learn_gmml_cv(
    supervision: Supervision,
    folds: Iterable[Fold],
    ts: list[float],
    regularizations: list[float],
    prior: str | Array,
    n_components: int | None,
) -> Learned:
    scores = np.array([score_grid(fold, prior, ts, regularizations).ravel() for fold in folds])
    means = scores.mean(axis=0)
    points = [{"regularization": regularization, "t": t} for regularization in regularizations for t in ts]
    failed = sorted({points[i]["regularization"] for i in np.flatnonzero(np.isnan(means))})
    message = f"regularizations {failed} gave no score: too small for singular data, or the scorer gave NaN."
    if np.isnan(means).all():
        raise ValueError(f"{message} Add a larger value.")
    ranked = np.nan_to_num(means, nan=-np.inf)
    results = {
        "params": points,
        "param_t": np.array([point["t"] for point in points]),
        "param_regularization": np.array([point["regularization"] for point in points]),
        **{f"split{i}_test_score": fold for i, fold in enumerate(scores)},
        "mean_test_score": means,
        "std_test_score": scores.std(axis=0),
        "rank_test_score": rankdata(-ranked, method="min").astype(np.int32),
    }
    winners = [points[i] for i in np.flatnonzero(ranked == ranked.max())]
    # Where the folds tell no two points apart, the first may weigh only directions in which no row varies.
    for regularization, t in (point.values() for point in [*winners, winners[0]]):
        linear_map = learn_gmml(supervision, t, regularization, prior, n_components).linear_map
        if len(winners) < len(points) or not is_collapsed(supervision, linear_map):
            break
    return Learned(
        linear_map,
        {"cv_results_": results, "t_": t, "regularization_": regularization, "best_score_": float(ranked.max())},
        cautions=(FitFailedWarning(f"{message} They were passed over."),) if failed else (),
    )


def score_grid(fold: Fold, prior: str | Array, ts: Sequence[float], regularizations: Sequence[float]) -> Floats:
    """Scores of shape (λ, t), NaN where λ is too small for the data.

    What a test row has outside the span of wide training rows is equally far from all of them, and so
    changes no neighbour.
    """
    train, test = (fold.supervision.coordinates.rows(rows) for rows in (fold.train, fold.test))
    scores, A0 = np.full((len(regularizations), len(ts)), np.nan), prior_for(prior, fold.supervision)
    for row, regularization in zip(scores, regularizations, strict=True):
        with suppress(NotPositiveDefinite):
            path = gmml_path(fold.supervision, regularization, A0)
            turned_train, turned_test = train @ path.directions.T, test @ path.directions.T
            row[:] = fold.score(turned_train, turned_test, path.sigma ** np.array(ts)[:, None])
    return scores
