"""A shortcut for a few records of plain values, which a service sends one at a time.

It gives what the usual route gives, and leaves to that route any value that would need a second look.
"""

import datetime
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from geomml._files.frames import is_pandas
from geomml._files.python_values import is_missing_value, text_of
from geomml._files.values import looks_missing
from geomml._tables.features import MISSING, Features
from geomml._tables.inference.blocks import numeric_marks
from geomml._tables.schemas import Coder, Schema

MOST_RECORDS = 200
_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,14})")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]{0,14})\.[0-9]+")
_NUMBERS = (float, int, np.floating, np.integer, np.bool_)


class _NotPlain(Exception):
    pass


def frame_records(X: Any, schema: Schema) -> list[dict[str, Any]] | None:
    """The features of a small pandas or polars frame, as records."""
    is_polars = isinstance(X, pl.DataFrame)
    if not (is_polars or is_pandas(X)):
        return None
    if not 0 < X.shape[0] * X.shape[1] <= 10 * MOST_RECORDS:
        return None
    names, needed = list(X.columns), schema.as_given(schema.feature_names)
    if len(set(names)) < len(names) or not set(names).issuperset(needed):
        return None
    if is_polars:
        columns = X[[*needed, *(name for name in schema.constants if name in names)]]
        # Python cannot hold every date that polars can.
        return None if any(dtype.is_temporal() for dtype in columns.dtypes) else columns.to_dicts()
    return [dict(zip(names, row, strict=True)) for row in X.astype(object).to_numpy().tolist()]


def plain_features(records: Sequence[Mapping[Any, Any]], schema: Schema) -> Features | None:
    """None if the usual route is needed."""
    if len(records) > MOST_RECORDS:
        return None
    try:
        rows = [_with_entries(record, schema) for record in records] if schema.vectors else records
        numeric = np.array([[_number(row[name], schema) for name in schema.numeric] for row in rows], np.float64)
        columns = list(zip(schema.categorical, schema.coders, strict=True))
        codes = [[_code(row[name], coder) for name, coder in columns] for row in rows]
        cells = {name: [_text(row[name]) for row in rows] for name in (*schema.dates, *schema.text)}
    except (_NotPlain, KeyError, OverflowError):
        return None
    for mark in numeric_marks(schema.missing or ()):
        numeric[numeric == mark] = np.nan
    return None if np.isinf(numeric).any() else schema.with_dates_and_text(numeric, np.array(codes, np.int32), cells)


def _with_entries(record: Mapping[Any, Any], schema: Schema) -> dict[Any, Any]:
    entries = dict(record)
    for name, length in schema.vectors.items():
        vector = record[name].tolist() if isinstance(record[name], np.ndarray) else record[name]
        if not isinstance(vector, list | tuple) or len(vector) != length:
            raise _NotPlain
        entries.update((f"{name}[{i}]", entry) for i, entry in enumerate(vector))
    return entries


def _number(value: Any, schema: Schema) -> float:
    if isinstance(value, _NUMBERS) and not isinstance(value, np.timedelta64):
        return float(value)
    if isinstance(value, str):
        text = value.strip()
        if looks_missing(text):
            return math.nan
        if _WHOLE.fullmatch(text) or (schema.decimal == "." and _FRACTION.fullmatch(text)):
            return float(text)
    elif is_missing_value(value):
        return math.nan
    elif isinstance(value, datetime.timedelta):
        return value.total_seconds()
    raise _NotPlain


def _code(value: Any, coder: Coder) -> int:
    if type(value) is str:
        return coder.code(value)
    if is_missing_value(value):
        return MISSING
    if isinstance(value, str | int | np.integer | np.bool_):
        return coder.code(text_of(value))
    raise _NotPlain


def _text(value: Any) -> str | None:
    if is_missing_value(value):
        return None
    if isinstance(value, str | datetime.date | datetime.time):
        return text_of(value)
    raise _NotPlain
