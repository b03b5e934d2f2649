"""What the search's work costs on each route, in processor cycles. The prices are rough, and affect only speed."""

import math

from geomml._kernels.active import kernels
from geomml._kernels.interface import BLOCK, BOXES, BYTE_SCAN, FLOAT_SCAN, SQUARED, Effort, References

READING = 4  # however few its queries, a scan reads all the rows, at the cost of screening this many
CACHED_CELLS = 1 << 19  # a query that screens more must fetch its boxes from memory


def scan_cost(references: References, k: int, n_queries: int) -> float:
    return search_cost(references, FLOAT_SCAN, Effort(references.rows.size, k), k, n_queries)


def search_cost(references: References, route: int, effort: Effort, k: int, n_queries: int) -> float:
    """Of a call whose queries each take this effort."""
    (n_rows, width), vectors = references.rows.shape, effort.screened / kernels.lanes
    measuring = effort.measured * (width + 100)
    if route == BOXES:
        screening = vectors * (1 if references.distance in SQUARED else 2)
        screening += effort.screened * (0.08 if effort.screened < CACHED_CELLS else 0.3)
        return n_queries * (600 + _turning(width) + screening + 40 * k + measuring)
    # A scan meets the rows in no useful order, so its shortlist keeps changing.
    listing = 10 * k * math.log2(8 + 8 * n_rows / k)
    if route == BYTE_SCAN:
        screening = max(n_queries, READING / 2) * vectors * (0.8 / kernels.byte_speed_up + 5 / width)
        return screening + n_queries * (400 + 10 * width + 1.5 * listing + measuring)
    screening = max(n_queries, READING) * vectors * ((0.55 if references.distance in SQUARED else 1.2) + 4 / width)
    return screening + n_queries * (100 + listing + measuring)


def building_cost(references: References, route: int, stride: int = 1) -> float:
    """Of laying out every `stride`-th row."""
    n_rows, width = len(references.rows) / stride, references.rows.shape[1]
    if route != BOXES:
        return 1e5 + n_rows * (1.5 * width + 300 if route == BYTE_SCAN else 4 * width)
    axes = 4e5 + 300 * width**2 if references.axes is None else 0
    return 4e5 + axes + n_rows * (_turning(width) + 25 * math.log2(n_rows / BLOCK) + 100)


def _turning(width: int) -> float:
    return width * (9 + 2 * width / kernels.lanes)
