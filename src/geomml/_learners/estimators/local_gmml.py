"""The LocalGMML estimator."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from geomml._core.arrays import BLOCK_CELLS, Floats, Ints, widened
from geomml._core.parameters import check_count, checked_generator
from geomml._core.stats.labels import by_first_appearance, encode
from geomml._core.stats.sampling import distinct_by_class
from geomml._core.stats.summary import Summary
from geomml._learners.base.scalable_learner import ScalableLearner
from geomml._learners.solvers.local_gmml import learn_local_gmml, sample_size
from geomml._learners.supervision.classes import Classes

REPEATS_MAY_HIDE_WIDTH = 4  # rows a column, up to which the distinct rows may be fewer than the columns


class LocalGMML(ScalableLearner):
    """GMML's closed form, repeated on each row's neighbours. The most accurate learner here.

    This is geomml's extension, not the published method.

    Parameters
    ----------
    n_rounds : int, default=5
        Rounds of neighbour search. Their steps shrink, so there is no stopping rule to tune. Fewer rounds take
        longer steps.
    n_neighbors : int, default=12
        Neighbours weighed on each side: in a row's own class, and in the others.
    n_anchors : int or None, default=None
        Rows whose neighbours are searched in a round. None is a quarter of the rows, from 1,000 to 2,000.
    target : {"classes", "continuous"}, default="classes"
        What y holds. It is never guessed. With "continuous", pairs are the more similar the closer their values.
    power : float in [0, 1], default=1.0
        The learned A is raised to this power. Below 1 it stays nearer plain distance.
    standardize, n_components
        As in `GMML`. Up to 16 outputs are refitted to the neighbours that they give.
    random_state : int or None, default=0
    verbose : bool, default=False

    Attributes
    ----------
    n_iter_ : int
    loss_curve_ : array of shape (n_iter_,)
        At the start of each round, the mean share of a row's soft vote that goes to other classes. For a
        continuous target, the neighbours' mean squared gap as a share of all pairs'.

    Notes
    -----
    Each round takes S and D over near neighbours, weighted towards the rows that are in doubt, and moves L
    by S⁻¹ #½ D. It is not proved to converge. It needs the class statistics, which take one pass, and a sample
    of at most 60,000 rows. So X may be a memory map, a sparse matrix or a Dask collection of any length.

    Examples
    --------
    >>> from geomml import LocalGMML, datasets
    >>> X, y = datasets.load("wine")
    >>> model = LocalGMML(n_components=2).fit(X, y)
    >>> model.transform(X).shape
    (178, 2)
    """

    _solver = staticmethod(learn_local_gmml)
    _own_checks: ClassVar = {"n_neighbors": partial(check_count, low=3)}

    n_rounds: int = 5
    n_neighbors: int = 12
    n_anchors: int | None = None
    power: float = 1.0
    random_state: Any = 0
    verbose: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the metric. A whole-number `sample_weight` stands for copies of its row."""
        return self._fit(X, y, sample_weight)

    def _sample_plan(self) -> tuple[int, np.random.Generator]:
        return sample_size(self.n_features_in_), checked_generator(self.random_state)

    def _of_summary(self, summary: Summary) -> Classes:
        return self._classes_from(summary.statistics, self.standardize, summary.take_sample())

    def _of_rows(self, X: Any, classes: Any, codes: Ints, weights: Floats | None) -> Classes:
        codes = by_first_appearance(codes)
        if X.shape[0] <= REPEATS_MAY_HIDE_WIDTH * X.shape[1] and X.shape[0] * X.shape[1] <= BLOCK_CELLS:
            X, codes, weights = _merged(widened(X), codes, weights)
        return Classes.of_rows(X, codes, weights, self.standardize, span=True)


def _merged(X: Floats, codes: Ints, weights: Floats | None) -> tuple[Floats, Ints, Floats | None]:
    """Repeats as weights, so that both take one route."""
    if (weights is not None and (weights != np.rint(weights)).any()) or not np.isfinite(X).all():
        return X, codes, weights
    order, totals = distinct_by_class(X, codes, weights)
    if len(order) == len(codes):
        return X, codes, weights
    if totals is None:
        totals = np.full(len(order), (len(codes) if weights is None else weights.sum()) / len(order))
    return X[order], by_first_appearance(encode(codes[order])[1]), totals
