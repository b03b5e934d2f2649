"""The list of column steps, fitted and applied together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from geomml._columns.categories import fit_categories
from geomml._columns.numbers import fit_numbers
from geomml._columns.step import ColumnStep, StepFitter
from geomml._core.arrays import Floats, Ints, sums_by
from geomml._tables.features import Features

if TYPE_CHECKING:
    from geomml._predictor.targets.base import Target
    from geomml._tables.columns.schema import Schema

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
