"""What the compiled kernels and their NumPy twins take and give. `twin.py` says what each kernel does.

Rows are C-ordered float32 or float64, and row numbers are int64. A kernel runs on one thread and cannot be
interrupted, so callers cut long work into pieces.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating]
Ints: TypeAlias = NDArray[np.integer]

DISTANCES = ("euclidean", "manhattan", "chebyshev", "cosine")
EUCLIDEAN, MANHATTAN, CHEBYSHEV, COSINE = range(4)
PACKED_TOGETHER = 64  # `pack` starts at a multiple of this


class References(NamedTuple):
    rows: Floats
    factors: Floats | None  # for the cosine: each row's 1 / length, or 0 if it has none
    distance: int
    centre: Floats  # the screen works on (row − centre) · scale. These two affect the speed, never the answer.
    scale: float
    packed: Floats  # made by `room_to_pack`, and filled by `pack`


class Queries(NamedTuple):
    rows: Floats
    factors: Floats | None
    own_rows: Ints | None  # a reference that each query passes over
    spans: Ints | None  # a start and a stop for each query. Then there are two answers: inside the span, and outside.
    radii: Floats | None  # for each answer and query, the distance past which no row is wanted


class ClassSums(NamedTuple):
    """With v a row less its class's origin. A class with no weight has zeros throughout."""

    totals: Floats  # Σ w
    origins: Floats  # the first of the class's heaviest rows
    sums: Floats  # Σ w v
    scatters: Floats  # Σ w vvᵀ
