"""Splitting lines into fields, and finding the separator that does it best.

`csv.Sniffer` picks a wrong separator in several of the tests' files, so the candidates are scored here.
"""

import importlib.util
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from geomml._files.cells import check_width
from geomml._files.layout import Row, is_comment
from geomml._files.options import MOST_COLUMNS, MOST_RECORD_BYTES, TableError, option, quoted
from geomml._files.values import looks_numeric

SEPARATORS = {"tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "whitespace": " "}
LONG_LINE = 20_000


def _own_csv_module() -> Any:
    """The limit on a field's size belongs to the module, so a second instance leaves the process's own alone."""
    spec = importlib.util.find_spec("_csv")
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2 * MOST_RECORD_BYTES)
    return module


_csv = _own_csv_module()


@dataclass(frozen=True)
class Dialect:
    separator: str  # a space stands for any run of spaces and tabs

    @property
    def name(self) -> str:
        return next((name for name, mark in SEPARATORS.items() if mark == self.separator), repr(self.separator))

    def records(self, text: str, *, strict: bool) -> Iterator[tuple[int, Row]]:
        """Each record's first line, from 0, and its fields. `strict` raises BadQuote."""
        if self.separator == " ":
            text = re.sub(r"(?m)^ +| +$", "", text.replace("\t", " "))
        if '" ' in text:
            # Spaces after a closing quote are harmless, but the strict reader refuses them.
            field = r'"(?:[^"]++|"")*+"'
            edge = rf"[{re.escape(self.separator)}\n]"
            text = re.sub(rf"((?:^|(?<={edge})) *{field}) *(?={edge})", r"\1", text)
        lines = (line + "\n" for line in text.removesuffix("\n").split("\n"))
        reader = _csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)
        line = 0
        try:
            for row in reader:
                yield line, row
                line = reader.line_num
        except _csv.Error as error:
            raise BadQuote(line, unclosed="end of data" in str(error)) from None


class BadQuote(Exception):
    def __init__(self, line: int, *, unclosed: bool) -> None:
        super().__init__(line)
        self.line, self.unclosed = line, unclosed


def find_dialect(text: str, given: str | None, expected: Sequence[str]) -> Dialect:
    """`text` is the start of the file. The best separator gives even rows, numbers and the `expected` names."""
    if given is not None:
        separator = {**SEPARATORS, "\\t": "\t", "space": " "}.get(given, given)
        if len(separator) != 1 or separator in '"\r\n':
            raise TableError(
                f"{option('sep')} must be one character or one of {', '.join(SEPARATORS)}, not {quoted(given)}."
            )
        return Dialect(separator)
    if hint := re.match(r'"?sep=([^"\n])', text):
        return Dialect(hint[1])
    lines = text.split("\n")
    if max(map(len, lines)) > LONG_LINE:
        # Few separators can be that many, and splitting at each would be slow.
        bare = [_unquoted(line) for line in lines[:40] if line] or [""]
        counts = {mark: sorted(line.count(mark) for line in bare)[-2:] for mark in "\t;|,"}
        if even := [mark for mark, most in counts.items() if min(most) == max(most) > 1000 or max(most) > MOST_COLUMNS]:
            return Dialect(even[0])
        text = "\n".join(line if len(line) <= 20 * LONG_LINE else _unquoted(line)[: 20 * LONG_LINE] for line in lines)
    merits = {mark: _merit(Dialect(mark), text, expected) for mark in SEPARATORS.values()}
    # Words are split by spaces in any file, so that reading has to win clearly.
    # It cannot where it cuts the first rows unevenly while another separator cuts them all alike.
    widths = {
        mark: [len(row) for _, row in islice(Dialect(mark).records(text, strict=False), 20) if row] for mark in merits
    }
    is_even = {mark: len(set(each)) == 1 and each[0] > 1 for mark, each in widths.items()}
    merits[" "] -= 2 if any(is_even.values()) and not is_even[" "] else 0.02
    return Dialect(max(merits, key=merits.__getitem__) if max(merits.values()) > 0 else ",")


def check_fields(text: str, dialect: Dialect, source: str) -> None:
    """Refuse too many columns before a string is made for each."""
    for line in text.split("\n"):
        if len(line) > 20 * MOST_COLUMNS:
            bare = _unquoted(line)
            fields = re.subn(r"[^ \t]+", "", bare)[1] if dialect.separator == " " else bare.count(dialect.separator)
            check_width(fields + (dialect.separator != " "), source)


def _unquoted(line: str) -> str:
    return re.sub(r'"[^"]*"', "q", line) if '"' in line else line


def _merit(dialect: Dialect, text: str, expected: Sequence[str]) -> float:
    rows = [row for _, row in islice(dialect.records(text, strict=False), 300) if any(map(str.strip, row))]
    rows = [row for row in rows if not is_comment(row)] or rows
    width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    if width < 2:
        width, count = max(Counter(map(len, rows)).items(), key=lambda item: item[0] * item[1], default=(0, 0))
        return count / len(rows) / 2 if width > 1 and count > 1 and dialect.separator != " " else 0
    cells = [cell.strip() for row in rows for cell in row[:30]]
    # A wrong separator leaves the right one inside the cells.
    leftovers = sum(any(mark in cell for mark in ";\t|") or cell.endswith(",") for cell in cells)
    names = {name for name in expected if not looks_numeric(name)}
    named = any(len(row) == width and names.intersection(map(str.strip, row)) for row in rows[:10])
    n_numbers = sum(map(looks_numeric, cells))
    if dialect.separator == " " and not named and 2 * n_numbers < len(cells) and _are_phrases(rows, width, n_numbers):
        return 0
    return 2 * count / len(rows) + named / 2 + (n_numbers - leftovers) / len(cells)


def _are_phrases(rows: list[Row], width: int, n_numbers: int) -> bool:
    """Whether rows that spaces cut mostly into words are really one column, such as a list of names or addresses."""
    body = rows[len(rows) // 3 :]
    if sum(len(row) != width for row in body) > max(0.03 * len(body), 1):
        return True
    # One word above the rows is their heading, unless a row of words follows it as the header of some numbers.
    has_one_heading = len(rows[0]) == 1 and (not n_numbers or any(map(looks_numeric, rows[1])))
    return has_one_heading or (width == 2 and not n_numbers)
