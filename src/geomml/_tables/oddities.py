"""The values in new rows that a model cannot use as they are, counted over batches for one notice of each kind."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from geomml._files.options import FEW_CATEGORIES, counted, listed, quoted
from geomml._tables.features import MISSING, UNSEEN, Features
from geomml._tables.inference.dates import written
from geomml._tables.inference.outlying import blank_outlying_values
from geomml._tables.schemas import Schema

MOST_CHECKED_DATES = 200  # of a batch's missing values in one column


@dataclass
class Oddities:
    schema: Schema
    of_reader: list[str] = field(default_factory=list)
    outlying: list[str] = field(default_factory=list)
    missing: dict[str, int] = field(default_factory=dict)  # among numbers and categories, by column
    unusable: dict[str, tuple[int, str]] = field(default_factory=dict)  # new categories, bad dates: a count, an example
    undated: dict[str, None] = field(default_factory=dict)  # date columns with empty cells, which training lacked
    n_later: int = 0  # rows past the model's last time

    def noted(self, features: Features, rows: Any, cell: Callable[[str, int], str]) -> Features:
        """Return the features without outlying values. `rows` are their numbers, and `cell` gives a cell's text."""
        schema, missing = self.schema, np.isnan(features.numeric)
        outlying = blank_outlying_values(features.numeric, schema, lambda row: f"row {rows[row]:,}")
        self.outlying = (self.outlying + outlying)[:5]
        if np.count_nonzero(missing):
            self._note_missing(schema.numeric, missing)
        if np.count_nonzero(features.categorical < 0):
            self._note_missing(schema.categorical, features.categorical == MISSING)
            if np.count_nonzero(unseen := features.categorical <= UNSEEN):
                for name, is_new in zip(schema.categorical, unseen.T, strict=True):
                    self._note_unusable(name, is_new.nonzero()[0].tolist(), cell)
        for name, seconds in zip(schema.dates, features.dates, strict=True):
            checked = np.isnan(seconds).nonzero()[0][:MOST_CHECKED_DATES].tolist()
            self._note_unusable(name, unread := [row for row in checked if schema.text_cell(cell(name, row))], cell)
            if len(unread) < len(checked) and name not in schema.with_gaps:
                self.undated[name] = None
        if schema.last_time is not None and (times := schema.times_of(features)) is not None:
            self.n_later += int(np.count_nonzero(times > schema.last_time))
        return (
            replace(features, n_outlying=(np.isnan(features.numeric) & ~missing).sum(axis=1))
            if schema.bounds
            else features
        )

    def notices(self, filled: bool, routine: bool) -> list[str]:
        schema, told = self.schema, [*self.of_reader, *self.outlying]
        for name, (count, example) in self.unusable.items():
            if name in schema.dates:
                told.append(
                    f"{quoted(name)} has cells that are no dates, or leave open which part is the month, such as "
                    f"{quoted(example)}: treated as missing. Write dates as 2024-01-31."
                )
            elif routine or (len(schema.categorical[name]) <= FEW_CATEGORIES and name not in schema.repeating_ids):
                told.append(
                    f"{counted(count, 'row')} with a category of {quoted(name)} unseen in training, such as "
                    f"{quoted(example)}: treated as missing."
                )
        if filled and (
            names := [name for name in self.undated if not any(quoted(name) in each for each in self.of_reader)]
        ):
            told.append(
                f"Some rows have no date in {listed(names, 4)}. They are treated as within the training period. "
                "If they are really later, give their dates."
            )
        if filled and self.n_later and schema.time is not None and schema.last_time is not None:
            last = written(schema.last_time) if schema.time in schema.dates else f"{schema.last_time:.12g}"
            told.append(
                f"{counted(self.n_later, 'row lies', 'rows lie')} past the training dates: {quoted(schema.time)} ends "
                f"at {last}. The further past it, the less certain a prediction is, so refit as new labels come in."
            )
        if not (filled and self.missing):
            return told
        new = [name for name in self.missing if name not in schema.with_gaps]
        if count := sum(
            self.missing[name] for name in (self.missing if routine else new) if name not in schema.categorical
        ):
            told.append(f"Filled in {counted(count, 'missing number')} with the training mean.")
        if names := [name for name in new if name in schema.categorical]:
            count = sum(self.missing[name] for name in names)
            told.append(f"Filled in {counted(count, 'missing category', 'missing categories')}, in {listed(names, 4)}.")
        return told

    def _note_missing(self, names: Iterable[str], missing: np.ndarray) -> None:
        for name, count in zip(names, missing.sum(axis=0).tolist(), strict=True):
            if count:
                self.missing[name] = self.missing.get(name, 0) + count

    def _note_unusable(self, name: str, rows: list[int], cell: Callable[[str, int], str]) -> None:
        if rows:
            count, example = self.unusable.get(name) or (0, cell(name, rows[0]))
            self.unusable[name] = count + len(rows), example
