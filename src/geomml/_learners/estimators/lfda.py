"""The LFDA estimator."""

from dataclasses import field

from geomml._learners.base.learner import LabelLearner
from geomml._learners.solvers.discriminants import learn_lfda


class LFDA(LabelLearner):
    """Local Fisher Discriminant Analysis: part the classes, but draw together only near rows of one class.

    So a class may consist of several clusters, and there can be more useful outputs than classes.

    Parameters
    ----------
    n_neighbors : int, default=7
        A row's local scale is its distance to this nearest row of its class, or to the farthest in a small class.
    embedding : {"weighted", "orthonormalized", "plain"}, default="weighted"
        Each discriminant times the root of its eigenvalue, the discriminants made orthonormal, or as they are.
    standardize, n_components
        As in `GMML`. The outputs always come best first, unless there are more columns than rows and all are kept.

    Notes
    -----
    Memory is linear in the rows, and time is quadratic in the size of a class.

    References
    ----------
    Sugiyama, "Dimensionality Reduction of Multimodal Labeled Data by Local Fisher Discriminant Analysis",
    JMLR 8, 2007.

    Examples
    --------
    >>> from geomml import LFDA, datasets
    >>> X, y = datasets.load("wine")
    >>> LFDA(n_components=2).fit_transform(X, y).shape
    (178, 2)
    """

    _solver = staticmethod(learn_lfda)

    n_neighbors: int = field(default=7, kw_only=False)
    embedding: str = "weighted"
