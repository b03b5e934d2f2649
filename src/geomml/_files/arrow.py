"""Arrow's arrays as columns, and the files that hold them: Parquet and Feather.

polars would hold a whole row group, which can be gigabytes, while pyarrow reads a page at a time. Types that polars
lacks, or would stop at, are dealt with before it sees them.
"""

import json
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import types

from geomml._files.cells import Column, RawTable, check_width, typed_table
from geomml._files.options import TableError, batch_rows
from geomml._files.polars_columns import column_of_digits, column_of_series, open_polars
from geomml._files.python_values import column_of, column_of_array
from geomml._files.source import Source
from geomml._files.values import CATEGORICAL, DATE, DURATION, NESTED, NUMERIC, ROW_INDEX, TEXT, VECTOR

_EXTENSIONS = {"pandas.period": DATE, "pandas.interval": CATEGORICAL, "arrow.json": NESTED, "arrow.uuid": TEXT}
_ERRORS = pa.ArrowException, pl.exceptions.PolarsError
_NUMPY_UNITS = {"min": "m", "T": "m", "H": "h", "S": "s", "L": "ms", "U": "us", "N": "ns"}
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
    """Return its name, and an interval's closed side or a period's frequency. pyarrow may not know pandas' types."""
    if isinstance(field.type, pa.BaseExtensionType):
        return field.type.extension_name, getattr(field.type, "closed", getattr(field.type, "freq", ""))
    metadata = field.metadata or {}
    name = metadata.get(b"ARROW:extension:name", b"").decode()
    details = json.loads(metadata[b"ARROW:extension:metadata"]) if name in ("pandas.interval", "pandas.period") else {}
    return name, details.get("closed") or details.get("freq", "")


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
        return VECTOR if _kind(dtype.value_type) in (NUMERIC, VECTOR, TEXT, CATEGORICAL, None) else NESTED
    if types.is_null(dtype):
        return None
    if types.is_nested(dtype) or types.is_interval(dtype):
        return NESTED
    return DURATION if types.is_duration(dtype) else DATE if types.is_temporal(dtype) else TEXT


def _column(array: Any, kind: str | None, extension: tuple[str, str]) -> Column:
    if kind in (NESTED, None):
        return Column.blank(len(array))
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    dtype = array.type
    if extension[0] == "pandas.period":
        starts = _period_starts(array.fill_null(0).to_numpy(), extension[1])
        return column_of_array(np.where(array.is_null(), np.datetime64("NaT", "s"), starts))
    if types.is_floating(dtype) or (types.is_integer(dtype) and not array.null_count):
        return column_of_array(array.to_numpy(zero_copy_only=False))
    if types.is_dictionary(dtype):
        values = _column(array.dictionary, _kind(dtype.value_type), _extension(pa.field("", dtype.value_type)))
        order = values.as_text().to_list() if dtype.ordered else None
        return Column(text=values.as_text().gather(pl.Series(array.indices)), order=order)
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
        if re.search("view|extension|string|binary|dictionary", str(dtype)):
            return column_of(array.to_pylist())
        array = array.cast(_as_floats(dtype), safe=False)
    elif types.is_timestamp(dtype):
        return column_of_series(pl.Series(array.view(pa.timestamp(dtype.unit))), dtype.tz)
    elif types.is_fixed_size_binary(dtype):
        array = array.cast(pa.binary())
    return column_of_series(pl.Series(array))


def _period_starts(ordinals: np.ndarray, frequency: str) -> np.ndarray:
    """Return when each of pandas' periods starts. A frequency such as Q-MAR names the month or day that ends one."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    place = ("MONTUEWEDTHUFRISATSUN" if unit == "W" else "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC").find(end) // 3
    if unit == "W":
        return (7 * ordinals - 10 + (place + 1) % 7).astype("M8[D]")
    if months := {"Q": 3, "Y": 12, "A": 12}.get(unit):
        return (months * ordinals + place - 11).astype("M8[M]")
    if unit == "B":
        return (ordinals + (ordinals + 3) // 5 * 2).astype("M8[D]")
    return ordinals.astype(f"M8[{_NUMPY_UNITS.get(unit, unit)}]")


def _as_floats(dtype: Any) -> Any:
    return pa.large_list(_as_floats(dtype.value_type)) if _is_list(dtype) else pa.float64()


def open_arrow_file(source: Source) -> RawTable:
    is_parquet = source.format == "parquet"
    try:
        return _open_parquet(source) if is_parquet else _open_feather(source)
    except TableError as error:
        if "more than 64 bits" not in str(error):
            raise
    # polars writes 128-bit whole numbers, which only it can read.
    kind, scan = ("Parquet", pl.scan_parquet) if is_parquet else ("Feather", pl.scan_ipc)
    with source.refusing_damage(kind, *_ERRORS):
        frame = scan(source.path, glob=False, hive_partitioning=False)
        source.check_size(8 * frame.select(pl.len()).collect().item() * len(frame.collect_schema()))
        return open_polars(frame.collect(), source.name, kind)


def _open_parquet(source: Source) -> RawTable:
    import pyarrow.parquet

    def opened(file: Any) -> Any:
        # In nanoseconds, Spark's 9999-12-31 would wrap round to 1816.
        settings = {"coerce_int96_timestamp_unit": "us", "page_checksum_verification": True}
        return pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16, **settings)

    def batches(size: int) -> Iterator[Any]:
        done = 0
        with source.path.open("rb") as file:
            try:
                for batch in opened(file).iter_batches(size):
                    yield batch
                    done += batch.num_rows
            except pa.ArrowInvalid as error:
                if "Expected all lists to be of size" not in str(error):
                    raise
                # Older versions of pyarrow cannot read a null among vectors of a fixed size.
                rest = pl.scan_parquet(source.path, glob=False, hive_partitioning=False)
                for start in range(done, about.num_rows, size):
                    yield from rest.slice(start, size).collect().to_arrow().to_batches()

    with source.refusing_damage("Parquet", *_ERRORS), source.path.open("rb") as file:
        parquet = opened(file)
        schema, about = parquet.schema_arrow, parquet.metadata
        check_width(len(schema), source.name)
        cells = about.num_rows * len(schema)
        if about.num_columns != len(schema) or any(column.max_repetition_level for column in parquet.schema):
            groups = map(about.row_group, range(about.num_row_groups))
            cells = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
    return _open(source, "Parquet", schema, about.num_rows, cells, batches)


def _open_feather(source: Source) -> RawTable:
    """Both versions of Feather, and Arrow's stream format."""
    import pyarrow.feather

    start = next(source.chunks(6))

    def whole_batches(file: Any) -> Iterator[Any]:
        if start == b"ARROW1":
            reader = pa.ipc.open_file(file)
            return map(reader.get_batch, range(reader.num_record_batches))
        return iter(pyarrow.feather.read_table(file).to_batches() if start[:1] == b"F" else pa.ipc.open_stream(file))

    def batches(size: int) -> Iterator[Any]:
        with pa.OSFile(str(source.path)) as file:
            for batch in whole_batches(file):
                yield from (batch.slice(row, size) for row in range(0, batch.num_rows, size))

    with source.refusing_damage("Feather", *_ERRORS), pa.OSFile(str(source.path)) as file:
        if start == b"ARROW1":
            import pyarrow.dataset

            # This counts the rows without unpacking them.
            fragment = pyarrow.dataset.IpcFileFormat().make_fragment(file)
            schema, n_rows = fragment.physical_schema, fragment.count_rows()
        else:
            schema, n_rows = pa.schema([]), 0
            for batch in whole_batches(file):
                schema, n_rows = batch.schema, n_rows + batch.num_rows
                source.check_size(8 * n_rows * len(schema))
    width = sum(getattr(field.type, "list_size", 1) for field in schema)
    return _open(source, "Feather", schema, n_rows, n_rows * width, batches)


def _open(
    source: Source, kind: str, schema: Any, n_rows: int, cells: int, read: Callable[[int], Iterator[Any]]
) -> RawTable:
    source.check_size(8 * cells)
    with source.refusing_damage(kind, *_ERRORS, ValueError):
        # pandas saves a frame's index among its columns.
        columns, indexes = ArrowColumns(schema), (schema.pandas_metadata or {}).get("index_columns", [])
    width = max(cells // max(n_rows, 1), 300 * (VECTOR in columns.kinds))

    def batches() -> Iterator[list[Column]]:
        found = 0
        with source.refusing_damage(kind, *_ERRORS):
            for batch in read(batch_rows(width)):
                batch.validate(full=True)
                found += batch.num_rows
                yield columns.of(batch.columns)
            if found != n_rows:
                raise OSError("rows are missing")

    table = typed_table(source.name, kind, columns.names, columns.kinds, batches)
    named = [name for name in indexes if isinstance(name, str) and not name.startswith("__")]
    dated = [name for name, kind in zip(columns.names, columns.kinds, strict=True) if kind == DATE]
    table.not_features = {name: ROW_INDEX for name in named if name not in dated}
    return table
