"""What every column step offers, and what it is fitted on."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.caching import cached_property
from geomml._tables.features import Features

if TYPE_CHECKING:
    from geomml._predictor.targets.base import Target
    from geomml._tables.schemas import Schema


class ColumnStep(ABC):
    """Turns some of the table's columns into columns of the matrix."""

    is_ranked: ClassVar[bool] = (
        True  # False where outputs share a scale or form a circle, which ranking each would destroy
    )
    learns_from_labels: ClassVar[bool] = False

    @property
    @abstractmethod
    def owners(self) -> Ints:
        """For each output, the position of the column that it came from, among `Schema.feature_names`."""

    @abstractmethod
    def transform(self, features: Features) -> Floats: ...

    @abstractmethod
    def export(self) -> dict[str, np.ndarray]:
        """The step as the plain arrays that an exported recipe reads."""

    def without(self, gone: Features, left: Features) -> Self:
        """The step without the values and words that only the rows that are gone had."""
        return self

    def names(self, schema: "Schema") -> list[str]:
        columns = schema.feature_names
        return [f"{columns[owner]}:{number}" for number, owner in enumerate(self.owners)]


Fitted = Iterator[tuple[ColumnStep, Floats]]  # steps, each with its output for the training rows


@dataclass(frozen=True)
class TrainingRows:
    """A step that learns from `target` must work out a row's output from the other `folds` alone.

    Otherwise the row's own label would reach its columns, and every later stage would trust them too much.
    """

    features: Features
    schema: "Schema"
    given_weights: Floats | None = None  # in rows, so that 3 stands for three copies
    target: "Target | None" = None
    folds: Ints | None = None
    least_rows: int = 1  # that must share a word or a day for a step to keep it
    earlier: tuple[Floats, ...] = ()  # the outputs of the steps before this one

    @cached_property
    def weights(self) -> Floats:
        return np.ones(len(self.features)) if self.given_weights is None else self.given_weights
