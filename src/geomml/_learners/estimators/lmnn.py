"""The LMNN estimator."""

from dataclasses import field
from functools import partial
from typing import ClassVar

from geomml._core.parameters import check_number
from geomml._learners.base.learner import IterativeLearner, LabelLearner
from geomml._learners.solvers.lmnn import learn_lmnn


class LMNN(IterativeLearner, LabelLearner):
    """Large Margin Nearest Neighbour: pull each row's targets in, and push other classes a margin beyond.

    Parameters
    ----------
    n_neighbors : int, default=3
        A row's targets are this many nearest rows of its class, fixed at the start.
    regularization : float in (0, 1), default=0.5
        r, the weight of the pull. The push weighs 1 − r.
    ridge : float >= 0 or "auto", default="auto"
        Resists overfitting: each step to a target counts as if it had noise of `ridge` times the mean squared
        step, spread evenly over the columns. 0 gives the published objective's optimum. "auto" is 0
        while the rows outnumber the d(d + 1)/2 entries of A, and grows as they fall short.
    max_iter : int, default=3000
    tol : float, default=1e-4
        Stop when five iterations lower the objective by less than this share, and no impostor is new.
    standardize, n_components
        As in `GMML`.
    verbose : bool, default=False

    Attributes
    ----------
    n_iter_ : int
    objective_ : float
        Without the ridge's term.
    ridge_ : float

    Notes
    -----
    It minimises r Σ d²(i, j) + (1 − r) Σ max(0, 1 + d²(i, j) − d²(i, l)) over targets j and rows l of other
    classes. Memory is linear in the rows; each search for impostors takes quadratic time.

    References
    ----------
    Weinberger and Saul, "Distance Metric Learning for Large Margin Nearest Neighbor Classification",
    JMLR 10:207-244, 2009.

    Examples
    --------
    >>> from geomml import LMNN, datasets
    >>> X, y = datasets.load("wine")
    >>> model = LMNN(n_components=2).fit(X, y)
    >>> model.transform(X).shape
    (178, 2)
    """

    _solver = staticmethod(learn_lmnn)
    _own_checks: ClassVar = {"regularization": partial(check_number, high=1, strict=True)}

    n_neighbors: int = field(default=3, kw_only=False)
    regularization: float = 0.5
    ridge: float | str = "auto"
    max_iter: int = 3000
    tol: float = 1e-4
