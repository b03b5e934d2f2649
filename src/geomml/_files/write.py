"""Results as CSV, Parquet or `.npy`, written a batch at a time."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from geomml._core.runtime.atomic import atomic_write
from geomml._files.options import TableError, counted, listed, quoted

# What a spreadsheet would run: anything after =, and after +, - or @ a call, a link or a sum. A bare sign, word or
# number calls nothing, and an identifier such as -x0 must stay as it is for a join.
_FORMULA = r"(?s)^\s*(?:[=＝].|[-+@－＋＠].*(?:[(|!]|\w.*[-+*/^&=<>].*\w))"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
NPY_HEADER_BYTES = 9_850  # np.load refuses over 10,000
_KINDS = {"": "csv", "txt": "csv", "pq": "parquet"} | {kind: kind for kind in ("csv", "tsv", "parquet", "npy")}


def output_kind(path: Path) -> str:
    packed = path.suffix.lower() == ".gz"
    kind = _KINDS.get((path.with_suffix("") if packed else path).suffix.lower()[1:])
    if kind is None or (packed and kind in ("parquet", "npy")):
        raise TableError(f"Cannot write {path.name}. End the name in .csv, .tsv, .csv.gz, .parquet or .npy.")
    return kind


def write_csv(frames: Iterable[pl.DataFrame], file: IO[bytes], separator: str = ",") -> list[str]:
    """Returns notices."""
    changed: list[str] = []
    n_changed = 0
    for number, frame in enumerate(frames):
        names = pl.Series(frame.columns)
        columns = [names, *(column.cast(pl.String) for column in frame.select(pl.col(pl.String), pl.col(pl.Enum)))]
        for place, text in enumerate(columns):
            risky = (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)
            if risky.any():
                columns[place] = ("'" + text).zip_with(risky, text).alias(text.name)
                n_changed += int(risky.sum()) if place or not number else 0
                changed = changed or [text.filter(risky)[0]]
        safe = frame.with_columns(columns[1:])
        safe.columns = columns[0].to_list()
        file.write(safe.write_csv(include_header=number == 0, separator=separator).encode())
    return [
        f"Put a ' before {counted(n_changed, 'value')} that a spreadsheet would run as a formula, such as "
        f"{quoted(example)}. A .parquet file keeps text as it is."
        for example in changed
    ]


def write_file(frames: Iterable[pl.DataFrame], path: Path) -> list[str]:
    """Returns notices. A `.npy` file holds one array, without the identifiers in the first column, or a confidence."""
    kind = output_kind(path)
    separator = "\t" if kind == "tsv" else ","
    with atomic_write(path) as file:
        if kind == "npy":
            return _write_npy((frame[:, 1:].drop("confidence", strict=False) for frame in frames), file)
        if kind == "parquet":
            _write_parquet(frames, file)
            return []
        if path.suffix.lower() != ".gz":
            return write_csv(frames, file, separator)
        with gzip.GzipFile(path.stem, "wb", 6, file) as packed:
            return write_csv(frames, packed, separator)  # type: ignore[arg-type]


def _write_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    # polars cannot append.
    import pyarrow.parquet

    with ExitStack() as stack:
        writer = None
        for frame in frames:
            table = frame.with_columns(pl.col(pl.Enum).cast(pl.String)).to_arrow()
            writer = writer or stack.enter_context(
                pyarrow.parquet.ParquetWriter(file, table.schema, compression="zstd")
            )
            writer.write_table(table)


def _write_npy(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> list[str]:
    """NumPy pads the header so that the row count can be filled in afterwards."""
    n_rows = 0
    header: dict[str, Any] = {}
    for frame in frames:
        block = _as_array(frame)
        if not header:
            header = {"descr": np.lib.format.dtype_to_descr(block.dtype), "fortran_order": False, "shape": block.shape}
            np.lib.format.write_array_header_1_0(file, header)
        file.write(block.tobytes())
        n_rows += len(block)
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, header | {"shape": (n_rows, *block.shape[1:])})
    grouped = [name for name in block.dtype.names or () if block.dtype[name].shape]
    notice = (
        f"A field for each column would not load, so the fields are {listed(grouped)}, with an entry for each rank."
    )
    return [notice] if grouped else []


def _as_array(frame: pl.DataFrame) -> np.ndarray:
    """A matrix of numbers, a vector of predictions, or records where the columns are of both kinds."""
    if frame.columns != ["prediction"] and all(dtype.is_float() for dtype in frame.dtypes):
        return frame.to_numpy(order="c")
    columns = {
        column.name: np.array(column.dtype.categories.to_list())[column.to_physical().to_numpy()]
        if isinstance(column.dtype, pl.Enum)
        else column.to_numpy()
        for column in frame
    }
    if len(columns) == 1:
        return columns[frame.columns[0]]
    if len(str([(name, values.dtype.str) for name, values in columns.items()])) > NPY_HEADER_BYTES:
        ranked = defaultdict(list)
        for name, values in columns.items():
            ranked[re.sub(r"_\d+$", "", name)].append(values)
        columns = {name: np.column_stack(parts) for name, parts in ranked.items()}
    records = np.empty(frame.height, [(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
    for name, values in columns.items():
        records[name] = values
    return records
