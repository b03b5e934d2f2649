"""The SDML estimator."""

from typing import Any

from geomml._core.arrays import Floats
from geomml._learners.base.learner import IterativeLearner, LabelLearner
from geomml._learners.solvers.sdml import learn_sdml, with_exact_zeros


class SharedSDML(IterativeLearner):
    """What the estimators for labels and for pairs share."""

    _solver = staticmethod(learn_sdml)

    balance_param: float | None = None
    sparsity_param: float = 0.01
    max_iter: int = 3000
    tol: float = 1e-7
    prior: Any = "identity"

    def get_mahalanobis_matrix(self) -> Floats:
        """A = LᵀL, of shape (n_features, n_features), with the penalty's zeros exact."""
        return with_exact_zeros(super().get_mahalanobis_matrix())


class SDML(SharedSDML, LabelLearner):
    """Sparse Determinant Metric Learning: a metric with few links between columns, from every pair.

    Parameters
    ----------
    balance_param : float >= 0 or None, default=None
        η, the weight of the pairs against the prior. None is 0.9 of the largest that keeps C positive definite.
    sparsity_param : float >= 0, default=0.01
        α. A larger value gives more zeros.
    max_iter : int, default=3000
    tol : float, default=1e-7
        Stop when the optimality conditions hold to this, with C scaled to a unit diagonal.
    prior, standardize, n_components
        As in `GMML`.
    verbose : bool, default=False

    Attributes
    ----------
    n_iter_ : int
    balance_param_ : float

    Notes
    -----
    It minimises tr(CA) − log det A + α ‖A‖₁ off the diagonal, with C = A0⁻¹ + η (S − D).

    References
    ----------
    Qi, Tang, Zha, Chua and Zhang, "An Efficient Sparse Metric Learning in High-Dimensional Space via
    l1-Penalized Log-Determinant Regularization", ICML 2009, doi:10.1145/1553374.1553482.

    Examples
    --------
    >>> from geomml import SDML, datasets
    >>> X, y = datasets.load("wine")
    >>> model = SDML(sparsity_param=1.0).fit(X, y)
    >>> int((model.get_mahalanobis_matrix() != 0).sum())  # only the diagonal is left
    13
    """
