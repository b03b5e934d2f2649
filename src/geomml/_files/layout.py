"""Where a table starts among titles and comments, and whether it has a header."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, starmap, takewhile

from geomml._files.cells import RawTable
from geomml._files.options import ReadOptions, TableError, option, quoted
from geomml._files.values import looks_like_date, looks_missing, looks_numeric

Row = list[str]
MOST_JUDGED = 400  # columns of a wide table that are looked at
# The types and roles that Orange, R, SQL clients and others write below the names, and rules of dashes.
_DESCRIPTION = re.compile(
    r"(?i)[<(]?(c|d|s|t|m|i|w|continuous|discrete|nominal|categorical|category|ordinal|factor|fctr?|ord|enum|numeric"
    r"|number|num|real|double|dbl|decimal|(float|u?int|[fiu])(8|16|32|64)?|integer|long|(big|small)int|string|str|text"
    r"|chr|character|(var)?char(\(\d+\))?|object|bool|boolean|logical|lgl|date|time|datetime(64.*)?|timestamp|dttm"
    r"|class|meta|ignore|weight|feature|attribute|input|output|target|label|id)[>)]?|:?[-=]{3,}[-=+:]*|\{.ImportId.*"
)

_RULE = re.compile(r"[-=–—:+]+")
_UNIT = re.compile(r" [^\d\s]{1,8}$")
_SURVEY_WORDS = "Response", "Open-Ended Response"


@dataclass(frozen=True)
class Layout:
    header: Row  # empty names where there is none
    header_row: int | None  # positions in the sample
    first_data_row: int
    least_width: int  # a row may leave off the nameless columns at the end
    notice: str | None = None


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith(("#", "%", "//", "```")) and not looks_missing(row[0])


def find_layout(sample: list[Row], options: ReadOptions, expected: Sequence[str], source: str) -> Layout:
    """`sample` holds the first rows, stripped, none of them empty. `expected` names suggest the header."""
    if not sample:
        raise TableError(f"{source} holds no rows.")
    body = [row for row in sample[len(sample) // 3 :] if not is_comment(row)] or sample
    width = max(Counter(map(len, body)).items(), key=lambda item: (item[1], item[0]))[0]
    body = [row for row in body if len(row) == width]
    columns = _Columns(body)

    top = 0
    if options.skip_rows is None:
        usual = sorted(map(filled, body))[len(body) // 2]
        top = next((i for i, row in enumerate(sample) if not _is_title(row, width, usual, columns)), 0)
    header_row = _find_header(sample, top, columns, options, expected, source)
    if header_row is None:
        return Layout([""] * width, None, top, width)

    header, start = list(sample[header_row]), max(header_row + 1, top)
    # "% fat" and "# of rooms" are names, but NumPy writes "# " before its header.
    if header_row < top and not (len(header) == width and re.match(r"%|# ?of ", header[0])):
        header = _uncommented(header)
    # A survey's export has a row of questions below the names, and then a row of JSON.
    marked = [i + 1 for i, row in enumerate(sample[: start + 2]) if row[0].startswith('{"ImportId')]
    start = max([start, *marked]) if options.skip_rows is None else start
    while options.skip_rows is None and start < len(sample) - 1 and columns.is_units(sample[start]):
        # One stray word beside a value that the model knows is a fault in a row of data, which must not be skipped.
        cells = [pair for pair in zip(header, sample[start], strict=False) if pair[1]]
        is_known = options._is_value and any(starmap(options._is_value, cells))
        if is_known and len(columns.count(sample[start])[0]) == 1 and not columns.is_description(sample[start]):
            break
        start += 1
    notice = None
    if len(header) == width - 1 and all(row[-1] for row in body):
        nameless = _nameless_column(body, columns, options.label, expected, source)
        header.insert(nameless, "")
        notice = f"The header is one name short, so column {nameless + 1} was taken to have none."
    named = max((i + 1 for i, name in enumerate(header) if name), default=1)
    header += [""] * (width - len(header))
    used = max(next(i for i in range(width, 0, -1) if row[i - 1]) for row in body)
    return Layout(header, header_row, start, max(named, used), notice)


def _nameless_column(
    body: list[Row], columns: "_Columns", label: str | None, expected: Sequence[str], source: str
) -> int:
    """The first or the last: R's row names, or the classes in a file whose header names only the features."""
    width, firsts = columns.width, [row[0] for row in body]
    if label in ("1", "column 1") or "column 1" in expected:
        return 0
    if f"column {width}" in (label, *expected):
        return width - 1
    counts_rows = len(set(firsts)) == len(body) and not any(looks_numeric(c) and not c.isdigit() for c in firsts)
    if counts_rows or (label is None and 0 in columns.categories):
        return 0
    if label == str(width) or (label is None and width - 1 in columns.categories):
        return width - 1
    if len(set(firsts)) == len(body):
        return 0
    raise TableError(
        f"The header of {source} has {width - 1} fields, but its rows have {width}. If the column without a name "
        f"holds the classes, pass {option('label', 1)} or {option('label', width)}. Otherwise add the missing name, or "
        "if numbers hold "
        "the separator, quote them."
    )


class _Columns:
    """What the rows well inside the table look like."""

    def __init__(self, body: list[Row]) -> None:
        self.width = len(body[0])
        self.numeric: list[int] = []
        self.dates: list[int] = []
        self.categories: dict[int, set[str]] = {}
        step = 1 + self.width // MOST_JUDGED
        for position in sorted({*range(self.width)[:20], *range(0, self.width, step), *range(self.width)[-20:]}):
            cells = [row[position] for row in body if not looks_missing(row[position])]
            if cells and sum(map(_is_amount, cells)) >= 0.7 * len(cells):
                self.numeric.append(position)
            elif cells and sum(map(looks_like_date, cells)) >= 0.7 * len(cells):
                self.dates.append(position)
            elif len(set(cells)) <= len(cells) / 2:
                self.categories[position] = set(cells)

    def count(self, row: Row) -> tuple[list[str], list[str]]:
        """The words and the numbers that the row has in numeric columns."""
        row = [""] * (len(row) == self.width - 1) + row
        cells = [row[i] for i in self.numeric if i < len(row) and not looks_missing(row[i])]
        return [cell for cell in cells if not _is_amount(cell)], [cell for cell in cells if _is_amount(cell)]

    def has_known_category(self, row: Row) -> bool:
        return any(i < len(row) and row[i] in known for i, known in self.categories.items())

    def is_units(self, row: Row) -> bool:
        words, numbers = self.count(row)
        if len(row) > 1 and all(map(_RULE.fullmatch, filter(None, row))):
            return True
        if any(looks_like_date(row[i]) for i in self.dates if i < len(row)):
            return False
        # A name or a survey's second header may be one of its column's categories too.
        strangers = (cell for i, cell in enumerate(row) if cell not in self.categories.get(i, [cell]))
        is_sure = len(words) + sum("?" in cell[1:] for cell in strangers) > 1
        is_sure = is_sure or (not row[0] and any(cell in _SURVEY_WORDS for cell in row))
        return not numbers and (
            is_sure or ((bool(words) or self.is_description(row)) and not self.has_known_category(row))
        )

    def is_description(self, row: Row) -> bool:
        """Each cell is a type, a role, or a list of its column's categories."""
        return all(
            _DESCRIPTION.fullmatch(cell) or (" " in cell and self.categories.get(i, {""}) <= set(cell.split()))
            for i, cell in enumerate(row)
            if cell
        )


def _is_amount(cell: str) -> bool:
    """A number, in any width of digits, with or without a unit after it."""
    return looks_numeric(cell) or looks_numeric(_UNIT.sub("", unicodedata.normalize("NFKC", cell)))


def filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_title(row: Row, width: int, usual: int, columns: _Columns) -> bool:
    if is_comment(row):
        return len(row) != width or not (row[0] == "#" or columns.count(row)[1] or columns.has_known_category(row))
    if looks_numeric(next(filter(None, row))) or columns.has_known_category(row):
        return False
    sparse = filled(row) < usual and filled(row) <= max(1, min(2, usual - 2), usual // 3)
    return sparse or (len(row) < width - 1 and filled(row) <= max(2, width // 2))


def _uncommented(row: Row) -> Row:
    first = row[0].lstrip("#%/ ")
    return [first, *row[1:]] if first else row[1:]


def _find_header(
    sample: list[Row], top: int, columns: _Columns, options: ReadOptions, expected: Sequence[str], source: str
) -> int | None:
    if options.header is not None:
        return top if options.header else None
    wanted = {name.casefold() for name in expected if not looks_numeric(name)}
    reach = 1 if options.skip_rows is not None else 10
    for position, row in enumerate(sample[top : top + reach], top):
        if columns.count(row)[1] and position > top:
            break
        if wanted and 2 * len(wanted.intersection(map(str.casefold, row))) > len(wanted):
            return position
    # Of several rows of words, the names are the most varied; the others hold groups or units.
    wordy = list(takewhile(lambda i: columns.is_units(sample[i]), range(top, min(top + reach, len(sample)))))
    if wordy:
        return max(wordy, key=lambda i: len(set(filter(None, sample[i]))))
    if _is_header(sample[top], sample[top + 1 :], columns, source):
        return top
    before = sample[top - 1] if top else []
    return top - 1 if is_comment(before) and len(_uncommented(before)) == columns.width else None


def _is_header(row: Row, below: list[Row], columns: _Columns, source: str) -> bool:
    words, numbers = columns.count(row)
    if not numbers:
        recurring = {i for other in below for i, cell in enumerate(row[: len(other)]) if cell and cell == other[i]}
        return len(recurring) <= (bool(words) or len(columns.categories) > 2) and not any(map(looks_like_date, row))
    if len(words) >= len(numbers) and not columns.has_known_category(row):
        return True
    # Names may be numbers: 0, 1, 2 from a data frame, or years or wavelengths.
    counting = [cell for cell in row if looks_numeric(cell)]
    if len(numbers) > 1 and counting == [str(i) for i in range(len(counting))] and len(numbers) + bool(words) > 3:
        return row not in below
    if not below or columns.has_known_category(row):
        return False
    strangers = [i for i in columns.categories if all(row[i : i + 1] != other[i : i + 1] for other in below)]
    if words or any(row[i] for i in strangers if i < len(row)):
        with suppress(ValueError):
            if len(numbers) > 2 and all(a < b for a, b in pairwise(map(float, numbers))):
                return True
    if words:
        raise TableError(
            f"The first row of {source} has both numbers and words ({quoted(words[0])}) above numeric columns, "
            f"so it could be a header or data. Say which with {option('header', True)} or {option('header', False)}."
        )
    return False


def describe(layout: Layout, numbers: Sequence[int], table: RawTable) -> None:
    """Record the layout. `numbers` are the sample's row numbers in the file."""
    header = "none" if layout.header_row is None else f"row {numbers[layout.header_row]}"
    table.details["header"] = header
    table.has_header = layout.header_row is not None
    if layout.notice:
        table.notice(layout.notice)
    skipped = [str(numbers[i]) for i in range(layout.first_data_row) if i != layout.header_row]
    if skipped:
        shown = ", ".join(skipped) if len(skipped) < 6 else f"{skipped[0]} to {skipped[-1]}"
        table.notice(
            f"Skipped as titles, comments, units or types: row {shown}. {option('skip_rows')} sets where the table "
            "starts."
        )
