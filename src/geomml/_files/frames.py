"""Tell the kinds of in-memory table apart. It imports no data frame library, so that arrays need none."""

import os
from collections.abc import Mapping
from datetime import date, datetime
from types import NoneType
from typing import Any

import numpy as np

from geomml._core.arrays import is_sparse


def is_path(X: Any) -> bool:
    return isinstance(X, str | os.PathLike)


def is_pandas(X: Any, ndim: int = 2) -> bool:
    """Whether X is a pandas frame or, with `ndim=1`, a Series."""
    return hasattr(X, "iloc") and hasattr(X, "to_numpy") and X.ndim == ndim


def is_arrow(X: Any) -> bool:
    return hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema")


def has_names(X: Any) -> bool:
    """Whether X is a frame of any library, a structured array, a dict, a list of dicts or a Series."""
    if isinstance(X, np.ndarray) or is_sparse(X):
        return X.dtype.names is not None
    if isinstance(X, list | tuple):
        return bool(X) and all(isinstance(record, Mapping) for record in X)
    return isinstance(X, Mapping) or hasattr(type(X), "columns") or is_arrow(X) or is_pandas(X, 1)


def column_names(X: Any) -> list[Any] | None:
    """Return a frame's column names as they were given, or None for anything else."""
    if hasattr(X, "collect_schema"):
        return list(X.collect_schema())
    return list(X.schema.names) if is_arrow(X) else list(X.columns) if hasattr(type(X), "columns") else None


def has_times(X: Any) -> bool:
    """Whether a frame has dates, times or durations, which NumPy would turn into counts of an arbitrary unit."""
    dtypes = X.schema.types if hasattr(getattr(X, "schema", None), "types") else getattr(X, "dtypes", ())
    return any(str(dtype).lower().startswith(("date", "time", "duration")) for dtype in set(dtypes))


def index_of(X: Any) -> np.ndarray | None:
    """Return a pandas frame's row labels. Labels that a model file cannot hold become text, which `.loc` also takes."""
    if not is_pandas(X):
        return None
    labels = X.index.to_numpy(copy=True)
    return np.fromiter(map(plain_label, labels), object, len(labels)) if labels.dtype.hasobject else labels


def plain_label(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(plain_label, label))
    label = label.item() if isinstance(label, np.number | np.str_) else label
    return label if type(label) in (str, int, float, bool, NoneType, date, datetime) else str(label)
