"""What the compiled kernels and their NumPy twins take and give. `twin.py` says what each kernel does.

Rows are C-ordered float32 or float64, and row numbers are int64. A kernel runs on one thread and cannot be
interrupted, so callers cut long work into pieces.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating]
Ints: TypeAlias = NDArray[np.integer]
Mask: TypeAlias = NDArray[np.bool_]

DISTANCES = ("euclidean", "manhattan", "chebyshev", "cosine")
EUCLIDEAN, MANHATTAN, CHEBYSHEV, COSINE = range(4)
SQUARED = (EUCLIDEAN, COSINE)

# The routes that a search can take. All give the same answers, and the twin takes the first alone.
FLOAT_SCAN, BYTE_SCAN, BOXES = range(3)
# These repeat `c/kernels.h`.
BLOCK, FAN, HEAD = 64, 16, 16
MOST_BOXED_WIDTH, MOST_BYTE_WIDTH = 256, 1 << 15
CUSP = 0.02  # This is added to a distance that divides, since the rough covariance has a cusp at zero.


class References(NamedTuple):
    rows: Floats
    factors: Floats | None  # for the cosine: each row's 1 / length, or 0 if it has none
    distance: int
    centre: Floats  # the screen works on (row − centre) · scale. These two affect the speed, never the answer.
    scale: float
    route: int = FLOAT_SCAN
    axes: Floats | None = None  # for boxes: orthogonal columns in float32, padded with zeros to a multiple of HEAD
    packed: Floats = np.empty(0, np.float32)  # made by `room_to_pack`, and filled by `pack` in whole blocks


class Queries(NamedTuple):
    rows: Floats
    factors: Floats | None = None
    own_rows: Ints | None = None  # a reference that each query passes over, or -1
    spans: Ints | None = None  # a start and a stop for each query, for two answers: inside the span, and outside
    radii: Floats | None = None  # for each answer and query, the distance past which no row is wanted
    among: Mask | None = None  # whether each reference may be found


class Splits(NamedTuple):
    """Trees by splits, in the order in which they were made. Every row starts a tree in leaf 0.

    Split s acts on the rows of one leaf, and moves those above its threshold to the new leaf s + 1.
    """

    leaves: Ints  # int32, as the other whole numbers are. After a tree's last split it is -1.
    columns: Ints
    thresholds: Floats  # float32, to which a row's values are rounded
    outputs: Ints
    credits: Ints  # two for each split: for a row that stays, and for one that moves


class Effort(NamedTuple):
    screened: float  # cells
    measured: float  # rows


class ClassSums(NamedTuple):
    """With v a row less its class's origin. A class with no weight has zeros throughout."""

    totals: Floats  # Σ w
    origins: Floats  # the first of the class's heaviest rows
    sums: Floats  # Σ w v
    scatters: Floats  # Σ w vvᵀ


def as_columns(matrix: Floats, dtype: type = np.float32) -> Floats:
    """Transpose points or their coefficients, and pad them with zeros to whole blocks, for the covariance kernels."""
    columns: Floats = np.zeros((matrix.shape[1], -(-len(matrix) // BLOCK) * BLOCK), dtype)
    columns[:, : len(matrix)] = matrix.T
    return columns
