"""Read dates and times of day as seconds since 1970 on the local clock, so that hours and weekdays are local."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from geomml._files.options import TableError, quoted
from geomml._files.values import CTIME, WEB_LOG_TIME, ZONE

# A column's *form* says how to read what a cell leaves open. It is one of these, a key of NUMBER_FORMS, or empty.
DAY_FIRST, MONTH_FIRST, DOTTED_MONTH_FIRST = "day first", "month first", "dots, month first"
NUMBER_FORMS = {
    "serial days": (10_000, 60_000),
    "yyyymmdd": (19_000_101, 21_001_231),
    "seconds": (3e8, 4e9),
    "milliseconds": (3e11, 4e12),
}
POSIX_LAST_YEAR = 2068  # The last year that two digits can stand for, where a column has no limit of its own.
DAY, SERIAL_1970 = 86_400, 25_569
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_PART = rf"(\d{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]*)(?:st|nd|rd|th)?"
_WRITTEN = re.compile(
    rf"(?:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?{_PART}[-/.,年 ]+{_PART}(?:[-/.,月 ]+(\d{{1,4}})日?)?)?[t, ]*"
    rf"(?:(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)? ?({ZONE})?)?"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:[0-5]\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")  # a shortcut
_NUMBER = re.compile(r"-?\d+(\.\d*)?(e\+?\d+)?")
_DAY_AND_MONTH = re.compile(r"\s*(\d\d?)[-/.](\d\d?)[-/.]\d+")
_CTIME, _WEB_LOG_TIME = re.compile(CTIME), re.compile(WEB_LOG_TIME)
_EPOCH, _IS_MONTH_FIRST = datetime(1970, 1, 1), {DAY_FIRST: False, MONTH_FIRST: True}
_OF_BIRTH = re.compile(r"(?i)birth|born|(?<![a-z])dob(?![a-z])")


def form_shown(texts: Iterable[str | None], usual: str = "", column: str | None = None) -> str:
    """Return whether the day or the month comes first. It takes three dates to overturn the `usual` form.

    Dates that conflict give an empty form. If `column` is named and any date is left in doubt, they are an error.
    """
    shown = defaultdict(list)
    for found in {found[0]: found for text in set(texts) if text and (found := _DAY_AND_MONTH.match(text))}.values():
        first, second = int(found[1]), int(found[2])
        if first != second and 0 < min(first, second) <= 12 and max(first, second) <= 31:
            shown[DAY_FIRST if first > 12 else MONTH_FIRST if second > 12 else ""].append(found[0])
    order, other = sorted((DAY_FIRST, MONTH_FIRST), key=lambda each: -len(shown[each]))
    if not shown[order]:
        return usual or DAY_FIRST * bool(shown[""] and all("." in text for text in shown[""]))
    overturns = usual.endswith(other)
    if len(shown[order]) > 10 * len(shown[other]) and len(shown[order]) >= 3 * overturns:
        return DOTTED_MONTH_FIRST if order == MONTH_FIRST and "." in min(shown[order]) else order
    if column is not None and shown[""]:
        odd = order if overturns or not shown[other] else other
        raise TableError(
            f"{quoted(min(shown[odd]))} in {quoted(column)} has its {odd}, unlike other dates of that column, "
            f"so {quoted(min(shown['']))} could be either of two days. Mend it, or write dates as 2024-01-31."
        )
    return ""


def zone_shown(texts: Sequence[str], form: str) -> str:
    """Return the zone of a column's clock: its one zone, or its commonest offset, or nothing."""
    sample = (_parsed(text, form, POSIX_LAST_YEAR) for text in texts[:: 1 + len(texts) // 200])
    zones = Counter(name or offset for _, offset, name in sample if offset)
    return "" if not zones or (len(zones) > 1 and "UTC" in zones) else zones.most_common(1)[0][0]


def last_year_of(seconds: np.ndarray, column: str) -> int:
    """Return the last year that two digits stand for in a column. Births lie in the past, and most dates near it."""
    now, last = datetime.now(UTC).year, 0
    years = seconds[~np.isnan(seconds)].astype("M8[s]").astype("M8[Y]").astype(int) + 1970
    for distance in np.unique((years - now) % 100).tolist():
        last = distance if distance <= last + 20 else last
    # Years that run on from today for over forty years must really be those of the last century.
    return now + (1 if _OF_BIRTH.search(column) or last > 40 else last + 10)


def number_form(low: float, high: float) -> str:
    """The form of dates that numbers in this range could be, or nothing."""
    return next((form for form, (least, most) in NUMBER_FORMS.items() if least <= low and high <= most), "")


def seconds_of(
    texts: Sequence[str | None], form: str, zone: str = "UTC", last_year: int = POSIX_LAST_YEAR
) -> np.ndarray:
    """Return each cell's time on the clock of a column in `zone`, or NaN where a cell is no date."""
    seconds = {text: _local(*_parsed(text.strip(), form, last_year), zone) if text else math.nan for text in set(texts)}
    return np.array([seconds[text] for text in texts], float)


def _local(clock: float, offset: str, own_zone: str, zone: str) -> float:
    """A column's named zone applies to every time that has a zone. A mere offset applies only to those in UTC."""
    target = zone if zone[:1].isalpha() or (own_zone or offset) == "UTC" else own_zone
    if not offset or target in ("", offset):
        return clock
    try:
        instant = clock - _ahead(offset, 0)
        return instant + _ahead(target, instant // 900 * 900)
    except (ValueError, OverflowError, KeyError, OSError):
        return math.nan


@lru_cache(maxsize=1 << 12)
def _ahead(zone: str, instant: float) -> float:
    """Return by how many seconds a zone's name or offset is ahead of UTC."""
    if (zone := "+00" if zone == "UTC" else zone)[0] in "+-":
        return int(zone[0] + "60") * (60 * int(zone[1:3]) + int(zone[3:].lstrip(":") or 0))
    return datetime.fromtimestamp(instant, ZoneInfo(zone)).replace(tzinfo=UTC).timestamp() - instant


def _parsed(text: str, form: str, last_year: int) -> tuple[float, str, str]:
    """Return the time as written, its offset from UTC if any, and any zone that follows it as in RFC 9557."""
    text, _, name = text.strip("[]").partition("[")
    try:
        if found := _ISO.fullmatch(text):
            offset, moment = found[5] or "", datetime.fromisoformat(text)
            clock = (moment.replace(tzinfo=None) - _EPOCH).total_seconds()
        elif _NUMBER.fullmatch(text):
            return _of_number(float(text), form), "", ""
        elif text and (found := _WRITTEN.fullmatch(_with_date_first(text.lower()))):
            is_month_first = form == DOTTED_MONTH_FIRST if "." in text[:3] else _IS_MONTH_FIRST.get(form)
            day, offset = _of_day(found[1], found[2], found[3], is_month_first, last_year), found[8] or ""
            clock = day + _of_clock(*found.group(4, 5, 6, 7))
        else:
            return math.nan, "", ""
    except (ValueError, OverflowError):
        return math.nan, "", ""
    if not offset:
        return clock, "", ""
    # An abbreviation such as CST names several zones, so the time beside it is taken as local.
    offset = offset.lower().removeprefix("utc").removeprefix("gmt") or "z"
    return clock, "" if offset.endswith("t") else offset if offset.strip("z+-0:") else "UTC", name


def _with_date_first(text: str) -> str:
    return _WEB_LOG_TIME.sub(r"\1 \2", _CTIME.sub(r"\1 \3 \2", text))


def _of_number(number: float, form: str) -> float:
    form = form if form in NUMBER_FORMS else number_form(number, number)
    if form == "yyyymmdd":
        return datetime(int(number // 10_000), int(number // 100 % 100), int(number % 100), tzinfo=UTC).timestamp()
    seconds = {"serial days": (number - SERIAL_1970) * DAY, "seconds": number, "milliseconds": number / 1000}
    return round(seconds[form], 3) if abs(seconds.get(form, math.inf)) < 3e11 else math.nan


def _of_day(first: str | None, second: str, third: str | None, is_month_first: bool | None, last_year: int) -> float:
    if first is None:
        return 0.0
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third or "1"
    elif third is None and (first.isalpha() or len(second) == 4):
        year, month, day = second, first, "1"
    elif third is None:
        return math.nan
    elif first.isalpha() or (second.isdigit() and (int(second) > 12 or (is_month_first and int(first) <= 12))):
        year, month, day = third, first, second
    elif second.isalpha() or int(first) > 12 or int(first) == int(second) or is_month_first is False:
        year, month, day = third, second, first
    else:
        return math.nan
    full_year = int(year) if len(year) > 2 else last_year - (last_year - int(year)) % 100
    number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
    return datetime(full_year, number, int(day), tzinfo=UTC).timestamp()


def _of_clock(hour: str | None, minute: str, second: str | None, half: str | None) -> float:
    if hour is None:
        return 0.0
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    return 3600 * hours + 60 * int(minute) + float((second or "0").replace(",", "."))


def written(seconds: float) -> str | None:
    """In ISO 8601's form, without a time of midnight, and without the day of a time that came with none."""
    if math.isnan(seconds):
        return None
    day, clock = str(np.datetime64(round(seconds), "s")).split("T")
    return clock if 0 < seconds < DAY else day if clock == "00:00:00" else f"{day} {clock}"
