"""Equal rows merged, in an order that depends neither on the rows' own order nor on the columns' units."""

from collections.abc import Sequence

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks


def row_keys(X: Floats, dtype: type = np.float64) -> np.ndarray:
    """A 64-bit hash of each row as `dtype`. Among a million rows, two share one once in 40 million tables."""
    odd = np.random.default_rng(0).integers(1 << 63, size=X.shape[1], dtype=np.uint64) * np.uint64(2) + np.uint64(1)
    keys = np.empty(len(X), np.uint64)
    for block in row_blocks(len(X), X.shape[1], 1 << 16):
        with np.errstate(over="ignore"):
            # Adding zero makes -0.0 the same as 0.0.
            bits = np.ascontiguousarray(X[block].astype(dtype, copy=False) + np.float64(0)).view(np.uint64)
        bits ^= bits >> np.uint64(32)
        bits *= odd
        bits ^= bits >> np.uint64(29)
        keys[block] = bits.sum(axis=1)
    return keys


def distinct_rows(
    X: Floats, live: np.ndarray | None = None, codes: Ints | None = None, sizes: Sequence[int] = ()
) -> tuple[Ints, Ints]:
    """One row's number for each distinct row, and each row's position among those.

    They stand in the order of a random projection, in which only `live` rows set the columns' ranges. `codes` are more
    columns, of `sizes` categories each. A gap, which is NaN or a negative code, is projected as its column's mean.
    """
    known = ~np.isnan(X) if np.isnan(X.min(initial=0)) else None
    marked = X if known is None else np.where(known, X, np.inf)
    keys = row_keys(np.c_[marked, codes] if sizes else marked)
    if known is not None:
        X = np.where(known, X, X.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1))
    counted = X if live is None or live.all() else X[live]
    low, high = counted.min(axis=0) / np.float64(2), counted.max(axis=0) / np.float64(2)
    direction, *by_category = map(np.random.default_rng(0).standard_normal, [X.shape[1], *sizes])
    projection = np.empty(len(X))
    for block in row_blocks(len(X), X.shape[1], 1 << 16):
        projection[block] = (X[block] / np.float64(2) - low) / np.where(high > low, high - low, np.inf) @ direction
    for column, amounts in zip(() if codes is None else codes.T, by_category, strict=True):
        if (known := column >= 0).any():
            projection += np.where(known, amounts[np.maximum(column, 0)], amounts[column[known]].mean())
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(projection[first], kind="stable")
    return first[order], np.argsort(order)[inverse]


def repeated_rows(X: Floats) -> np.ndarray:
    """Whether each row equals an earlier one."""
    return np.bincount(np.unique(row_keys(X), return_index=True)[1], minlength=len(X)) == 0


def merged_labels(points: Ints, targets: np.ndarray, weights: Floats) -> tuple[Ints, Ints]:
    """For rows with weight: one row's number for each distinct point and target, and each row's among those.

    A row of weight zero belongs to the one after the last.
    """
    live = np.flatnonzero(weights)
    live = live[np.lexsort((targets[live], points[live]))]
    starts = np.append(True, (np.diff(points[live]) != 0) | (np.diff(targets[live]) != 0))
    owner = np.full(len(points), np.count_nonzero(starts))
    owner[live] = np.cumsum(starts) - 1
    return live[starts], owner
