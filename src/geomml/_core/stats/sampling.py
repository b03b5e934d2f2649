"""Samples of rows and of pairs."""

import numpy as np

from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.stats.distinct import row_keys


def stratified_sample(codes: Ints, size: int, rng: np.random.Generator, floor: int = 1) -> Ints:
    """About `size` sorted row numbers. Classes keep their shares, and at least `floor` rows if they have them."""
    if len(codes) <= size:
        return np.arange(len(codes))
    counts = np.bincount(codes)
    floor = min(floor, size // int(np.count_nonzero(counts)))
    shuffled = rng.permutation(len(codes))
    shuffled = shuffled[np.argsort(codes[shuffled].astype(np.min_scalar_type(len(counts))), kind="stable")]
    place = np.arange(len(codes)) - np.repeat(np.cumsum(counts) - counts, counts)
    # Taking rows in order of how far through their class they stand keeps the shares.
    progress = np.where(place < floor, -1.0, (place + rng.random(len(codes))) / np.repeat(counts, counts))
    return np.sort(shuffled[np.argpartition(progress, size)[:size]])


def distinct_by_class(rows: Floats, codes: Ints, weights: Floats | None = None) -> tuple[Ints, Floats | None]:
    """Row numbers sorted by class, without a class's exact repeats, and their weights unless all are equal.

    A row takes on the weight of its repeats.
    """
    _, first, inverse = np.unique(row_keys(rows) + codes.astype(np.uint64), return_index=True, return_inverse=True)
    totals = sums_by(first[inverse], weights, len(codes))
    kept = np.flatnonzero(totals)
    kept = kept[np.argsort(codes[kept], kind="stable")]
    return kept, totals[kept] if np.ptp(totals[kept]) else None


def sample_pairs(codes: Ints, count: int, rng: np.random.Generator, *, similar: bool) -> Ints:
    """`count` distinct pairs of one kind, drawn evenly, or all of them if there are no more. Shape (m, 2)."""
    order = np.argsort(codes, kind="stable")
    class_ends = np.cumsum(np.bincount(codes))[codes[order]]
    # Pairs are numbered without being listed: each row pairs with a run of the rows after it.
    first = np.arange(1, len(codes) + 1) if similar else class_ends
    partners = (class_ends if similar else len(codes)) - first
    ends = np.cumsum(partners)
    total = int(ends[-1])
    numbers = np.arange(total) if total <= count else np.sort(rng.choice(total, count, replace=False))
    left = np.searchsorted(ends, numbers, side="right")
    return np.column_stack([order[left], order[first[left] + numbers - (ends - partners)[left]]])
