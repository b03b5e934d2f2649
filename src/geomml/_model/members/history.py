"""Measure how the outcome has moved over time: its trend, and whether its season repeats."""

from dataclasses import dataclass

import numpy as np

from geomml._columns.calendar import PERIODS, YEARLY_SPAN, Calendar
from geomml._columns.cross_fitting import outcomes_of
from geomml._columns.step import rounded_to
from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.caching import cached_property
from geomml._model.situations import damped
from geomml._model.training import Training

HALF_LIFE = 0.2  # Where recent rows count more, a row's weight halves in this share of the time span.
CLOCK_CORRELATION = 0.95  # A column that follows the time this closely, such as a counter, counts as the time.
LEAST_TIMES, SEASON_KNOTS, RIDGE = 6, 12, 30.0
MOST_ROWS, MOST_COLUMNS, MOST_OUTCOMES = 30_000, 500, 4
UNSHRUNK = 10  # A term is multiplied by this, so that the ridge hardly shrinks it.
# A season counts as repeating if the latest level is within about this many standard deviations of a year earlier's.
SEASON_GAP = 1.5


@dataclass(frozen=True)
class History:
    """The trend and the season of the `kept` cases. Times are measured as fractions of the training period."""

    training: Training
    kept: np.ndarray

    @cached_property
    def end(self) -> float:
        return float(np.nanmax(self._times[self.kept]))

    @cached_property
    def span(self) -> float:
        """The span of all the training rows, whichever are kept. It is rounded, so that it reveals no row's time."""
        span = np.array(np.nanmax(self._times) - np.nanmin(self._times))
        return float(rounded_to(span, span / 16))

    @cached_property
    def ages(self) -> Floats:
        """How long before the end each case lies. A case with no time counts as middling."""
        return np.nan_to_num(np.maximum(self.end - self._times, 0) / self.span, nan=0.5)

    @cached_property
    def n_years(self) -> float:
        """How many years the kept cases cover, or 0 if that is too little to show a season."""
        duration = self.end - float(np.nanmin(self._times[self.kept]))
        return duration / PERIODS["year"] if self.is_season.any() and duration > YEARLY_SPAN else 0.0

    @cached_property
    def slope(self) -> float:
        """The linear trend of the value, given the other columns and the season. Classes have none."""
        cases, ages, year = self.training.cases, self.ages[self._sample], PERIODS["year"] / self.span
        if cases.target.n_classes or len(np.unique(ages)) < LEAST_TIMES:
            return 0.0
        # With a free shape for the year, only a change from one year to the next counts as a trend.
        knots = np.arange(SEASON_KNOTS) / SEASON_KNOTS
        season = [np.interp(ages / year, knots, each, period=1) for each in np.eye(SEASON_KNOTS)] * bool(self.n_years)
        half_life = max(HALF_LIFE, year * bool(self.n_years))
        values = cases.target.outcomes[1][self._sample, None]
        return float(self._coefficients([*season, -ages], values, 0.5 ** (ages / half_life))[-1, 0])

    def trend(self, horizons: Floats) -> Floats:
        """Return what the trend adds to the ordinary members' values. Those lag behind if they cannot see the time."""
        lag = self.ages[self.kept].mean() if self.training.splits.time is None else 0
        return self.slope * (damped(horizons) + lag)

    @cached_property
    def season_repeats(self) -> float:
        """From 0 to 1, how well the latest level agrees with that of a year before. A trend or a jump gives about 0."""
        target, ages = self.training.cases.target[self._sample], self.ages[self._sample]
        knots = np.unique(np.quantile(ages, np.linspace(0, 1, SEASON_KNOTS + 1)))
        outcomes = outcomes_of(target.labels, target.n_classes, np.ones(len(ages)), MOST_OUTCOMES)
        levels = self._coefficients([np.interp(ages, knots, each) for each in np.eye(len(knots))], outcomes, 1)
        before = [np.interp(PERIODS["year"] / self.span, knots, each) for each in levels.T]
        gap = np.linalg.norm(levels[0] - before) / (np.sqrt(levels.var(axis=0).sum()) or 1)
        return float(np.exp(-((gap / SEASON_GAP) ** 4)))

    @cached_property
    def is_time(self) -> np.ndarray:
        """A mask of the encoded columns that hold the time, or the effects of its days."""
        training, some = self.training, np.flatnonzero(~np.isnan(self._times))[:: len(self._times) // 2000 or 1]
        rows, times = training.rows[training.cases.point_of_case[some]], self._times[some] / self.span
        rows, times = rows - rows.mean(axis=0), times - times.mean()
        is_clock = np.abs(times @ rows) > CLOCK_CORRELATION * np.linalg.norm(times) * np.linalg.norm(rows, axis=0)
        is_own = training.encoder.owners == training.splits.time
        is_clock[np.flatnonzero(is_own)[:1]] = True
        return is_clock | (is_own & training.encoder.is_learned)

    @cached_property
    def is_season(self) -> np.ndarray:
        """A mask of the encoded columns that hold a date's place in the year."""
        steps = self.training.encoder.steps
        periods = [step.period if isinstance(step, Calendar) else 0 * step.owners for step in steps]
        return np.concatenate(periods) == PERIODS["year"]

    def _coefficients(self, terms: list[Floats], outcomes: Floats, weights: Floats | float) -> Floats:
        """Return the coefficients of these terms in time, in a ridge regression that also has the other columns."""
        cases, columns = self.training.cases, np.flatnonzero(~(self.is_time | self.is_season))[:MOST_COLUMNS]
        others = self.training.rows[np.ix_(cases.point_of_case[self._sample], columns)]
        matrix, shares = np.column_stack([others, UNSHRUNK * np.array(terms).T]), cases.weights[self._sample] * weights
        shares /= shares.mean()
        matrix -= shares @ matrix / len(shares)
        weighted, ridge = matrix.T * shares, RIDGE * np.eye(matrix.shape[1])
        slopes = np.linalg.solve(weighted @ matrix + ridge, weighted @ (outcomes - outcomes.mean(axis=0)))
        return UNSHRUNK * slopes[len(columns) :]

    @cached_property
    def _sample(self) -> Ints:
        return np.random.default_rng(0).permutation(np.flatnonzero(self.kept))[:MOST_ROWS]

    @property
    def _times(self) -> Floats:
        assert self.training.splits.times is not None
        return self.training.splits.times
