"""The MLKR estimator."""

from typing import Any, Self

import numpy as np

from geomml._core.arrays import Array
from geomml._learners.base.checks import checked_values
from geomml._learners.base.learner import IterativeLearner
from geomml._learners.solvers.mlkr import learn_mlkr
from geomml._learners.supervision.classes import Continuous


class MLKR(IterativeLearner):
    """Metric Learning for Kernel Regression: the distance under which near rows best predict a continuous y.

    Parameters
    ----------
    init : array of shape (n_components, n_features) or None, default=None
        The L to start from, in the input's units. None starts from plain distance on columns of unit variance, or
        with fewer outputs from their principal axes. The objective has many minima, so the start matters.
    max_scored_rows : int or None, default=4000
        With more rows, the error is taken over a sample of this size. Every row still serves as a neighbour.
    max_iter : int, default=1000
    tol : float, default=3e-4
        Stop when five iterations lower the objective by less than this share.
    standardize, n_components
        As in `GMML`. Fewer outputs are learned as such, not cut from a full metric.
    random_state : int or None, default=0
    verbose : bool, default=False

    Attributes
    ----------
    n_iter_ : int
    objective_ : float
        The mean squared leave-one-out error, as a share of y's variance. L was fitted to it, so it flatters.

    Notes
    -----
    Each row is predicted by the mean of the others' y, with weights exp(−d²). Memory is linear in the rows. Nothing
    restrains L, so with few rows for each of its entries it overfits: `LocalGMML(target="continuous")` does less so.

    References
    ----------
    Weinberger and Tesauro, "Metric Learning for Kernel Regression", AISTATS 2007.

    Examples
    --------
    >>> from geomml import MLKR, datasets
    >>> X, _ = datasets.load("iris")
    >>> model = MLKR().fit(X[:, :3], X[:, 3])
    >>> model.objective_ < 0.1
    True
    """

    _solver = staticmethod(learn_mlkr)

    init: Any = None
    max_scored_rows: int | None = 4000
    tol: float = 3e-4
    standardize: bool = True
    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the metric from rows and a number for each."""
        return self._fit(X, y)

    def _supervision(self, X: Array, y: Any) -> Continuous:
        values = checked_values(y, X.shape[0])
        if len(values) < 3 or np.ptp(values) == 0:
            raise ValueError(
                f"y has {len(np.unique(values))} different value(s) in {len(values)} sample(s), "
                "but at least 2 values in 3 rows are needed."
            )
        return Continuous.of_values(X, values, None, self.standardize, self._may_use_span)
