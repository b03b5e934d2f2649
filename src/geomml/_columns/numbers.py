"""Standardise numeric columns, and impute missing values with the mean."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geomml._columns.step import ColumnStep, Fitted, TrainingRows, rounded_to
from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._files.options import TableError, option, quoted
from geomml._tables.features import Features
from geomml._tables.schemas import Schema


@dataclass(frozen=True)
class Numbers(ColumnStep):
    """x becomes (x − mean) · unit."""

    mean: Floats
    unit: Floats  # 0 for a constant column
    fill: Floats | None = None  # the output for a missing value, or None for 0. NaN makes a missing value an error.

    @property
    def owners(self) -> Ints:
        return np.arange(len(self.mean))

    def transform(self, features: Features) -> Floats:
        return self.apply(features.numeric)

    def apply(self, X: Floats) -> Floats:
        matrix = np.subtract(X, self.mean, order="C")
        matrix *= self.unit
        if (is_missing := np.isnan(matrix)).any():
            if self.fill is not None and np.isnan(self.fill).any():
                raise ValueError("The rows have missing values, which this model cannot fill in. Impute them first.")
            np.copyto(matrix, 0 if self.fill is None else self.fill, where=is_missing)
        return matrix

    def without(self, removed: Features, remaining: Features) -> Self:
        """Forget the value of a constant column if only the removed rows had it. It never affects the output."""
        return replace(self, mean=np.where((self.unit == 0) & np.isnan(remaining.numeric).all(axis=0), 0, self.mean))

    def rounded(self, remaining: Features, precision: float) -> Self:
        moments = RunningMoments([""] * len(self.mean)).add(remaining.numeric).step()
        grids = np.divide(precision, moments.unit, out=np.zeros(len(self.mean)), where=moments.unit > 0)
        # A column that has become constant has no spread to round by, so it takes its one value as its mean.
        means = rounded_to(np.where(grids > 0, self.mean if self.fill is None else self.fill, moments.mean), grids)
        if self.fill is not None:
            return replace(self, fill=means)
        return replace(self, mean=means, unit=rounded_to(self.unit, precision * self.unit))

    def names(self, schema: Schema) -> list[str]:
        return schema.numeric

    def export(self) -> dict[str, np.ndarray]:
        return {"fill": self.mean if self.fill is None else self.fill, "mean": self.mean, "unit": self.unit}


def fit_numbers(rows: TrainingRows) -> Fitted:
    step = RunningMoments(rows.schema.numeric).add(rows.features.numeric).step()
    for place in rows.schema.place_positions.values():
        step.unit[place] = 0  # `Projections` encodes these, on the globe.
    yield step, step.transform(rows.features)


def fit_unscaled_numbers(rows: TrainingRows) -> Fitted:
    """Leave the numbers as they are, and only fill in missing values with the mean."""
    mean = RunningMoments(rows.schema.numeric).add(rows.features.numeric).step().mean
    step = Numbers(np.zeros(len(mean)), np.ones(len(mean)), mean)
    yield step, step.transform(rows.features) if np.isnan(rows.features.numeric.min()) else rows.features.numeric


class RunningMoments:
    """Accumulates each column's mean and variance a block of rows at a time, ignoring NaN."""

    def __init__(self, names: list[str]) -> None:
        self.names, self.rows = names, 0
        self.count, self.offset, self.squares = (np.zeros(len(names)) for _ in range(3))
        self.origin = np.full(len(names), np.nan)  # each column's first value, subtracted to preserve precision

    def add(self, numeric: Floats) -> "RunningMoments":
        for block in row_blocks(*numeric.shape):
            self._add_block(numeric[block])
        return self

    def step(self) -> Numbers:
        if not np.isfinite(self.squares).all():
            name = self.names[np.isfinite(self.squares).argmin()]
            raise TableError(
                f"Column {quoted(name)} has values too large to square. Rescale it, or use {option('ignore')}."
            )
        mean, spread = np.nan_to_num(self.origin) + self.offset, np.sqrt(self.squares / self.rows)
        varies = spread > 4e-16 * np.abs(mean)
        return Numbers(mean, varies / np.where(varies, spread, 1))

    def _add_block(self, block: Floats) -> None:
        absent = np.isnan(block)
        if np.isnan(self.origin).any():
            first = block[absent.argmin(axis=0), np.arange(block.shape[1])]
            self.origin = np.where(np.isnan(self.origin), first, self.origin)
        with np.errstate(over="ignore", invalid="ignore"):
            count, centred = len(block) - absent.sum(axis=0), block - self.origin
            np.copyto(centred, 0, where=absent)
            offset = centred.sum(axis=0) / np.maximum(count, 1)
            centred -= offset
            np.copyto(centred, 0, where=absent)
            gap, share = offset - self.offset, count / np.maximum(self.count + count, 1)
            self.squares += np.einsum("ij,ij->j", centred, centred) + gap**2 * self.count * share
            self.offset += gap * share
        self.count, self.rows = self.count + count, self.rows + len(block)
