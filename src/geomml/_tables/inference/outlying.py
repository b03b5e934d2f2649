"""A few values far from all the others in their column, such as 9999 for "not measured".

One such value would become the column's whole spread, and the column would count for nothing.
"""

import re
from collections.abc import Callable, Iterator

import numpy as np

from geomml._files.options import BATCH_CELLS, ReadOptions, counted, option, quoted
from geomml._tables.inference.labels import named_columns
from geomml._tables.schemas import Schema

GAP = 10  # times the range of the other values
LEAST_ROWS = 30
MOST_SHARE, MOST_SHARE_OF_NINES = 0.01, 0.25


def bounds_by_name(
    numeric: np.ndarray, codes: np.ndarray, schema: Schema, options: ReadOptions
) -> dict[str, list[float]]:
    """Return the bounds of each column that has outlying values, unless the user declared it numeric."""
    kept = set(map(str.casefold, named_columns(options.numeric, schema.columns)))
    kept |= set(map(str.casefold, schema.bounds))  # A place has bounds already, and may lie far from the others.
    found = {schema.numeric[column]: ends for column, ends in _find_bounds(numeric, codes).items()}
    return {name: ends for name, ends in found.items() if not kept & {name.casefold(), name.casefold().split("[")[0]}}


def _find_bounds(numeric: np.ndarray, codes: np.ndarray) -> dict[int, list[float]]:
    """For each column with outlying values, the bounds of those that count. `codes` are the rows' classes."""
    bounds = {}
    with np.errstate(over="ignore", invalid="ignore"):
        for column, low, high in _with_wide_gaps(numeric):
            values = numeric[:, column]
            outlying, rest = (values < low) | (values > high), values[(values >= low) & (values <= high)]
            if _are_few(values[outlying], len(rest)) and _has_spread(rest) and not _mark_a_class(outlying, codes):
                # Rounded, so that a model without its rows does not give away the lowest and the highest.
                reach, step = GAP * (high - low), 10 ** np.floor(np.log10(high - low))
                low, high = float(np.ceil((low - reach) / step) * step), float(np.floor((high + reach) / step) * step)
                if high > low and not ((values[outlying] >= low) & (values[outlying] <= high)).any():
                    bounds[column] = [low, high]
    return bounds


def _with_wide_gaps(numeric: np.ndarray) -> Iterator[tuple[int, float, float]]:
    """Columns with a wide gap in an outer quarter, and the range of the values within the gaps."""
    if len(numeric) < LEAST_ROWS:
        return
    # Sorting is saved where the middle half of a sample already spans a tenth of the column.
    sample = np.sort(numeric[:: 1 + len(numeric) // 1000], axis=0)
    count = (~np.isnan(sample)).sum(axis=0)
    first, third = (np.take_along_axis(sample, (count * k // 4)[None], axis=0)[0] for k in (1, 3))
    spans = np.fmax.reduce(numeric, axis=0) - np.fmin.reduce(numeric, axis=0)
    suspects = np.flatnonzero(~(spans <= GAP * (third - first)))
    for start in range(0, len(suspects), step := max(1, BATCH_CELLS // len(numeric))):
        columns = suspects[start : start + step]
        ordered = np.sort(numeric.T[columns], axis=1).astype(np.float64, copy=False)
        count, rank = (~np.isnan(ordered)).sum(axis=1, keepdims=True), np.arange(len(numeric) - 1)
        lower, upper = count // 4, count - 1 - count // 4
        below, above, gaps = ordered[:, :-1], ordered[:, 1:], np.diff(ordered, axis=1)
        reach = below - np.take_along_axis(ordered, lower, axis=1)
        at_top = (gaps > GAP * reach) & (reach > 0) & (rank >= upper)
        reach = np.take_along_axis(ordered, upper, axis=1) - above
        at_bottom = (gaps > GAP * reach) & (reach > 0) & (rank < lower)
        for row in np.flatnonzero((at_top | at_bottom).any(axis=1) & (count[:, 0] >= LEAST_ROWS)):
            tops, bottoms = np.flatnonzero(at_top[row]), np.flatnonzero(at_bottom[row]) + 1
            low, high = bottoms.max(initial=0), tops.min(initial=count[row, 0] - 1)
            yield int(columns[row]), float(ordered[row, low]), float(ordered[row, high])


def _are_few(outlying: np.ndarray, n_others: int) -> bool:
    are_nines = len(distinct := np.unique(outlying)) <= 3 and all(map(_is_nines, distinct))
    return len(outlying) <= max(3, (MOST_SHARE_OF_NINES if are_nines else MOST_SHARE) * (n_others + len(outlying)))


def _is_nines(value: float) -> bool:
    return re.fullmatch(r"-?99+(\.9+)?", f"{value:.12g}") is not None


def missing_mark_notices(values: np.ndarray, label: str) -> list[str]:
    """Report a label's lowest or highest value if it looks like a missing-value code, such as -200."""
    distinct, counts = np.unique(values, return_counts=True)
    notices = []
    for end, rest in ((0, distinct[1:]), (-1, distinct[:-1])) if len(distinct) > 5 else ():
        value, gap = distinct[end], abs(distinct[end] - rest[end])
        is_apart = gap > np.ptp(rest) or (value < 0 <= rest[0] and gap > 10 * np.median(np.diff(rest)))
        if value and is_apart and (counts[end] >= 3 or _is_nines(value)):
            notices.append(
                f"{quoted(label)} is {value:.12g} in {counted(counts[end], 'row')}, far from its other values. "
                f"If that means missing, leave those rows out, as {option('missing', format(value, '.12g'))} does."
            )
    return notices


def _has_spread(values: np.ndarray) -> bool:
    """In a column that is nearly all zeros, a few small counts say nothing of how large one can be."""
    return bool(np.count_nonzero(values != np.median(values)) >= 0.2 * len(values))


def _mark_a_class(outlying: np.ndarray, codes: np.ndarray) -> bool:
    """Whether most of a class's rows are outlying here, so that these values are what sets it apart."""
    sizes = np.bincount(codes)
    counts = np.bincount(codes[outlying], minlength=len(sizes))
    return bool(((counts >= 3) & (counts > sizes / 2)).any())


def blank_outlying_values(numeric: np.ndarray, schema: Schema, place: Callable[[int], str]) -> list[str]:
    """Makes the values beyond the schema's bounds NaN, and returns a notice if there are any."""
    cells: list[tuple[int, str, float]] = []
    total = 0
    for column, name in enumerate(schema.numeric if schema.bounds else ()):
        if name in schema.bounds:
            (low, high), values = schema.bounds[name], numeric[:, column]
            rows = np.flatnonzero((values < low) | (values > high))
            cells += [(row, name, float(values[row])) for row in rows[:6].tolist()]
            values[rows], total = np.nan, total + len(rows)
    if not cells:
        return []
    cells = sorted(cells, key=lambda cell: cell[0])[:6]
    shown = "; ".join(f"{value:.12g} in {place(row)}, column {quoted(name)}" for row, name, value in cells)
    more = f"; and {total - len(cells):,} more" if total > len(cells) else ""
    return [
        f"Treated {counted(total, 'extreme value')} as missing, far from all others in the column: {shown}{more}. "
        f"{option('missing', format(cells[0][2], '.12g'))} says so outright, and fitting with "
        f"{option('numeric', quoted(cells[0][1]))} keeps them."
    ]
