"""Numbers that carry a unit, such as 74 bhp or US$1,200, and durations, which become seconds."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from geomml._files.cells import Batch, Column
from geomml._files.values import DURATION, looks_missing

# Before a number only a currency counts, since other letters there make a code such as B12.
_CURRENCY = (
    r"[A-Z]{0,3}[$€£¥₹₩₽₺₪₦₱฿]|Rs\.?|Rp\.?|RM|[Kk]r\.?|USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL"
    r"|MXN|ZAR|AED|SGD|HKD|KRW|RUB|TRY"
)
_AMOUNT = re.compile(
    rf"[-+−(]?\s*(?:({_CURRENCY})\s*)?[-+−(]?[.,]?\d(?:[\d.,'’]|\s\d{{3}})*\s*"
    r"((?:[^\W\d_]|[°/$€£¥₹₩₽₺₪])(?:[^\W\d_]|[°/.$ ]){0,14}[23]?)?\)?"
)
_MULTIPLES = {"k", "m", "b", "mn", "bn"}  # beside these, a bare number is on another scale
_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_LENGTH = r"(-?\d+(?:\.\d+)?) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|ms|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)"
_DURATION = re.compile(rf"(?:{_LENGTH},? ?)*(?:(?P<sign>[-+]?)(?P<clock>\d+:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?))?")


def units_of(texts: Sequence[str]) -> Counter[str]:
    """How many of these different cells have each unit, with "" for none. It is empty unless nearly all are amounts."""
    units, spelled, room = Counter[str](), dict[str, str](), 3 + len(texts) // 50
    for text in texts:
        if found := _AMOUNT.fullmatch(text.strip()):
            unit = (found[1] or found[2] or "").strip()
            key = unit.casefold().removesuffix("s" if len(unit) > 3 else "")
            units[spelled.setdefault(key, unit[: len(key)])] += bool(unit or text.strip("0., "))
        elif not looks_missing(text.strip()) and (room := room - 1) < 0:
            return Counter()
    return +units


def one_unit(texts: Sequence[str]) -> str | None:
    """The unit that these different cells share, which is DURATION for lengths of time in several."""
    units = units_of(texts)
    n_bare = units.pop("", 0)
    if len(units) == 1 and units.total() > max(n_bare, 2):
        (unit,) = units
        return None if n_bare and unit.lower() in _MULTIPLES else unit
    present = (text for text in texts if not looks_missing(text.strip()))
    if len(texts) < 3 or any(math.isnan(duration_seconds(text)) for text in present):
        return None
    # Clocks that stay under 24 hours are times of day.
    return (
        DURATION
        if any(re.search(r"(?i)[a-z].*\d|\d ?[a-z]|^(2[4-9]|[3-9]\d|\d{3,}):", text) for text in texts)
        else None
    )


def duration_seconds(text: str) -> float:
    """As pandas, Python, ISO 8601 and people write them. NaN for any other text."""
    text = text.strip().lower()
    # Before its T, an ISO duration's M is months, which have no one length.
    if re.fullmatch(r"p[\d.wd]*(t[\d.hms]+)?", text):
        text = text[1:].replace("t", "")
    if not text or len(text) > 60 or not (found := _DURATION.fullmatch(text)):
        return math.nan
    lengths = (float(count) * _SECONDS[unit if unit == "ms" else unit[0]] for count, unit in re.findall(_LENGTH, text))
    clock = sum(float(part) * 60 ** (2 - place) for place, part in enumerate((found["clock"] or "0").split(":")))
    return sum(lengths) + (-clock if found["sign"] == "-" else clock)


def without_units(batch: Batch, units: Mapping[int, str]) -> Batch:
    """Take each unit off the cells of the column at its position. A cell with another unit stays as it is."""
    if not units:
        return batch
    return replace(
        batch, columns=[_bare(each, units[i]) if i in units else each for i, each in enumerate(batch.columns)]
    )


def _bare(column: Column, unit: str) -> Column:
    if (text := column.text) is None:
        return column
    if unit == DURATION:
        lengths = {cell: duration_seconds(cell or "") for cell in text.unique()}
        seconds = np.array([lengths[cell] for cell in text])
        numbers = seconds if column.numbers is None else np.where(np.isnan(seconds), column.numbers, seconds)
        return Column(numbers, text.set(pl.Series(~np.isnan(seconds)), None))
    pattern, text = "(?i:" + pl.escape_regex(unit) + "s?" * (len(unit) > 2) + ")", text.str.strip_chars()
    # As a dollar sign, a currency keeps the meaning of ($5) and of $-.
    text = text.str.replace(rf"^([-+−(]?)\s*{pattern}\s*([-−(\d.,])", "${1}$$${2}")
    return replace(column, text=text.str.replace(rf"(^|\d|\s)\s*{pattern}(\)?)$", "${1}${2}"))
