"""The KernelGMML transformer."""

import numpy as np

from geomml._api.methods import KERNEL
from geomml._api.table_metric import TableMetric
from geomml._model.members.kernel_metric import KernelLearner
from geomml._model.space import Space
from geomml._model.training import Training


class KernelGMML(TableMetric):
    """A non-linear distance: each column is bent, and GMML's geometric mean learns the metric of a Gaussian process.

    This is geomml's extension, not the published method. X is an array, a sparse matrix, or a raw table, as in
    `MetricClassifier`.

    Parameters
    ----------
    target : {"classes", "continuous"}, default="classes"
        What y holds. It is never guessed.
    n_components : int or None, default=None
        Outputs to keep. With None there is one for each encoded column, after those for the additive part.
    n_rounds : int, default=15
        Each round fits the process to at most 1,000 rows, and updates the metric once.
    id, ignore, numeric, categorical, dates, text, places, time, group, missing
        As in `MetricClassifier`.
    random_state : int or None, default=0

    Attributes
    ----------
    feature_importances_ : array of shape (n_features,)
        Each column's share of the variance of the points.
    loss_curve_ : array of shape (n_rounds,)
        At the start of each round, the negative log likelihood of a row in that round's batch, less a constant. For
        two classes it is that of the Laplace approximation's working values, so it need not fall.

    Examples
    --------
    >>> import numpy as np
    >>> from geomml import KernelGMML
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> model = KernelGMML("continuous", n_components=2).fit(X, X[:, 0] * X[:, 1])
    >>> model.transform(X).shape
    (200, 2)
    >>> bool(model.feature_importances_[:2].sum() > 0.9)
    True
    """

    n_rounds: int = 15
    _geomml_method = KERNEL

    def _space_of(self, training: Training) -> tuple[Space, None]:
        learner = KernelLearner(training)
        process = learner.process()
        self.loss_curve_ = np.array(process.losses)
        return learner.metric(process).space, None
