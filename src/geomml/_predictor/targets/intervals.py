"""Prediction intervals for a continuous target."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from geomml._core.arrays import Floats
from geomml._predictor.targets.base import Answers, Calibration

if TYPE_CHECKING:
    from geomml._predictor.rules.base import Rule
    from geomml._predictor.store import Store

TRUST_IN_NARROWING = 0.6  # the rule's gain is in its mean error, and the largest errors shrink less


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
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must be between 0 and 1, got {coverage!r}.")
        if coverage > self.highest_coverage + 1e-12:
            raise ValueError(
                f"Too few rows could be left out to vouch for a coverage of {coverage:g}. "
                f"Ask for at most {int(1000 * self.highest_coverage) / 1000:g}, or fit on more rows."
            )
        error = self.errors[min(int(np.searchsorted(self.shares, coverage - 1e-12)), len(self.errors) - 1)]
        return rule.scores(store, queries) + (error * (store.spreads(queries) + self.typical_spread))[:, None] * [-1, 1]
