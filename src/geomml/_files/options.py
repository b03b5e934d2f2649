"""The choices that override the reader's guesses, its limits and errors, and helpers for wording messages."""

import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

MOST_COLUMNS = 100_000
FEW_CATEGORIES = 30  # up to this many in a column, each gets an indicator
MOST_CATEGORIES = 1_000  # in one column, where each must have an indicator: in a stream, and in TableEncoder
MOST_INDICATORS = 10_000  # in all columns together
MOST_CHARACTERS = 100_000  # Only this much of each text is read.
MOST_BYTES = 4 << 30  # unpacked, for a file that is held in memory
MOST_RECORD_BYTES = 64 << 20
MOST_SHEET_CELLS = 3_000_000  # in the rectangle around a sheet's cells, unless a tenth of it is filled
BATCH_CELLS = 1 << 22

CLASSES, REGRESSION, UNLABELLED = "classes", "regression", "unlabelled"
IN_MEMORY = ARRAY, FRAME, RECORDS = "array", "data frame", "records"  # the formats that are not files


class TableError(ValueError):
    """A file cannot be used. The message names the cause and the way out."""


class NoLabel(TableError):
    """No column was named as the label, and none is the obvious one."""


class NoColumns(TableError):
    """Every column was set aside, as names, ids and constants are."""


@dataclass(frozen=True)
class ReadOptions:
    """Fields are named as the command's flags are. Columns go by name, or by position from 1."""

    label: str | None = None
    labels: str | None = None
    group: str | None = None
    id: str | None = None
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    keep_case: bool = False
    keep_footer: bool = False
    task: str | None = None  # CLASSES, REGRESSION or UNLABELLED
    time: str | None = None
    date: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    places: tuple[str, ...] = ()
    # This one is no flag. For a model's new rows, it says whether a text is a known value of a column.
    _is_value: Callable[[str, str], bool] | None = None
    _labels_follow: bool = False  # Nor is this one. It says that the labels will be given apart from the table.

    @property
    def has_outcome(self) -> bool:
        return self.task != UNLABELLED or self._labels_follow


def _as_argument(name: str, value: str) -> str:
    is_literal = value in ("", "True", "False") or value[0] in "'\"" or value.lstrip("-")[:1].isdigit()
    return f"{name}={value if is_literal else repr(value)}"


# The command sets this to a function that spells flags.
option_spelling: ContextVar[Callable[[str, str], str]] = ContextVar("option_spelling", default=_as_argument)


def option(name: str, value: object = "") -> str:
    """Spell an option for a message as the caller would: `max_rows=5` in Python, and `--max-rows 5` in the command."""
    return option_spelling.get()(name, str(value))


def quoted(text: object, limit: int = 60) -> str:
    """A user's text for a message: short, and with no control characters."""
    text = str(text)
    shown = repr(text if len(text) <= limit else text[: limit - 1] + "…")
    # It may be a flag's value to copy, and cmd.exe knows only double quotes.
    return f'"{shown[1:-1]}"' if os.name == "nt" else shown


def listed(names: list[str], limit: int = 8) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(quoted(name) for name in names[:limit]) + more


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def batch_rows(width: int) -> int:
    """Each column costs a fixed time in each batch, so even a wide table takes many rows at once."""
    return max(BATCH_CELLS // max(width, 1), 200)
