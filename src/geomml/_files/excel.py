"""Excel workbooks. A number cell is its number, and a text cell gets the same scrutiny as in a CSV file."""

import io
import struct
import zipfile
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from geomml._files import layout as layouts
from geomml._files.cells import Batch, Column, RawTable, column_names
from geomml._files.not_data import Heading, without_footer
from geomml._files.number_text import matches
from geomml._files.options import MOST_SHEET_CELLS, ReadOptions, TableError, counted, listed, option, quoted
from geomml._files.sheet_outline import NEW_ERRORS, Outline, xls_outlines, xlsx_outlines
from geomml._files.source import Source


def open_excel(source: Source, options: ReadOptions, expected: Sequence[str]) -> RawTable:
    import fastexcel

    damage = ParseError, struct.error, LookupError, StopIteration, ValueError, RuntimeError, fastexcel.FastExcelError
    with source.refusing_damage("workbook", *damage):
        workbook, outlines = _open_workbook(source)
        sheet, notices = _choose_sheet(outlines, options.sheet, source.name)
        _check_area(outlines[sheet], f"Sheet {quoted(sheet)} of {source.name}", source)
        every, is_filled = _cells(workbook, sheet, outlines[sheet], options.skip_rows or 0, source.name)
    cells = every if is_filled.all() else every[np.flatnonzero(is_filled)]
    if count := outlines[sheet].uncomputed:
        notices.append(
            f"{counted(count, 'formula has', 'formulas have')} no saved result in sheet {quoted(sheet)}, and each "
            "counts as missing. Open the workbook in a spreadsheet program, and save it again."
        )

    width = len(cells.columns)
    sample = [cells.row(i) for i in range(min(len(cells), max(40, 30_000 // max(width, 50))))]
    layout = layouts.find_layout(sample, options, expected, source.name)
    if layout.first_data_row >= len(cells):
        raise TableError(f"Sheet {quoted(sheet)} of {source.name} has a header but no data rows.")
    names, unnamed, more = column_names(layout.header, source.name)
    details = {"format": source.format, "sheet": sheet}
    table = RawTable(source.name, names, lambda _: iter([body] if len(body) else []), details, notices + more, unnamed)
    layouts.describe(layout, cells.rows[: len(sample)].tolist(), table)
    body = cells[layout.first_data_row :]
    if options._is_value and layout.first_data_row:
        body = every[int(cells.rows[layout.first_data_row - 1] - every.rows[0]) + 1 :]
    body = without_footer(Heading(layout, sample).left_out(body, table), table, options)
    for column in body.columns:
        if column.text is not None and column.text.null_count() == len(body):
            column.text = None
    return table


def _open_workbook(source: Source) -> tuple[Any, dict[str, Outline]]:
    import fastexcel

    content = source.path.read_bytes()
    if source.format == "xls":
        # All sheets of an old workbook are filled as it is opened.
        for number, outline in enumerate(outlines := xls_outlines(content, source.name), 1):
            _check_area(outline, f"Sheet {number} of {source.name}", source)
        workbook = fastexcel.read_excel(content)
        return workbook, dict(zip(workbook.sheet_names, outlines, strict=True))
    with zipfile.ZipFile(source.path) as archive:
        is_binary = "xl/workbook.bin" in archive.namelist()
    if not is_binary:
        named = xlsx_outlines(source.path)
        has_new_errors = any(outline.has_new_errors for outline in named.values())
        return fastexcel.read_excel(_with_old_errors(source) if has_new_errors else content), named
    workbook = fastexcel.read_excel(content)
    sheets = (workbook.load_sheet(name, header_row=None, n_rows=1, dtypes="string") for name in workbook.sheet_names)
    return workbook, {s.name: Outline(s.visible == "visible", s.total_height * s.width) for s in sheets}


def _with_old_errors(source: Source) -> bytes:
    """The workbook with #N/A in place of each of Excel's newer errors."""
    with zipfile.ZipFile(source.path) as old, zipfile.ZipFile(content := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, NEW_ERRORS.sub(b"#N/A", old.read(name)))
    return content.getvalue()


def _check_area(outline: Outline, sheet: str, source: Source) -> None:
    if outline.area > max(MOST_SHEET_CELLS, 10 * outline.filled):
        raise TableError(
            f"{sheet} reaches to cell {outline.corner}, but only {outline.filled:,} cells are filled. The limit for "
            f"so empty a sheet is {MOST_SHEET_CELLS:,} cells. Delete the stray cells far from the table."
        )
    source.check_size(32 * outline.area + 4 * outline.text_bytes)


def _choose_sheet(outlines: dict[str, Outline], wanted: str | None, source: str) -> tuple[str, list[str]]:
    names = list(outlines)
    if wanted is not None:
        if wanted not in names and not (wanted.isdecimal() and 1 <= int(wanted) <= len(names)):
            raise TableError(f"{source} has no sheet {quoted(wanted)}. Its sheets are {listed(names)}.")
        return wanted if wanted in names else names[int(wanted) - 1], []
    sizes = {name: outline.filled * outline.visible for name, outline in outlines.items()}
    # Cover sheets and notes are small beside the data.
    chosen = next(name for name in names if 4 * sizes[name] >= max(sizes.values()))
    others = [name for name in names if name != chosen]
    return chosen, [
        f"Read sheet {quoted(chosen)}, not {listed(others)}. {option('sheet')} picks another."
    ] if others else []


def _cells(workbook: Any, sheet: str, outline: Outline, skipped: int, source: str) -> tuple[Batch, np.ndarray]:
    """The rows, and which of them hold anything."""

    def read(dtype: str) -> tuple[pl.Series, int]:
        frame = pl.DataFrame(workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype))
        if frame.is_empty():
            raise TableError(f"Sheet {quoted(sheet)} of {source} holds no rows.")
        return pl.concat(frame.get_columns()), frame.width

    # fastexcel gives a column one type, so it takes three readings: as text, numbers are rounded; as floats, text
    # that looks like a number is converted too; and as booleans, only true numbers and booleans are there.
    text, width = read("string")
    text = text.str.strip_chars()
    is_number = read("boolean")[0].is_not_null() & ~text.is_in(["true", "false"]).fill_null(False)
    numbers = np.where(is_number.to_numpy(), read("float")[0].to_numpy(), np.nan)
    text = text.set(is_number | (text == "").fill_null(False), None)

    # A time of day or a duration is read as a date within a year of the workbook's epoch. It is written as a clock.
    is_date = matches(text, r"^\d{4}-\d\d-\d\d \d\d:").reshape(width, -1)
    is_early = is_date & matches(text, "^(1899|190[04])").reshape(width, -1)
    if len(clocks := np.flatnonzero(is_early & (is_date == is_early).all(axis=1, keepdims=True))):
        lengths = read("duration")[0].gather(clocks)
        rest = (lengths.dt.total_nanoseconds() % (3600 * 10**9)).cast(pl.Time).dt.to_string(":%M:%S%.f")
        spelled = lengths.dt.total_hours().cast(pl.String).str.zfill(2) + rest
        text = text.scatter(clocks, spelled.fill_null(text.gather(clocks)))

    places = np.arange(len(text), dtype=np.uint32).reshape(width, -1)
    filled = np.asarray((is_number | text.is_not_null()).to_numpy().reshape(width, -1).any(axis=0))
    rows = np.arange(skipped, len(filled))
    for column, top, bottom in outline.merged:
        if 0 <= (position := column - outline.first_column) < width and 0 <= top < places.shape[1]:
            places[position, top : bottom + 1] = places[position, top]
    places = places[:, rows]
    text = text.gather(places.ravel())
    columns = [Column(numbers[own], text.slice(i * len(rows), len(rows))) for i, own in enumerate(places)]
    return Batch(columns, rows + 1, source), filled[skipped:]
