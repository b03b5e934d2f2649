"""A continuous target."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.stats.labels import encode
from geomml._predictor.targets.base import Calibration, Target
from geomml._predictor.targets.intervals import Intervals

if TYPE_CHECKING:
    from geomml._predictor.rule_choice import LeftOut
    from geomml._predictor.store import Store

N_BINS = 5  # for a learner that needs classes
MOST_JUDGED_ROWS = 2000  # that size a plain vote's intervals


@dataclass(frozen=True)
class ValueTarget(Target):
    """`labels` are finite numbers."""

    learner_settings: ClassVar = {"target": "continuous"}
    # Values that depend on a few columns among many take more rounds to show which.
    default_learner_settings: ClassVar = {"n_rounds": 7, "n_anchors": 700, "power": 0.95}

    @property
    def outcomes(self) -> tuple[Ints, Floats]:
        return np.zeros(len(self.labels), np.intp), self.labels

    def strata(self, n_folds: int) -> Ints:
        return np.argsort(np.argsort(self.labels, kind="stable")) // n_folds

    def for_learner(self, needs_classes: bool) -> np.ndarray:
        if not needs_classes:
            return self.labels
        edges = np.quantile(self.labels, np.arange(1, N_BINS) / N_BINS)
        return encode(np.searchsorted(edges, self.labels) + np.searchsorted(edges, self.labels, "right"))[1]

    def squared_errors(self, scores: Floats) -> Floats:
        return ((scores[:, :, 0] - self.labels) / (np.ptp(self.labels) or 1)) ** 2

    def calibrated(self, scores: Floats, left_out: "LeftOut") -> tuple[Floats, Calibration]:
        intervals = Intervals.of(scores[:, 0] - self.labels, left_out.spreads, left_out.weights)
        return self.squared_errors(scores[None])[0], intervals

    def uncalibrated(self) -> Calibration:
        return Intervals.of(*np.empty((3, 0)))

    def plain_calibration(self, store: "Store", k: int) -> Calibration:
        """From some rows' errors, each left out of its own vote."""
        values, n_rows = self.labels, len(self.labels)
        if k >= n_rows:
            return self.uncalibrated()
        rows = np.arange(0, n_rows, -(-n_rows // MOST_JUDGED_ROWS))
        spans = np.tile([0, n_rows], (len(rows), 1))
        nearby = values[store.search.nearest_by_span(rows, spans, min(max(k, 10), n_rows - 1))[0][0]]
        return Intervals.of(nearby[:, :k].mean(axis=1) - values[rows], nearby[:, :10].std(axis=1), np.ones(len(rows)))

    def extended(self, labels: Floats, codes: Ints) -> Self:
        return type(self)(np.concatenate([self.labels, labels]))
