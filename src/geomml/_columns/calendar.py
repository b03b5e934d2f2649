"""Encode each date or time as a linear term, plus its position in the yearly, weekly and daily cycles."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from geomml._columns.step import ColumnStep, Fitted, TrainingRows, rounded_to
from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.runtime.caching import cached_property
from geomml._tables.features import Features
from geomml._tables.schemas import Schema

DAY = 86_400.0
PERIODS = {"year": 365.2425 * DAY, "week": 7 * DAY, "day": DAY}
YEARLY_SPAN = 330 * DAY  # Dates must span more than this to show a season.
FEW_ROWS, WIDE_GAP = 0.02, 0.06  # These are shares of all rows, and of the range of the middle 80% of the dates.
FENCE = 5  # Dates such as 9999-12-31 are clipped at this many times the range of the middle 80% beyond that range.


@dataclass(frozen=True)
class Calendar(ColumnStep):
    """Output i is (x − mean[i]) · unit[i], and 0 for a missing date.

    If period[i] is 0, x is the time clipped to its training range, so a future date is treated as the latest one.
    Otherwise x is sin(2π t / period + phase), so that December lies beside January. Here t is the time for the daily
    cycle, and the start of its day for the weekly and yearly cycles.
    """

    first_owner: int
    column: Ints  # for each output, the position of its column among the date columns
    period: Floats
    phase: Floats
    low: Floats
    high: Floats
    mean: Floats
    unit: Floats

    is_ranked = False

    @property
    def owners(self) -> Ints:
        return self.first_owner + self.column

    def transform(self, features: Features) -> Floats:
        times, (is_cycle, is_by_day, frequency) = np.array(features.dates).T.take(self.column, axis=1), self._cycles
        matrix = np.minimum(np.maximum(times, self.low), self.high)
        np.sin((times - is_by_day * (times % DAY)) * frequency + self.phase, out=matrix, where=is_cycle)
        matrix -= self.mean
        matrix *= self.unit
        matrix[np.isnan(matrix)] = 0
        return matrix

    def rounded(self, remaining: Features, precision: float) -> Self:
        grids = np.divide(precision, self.unit, out=np.zeros(len(self.unit)), where=self.unit > 0)
        return replace(self, mean=rounded_to(self.mean, grids), unit=rounded_to(self.unit, precision * self.unit))

    def names(self, schema: Schema) -> list[str]:
        cycles, columns = {period: name for name, period in PERIODS.items()}, list(schema.dates)
        return [
            f"{columns[column]}:{cycles[period]} {'cos' if phase else 'sin'}" if period else columns[column]
            for column, period, phase in zip(self.column, self.period, self.phase, strict=True)
        ]

    def export(self) -> dict[str, np.ndarray]:
        return {f"date_{name}": array for name, array in vars(self).items() if isinstance(array, np.ndarray)}

    @cached_property
    def _cycles(self) -> tuple[np.ndarray, Floats, Floats]:
        return self.period > 0, 1.0 * (self.period > DAY), 2 * np.pi / np.maximum(self.period, 1)


def fit_calendar(rows: TrainingRows) -> Fitted:
    parts, is_live = [], rows.weights > 0
    for column, times in enumerate(rows.features.dates):
        low, high = range_of(times, rows.weights)
        times = np.unique(times[is_live & ~np.isnan(times)])
        days = np.unique(times // DAY)
        # Use a yearly cycle if the dates span about a year, a weekly one if enough of them are under a week apart, and
        # a daily one if the time of day varies.
        repeats = high - low > YEARLY_SPAN, np.count_nonzero(np.diff(days) < 7) >= 7, len(np.unique(times % DAY)) > 1
        parts.append((column, 0.0, 0.0, low, high))
        for period in compress(PERIODS.values(), repeats):
            parts += [(column, period, phase, low, high) for phase in (0.0, np.pi / 2)]
    if parts:
        first_owner, ones = len(rows.schema.numeric) + len(rows.schema.categorical), np.ones(len(parts))
        columns, periods, phases, lows, highs = map(np.array, zip(*parts, strict=True))
        step = Calendar(first_owner, columns, periods, phases, lows, highs, 0 * ones, ones)
        raw = step.transform(rows.features)
        weights = rows.weights[:, None] * ~np.isnan(np.array(rows.features.dates).T[:, step.column])
        weights /= np.maximum(weights.sum(axis=0), 1e-300)
        mean = (weights * raw).sum(axis=0)
        spread = np.sqrt((weights * (raw - mean) ** 2).sum(axis=0))
        # Only linear terms are standardised. A sine and cosine pair already has about one numeric column's variance.
        varies = spread > 1e-6 + 1e-13 * np.abs(mean)
        step = replace(step, mean=mean, unit=varies / np.where(varies & (periods == 0), spread, 1))
        yield step, step.transform(rows.features)


def range_of(times: Floats, weights: Floats) -> tuple[float, float]:
    """Return the range of the rows' times without stray ones, rounded outwards so that it reveals no row's date."""
    is_known = (weights > 0) & ~np.isnan(times)
    times, codes = np.unique(times[is_known], return_inverse=True)
    if len(times) < 2:
        return 0.0, 0.0
    first, last = np.quantile(times, [0.1, 0.9])
    # A few rows beyond a wide gap at either end are probably mistyped.
    gaps, before, total = np.diff(times), np.cumsum(sums_by(codes, weights[is_known]))[:-1], weights[is_known].sum()
    is_wide, few = gaps > max(WIDE_GAP * (last - first), 10 * np.median(gaps)), max(FEW_ROWS * total, len(times) > 20)
    start, stop = np.flatnonzero(is_wide & (before <= few)), np.flatnonzero(is_wide & (total - before <= few))
    times = times[start.max(initial=-1) + 1 : stop.min(initial=len(gaps)) + 1]
    low, high = max(times[0], first - FENCE * (last - first)), min(times[-1], last + FENCE * (last - first))
    step = 2 ** np.floor(np.log2((high - low) / 100))
    return float(np.floor(low / step) * step), float(np.ceil(high / step) * step)
