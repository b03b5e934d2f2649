"""The SCML estimator."""

from typing import Any

from geomml._estimators.order_learner import OrderLearner
from geomml._solvers.scml import learn_scml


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
    _solver = staticmethod(learn_scml)

    beta: float = 1e-5
    basis: Any = None
    n_basis: int | None = None
    tol: float = 3e-3
    random_state: Any = 0

    @property
    def _may_use_span(self) -> bool:
        return self.basis is None
