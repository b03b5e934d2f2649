"""Cut each column into ramps between its quantiles. A weighted sum of a column's ramps can bend it into any shape."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from geomml._columns.ranks import RankMap
from geomml._columns.step import rounded_to
from geomml._core.arrays import Floats, Ints
from geomml._core.matrices.linear_map import DenseMap
from geomml._core.runtime.caching import cached_property
from geomml._model.space import Stage

MOST_RAMPS = 8
FAR = 1e4  # A bent column is defined for this many standard deviations beyond its last edge.
SAMPLE_ROWS = 5000  # The edges come from a sample of about this size.


@dataclass(frozen=True)
class Ramps:
    """Column j's ramps lie between its `edges[j]`, and rise by 1 over the length `spreads[j]`."""

    edges: list[Floats]
    spreads: Floats

    @classmethod
    def of(cls, rows: Floats, most_in_all: int) -> Self:
        """The columns that have more than two values share `most_in_all` ramps, but each column gets at least one."""
        columns = np.sort(rows[:: len(rows) // SAMPLE_ROWS or 1].T.astype(float))
        n_bendable = int((np.count_nonzero(np.diff(columns), axis=1) > 1).sum())
        count = int(np.clip(most_in_all // max(n_bendable, 1), 1, MOST_RAMPS))
        edges, spreads = zip(*(_edges_and_spread(column, count) for column in columns), strict=True)
        return cls(list(edges), np.array(spreads))

    @cached_property
    def owners(self) -> Ints:
        """The column of each ramp."""
        return np.repeat(np.arange(len(self.edges)), [len(each) - 1 for each in self.edges])

    def at(self, rows: Floats) -> Floats:
        """Return the height of each ramp for each row, in float32."""
        lows, highs = (np.concatenate([each[part] for each in self.edges]) for part in (slice(-1), slice(1, None)))
        heights = (rows / self.spreads - self._firsts).astype(np.float32).take(self.owners, axis=1)
        heights -= (lows / self.spreads[self.owners] - self._firsts[self.owners]).astype(np.float32)
        return heights.clip(0, ((highs - lows) / self.spreads[self.owners]).astype(np.float32), out=heights)

    def stages(self, slopes: Floats, beyond: Floats, starts: Floats) -> list[Stage]:
        """Return a map to one bent copy of all the columns for each row of `slopes`, which has an entry for each ramp.

        In copy k, column j is `starts[k, j]` at its first edge, and has the slope `beyond[k, j]` past both ends.
        """
        knots, values = [], []
        for own, *ends in zip(slopes, beyond, starts, strict=True):
            by_column = np.split(own, np.flatnonzero(np.diff(self.owners)) + 1)
            for edges, spread, some, slope, first in zip(self.edges, self.spreads, by_column, *ends, strict=True):
                rises = np.concatenate([[-slope * FAR, slope * FAR], np.diff(edges) * some / spread, [slope * FAR]])
                knots.append(np.concatenate([edges[:1] - FAR * spread, edges, edges[-1:] + FAR * spread]))
                values.append(first + np.cumsum(rises))
        copies = [DenseMap(np.tile(np.eye(len(self.edges)), (len(slopes), 1)))] if len(slopes) > 1 else []
        return [*copies, RankMap(knots, values)]

    @cached_property
    def _firsts(self) -> Floats:
        return np.array([each[0] for each in self.edges]) / self.spreads


def _edges_and_spread(ordered: Floats, count: int) -> tuple[Floats, float]:
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    spread = float(distinct[-1] - distinct[0]) / 1.5 if len(distinct) <= 2 else float(ordered.std())
    spread = float(rounded_to(np.array(spread), spread / 8)) or 1.0
    # Distinct values count too, or a column of mostly zeros would get no edges among its other values.
    pooled = ordered if len(distinct) <= 2 else np.sort(np.append(ordered, _evenly(distinct, len(ordered) // 3 + 2)))
    # The edges are rounded, so that they reveal no row's value.
    edges = np.unique(rounded_to(_evenly(pooled, count + 1), spread / 8))
    return edges if len(edges) > 1 else edges + np.array([0, spread]), spread


def _evenly(ordered: Floats, count: int) -> Floats:
    return ordered[np.linspace(0, len(ordered) - 1, count).round().astype(np.intp)]
