"""A shortcut for text: columns of numbers that can be read only one way are read at once, all together."""

from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
import polars as pl

from geomml._files.cells import Column
from geomml._files.number_text import matches
from geomml._files.values import MISSING_NUMBER

_WHOLE = r"^-?(?:0|[1-9][0-9]{0,14})$"
_DECIMAL = r"^[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*(?:[eE][-+]?[0-9]+)?|[eE][-+]?[0-9]+)|\.[0-9]+(?:[eE][-+]?[0-9]+)?)$"
_MAYBE_THOUSANDS = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"


class TextCells:
    """Text cells in one series, row after row, so that the number of columns costs no time of its own."""

    def __init__(self, cells: pl.Series, width: int) -> None:
        self.cells, self.width = cells, width

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str]], width: int) -> "TextCells":
        return cls(pl.Series(list(chain.from_iterable(rows)), dtype=pl.String), width)

    def plain(self, decimal: str | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Mark the columns of whole numbers, the columns of unambiguous fractions, and the missing cells."""
        shape = (-1, self.width)
        whole = matches(self.cells, _WHOLE)
        fraction, sure, is_missing = (np.zeros_like(whole) for _ in range(3))
        rest = self.cells.filter(~whole)
        if decimal != ",":
            fraction[~whole] = matches(rest, _DECIMAL)
            sure[~whole] = fraction[~whole] & ~matches(rest, _MAYBE_THOUSANDS)
        others = ~whole & ~fraction
        words = self.cells.filter(others).fill_null("")
        is_missing[others] = words.str.to_lowercase().is_in(list(MISSING_NUMBER)).to_numpy()
        wholes = (whole | is_missing).reshape(shape).all(axis=0) & whole.reshape(shape).any(axis=0)
        fractions = (whole | is_missing | fraction).reshape(shape).all(axis=0) & sure.reshape(shape).any(axis=0)
        return wholes, fractions, is_missing

    def columns(self, decimal: str | None, as_text: Collection[int], missing_marks: set[str]) -> list[Column]:
        """The marks of the missing values in numeric columns are added to `missing_marks`."""
        wholes, fractions, is_missing = self.plain(decimal)
        n_rows = len(self.cells) // self.width
        numbers = self.cells.cast(pl.Float64, strict=False).to_numpy().reshape(n_rows, self.width).T.copy()
        typed = (wholes | fractions) & ~np.isinf(numbers).any(axis=1)
        typed[list(as_text)] = False
        missing_marks.update(self.cells.filter(is_missing & np.tile(typed, n_rows)).fill_null("").unique())
        places = np.flatnonzero(~typed)[:, None] + self.width * np.arange(n_rows)
        text = self.cells.gather(places.ravel())
        starts = (np.cumsum(~typed) - 1) * n_rows
        return [
            Column(values, from_text=is_fraction) if is_typed else Column(text=text.slice(start, n_rows))
            for values, is_typed, is_fraction, start in zip(
                numbers, typed.tolist(), fractions.tolist(), starts.tolist(), strict=True
            )
        ]
