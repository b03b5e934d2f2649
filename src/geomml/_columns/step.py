"""What every kind of column offers."""

from typing import TYPE_CHECKING, Protocol

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._tables.features import Features

if TYPE_CHECKING:
    from geomml._predictor.targets.base import Target
    from geomml._tables.columns.schema import Schema


class ColumnStep(Protocol):
    """Turns the table's columns of one kind into columns of the matrix."""

    @property
    def owners(self) -> Ints:
        """For each output, the position of the column that it came from, among `Schema.feature_names`."""

    def transform(self, features: Features) -> Floats: ...

    def names(self, schema: "Schema") -> list[str]: ...

    def export(self) -> dict[str, np.ndarray]:
        """The step as the plain arrays that an exported recipe reads."""


class StepFitter(Protocol):
    def __call__(
        self, features: Features, schema: "Schema", target: "Target | None", folds: Ints | None
    ) -> tuple[ColumnStep, Floats]:
        """Fit a step, and return it with its output for these rows.

        `folds` numbers each row's validation fold. A step that learns from `target` must work out a row's output from
        the other folds alone, or the row's label would flatter the choice of rule. Both are None with no labels.
        """
