"""Rows among and below the data that are not data: the header again, titles, totals and notes."""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np
import polars as pl

from geomml._core.runtime.caching import cached_property
from geomml._files.cells import Batch, RawTable
from geomml._files.layout import Layout, Row, filled
from geomml._files.options import ReadOptions, TableError, counted, option, quoted
from geomml._files.values import looks_numeric, tidy

_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|average|mean):?")
MOST_TITLE_ROWS = 5


class Heading:
    """The header, and the titles and units around it, which come again where files were joined end to end."""

    def __init__(self, layout: Layout, sample: Sequence[Row]) -> None:
        self.header, self.above = layout.header, sample[: layout.first_data_row]
        self.worded = [i for i, name in enumerate(self.header[:1000]) if name and not looks_numeric(name)]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return _folded(self.header)

    @cached_property
    def around(self) -> set[tuple[str, ...]]:
        return set(map(_folded, self.above))

    def is_header(self, row: Row) -> bool:
        """Perhaps with its names in another order."""
        return bool(self.worded) and sorted(filter(None, _folded(row))) == sorted(filter(None, self.names))

    def is_title(self, row: Row) -> bool:
        words = [cell for cell in row if cell.strip()]
        few = len(words) <= max(1, len(self.names) // 3) and not any(map(looks_numeric, words))
        return few or self.is_repeat(row)

    def is_repeat(self, row: Row) -> bool:
        return _folded(row) in self.around

    def left_out(self, batch: Batch, table: RawTable) -> Batch:
        """The batch without the heading's repeats."""
        texts = [batch.columns[i].text for i in self.worded]
        # A column that holds only numbers holds no name.
        if not texts or any(text is None for text in texts) or filled(self.header) < 2:
            return batch
        found = np.ones(len(batch), bool)
        for text in (texts[0], texts[-1]):
            assert text is not None
            found &= _squeezed(text).is_in(_squeezed(pl.Series(self.header)).to_list()).fill_null(False).to_numpy()
            if not found.any():
                return batch
        keep = np.ones(len(batch), bool)
        repeats = [at for at in np.flatnonzero(found).tolist() if self.is_header(batch.row(at))]
        for at in repeats:
            if [*filter(None, _folded(batch.row(at)))] != [*filter(None, self.names)]:
                raise TableError(
                    f"Row {batch.rows[at]:,} of {batch.file} repeats the header with the columns in another order. "
                    "Save each block as a file of its own, and name them all."
                )
            start, end = at, at + 1
            while start > max(at - MOST_TITLE_ROWS, 0) and self._ends_or_starts_block(batch.row(start - 1)):
                start -= 1
            while end < len(batch) and self.is_repeat(batch.row(end)):
                end += 1
            keep[start:end] = False
        if not repeats:
            return batch
        if not any("repeats the header" in notice and batch.file in notice for notice in table.notices):
            table.notice(
                f"Row {batch.rows[repeats[0]]:,} of {batch.file} repeats the header. Each such row was left out, "
                "with any titles and totals just above it."
            )
        return batch[np.flatnonzero(keep)]

    def _ends_or_starts_block(self, row: Row) -> bool:
        words = [cell for cell in row if cell and not looks_numeric(cell)]
        return self.is_title(row) or (len(words) == 1 and _TOTAL.fullmatch(words[0]) is not None)


def _squeezed(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().str.replace_all('[\\s\ufeff"]', "")


def _name(cell: str) -> str:
    return tidy(cell).strip('"').casefold()


def _folded(row: Row) -> tuple[str, ...]:
    names = list(map(_name, row))
    while names and not names[-1]:
        names.pop()
    return tuple(names)


def without_footer(batch: Batch, table: RawTable, options: ReadOptions) -> Batch:
    """The last batch, less any totals, notes and empty rows below the data."""
    end, width = len(batch), len(batch.columns)
    while end > 1 and not options.keep_footer:
        start = end
        while start > 1 and options._is_value and not any(batch.row(start - 1)):
            start -= 1
        # One empty row may be a row of missing values. Spreadsheets leave several, and one before a total.
        if end - start > (end == len(batch)):
            table.notice(
                f"Left out {counted(end - start, 'empty row')} below the table. {option('keep_footer')} keeps them."
            )
            end = start
        texts = ((i, column.cell(end - 1)) for i, column in enumerate(batch.columns) if column.text is not None)
        words = list(islice(((i, cell) for i, cell in texts if cell and not looks_numeric(cell)), 2))
        if len(words) != 1 or width == 1 or end == 1:
            break
        position, word = words[0]
        is_note = position == 0 and " " in word and width > 2 and filled(batch.row(end - 1)) == 1
        is_total = _TOTAL.fullmatch(word) and (batch.columns[position].as_text().str.strip_chars() == word).sum() == 1
        if not (is_note or is_total) or (options._is_value and options._is_value(table.names[position], word)):
            break
        table.notice(
            f"Row {batch.rows[end - 1]:,} ({quoted(word)}) was left out as a {'note' if is_note else 'totals row'}. "
            f"{option('keep_footer')} keeps it."
        )
        end -= 1
    return batch if end == len(batch) else batch[:end]
