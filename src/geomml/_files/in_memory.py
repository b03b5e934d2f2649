"""Tables that Python holds: frames, records, dicts of columns, and arrays, which a `.npy` file also gives."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import date
from tokenize import TokenError
from typing import Any

import numpy as np
import polars as pl

from geomml._files.cells import Column, RawTable, check_width, typed_table
from geomml._files.frames import has_names, index_of, is_arrow, is_pandas
from geomml._files.options import ARRAY, FRAME, RECORDS, TableError, batch_rows
from geomml._files.polars_columns import open_polars
from geomml._files.python_values import column_of, column_of_array, kind_of, kind_of_all
from geomml._files.source import Source
from geomml._files.values import CATEGORICAL, DATE, DURATION, NUMERIC, TEXT, VECTOR, tidy

MANY_COLUMNS = 100


def records_of(X: Any, vectors: Collection[str] = ()) -> Sequence[Mapping[Any, Any]] | None:
    """X as a list of dicts, if it is one, or a dict or a pandas Series of one row. `vectors` name lists of numbers."""
    if isinstance(X, Mapping) and not hasattr(X, "toarray"):
        holds_columns = all(
            kind_of(value.__class__) == VECTOR and not (key in vectors and _is_flat(value)) for key, value in X.items()
        )
        return None if holds_columns and X else [X]
    if isinstance(X, list | tuple):
        return X if X and all(isinstance(record, Mapping) for record in X) else None
    if is_pandas(X, 1):
        return [dict(zip(X.index.tolist(), X.tolist(), strict=True))]
    return None


def _is_flat(values: Any) -> bool:
    return all(kind_of(value.__class__) in (NUMERIC, None) for value in values[:1]) and len(values) > 0


def open_records(records: Sequence[Mapping[Any, Any]]) -> RawTable:
    keys = list(dict.fromkeys(key for record in records for key in record))
    return _open_lists({key: [record.get(key) for record in records] for key in keys}, RECORDS)


def open_in_memory(X: Any) -> RawTable:
    """Open a frame of any library, records, a dict of columns or an array."""
    if not has_names(X):
        return _open_matrix(as_matrix(X))
    if (records := records_of(X)) is not None:
        return open_records(records)
    if isinstance(X, Mapping | np.ndarray):
        columns = X if isinstance(X, Mapping) else {name: X[name] for name in X.dtype.names or ()}
        return _open_lists({key: _listed(values) for key, values in columns.items()}, FRAME)
    if isinstance(X, pl.LazyFrame | pl.DataFrame):
        return open_polars(X.collect() if isinstance(X, pl.LazyFrame) else X, "X", FRAME)
    if hasattr(X, "__dask_graph__"):
        return open_in_memory(X.compute())
    if is_pandas(X):
        return _open_pandas(X)
    if is_arrow(X):
        return _open_arrow(X)
    return _open_matrix(as_matrix(X), list(map(str, X.columns)))


def _listed(values: Any) -> list[Any]:
    # NumPy's `tolist` makes whole numbers of times in nanoseconds.
    is_time = isinstance(values, np.ndarray) and values.dtype.kind in "mM"
    return values.tolist() if hasattr(values, "tolist") and not is_time else list(values)


def as_matrix(X: Any) -> np.ndarray:
    """Errors here never show X, which may be someone's record."""
    if hasattr(X, "toarray"):
        raise TableError("X is a sparse matrix, but a table is dense. Pass X.toarray(), or use an estimator.")
    if not isinstance(X, np.ndarray | list | tuple):
        from geomml._core.arrays import to_host

        X = to_host(X)
    try:
        matrix = np.ma.filled(X.astype(float), np.nan) if np.ma.is_masked(X) else np.asarray(X)
    except ValueError:
        raise TableError("The rows of X differ in length.") from None
    # These use scikit-learn's wording, which its checks look for.
    if matrix.dtype.kind == "c":
        raise TableError("Complex data not supported: X must hold real numbers or text.")
    if matrix.ndim != 2:
        raise TableError(
            f"X must be a data frame, records, or a two-dimensional array, but its shape is {matrix.shape}. "
            "Reshape your data so that each case is a row."
        )
    if 0 in matrix.shape:
        lacking = "sample" if len(matrix) == 0 else "feature"
        raise TableError(f"X has 0 {lacking}(s) (shape={matrix.shape}) while a minimum of 1 is required.")
    # NumPy would turn the numbers in a list into text.
    return np.array(X, dtype=object) if matrix.dtype.kind in "US" and isinstance(X, list | tuple) else matrix


def _open_matrix(matrix: np.ndarray, header: Sequence[str] = ()) -> RawTable:
    table = open_array("X", ARRAY, lambda: matrix, header)
    if matrix.dtype.hasobject:
        table.declared = {i: kind for i, values in enumerate(matrix.T) if (kind := kind_of_all(set(map(type, values))))}
    return table


def _open_lists(columns: dict[Any, list[Any]], kind: str) -> RawTable:
    if len(set(map(len, columns.values()))) > 1:
        raise TableError("The columns of X differ in length.")
    kinds = [kind_of_all(set(map(type, values))) for values in columns.values()]
    return typed_table("X", kind, list(columns), kinds, lambda: iter([list(map(column_of, columns.values()))]))


def _open_arrow(X: Any) -> RawTable:
    import pyarrow

    from geomml._files.arrow import ArrowColumns

    table = pyarrow.table(X)
    columns = ArrowColumns(table.schema)

    def batches() -> Iterator[list[Column]]:
        return (columns.of(batch.columns) for batch in table.to_batches(batch_rows(table.num_columns)))

    return typed_table("X", FRAME, columns.names, columns.kinds, batches)


def _open_pandas(frame: Any) -> RawTable:
    found: dict[int, tuple[Column, str | None]] = {}
    # pandas is slow to hand out very many columns one by one.
    dtypes = list(frame.dtypes) if frame.shape[1] > MANY_COLUMNS else []
    for dtype in {dtype for dtype in dtypes if isinstance(dtype, np.dtype) and dtype.kind in "biuf"}:
        positions = [i for i, own in enumerate(dtypes) if isinstance(own, np.dtype) and own == dtype]
        block = (frame if len(positions) == len(dtypes) else frame.iloc[:, positions]).to_numpy().T
        found |= {i: (column_of_array(values), NUMERIC) for i, values in zip(positions, block, strict=True)}
    others = [i for i in range(frame.shape[1]) if i not in found]
    columns_left = (frame.iloc[:, others] if found else frame).items()
    found |= {i: _from_pandas(series) for i, (_, series) in zip(others, columns_left, strict=True)}
    pairs = [found[i] for i in range(frame.shape[1])]
    kinds, columns = [kind for _, kind in pairs], [column for column, _ in pairs]
    table = typed_table("X", FRAME, list(frame.columns), kinds, lambda: iter([columns]))
    table.index = index_of(frame)
    return table


def with_index_dates(X: Any, wanted: Collection[str] | None = None) -> Any:
    """Return a pandas frame with the levels of its index that hold dates, or those that are `wanted`, as last columns.

    Each is named as `reset_index` would name it. One row, as a Series, gets its name as the wanted date that it lacks.
    """
    if is_pandas(X, 1) and isinstance(X.name, date) and (absent := [name for name in wanted or () if name not in X]):
        return X.to_dict() | {absent[-1]: X.name}
    for level in range(X.index.nlevels) if is_pandas(X) and (wanted is None or len(wanted)) else ():
        index = X.index.get_level_values(level)
        index = index.to_timestamp() if hasattr(index, "to_timestamp") else index
        name = tidy(str(index.name or (f"level_{level}" if X.index.nlevels > 1 else "index")))
        is_wanted = name not in X.columns and (wanted is None or name in wanted)
        if is_wanted and index.inferred_type in ("datetime64", "datetime", "date"):
            X = X.assign(**{name: index})
    return X


def _from_pandas(series: Any) -> tuple[Column, str | None]:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return column_of_array(series.to_numpy()), NUMERIC
    if dtype.name == "category":
        codes = pl.Series(series.array.codes.astype(np.int64))
        names = column_of(dtype.categories.tolist()).as_text()
        order = names.to_list() if dtype.ordered else None
        return Column(text=names.gather(codes.set(codes < 0, None)), order=order), CATEGORICAL
    if hasattr(dtype, "pyarrow_dtype") or hasattr(dtype, "tz") or dtype.name.startswith("period"):
        import pyarrow

        from geomml._files.arrow import ArrowColumns

        table = pyarrow.table({"": series}).combine_chunks()
        columns = ArrowColumns(table.schema)
        return columns.of(column.combine_chunks() for column in table.columns)[0], columns.kinds[0]
    if dtype.name in ("str", "string") and getattr(dtype, "storage", "") == "pyarrow":
        # Arrow holds these strings already, and polars takes them over without making a Python object of each.
        text = pl.Series(series.array.__arrow_array__())
        return Column(text=text), TEXT if text.null_count() < len(text) else None
    if dtype.kind in "mM":
        return column_of_array(series.to_numpy()), DATE if dtype.kind == "M" else DURATION
    values = series.array.to_numpy(dtype=object).tolist()
    kind = CATEGORICAL if dtype.name.startswith("interval") else kind_of_all(set(map(type, values)))
    return column_of(values), kind


def open_npy(source: Source) -> RawTable:
    def mapped() -> np.ndarray:
        try:
            return np.load(source.path, mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError, SyntaxError, TokenError, OverflowError) as error:
            raise TableError(f"{source.name} is not a whole .npy array of numbers or text ({error}).") from None

    array = mapped()
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufUS" or 0 in array.shape[1:]:
        raise TableError(
            f"{source.name} must hold rows of real numbers, but it has shape {array.shape} and type {array.dtype}."
        )
    source.check_size(array.size * 8)
    # A new map for each batch lets the pages of the last one go.
    return open_array(source.name, ".npy", mapped)


def open_array(name: str, kind: str, array: Callable[[], np.ndarray], header: Sequence[str] = ()) -> RawTable:
    shape, is_numeric = array().shape, array().dtype.kind in "biuf"
    width = shape[1] if len(shape) == 2 else 1
    check_width(width, name)

    def batches() -> Iterator[list[Column]]:
        for start in range(0, shape[0], size := batch_rows(width)):
            block = np.array(array()[start : start + size].reshape(-1, width).T, order="C")
            yield list(map(column_of_array, block))

    table = typed_table(name, kind, header or [""] * width, [NUMERIC if is_numeric else None] * width, batches)
    table.has_header = bool(header)
    return table
