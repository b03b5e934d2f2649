"""A continuous target."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.notices import warn
from geomml._core.stats.labels import encode
from geomml._predictor.targets.base import Calibration, Target
from geomml._predictor.targets.intervals import Intervals

if TYPE_CHECKING:
    from geomml._predictor.rule_choice import LeftOut, Verdict
    from geomml._predictor.store import Store

N_BINS = 5  # for a learner that needs classes
MOST_JUDGED_ROWS = 2000  # that size a plain vote's intervals
WILD_GAP = 10  # times the range of all the other values
WILD_SHARE, MOST_WILD_ROWS = 0.002, 0.01  # of the distinct values, and of the rows
LEAST_ROWS, LEAST_DISTINCT = 30, 5


@dataclass(frozen=True)
class ValueTarget(Target):
    """`labels` are finite numbers. Their outcomes are held between `low` and `high`."""

    low: float = -np.inf
    high: float = np.inf

    learner_settings: ClassVar = {"target": "continuous"}
    # Values that depend on a few columns among many take more rounds to show which.
    default_learner_settings: ClassVar = {"n_rounds": 7, "n_anchors": 700, "power": 0.95}

    @cached_property
    def outcomes(self) -> tuple[Ints, Floats]:  # type: ignore[override]
        return np.zeros(len(self.labels), np.intp), np.clip(self.labels, self.low, self.high)

    def tamed(self, is_live: np.ndarray) -> Self:
        """With bounds, where a few values lie so far from all others that they would sway every prediction."""
        return self._bounded(is_live)._warning_of(self.labels[is_live])

    def _bounded(self, is_live: np.ndarray) -> Self:
        live = self.labels[is_live]
        return replace(self, low=-_highest_tame(-live), high=_highest_tame(live))

    def _warning_of(self, values: Floats) -> Self:
        held = np.clip(values, self.low, self.high)
        if len(wild := np.flatnonzero(held != values)):
            warn(
                f"{len(wild):,} of the values to predict, such as {values[wild[0]]:.12g}, lie{'s' * (len(wild) == 1)} "
                f"far from all the others, so the model counts it as {held[wild[0]]:.6g}. If it is a mistake or marks "
                "a gap, correct it or leave its row out."
            )
        return self

    def strata(self, n_folds: int) -> Ints:
        return np.argsort(np.argsort(self.labels, kind="stable")) // n_folds

    def for_learner(self, needs_classes: bool) -> np.ndarray:
        if not needs_classes:
            return self.outcomes[1]
        edges = np.quantile(self.labels, np.arange(1, N_BINS) / N_BINS)
        return encode(np.searchsorted(edges, self.labels) + np.searchsorted(edges, self.labels, "right"))[1]

    def squared_errors(self, scores: Floats) -> Floats:
        return ((scores[:, :, 0] - self.outcomes[1]) / (np.ptp(self.outcomes[1]) or 1)) ** 2

    def losses(self, verdict: "Verdict") -> Floats:
        return self.squared_errors(verdict.scores[None])[0]

    def calibrated(self, scores: Floats, left_out: "LeftOut", are_probabilities: bool) -> Calibration:
        return Intervals.of(scores[:, 0], self.outcomes[1], left_out.spreads, left_out.weights, left_out.are_latest)

    def uncalibrated(self) -> Calibration:
        return Intervals.of(*np.empty((4, 0)))

    def plain_calibration(self, store: "Store", k: int) -> Calibration:
        """From some rows' errors, each left out of its own vote."""
        values, n_rows = self.outcomes[1], len(self.labels)
        if k >= n_rows:
            return self.uncalibrated()
        rows = np.arange(0, n_rows, -(-n_rows // MOST_JUDGED_ROWS))
        spans = np.tile([0, n_rows], (len(rows), 1))
        nearby = values[store.search.nearest_by_span(rows, spans, min(max(k, 10), n_rows - 1))[0][0]]
        return Intervals.of(nearby[:, :k].mean(axis=1), values[rows], nearby[:, :10].std(axis=1), np.ones(len(rows)))

    def extended(self, labels: Floats, codes: Ints) -> Self:
        both = replace(self, labels=np.concatenate([self.labels, labels]))
        return both._bounded(np.ones(len(both.labels), bool))._warning_of(labels)

    def without(self, rows: Ints, is_live: np.ndarray) -> tuple[Self, Ints]:
        return replace(self, labels=np.delete(self.labels, rows))._bounded(np.delete(is_live, rows)), rows[:0]


def _highest_tame(values: Floats) -> float:
    """Infinite unless a few values lie above a wide gap. Then it is one more range above the others."""
    distinct = np.unique(values)
    if len(values) < LEAST_ROWS or len(distinct) < LEAST_DISTINCT:
        return np.inf
    most = min(max(3, int(WILD_SHARE * len(distinct))), len(distinct) - LEAST_DISTINCT + 1)
    # The lowest values may be wild too.
    tops, bottom = distinct[-most - 1 :], distinct[most if len(distinct) >= LEAST_ROWS else 0]
    (gaps,) = (np.diff(tops) / WILD_GAP > tops[:-1] - bottom).nonzero()
    is_few = len(gaps) and np.count_nonzero(values > tops[gaps[0]]) <= max(3, MOST_WILD_ROWS * len(values))
    return float(2 * tops[gaps[0]] - bottom) if is_few else np.inf
