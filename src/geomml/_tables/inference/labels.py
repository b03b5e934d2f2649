"""Which column holds the classes, and which spellings are one class."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise

from geomml._files.cells import Batch, Column, RawTable
from geomml._files.options import NoLabel, TableError, counted, listed, option, quoted
from geomml._files.values import (
    ENTRY,
    MISSING_LABEL,
    MISSING_NUMBER,
    MISSING_TEXT,
    NESTED,
    NUMERIC,
    TEXT,
    TRUTHS,
    VECTOR,
    class_key,
    looks_numeric,
    tidy,
)
from geomml._tables.inference.roles import is_literal

MOST_CLASSES = 1_000_000
_NO_LABELS = (ENTRY, NESTED, VECTOR)
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_FLOAT = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")
_OBVIOUS_NAMES = [
    {"label", "labels", "class", "classes", "target", "class_label"},
    {"y", "species", "category", "outcome", "diagnosis", "variety", "churn", "survived"},
]


def named_columns(entries: Iterable[str], names: Collection[str]) -> list[str]:
    """A flag's values, each of which is one column's name or several with commas between."""
    return [part.strip() for entry in entries for part in ([entry] if entry in names else entry.split(","))]


def loose_name(name: str) -> str:
    """In any letter case, and without a leading # or %, which a header line may or may not mean as a comment."""
    return (name.lstrip("#% ") or name).casefold()


def find_column(names: list[str], wanted: str, flag: str) -> int:
    """By name, by position from 1, or by name in another letter case."""
    wanted = tidy(wanted)
    if wanted in names:
        return names.index(wanted)
    if wanted.isdecimal():
        if not 1 <= int(wanted) <= len(names):
            raise TableError(f"{flag} {wanted} is out of range: the columns are numbered from 1 to {len(names)}.")
        return int(wanted) - 1
    folded = [name.casefold() for name in names]
    for keys, key in ((folded, wanted.casefold()), ([*map(loose_name, names)], loose_name(wanted))):
        if keys.count(key) == 1:
            return keys.index(key)
    close = difflib.get_close_matches(wanted.casefold(), folded, n=1, cutoff=0.5)
    hint = (
        f"Did you mean {quoted(names[folded.index(close[0])])}?" if close else f"The columns are {listed(names, 20)}."
    )
    raise TableError(f"There is no column {quoted(wanted)} for {flag}. {hint}")


def guess_label(table: RawTable, batch: Batch, taken: Collection[int | None]) -> int:
    free = [i for i in range(len(table.names)) if i not in taken and table.declared.get(i) not in _NO_LABELS]
    for tier, names in enumerate(_OBVIOUS_NAMES):
        named = (i for i in free if table.names[i].casefold() in names)
        if candidates := [i for i in named if not tier or _could_be_classes(batch.columns[i])]:
            break
    else:
        ends = free if len(free) <= 1000 else free[:500] + free[-500:]
        candidates = [i for i in ends if _could_be_classes(batch.columns[i])]
        wordy = [i for i in candidates if not all(map(looks_numeric, _values(batch.columns[i])))]
        # The only text column is the label if it stands where labels do.
        if len(wordy) == 1 and wordy[0] in (0, len(table.names) - 1):
            candidates = wordy
    if len(candidates) == 1:
        table.notice(f"Took {quoted(table.names[candidates[0]])} as the label. {option('label')} picks another column.")
        return candidates[0]
    shown = listed([table.names[i] for i in candidates], 20)
    found = f"It could be {shown}." if candidates else "No column looks like one."
    raise NoLabel(f"Say which column holds the classes, with {option('label')} and its name or position. {found}")


def _values(column: Column) -> set[str]:
    return {class_key(text) for text in column.as_text().unique().drop_nulls()} - MISSING_TEXT


def _could_be_classes(column: Column) -> bool:
    text = column.as_text()
    if text.n_unique() > min(200, len(text) / 2 + 1):
        return False
    values = _values(column)
    if all(map(looks_numeric, values)):
        return 2 <= len(values) <= 30 and all(value.lstrip("-").isdigit() for value in values)
    return len(values) >= 2


def merge_spellings(spellings: Mapping[str, int], missing: set[str], keep_case: bool) -> dict[str, Counter[str]]:
    """For each key that is not missing, its tidied spellings and their counts."""
    merged: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in sorted(spellings.items()):
        if tidy(text).lower() not in missing:
            merged[class_key(text, keep_case)][tidy(text)] += count
    return dict(merged)


def report_merges(merged: Mapping[str, Counter[str]], name: str, noun: str, table: RawTable) -> None:
    joined = [" = ".join(map(quoted, spellings)) for spellings in merged.values() if len(spellings) > 1]
    if joined:
        table.notice(
            f"In {quoted(name)}, spellings that differ only by letter case or form are one {noun}: "
            f"{'; '.join(joined[:5])}. {option('keep_case')} tells letter cases apart."
        )
    bare = Counter(key.rstrip(".!") for key in merged)
    for key in merged:
        if bare[key.rstrip(".!")] > 1 and key.endswith((".", "!")):
            table.notice(
                f"In {quoted(name)}, {quoted(key)} is a {noun} of its own beside {quoted(key.rstrip('.!'))}. "
                "Is it a typo?"
            )


def find_classes(
    spellings: Mapping[str, int], position: int, table: RawTable, marks: set[str], na_elsewhere: bool, keep_case: bool
) -> dict[str, tuple[str, int]]:
    """For each class's key, its commonest spelling and its rows, in natural order."""
    name, literal = table.names[position], is_literal(table, position)
    merged = merge_spellings(spellings, ({""} if literal else MISSING_LABEL) | marks, keep_case)
    for key in [key for key in merged if key.lower() in MISSING_TEXT]:
        if not literal and (na_elsewhere or all(_INTEGER.fullmatch(other) for other in merged if other != key)):
            del merged[key]
        else:
            mark = next(iter(merged[key]))
            table.notice(
                f"{quoted(mark)} in {quoted(name)} was read as a class. If it means no label, pass "
                f"{option('missing', mark)}."
            )
    report_merges(merged, name, "class", table)
    classes = {
        key: (merged[key].most_common(1)[0][0], merged[key].total()) for key in sorted(merged, key=natural_order)
    }
    n_rows = sum(count for _, count in classes.values())
    if len(classes) < 2:
        found = f"only one class, {quoted(next(iter(classes.values()))[0])}" if classes else "no labels"
        raise TableError(
            f"The label column {quoted(name)} has {found}, but at least 2 classes are needed. Check {option('label')}."
        )
    fractions = sum(looks_numeric(key) and not key.lstrip("-").isdigit() for key in classes)
    if fractions > 20 or len(classes) == n_rows or (len(classes) > 20 and len(classes) > 0.7 * n_rows):
        raise TableError(
            f"The label column {quoted(name)} has {counted(len(classes), 'different value')} in "
            f"{counted(n_rows, 'row')}, like a measurement or an identifier. "
            f"Pick a column of classes with {option('label')}, or bin this one."
        )
    return classes


def is_measurement(spellings: Mapping[str, int], marks: set[str]) -> bool:
    """Whether labels are more likely amounts than codes, which count on from 0 or 1 and repeat."""
    sizes = {key: counts.total() for key, counts in merge_spellings(spellings, MISSING_NUMBER | marks, True).items()}
    if not sizes or sum(map(looks_numeric, sizes)) < 0.9 * len(sizes):
        return False
    if not all(map(_INTEGER.fullmatch, sizes)):
        return len(sizes) > 10 or max(sizes.values()) == 1
    low, high = min(map(int, sizes)), max(map(int, sizes))
    are_codes = low in (0, 1) and high - low + 1 == len(sizes) and min(sizes.values()) > 1
    is_count = high - low < 2 * len(sizes) - low * (low == 1) and len(sizes) >= (6 + 2 * low if low in (0, 1) else 9)
    is_count = is_count and _has_thin_tail([sizes.get(str(value), 0) for value in range(low, high + 1)])
    return (len(sizes) > 20 and not are_codes) or max(sizes.values()) == 1 or is_count


def _has_thin_tail(sizes: list[int]) -> bool:
    """Whether how often each number occurs rises to one peak and falls gradually, to a thin tail or as a bell does."""
    peak, total = sizes.index(max(sizes)), sum(sizes)
    steps = [*pairwise(sizes[peak::-1]), *pairwise(sizes[peak:])]
    is_thin = sizes[-1] <= max(3, total / 100) and sum(0 < size < sizes[peak] / 4 for size in sizes[peak:]) >= 3
    is_thin = is_thin or (len(sizes) >= 9 and max(sizes[0], sizes[-1]) < sizes[peak] / 4)
    return is_thin and all(inner / 12 - 3 <= outer <= inner + 3 * (inner + outer) ** 0.5 for inner, outer in steps)


def label_type(classes: Collection[str], declared: str | None) -> str:
    """The name of the Python type that the classes came in. Text without a declared type is what it spells."""
    if declared == TEXT:
        return "str"
    if all(name.lower() in TRUTHS for name in classes) and len(classes) <= 2:
        return "bool"
    if all(len(name) < 100 and _INTEGER.fullmatch(name) for name in classes):
        return "int"
    return "float" if declared == NUMERIC and all(_FLOAT.fullmatch(name) for name in classes) else "str"


def natural_order(key: str) -> tuple[int, int, str]:
    """2 before 10, and numbers before words."""
    return (0, int(key), key) if re.fullmatch(r"-?[0-9]{1,40}", key) else (1, 0, key)
