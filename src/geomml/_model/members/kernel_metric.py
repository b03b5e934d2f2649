"""The kernel metric: each column is bent, and then mapped by the metric of a Gaussian process."""

from dataclasses import dataclass

import numpy as np

from geomml._columns.cross_fitting import outcomes_of
from geomml._core.arrays import Floats, sums_by, total_spread
from geomml._core.matrices.linear_map import DenseMap
from geomml._learners.solvers.kernel_gmml import Process, learn_process
from geomml._model.members.ramps import Ramps
from geomml._model.rules.gaussian_process import ProcessSettings
from geomml._model.space import Space
from geomml._model.training import Training
from geomml._trees.losses import linear_trend

MOST_RAMPS, MOST_COLUMNS = 800, 2000
MOST_ROWS, LEAST_ROWS, MOST_CELLS, MOST_OUTCOMES = 30_000, 4500, 1 << 23, 30
MOST_TRENDS = 10  # With more classes than this, the additive part is left out of the space.
TREND_WEIGHTS = 0.05, 3.0  # The spread of the trends lies between these multiples of that of the other coordinates.


@dataclass(frozen=True)
class KernelMetric:
    space: Space
    process: ProcessSettings


class KernelLearner:
    """Learns processes and makes their metrics, from a sample of the cases. `kept` is the share of each case to use."""

    def __init__(self, training: Training) -> None:
        self._settings, (rows, target, weights, _) = training.settings.kernel, training.learner_input()
        if (width := rows.shape[1]) > MOST_COLUMNS:
            raise ValueError(f"KernelGMML takes up to {MOST_COLUMNS:,} encoded columns, not {width:,}. Use local-gmml.")
        self._rng, self._ramps = np.random.default_rng(self._settings.seed), Ramps.of(rows, MOST_RAMPS)
        count = min(MOST_ROWS, max(MOST_CELLS // len(self._ramps.owners), LEAST_ROWS))
        self._sample = sample = np.sort(self._rng.permutation(len(rows))[:count])
        self._weights, self._heights, target = weights[sample], self._ramps.at(rows[sample]), target[sample]
        self._means = self._heights.mean(axis=0, dtype=float)
        self._heights -= self._means.astype(np.float32)
        labels = np.unique(target.labels, return_inverse=True)[1] if target.n_classes else target.outcomes[1]
        self._n_classes = n_classes = int(labels.max()) + 1 if target.n_classes else 0
        outcomes = labels[:, None] if n_classes == 2 else outcomes_of(labels, n_classes, self._weights, MOST_OUTCOMES)
        self._outcomes = outcomes * np.sqrt(outcomes.shape[1])
        self._labels = labels if n_classes else self._outcomes[:, 0]

    def process(self, kept: Floats | None = None) -> Process:
        used, weights = self._used(kept)
        given = self._heights[used], self._ramps.owners, self._outcomes[used], weights
        return learn_process(*given, self._n_classes == 2, self._settings.n_rounds, self._rng)

    def metric(self, process: Process, kept: Floats | None = None) -> KernelMetric:
        # The sample is in the table's order, so an even spread of it stands for all.
        heights = self._heights[:: -(-len(self._heights) // LEAST_ROWS)]
        width, n_components = len(process.lines), self._settings.n_components
        has_trends = self._n_classes <= MOST_TRENDS and n_components is None
        trends = self._trend_slopes(process, kept) if has_trends else np.empty((0, heights.shape[1]))
        # A step of 1 changes the process by about its standard deviation, so the trends are measured in that too.
        spread, own = (total_spread(each) or 1 for each in (process.points(heights), heights @ trends.T))
        size = float(np.clip(own / np.sqrt(process.smooth + process.rough), *spread * np.array(TREND_WEIGHTS)))
        trends *= size / own
        # Each column is bent in one way for each trend, and in another for the metric.
        slopes = np.vstack([trends, process.slopes])
        matrix = np.zeros((len(trends) + width, len(slopes) * width))
        matrix[: len(trends), :-width] = np.repeat(np.eye(len(trends)), width, axis=1)
        matrix[len(trends) :, -width:] = process.factor
        bent = np.hstack([process.by_column(heights * own.astype(np.float32)) for own in slopes], dtype=float)
        shares = sums_by(np.tile(np.arange(width), len(slopes)), (matrix**2).sum(axis=0) * bent.var(axis=0)) + 1e-300
        if n_components is not None:
            points = bent @ matrix.T
            matrix = np.linalg.eigh(points.T @ points)[1][:, ::-1][:, :n_components].T @ matrix
        # The means only centre the points. They are rounded, since exact ones would give away a removed row.
        starts = -process.by_column(slopes * self._means.round(1))
        # The trends are flat beyond a column's range. A row there moves away in the other coordinates instead.
        chords = process.by_column(np.linalg.norm(trends, axis=0) * process.lengths) / process.by_column(
            process.lengths
        )
        beyond = np.maximum(chords / np.linalg.norm(process.factor, axis=0), 1)
        stages = self._ramps.stages(slopes, np.vstack([0 * starts[1:], beyond]), starts)
        return KernelMetric(
            Space(None, [*stages, DenseMap(matrix)], "euclidean", shares / shares.sum()),
            ProcessSettings(process.smooth, process.rough, process.noise, len(trends), 1 / size),
        )

    def _used(self, kept: Floats | None) -> tuple[np.ndarray, Floats]:
        """Return a mask of the sample's rows to use, and their weights, which have a mean of 1."""
        weights = self._weights if kept is None else self._weights * kept[self._sample]
        return weights > 0, weights[weights > 0] / weights[weights > 0].mean()

    def _trend_slopes(self, process: Process, kept: Floats | None) -> Floats:
        """Fit the additive part alone, and return each trend's slope on each ramp."""
        (used, weights), n_classes = self._used(kept), self._n_classes
        ridge = 1.0 if n_classes == 2 else 0.1 if n_classes else process.noise + process.rough
        given = process.additive(self._heights[used]), self._labels[used], n_classes, weights
        by_line, by_ramp = np.split(linear_trend(*given, ridge)[1], [len(process.lines)], axis=1)
        lines, bends = process.additive_scales
        return (by_line * lines)[:, process.owners] + by_ramp * bends
