"""Parquet and Feather. polars would hold a whole row group, which can be gigabytes; pyarrow reads a page at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
import pyarrow as pa

from geomml._tables.cells import Column, RawTable, check_width, typed_table
from geomml._tables.formats.arrow_columns import ArrowColumns
from geomml._tables.formats.polars_columns import open_polars
from geomml._tables.formats.source import Source
from geomml._tables.options import TableError, batch_rows
from geomml._tables.values import VECTOR


def open_arrow_file(source: Source) -> RawTable:
    is_parquet = source.format == "parquet"
    try:
        return _open_parquet(source) if is_parquet else _open_feather(source)
    except TableError as error:
        if "more than 64 bits" not in str(error):
            raise
    # polars writes 128-bit whole numbers, which only it can read.
    kind, scan = ("Parquet", pl.scan_parquet) if is_parquet else ("Feather", pl.scan_ipc)
    with _reading(source, kind):
        frame = scan(source.path, glob=False, hive_partitioning=False)
        source.check_size(8 * frame.select(pl.len()).collect().item() * len(frame.collect_schema()))
        return open_polars(frame.collect(), source.name, kind)


def _open_parquet(source: Source) -> RawTable:
    import pyarrow.parquet

    def opened(file: Any) -> Any:
        return pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True)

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

    with _reading(source, "Parquet"), source.path.open("rb") as file:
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

    with _reading(source, "Feather"), pa.OSFile(str(source.path)) as file:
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
    with _reading(source, kind):
        columns = ArrowColumns(schema)
    width = max(cells // max(n_rows, 1), 300 * (VECTOR in columns.kinds))

    def batches() -> Iterator[list[Column]]:
        found = 0
        with _reading(source, kind):
            for batch in read(batch_rows(width)):
                batch.validate(full=True)
                found += batch.num_rows
                yield columns.of(batch.columns)
            if found != n_rows:
                raise OSError("rows are missing")

    return typed_table(source.name, kind, columns.names, columns.kinds, batches)


@contextmanager
def _reading(source: Source, kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        raise TableError(f"{source.name} is a damaged {kind} file ({cause}). Write it again.") from None
