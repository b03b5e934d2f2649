"""A continuous target, and its prediction intervals."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.parameters import check_number
from geomml._core.stats.labels import encode
from geomml._predictor.targets.base import Answers, Calibration, Target

if TYPE_CHECKING:
    from geomml._predictor.rule_choice import LeftOut
    from geomml._predictor.rules.base import Rule
    from geomml._predictor.store import Store

N_BINS = 5  # for a learner that needs classes
MOST_JUDGED_ROWS = 2000  # that size a plain vote's intervals
TRUST_IN_NARROWING = 0.6  # the rule's gain is in its mean error, and the largest errors shrink less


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


@dataclass(frozen=True)
class Intervals(Calibration):
    """Split conformal intervals. An error is measured against how much the values of nearby cases differ."""

    errors: Floats  # of the left-out rows, rising
    shares: Floats  # of those rows, and one more, with an error up to each
    typical_spread: float

    @classmethod
    def of(cls, errors: Floats, spreads: Floats, weights: Floats) -> Self:
        typical = float(spreads.mean()) or 1.0 if len(spreads) else 1.0
        relative = np.abs(errors) / (spreads + typical)
        order = np.argsort(relative)
        return cls(relative[order], np.cumsum(weights[order]) / (weights.sum() * (1 + 1 / max(len(order), 1))), typical)

    @property
    def highest_coverage(self) -> float:
        return float(self.shares.max(initial=0))

    def answers(self, rule: "Rule", store: "Store", queries: Floats, scoring: str, with_chances: bool) -> Answers:
        return Answers(rule.scores(store, queries)[:, 0])

    def for_all_rows(self, rule: "Rule", fold: "Store", store: "Store") -> Self:
        ratio = float(np.clip(rule.error_ratio(fold, store), 0.7, 1))
        return replace(self, errors=self.errors * ratio**TRUST_IN_NARROWING)

    def bounds(self, rule: "Rule", store: "Store", queries: Floats, coverage: float) -> Floats:
        """Each query's lower and upper bound."""
        if check_number("coverage", coverage, 0, 1, strict=True) > self.highest_coverage + 1e-12:
            raise ValueError(
                f"Too few rows could be left out to vouch for a coverage of {coverage:g}. "
                f"Ask for at most {int(1000 * self.highest_coverage) / 1000:g}, or fit on more rows."
            )
        error = self.errors[min(int(np.searchsorted(self.shares, coverage - 1e-12)), len(self.errors) - 1)]
        return rule.scores(store, queries) + (error * (store.spreads(queries) + self.typical_spread))[:, None] * [-1, 1]
