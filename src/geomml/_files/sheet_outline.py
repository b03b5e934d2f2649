"""What fastexcel does not tell: which cells are merged, and how far apart the cells lie.

It fills the whole rectangle around a sheet's cells, and the process dies if that is too large. So this comes first.
"""

import io
import posixpath
import re
import struct
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl

from geomml._files.options import TableError

_PREFIX = r"<(?:\w+:)?"
_MERGED = re.compile(_PREFIX + r"""mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")
_SHARED = re.compile(r"""t=["']s["'][^>]*>\s*""" + _PREFIX + r"v>(\d{1,9})")
# A formula whose result is empty text has t="str".
_UNCOMPUTED = re.compile(r'<c (?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
NEW_ERRORS = re.compile(
    rb"(?<=v>)#(?:SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|PYTHON)!"
)  # fastexcel stops at these
LONG_TEXT = 300
# The records of an .xls file that hold one cell, and those that hold a run of cells, merges and the ends of sheets.
_XLS_CELLS = {0x0006, 0x00D6, 0x00FD, 0x0203, 0x0204, 0x0205, 0x027E}
_XLS_RUN, _XLS_MERGED, _XLS_SHEET, _XLS_END, _XLS_PASSWORD = 0x00BD, 0x00E5, 0x0085, 0x000A, 0x002F


@dataclass
class Outline:
    """Rows and columns count from 0."""

    visible: bool = True
    filled: int = 0
    text_bytes: int = 0  # of long texts, which are stored once however many cells show them
    uncomputed: int = 0  # formulas with no saved result
    has_new_errors: bool = False
    last_row: int = -1
    first_column: int = 1 << 40
    last_column: int = -1
    merged: list[tuple[int, int, int]] = field(default_factory=list)  # first column, first row and last row

    @property
    def area(self) -> int:
        return (self.last_row + 1) * max(self.last_column - self.first_column + 1, 0)

    @property
    def corner(self) -> str:
        letters, number = "", self.last_column + 1
        while number:
            number, letter = divmod(number - 1, 26)
            letters = chr(65 + letter) + letters
        return f"{letters}{self.last_row + 1}"

    def add(self, count: int, last_row: int, first_column: int, last_column: int) -> None:
        self.filled, self.last_row = self.filled + count, max(self.last_row, last_row)
        self.first_column, self.last_column = min(self.first_column, first_column), max(self.last_column, last_column)


def xlsx_outlines(path: Path) -> dict[str, Outline]:
    with zipfile.ZipFile(path) as archive:
        members = {name.lower(): name for name in archive.namelist()}
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
        outlines, lengths = {}, _shared_lengths(archive, members.get("xl/sharedstrings.xml"))
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            target = targets[next(value for key, value in sheet.attrib.items() if key.endswith("}id"))]
            member = members[posixpath.normpath(posixpath.join("/xl", target)).lstrip("/").lower()]
            outline = outlines[sheet.attrib["name"]] = Outline(sheet.get("state", "visible") == "visible")
            place = (-1, -1)
            for text in _whole_tags(archive, member):
                place = _add_cells(text, outline, *place)
                if lengths.max(initial=0) > LONG_TEXT:
                    shown = np.array(_SHARED.findall(text), np.intp)
                    outline.text_bytes += int(lengths[shown[shown < len(lengths)]].sum())
                outline.uncomputed += len(_UNCOMPUTED.findall(text)) if "f>" in text else 0
                outline.has_new_errors |= ">#" in text and NEW_ERRORS.search(text.encode()) is not None
                if "mergeCell" in text:
                    outline.merged += [
                        (_column(c), int(top) - 1, int(end) - 1) for c, top, end in _MERGED.findall(text)
                    ]
    return outlines


def _shared_lengths(archive: zipfile.ZipFile, member: str | None) -> np.ndarray:
    content = b"" if member is None else archive.read(member)
    # Room is made for the count that the file claims.
    if any(int(claim) > len(content) for claim in re.findall(rb"""uniqueCount\s*=\s*["'](\d+)""", content[:4096])):
        raise ValueError("it claims more texts than it holds")
    starts = [found.start() for found in re.finditer(_PREFIX.encode() + rb"si\b", content)]
    return np.diff([*starts, len(content)])


def _whole_tags(archive: zipfile.ZipFile, member: str) -> Iterator[str]:
    rest = b""
    with archive.open(member) as file:
        while chunk := file.read(1 << 22):
            text, bracket, rest = (rest + chunk).rpartition(b"<")
            rest = (bracket + rest)[: 1 << 16]
            yield text.decode(errors="replace")


def _add_cells(text: str, outline: Outline, row: int, column: int) -> tuple[int, int]:
    """Takes and returns the place of the last cell: a row or cell that gives no place follows the one before."""
    tags = pl.Series([text]).str.extract_all(_PREFIX + r"(?:row|c)(?:\s[^>]*|/)?>(?:\s*</(?:\w+:)?c>)?")[0]
    if tags.is_empty():
        return row, column
    is_row = tags.str.contains("^" + _PREFIX + "row").to_numpy()
    places = tags.str.extract(r"""\sr\s*=\s*["']([A-Za-z]*\d+)""").fill_null("")
    digits = places.str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")
    letters = places.str.strip_chars_end("0123456789")
    named = letters.unique().to_list()
    columns = letters.replace_strict(
        named, [_column(name) if name else None for name in named], return_dtype=pl.Float64
    )
    rows = _counted_on(digits.cast(pl.Float64, strict=False).to_numpy() - 1, is_row, row)
    across = _counted_on(np.where(is_row, -1, columns.to_numpy()), ~is_row, column)
    filled = ~is_row & ~tags.str.contains(r"/>$|</").to_numpy()
    if filled.any():
        outline.add(int(filled.sum()), int(rows[filled].max()), int(across[filled].min()), int(across[filled].max()))
    return int(rows[-1]), int(across[-1])


def _counted_on(given: np.ndarray, steps: np.ndarray, before: int) -> np.ndarray:
    """Each NaN becomes the last value given, plus the steps since."""
    given, counts = np.append(before, given.clip(max=1e12)), np.append(0, np.cumsum(steps))
    last = np.maximum.accumulate(np.where(np.isnan(given), 0, np.arange(len(given))))
    return (given[last] + counts - counts[last])[1:]


def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()[:8]))) - 1


def xls_outlines(content: bytes, name: str) -> list[Outline]:
    """In the order of the sheets. An .xls file is a small file system, and one stream in it holds the workbook."""
    from olefile import OleFileIO

    locked, outlines = TableError(f"{name} is protected by a password. Save it without one, or as CSV."), []
    with OleFileIO(io.BytesIO(content)) as files:
        if files.exists("EncryptedPackage"):
            raise locked
        stream = files.openstream("Workbook" if files.exists("Workbook") else "Book").read()
    for kind, record in _xls_records(stream, 0):
        if kind == _XLS_PASSWORD:
            raise locked
        if kind == _XLS_SHEET:
            outlines.append(outline := Outline(record[4] & 3 == 0))
            for part, data in _xls_records(stream, int.from_bytes(record[:4], "little")):
                if part in _XLS_CELLS or part == _XLS_RUN:
                    row, column = struct.unpack_from("<HH", data)
                    count = (len(data) - 6) // 6 if part == _XLS_RUN else 1
                    outline.add(count, row, column, column + count - 1)
                elif part == _XLS_MERGED:
                    outline.merged += [(left, top, end) for top, end, left, _ in struct.iter_unpack("<4H", data[2:])]
    return outlines


def _xls_records(stream: bytes, start: int) -> Iterator[tuple[int, bytes]]:
    """To the end of the part that begins at `start`, past any charts within it."""
    depth = 0
    while start + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, start)
        depth += (kind == 0x0809) - (kind == _XLS_END)
        if depth <= 0:
            return
        yield kind, stream[start + 4 : start + 4 + size]
        start += 4 + size
