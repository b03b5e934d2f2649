"""Parse whole columns of text as numbers, under either decimal mark."""

import numpy as np
import polars as pl

from geomml._files.values import NO_MONEY

# Digits before the decimal mark: plain, or grouped in threes or the Indian way.
_WHOLE = r"(?:\d+|[1-9]\d{{0,2}}(?:[{0} ']\d{{3}})+|[1-9]\d?(?:[{0}]\d\d)+[{0}]\d{{3}})"
_PATTERNS = {
    decimal: rf"^[+-]?(?:{_WHOLE.format(thousands)}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?$"
    for decimal, thousands in (".,", ",.")
}
_BOUND = r"(?i)^(?:[<>=≤≥~≈]+|(?:less|more) than|over|under|above|below|up to) ?(.+)$|^(.+?) ?(?:\+|or more|or less)$"
_RANGE = r"^((?:[^0].*?|0[.,].*?)?[\d%]) ?(?:[-–—]|to) ?(\S*\d%?)$"
MAY_BE_BOUNDED = f"{_BOUND}|{_RANGE}"


def parse_numbers(cells: pl.Series) -> dict[str, np.ndarray]:
    """The cells as finite numbers under a decimal point and under a decimal comma; NaN where they are not."""
    parsed = {mark: np.full(len(cells), np.nan) for mark in ".,"}
    # An accountant's $- is zero. Normalising would make 10² into 102, so a power or a fraction sign is no number.
    cells = cells.str.replace(NO_MONEY, "0")
    has_digit = (cells.str.contains(r"\d") & ~cells.str.contains(r"[\p{No}a-df-zA-DF-Z:/]|\d-\d")).fill_null(False)
    text, percent = cells.filter(has_digit), None
    if text.is_empty():
        return parsed
    if text.str.contains(r"[^0-9.,eE+-]|-$").any():
        text = text.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])
        text = text.str.replace(r"^\((.*)\)$|^(.*\d)-$", "-${1}${2}")
        text = text.str.replace(r"^([+-]?)[$€£¥₹] ?| ?[$€£¥₹]$", "${1}")
        percent = text.str.ends_with("%").to_numpy()
        text = text.str.replace(" ?%$", "")
    for decimal, thousands in (".,", ",."):
        digits = text.str.replace_many([thousands, " ", "'", decimal], ["", "", "", "."])
        numbers = digits.cast(pl.Float64, strict=False).to_numpy()
        if percent is not None:
            numbers = np.where(percent, numbers / 100, numbers)
        usable = text.str.contains(_PATTERNS[decimal]).to_numpy() & np.isfinite(numbers)
        parsed[decimal][has_digit.to_numpy()] = np.where(usable, numbers, np.nan)
    return parsed


def parse_bounds(cells: pl.Series, mark: str = ".") -> np.ndarray:
    """Return the number of a bound such as >20, or the middle of a range, under this decimal mark if that fits."""
    ends = (cells.str.extract(_RANGE, end).fill_null(cells.str.replace(_BOUND, "${1}${2}")) for end in (1, 2))
    low, high = (np.where(np.isnan(end[mark]), np.fmin(*end.values()), end[mark]) for end in map(parse_numbers, ends))
    return np.where(low <= high, low / 2 + high / 2, np.nan)


def matches(cells: pl.Series, pattern: str) -> np.ndarray:
    return cells.str.contains(pattern).fill_null(False).to_numpy()
