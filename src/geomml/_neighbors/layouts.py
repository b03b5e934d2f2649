"""Rows and queries, made ready for one of the search's routes."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.deadline import check_deadline
from geomml._core.runtime.threads import share_out, single_threaded_blas
from geomml._kernels.active import kernels
from geomml._kernels.interface import BLOCK, BOXES, FAN, HEAD, SQUARED, Queries, References

SAMPLED_ROWS = 31  # for the centre and the scale
AXIS_ROWS = 256
PIECE_CELLS = 1 << 20  # about a millisecond of packing, which is also what it costs to start threads
TURNED_CELLS = 1 << 16  # projected in one call


def plain(rows: Floats) -> Floats:
    """In a form that the kernels take."""
    rows = np.ascontiguousarray(rows, np.float32 if rows.dtype == np.float32 else np.float64)
    return rows if rows.flags.aligned else rows.copy()


def inverse_lengths(rows: Floats) -> Floats:
    lengths = kernels.lengths(rows)
    return np.divide(1, lengths, out=np.zeros(len(rows)), where=lengths >= np.finfo(float).tiny)


def centre_and_scale(rows: Floats, factors: Floats | None) -> tuple[Floats, float]:
    """Medians, since one huge row would drag a mean so far that float32 could tell no other rows apart."""
    sample = _sample(rows, factors, SAMPLED_ROWS)
    sample.sort(axis=0)
    quarter = len(sample) // 4
    centre, spread = sample[len(sample) // 2].copy(), (sample[-1 - quarter] - sample[quarter]).max()
    exponent = math.frexp(spread or (sample[-1] - sample[0]).max())[1]
    # With the cosine, the scale's square must fit a float32.
    return centre, 2.0 ** -max(exponent, -1000 if factors is None else -30)


def some_queries(queries: Queries, chosen: slice | Ints, references: References) -> Queries:
    """These queries, in a form that the kernels take."""
    rows = plain(queries.rows[chosen] if isinstance(chosen, slice) else queries.rows.take(chosen, axis=0))
    return Queries(
        rows,
        None if references.factors is None else inverse_lengths(rows),
        None if queries.own_rows is None else np.ascontiguousarray(queries.own_rows[chosen], np.int64),
        None if queries.spans is None else np.ascontiguousarray(queries.spans[chosen], np.int64),
        None if queries.radii is None else np.ascontiguousarray(queries.radii[:, chosen], np.float64),
        queries.among,
    )


def laid_out(references: References, route: int) -> References:
    """The same rows, packed for a route. Any axes that they have are kept."""
    axes = _axes(references) if route == BOXES and references.axes is None else references.axes
    layout = references._replace(route=route, axes=axes)
    layout = layout._replace(packed=kernels.room_to_pack(layout))
    if route == BOXES and kernels.boxes:
        nearby_order(layout, layout.rows, partial(kernels.pack, layout))
        kernels.boxes.nest(layout)
    else:
        step = BLOCK * math.ceil(PIECE_CELLS / (BLOCK * layout.rows.shape[1]))
        _in_pieces(lambda start, stop: kernels.pack(layout, start, stop, None), layout.rows, step)
    return layout


def nearby_order(layout: References, rows: Floats, then: Callable[[int, int, Ints], None] | None = None) -> Ints:
    """An order of the rows in which each BLOCK lies close together, as does each run of FAN blocks, and so on.

    `then` gets each finished stretch of it, with its start and stop.
    """
    boxes = kernels.boxes
    assert boxes is not None
    heads, order = boxes.room_for_heads(len(rows)), np.arange(len(rows), dtype=np.int64)

    def project(start: int, stop: int) -> None:
        some = some_queries(Queries(rows), slice(start, stop), layout)
        boxes.project(layout, some.rows, some.factors, heads[start:stop])

    def finish(start: int, stop: int) -> None:
        boxes.arrange(heads, order[start:stop], BLOCK)
        if then:
            then(start, stop, order[start:stop])

    _in_pieces(project, rows, math.ceil(TURNED_CELLS / rows.shape[1]))
    stretch = BLOCK * FAN
    while stretch * FAN**2 < len(rows):
        stretch *= FAN
    boxes.arrange(heads, order, stretch)
    _in_pieces(finish, rows, stretch, PIECE_CELLS // 2 if then else PIECE_CELLS)
    return order


def _in_pieces(work: Callable[[int, int], None], rows: Floats, step: int, most_alone: int = PIECE_CELLS) -> None:
    def run(starts: Sequence[int]) -> None:
        for start in starts:
            check_deadline()
            work(start, min(start + step, len(rows)))

    share_out(run, range(0, len(rows), step), parallel=rows.size > most_alone)


def _sample(rows: Floats, factors: Floats | None, count: int) -> Floats:
    sampled = slice(None, None, len(rows) // count or 1)
    return rows[sampled].astype(np.float64) if factors is None else rows[sampled] * factors[sampled, None]


def _axes(references: References) -> Floats:
    """Principal axes, the widest first. Turning would change the other distances, so those get the columns."""
    width = references.rows.shape[1]
    sample = _sample(references.rows, references.factors, AXIS_ROWS) - references.centre
    # The farthest tenth are drawn in, so that a few wild rows do not take the leading axes.
    sizes = np.abs(sample).max(axis=1)
    sample /= np.maximum(sizes, np.sort(sizes)[len(sizes) * 9 // 10] or np.finfo(float).tiny)[:, None]
    sample -= sample.mean(axis=0)
    axes = np.zeros((width, HEAD * math.ceil(width / HEAD)), np.float32)
    if references.distance in SQUARED:
        with single_threaded_blas():
            axes[:, :width] = np.linalg.eigh(sample.T @ sample)[1][:, ::-1]
    else:
        axes[np.argsort(-np.abs(sample).sum(axis=0)), np.arange(width)] = 1
    return axes
