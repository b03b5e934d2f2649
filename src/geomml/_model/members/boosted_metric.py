"""The boosted metric: trees give each column's contribution to a prediction, and LocalGMML learns a metric on those."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from sklearn.base import clone

from geomml._columns.step import rounded_to
from geomml._core.arrays import Floats, Ints, sums_by, total_spread
from geomml._core.matrices.linear_map import DenseMap
from geomml._core.runtime.notices import silenced
from geomml._core.stats.distinct import row_keys
from geomml._core.stats.folds import dealt
from geomml._model.members.learning import fit_learner
from geomml._model.space import ROUNDING_ROWS, Space
from geomml._model.targets.base import Target
from geomml._model.training import Training
from geomml._trees.forest import Forest
from geomml._trees.growing import TreeData, grow_forest

# The number of folds, each with a boosted model, keyed by the number of distinct rows above which it applies.
N_MODELS = {100_000: 4, 0: 5}
LEAST_ROWS = 50  # With fewer distinct rows, early stopping would be unreliable, so no trees are grown.
MOST_CLASSES = 10  # Each class takes a tree in every round, so more classes are pooled into this many.
MOST_OWNERS = 200  # In a wider table, adjacent columns are pooled into this many contributions.
VALUE_TREND_WEIGHT, CLASS_TREND_WEIGHT = 1.0, 0.1  # The trend's spread, relative to that of LocalGMML's outputs.
WEAK = 0.02  # LocalGMML is not given outputs whose spread is below this share of the largest.
MOST_LEARNED_ROWS, MOST_LEARNED_COLUMNS = 30_000, 400


@dataclass(frozen=True)
class BoostedMetric:
    space: Space
    tree_folds: Ints | None = None  # for each live point, the fold whose trees did not see it
    # (a, b) such that trend = a + b · a point's first coordinates. None if those do not predict the whole target.
    trend_scale: tuple[float, float] | None = None

    @classmethod
    def of(cls, training: Training) -> Self:
        cases, count, width = training.cases, training.settings.learner.n_components, training.rows.shape[1]
        data, base, unit = tree_data(training)
        folds, n_distinct = folds_of(training, data)
        if n_distinct < LEAST_ROWS or not np.ptp(data.labels) or not np.ptp(folds):
            matrix = _learned(training, *training.learner_input()[:3], count)
            amounts = (matrix**2).sum(axis=0) * training.rows.var(axis=0) + 1e-300
            return cls(Space(None, [DenseMap(matrix)], "euclidean", amounts / amounts.sum()))
        forest = grow_forest(data, [folds == fold for fold in range(folds.max() + 1)])
        tree_folds = folds[np.unique(cases.point_of_case, return_index=True)[1]]

        sample = np.sort(np.random.default_rng(data.seed).permutation(len(data.rows))[:MOST_LEARNED_ROWS])
        trends, outputs = np.split(forest.apply(data.rows[sample], folds[sample]), [forest.n_trends], axis=1)
        scales, is_strong, shares = _scales(forest, outputs, data.weights[sample])
        given = (outputs * scales)[:, is_strong], cases.target[sample], cases.weights[sample]
        learned = _learned(training, *given, count) @ np.diag(scales)[is_strong]
        if count is not None:
            matrix = np.pad(learned, ((0, count - len(learned)), (forest.n_trends, 0)))
            return cls(Space(None, [forest, DenseMap(matrix)], "euclidean", shares), tree_folds)
        # The ranks of weak columns stay in the space, so that rows which differ never coincide.
        is_weak = ~is_strong & (np.arange(len(scales)) >= len(scales) - width)
        factor = (CLASS_TREND_WEIGHT if data.n_classes else VALUE_TREND_WEIGHT) / (total_spread(trends) or 1)
        learned /= total_spread(outputs @ learned.T) or 1
        matrix = block_diag(factor * np.eye(forest.n_trends), np.vstack([learned, np.diag(scales)[is_weak]]))
        space = Space(None, [forest, DenseMap(matrix)], "euclidean", shares)
        is_pooled = data.n_classes < cases.target.n_classes
        return cls(space, tree_folds, None if is_pooled else (base, unit / factor))


def tree_data(training: Training) -> tuple[TreeData, float, float]:
    """Return what the trees are trained on, and the offset and factor that turn their trend into the target's units."""
    (rows, target, weights, _), base, unit = training.learner_input(), 0.0, 1.0
    weights, n_classes, labels = weights / weights.mean(), min(target.n_classes, MOST_CLASSES), target.labels
    if target.n_classes > MOST_CLASSES:
        labels = np.argsort(np.argsort(-sums_by(labels, weights), stable=True))[labels] % MOST_CLASSES
    elif not n_classes:
        values = target.outcomes[1]
        base, span = float(np.average(values, weights=weights)), float(np.ptp(values)) or 1.0
        unit = span * float(np.sqrt(np.average(((values - base) / span) ** 2, weights=weights))) or 1.0
        # The model keeps the offset, and an exact mean would give away the label of a row that is removed later.
        base = float(rounded_to(np.array(base), ROUNDING_ROWS * unit / len(values)))
        labels = (values - base) / unit
    owners = np.unique(training.encoder.owners, return_inverse=True)[1]
    owners = owners * min(owners.max() + 1, MOST_OWNERS) // (owners.max() + 1)
    return (
        TreeData(rows, labels, n_classes, weights, owners, getattr(training.settings.learner, "random_state", 0)),
        base,
        unit,
    )


def folds_of(training: Training, data: TreeData) -> tuple[Ints, int]:
    """Return each case's fold, and the number of distinct rows. Equal rows share a fold, and so do a group's rows."""
    _, first, row_of_case = np.unique(row_keys(data.rows, np.float32), return_index=True, return_inverse=True)
    first, order, groups = np.sort(first), np.argsort(np.argsort(first)), training.cases.groups
    units = np.arange(len(first)) if groups is None or not np.ptp(groups[first]) else groups[first]
    _, leaders, members = np.unique(units, return_index=True, return_inverse=True)
    count = next(count for least, count in N_MODELS.items() if len(first) > least)
    strata, draws = training.cases.target[first[leaders]].strata(count), np.random.default_rng(data.seed)
    return dealt(strata, draws.random(len(leaders)), count)[members][order][row_of_case].astype(np.int8), len(first)


def _scales(forest: Forest, outputs: Floats, weights: Floats) -> tuple[Floats, np.ndarray, Floats]:
    """Return a factor for each output after the trends, a mask of the strong outputs, and each column's importance.

    A column's ranks are scaled to the spread of its contribution, so a column that the trees ignore counts for little.
    """
    count, owners = forest.n_contributions, forest.output_owners
    variances = np.average((outputs - np.average(outputs, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
    variances *= np.ptp(outputs, axis=0) > 0
    strengths, widths = sums_by(owners[:count], variances[:count]), sums_by(owners[count:], variances[count:])
    strengths = strengths if strengths.any() else 1.0 * (widths > 0)
    by_owner = np.sqrt(np.maximum(strengths, (WEAK / 2) ** 2 * strengths.max()) / np.where(widths > 0, widths, 1))
    scales = np.concatenate([np.ones(count), by_owner[forest.owners]]) / np.sqrt(strengths.sum())
    spreads = scales * np.sqrt(variances)
    is_strong = spreads >= max(WEAK * spreads.max(), np.sort(spreads)[-MOST_LEARNED_COLUMNS:][0])
    return scales, is_strong, (strengths / np.bincount(forest.owners))[forest.owners] / strengths.sum()


def _learned(training: Training, rows: Floats, target: Target, weights: Floats, n_components: int | None) -> Floats:
    """Return LocalGMML's matrix for these rows, or the identity if the rows or their labels are all equal."""
    count = n_components and min(n_components, rows.shape[1])
    with silenced():
        fitted = fit_learner(clone(training.settings.learner).set_params(n_components=count), rows, target, weights)
    return np.eye(rows.shape[1])[:count] if fitted is None else np.asarray(fitted.components_, float)
