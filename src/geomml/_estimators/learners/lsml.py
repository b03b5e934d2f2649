"""The LSML estimator."""

from typing import Any

from geomml._estimators.order_learner import OrderLearner
from geomml._solvers.lsml import learn_lsml


class QuadrupletLSML(OrderLearner):
    """Least Squared-residual Metric Learning: stay near the prior while each (a, b, c, d) has d(a, b) ≤ d(c, d).

    Quadruplets are an array of shape (m, 4, d), or row numbers of shape (m, 4) into `points`.

    Parameters
    ----------
    gamma : float > 0, default=1.0
        γ, the price of broken quadruplets. With many of them, a higher one lets the metric move farther.
    max_iter : int, default=1000
    tol : float, default=1e-5
        Stop when the objective is within about this share of its minimum.
    prior, standardize, n_components
        As in `GMML`.
    verbose : bool, default=False

    Attributes
    ----------
    n_iter_ : int
    objective_ : float

    Notes
    -----
    It minimises the LogDet divergence from the prior plus γ times the weighted mean of max(0, d(a, b) − d(c, d))².

    References
    ----------
    Liu et al., "Metric Learning from Relative Comparisons by Minimizing Squared Residual", ICDM 2012.

    Examples
    --------
    >>> from geomml import datasets
    >>> from geomml.pairs import QuadrupletLSML
    >>> X, _ = datasets.load("iris")
    >>> quadruplets = [(i, i + 1, i, (i + 50) % 150) for i in range(0, 150, 2)]
    >>> QuadrupletLSML().fit(quadruplets, points=X).predict([(1, 7, 3, 120)], points=X).tolist()
    [1]
    """

    _size = 4
    _solver = staticmethod(learn_lsml)

    gamma: float = 1.0
    tol: float = 1e-5
    prior: Any = "identity"
