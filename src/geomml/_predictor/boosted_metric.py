"""The boosted metric: trees say where each column matters, and LocalGMML weighs what they found."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from sklearn.base import clone

from geomml._core.arrays import Floats, Ints, row_blocks, sums_by
from geomml._core.matrices.linear_map import DenseMap
from geomml._core.runtime.notices import silenced
from geomml._core.stats.folds import dealt
from geomml._predictor.metric import fit_learner
from geomml._predictor.rules.adjusted import AdjustedCases
from geomml._predictor.space import Space
from geomml._predictor.targets.base import Target
from geomml._predictor.training import Training
from geomml._trees.forest import Forest, row_keys
from geomml._trees.growing import Lesson, grow_forest
from geomml._trees.losses import expected

# By the rows past which it holds: more models gain most on a table of middling size, and cost most on a large one.
N_MODELS = {100_000: 4, 12_000: 5, 2000: 8, 0: 5}
LEAST_GROWN = 50  # rows. With fewer, a fold could not tell when to stop, and no trees are grown.
MOST_CLASSES = 10  # each takes a tree a round, so more are pooled into this many
MOST_OWNERS = 200  # with contributions of their own; the columns of a wider table share them
RANK_WEIGHT = 1.0  # of a column's ranks, beside its contribution
VALUE_TREND_WEIGHT, CLASS_TREND_WEIGHT = 1.0, 0.1  # beside all other outputs
FAINT = 0.02  # of the strongest output. Fainter contributions are dropped, and fainter ranks are not learned from.
MOST_TAUGHT_ROWS, MOST_TAUGHT_COLUMNS = 30_000, 400
PROBE_HASTE = 3


@dataclass(frozen=True)
class BoostedMetric:
    forest: Forest | None  # None where the rows were too few
    matrix: Floats  # applied to the forest's outputs
    rule: AdjustedCases | None  # untuned; None unless the points' first coordinates are trends of the whole target
    shares: Floats  # how much each column of the rows matters

    @classmethod
    def of(cls, training: Training) -> Self:
        cases, count, width = training.cases, training.recipe.learner.n_components, training.rows.shape[1]
        lesson, base, unit = _lesson(training)
        keys, first, key_of_case = np.unique(_keys_of(lesson.rows), return_index=True, return_inverse=True)
        folds = _folds(training, first, lesson.seed)
        if len(keys) < LEAST_GROWN or not np.ptp(lesson.labels) or not np.ptp(folds):
            matrix = _learned(training, *training.teaching(), count)
            amounts = (matrix**2).sum(axis=0) * training.rows.var(axis=0) + 1e-300
            return cls(None, matrix, None, amounts / amounts.sum())
        forest = grow_forest(lesson, [folds[key_of_case] == fold for fold in range(folds.max() + 1)], keys, folds)

        taught = np.sort(np.random.default_rng(lesson.seed).permutation(len(lesson.rows))[:MOST_TAUGHT_ROWS])
        trends, outputs = np.split(forest.cross_fitted(lesson.rows[taught]), [forest.n_trends], axis=1)
        scales, is_strong, shares = _scales(forest, outputs, lesson.weights[taught])
        given = (outputs * scales)[:, is_strong], cases.target[taught], cases.weights[taught]
        learned = _learned(training, *given, count) @ np.diag(scales)[is_strong]
        if count is not None:
            matrix = np.pad(learned, ((0, count - len(learned)), (forest.n_trends, 0)))
            return cls(forest, matrix, None, shares)
        # Faint ranks stay, so that rows which differ never coincide.
        is_faint = ~is_strong & (np.arange(len(scales)) >= len(scales) - width)
        trend_scale = (CLASS_TREND_WEIGHT if lesson.n_classes else VALUE_TREND_WEIGHT) / (_spread(trends) or 1)
        learned /= _spread(outputs @ learned.T) or 1
        matrix = block_diag(trend_scale * np.eye(forest.n_trends), np.vstack([learned, np.diag(scales)[is_faint]]))
        rule = AdjustedCases.untuned(base, unit / trend_scale, len(keys))
        return cls(forest, matrix, rule if lesson.n_classes == cases.target.n_classes else None, shares)

    @property
    def space(self) -> Space:
        """The map of the ranked rows."""
        return Space(None, [*([self.forest] if self.forest else []), DenseMap(self.matrix)], "euclidean", self.shares)

    def beside(self, linear: Floats, training: Training, weight: float) -> Self:
        """With last coordinates that are this linear map of the ranked rows, scaled to have a spread of `weight`."""
        linear = linear * (weight / (_spread(training.rows[:: len(training.rows) // 2000 or 1] @ linear.T) or 1))
        padded = np.pad(linear, ((0, 0), (self.matrix.shape[1] - linear.shape[1], 0)))
        return replace(self, matrix=np.vstack([self.matrix, padded]))


def probe_scores(training: Training, out: Floats) -> Floats:
    """What one hasty model makes of the cases that a fold leaves out."""
    (lesson, base, unit), none = _lesson(training), np.empty(0, np.int64)
    forest = grow_forest(lesson, [out > 0], none, none, PROBE_HASTE)
    return expected(base + unit * forest.apply(lesson.rows[out > 0])[:, : forest.n_trends], lesson.n_classes)


def _lesson(training: Training) -> tuple[Lesson, float, float]:
    """With the base and the unit that turn a trend back into the target's own units."""
    (rows, target, weights), encoder, base, unit = training.teaching(), training.encoder, 0.0, 1.0
    weights, n_classes, labels = weights / weights.mean(), min(target.n_classes, MOST_CLASSES), target.labels
    if target.n_classes > MOST_CLASSES:
        labels = np.argsort(np.argsort(-sums_by(labels, weights), stable=True))[labels] % MOST_CLASSES
    elif not n_classes:
        values = target.outcomes[1]
        base, span = float(np.average(values, weights=weights)), float(np.ptp(values)) or 1.0
        unit = span * float(np.sqrt(np.average(((values - base) / span) ** 2, weights=weights))) or 1.0
        labels = (values - base) / unit
    owners = np.arange(rows.shape[1]) if encoder is None else np.unique(encoder.owners, return_inverse=True)[1]
    owners = owners * min(owners.max() + 1, MOST_OWNERS) // (owners.max() + 1)
    return Lesson(rows, labels, n_classes, weights, owners, training.recipe.learner.random_state), base, unit


def _folds(training: Training, first: Ints, seed: int) -> Ints:
    """For the distinct rows, given by their first cases. A group's rows share a fold, unless the groups are too few."""
    first, order = np.sort(first), np.argsort(np.argsort(first))
    groups = training.cases.groups
    units = np.arange(len(first)) if groups is None or not np.ptp(groups[first]) else groups[first]
    _, leaders, members = np.unique(units, return_index=True, return_inverse=True)
    count = next(count for least, count in N_MODELS.items() if len(first) > least)
    strata, draws = training.cases.target[first[leaders]].strata(count), np.random.default_rng(seed)
    return dealt(strata, draws.random(len(leaders)), count)[members][order].astype(np.int8)


def _keys_of(rows: Floats) -> Ints:
    return np.concatenate([row_keys(rows[block]) for block in row_blocks(*rows.shape)])


def _scales(forest: Forest, outputs: Floats, weights: Floats) -> tuple[Floats, np.ndarray, Floats]:
    """A factor for each output after the trends, which of them to learn from, and each column's share of the whole.

    A column's ranks count in proportion to the spread of its contribution.
    """
    count, owners = forest.n_contributions, forest.output_owners
    variances = np.average((outputs - np.average(outputs, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
    variances *= np.ptp(outputs, axis=0) > 0
    strengths, widths = sums_by(owners[:count], variances[:count]), sums_by(owners[count:], variances[count:])
    strengths = strengths if strengths.any() else 1.0 * (widths > 0)
    by_owner = np.sqrt(np.maximum(strengths, (FAINT / 2) ** 2 * strengths.max()) / np.where(widths > 0, widths, 1))
    scales = np.concatenate([np.ones(count), RANK_WEIGHT * by_owner[forest.owners]]) / np.sqrt(strengths.sum())
    spreads = scales * np.sqrt(variances)
    is_strong = spreads >= max(FAINT * spreads.max(), np.sort(spreads)[-MOST_TAUGHT_COLUMNS:][0])
    return scales, is_strong, (strengths / np.bincount(forest.owners))[forest.owners] / strengths.sum()


def _learned(training: Training, rows: Floats, target: Target, weights: Floats, n_components: int | None) -> Floats:
    count = n_components and min(n_components, rows.shape[1])
    learner = clone(training.recipe.learner).set_params(n_components=count)
    with silenced():
        fitted = fit_learner(replace(training.recipe, learner=learner), rows, target, weights)
    return np.eye(rows.shape[1])[:count] if fitted is None else np.asarray(fitted.components_, float)


def _spread(points: Floats) -> float:
    return float(np.sqrt(points.var(axis=0).sum()))
