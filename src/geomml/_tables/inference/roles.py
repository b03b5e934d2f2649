"""A first guess at whether a column is a number, a category or neither, and which decimal mark it uses."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from geomml._files.cells import RawTable
from geomml._files.options import MOST_CATEGORIES, MOST_INDICATORS, TableError, counted, listed, option, quoted
from geomml._files.values import (
    CATEGORICAL,
    CONSTANT,
    DATE,
    DURATION,
    ENTRY,
    FREE_TEXT,
    IDENTIFIER,
    MISSING_NUMBER,
    MISSING_TEXT,
    NESTED,
    NUMERIC,
    ROW_INDEX,
    TEXT,
    VECTOR,
    has_identifier_name,
    looks_missing,
    looks_numeric,
)
from geomml._tables.inference.dates import number_form
from geomml._tables.inference.profile import CellInFile, Profile

_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datetime|timestamp|created|updated|dob)($|[\W_])|(?-i:[a-z]Date$)")
# The ranges of `NUMBER_FORMS` for the years 2000 to 2040, narrow enough to raise a doubt without a telling name.
_RECENT = [(36_526, 51_501), (20_000_101, 20_401_231), (9.4e8, 2.3e9), (9.4e11, 2.3e12)]


def has_date_name(name: str) -> bool:
    return _DATE_NAME.search(name) is not None


def is_literal(table: RawTable, position: int) -> bool:
    """Whether the source has its own mark for missing cells in this column, so that text such as NA is a value."""
    return table.declared.get(position) in (TEXT, CATEGORICAL)


def guess_role(table: RawTable, position: int, profile: Profile) -> str:
    """NUMERIC, CATEGORICAL, or what else the column is."""
    name, declared = table.names[position], table.declared.get(position)
    if declared == NESTED or name in table.not_features:
        return table.not_features.get(name, NESTED)
    if profile.present == 0:
        missing = {""} if is_literal(table, position) else MISSING_TEXT
        values = {text.strip().lower() for text in profile.spellings or ()} - missing
        return CATEGORICAL if len(values) > 1 else "empty"
    if declared in (VECTOR, FREE_TEXT):
        return NESTED if declared == VECTOR else FREE_TEXT
    if declared == CATEGORICAL:
        return _text_role(name, profile, declared=True)
    if declared in (DATE, DURATION) or profile.dates >= 0.8 * profile.present:
        return DATE
    if profile.long >= 0.8 * profile.present and declared != ENTRY:
        return _text_role(name, profile)
    if profile.words and declared not in (NUMERIC, ENTRY) and not _numbers_with_strays(table, name, profile):
        return _text_role(name, profile)
    if profile.words:
        return IDENTIFIER if has_identifier_name(name) else NUMERIC
    if profile.low == profile.high:
        return NUMERIC if table.in_memory and declared in (NUMERIC, ENTRY) else CONSTANT
    if declared == ENTRY:
        return NUMERIC
    is_dated = bool(number_form(profile.low, profile.high)) and has_date_name(name)
    if declared != NUMERIC and is_dated:
        return DATE
    role = _integer_role(table, position, profile) if profile.whole else NUMERIC
    # A typed source would have typed its dates, but JSON has no such type.
    has_dates = declared == NUMERIC and table.details["format"] != "JSON Lines"
    is_recent = profile.whole and any(low <= profile.low and profile.high <= high for low, high in _RECENT)
    if role == NUMERIC and (not profile.whole if is_dated else is_recent and not has_dates):
        way = f"pass {option('dates', quoted(name))}"
        table.notice(f"{quoted(name)} was read as numbers, but could be dates. If so, {way}.")
    return role


def _way_to_ignore(name: str) -> str:
    return f"{option('ignore', quoted(name))} sets it aside."


def _numbers_with_strays(table: RawTable, name: str, profile: Profile) -> bool:
    """Whether a column that has both numbers and words is numeric."""
    few_values = profile.spellings is not None and len(profile.spellings) <= 20
    if profile.numbers > profile.words and len(profile.spellings or ()) > 7 and _distinct_words(profile) <= 2:
        return True
    if few_values and profile.numbers and profile.words >= max(3, 0.05 * profile.present):
        table.notice(f"{quoted(name)} mixes numbers and words, and was read as categories.")
        return False
    if (
        profile.numbers > 2 * profile.words
        and not few_values
        and profile.words - profile.bounded <= 0.1 * profile.present
    ):
        return True
    if profile.numbers < profile.words:
        return not few_values and profile.numbers > 20 and _distinct_words(profile) <= 3
    return profile.words <= 0.1 * profile.present or _distinct_words(profile) <= 20


def _distinct_words(profile: Profile) -> int:
    texts = profile.head_values().unique() if profile.spellings is None else map(str.strip, profile.spellings)
    return sum(not looks_numeric(text) and not looks_missing(text) for text in texts)


def _integer_role(table: RawTable, position: int, profile: Profile) -> str:
    name, first = table.names[position], position == 0
    named, nameless = has_identifier_name(name), first and table.has_header and position in table.unnamed
    gapless = profile.high - profile.low + 1 == profile.present == profile.rows
    if not (named or first or (gapless and profile.rows >= 12)):
        return NUMERIC
    head = profile.head_values()
    distinct = head.n_unique()
    if (named or nameless) and (distinct > len(head) / 2 or distinct > 100):
        return IDENTIFIER if named else ROW_INDEX
    rising = bool((np.diff(head.cast(pl.Float64, strict=False).to_numpy()) > 0).all())
    counts_rows = distinct == len(head) >= 12 and gapless
    is_index = counts_rows or (first and rising and profile.rows >= 30)
    if table.declared.get(position) != NUMERIC:
        is_code = first and not table.has_header and distinct == len(head) >= 100 and profile.low >= 1000
        return ROW_INDEX if is_index else IDENTIFIER if is_code else NUMERIC
    # A declared number holds, unless a file's column does nothing but count its rows.
    if counts_rows and profile.low in (0, 1) and not table.in_memory:
        return ROW_INDEX
    if is_index:
        table.notice(f"{quoted(name)} was read as numbers, but could be a row index. {_way_to_ignore(name)}")
    return NUMERIC


def _text_role(name: str, profile: Profile, *, declared: bool = False) -> str:
    if profile.spellings is None:
        head = profile.head_values()
        size, distinct, spaces = len(head), head.n_unique(), int(head.str.count_matches(" ").sum())
    else:
        texts = [(text.strip(), count) for text, count in profile.spellings.items()]
        if len({text.casefold() for text, _ in texts} - {""}) == 1:
            # One value and blanks is a yes-or-no column.
            return CONSTANT if profile.present == profile.rows else CATEGORICAL
        size, distinct = profile.present, len({text for text, _ in texts if text.lower() not in MISSING_NUMBER})
        spaces = sum(text.count(" ") * count for text, count in texts)
    wordy = spaces / max(size, 1)
    too_varied = distinct > 20 and (distinct > 0.9 * size if declared else distinct > size / 2 or wordy > 6)
    if too_varied or distinct == size == profile.rows > 5:
        unique = distinct >= 0.95 * size and profile.present == profile.rows
        return IDENTIFIER if profile.long or has_identifier_name(name) or (unique and wordy < 3) else FREE_TEXT
    return IDENTIFIER if distinct > 100 and (profile.long or has_identifier_name(name)) else CATEGORICAL


def decimal_marks(
    table: RawTable,
    profiles: dict[int, Profile],
    given: str | None,
    usual: str | None = None,
    wordy: Collection[int] = (),
) -> dict[int, str]:
    """The decimal mark of each numeric column: from its own cells, else the other columns', else `usual`.

    Raises on a cell that is infinite or needs the other mark, and on a column of words alone that is not `wordy`.
    """
    own = {i: ".,"[p.only_comma > p.only_point] for i, p in profiles.items() if p.only_point or p.only_comma}
    shared = set(own.values())
    marks = {}
    for position, profile in profiles.items():
        mark = given or own.get(position) or (next(iter(shared)) if len(shared) == 1 else None)
        mark = mark or (None if shared or _belies(table, profile.two_readings, usual) else usual)
        if mark is None and profile.two_readings is not None:
            _check_point_is_likely(table, position, profile, profile.two_readings)
        marks[position] = mark = mark or "."
        has_only_words = not (profile.numbers or profile.bounded or position in wordy)
        if stray := profile.first_stray.get(mark) or (has_only_words and profile.first_word):
            raise _stray_error(table, quoted(table.names[position]), stray)
    return marks


def _belies(table: RawTable, cell: CellInFile | None, usual: str | None) -> bool:
    """Whether a text file's separator suggests that what would separate thousands under `usual` starts decimals."""
    suggested = {",": ".", ";": ","}.get(table.separator or "") if table.details["format"] == "text" else None
    return cell is not None and suggested not in (None, usual) and str(suggested) in cell.text


def report_strays(table: RawTable, position: int, profile: Profile) -> None:
    """Give a notice that counts the cells of a numeric column that are no plain numbers."""
    if (first := profile.first_word) is not None:
        n_missing = profile.words - profile.bounded
        fates = [
            f"{counted(profile.bounded, 'bound or range gives its', 'bounds or ranges give their')} number"
        ] * bool(profile.bounded)
        fates += [f"{counted(n_missing, 'cell of text counts', 'cells of text count')} as missing"] * bool(n_missing)
        # A value from memory stays out of the notice, since a service would log it.
        example = f"row {first.row:,}" if table.in_memory else f"{quoted(first.text)}, in row {first.row:,}"
        table.notice(
            f"In the numeric column {quoted(table.names[position])}, {' and '.join(fates)}. The first is {example}."
        )


def _stray_error(table: RawTable, name: str, stray: CellInFile) -> TableError:
    if table.in_memory:
        # The value stays out of the message, since a service would log it.
        found = "an infinite value" if stray.text.lstrip("-") == "inf" else "a value that is no number"
        return TableError(
            f"Row {stray.row:,} of {stray.file} has {found} in the numeric column {name}. "
            "Mend it, or make it None or NaN."
        )
    return TableError(
        f"Row {stray.row:,} of {stray.file} has {quoted(stray.text)} in the numeric column {name}. "
        f"Mend it, treat it as missing with {option('missing', quoted(stray.text))}, or use "
        f"{option('categorical', name)} "
        f"or {option('ignore', name)}."
    )


def _check_point_is_likely(table: RawTable, position: int, profile: Profile, cell: CellInFile) -> None:
    name = quoted(table.names[position])
    # Where commas separate fields they are seldom decimal marks; where semicolons do they often are.
    if table.separator != "," and ("," in cell.text or table.separator == ";" or profile.bare_integers):
        raise TableError(
            f"Row {cell.row:,} of {cell.file} has {quoted(cell.text)} in column {name}, and nothing in the file "
            f"shows whether that mark starts decimals or separates thousands. Pass {option('decimal', '.')} or "
            f"{option('decimal', ',')}"
        )
    if "," in cell.text:
        table.notice(
            f"Commas in {name}, as in {quoted(cell.text)}, were read as thousands. {option('decimal', ',')} reads "
            "decimals."
        )


def check_categories(n_categories: dict[str, int]) -> None:
    """Refuse too many indicators, for one column or for all."""
    if name := next((name for name, count in n_categories.items() if count > MOST_CATEGORIES), None):
        raise TableError(
            f"Column {quoted(name)} has more than {MOST_CATEGORIES:,} categories, which is the limit. "
            f"Leave it out with {option('ignore', quoted(name))}, or merge its rare values."
        )
    if sum(n_categories.values()) > MOST_INDICATORS:
        largest = sorted(n_categories, key=lambda name: -n_categories[name])
        raise TableError(
            f"The text columns have over {MOST_INDICATORS:,} categories in all, which is the limit. "
            f"Leave some out with {option('ignore')}; the largest are {listed(largest[:3])}."
        )
