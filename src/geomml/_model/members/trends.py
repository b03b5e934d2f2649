"""The members that consult no case: boosted trees with random splits, and a smooth additive model."""

from dataclasses import replace

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.matrices.linear_map import DenseMap
from geomml._core.runtime.caching import cached_property
from geomml._model.members.base import Candidate, RuleChoice
from geomml._model.members.boosted_metric import folds_of, tree_data
from geomml._model.members.ramps import Ramps
from geomml._model.rules.trend import TrendRule
from geomml._model.space import Space
from geomml._model.validation.scores import Fold, ValidationScores
from geomml._tables.features import Features
from geomml._trees.growing import RANDOM_SPLITS, TreeData, grow_forest
from geomml._trees.losses import MOST_LINEAR_CELLS, linear_trend

MOST_RAMPS = 240
# The additive model's ridge for values and for classes, and the prior variance of a bend as a multiple of a slope's.
VALUE_RIDGE, CLASS_RIDGE, BEND_VARIANCE = 60.0, 20.0, 3.0


class TrendCandidate(Candidate):
    """A member whose points are its own raw predictions."""

    @cached_property
    def choice(self) -> RuleChoice:  # type: ignore[override]
        rule = TrendRule(*self._data[1:])
        folds = [Fold(self.training.cases, self._points_without(out), "euclidean", out) for out in self.outs]
        validation, scores = self.validation_of(folds), np.concatenate([rule.scores(fold) for fold in folds])
        assert validation is not None
        return RuleChoice(lambda _: rule, 0, ValidationScores(validation, scores, are_expected=True))

    def _points_without(self, out: Floats) -> Floats:
        """Return points such that those of the held-out cases come from a model that did not see them."""
        return self.points

    @cached_property
    def _data(self) -> tuple[TreeData, float, float]:
        return tree_data(self.training)


class RandomTreesCandidate(TrendCandidate):
    name = "random-trees"

    @cached_property
    def space(self) -> Space:  # type: ignore[override]
        data, folds = self._data[0], self._folds
        masks = [folds == fold for fold in range(folds.max() + 1)]
        forest = grow_forest(replace(data, owners=0 * data.owners), masks, RANDOM_SPLITS)
        n_outputs = forest.n_trends + forest.n_contributions + len(data.owners)
        return Space(None, [forest, DenseMap(np.eye(forest.n_trends, n_outputs))], "euclidean")

    @cached_property
    def tree_folds(self) -> Ints:  # type: ignore[override]
        return self._folds[np.unique(self.training.cases.point_of_case, return_index=True)[1]]

    @cached_property
    def _folds(self) -> Ints:
        return folds_of(self.training, self._data[0])[0]


class AdditiveCandidate(TrendCandidate):
    """Ridge or logistic regression on each column and on its ramps."""

    name = "additive"

    @cached_property
    def space(self) -> Space:  # type: ignore[override]
        return self._fitted(np.zeros(len(self._data[0].labels)))

    def _points_without(self, out: Floats) -> Floats:
        training, held_out = self.training, self.training.cases.point_of_case[out > 0]
        own = self._fitted(out)(Features.of_numbers(training.rows[held_out]), training.dtype)
        points = np.zeros((len(training.rows), own.shape[1]), own.dtype)  # No rule here looks at the other points.
        points[held_out] = own
        return points

    def _fitted(self, out: Floats) -> Space:
        data, ramps, width = self._data[0], self._ramps, len(self._ramps.edges)
        used = np.random.default_rng(data.seed).permutation(np.flatnonzero(out < 1))
        used = used[: MOST_LINEAR_CELLS // (len(ramps.owners) + width)]
        heights, weights = ramps.at(data.rows[used]).astype(float), (data.weights * (1 - out))[used]
        # A feature is either a whole column, or one of its ramps if it has several.
        is_bend = np.bincount(ramps.owners)[ramps.owners] > 1
        bends = np.diag(np.sqrt(BEND_VARIANCE / (np.ptp(heights, axis=0) + 1e-3)))[:, is_bend]
        basis, means = np.hstack([np.eye(width)[ramps.owners], bends]), heights.mean(axis=0)
        given = (heights - means) @ basis, data.labels[used], data.n_classes, weights
        bases, coefficients = linear_trend(*given, CLASS_RIDGE if data.n_classes else VALUE_RIDGE)
        slopes = coefficients @ basis.T
        starts = np.repeat((bases - slopes @ means)[:, None] / width, width, axis=1)
        sums = DenseMap(np.repeat(np.eye(len(slopes)), width, axis=1))
        return Space(None, [*ramps.stages(slopes, 0 * starts, starts), sums], "euclidean")

    @cached_property
    def _ramps(self) -> Ramps:
        return Ramps.of(self.training.rows, MOST_RAMPS)
