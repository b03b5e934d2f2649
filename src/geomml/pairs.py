"""Learn a distance from pairs that do and do not match, where there are no classes.

Every pair estimator takes `fit(pairs, y)` with `pairs` of shape (m, 2, d), or
`fit(index_pairs, y, points=X)` with row numbers of shape (m, 2). Beside what every geomml estimator
offers, they have `predict`, `decision_function`, `score`, `calibrate_threshold` and `threshold_`.
Each parameter means what it means in the estimator for labels.

`TripletSCML` and `QuadrupletLSML` learn from statements that one pair is nearer than another, in the same two forms.
`MatchGMML` learns a cosine for search from matches alone.
"""

from dataclasses import field
from typing import Any, ClassVar

from geomml._core.parameters import number_or_auto
from geomml._learners.base.learner import IterativeLearner
from geomml._learners.base.pair_learner import PairLearner
from geomml._learners.base.tuple_learner import OrderLearner
from geomml._learners.estimators.itml import SharedITML
from geomml._learners.estimators.match_gmml import MatchGMML
from geomml._learners.estimators.sdml import SharedSDML
from geomml._learners.solvers import gmml, lsml, mmc, scml

__all__ = ["MatchGMML", "PairGMML", "PairITML", "PairMMC", "PairSDML", "QuadrupletLSML", "TripletSCML"]


class PairGMML(PairLearner):
    """`geomml.GMML` with S and D taken over the given pairs. Tensors stay in their library and device.

    Examples
    --------
    >>> from geomml import datasets
    >>> from geomml.pairs import PairGMML
    >>> X, y = datasets.load("wine")
    >>> pairs = [(i, (7 * i + 1) % 178) for i in range(178)] + [(i, i + 1) for i in range(177)]
    >>> model = PairGMML().fit(pairs, [y[i] == y[j] for i, j in pairs], points=X)
    >>> model.predict([(0, 5), (0, 170)], points=X).tolist()
    [True, False]
    """

    _solver = staticmethod(gmml.learn_gmml)
    _native_arrays = True
    _own_checks: ClassVar = {"regularization": number_or_auto}

    t: float = field(default=0.5, kw_only=False)
    regularization: float | str = 1e-6
    prior: Any = "identity"


class PairITML(SharedITML, PairLearner):
    """`geomml.ITML` on the given pairs. A pair's weight multiplies `gamma`.

    Examples
    --------
    >>> from geomml import datasets
    >>> from geomml.pairs import PairITML
    >>> X, y = datasets.load("wine")
    >>> pairs = [(i, (7 * i + 1) % 178) for i in range(178)] + [(i, i + 1) for i in range(177)]
    >>> model = PairITML().fit(pairs, [y[i] == y[j] for i, j in pairs], points=X)
    >>> model.predict([(0, 5), (0, 170)], points=X).tolist()
    [True, False]
    """


class PairSDML(SharedSDML, PairLearner):
    """`geomml.SDML` with S and D taken over the given pairs.

    Examples
    --------
    >>> from geomml import datasets
    >>> from geomml.pairs import PairSDML
    >>> X, y = datasets.load("wine")
    >>> pairs = [(i, (7 * i + 1) % 178) for i in range(178)] + [(i, i + 1) for i in range(177)]
    >>> model = PairSDML().fit(pairs, [y[i] == y[j] for i, j in pairs], points=X)
    >>> model.predict([(0, 5), (0, 170)], points=X).tolist()
    [True, False]
    """


class PairMMC(IterativeLearner, PairLearner):
    """`geomml.MMC` on the given pairs. No neighbours are ranked, so `shrinkage` is 0 by default.

    Examples
    --------
    >>> from geomml import datasets
    >>> from geomml.pairs import PairMMC
    >>> X, y = datasets.load("wine")
    >>> pairs = [(i, (7 * i + 1) % 178) for i in range(178)] + [(i, i + 1) for i in range(177)]
    >>> model = PairMMC().fit(pairs, [y[i] == y[j] for i, j in pairs], points=X)
    >>> model.predict([(0, 5), (0, 170)], points=X).tolist()
    [True, False]
    """

    _solver = staticmethod(mmc.learn_mmc)

    diagonal: bool = False
    shrinkage: float = 0.0
    tol: float = 1e-7


class TripletSCML(OrderLearner):
    """Sparse Compositional Metric Learning: weigh fixed directions so that each (a, b, c) has b nearer to a than c is.

    Triplets are an array of shape (m, 3, d), or row numbers of shape (m, 3) into `points`.

    Parameters
    ----------
    beta : float >= 0, default=1e-5
        β, the price of a direction's weight. A higher one keeps fewer directions.
    basis : array of shape (n_basis, n_features) or None, default=None
        The directions, in the input's units. None draws them from the triplets.
    n_basis : int or None, default=None
        How many to draw. None is 40 a column up to 1,000, and at least 2 a column.
    max_iter : int, default=1000
    tol : float, default=3e-3
        Stop when five iterations lower the objective by less than this share.
    standardize, n_components
        As in `GMML`.
    random_state : int or None, default=0
    verbose : bool, default=False

    Attributes
    ----------
    n_iter_ : int
    objective_ : float

    Notes
    -----
    With A = Σ w_k b_k b_kᵀ and w ≥ 0, it minimises mean max(0, 1 + d²(a, b) − d²(a, c)) + β Σ w_k.

    References
    ----------
    Shi, Bellet and Sha, "Sparse Compositional Metric Learning", AAAI 2014.

    Examples
    --------
    >>> from geomml import datasets
    >>> from geomml.pairs import TripletSCML
    >>> X, _ = datasets.load("iris")
    >>> triplets = [(i, i + 1, (i + 50) % 150) for i in range(0, 150, 2)]
    >>> TripletSCML().fit(triplets, points=X).predict([(1, 7, 120), (1, 120, 7)], points=X).tolist()
    [1, -1]
    """

    _size = 3
    _solver = staticmethod(scml.learn_scml)

    beta: float = 1e-5
    basis: Any = None
    n_basis: int | None = None
    tol: float = 3e-3
    random_state: Any = 0

    @property
    def _may_use_span(self) -> bool:
        return self.basis is None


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
    _solver = staticmethod(lsml.learn_lsml)

    gamma: float = 1.0
    tol: float = 1e-5
    prior: Any = "identity"
