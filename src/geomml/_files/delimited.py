"""CSV, TSV and whitespace tables.

Python's reader defines what a file means. polars reads a large chunk instead when the chunk is so regular
that the two cannot disagree: polars alone would pad a short row without a word.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from geomml._core.runtime.caching import cached_property
from geomml._files import layout as layouts
from geomml._files.cells import Batch, Column, RawTable, check_width, column_names
from geomml._files.decode import line_chunks
from geomml._files.dialect import BadQuote, Dialect, check_fields, find_dialect
from geomml._files.layout import Layout, Row
from geomml._files.not_data import Heading, without_footer
from geomml._files.options import MOST_RECORD_BYTES, ReadOptions, TableError, option, quoted
from geomml._files.plain_numbers import TextCells
from geomml._files.source import Source
from geomml._files.values import looks_numeric

LARGE_CHUNK = 1 << 20
WIDE = 20_000  # columns, past which polars spends longer on them than on their cells

_VECTOR_OR_PLACE = re.compile(r"[\[({]|\.\d+[,; ]+[-+]?\d+\.")


def open_delimited(source: Source, encoding: str, options: ReadOptions, expected: Sequence[str]) -> RawTable:
    skip = options.skip_rows or 0
    text = _head(source, encoding, skip)
    # Below a header that is a model's one column, the spaces in a text separate nothing.
    first = text.partition("\n")[0].strip('" ').casefold()
    is_one_column = options._is_value and [first] == [name.casefold() for name in expected]
    dialect = find_dialect(text, options.sep or ("," if is_one_column else None), expected)
    check_fields(text, dialect, source.name)
    records = [(skip + line + 1, list(map(str.strip, row))) for line, row in dialect.records(text, strict=False)]
    empty = {number: len(row) for number, row in records if not any(row)}
    records = [(number, row) for number, row in records if any(row) and not row[0].startswith("sep=")]
    numbers, sample = [number for number, _ in records], [row for _, row in records]
    check_width(max(map(len, sample), default=0), source.name)
    layout = layouts.find_layout(sample, options, expected, source.name)
    # A model answers for a row of missing values too, or its later answers would shift.
    starts = [line for line, width in empty.items() if options._is_value and width == len(layout.header)]
    heading_end = numbers[layout.first_data_row - 1] if layout.first_data_row else 0
    first_line = min((line for line in starts + numbers if line > heading_end), default=0) - 1
    if first_line < 0:
        raise TableError(f"{source.name} has a header but no data rows.")

    if source.limit is not None:
        # Each column costs a fixed time in each batch, so a wide table that is held whole takes larger ones.
        source.chunk_bytes *= min(1 + len(layout.header) // 200, 4)
    kept = sample if len(layout.header) <= WIDE else sample[: layout.first_data_row]
    body = Body(source, encoding, dialect, options, layout, kept, first_line)
    names, unnamed, notices = column_names(layout.header, source.name)
    details = {"format": "text", "encoding": encoding, "separator": dialect.name}
    table = RawTable(source.name, names, lambda as_text: body.batches(table, as_text), details, notices, unnamed)
    table.separator = dialect.separator
    data = sample[layout.first_data_row :]
    has_empty_column = not all(map(any, zip(*data, strict=False)))
    table.may_hold_vectors = has_empty_column or any(_VECTOR_OR_PLACE.search("|".join(row)) for row in data)
    layouts.describe(layout, numbers, table)
    return table


@dataclass(frozen=True)
class Body:
    """The data rows of a text file."""

    source: Source
    encoding: str
    dialect: Dialect
    options: ReadOptions
    layout: Layout
    sample: list[Row]
    first_line: int  # from 0

    @property
    def width(self) -> int:
        return len(self.layout.header)

    @cached_property
    def heading(self) -> Heading:
        return Heading(self.layout, self.sample)

    @cached_property
    def types(self) -> dict[int, Any]:
        """Of the columns that start with plain numbers. polars checks them on every row."""
        rows = [row for row in self.sample[self.layout.first_data_row :] if len(row) >= self.layout.least_width]
        wholes, fractions, _ = TextCells.of_rows(list(map(self._padded, rows)), self.width).plain(self.options.decimal)
        return {i: pl.Int64 if wholes[i] else pl.Float64 for i in np.flatnonzero(wholes | fractions).tolist()}

    def batches(self, table: RawTable, as_text: set[int]) -> Iterator[Batch]:
        chunks = _from_line(line_chunks(self.source, self.encoding), self.first_line)
        line, chunk = self.first_line, next(chunks, b"")
        while chunk:
            following = next(chunks, b"")
            has_footer = not following and not self.options.keep_footer
            n_lines = int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            read = self._split if self.width > WIDE else self._regular
            columns = read(chunk, n_lines, as_text, table) if len(chunk) > LARGE_CHUNK else None
            rows = line + 1 + np.arange(n_lines)
            if columns is None:
                try:
                    grid, rows = self._careful(chunk.decode(), line, table, following, last=has_footer)
                except BadQuote as error:
                    if error.unclosed and following and len(chunk) < MOST_RECORD_BYTES:
                        chunk += following
                        continue
                    raise TableError(
                        f"Row {line + error.line + 1:,} of {self.source.name} has a quote that is not closed properly. "
                        'Close it, and double any quote inside a quoted field ("").'
                    ) from None
                columns = grid.columns(self.options.decimal, as_text, table.missing_marks)
            batch = self.heading.left_out(Batch(columns, rows, self.source.name), table)
            batch = without_footer(batch, table, self.options) if has_footer else batch
            if len(batch):
                yield batch
            line, chunk = line + n_lines, following

    def _regular(self, chunk: bytes, n_lines: int, as_text: set[int], table: RawTable) -> list[Column] | None:
        separator, has_quotes = self.dialect.separator.encode(), b'"' in chunk
        if len(separator) > 1 or (has_quotes and separator + b' "' in chunk):
            return None
        types = {position: dtype for position, dtype in self.types.items() if position not in as_text}
        for typed in (types, {}) if types else ({},):
            try:
                cells = pl.read_csv(
                    chunk,
                    has_header=False,
                    separator=self.dialect.separator,
                    schema={str(i): typed.get(i, pl.String) for i in range(self.width)},
                    null_values={str(i): "NA" for i in typed} if b"N" in chunk else None,
                )
            except pl.exceptions.PolarsError:
                continue
            nulls = cells.null_count().row(0)
            # A short row leaves the last column empty. Where that happens anyway, count the separators.
            complete = not nulls[-1] or (not has_quotes and chunk.count(separator) == n_lines * (self.width - 1))
            has_empty_row = all(nulls) and cells.select(pl.all_horizontal(pl.all().is_null()).any()).item()
            gaps_misread = separator == b" " and (any(nulls) or b"\t" in chunk)
            if cells.height != n_lines or not complete or has_empty_row or gaps_misread:
                return None
            if any(nulls[i] for i in typed) and not table.missing_marks:
                has_empty = any(pair in chunk for pair in (separator * 2, separator + b"\n", b"\n" + separator))
                table.missing_marks.add("" if has_empty or b"NA" not in chunk else "NA")
            return [self._column(series, types.get(i), table) for i, series in enumerate(cells.get_columns())]
        return None

    def _column(self, series: pl.Series, expected: Any, table: RawTable) -> Column:
        if series.dtype == pl.String:
            if expected is None:
                return Column(text=series)
            return TextCells(series, 1).columns(self.options.decimal, (), table.missing_marks)[0]
        if series.dtype == pl.Int64 and series.has_nulls():
            exact = Column.of_numbers(series.drop_nulls().to_numpy()).text is None
            return Column(series.to_numpy()) if exact else Column(text=series.cast(pl.String))
        numbers = series.to_numpy()
        return Column(numbers, from_text=True) if expected == pl.Float64 else Column.of_numbers(numbers)

    def _split(self, chunk: bytes, _: int, as_text: set[int], table: RawTable) -> list[Column] | None:
        separator = self.dialect.separator
        if b'"' in chunk or (separator == " " and (b"\t" in chunk or b"  " in chunk)):
            return None
        lines = chunk.decode().split("\n")[:-1]
        if any(line.count(separator) != self.width - 1 or not line.strip(separator + " ") for line in lines):
            return None
        cells = pl.Series([separator.join(lines)]).str.split(separator)[0]
        return TextCells(cells, self.width).columns(self.options.decimal, as_text, table.missing_marks)

    def _careful(
        self, text: str, line: int, table: RawTable, following: bytes, *, last: bool
    ) -> tuple[TextCells, np.ndarray]:
        rows: list[Row] = []
        numbers: list[int] = []
        short: list[tuple[int, Row]] = []
        check_fields(text, self.dialect, self.source.name)
        for offset, row in self.dialect.records(text, strict=True):
            if not any(map(str.strip, row)) and not (self.options._is_value and len(row) == self.width):
                continue
            number = line + offset + 1
            if len(row) != self.width and self.heading.is_header(row):
                row = [*self.layout.header] if self.layout.notice else self._padded(row)
            if len(row) != self.width:
                if layouts.is_comment(row):
                    table.notice("Lines among the data that start with # or % were skipped as comments.")
                    continue
                if len(row) < self.layout.least_width or any(map(str.strip, row[self.width :])):
                    short.append((number, row))
                    continue
                row = self._padded(row)
            if short and not self._are_titles(short, row):
                break
            short = []
            rows.append(row)
            numbers.append(number)
        else:
            # Only words below the last row can be a note; anything else is a damaged row.
            if last and rows and all(self._is_note(row) for _, row in short):
                for number, row in short:
                    table.notice(f"Row {number:,} ({quoted(' '.join(row))}) was left out as a note below the table.")
                short = []
            elif short:
                ahead = self.dialect.records(following[:LARGE_CHUNK].decode(errors="ignore"), strict=False)
                if self._are_titles(short, next((row for _, row in ahead if len(row) >= self.width), [])):
                    short = []
        if short:
            number, row = short[0]
            raise TableError(
                f"Row {number:,} of {self.source.name} has {len(row)} fields, but the table has {self.width} "
                f"(separator: {self.dialect.name}). Mend the row, or set {option('sep')} or {option('skip_rows')}."
            )
        return TextCells.of_rows(rows, self.width), np.array(numbers, dtype=np.int64)

    def _padded(self, row: Row) -> Row:
        return (row + [""] * self.width)[: self.width]

    def _are_titles(self, short: list[tuple[int, Row]], below: Row) -> bool:
        """Whether these odd rows stand above a repeat of the header, or repeat rows from around it."""
        if all(self.heading.is_repeat(row) for _, row in short):
            return True
        return self.heading.is_header(below) and all(self.heading.is_title(r) or self._is_note(r) for _, r in short)

    def _is_note(self, row: Row) -> bool:
        few = len(row) <= max(1, self.width // 2) or self.dialect.separator == " "
        return few and not looks_numeric(row[0].strip()) and (" " in row[0].strip() or row[0].endswith(":"))


def _head(source: Source, encoding: str, first_line: int) -> str:
    """Enough whole lines to find the dialect and the layout."""
    head = b""
    for chunk in _from_line(line_chunks(source, encoding, 1 << 20), first_line):
        head += chunk
        n_lines = head.count(b"\n")
        if n_lines >= 40 or (n_lines >= 6 and len(head) > 1 << 21) or (n_lines >= 2 and len(head) > 1 << 24):
            break
    lines = head.split(b"\n", 600)[:600]
    keep = max(40, (1 << 18) * len(lines) // max(1, sum(map(len, lines))))
    return b"\n".join(lines[:keep]).decode() + "\n"


def _from_line(chunks: Iterator[bytes], first: int) -> Iterator[bytes]:
    for chunk in chunks:
        start = 0
        while first and start < len(chunk):
            start, first = chunk.index(b"\n", start) + 1, first - 1
        if start < len(chunk):
            yield chunk[start:]
