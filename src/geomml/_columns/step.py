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

    # False where the outputs share a scale or form a circle, which ranking them one by one would destroy.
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
        """Return the step as the plain arrays that an exported recipe reads."""

    def without(self, removed: Features, remaining: Features) -> Self:
        """Return the step without the categories, days and words that only the removed rows had."""
        return self

    def rounded(self, remaining: Features, precision: float) -> Self:
        """Return the step with its means and scales rounded to about `precision` standard deviations.

        An exact mean of all training rows, less the remaining rows, would give a removed row's value away.
        """
        return self

    def names(self, schema: Schema) -> list[str]:
        columns = schema.feature_names
        return [f"{columns[owner]}:{number}" for number, owner in enumerate(self.owners)]


Fitted = Iterator[tuple[ColumnStep, Floats]]  # steps, each with its output for the training rows


@dataclass(frozen=True)
class TrainingRows:
    """A step that learns from `labels` must compute a row's output from the other `folds` alone.

    Otherwise the row's own label would reach its columns, and every later stage would trust them too much.
    """

    features: Features
    schema: Schema
    given_weights: Floats | None = None  # counted in rows, so a weight of 3 stands for three copies
    labels: Any = None  # class codes, or values
    n_classes: int = 0  # 0 for values
    folds: Ints | None = None
    least_rows: int = 1  # a word or a day is kept only if this many rows share it
    earlier: tuple[Floats, ...] = ()  # the outputs of the steps before this one

    @cached_property
    def weights(self) -> Floats:
        return np.ones(len(self.features)) if self.given_weights is None else self.given_weights


def rounded_to(values: Floats, grids: Floats | float) -> Floats:
    """Round to a power of two that is near each grid size, so that rounding again changes nothing. 0 means exact."""
    powers = 2 ** np.floor(np.log2(np.where(grids > 0, grids, 1)))
    return np.where(grids > 0, np.rint(values / powers) * powers, values)
