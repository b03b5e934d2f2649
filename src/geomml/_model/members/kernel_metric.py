"""The kernel metric: each column is bent, and then mapped by the metric of a Gaussian process."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from geomml._columns.cross_fitting import outcomes_of
from geomml._columns.ranks import RankMap
from geomml._columns.step import rounded_to
from geomml._core.arrays import Floats, Ints, sums_by, total_spread
from geomml._core.matrices.linear_map import DenseMap
from geomml._learners.solvers.kernel_gmml import Process, learn_process
from geomml._model.rules.gaussian_process import ProcessSettings
from geomml._model.space import Space, Stage
from geomml._model.targets.base import Target
from geomml._model.training_data import KernelSettings
from geomml._trees.losses import linear_trend

RAMPS, MOST_BENT_COLUMNS, MOST_COLUMNS = 8, 200, 2000
MOST_ROWS, MOST_CELLS, MOST_OUTCOMES = 30_000, 1 << 24, 30
MOST_TRENDS = 10  # With more classes than this, the additive part is left out of the space.
TREND_WEIGHT = 0.05  # The trends have this share of the points' spread, so that they hardly change a distance.
FAR = 1e4  # A bent column carries on straight for this many standard deviations beyond its last edge.


@dataclass(frozen=True)
class KernelMetric:
    space: Space
    losses: Floats  # at the start of each round
    process: ProcessSettings

    @classmethod
    def of(cls, rows: Floats, target: Target, weights: Floats, settings: KernelSettings) -> Self:
        rng, width = np.random.default_rng(settings.seed), rows.shape[1]
        if width > MOST_COLUMNS:
            raise ValueError(f"KernelGMML takes up to {MOST_COLUMNS:,} encoded columns, not {width:,}. Use local-gmml.")
        sample = np.sort(rng.permutation(len(rows))[: min(MOST_ROWS, max(MOST_CELLS // (RAMPS * width), 3000))])
        rows, target, weights = rows[sample].astype(float), target[sample], weights[sample] / weights[sample].mean()
        columns = [_Ramps.of(column, RAMPS if width <= MOST_BENT_COLUMNS else 1) for column in rows.T]
        ramps = np.hstack([each.at(column) for each, column in zip(columns, rows.T, strict=True)], dtype=np.float32)
        ramps -= ramps.mean(axis=0)
        owners = np.repeat(np.arange(width), [len(each.edges) - 1 for each in columns])
        labels = np.unique(target.labels, return_inverse=True)[1] if target.n_classes else target.outcomes[1]
        n_classes = int(labels.max()) + 1 if target.n_classes else 0
        outcomes = labels[:, None] if n_classes == 2 else outcomes_of(labels, n_classes, weights, MOST_OUTCOMES)
        outcomes = outcomes * np.sqrt(outcomes.shape[1])
        process = learn_process(ramps, owners, outcomes, weights, n_classes == 2, settings.n_rounds, rng)

        trends: Floats = np.empty((0, len(owners)))
        if n_classes <= MOST_TRENDS and settings.n_components is None:
            trends = _trend_slopes(process, ramps, labels if n_classes else outcomes[:, 0], n_classes, weights)
        size = TREND_WEIGHT * (total_spread(process.points(ramps)) or 1)
        trends *= size / (total_spread(ramps @ trends.T) or 1)
        found = ProcessSettings(process.smooth, process.rough, process.noise, len(trends), 1 / size)
        # Each column is copied, and bent in one way for each trend and in another for the metric.
        slopes = np.vstack([trends, process.slopes])
        reaches = [0.0] * len(trends) + [FAR]
        bends = [
            each.bent(own[owners == j], far)
            for own, far in zip(slopes, reaches, strict=True)
            for j, each in enumerate(columns)
        ]
        matrix = np.zeros((len(trends) + width, len(slopes) * width))
        matrix[: len(trends), :-width] = np.repeat(np.eye(len(trends)), width, axis=1)
        matrix[len(trends) :, -width:] = process.factor
        bent = np.hstack([process.by_column(ramps * own) for own in slopes])
        shares = sums_by(np.tile(np.arange(width), len(slopes)), (matrix**2).sum(axis=0) * bent.var(axis=0)) + 1e-300
        if settings.n_components is not None:
            points = bent @ matrix.T
            matrix = np.linalg.eigh(points.T @ points)[1][:, ::-1][:, : settings.n_components].T @ matrix
        stages: list[Stage] = [
            DenseMap(np.tile(np.eye(width), (len(slopes), 1))),
            RankMap(*map(list, zip(*bends, strict=True))),
            DenseMap(matrix),
        ]
        return cls(Space(None, stages, "euclidean", shares / shares.sum()), np.array(process.losses), found)


@dataclass(frozen=True)
class _Ramps:
    """One column's ramps, which rise between its `edges` by 1 for each `spread`."""

    edges: Floats
    spread: float

    @classmethod
    def of(cls, column: Floats, count: int) -> Self:
        distinct = np.unique(column)
        spread = float(distinct[-1] - distinct[0]) / 1.5 if len(distinct) <= 2 else float(column.std())
        spread = float(rounded_to(np.array(spread), spread / 8)) or 1.0
        # Distinct values count too, or a column of mostly zeros would get no edges among its other values.
        pooled = np.concatenate(
            [column, np.quantile(distinct, np.linspace(0, 1, len(column) // 3 + 2), method="nearest")]
        )
        quantiles = np.quantile(pooled, np.linspace(0, 1, count + 1), method="nearest")
        # The edges are rounded, so that they reveal no row's value.
        edges = np.unique(rounded_to(quantiles, spread / 8))
        return cls(edges if len(edges) > 1 else edges + np.array([0, spread]), spread)

    def at(self, values: Floats) -> Floats:
        return np.column_stack([values.clip(low, high) - low for low, high in pairwise(self.edges)]) / self.spread

    def bent(self, slopes: Floats, beyond: float) -> tuple[Floats, Floats]:
        """Return the knots and values of the sum of the ramps times `slopes`, which rises by `beyond` past each end."""
        values, reach = np.append(0, np.cumsum(np.diff(self.edges) * slopes)) / self.spread, FAR * self.spread
        values -= np.median(values)
        knots = np.r_[self.edges[0] - reach, self.edges, self.edges[-1] + reach]
        return knots, np.r_[values[0] - beyond, values, values[-1] + beyond]


def _trend_slopes(process: Process, ramps: Floats, labels: Floats | Ints, n_classes: int, weights: Floats) -> Floats:
    """Fit the additive part alone to all rows, and return each trend's slope on each ramp."""
    ridge = 1.0 if n_classes == 2 else 0.1 if n_classes else process.noise + process.rough
    coefficients = linear_trend(process.additive(ramps), labels, n_classes, weights, ridge)[1]
    (lines, bends), width = process.additive_scales, len(process.lines)
    return (coefficients[:, :width] * lines)[:, process.owners] + coefficients[:, width:] * bends
