"""The interface of a column step, and the training rows that it is fitted on."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.caching import cached_property
from geomml._tables.features import Features
from geomml._tables.schemas import Schema


class ColumnStep(ABC):
    """Turns some of the table's columns into columns of the matrix."""

    # Whether `RankMap` rescales each output. It must not if the outputs share a scale, or are a sine and cosine pair.
    is_ranked: ClassVar[bool] = True
    learns_from_labels: ClassVar[bool] = False

    @property
    @abstractmethod
    def owners(self) -> Ints:
        """For each output, the position in `Schema.feature_names` of the column that it was made from."""

    @abstractmethod
    def transform(self, features: Features) -> Floats: ...

    @abstractmethod
    def export(self) -> dict[str, np.ndarray]:
        """Return the step's parameters as plain arrays, for an exported model."""

    def without(self, removed: Features, remaining: Features) -> Self:
        """Return the step without the categories, days and words that only the removed rows had."""
        return self

    def rounded(self, remaining: Features, precision: float) -> Self:
        """Return the step with its means and scales rounded to about `precision` standard deviations.

        Otherwise a removed row's value could be computed from the exact mean and the remaining rows.
        """
        return self

    def names(self, schema: Schema) -> list[str]:
        columns = schema.feature_names
        return [f"{columns[owner]}:{number}" for number, owner in enumerate(self.owners)]


Fitted = Iterator[tuple[ColumnStep, Floats]]  # fitted steps, each with its output for the training rows


@dataclass(frozen=True)
class TrainingRows:
    """The data that column steps are fitted on.

    A step that learns from `labels` must compute a row's output from the other `folds` alone. Otherwise the row's own
    label would leak into its columns, and every later stage would overfit to them.
    """

    features: Features
    schema: Schema
    given_weights: Floats | None = None  # counted in rows, so a weight of 3 stands for three copies
    labels: Any = None  # class codes, or regression values
    n_classes: int = 0  # 0 for regression
    folds: Ints | None = None
    least_rows: int = 1  # a word or a day is kept only if this many rows share it
    earlier: tuple[Floats, ...] = ()  # the outputs of the steps before this one
    # Each holds some row numbers, and a mask of the rows whose labels may be used to encode them. A step that learns
    # from labels gives these rows' encodings after those of all rows, so that a harder situation can be validated.
    splits: tuple[tuple[Ints, np.ndarray], ...] = ()

    @cached_property
    def weights(self) -> Floats:
        return np.ones(len(self.features)) if self.given_weights is None else self.given_weights

    @property
    def n_encoded(self) -> int:
        """The number of rows in a target encoder's output."""
        return len(self.features) + sum(len(held_out) for held_out, _ in self.splits)


def rounded_to(values: Floats, grids: Floats | float) -> Floats:
    """Round to a multiple of the largest power of two within each grid size. A size of 0 leaves the value exact."""
    powers = 2 ** np.floor(np.log2(np.where(grids > 0, grids, 1)))
    return np.where(grids > 0, np.rint(values / powers) * powers, values)
