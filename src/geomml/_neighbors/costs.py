"""What the search's work costs on each route, in processor cycles. The prices are rough, and affect only speed."""

import math

from geomml._kernels.active import kernels
from geomml._kernels.interface import BLOCK, BOXES, BYTE_SCAN, FLOAT_SCAN, SQUARED, Effort, References

READING = 4  # however few its queries, a scan reads all the rows, at the cost of screening this many
CACHED_CELLS = 1 << 19  # a query that screens more must fetch its boxes from memory


def scan_cost(references: References, k: int, n_queries: int) -> float:
    return search_cost(references, FLOAT_SCAN, Effort(references.rows.size, k), n_queries)


def search_cost(references: References, route: int, effort: Effort, n_queries: int) -> float:
    """Of a call whose queries each take this effort."""
    width, vectors = references.rows.shape[1], effort.screened / kernels.lanes
    measuring = n_queries * effort.measured * (width + 250)
    if route == BOXES:
        return n_queries * (vectors + effort.screened * (0.08 if effort.screened < CACHED_CELLS else 0.3)) + measuring
    if route == BYTE_SCAN:
        screening = max(n_queries, READING / 2) * (0.65 / kernels.byte_speed_up + 6 / width)
    else:
        screening = max(n_queries, READING) * ((0.55 if references.distance in SQUARED else 1.1) + 2 / width)
    return screening * vectors + measuring + n_queries * 3000


def building_cost(references: References, route: int, stride: int = 1) -> float:
    """Of laying out every `stride`-th row."""
    n_rows, width = len(references.rows) / stride, references.rows.shape[1]
    if route != BOXES:
        return 1e5 + n_rows * (3 * width + (150 if route == BYTE_SCAN else 0))
    turning, halving = width * (8 + (width + 16) / kernels.lanes), 25 * math.log2(n_rows / BLOCK)
    return 3e5 + (200 * width**2 if references.axes is None else 0) + n_rows * (turning + halving + 60)
