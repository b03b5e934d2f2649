"""A second look at each column, for what is neither a plain number nor a plain category: dates, text and codes."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from geomml._files.cells import RawTable
from geomml._files.options import MOST_CATEGORIES, TableError, listed, option, quoted
from geomml._files.values import CATEGORICAL, CONSTANT, DATE, ENTRY, FREE_TEXT, IDENTIFIER, NUMERIC, has_identifier_name
from geomml._tables.inference import roles
from geomml._tables.inference.dates import DAY_FIRST, form_shown, last_year_of, number_form, seconds_of, zone_shown
from geomml._tables.inference.profile import Profile
from geomml._tables.inference.units import units_of

JUDGED_VALUES = 2000
MOST_DISTINCT_IDS = 0.8  # An id repeats if it has at most this many values for each row.
_NAMES_A_PERSON = re.compile(r"(?i)^((first|last|full|sur|user|customer|patient|file)[\W_]*)?name$|e-?mail|phone")
_HASH = re.compile(r"(?i)[0-9a-f-]{16,}")
# Thai, Lao, Myanmar, Khmer, Japanese and Chinese, which leave no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{2}")


def distinct_values(profile: Profile) -> list[str]:
    """Some of a column's different cells."""
    if profile.spellings and profile.spelled_rows == profile.rows:
        return sorted(profile.spellings)[:: 1 + len(profile.spellings) // JUDGED_VALUES]
    return profile.head_values().unique(maintain_order=True).head(JUDGED_VALUES).to_list()


def finer_role(table: RawTable, position: int, profile: Profile, role: str) -> str:
    """`role` is what `guess_role` made of the column."""
    name = table.names[position]
    if role == CONSTANT and profile.present < profile.rows:
        return NUMERIC  # a tick box, whose missing values are all that it tells
    if role == NUMERIC and table.declared.get(position) != ENTRY:
        return _number_role(table, position, profile)
    if role not in (CATEGORICAL, FREE_TEXT, IDENTIFIER) or not profile.words or has_identifier_name(name):
        return role
    if name in table.not_features or role == table.declared.get(position):
        return role
    values = distinct_values(profile)
    if len(values) > 10 and 1 < len(units := units_of(values)) <= 4:
        shown = listed([unit or "none" for unit, _ in units.most_common()])
        table.notice(f"{quoted(name)} mixes units ({shown}), so it was not read as numbers. Convert them to one.")
    if role == CATEGORICAL:
        # Text keeps what a category would tell, and knows a new value by its words as well.
        are_sentences = len(values) > 100 and sum(text.count(" ") for text in values) >= 3 * len(values)
        return FREE_TEXT if are_sentences or (len(values) > MOST_CATEGORIES and _are_phrases(values)) else role
    if role == IDENTIFIER and _NAMES_A_PERSON.search(name):
        return role
    if _are_phrases(values) or _are_built_codes(values):
        return FREE_TEXT
    head = profile.head_values()
    if head.n_unique() >= 0.95 * len(head):
        return IDENTIFIER
    # The parts of hashes, and of serial numbers that differ only in their digits, tell nothing.
    is_opaque = all(map(_HASH.fullmatch, values)) or len({re.sub(r"\d+", "", text) for text in values}) == 1
    return CATEGORICAL if is_opaque else FREE_TEXT


def repeats(profile: Profile) -> bool:
    """Whether a column of ids has values that several rows share, as a shop's or a patient's are."""
    return bool(profile.head) and 1 < (head := profile.head_values()).n_unique() <= MOST_DISTINCT_IDS * len(head)


def _number_role(table: RawTable, position: int, profile: Profile) -> str:
    name = table.names[position]
    # A frame of numbers alone keeps every column, so that its metric has the width that an array's would have.
    if profile.low == profile.high and profile.numbers == profile.rows and not table.holds_only_numbers:
        return CONSTANT
    if profile.whole and roles.has_date_name(name) and number_form(profile.low, profile.high):
        return DATE
    if 0 < profile.percents < profile.numbers - profile.zeros:
        table.notice(
            f"Only some cells of {quoted(name)} have a % sign, so 11% was read as 0.11 but 10 as 10. "
            "If all are percentages, write them alike."
        )
    if profile.amounts and len(signs := {*re.findall("[$€£¥₹]", "".join(distinct_values(profile)))}) > 1:
        table.notice(f"{quoted(name)} mixes currencies ({listed(sorted(signs))}), which were all read as one.")
    widths = {len(text) for text in distinct_values(profile) if text.strip().isdigit()} if profile.padded else set()
    if len(widths) == 1 and min(widths) > 2:
        table.notice(
            f"{quoted(name)} has leading zeros, so it was read as codes. {option('numeric')} reads it as numbers."
        )
        return IDENTIFIER if profile.head_values().n_unique() == profile.rows else CATEGORICAL
    return NUMERIC


def _are_phrases(values: Sequence[str]) -> bool:
    return sum(" " in text.strip() or bool(_UNSPACED.search(text)) for text in values) > 0.3 * len(values)


def _are_built_codes(values: Sequence[str]) -> bool:
    """Whether codes are made of parts that recur, as AB-120-XL is. A serial number's letters are fixed, or random."""
    if all(map(_HASH.fullmatch, values)):
        return False
    counts = Counter(part for text in values for part in set(re.findall(r"[^\W\d_]+", text)))
    telling = {part for part, count in counts.items() if max(3, 0.01 * len(values)) <= count <= 0.9 * len(values)}
    return sum(counts[part] for part in telling) >= 0.5 * len(values)


def date_reading(table: RawTable, position: int, profile: Profile, *, is_chosen: bool) -> tuple[str, str, int] | None:
    """Return a date column's form, zone and last year, or None if too few cells can be read and it was not chosen."""
    name, head = quoted(table.names[position]), profile.head_values()
    # Dates in ISO 8601 leave nothing open, so a sample of those is enough.
    is_iso = head.str.extract(r"^(\d{4}-\d\d-\d\d)(?:$|[T ]\d\d:)").str.to_date("%F", strict=False).is_not_null()
    texts = head.filter(~is_iso.to_numpy() | (np.arange(len(head)) % (1 + len(head) // 500) == 0)).to_list()
    form = form_shown(texts) if profile.words > profile.numbers else number_form(profile.low, profile.high)
    seconds = seconds_of(texts, form)
    reading = form, zone_shown(texts, form), last_year_of(seconds, name)
    if not (unread := [texts[row] for row in np.flatnonzero(np.isnan(seconds))]):
        return reading
    example = quoted(unread[0])
    if not np.isnan(seconds_of(unread[:1], DAY_FIRST)[0]):
        fault = f"{name} does not settle whether the day or the month comes first, as in {example}."
    elif len(unread) > 0.2 * len(head):
        fault = f"{name} has cells that cannot be read as dates, such as {example}."
    else:
        table.notice(f"{name} has cells that are no dates, such as {example}. They count as missing.")
        return reading
    if is_chosen:
        raise TableError(f"{fault} Write its dates as 2024-01-31.")
    table.notice(f"{fault} To use the column, write its dates as 2024-01-31.")
    return None
