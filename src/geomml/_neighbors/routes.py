"""Which route a search takes: a scan in floats, a scan in 8 bits, or a descent among boxes.

How well the last two do depends on the rows, so each is tried on a sample first. The kernels count their work, and
the counts are priced in processor cycles. No clock is read, so the same calls always take the same routes.
"""

import math

import numpy as np

from geomml._kernels.active import kernels
from geomml._kernels.interface import (
    BLOCK,
    BOXES,
    BYTE_SCAN,
    FLOAT_SCAN,
    MOST_BOXED_WIDTH,
    MOST_BYTE_WIDTH,
    SQUARED,
    Effort,
    Queries,
    References,
)
from geomml._neighbors.layouts import laid_out, some_queries

TRIAL_ROWS, TRIAL_QUERIES = 1024, 12
TRIAL_SHARE = 1 / 14  # of the search's own cost, which is the most that a trial may waste
CLEAR_GAIN = 0.85  # the prices are rough, so a route is left only for one that costs under this share of it
FIRST_REVIEW = 4e6  # cycles. Less work than this is not worth a trial.
LARGE_CALL = 500  # queries, for which the route in use is always checked
READING = 4  # however few its queries, a scan reads all the rows, at the cost of screening this many
LEAST_BYTE_WIDTH = 12


class Router:
    """Keeps one layout of the rows, and replaces it when the queries so far would have paid for a better one."""

    def __init__(self, references: References) -> None:
        self.references, self.layout = references, None  # type: References, References | None
        self._spent, self._next_review = 0.0, FIRST_REVIEW

    def prepare(self) -> None:
        """Lay the rows out for the scan that suits queries like themselves."""
        rows, k = self.references.rows, 10
        route = FLOAT_SCAN
        if BYTE_SCAN in _open_routes(self.references):
            own = Queries(rows, own_rows=np.arange(len(rows)))
            in_bytes = _cost(self.references, BYTE_SCAN, self._trial(BYTE_SCAN, own, k, TRIAL_ROWS)[1], LARGE_CALL)
            if in_bytes < CLEAR_GAIN * _scan_cost(self.references, k, LARGE_CALL):
                route = BYTE_SCAN
        self.layout = laid_out(self.references, route)

    def layout_for(self, queries: Queries, k: int) -> References:
        count, layout = len(queries.rows), self.layout
        scan = _scan_cost(self.references, k, count)
        due = self._spent + scan >= self._next_review
        if count and (due or (count >= LARGE_CALL and layout is not None and layout.route != FLOAT_SCAN)):
            if due:
                self._next_review = 2 * (self._spent + scan)
            self.layout = layout = self._review(layout, queries, k, due)
        elif layout is None:
            self.layout = layout = laid_out(self.references, FLOAT_SCAN)
        self._spent += scan
        return layout

    def _review(self, layout: References | None, queries: Queries, k: int, due: bool) -> References:
        references, count = self.references, len(queries.rows)
        best = scan = _scan_cost(references, k, count)
        if layout is not None and layout.route != FLOAT_SCAN:
            best = _cost(references, layout.route, _effort(layout, queries, k, 1), count)
            if best <= scan and not due:
                return layout
        # What earlier calls cost on this route gives leave to spend a little on a better one.
        past = self._spent * min(best / scan, 1)
        route, made = FLOAT_SCAN if layout is None else layout.route, layout
        owed = 0 if layout else _building_cost(references, FLOAT_SCAN, len(references.rows))
        for other in _open_routes(references):
            if other == route or (layout and other == layout.route):
                continue
            building, tried, cost = _building_cost(references, other, len(references.rows)), None, scan
            if building > best + owed + past / 10:
                continue
            if other != FLOAT_SCAN:
                if not (size := _affordable_rows(references, other, TRIAL_SHARE * (best + past))):
                    continue
                tried, effort = self._trial(other, queries, k, size)
                cost = _cost(references, other, effort, count)
                building *= tried.rows is not references.rows
            if cost < CLEAR_GAIN * best and cost + building < best + owed + past / 10:
                route, made, best, owed = other, tried, cost, building
        if made is not None and made.rows is references.rows:
            return made
        return laid_out(references._replace(axes=made and made.axes), route)

    def _trial(self, route: int, queries: Queries, k: int, size: int) -> tuple[References, Effort]:
        """A layout of about `size` evenly drawn rows, and what a query would take among them all."""
        references = self.references
        stride = math.ceil(len(references.rows) / size)
        if stride > 1:
            factors = None if references.factors is None else references.factors[::stride].copy()
            references = references._replace(rows=references.rows[::stride].copy(), factors=factors)
        layout = laid_out(references, route)
        return layout, _effort(layout, queries, k, stride)


def _open_routes(references: References) -> list[int]:
    count, width = references.rows.shape
    routes = [FLOAT_SCAN]
    if count < TRIAL_ROWS:
        return routes
    if kernels.byte_speed_up and references.distance in SQUARED and LEAST_BYTE_WIDTH <= width <= MOST_BYTE_WIDTH:
        routes.append(BYTE_SCAN)
    if kernels.boxes and width <= MOST_BOXED_WIDTH:
        routes.append(BOXES)
    return routes


def _effort(layout: References, queries: Queries, k: int, stride: int) -> Effort:
    """The mean for a few of the queries, where each row of the layout stands for `stride`."""
    few = some_queries(queries, slice(None, None, math.ceil(len(queries.rows) / TRIAL_QUERIES)), layout)
    if stride > 1:
        few = few._replace(
            own_rows=None if few.own_rows is None else few.own_rows // stride,
            spans=None if few.spans is None else -(-few.spans // stride),
            among=None if few.among is None else few.among[::stride].copy(),
        )
    fewer = math.ceil(k / stride)
    screened, measured = np.divide(kernels.search(layout, few, fewer)[2], len(few.rows))
    # The neighbours themselves are no more for there being more rows.
    neighbours = fewer * (1 if few.spans is None else 2)
    return Effort(screened * stride, k + max(measured - neighbours, 0) * stride)


def _affordable_rows(references: References, route: int, budget: float) -> int:
    """How many rows a trial may use, or 0. The 8-bit screen's error shows in a few, but boxes gain from every row."""
    size = len(references.rows) if route == BOXES else TRIAL_ROWS
    while size >= TRIAL_ROWS and _building_cost(references, route, size) > budget:
        size = size * 3 // 4
    return size if size >= TRIAL_ROWS else 0


def _scan_cost(references: References, k: int, n_queries: int) -> float:
    return _cost(references, FLOAT_SCAN, Effort(references.rows.size, k), n_queries)


def _cost(references: References, route: int, effort: Effort, n_queries: int) -> float:
    """Of a call whose queries each take this effort."""
    width, vectors = references.rows.shape[1], effort.screened / kernels.lanes
    measuring = n_queries * effort.measured * (width / 2 + 80)
    if route == BOXES:
        return n_queries * vectors * 1.5 + measuring
    if route == BYTE_SCAN:
        return max(n_queries, READING / 2) * vectors * (0.5 / kernels.byte_speed_up + 4 / width) + measuring
    return max(n_queries, READING) * vectors * ((0.5 if references.distance in SQUARED else 1) + 2 / width) + measuring


def _building_cost(references: References, route: int, n_rows: int) -> float:
    width = references.rows.shape[1]
    if route != BOXES:
        return 1e5 + n_rows * (3 * width + 30)
    turning, halving = width * (6 + (width + 16) / kernels.lanes), 12 * math.log2(n_rows / BLOCK)
    return 4e5 + 300 * width**2 + n_rows * (turning + halving + 60)
