"""The GMMLCV estimator, and its `cv`, `scoring` and `max_scored_rows` as folds that its solver can score."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.neighbors import KNeighborsClassifier

from geomml._core.arrays import Array, Floats, Ints
from geomml._core.parameters import check_count
from geomml._core.stats.folds import stratified_folds
from geomml._core.stats.labels import by_first_appearance
from geomml._core.stats.sampling import stratified_sample
from geomml._learners.base.checks import checked_class_sizes, checked_labels
from geomml._learners.base.learner import LabelLearner
from geomml._learners.solvers.gmml_cv import Fold, learn_gmml_cv
from geomml._learners.supervision.classes import Classes
from geomml._neighbors.search import accuracies


class GMMLCV(LabelLearner):
    """GMML with t and λ chosen by cross-validated nearest-neighbour score.

    Parameters
    ----------
    ts : sequence of floats in [0, 1], default=(0.0, 0.1, ..., 1.0)
    regularizations : sequence of floats >= 0, default=(1e-6, 1e-2, 1.0)
    cv : int, splitter or iterable of (train, test), default=5
        An int gives that many stratified folds, which keep each of `groups` whole.
    n_neighbors : int, default=3
        A tied vote goes to the nearest.
    scoring : str or callable, default="accuracy"
        Any scikit-learn scorer for classifiers.
    max_scored_rows : int or None, default=4000
        Each fold's metric is learned from all its training rows, but scored on a stratified sample of this
        many training and test rows together, so that the cost stays linear in n.
    prior, standardize, n_components
        As in `GMML`. The search scores the metric with all its outputs.
    random_state : int or None, default=0
        Seeds that sample.

    Attributes
    ----------
    t_, regularization_, best_score_ : float
        Of equal scores, the first in the order of `cv_results_` wins, as in GridSearchCV.
    cv_results_ : dict
        As in GridSearchCV, with `param_t` and `param_regularization`.

    Notes
    -----
    One factorisation gives A(t) = Wᵀ diag(σ^2t) W for every t, so a new t only rescales columns.

    Examples
    --------
    >>> from geomml import GMMLCV, datasets
    >>> X, y = datasets.load("wine")
    >>> model = GMMLCV(ts=(0.1, 0.5, 0.9)).fit(X, y)
    >>> model.t_ in model.ts, model.best_score_ > 0.95
    (True, True)
    """

    _solver = staticmethod(learn_gmml_cv)

    ts: Sequence[float] = field(default=tuple(i / 10 for i in range(11)), kw_only=False)
    regularizations: Sequence[float] = (1e-6, 1e-2, 1.0)
    cv: Any = 5
    n_neighbors: int = 3
    scoring: Any = "accuracy"
    max_scored_rows: int | None = 4000
    prior: Any = "identity"
    random_state: Any = 0

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search the grid, then fit the best point on all rows. `groups` goes to the splitter."""
        return self._fit(X, y, groups)

    def _learn(self, X: Array, settings: dict[str, Any], *targets: Any) -> None:
        y, groups = targets
        super()._learn(X, settings | {"folds": scored_folds(self, X, y, groups, settings["rng"])}, y)


def scored_folds(search: Any, X: Floats, y: Any, groups: Any, rng: np.random.Generator) -> Iterator[Fold]:
    """`search` is a GMMLCV whose parameters have been checked."""
    classes, sorted_codes = checked_labels(y, len(X))
    codes, k, most = by_first_appearance(sorted_codes), search.n_neighbors, search.max_scored_rows
    for train, test in _splits(search.cv, X, sorted_codes, groups):
        try:
            checked_class_sizes(codes[train])
        except ValueError as error:
            raise ValueError(f"A training fold of cv cannot be learned from: {error} Try GMML.") from None
        if len(train) < X.shape[1]:
            fold = Classes.of_rows(X[train], codes[train], None, search.standardize, isinstance(search.prior, str))
        else:
            # Weights of 0 and 1 pick the fold without copying it.
            weights = np.bincount(train, minlength=len(codes)).astype(float)
            fold = Classes.of_rows(X, codes, weights, search.standardize, span=False)
        if most is not None and (total := len(train) + len(test)) > most:
            n_test = max(1, round(most * len(test) / total))
            train = train[stratified_sample(codes[train], max(1, most - n_test), rng, k)]
            test = test[stratified_sample(codes[test], n_test, rng)]
        score = _scorer(search.scoring, min(k, len(train)), classes, sorted_codes[train], sorted_codes[test])
        yield Fold(fold, X[train], X[test], score)


def _splits(cv: Any, X: Floats, codes: Ints, groups: Any) -> list[tuple[Ints, Ints]]:
    if isinstance(cv, int | np.integer):
        splits = stratified_folds(codes, check_count("cv", cv, 2), groups)
    else:
        splits = list(check_cv(cv, codes, classifier=True).split(X, codes, groups))
    if not splits:
        raise ValueError("cv gave no splits. If it is a generator, it may be used up: pass a list.")
    numbers = np.arange(len(codes))
    return [(numbers[train], numbers[test]) for train, test in splits]


def _scorer(
    scoring: Any, k: int, classes: np.ndarray, known: Ints, truth: Ints
) -> Callable[[Floats, Floats, Floats], Floats]:
    if scoring in ("accuracy", None):
        return partial(accuracies, known, truth, k)
    scorer = get_scorer(scoring)
    # Scorers may name a label (pos_label), so they get the labels wherever scikit-learn can take them.
    kinds = set(map(type, classes.tolist()))
    names = np.array(classes.tolist()) if len(kinds) == 1 and kinds <= {str, int, float, bool} else None
    y_train, y_test = (known, truth) if names is None else (names[known], names[truth])
    voter = KNeighborsClassifier(k, weights=_nearest_breaks_ties, algorithm="brute")
    return lambda train, test, scales: np.array(
        [float(scorer(voter.fit(train * scale, y_train), test * scale, y_test)) for scale in scales]
    )


def _nearest_breaks_ties(distances: Floats) -> Floats:
    return np.ones_like(distances, float) + 1e-6 * 0.5 ** np.arange(distances.shape[1])
