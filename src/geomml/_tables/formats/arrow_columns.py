"""Columns from Arrow's arrays. Types that polars lacks, or would stop at, are dealt with before it sees them."""

import json
import uuid
from collections.abc import Iterable
from typing import Any

import polars as pl
import pyarrow as pa
from pyarrow import types

from geomml._tables.cells import Column
from geomml._tables.formats.polars_columns import column_of_digits, column_of_series
from geomml._tables.formats.python_values import column_of, column_of_array
from geomml._tables.values import CATEGORICAL, DATE, NESTED, NUMERIC, TEXT, VECTOR

_EXTENSIONS = {"pandas.period": DATE, "pandas.interval": CATEGORICAL, "arrow.json": NESTED, "arrow.uuid": TEXT}
_BRACKETS = {"right": ("(", "]"), "left": ("[", ")"), "both": ("[", "]"), "neither": ("(", ")")}


class ArrowColumns:
    """Reads batches of one schema."""

    def __init__(self, schema: Any) -> None:
        self.names: list[str] = schema.names
        self._extensions = [_extension(field) for field in schema]
        self.kinds = [
            _EXTENSIONS.get(name) or _kind(field.type)
            for field, (name, _) in zip(schema, self._extensions, strict=True)
        ]

    def of(self, arrays: Iterable[Any]) -> list[Column]:
        return [_column(*each) for each in zip(arrays, self.kinds, self._extensions, strict=True)]


def _extension(field: Any) -> tuple[str, str]:
    """Its name and, for an interval, its closed side. pyarrow knows pandas' types only once pandas is loaded."""
    if isinstance(field.type, pa.BaseExtensionType):
        return field.type.extension_name, getattr(field.type, "closed", "")
    metadata = field.metadata or {}
    name = metadata.get(b"ARROW:extension:name", b"").decode()
    return name, json.loads(metadata[b"ARROW:extension:metadata"])["closed"] if name == "pandas.interval" else ""


def _is_list(dtype: Any) -> bool:
    return hasattr(dtype, "value_field") and not types.is_map(dtype)


def _kind(dtype: Any) -> str | None:
    if types.is_integer(dtype) or types.is_floating(dtype) or types.is_decimal(dtype) or types.is_boolean(dtype):
        return NUMERIC
    if isinstance(dtype, pa.BaseExtensionType):
        return _EXTENSIONS.get(dtype.extension_name) or _kind(dtype.storage_type)
    if types.is_dictionary(dtype):
        return CATEGORICAL
    if types.is_run_end_encoded(dtype):
        return _kind(dtype.value_type)
    if _is_list(dtype):
        return VECTOR if _kind(dtype.value_type) in (NUMERIC, VECTOR, None) else NESTED
    if types.is_null(dtype):
        return None
    if types.is_nested(dtype) or types.is_interval(dtype):
        return NESTED
    return DATE if types.is_temporal(dtype) else TEXT


def _column(array: Any, kind: str | None, extension: tuple[str, str]) -> Column:
    if kind in (NESTED, None):
        return Column.blank(len(array))
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    dtype = array.type
    if types.is_floating(dtype) or (types.is_integer(dtype) and not array.null_count):
        return column_of_array(array.to_numpy(zero_copy_only=False))
    if types.is_dictionary(dtype):
        values = _column(array.dictionary, _kind(dtype.value_type), _extension(pa.field("", dtype.value_type)))
        return Column(text=values.as_text().gather(pl.Series(array.indices)))
    if types.is_run_end_encoded(dtype):
        return _column(pa.array(array.to_pylist(), dtype.value_type), kind, extension)
    if extension[0] == "pandas.interval":
        start, end = _BRACKETS[extension[1]]
        return column_of([ends and f"{start}{ends['left']}, {ends['right']}{end}" for ends in array.to_pylist()])
    if extension[0] == "arrow.uuid":
        return column_of([value and uuid.UUID(bytes=value) for value in array.to_pylist()])
    if types.is_decimal(dtype):
        return column_of_digits(pl.Series(array.cast(pa.string())))
    if kind == VECTOR:
        if "view" in str(dtype) or "extension" in str(dtype):
            return column_of(array.to_pylist())
        array = array.cast(_as_floats(dtype), safe=False)
    elif types.is_timestamp(dtype):
        array = array.view(pa.timestamp(dtype.unit))
    elif types.is_fixed_size_binary(dtype):
        array = array.cast(pa.binary())
    return column_of_series(pl.Series(array))


def _as_floats(dtype: Any) -> Any:
    return pa.large_list(_as_floats(dtype.value_type)) if _is_list(dtype) else pa.float64()
