"""Dask collections. Workers reduce their rows to statistics and, if asked, a sample. Only those travel.

Dask is imported when a collection arrives, and not before.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from geomml._core.arrays import Floats, is_dask, sums_by
from geomml._core.matrices.linear_map import LinearMap
from geomml._core.stats.labels import encode, label_array
from geomml._core.stats.moments import pair_factors
from geomml._core.stats.summary import Summary, sampling_rates
from geomml._learners.base.checks import check_has_labels, checked_labels, checked_weights, warn_if_measurements
from geomml._learners.base.inputs import check_finite

FAN_IN = 8


def checked_collection(estimator: Any, X: Any, *, reset: bool) -> Any:
    """X with whole rows in each chunk."""
    if X.ndim != 2:
        raise ValueError(f"X must be two-dimensional, but it has {X.ndim} dimensions.")
    if _is_frame(X):
        import pandas as pd

        outline = pd.DataFrame(np.empty((0, len(X.columns))), columns=X.columns)
        types = {repr(name): dtype for name, dtype in X.dtypes.items()}
    else:
        X = X.rechunk({1: -1}) if len(X.chunks[1]) > 1 else X
        outline, types = np.empty((0, int(X.shape[1]))), {"each column": X.dtype}
    for name, dtype in types.items():
        if dtype.kind not in "biuf":
            raise ValueError(f"X must hold real numbers, but the type of {name} is {dtype}.")
    validate_data(estimator, outline, reset=reset, skip_check_array=True)
    return X


def summary(X: Any, y: Any, sample_weight: Any, room: int = 0, rng: np.random.Generator | None = None) -> Summary:
    """Two passes: the labels alone for the class weights, then the rows for two pooled matrices and a sample
    of about `room` rows."""
    import dask

    check_has_labels(y)
    rows = _chunks(X)
    labels = _aligned(y, X, "y")
    weights = [None] * len(rows) if sample_weight is None else _aligned(sample_weight, X, "sample_weight")
    totals = _tree(_add_totals, list(map(dask.delayed(_chunk_totals), labels, weights))).compute()
    class_weights, sizes = np.reshape(list(totals.values()), (-1, 2)).T
    if not class_weights.any():
        raise ValueError("X has no rows, or every sample_weight is zero.")
    warn_if_measurements(list(totals), class_weights)
    positions = dask.delayed({label: code for code, label in enumerate(totals)}, traverse=False)
    factors, rates = dask.delayed(pair_factors(class_weights)), dask.delayed(sampling_rates(sizes, room))
    # Seeds rather than generators, so that a chunk that is redone draws the same rows.
    seeds = np.random.default_rng(rng).integers(1 << 62, size=len(rows)).tolist()
    parts = [
        dask.delayed(_chunk_summary)(*chunk, positions, factors, rates)
        for chunk in zip(rows, labels, weights, seeds, strict=True)
    ]
    return _tree(_merge, parts).compute()


def lazily_mapped(X: Any, linear_map: LinearMap, names: Any, output_names: np.ndarray) -> Any:
    types = list(X.dtypes) if _is_frame(X) else [X.dtype]
    dtype = np.float32 if all(each == np.float32 for each in types) else np.float64
    mapper = partial(_mapped, linear_map, names, output_names, dtype)
    if _is_frame(X):
        import pandas as pd

        return X.map_partitions(mapper, meta=pd.DataFrame(columns=output_names, dtype=dtype))
    return X.map_blocks(mapper, chunks=(X.chunks[0], (len(output_names),)), meta=np.empty((0, 0), dtype))


def _mapped(linear_map: LinearMap, names: Any, output_names: np.ndarray, dtype: type, chunk: Any) -> Any:
    rows = _as_array(chunk).astype(dtype, copy=False)
    check_finite(rows, names)
    mapped = linear_map.apply(rows)
    return type(chunk)(mapped, index=chunk.index, columns=output_names) if _is_frame(chunk) else mapped


def _is_frame(collection: Any) -> bool:
    return hasattr(collection, "columns")


def _as_array(chunk: Any) -> Any:
    return chunk.to_numpy(dtype=np.float64, na_value=np.nan) if _is_frame(chunk) else chunk


def _chunks(collection: Any) -> list[Any]:
    return list(np.ravel(collection.to_delayed()) if hasattr(collection, "chunks") else collection.to_delayed())


def _lengths(collection: Any) -> tuple[int, ...]:
    if not hasattr(collection, "chunks"):
        return tuple(collection.map_partitions(len).compute())
    known = not np.isnan(collection.chunks[0]).any()
    return tuple((collection if known else collection.copy().compute_chunk_sizes()).chunks[0])


def _aligned(values: Any, X: Any, name: str) -> list[Any]:
    """One chunk of `values` for each chunk of X."""
    import dask

    values = values if is_dask(values) else label_array(values)
    if values.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but it has {values.ndim} dimensions.")
    if is_dask(values) and _is_frame(X) and not hasattr(values, "chunks") and values.npartitions == X.npartitions:
        # Counting rows would cost a pass, so a mismatch is caught chunk by chunk.
        return _chunks(values)
    wanted = _lengths(X)
    found = _lengths(values) if is_dask(values) else (len(values),)
    if sum(wanted) != sum(found):
        raise ValueError(f"X has {sum(wanted)} rows but {name} has {sum(found)}; they must match.")
    if not is_dask(values):
        return [dask.delayed(part) for part in np.split(values, np.cumsum(wanted)[:-1])]
    if found == wanted:
        return _chunks(values)
    chunks, starts, edges = _chunks(values), np.cumsum([0, *found]), np.cumsum([0, *wanted])
    aligned = []
    for start, stop in pairwise(edges):
        first = min(int(np.searchsorted(starts, start, "right")) - 1, len(chunks) - 1)
        last = max(int(np.searchsorted(starts, stop)), first + 1)
        aligned.append(dask.delayed(_cut)(chunks[first:last], start - starts[first], stop - starts[first]))
    return aligned


def _cut(chunks: list[Any], start: int, stop: int) -> np.ndarray:
    return np.concatenate([np.asarray(chunk) for chunk in chunks])[start:stop]


def _tree(combine: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
    import dask

    while len(parts) > 1:
        parts = [dask.delayed(combine)(parts[start : start + FAN_IN]) for start in range(0, len(parts), FAN_IN)]
    return parts[0]


def _chunk_totals(labels: Any, weights: Any) -> dict[Any, Floats]:
    """Each label's weight, and its number of rows with weight."""
    if len(labels) == 0:
        return {}
    classes, codes = checked_labels(labels, len(labels))
    weights = checked_weights(weights, len(codes), may_vanish=True)
    totals = np.column_stack([sums_by(codes, weights), sums_by(codes, None if weights is None else weights > 0)])
    return dict(zip(classes.tolist(), totals, strict=True))


def _add_totals(parts: list[dict[Any, Floats]]) -> dict[Any, Floats]:
    totals: dict[Any, Floats] = {}
    for part in parts:
        for label, sums in part.items():
            totals[label] = totals.get(label, 0.0) + sums
    return totals


def _chunk_summary(
    rows: Any, labels: Any, weights: Any, seed: int, positions: dict[Any, int], factors: Floats, rates: Floats
) -> Summary | None:
    if rows.shape[0] != len(labels):
        raise ValueError(
            f"A chunk of X has {rows.shape[0]} rows, but its chunk of y has {len(labels)}. "
            "Take both from one data frame, or partition them alike."
        )
    if len(labels) == 0:
        return None
    weights = checked_weights(weights, len(labels), may_vanish=True)
    if weights is not None and not weights.any():
        return None
    classes, codes = encode(label_array(labels))
    codes = np.array([positions[label] for label in classes.tolist()])[codes]
    return Summary.of_chunk(_as_array(rows), codes, weights, factors, rates, np.random.default_rng(seed))


def _merge(parts: list[Summary | None]) -> Summary | None:
    present = [part for part in parts if part is not None]
    return Summary.of_parts(present) if present else None
