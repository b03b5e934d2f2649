"""A continuous target."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.notices import warn
from geomml._core.stats.labels import encode
from geomml._model.targets.base import Target

N_BINS = 5  # A learner that needs classes gets this many quantile bins.
OUTLYING_GAP = 10  # A value is outlying if it lies this many times the range of all other values beyond them.
# At most these shares of the distinct values, and of the rows, can be outlying.
OUTLYING_SHARE, MOST_OUTLYING_ROWS = 0.002, 0.01
LEAST_ROWS, LEAST_DISTINCT = 30, 5


@dataclass(frozen=True)
class ValueTarget(Target):
    """`labels` are finite numbers. Their outcomes are clipped to between `low` and `high`."""

    low: float = -np.inf
    high: float = np.inf

    learner_settings: ClassVar = {"target": "continuous"}
    # LocalGMML needs more rounds to find the few columns, among many, that a continuous target depends on.
    default_learner_settings: ClassVar = {"n_rounds": 7, "n_anchors": 700, "power": 0.95}

    @cached_property
    def outcomes(self) -> tuple[Ints, Floats]:  # type: ignore[override]
        return np.zeros(len(self.labels), np.intp), np.clip(self.labels, self.low, self.high)

    def clipped(self, has_weight: np.ndarray) -> Self:
        return self._bounded(has_weight)._warn_of_clipping(self.labels[has_weight])

    def _bounded(self, has_weight: np.ndarray) -> Self:
        live = self.labels[has_weight]
        return replace(self, low=-_upper_bound(-live), high=_upper_bound(live))

    def _warn_of_clipping(self, values: Floats) -> Self:
        clipped = np.clip(values, self.low, self.high)
        if len(outlying := np.flatnonzero(clipped != values)):
            warn(
                f"{len(outlying):,} of the values to predict lie{'s' * (len(outlying) == 1)} far from all the others. "
                f"For example, the model counts {values[outlying[0]]:.12g} as {clipped[outlying[0]]:.6g}. If it is a "
                "mistake or marks a missing value, correct it or leave its row out."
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

    def extended(self, labels: Floats) -> Self:
        both = replace(self, labels=np.concatenate([self.labels, labels]))
        return both._bounded(np.ones(len(both.labels), bool))._warn_of_clipping(labels)

    def without(self, rows: Ints, has_weight: np.ndarray) -> tuple[Self, Ints]:
        return replace(self, labels=np.delete(self.labels, rows))._bounded(np.delete(has_weight, rows)), rows[:0]


def _upper_bound(values: Floats) -> float:
    """Return the bound for clipping high outliers: the other values' maximum plus their range, or inf if none."""
    distinct = np.unique(values)
    if len(values) < LEAST_ROWS or len(distinct) < LEAST_DISTINCT:
        return np.inf
    most = min(max(3, int(OUTLYING_SHARE * len(distinct))), len(distinct) - LEAST_DISTINCT + 1)
    # The lowest values may be outlying too.
    tops, bottom = distinct[-most - 1 :], distinct[most if len(distinct) >= LEAST_ROWS else 0]
    (gaps,) = (np.diff(tops) / OUTLYING_GAP > tops[:-1] - bottom).nonzero()
    is_few = len(gaps) and np.count_nonzero(values > tops[gaps[0]]) <= max(3, MOST_OUTLYING_ROWS * len(values))
    return float(2 * tops[gaps[0]] - bottom) if is_few else np.inf
