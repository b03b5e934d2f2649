"""Target encoding of categories with too many values for indicators, and of days and times that rows share.

The encodings, or *effects*, of all such columns are fitted together by backfitting, with a linear term in the other
columns. A value whose rows have total weight m gets (the sum of their partial residuals) / (m + λ). Each column's λ
comes from MacKay's update, λ = σ² Σ m / (m + λ) / Σ effect², so an uninformative column shrinks to zero.

The linear term includes a smooth function of each date, and its weekday. So a day's effect is only how that day differs
from those around it, and 0 is a fair value for a day that training did not have.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from geomml._columns.calendar import DAY
from geomml._columns.cross_fitting import effect_scale, outcomes_of, training_parts
from geomml._columns.ranks import RankMap
from geomml._columns.step import ColumnStep, Fitted, TrainingRows
from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.runtime.caching import cached_property
from geomml._files.options import FEW_CATEGORIES
from geomml._tables.features import Features

SWEEPS, MOST_OUTCOMES, MOST_LINEAR = 5, 16, 300
FIRST_SHRINKAGE, LINEAR_RIDGE = 10.0, 30.0  # the initial λ and the linear term's ridge, both measured in rows
ROWS_A_DAY = 4  # Days are target-encoded only if they have this many rows on average.
ROWS_AN_EVENT = 1.5  # So are exact times, with this many.
DAYS_A_KNOT, MOST_KNOTS = 20, 40  # The smooth function of a date has a knot for about this many of its days.
CODE_WIDTH = 8


@dataclass(frozen=True)
class Lookup(ColumnStep):
    """One column's value picks a row of `table`. The last row is for a value that is not among the `keys`."""

    owner: int
    keys: Floats  # sorted category codes, or days since 1970
    table: Floats
    is_exact: bool = False  # whether a date's keys are its whole seconds, and not its days

    is_ranked = False

    @property
    def owners(self) -> Ints:
        return np.full(self.table.shape[1], self.owner)

    def transform(self, features: Features) -> Floats:
        values = _values(features, self.owner, self.is_exact)
        if len(values) == 1:
            # A service sends one row at a time, for which a dict is ten times as fast as NumPy.
            return self.table[self._row_by_key.get(values.item(), -1), None]
        return self.table[_positions(self.keys, values)]

    def without(self, removed: Features, remaining: Features) -> Self:
        gone, left = (_values(each, self.owner, self.is_exact) for each in (removed, remaining))
        (lost,) = np.isin(self.keys, np.setdiff1d(gone, left)).nonzero()
        return replace(self, keys=np.delete(self.keys, lost), table=np.delete(self.table, lost, axis=0))

    @cached_property
    def _row_by_key(self) -> dict[float, int]:
        return {key: row for row, key in enumerate(self.keys.tolist())}

    def export(self) -> dict[str, np.ndarray]:
        name = f"{self.owner}{'_exact' * self.is_exact}"
        return {f"keys_{name}": self.keys, f"table_{name}": self.table}


@dataclass(frozen=True)
class Effects(Lookup):
    """A target encoder. Each row of `table` holds a value's effects and, for a category, its scaled log count."""

    learns_from_labels = True


def _values(features: Features, owner: int, is_exact: bool = False) -> Floats:
    is_date = owner >= features.numeric.shape[1] + features.categorical.shape[1]
    return features.column(owner) // (1 if is_exact else DAY) if is_date else features.column(owner)


def _positions(keys: Floats, values: Floats) -> Ints:
    found = keys.searchsorted(values)
    return np.where(np.append(keys, np.nan)[found] == values, found, len(keys))


def large_categories(rows: TrainingRows) -> list[int]:
    sizes = map(len, rows.schema.categorical.values())
    return [owner for owner, size in enumerate(sizes, len(rows.schema.numeric)) if size > FEW_CATEGORIES]


def fit_random_codes(rows: TrainingRows) -> Fitted:
    """Without labels, give each category a random point, about as far from the others as one-hot encoding would."""
    for owner in large_categories(rows):
        keys = np.unique(_values(rows.features, owner)).astype(float)
        table = np.random.default_rng(owner).standard_normal((len(keys) + 1, CODE_WIDTH)) / CODE_WIDTH**0.5
        step = Lookup(owner, keys, table)
        yield step, step.transform(rows.features)


def fit_effects(rows: TrainingRows) -> Fitted:
    features, weights, first_date = rows.features, rows.weights, len(rows.schema.numeric) + len(rows.schema.categorical)
    if not (keys := _keys_by_source(rows, first_date)):
        return
    outcomes = outcomes_of(rows.labels, rows.n_classes, weights, MOST_OUTCOMES)
    factors = [_Factor(_positions(each, _values(features, *source)), len(each) + 1) for source, each in keys.items()]
    linear = np.column_stack([each[:, :MOST_LINEAR] for each in rows.earlier])[:, :MOST_LINEAR]
    linear = RankMap.of(linear[weights > 0]).apply(linear) if linear.size else linear
    dated = sorted({owner for owner, _ in keys if owner >= first_date})
    linear = np.hstack([linear, *(smooth_terms(features.column(owner), weights) for owner in dated)])
    own = np.zeros((len(factors), rows.n_encoded, outcomes.shape[1] + 1))
    for held_out, places, kept in training_parts(rows, 10 if outcomes.shape[1] <= 4 else 5):
        tables = _backfitted(factors, linear, outcomes, kept, weights.sum() / kept.sum())
        for output, factor, table in zip(own, factors, tables, strict=True):
            output[places] = table[factor.codes[held_out]]
    for (owner, is_exact), output, table in zip(keys, own, tables, strict=True):
        # The last output is the log count. An unseen value gets the smallest that any training row had.
        counts = output[: len(weights), -1]
        rarest, spread = counts[weights > 0].min(), np.sqrt(np.cov(counts, aweights=weights, ddof=0))
        scale = effect_scale(output[:, :-1], weights)
        for each in (output, table):
            each[:, :-1] *= scale
            each[:, -1] = np.maximum(each[:, -1], rarest) / max(spread, 1)
        # Days get no log count, since every future day would look rare.
        width = outcomes.shape[1] + (owner < first_date)
        yield Effects(owner, keys[owner, is_exact], table[:, :width], is_exact), output[:, :width]


def _keys_by_source(rows: TrainingRows, first_date: int) -> dict[tuple[int, bool], Floats]:
    """Return the values that get an effect, keyed by the column's position and `Lookup.is_exact`."""
    keys, n_rows = {(owner, False): _keys(rows, 1, owner) for owner in large_categories(rows)}, rows.weights.sum()
    for owner in range(first_date, first_date + len(rows.features.dates)):
        n_days, n_times = (len(_keys(rows, 1, owner, is_exact)) for is_exact in (False, True))
        if has_days := 1 < n_days <= n_rows / ROWS_A_DAY:
            keys[owner, False] = _keys(rows, rows.least_rows, owner)
        if max(n_days * has_days, FEW_CATEGORIES) < n_times <= n_rows / ROWS_AN_EVENT:
            keys[owner, True] = _keys(rows, rows.least_rows, owner, True)
    return {source: each for source, each in keys.items() if len(each)}


def _keys(rows: TrainingRows, least_rows: int, owner: int, is_exact: bool = False) -> Floats:
    keys, codes = np.unique(_values(rows.features, owner, is_exact).astype(float), return_inverse=True)
    counts = sums_by(codes, rows.weights)
    return keys[~np.isnan(keys) & (counts > 0) & (np.ceil(counts) >= least_rows)]


def smooth_terms(times: Floats, weights: Floats) -> Floats:
    """Return the basis of a piecewise linear function of the day, and an indicator of each weekday."""
    days = times // DAY
    known = np.unique(days[(weights > 0) & ~np.isnan(days)])
    if len(known) < 2:
        return np.empty((len(days), 0))
    knots = np.quantile(known, np.linspace(0, 1, np.clip(len(known) // DAYS_A_KNOT, 2, MOST_KNOTS)))
    hats = [np.interp(days, knots, heights) for heights in np.eye(len(knots))]
    weekdays = [days % 7 == day for day in range(7 * (len(known) >= 2 * DAYS_A_KNOT))]
    # The terms are large, so that the ridge hardly shrinks them.
    return 10 * np.nan_to_num(np.column_stack([*hats, *weekdays]))


class _Factor:
    """One categorical column as codes below `size`. The last code stands for every value that has no key."""

    def __init__(self, codes: Ints, size: int) -> None:
        from scipy import sparse

        self.codes = codes
        self.summing: Any = sparse.csc_array(
            (np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (size, len(codes))
        )


def _backfitted(
    factors: list[_Factor], linear: Floats, outcomes: Floats, weights: Floats, boost: float
) -> list[Floats]:
    """Return, for each factor, every value's effects and log count. `boost` scales a fold's counts up to all rows."""
    total, column = weights.sum(), weights[:, None]
    residuals, linear = (each - weights @ each / total for each in (outcomes, linear))
    inverse = np.linalg.inv(linear.T @ (column * linear) + LINEAR_RIDGE * np.eye(linear.shape[1]))
    counts, slopes = [factor.summing @ weights for factor in factors], np.zeros((linear.shape[1], outcomes.shape[1]))
    effects = [np.zeros((len(each), outcomes.shape[1])) for each in counts]
    shrinkages = [FIRST_SHRINKAGE] * len(factors)
    for _ in range(SWEEPS):
        change = inverse @ (linear.T @ (column * residuals) - LINEAR_RIDGE * slopes)
        slopes += change
        residuals -= linear @ change
        for j, (factor, sizes, old) in enumerate(zip(factors, counts, effects, strict=True)):
            weighted = column * residuals
            own = factor.summing @ weighted
            sums = own + sizes[:, None] * old
            # This is what the residual sum of squares would be if this factor's effects were zero.
            squares = np.vdot(weighted, residuals) + np.vdot(old, own + sums)
            sums[-1] = 0
            shrinkages[j] = _shrinkage((sums**2).sum(axis=1), sizes, squares, total, shrinkages[j])
            effects[j] = sums / (sizes + shrinkages[j])[:, None]
            residuals -= (effects[j] - old).take(factor.codes, axis=0)
    return [np.column_stack([each, np.log1p(boost * sizes)]) for each, sizes in zip(effects, counts, strict=True)]


def _shrinkage(squared_sums: Floats, sizes: Floats, squares: float, total: float, shrinkage: float) -> float:
    """Return the shrinkage λ after a few of MacKay's updates."""
    for _ in range(3):
        squared_effects, freedom = squared_sums / (sizes + shrinkage) ** 2, (sizes / (sizes + shrinkage)).sum()
        noise = (squares - squared_effects @ (sizes + 2 * shrinkage)) / max(total - freedom, 1)
        shrinkage = float(np.clip(noise * freedom / (squared_effects.sum() + 1e-12), 0.1, 1e6))
    return shrinkage
