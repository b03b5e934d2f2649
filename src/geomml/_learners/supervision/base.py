"""What every kind of supervision gives a solver: coordinates, the moments in them, and rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from geomml._core.arrays import Array, Floats, Ints, row_blocks, take, to_host
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.memory import SOLVE_MATRICES, check_fits
from geomml._core.stats.coordinates import Coordinates, coordinates_from, spanning
from geomml._core.stats.moments import Moments


@dataclass(frozen=True)
class Supervision:
    coordinates: Coordinates
    moments: Moments
    source: Array  # the input, or for wide data the rows in the span; None if the rows are out of reach

    def spare_rows(self) -> float:
        """How many independent differences S is estimated from."""
        return self.moments.n_rows / 2

    def separating_rank(self) -> int:
        """How many of the directions that D against S ranks first are sure to be useful."""
        return 0

    def neighbor_scatters(self, L: Floats) -> list[Floats] | None:
        """S and D over near neighbours in the space that L maps to, if there are neighbours to judge."""
        return None

    @property
    def rank(self) -> int:
        return int(self.moments.similar.shape[0])

    @cached_property
    def all_rows(self) -> Floats:
        return self.rows(np.arange(self.source.shape[0]))

    def rows(self, index: Ints, dtype: type = np.float64, unit: float = 1.0) -> Floats:
        """Rows in the solver's coordinates times `unit`, in NumPy."""
        rows: Floats = np.empty((len(index), self.rank), dtype)
        for block in row_blocks(len(index), self.source.shape[1], 1 << 17):
            chosen = take(self.source, index[block])
            rows[block] = unit * to_host(self.coordinates.rows(chosen) if self.coordinates.basis is None else chosen)
        return rows


def solves_in_span(n_rows: int, n_columns: int, allowed: bool) -> bool:
    """Whether to take the route for wide data. Refuses matrices that memory cannot hold on either route."""
    size = min(n_rows, n_columns) if allowed else n_columns
    check_fits(
        SOLVE_MATRICES * 8 * size**2,
        f"Solving with {size:,} by {size:,} matrices",
        "Reduce the columns first, for example with sklearn.decomposition.TruncatedSVD.",
    )
    return size < n_columns


def in_span_if_wide(X: Array, weights: Floats | None, standardize: bool, allowed: bool) -> tuple[Any, Array]:
    """For wide data, coordinates in the span of the rows, and the rows in them. Otherwise None, and X as it is."""
    if not solves_in_span(X.shape[0], X.shape[1], allowed):
        return None, X
    return spanning(X, np.ones(X.shape[0]) if weights is None else weights, standardize)


def in_coordinates(moments: Moments, span: Coordinates | None, standardize: bool) -> tuple[Coordinates, Moments]:
    """The solver's coordinates, and the moments in them. Moments that were taken in a `span` are there already."""
    coordinates = span or coordinates_from(moments.mean, moments.variance, standardize)
    return coordinates, moments if span else coordinates.moments(moments)
