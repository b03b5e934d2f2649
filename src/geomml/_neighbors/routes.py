"""Which route a search takes: a scan in floats, a scan in 8 bits, or a descent among boxes.

How well the last two do depends on the rows, so each is tried on a sample first. The kernels count their work, and
the counts are priced by `costs`. No clock is read, so the same calls always take the same routes.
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
from geomml._neighbors.costs import building_cost, scan_cost, search_cost
from geomml._neighbors.layouts import laid_out, some_queries

TRIAL_ROWS, TRIAL_QUERIES = 1024, 12
TRIAL_SHARE = 1 / 16  # of the search's own cost, which is the most that a trial may waste
PAST_SHARE = 1 / 10  # of the earlier calls' cost, which may go on a better layout
USUAL_TREND, STEEPEST_TREND = 0.25, 0.7  # the share of the rows that boxes screen falls as this power of their number
CLEAR_GAIN = 0.85  # the prices are rough, so a route is left only for one that costs under this share of it
FIRST_REVIEW = 4e6  # cycles. Less work than this is not worth a trial.
LARGE_CALL = 500  # queries, for which the route in use is always checked
HOME_CELLS = 2048  # what the kernel counts for one node, and for listing one box's rows
LEAST_BOXED_ROWS = 2048  # among fewer, boxes seldom win back their trial
LEAST_BYTE_WIDTH = 12  # narrower rows cost more to compare than to screen


class Router:
    """Keeps one layout of the rows, and replaces it when the queries so far would have paid for a better one."""

    def __init__(self, references: References) -> None:
        self.references = references
        self.layout: References | None = None
        self._spent, self._next_review = 0.0, FIRST_REVIEW

    def layout_for(self, queries: Queries, k: int) -> References:
        """All routes are reviewed whenever the work asked so far has doubled."""
        references, layout, count = self.references, self.layout, len(queries.rows)
        if len(references.rows) < TRIAL_ROWS:
            self.layout = layout = laid_out(references, FLOAT_SCAN) if layout is None else layout
            return layout
        spent = self._spent + scan_cost(references, k, count)
        if count and spent + (building_cost(references, FLOAT_SCAN) if layout is None else 0) >= self._next_review:
            self._next_review = 2 * spent
            layout = self._review(layout, queries, k, due=True)
        elif layout is None:
            layout = laid_out(references, FLOAT_SCAN)
        elif count >= LARGE_CALL and layout.route != FLOAT_SCAN:
            layout = self._review(layout, queries, k, due=False)
        self.layout, self._spent = layout, spent
        return layout

    def _review(self, layout: References | None, queries: Queries, k: int, *, due: bool) -> References:
        references, count = self.references, len(queries.rows)
        cost = scan = scan_cost(references, k, count)
        if layout is not None and layout.route != FLOAT_SCAN:
            cost = search_cost(references, layout.route, _effort(layout, queries, k, 1), k, count)
            if cost <= scan and not due:
                return layout
        past = self._spent * min(cost / scan, 1)
        total = cost + (building_cost(references, FLOAT_SCAN) if layout is None else 0)
        # A route must search for less than `limit`, and with its building cost less than `to_beat`.
        budget, to_beat, limit = TRIAL_SHARE * (total + past), total + PAST_SHARE * past, CLEAR_GAIN * cost
        chosen = references if layout is None else layout
        for route in [route for route in _open_routes(references) if route != chosen.route]:
            building = building_cost(references, route)
            worthwhile = min(limit, to_beat - building)
            least = Effort(0 if route == BOXES else references.rows.size, k)
            if worthwhile <= search_cost(references, route, least, k, count):
                continue
            if route == FLOAT_SCAN:
                tried, cost = references, scan
            else:
                tried, cost = _trials(references, route, queries, k, budget, worthwhile)
            if tried.packed.size:  # built in full, and so paid for already
                worthwhile, building = limit / CLEAR_GAIN, 0
            if cost < worthwhile:
                chosen, limit, to_beat = tried, CLEAR_GAIN * cost, cost + building + PAST_SHARE * past
        return chosen if chosen.packed.size else laid_out(chosen, chosen.route)


def _trials(
    references: References, route: int, queries: Queries, k: int, budget: float, worthwhile: float
) -> tuple[References, float]:
    """The rows on a route, laid out if the trials got that far, and what the call would cost by it.

    A small sample makes either route look worse than it is, so larger samples are tried while there is hope. Boxes
    skip a greater share of more rows: once their trend is good enough, all the rows are tried.
    """
    references, stride = references._replace(route=route), len(references.rows) // TRIAL_ROWS
    excesses: list[tuple[int, float]] = []
    while (budget := budget - building_cost(references, route, stride)) > 0:
        layout = laid_out(_every(references, stride), route)
        cost = search_cost(references, route, _effort(layout, queries, k, stride), k, len(queries.rows))
        if stride == 1:
            return layout, cost
        if route == BYTE_SCAN:
            if cost < worthwhile or stride <= k:
                return references, cost
            stride = max(k, stride // 4)
            continue
        references = references._replace(axes=layout.axes)
        # The neighbours themselves cost the same among any number of rows.
        fixed = search_cost(references, route, Effort(0, k), k, len(queries.rows))
        excess = (cost - fixed) / (worthwhile - fixed)
        trend = math.log(excesses[-1][1] / excess, excesses[-1][0] / stride) if excesses else USUAL_TREND
        if excess < stride**trend:
            stride, budget = 1, math.inf
        elif excess < stride**STEEPEST_TREND:
            excesses.append((stride, excess))
            stride = 1 if building_cost(references, route) < budget / 2 else math.ceil(stride / 3)
        else:
            break
    return references, math.inf


def _every(references: References, stride: int) -> References:
    if stride == 1:
        return references
    factors = None if references.factors is None else references.factors[::stride].copy()
    return references._replace(rows=references.rows[::stride].copy(), factors=factors)


def _open_routes(references: References) -> list[int]:
    count, width = references.rows.shape
    routes = [FLOAT_SCAN]
    if kernels.boxes and count >= LEAST_BOXED_ROWS and width <= MOST_BOXED_WIDTH:
        routes.append(BOXES)
    if kernels.byte_speed_up and references.distance in SQUARED and LEAST_BYTE_WIDTH <= width <= MOST_BYTE_WIDTH:
        routes.append(BYTE_SCAN)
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
    # The neighbours themselves are no more for there being more rows, and their own boxes are only a few.
    neighbours = fewer * (1 if few.spans is None else 2)
    home = min(screened, HOME_CELLS + BLOCK * layout.rows.shape[1]) if layout.route == BOXES else 0
    return Effort(home * min(stride, 4) + (screened - home) * stride, k + max(measured - neighbours, 0) * stride)
