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
from geomml._estimators.learner import IterativeLearner
from geomml._estimators.learners.itml import SharedITML
from geomml._estimators.learners.lsml import QuadrupletLSML
from geomml._estimators.learners.match_gmml import MatchGMML
from geomml._estimators.learners.scml import TripletSCML
from geomml._estimators.learners.sdml import SharedSDML
from geomml._estimators.pair_learner import PairLearner
from geomml._solvers import gmml, mmc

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
