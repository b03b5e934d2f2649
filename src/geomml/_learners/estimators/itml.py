"""The ITML estimator."""

from typing import Any

from geomml._learners.base.learner import IterativeLearner, LabelLearner
from geomml._learners.solvers.itml import learn_itml


class SharedITML(IterativeLearner):
    """What the estimators for labels and for pairs share."""

    _solver = staticmethod(learn_itml)

    gamma: float = 1.0
    bounds: tuple[float, float] | None = None
    tol: float = 1e-5
    prior: Any = "identity"


class ITML(SharedITML, LabelLearner):
    """Information-Theoretic Metric Learning: stay near the prior while pairs keep to two bounds.

    Parameters
    ----------
    gamma : float > 0, default=1.0
        γ, the price of a pair that breaks its bound.
    n_constraints : int or None, default=None
        Pairs drawn of each kind. None is 20c² for c classes, from 1,000 to 50,000.
    bounds : (float, float) or None, default=None
        **Squared** distances that similar pairs should stay under and dissimilar pairs above. None takes
        the 5th and 95th percentiles of the pairs' positive squared distances under the prior.
    max_iter : int, default=1000
    tol : float, default=1e-5
        Stop when five iterations lower the objective by less than this share.
    prior, standardize, n_components
        As in `GMML`.
    random_state : int or None, default=0
    verbose : bool, default=False

    Attributes
    ----------
    n_iter_ : int
    objective_ : float
    bounds_ : (float, float)

    Notes
    -----
    It minimises the LogDet divergence from the prior plus γ Σ (r − log r − 1) over the pairs that break
    their bound, where r = d²(pair) / bound.

    References
    ----------
    Davis, Kulis, Jain, Sra and Dhillon, "Information-Theoretic Metric Learning", ICML 2007.

    Examples
    --------
    >>> from geomml import ITML, datasets
    >>> X, y = datasets.load("wine")
    >>> model = ITML(bounds=(4.0, 50.0)).fit(X, y)
    >>> model.bounds_, model.transform(X).shape
    ((4.0, 50.0), (178, 13))
    """

    n_constraints: int | None = None
    random_state: Any = 0
