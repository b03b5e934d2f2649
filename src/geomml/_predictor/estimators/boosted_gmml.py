"""The BoostedGMML transformer."""

from dataclasses import field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from geomml._core.arrays import Floats
from geomml._core.parameters import check_choice, check_count, checked_generator
from geomml._core.runtime.threads import single_threaded_blas
from geomml._learners.base.checks import checked_classes, flattened_column
from geomml._learners.base.estimator import fitting_afresh
from geomml._predictor.boosted_metric import BoostedMetric
from geomml._predictor.estimators.inputs import TakesTables, value_target
from geomml._predictor.examples import Recipe
from geomml._predictor.space import Space
from geomml._predictor.targets.base import Target
from geomml._predictor.targets.classes import ClassTarget
from geomml._predictor.training import Training
from geomml._tables.features import Features


class BoostedGMML(ClassNamePrefixFeaturesOutMixin, TakesTables):
    """A non-linear distance: boosted trees say where each column matters, and `LocalGMML` weighs what they found.

    This is geomml's extension, not the published method. LightGBM grows the trees, and is not needed to apply them.
    X is an array, a sparse matrix, or a raw table, as in `MetricClassifier`.

    Parameters
    ----------
    target : {"classes", "continuous"}, default="classes"
        What y holds. It is never guessed.
    n_components : int or None, default=None
        Outputs to keep. With None there are about two for each column, and more where there are several classes.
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

    target: str = field(default="classes", kw_only=False)
    n_components: int | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the distance. A whole-number `sample_weight` stands for copies of its row.

        Rows that share a value of `groups`, such as one patient's, are kept from the trees together.
        """
        self._learn(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Floats:
        """Fit, and map each row by what was learned without it."""
        space, features = self._learn(X, y, sample_weight, groups)
        return space(features, cross_fitted=True)

    def transform(self, X: Any) -> Floats:
        """New rows in the learned space, where Euclidean distance is the learned distance."""
        check_is_fitted(self)
        return self._space(self._checked(X, reset=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @property
    def _n_features_out(self) -> int:
        check_is_fitted(self)
        last: Any = self._space.stages[-1]
        return last.n_outputs

    @property
    def _takes_as_given(self) -> bool:
        return False

    def _target(self, y: Any, weights: Floats) -> tuple[Target, None]:
        if self.target == "continuous":
            target = value_target(y, weights)
            if not np.ptp(target.labels[weights > 0]):
                raise ValueError("Every value of y is the same, so there is nothing to learn.")
            return target, None
        classes, codes, _ = checked_classes(flattened_column(y), len(weights), weights)
        return ClassTarget(codes, len(classes)), None

    def _learn(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Space, Features]:
        with fitting_afresh(self):
            check_choice("target", self.target, ("classes", "continuous"))
            count = None if self.n_components is None else check_count("n_components", self.n_components)
            examples, keeps_numbers = self._examples(X, y, sample_weight, groups)
            if count and examples.schema is None and count > self.n_features_in_:
                raise ValueError(f"n_components={count} is more than the {self.n_features_in_} columns of X.")
            recipe = Recipe(checked_generator(self.random_state), ranks=None, keeps_numbers=keeps_numbers)
            training = Training.of(examples, recipe.with_default_learner(examples.target, count, trees=True))
            with single_threaded_blas():
                space = training.whole(BoostedMetric.of(training).space)
            self._space = replace(space, stages=[_without_rows(stage) for stage in space.stages])
            shares: Any = space.importances(None, examples.features.n_columns)
            self.feature_importances_ = self._by_column_of_X(shares, examples.features, space)
        return space, training.examples.features


def _without_rows(stage: Any) -> Any:
    """A forest's keys of the training rows serve only `fit_transform`."""
    return replace(stage, keys=stage.keys[:0], folds=stage.folds[:0]) if hasattr(stage, "keys") else stage
