"""Pairs as row numbers, and those that the user has marked as similar or dissimilar."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geomml._core.arrays import BLOCK_CELLS, Array, Floats, Ints, diagonal, row_blocks, sums_by, take, widened
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.deadline import check_deadline
from geomml._core.stats.moments import Moments, weighted_gram
from geomml._core.stats.summarise import summarise
from geomml._learners.supervision.base import Supervision, in_coordinates, in_span_if_wide


@dataclass(frozen=True)
class PairSet:
    points: Array
    index: Ints  # (m, 2)
    weights: Floats

    def on(self, points: Array) -> "PairSet":
        """The same pairs, of the same points in other coordinates."""
        return replace(self, points=points)

    def blocks(self) -> Iterable[tuple[Array, Floats]]:
        """Differences and weights. Callers must not change them."""
        check_deadline()
        return self._kept if len(self.index) * self.points.shape[1] <= 2 * BLOCK_CELLS else self.made_blocks()

    def scatter(self) -> Array:
        return sum(weighted_gram(*block) for block in self.made_blocks())

    def mean_scatter(self) -> Array:
        return self.scatter() / float(self.weights.sum())

    def squared_lengths(self) -> Floats:
        return np.concatenate([np.einsum("ij,ij->i", block, block) for block, _ in self.blocks()])

    @cached_property
    def _kept(self) -> list[tuple[Array, Floats]]:
        return list(self.made_blocks())

    def made_blocks(self) -> Iterable[tuple[Array, Floats]]:
        width = self.points.shape[1]
        for block in row_blocks(len(self.index), width, max(1 << 16, 256 * width)):
            differences = widened(take(self.points, self.index[block, 0]))
            differences -= widened(take(self.points, self.index[block, 1]))
            yield differences, self.weights[block]


@dataclass(frozen=True)
class Pairs(Supervision):
    """From triplets or quadruplets, each similar pair should be nearer than the dissimilar one at its position."""

    similar: PairSet
    dissimilar: PairSet

    @classmethod
    def of(cls, similar: PairSet, dissimilar: PairSet, standardize: bool, span: bool) -> Self:
        """A point counts as often as it appears in the pairs, so row numbers and points give one result."""
        points, sets = similar.points, [similar, dissimilar]
        usage = np.add(*(sums_by(each.index.ravel(), np.repeat(each.weights, 2), points.shape[0]) for each in sets))
        used = np.flatnonzero(usage)
        if span and len(used) < points.shape[1]:
            points, usage = take(points, used), usage[used]
            sets = [PairSet(points, np.searchsorted(used, each.index), each.weights) for each in sets]
        coordinates, points = in_span_if_wide(points, usage, standardize, span)
        sets, cloud = [each.on(points) for each in sets], summarise(points, np.zeros(len(usage), int), 1, usage, None)
        covariance, mean = cloud.scatters[0] / float(usage.sum()), cloud.origin + cloud.means[0, :]
        with np.errstate(invalid="ignore", over="ignore"):
            S, D = (each.mean_scatter() for each in sets)
        moments = Moments(S, D, covariance, diagonal(covariance), mean, len(used))
        return cls(*in_coordinates(moments, coordinates, standardize), points, *sets)

    def pairs(self, count: int | None, rng: np.random.Generator, *, similar: bool) -> PairSet:
        return (self.similar if similar else self.dissimilar).on(self.all_rows)

    def similar_weight(self) -> float:
        return float(self.similar.weights.sum())
