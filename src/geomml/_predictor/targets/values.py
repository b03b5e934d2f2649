"""A continuous target."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.notices import warn
from geomml._core.stats.labels import encode
from geomml._predictor.targets.base import Calibration, Target
from geomml._predictor.targets.intervals import Intervals

if TYPE_CHECKING:
    from geomml._predictor.rule_choice import LeftOut
    from geomml._predictor.store import Store

N_BINS = 5  # for a learner that needs classes
MOST_JUDGED_ROWS = 2000  # that size a plain vote's intervals
WILD_GAP = 10  # times the range of all the other values
WILD_SHARE, LEAST_ROWS = 0.002, 30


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
        ordered = np.unique(live := self.labels[is_live])
        most, bounds = max(3, int(WILD_SHARE * len(ordered))), []
        if len(ordered) < LEAST_ROWS:
            return self
        for sign in (-1, 1):
            rising = sign * ordered[::sign]
            tops, bottom = rising[-most - 1 :], rising[most]
            (gaps,) = (np.diff(tops) / WILD_GAP > tops[:-1] - bottom).nonzero()
            is_few = len(gaps) and np.mean(sign * live > tops[gaps[0]]) <= max(0.01, most / len(ordered))
            # As far again as the others reach, so that its neighbours still show that it was large.
            bounds.append(sign * float(2 * tops[gaps[0]] - bottom if is_few else np.inf))
        tamed = replace(self, low=bounds[0], high=bounds[1])
        if len(wild := self.labels[is_live & (tamed.outcomes[1] != self.labels)]):
            held = np.clip(wild, tamed.low, tamed.high)
            warn(
                f"{len(wild):,} of the values to predict, such as {wild[0]:.12g}, lie{'s' * (len(wild) == 1)} far from "
                f"all the others, so the model counts it as {held[0]:.6g}. If it is a mistake or marks a gap, "
                "correct it or leave its row out."
            )
        return tamed

    def strata(self, n_folds: int) -> Ints:
        return np.argsort(np.argsort(self.labels, kind="stable")) // n_folds

    def for_learner(self, needs_classes: bool) -> np.ndarray:
        if not needs_classes:
            return self.outcomes[1]
        edges = np.quantile(self.labels, np.arange(1, N_BINS) / N_BINS)
        return encode(np.searchsorted(edges, self.labels) + np.searchsorted(edges, self.labels, "right"))[1]

    def squared_errors(self, scores: Floats) -> Floats:
        return ((scores[:, :, 0] - self.outcomes[1]) / (np.ptp(self.outcomes[1]) or 1)) ** 2

    def calibrated(self, scores: Floats, left_out: "LeftOut", are_probabilities: bool) -> tuple[Floats, Calibration]:
        intervals = Intervals.of(
            scores[:, 0], self.outcomes[1], left_out.spreads, left_out.weights, left_out.are_latest
        )
        return self.squared_errors(scores[None])[0], intervals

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
        both = np.concatenate([self.labels, labels])
        return replace(self, labels=both, low=-np.inf, high=np.inf).tamed(np.ones(len(both), bool))
