"""A table as batches of columns, whatever its format, before any column has a role.

A cell keeps the type that its source gave it. Only text is ever guessed at.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from geomml._core.runtime.caching import cached_property
from geomml._files.options import IN_MEMORY, MOST_COLUMNS, TableError, listed
from geomml._files.values import ENTRY, EXACT_WHOLE, NUMERIC, tidy

NO_VECTOR, NOT_A_VECTOR = -1, -2


@dataclass(frozen=True)
class Vectors:
    entries: np.ndarray  # of all rows, end to end
    lengths: np.ndarray  # NO_VECTOR for a missing value, and NOT_A_VECTOR for any other value


@dataclass(slots=True)
class Column:
    """Numbers or booleans, or text. A sheet's column may have both, and each cell is then in one of them."""

    numbers: np.ndarray | None = None  # NaN where there is none
    text: pl.Series | None = None
    vectors: Vectors | None = None  # beside blank numbers, until they are spread over columns
    from_text: bool = False  # the numbers were spelled with a point, which shows the file's decimal mark
    order: list[str] | None = None  # the categories from lowest to highest, if the source declares an order

    @staticmethod
    def blank(n_rows: int, vectors: Vectors | None = None) -> "Column":
        return Column(np.full(n_rows, np.nan), vectors=vectors)

    @staticmethod
    def of_numbers(numbers: np.ndarray) -> "Column":
        """Whole numbers that a float would round are kept as their digits."""
        is_long = numbers.dtype.kind in "iu" and numbers.dtype.itemsize == 8 and len(numbers)
        if is_long and max(int(numbers.max()), -int(numbers.min())) > EXACT_WHOLE:
            return Column(text=pl.Series(numbers).cast(pl.String))
        return Column(numbers)

    def __getitem__(self, rows: slice | np.ndarray) -> "Column":
        numbers = None if self.numbers is None else self.numbers[rows]
        return Column(numbers, None if self.text is None else self.text[rows], from_text=self.from_text)

    def cell(self, row: int) -> str:
        """As text, which is empty for a missing value."""
        text = None if self.text is None else self.text[row]
        if text is not None or self.numbers is None:
            return (text or "").strip()
        return str(self.numbers[row].item()).lower().removesuffix(".0").removeprefix("nan")

    def as_text(self) -> pl.Series:
        """With whole numbers written without a point."""
        if self.numbers is None:
            assert self.text is not None
            return self.text
        series = pl.Series(self.numbers, nan_to_null=True)
        spelled = series.cast(pl.String)
        if series.dtype.is_float():
            spelled = spelled.str.strip_suffix(".0")
        return spelled if self.text is None else self.text.fill_null(spelled)


@dataclass(frozen=True)
class Batch:
    columns: list[Column]
    rows: np.ndarray  # each row's number in its file, from 1
    file: str

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | np.ndarray) -> "Batch":
        return Batch([column[rows] for column in self.columns], self.rows[rows], self.file)

    def row(self, row: int) -> list[str]:
        return [column.cell(row) for column in self.columns]

    def ids(self, position: int | None, name: str, before: int) -> pl.Series:
        """The identifier column as text, or else row numbers that follow the `before` rows already read."""
        if position is None:
            return pl.Series("row", np.arange(len(self)) + before + 1)
        return self.columns[position].as_text().str.strip_chars().fill_null("").alias(name)


@dataclass
class RawTable:
    name: str
    names: list[str]
    # Takes the positions of the columns in which text must stay text, so that 007 stays 007.
    batches: Callable[[set[int]], Iterator[Batch]]
    details: dict[str, str]  # how the file was read
    notices: list[str] = field(default_factory=list)
    unnamed: set[int] = field(default_factory=set)
    has_header: bool = True
    declared: dict[int, str] = field(default_factory=dict)
    separator: str | None = None
    missing_marks: set[str] = field(default_factory=set)  # those met where text was read straight into numbers
    may_hold_vectors: bool = True  # False saves looking
    index: np.ndarray | None = None  # of a pandas frame
    not_features: dict[str, str] = field(default_factory=dict)  # by name, with the reason that the format gives
    places: set[str] = field(default_factory=set)  # the columns in which a pair of numbers is a place

    @property
    def in_memory(self) -> bool:
        return self.details["format"] in IN_MEMORY

    @cached_property
    def holds_only_numbers(self) -> bool:
        return all(self.declared.get(position) in (NUMERIC, ENTRY) for position in range(len(self.names)))

    def with_columns(self, names: Sequence[str], make: Callable[[int, int], list[Column]]) -> "RawTable":
        """The table with more columns, which `make` gives for so many rows after so many earlier ones."""

        def batches(as_text: set[int]) -> Iterator[Batch]:
            done = 0
            for batch in self.batches({position for position in as_text if position < len(self.names)}):
                yield replace(batch, columns=batch.columns + make(len(batch), done))
                done += len(batch)

        return replace(self, names=[*self.names, *names], batches=batches)

    def with_gaps(self, names: Sequence[str]) -> "RawTable":
        """The table with more columns, which are empty."""
        return self.with_columns(names, lambda count, _: [Column.blank(count)] * len(names))

    def notice(self, text: str) -> None:
        """Each pass over the file finds the same things."""
        if text not in self.notices:
            self.notices.append(text)


def column_names(header: Sequence[str], source: str) -> tuple[list[str], set[int], list[str]]:
    """Distinct names, the positions that had none, and notices."""
    check_width(len(header), source)
    names: dict[str, None] = {}
    repeated, unnamed = [], set()
    for position, name in enumerate(map(tidy, header)):
        if not name:
            name = f"column {position + 1}"
            unnamed.add(position)
        if name in names:
            repeated.append(name)
        while name in names:
            name = f"{name} (column {position + 1})"
        names[name] = None
    notices = [f"Repeated column names got their position added: {listed(repeated)}."] if repeated else []
    return list(names), unnamed, notices


def typed_table(
    name: str,
    kind: str,
    header: Sequence[object],
    declared: Sequence[str | None],
    batches: Callable[[], Iterator[list[Column]]],
) -> RawTable:
    """A table from a source that has types, and so no titles, totals or decimal commas."""

    def numbered(_: set[int]) -> Iterator[Batch]:
        done = 0
        for columns in batches():
            cells = columns[0].text if columns[0].numbers is None else columns[0].numbers
            assert cells is not None
            if len(cells):
                yield Batch(columns, done + 1 + np.arange(len(cells)), name)
            done += len(cells)

    if not header:
        raise TableError(f"{name} has no columns.")
    names, unnamed, notices = column_names(list(map(str, header)), name)
    kinds = {position: found for position, found in enumerate(declared) if found}
    return RawTable(name, names, numbered, {"format": kind}, notices, unnamed, declared=kinds, separator=",")


def check_width(width: int, source: str) -> None:
    if width > MOST_COLUMNS:
        raise TableError(
            f"{source} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. If each record is a column, "
            "transpose the table; otherwise fit from Python."
        )
