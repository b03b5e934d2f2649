"""The MMC estimator."""

from typing import Any

from geomml._learners.base.learner import IterativeLearner, LabelLearner
from geomml._learners.solvers.mmc import learn_mmc


class MMC(IterativeLearner, LabelLearner):
    """Mahalanobis Metric for Clustering: spread dissimilar pairs while similar ones stay close.

    Parameters
    ----------
    diagonal : bool, default=False
        Learn one weight a column.
    shrinkage : float in [0, 1], default=5e-4
        The share of the full metric that is plain distance. The optimum has low rank, and this trace of the
        other directions picks better neighbours. It costs at most half its share of the objective.
    n_constraints : int or None, default=None
        Dissimilar pairs drawn; None is 10,000. Every similar pair counts.
    max_iter : int, default=1000
    tol : float, default=1e-7
        Stop when five iterations lower the objective by less than this share.
    standardize, n_components
        As in `GMML`.
    random_state : int or None, default=0
    verbose : bool, default=False

    Attributes
    ----------
    n_iter_ : int

    Notes
    -----
    Full: maximise Σ_dissimilar d subject to Σ_similar d² ≤ 1. The optimum often has rank 1.
    Diagonal: minimise Σ_similar d² − log Σ_dissimilar d.

    References
    ----------
    Xing, Ng, Jordan and Russell, "Distance Metric Learning, with Application to Clustering with
    Side-Information", 2002.

    Examples
    --------
    >>> from geomml import MMC, datasets
    >>> X, y = datasets.load("wine")
    >>> model = MMC(diagonal=True).fit(X, y)
    >>> int(model.feature_importances_.argmax())  # flavanoids
    6
    """

    _solver = staticmethod(learn_mmc)

    diagonal: bool = False
    shrinkage: float = 5e-4
    n_constraints: int | None = None
    tol: float = 1e-7
    random_state: Any = 0
