"""What every column step offers, and the list of steps, fitted and applied together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from geomml._columns.categories import fit_categories
from geomml._columns.numbers import fit_numbers
from geomml._core.arrays import Floats, Ints, sums_by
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


STEPS: list[StepFitter] = [fit_numbers, fit_categories]


@dataclass(frozen=True)
class Encoder:
    """Its steps' outputs, side by side."""

    steps: list[ColumnStep]

    def __call__(self, features: Features) -> Floats:
        return _side_by_side([step.transform(features) for step in self.steps])

    @cached_property
    def owners(self) -> Ints:
        return np.concatenate([step.owners for step in self.steps])

    def by_feature(self, amounts: Floats) -> Floats:
        """Sum an amount for each column of the matrix into one for each of the table's columns."""
        return sums_by(self.owners, amounts)

    def export(self) -> dict[str, np.ndarray]:
        return {name: array for step in self.steps for name, array in step.export().items()}


def fit_encoder(
    features: Features,
    schema: "Schema",
    target: "Target | None" = None,
    folds: Ints | None = None,
    steps: Sequence[StepFitter] = STEPS,
) -> tuple[Encoder, Floats]:
    """The encoder, and the matrix of these training rows."""
    fitted, outputs = zip(*(fit(features, schema, target, folds) for fit in steps), strict=True)
    return Encoder(list(fitted)), _side_by_side(outputs)


def _side_by_side(outputs: Sequence[Floats]) -> Floats:
    filled = [output for output in outputs if output.shape[1]]
    return filled[0] if len(filled) == 1 else np.concatenate(filled, axis=1)
