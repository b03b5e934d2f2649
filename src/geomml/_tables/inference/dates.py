"""Dates and times of day as seconds since 1970. One that names its zone is moved to UTC."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import numpy as np

# A column's *form* says how to read what a cell leaves open. It is one of these, a key of NUMBER_FORMS, or empty.
DAY_FIRST, MONTH_FIRST = "day first", "month first"
NUMBER_FORMS = {
    "serial days": (10_000, 60_000),
    "yyyymmdd": (19_000_101, 21_001_231),
    "seconds": (3e8, 4e9),
    "milliseconds": (3e11, 4e12),
}
DAY, SERIAL_1970 = 86_400, 25_569
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_PART = rf"(\d{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]*)(?:st|nd|rd|th)?"
_WRITTEN = re.compile(
    rf"(?:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?{_PART}[-/.,年 ]+{_PART}(?:[-/.,月 ]+(\d{{1,4}})日?)?)?[t, ]*"
    r"(?:(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)? ?(?:z|utc|gmt|([+-]\d\d):?(\d\d)?)?)?"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:[0-5]\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")  # a shortcut
_NUMBER = re.compile(r"-?\d+(\.\d*)?(e\+?\d+)?")
_DAY_AND_MONTH = re.compile(r"\s*(\d\d?)([-/.])(\d\d?)[-/.]\d")


def form_shown(texts: Iterable[str | None]) -> str | None:
    """Whether the day or the month comes first. It is empty if the cells show both, and None if they show neither."""
    shown, is_dotted = set(), False
    for first, mark, second in {found.groups() for text in texts if text and (found := _DAY_AND_MONTH.match(text))}:
        shown |= {DAY_FIRST} if int(first) > 12 else {MONTH_FIRST} if int(second) > 12 else set()
        is_dotted |= mark == "."
    return "" if len(shown) > 1 else shown.pop() if shown else DAY_FIRST if is_dotted else None


def number_form(low: float, high: float) -> str:
    """The form of dates that numbers in this range could be, or nothing."""
    return next((form for form, (least, most) in NUMBER_FORMS.items() if least <= low and high <= most), "")


def seconds_of(texts: Sequence[str | None], usual: str) -> np.ndarray:
    """NaN where a cell is no date. The cells' own form counts before the `usual` one."""
    distinct = set(texts)
    form = usual if (shown := form_shown(distinct)) is None else shown
    seconds = {text: _seconds(text.strip(), form) if text else math.nan for text in distinct}
    return np.array([seconds[text] for text in texts], float)


def _seconds(text: str, form: str) -> float:
    try:
        if _ISO.fullmatch(text):
            moment = datetime.fromisoformat(text)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        if _NUMBER.fullmatch(text):
            return _of_number(float(text), form)
        parts = found.groups() if text and (found := _WRITTEN.fullmatch(text.lower())) else None
        return _of_day(*parts[:3], form=form) + _of_clock(*parts[3:]) if parts else math.nan
    except (ValueError, OverflowError):
        return math.nan


def _of_number(number: float, form: str) -> float:
    form = form if form in NUMBER_FORMS else number_form(number, number)
    if form == "yyyymmdd":
        return datetime(int(number // 10_000), int(number // 100 % 100), int(number % 100), tzinfo=UTC).timestamp()
    seconds = {"serial days": (number - SERIAL_1970) * DAY, "seconds": number, "milliseconds": number / 1000}
    return round(seconds[form], 3) if abs(seconds.get(form, math.inf)) < 3e11 else math.nan


def _of_day(first: str | None, second: str, third: str | None, *, form: str) -> float:
    if first is None:
        return 0.0
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third or "1"
    elif third is None and (first.isalpha() or len(second) == 4):
        year, month, day = second, first, "1"
    elif third is None:
        return math.nan
    elif first.isalpha() or second.isalpha() or int(first) == int(second) or form in (DAY_FIRST, MONTH_FIRST):
        is_month_first = first.isalpha() or (form == MONTH_FIRST and second.isdigit())
        year, month, day = (third, first, second) if is_month_first else (third, second, first)
    else:
        return math.nan
    # Years of two digits run from 1969 to 2068, as in POSIX.
    full_year = int(year) if len(year) > 2 else 1969 + (int(year) - 69) % 100
    number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
    return datetime(full_year, number, int(day), tzinfo=UTC).timestamp()


def _of_clock(
    hour: str | None, minute: str, second: str | None, half: str | None, zone: str | None, rest: str
) -> float:
    if hour is None:
        return 0.0
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    ahead = 60 * int(zone) + int(zone[0] + (rest or "0")) if zone else 0
    return 3600 * hours + 60 * (int(minute) - ahead) + float((second or "0").replace(",", "."))


def written(seconds: float) -> str | None:
    """In ISO 8601's form, without a time of midnight, and without the day of a time that came with none."""
    if math.isnan(seconds):
        return None
    day, clock = str(np.datetime64(round(seconds), "s")).split("T")
    return clock if 0 < seconds < DAY else day if clock == "00:00:00" else f"{day} {clock}"
