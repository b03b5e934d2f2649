"""Columns from Python's own values: records, JSON, and a data frame's columns of objects."""

import datetime
import numbers
import uuid
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from geomml._files.cells import NO_VECTOR, NOT_A_VECTOR, Column, Vectors
from geomml._files.values import DATE, DURATION, EXACT_WHOLE, NESTED, NUMERIC, TEXT, VECTOR

_WITH_NAN = float | np.floating | np.datetime64 | np.timedelta64
LONGEST_BINARY = 64  # bytes that are not text can still name a class or a row


@cache
def kind_of(value_type: Any) -> str | None:
    """What a value of this type declares. None is a missing value."""
    if value_type.__name__ in ("NoneType", "NAType", "NaTType", "MaskedConstant"):
        return None
    if issubclass(value_type, datetime.timedelta | np.timedelta64):
        return DURATION
    if issubclass(value_type, datetime.date | datetime.time | np.datetime64):
        return DATE
    if issubclass(value_type, numbers.Real | np.bool_ | Decimal):
        return NUMERIC
    if issubclass(value_type, str | bytes | uuid.UUID):
        return TEXT
    if issubclass(value_type, Mapping | numbers.Complex):
        return NESTED
    if issubclass(value_type, list | tuple | set | frozenset) or hasattr(value_type, "__array__"):
        return VECTOR
    return DATE if value_type.__name__ == "Period" else TEXT


def kind_of_all(types: Iterable[type]) -> str | None:
    """Numbers count last, since NaN is how data frames mark a missing value among values of any kind."""
    kinds = set(map(kind_of, types))
    return next((kind for kind in (NESTED, VECTOR, TEXT, DATE, DURATION, NUMERIC) if kind in kinds), None)


def is_missing_value(value: Any) -> bool:
    return kind_of(value.__class__) is None or (isinstance(value, _WITH_NAN) and bool(value != value))


def column_of_array(array: np.ndarray) -> Column:
    kind = array.dtype.kind
    if kind == "f":
        is_usual = array.dtype in (np.float32, np.float64)
        return Column(array if is_usual else array.astype(np.float64))
    if kind in "biu":
        return Column.of_numbers(array.astype(array.dtype.newbyteorder("="), copy=False))
    if kind == "m":
        return Column(array / np.timedelta64(1, "s"))
    if kind == "M":
        array = array.astype("M8[s]") if np.datetime_data(array.dtype)[0] in "YMWh" else array
        return Column(text=pl.Series(array.astype(str).tolist(), dtype=pl.String).replace("NaT", None))
    return column_of(array.tolist())


def column_of(values: Sequence[Any]) -> Column:
    types = set(map(type, values))
    kinds = set(map(kind_of, types))
    if types == {float}:
        return Column(np.array(values))
    if NESTED in kinds:
        return Column.blank(len(values), Vectors(np.empty(0), np.full(len(values), NOT_A_VECTOR)))
    if VECTOR in kinds and all(map(_is_tags, values)) and any(tags := list(map(_joined_tags, values))):
        return Column(text=_strings(tags))
    if VECTOR in kinds:
        return Column.blank(len(values), _vectors(values))
    if types <= {str, type(None)}:
        return Column(text=_strings(values))
    if types == {str, float} and all(value != value for value in values if type(value) is float):
        return Column(text=_strings([value if type(value) is str else None for value in values]))
    floats, texts = np.full(len(values), np.nan), list[str | None]([None] * len(values))
    for row, value in enumerate(values):
        if is_missing_value(value):
            continue
        if kind_of(value.__class__) == NUMERIC and not _is_spelled(value):
            floats[row] = value
        elif kind_of(value.__class__) == DURATION:
            floats[row] = value / np.timedelta64(1, "s") if isinstance(value, np.timedelta64) else value.total_seconds()
        else:
            texts[row] = text_of(value)
    if not any(text is not None for text in texts):
        return Column(floats)
    return Column(None if np.isnan(floats).all() else floats, _strings(texts))


def text_of(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if type(value).__name__ == "Period":
        return str(value.start_time)
    if isinstance(value, np.datetime64):
        return column_of_array(np.array([value])).cell(0)
    if zone := getattr(tzinfo := getattr(value, "tzinfo", None), "key", getattr(tzinfo, "zone", None)):
        return f"{value}[{zone}]"
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeError:
            return value[:LONGEST_BINARY].hex()
    return str(int(value)) if isinstance(value, Decimal) else str(value)


def _is_tags(value: Any) -> bool:
    if kind_of(value.__class__) != VECTOR or not getattr(value, "ndim", 1):
        return isinstance(value, str) or is_missing_value(value)
    return all(isinstance(tag, str) or is_missing_value(tag) for tag in value)


def _joined_tags(value: Any) -> str:
    """Join a list of tags into one text. They are sorted, since their order means nothing."""
    tags = () if is_missing_value(value) else [value] if isinstance(value, str) else value
    return "; ".join(sorted(tag for tag in tags if isinstance(tag, str)))


def _is_spelled(number: Any) -> bool:
    """Booleans, and whole numbers that a float would round, keep their meaning only as text."""
    if isinstance(number, Decimal):
        return number.is_finite() and abs(number) > EXACT_WHOLE and number == number.to_integral_value()
    is_long = isinstance(number, int | np.integer) and abs(int(number)) > EXACT_WHOLE
    return is_long or isinstance(number, bool | np.bool_)


def _strings(texts: Sequence[str | None]) -> pl.Series:
    try:
        return pl.Series(list(texts), dtype=pl.String)
    except (UnicodeError, TypeError):  # half of a surrogate pair
        return pl.Series([text and text.encode(errors="replace").decode() for text in texts], dtype=pl.String)


def _vectors(values: Sequence[Any]) -> Vectors:
    parts, lengths = [np.empty(0)], np.full(len(values), NO_VECTOR)
    for row, value in enumerate(values):
        if is_missing_value(value):
            continue
        lengths[row] = NOT_A_VECTOR
        try:
            entries = np.asarray(value)
            if kind_of(value.__class__) == VECTOR and entries.dtype.kind in "biufO":
                parts.append(entries.astype(np.float64).ravel())
                lengths[row] = entries.size or NO_VECTOR
        except (ValueError, TypeError, OverflowError):
            continue
    return Vectors(np.concatenate(parts), lengths)
