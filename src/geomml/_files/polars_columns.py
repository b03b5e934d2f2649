"""Columns from polars' series."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from geomml._files.cells import NO_VECTOR, Column, RawTable, Vectors, typed_table
from geomml._files.options import batch_rows
from geomml._files.python_values import column_of, column_of_array, kind_of_all
from geomml._files.values import CATEGORICAL, DATE, DURATION, EXACT_WHOLE, NESTED, NUMERIC, TEXT, VECTOR

_DAYS_IN_RANGE = -719_162, 2_932_896


def open_polars(frame: pl.DataFrame, name: str, kind: str) -> RawTable:
    def batches() -> Iterator[list[Column]]:
        for part in frame.iter_slices(batch_rows(frame.width)):
            yield list(map(column_of_series, part.get_columns()))

    kinds = [
        kind_of_all(set(map(type, frame.to_series(i)))) if dtype == pl.Object else kind_of_dtype(dtype)
        for i, dtype in enumerate(frame.dtypes)
    ]
    return typed_table(name, kind, frame.columns, kinds, batches)


def kind_of_dtype(dtype: Any) -> str | None:
    if dtype.is_numeric() or dtype == pl.Boolean:
        return NUMERIC
    if dtype.is_temporal():
        return DURATION if dtype == pl.Duration else DATE
    if isinstance(dtype, pl.Categorical | pl.Enum):
        return CATEGORICAL
    if isinstance(dtype, pl.List | pl.Array):
        return VECTOR if kind_of_dtype(dtype.inner) in (NUMERIC, VECTOR, TEXT, CATEGORICAL, None) else NESTED
    if dtype in (pl.Null, pl.Object):
        return None
    return TEXT if dtype in (pl.String, pl.Binary) else NESTED


def column_of_series(series: pl.Series, zone: str | None = None) -> Column:
    """Convert a series. `zone` is for times whose source kept their zone from polars, which knows fewer zones."""
    dtype = series.dtype
    kind = kind_of_dtype(dtype)
    if kind == NUMERIC:
        return _numbers(series)
    if kind == VECTOR and not re.search("String|Binary|Categorical|Enum", str(dtype)):
        return Column.blank(len(series), _vectors(series))
    if kind == NESTED:
        return Column.blank(len(series))
    if kind in (None, VECTOR) or dtype == pl.Binary:
        return column_of(series.to_list())
    if kind == DURATION:
        return column_of_array(series.to_numpy())
    # DuckDB's infinity is the largest whole number, and polars panics at it. Dates are held to the years 1 to 9999.
    if dtype == pl.Date:
        series = series.to_physical().clip(*_DAYS_IN_RANGE).cast(pl.Date)
    elif isinstance(dtype, pl.Datetime):
        per_second = {"ms": 10**3, "us": 10**6, "ns": 10**9}[dtype.time_unit]
        first, last = 86_400 * _DAYS_IN_RANGE[0], 86_400 * _DAYS_IN_RANGE[1] + 86_399
        low, high = max(first * per_second, 1 - 2**63), min(last * per_second, 2**63 - 1)
        series, zone = series.to_physical().clip(low, high).cast(pl.Datetime(dtype.time_unit)), zone or dtype.time_zone
    text, order = series.cast(pl.String), dtype.categories.to_list() if isinstance(dtype, pl.Enum) else None
    # A time with a zone is written as its instant in UTC and the zone's name, as in RFC 9557.
    return Column(text=text + f"Z[{zone}]" if zone else text, order=order)


def _numbers(series: pl.Series) -> Column:
    dtype = series.dtype
    if dtype.is_decimal():
        return column_of_digits(series.cast(pl.String))
    if dtype.is_float() or (not series.has_nulls() and "128" not in str(dtype)):
        return column_of_array(series.to_numpy())
    text = series.cast(pl.String)
    return Column(text=text) if dtype == pl.Boolean else column_of_digits(text)


def column_of_digits(digits: pl.Series) -> Column:
    """Exact numbers that no NumPy type holds. Whole ones that a float would round stay as they are."""
    numbers = digits.cast(pl.Float64).to_numpy()
    whole = digits.str.replace(r"\.0*$", "")
    if (np.abs(numbers) >= EXACT_WHOLE).any() and not whole.str.contains(r"[.E]").any():
        return Column(text=whole)
    return Column(numbers)


def _vectors(series: pl.Series) -> Vectors:
    """A matrix or a tensor in each row is read row by row."""
    entries, present = series, series.is_not_null().to_numpy()
    owners = np.arange(len(series))
    while isinstance(entries.dtype, pl.List | pl.Array):
        lists = entries if isinstance(entries.dtype, pl.List) else entries.arr.to_list()
        sizes = lists.list.len().fill_null(0)
        owners, filled = np.repeat(owners, sizes.to_numpy()), lists.filter(sizes > 0)
        entries = filled.explode() if len(filled) else pl.Series(dtype=pl.Float64)
    lengths = np.bincount(owners, minlength=len(series))
    return Vectors(entries.cast(pl.Float64).to_numpy(), np.where(present & (lengths > 0), lengths, NO_VECTOR))
