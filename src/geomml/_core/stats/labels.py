"""Class labels of any hashable kind, and connected sets of rows, as codes from 0."""

from contextlib import suppress
from typing import Any

import numpy as np

from geomml._core.arrays import Ints, to_host


def label_array(y: Any) -> np.ndarray:
    """y as an array, without turning 1 beside "1" into one label or tuples into columns."""
    if isinstance(y, list | tuple):
        kinds = set(map(type, y))
        if tuple in kinds or (len(kinds) > 1 and str in kinds):
            return np.fromiter(y, dtype=object, count=len(y))
    return to_host(y)


def encode(labels: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The distinct labels, sorted where they can be, and each row's position among them."""
    if labels.dtype.kind in "ib" or (labels.dtype.kind == "u" and labels.dtype.itemsize < 8):
        low, high = int(labels.min()), int(labels.max())
        if high - low < max(len(labels), 256):
            offsets = labels.astype(np.intp, copy=False)
            offsets = offsets - low if low else offsets
            # A sample usually holds every number in the range, which saves counting them all.
            seen = np.bincount(offsets[:: max(1, len(labels) // 5000)], minlength=high - low + 1) > 0
            seen = seen if seen.all() else np.bincount(offsets) > 0
            classes = (np.flatnonzero(seen) + low).astype(labels.dtype)
            return classes, offsets if seen.all() else (np.cumsum(seen) - 1)[offsets]
    if labels.dtype.kind in "OT":
        values = labels.tolist()
        distinct = list(dict.fromkeys(values))
        with suppress(TypeError):
            distinct = sorted(distinct)
        position = {label: code for code, label in enumerate(distinct)}
        codes = np.fromiter(map(position.__getitem__, values), dtype=np.intp, count=len(values))
        return np.fromiter(distinct, dtype=object, count=len(distinct)), codes
    # A sample usually holds every class, and looking labels up is far cheaper than sorting them.
    classes = np.unique(labels[:: max(1, len(labels) // 5000)])
    codes = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
    if (classes[codes] == labels).all():
        return classes, codes
    return np.unique(labels, return_inverse=True)


def by_first_appearance(codes: Ints) -> Ints:
    """Codes renumbered in row order, so that nothing sampled depends on how the classes are named."""
    first = np.full(int(codes.max()) + 1, len(codes))
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return np.argsort(np.argsort(first, kind="stable"))[codes]


def components(pairs: Ints, n_rows: int) -> Ints:
    """Number the sets of rows that are connected by these pairs, which have the shape (2, pairs)."""
    from scipy.sparse import coo_array, csgraph  # Every model loads this module, and most need no SciPy.

    return csgraph.connected_components(coo_array((np.ones(len(pairs[0])), pairs), (n_rows, n_rows)), directed=False)[1]


def is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas' NA refuses to be a truth value
        return True
