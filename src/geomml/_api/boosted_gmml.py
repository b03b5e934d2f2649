"""The BoostedGMML transformer."""

from geomml._api.methods import BOOSTED
from geomml._api.table_metric import TableMetric
from geomml._core.arrays import Ints
from geomml._model.members.boosted_metric import BoostedMetric
from geomml._model.space import Space
from geomml._model.training import Training


class BoostedGMML(TableMetric):
    """A non-linear distance: boosted trees say where each column matters, and `LocalGMML` weighs what they found.

    This is geomml's extension, not the published method. LightGBM grows the trees, and is not needed to apply them.
    X is an array, a sparse matrix, or a raw table, as in `MetricClassifier`.

    Parameters
    ----------
    target : {"classes", "continuous"}, default="classes"
        What y holds. It is never guessed.
    n_components : int or None, default=None
        Outputs to keep. With None there are about two for each column, and more where there are several classes.
    id, ignore, numeric, categorical, dates, text, places, time, group, missing
        As in `MetricClassifier`.
    random_state : int or None, default=0

    Attributes
    ----------
    feature_importances_ : array of shape (n_features,)
        Each column's share of the variance of the trees' contributions.

    Notes
    -----
    `fit_transform` maps each row by trees that did not see it, as scikit-learn's `TargetEncoder` does, so it differs
    from `fit` and then `transform`. Use it for the rows that a later step learns from. Under 50 distinct rows, no
    trees are grown and the distance is `LocalGMML`'s.

    Examples
    --------
    >>> import numpy as np
    >>> from geomml import BoostedGMML
    >>> X = np.random.default_rng(0).normal(size=(400, 6))
    >>> model = BoostedGMML(n_components=2)
    >>> model.fit_transform(X, (X[:, 0] > 0) & (X[:, 1] > 0)).shape
    (400, 2)
    >>> bool(model.feature_importances_[:2].sum() > 0.9)
    True
    """

    _geomml_method = BOOSTED

    def _space_of(self, training: Training) -> tuple[Space, Ints | None]:
        metric = BoostedMetric.of(training)
        return metric.space, metric.tree_folds
