"""The list of column steps, fitted and applied together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geomml._columns.calendar import fit_calendar
from geomml._columns.categories import Categories, fit_categories
from geomml._columns.effects import fit_effects, fit_random_codes
from geomml._columns.gaps import fit_gaps
from geomml._columns.numbers import Numbers, fit_numbers
from geomml._columns.step import ColumnStep, Fitted, TrainingRows
from geomml._columns.text import fit_narrow_sketches, fit_sketches, fit_text_effects
from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.runtime.caching import cached_property
from geomml._tables.features import Features

Fitters = Sequence[Callable[[TrainingRows], Fitted]]
# In each list the steps that are not ranked stand last, and those that learn from labels last of all.
STEPS: Fitters = fit_numbers, fit_categories, fit_gaps, fit_calendar, fit_effects, fit_text_effects
STEPS_WITHOUT_LABELS: Fitters = fit_numbers, fit_categories, fit_gaps, fit_calendar, fit_random_codes, fit_sketches
AUDIT_STEPS: Fitters = fit_numbers, fit_categories, fit_calendar, fit_random_codes, fit_narrow_sketches


@dataclass(frozen=True)
class Encoder:
    """Its steps' outputs, side by side."""

    steps: list[ColumnStep]

    @classmethod
    def of_numbers(cls, width: int, kind: type[Numbers] = Numbers) -> Self:
        """It leaves them as they are."""
        return cls([kind(np.zeros(width), np.ones(width)), Categories([], width)])

    def __call__(self, features: Features) -> Floats:
        matrix = _side_by_side([step.transform(features) for step in self.steps])
        if (own := features.cross_fitted) is not None:
            np.copyto(matrix[:, -own.shape[1] :], own, where=~np.isnan(own))
        return matrix

    @cached_property
    def owners(self) -> Ints:
        return np.concatenate([step.owners for step in self.steps])

    @property
    def n_ranked(self) -> int:
        return sum(len(step.owners) for step in self.steps if step.is_ranked)

    @property
    def n_learned(self) -> int:
        """How many outputs were learned from the labels."""
        return sum(len(step.owners) for step in self.steps if step.learns_from_labels)

    def by_feature(self, amounts: Floats, n_features: int) -> Floats:
        """Sum an amount for each column of the matrix into one for each of the table's columns."""
        return sums_by(self.owners, amounts, n_features)

    def without(self, gone: Features, left: Features) -> Self:
        return replace(self, steps=[step.without(gone, left) for step in self.steps])

    def export(self) -> dict[str, np.ndarray]:
        return {name: array for step in self.steps for name, array in step.export().items()}


def fit_encoder(rows: TrainingRows, fitters: Fitters) -> tuple[Encoder, Floats]:
    """The encoder, and the matrix of these training rows."""
    steps, outputs = [], list[Floats]()
    for fit in fitters:
        for step, output in fit(replace(rows, earlier=tuple(outputs))):
            steps.append(step)
            outputs.append(output)
    return Encoder(steps), _side_by_side(outputs)


def _side_by_side(outputs: Sequence[Floats]) -> Floats:
    filled = [output for output in outputs if output.shape[1]] or [outputs[0]]
    return filled[0] if len(filled) == 1 else np.concatenate(filled, axis=1)
