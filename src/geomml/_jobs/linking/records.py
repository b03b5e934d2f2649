"""Read a table for linking: every column as it was typed, and an id for each row."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from geomml._files.cells import RawTable
from geomml._files.options import ReadOptions, TableError, option, quoted
from geomml._files.values import MISSING_TEXT, has_identifier_name
from geomml._files.vectors import find_vectors, with_entries
from geomml._tables.inference.labels import find_column, loose_name, named_columns
from geomml._tables.table import row_ids_of

MOST_TEXT_COLUMNS = 100  # In a wider table numbers are read as numbers, which is faster but loses leading zeros.
_ROW_NAME = re.compile(r"(?i)((rec|record|row|unique|source|entity)[\W_]*)?(id|uuid|guid|key|identifier)|[\W_]*index.*")


@dataclass(frozen=True)
class Records:
    name: str
    ids: pl.Series
    cells: dict[str, pl.Series]  # each column's texts or numbers, with null where a value is missing
    unused: set[str]  # the columns that are compared only if the user names them
    id_column: str | None
    notices: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    def texts(self, name: str, rows: np.ndarray) -> pl.Series:
        """Return some cells of a column as a person would read them."""
        cells = self.cells[name].gather(rows)
        return cells if cells.dtype == pl.String else cells.cast(pl.String).str.strip_suffix(".0")


def read_records(
    raw: RawTable, options: ReadOptions, *, unused: Collection[str] = (), others: Sequence[list[str]] = ()
) -> Records:
    """No column is given a role, since names, emails and codes are the best evidence that two rows are the same.

    `others` has the column names of any other table. The options may name a column that only that one has.
    """
    elsewhere = {loose_name(name) for names in others for name in names} - {*map(loose_name, raw.names)}
    options = replace(options, id=None) if loose_name(options.id or "") in elsewhere else options
    ignored = [name for name in named_columns(options.ignore, raw.names) if loose_name(name) not in elsewhere]
    unused = {*unused, *(raw.names[find_column(raw.names, each, option("ignore"))] for each in ignored)}
    raw = with_entries(raw, find_vectors(raw, {place for place, name in enumerate(raw.names) if name in unused}))
    is_narrow = len(raw.names) <= MOST_TEXT_COLUMNS
    as_text = {place for place, name in enumerate(raw.names) if is_narrow or has_identifier_name(name)}
    if not (batches := list(raw.batches(as_text))):
        raise TableError(f"{raw.name} has no data rows.")
    marks, cells = [*MISSING_TEXT, *(mark.strip().lower() for mark in options.missing)], {}
    for place, name in enumerate(raw.names):
        parts = [batch.columns[place] for batch in batches]
        numbers = [part.numbers for part in parts if part.numbers is not None and part.text is None]
        if len(numbers) == len(parts) and not options.missing:
            cells[name] = pl.Series(np.concatenate(numbers, dtype=float), nan_to_null=True)
        else:
            texts = pl.concat([part.as_text().alias("") for part in parts]).str.strip_chars()
            cells[name] = texts.set(texts.str.to_lowercase().is_in(marks).fill_null(True), None)

    n_rows, id_column = sum(map(len, batches)), _id_column(raw, options, cells)
    ids = pl.Series(np.arange(n_rows) + 1)
    if id_column is not None:
        ids = pl.concat([batch.ids(raw.names.index(id_column), "", 0) for batch in batches])
        if options.id or _ROW_NAME.fullmatch(id_column) or _counts_rows(ids):
            unused.add(id_column)
    ids = pl.Series(row_ids_of(ids, raw.index, in_memory=raw.in_memory).ids.tolist())
    if ids.n_unique() < n_rows:
        raw.notice(f"The index of {raw.name} repeats a label, so its rows go by their positions, from 0.")
        ids = pl.Series(np.arange(n_rows))
    return Records(raw.name, ids, cells, unused, id_column, list(raw.notices))


def _id_column(raw: RawTable, options: ReadOptions, cells: dict[str, pl.Series]) -> str | None:
    """Return the chosen column, or else one that is named like an id and has a different value in every row.

    A tax number or the like is not taken for the id unless it comes first, since it would be copied into the results.
    """

    def names_rows(name: str) -> bool:
        return not cells[name].has_nulls() and cells[name].n_unique() == len(cells[name])

    if options.id is not None:
        if not names_rows(name := raw.names[find_column(raw.names, options.id, option("id"))]):
            raise TableError(
                f"{quoted(name)} is empty or repeated in some rows of {raw.name}, so it cannot identify them. "
                f"Leave out {option('id')} to number the rows, and the column will be compared like any other."
            )
        return name
    named = [*raw.names[: raw.has_header and 0 in raw.unnamed], *filter(has_identifier_name, raw.names)]
    for name in filter(names_rows, sorted(named, key=lambda name: not _ROW_NAME.fullmatch(name))):
        if _ROW_NAME.fullmatch(name) or name == raw.names[0] or _counts_rows(cells[name].cast(pl.String)):
            return name
    return None


def _counts_rows(ids: pl.Series) -> bool:
    """Whether ids are serial numbers, such as 17 or C-0017. Two tables number their rows independently."""
    numbers = ids.str.extract(r"^\D*([0-9]{1,15})(?:\.0)?$").cast(pl.Int64)
    return not numbers.has_nulls() and int(np.ptp(numbers.to_numpy())) < 10 * len(ids)
