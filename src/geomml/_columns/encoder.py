"""The list of column steps, fitted and applied together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geomml._columns.calendar import fit_calendar
from geomml._columns.categories import Categories, fit_categories
from geomml._columns.missing import fit_missing_indicators
from geomml._columns.numbers import Numbers, fit_numbers
from geomml._columns.projections import fit_projections
from geomml._columns.step import ColumnStep, Fitted, TrainingRows
from geomml._columns.target_encoding import Effects, fit_effects, fit_random_codes
from geomml._columns.text import fit_sketches, fit_text_effects
from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.runtime.caching import cached_property
from geomml._tables.features import Features

Fitters = Sequence[Callable[[TrainingRows], Fitted]]
# The order matters: ranked steps come first, then unranked ones, and those that learn from labels come last.
_FIRST_STEPS = fit_numbers, fit_categories, fit_missing_indicators, fit_calendar, fit_projections
STEPS: Fitters = *_FIRST_STEPS, fit_effects, fit_text_effects
STEPS_WITHOUT_LABELS: Fitters = *_FIRST_STEPS, fit_random_codes, fit_sketches


@dataclass(frozen=True)
class Encoder:
    """Applies column steps to a table, and puts their outputs side by side in one matrix."""

    steps: list[ColumnStep]

    @classmethod
    def of_numbers(cls, fill: Floats) -> Self:
        """Make an encoder that leaves numbers as they are, and puts `fill` in place of a missing one."""
        return cls([Numbers(np.zeros(len(fill)), np.ones(len(fill)), fill), Categories([], len(fill))])

    def __call__(self, features: Features) -> Floats:
        """Encode rows. Stored rows keep their out-of-fold target encodings, and others use those fitted on all rows."""
        if (own := features.cross_fitted) is None:
            return _side_by_side([step.transform(features) for step in self.steps])
        outputs = [step.transform(features) for step in self.steps if not step.learns_from_labels]
        is_new = np.isnan(own[:, 0])
        if is_new.any():
            own = own.copy()
            own[is_new] = np.hstack([step.transform(features[is_new]) for step in self.learned_steps])
        return _side_by_side([*outputs, own])

    @property
    def learned_steps(self) -> list[ColumnStep]:
        """The target encoders, which are the last steps."""
        return [step for step in self.steps if step.learns_from_labels]

    @cached_property
    def owners(self) -> Ints:
        return np.concatenate([step.owners for step in self.steps])

    @property
    def n_ranked(self) -> int:
        return sum(len(step.owners) for step in self.steps if step.is_ranked)

    @property
    def n_learned(self) -> int:
        """The number of outputs that are target encodings."""
        return sum(len(step.owners) for step in self.learned_steps)

    @property
    def is_learned(self) -> np.ndarray:
        """A mask of the outputs that are target encodings."""
        return np.arange(len(self.owners)) >= len(self.owners) - self.n_learned

    def by_feature(self, amounts: Floats, n_features: int) -> Floats:
        """Given an amount for each column of the matrix, return the total for each of the table's columns."""
        return sums_by(self.owners, amounts, n_features)

    def without(self, removed: Features, remaining: Features) -> Self:
        return replace(self, steps=[step.without(removed, remaining) for step in self.steps])

    def refitted_encodings(self, rows: TrainingRows) -> Floats:
        """Return out-of-fold target encodings for rows whose labels this encoder may have seen.

        The target encoders are fitted again on these rows. Least squares then maps each new encoder's outputs to the
        old one's scale, which also works if classes have been added or removed.
        """
        earlier = tuple(step.transform(rows.features) for step in self.steps if not step.learns_from_labels)
        fitted = (each for fit in (fit_effects, fit_text_effects) for each in fit(replace(rows, earlier=earlier)))
        refits = {_source_of(step): (step.transform(rows.features), output) for step, output in fitted}
        ones, parts = np.ones((len(rows.features), 1)), []
        for step in self.learned_steps:
            full, out_of_fold = (np.hstack([ones, each]) for each in refits.get(_source_of(step), [ones[:, :0]] * 2))
            parts.append(out_of_fold @ np.linalg.lstsq(full, step.transform(rows.features), 1e-6)[0])
        return np.hstack(parts)

    def with_refitted_effects(self, rows: TrainingRows, matrix: Floats) -> Floats:
        """Return a copy of these rows' encoded `matrix`, with the effects of categories and days fitted anew."""
        ends, matrix = np.cumsum([len(step.owners) for step in self.steps]), matrix.copy()
        places = {
            _source_of(step): end for step, end in zip(self.steps, ends, strict=True) if isinstance(step, Effects)
        }
        for step, output in fit_effects(replace(rows, earlier=(matrix[:, : ends[-1] - self.n_learned],))):
            if (end := places.get(_source_of(step))) is not None:
                matrix[:, end - output.shape[1] : end] = output
        return matrix

    def export(self) -> dict[str, np.ndarray]:
        return {name: array for step in self.steps for name, array in step.export().items()}


def fit_encoder(rows: TrainingRows, fitters: Fitters) -> tuple[Encoder, Floats]:
    """Return the fitted encoder and the training rows' matrix, in which target encodings are out-of-fold.

    The held-out rows of `rows.splits` follow the training rows, one split after another.
    """
    steps, outputs, count = [], list[Floats](), len(rows.features)
    for fit in fitters:
        for step, output in fit(replace(rows, earlier=tuple(each[:count] for each in outputs))):
            steps.append(step)
            again = [] if step.learns_from_labels else [output[held_out] for held_out, _ in rows.splits]
            outputs.append(np.concatenate([output, *again]) if again else output)
    return Encoder(steps), _side_by_side(outputs)


def _source_of(step: ColumnStep) -> tuple[int, bool]:
    """Identify what a target encoder reads: its column, and whether it takes a date's exact time."""
    return int(step.owners[0]), getattr(step, "is_exact", False)


def _side_by_side(outputs: Sequence[Floats]) -> Floats:
    filled = [output for output in outputs if output.shape[1]] or [outputs[0]]
    return filled[0] if len(filled) == 1 else np.concatenate(filled, axis=1)
