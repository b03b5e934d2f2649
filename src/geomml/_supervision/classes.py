"""Rows with class labels: a pair is similar when its rows share a class."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg

from geomml._core.arrays import Array, Floats, Ints, to_host
from geomml._core.stats.coordinates import coordinates_from, spanning
from geomml._core.stats.labels import by_first_appearance
from geomml._core.stats.moments import ClassStatistics
from geomml._core.stats.sampling import distinct_by_class, sample_pairs, stratified_sample
from geomml._core.stats.summarise import pooled_statistics
from geomml._neighbors.evidence import Evidence, NeighborGraph, evidence_of_classes
from geomml._neighbors.search import neighborhoods
from geomml._supervision.base import Supervision, solves_in_span
from geomml._supervision.pairs import PairSet

SCATTER_ROWS, SCATTER_NEIGHBORS = 4000, 5


@dataclass(frozen=True)
class Classes(Supervision):
    n_classes: int
    codes: Ints  # of each row of `source`; -1 marks a row of weight zero
    weights: Floats | None

    @classmethod
    def of_rows(cls, X: Array, codes: Ints, weights: Floats | None, standardize: bool, span: bool) -> Self:
        """`span` allows the route for wide data, which a prior matrix rules out."""
        if not solves_in_span(X.shape[0], X.shape[1], span):
            return cls.of_statistics(pooled_statistics(X, codes, weights), standardize, X, codes, weights)
        row_weights = np.ones(len(codes)) if weights is None else weights
        coordinates, rows = spanning(X, row_weights, standardize)
        statistics = pooled_statistics(rows, codes, weights)
        return cls(coordinates, statistics.moments(), rows, statistics.n_classes, _live(codes, weights), weights)

    @classmethod
    def of_statistics(
        cls,
        statistics: ClassStatistics,
        standardize: bool,
        X: Array = None,
        codes: Ints | None = None,
        weights: Floats | None = None,
    ) -> Self:
        with np.errstate(invalid="ignore", over="ignore"):
            raw = statistics.moments()
        coordinates = coordinates_from(raw.mean, raw.variance, standardize)
        codes = np.empty(0, np.intp) if codes is None else _live(codes, weights)
        return cls(coordinates, coordinates.moments(raw), X, statistics.n_classes, codes, weights)

    @property
    def targets(self) -> np.ndarray:
        """What `evidence` is to be told of each row."""
        return self.codes

    def evidence(
        self, rows: Floats, targets: np.ndarray, weights: Floats | None, anchors: Ints, k: int, softness: float
    ) -> Evidence:
        """S and D over the anchors' neighbours, among some of the rows, mapped and sorted by class."""
        return evidence_of_classes(rows, targets, weights, anchors, k, softness)

    def pairs(self, count: int | None, rng: np.random.Generator, *, similar: bool) -> PairSet:
        """Draw `count` pairs of one kind among `all_rows`, or the usual number."""
        count = count or min(max(20 * self.n_classes**2, 1000), 50_000)
        index = sample_pairs(self.codes, count, rng, similar=similar)
        return PairSet(self.all_rows, index, np.ones(len(index)))

    def similar_weight(self) -> float:
        """The total weight of the pairs that S is the mean over."""
        sizes = np.bincount(self.codes)
        return float(sizes @ (sizes - 1)) / 2

    def spare_rows(self) -> float:
        return self.moments.n_rows - self.n_classes

    def separating_rank(self) -> int:
        """In how many directions the class means differ by clearly more than chance: c − 1 at most."""
        moments, c = self.moments, self.n_classes
        floor = 1e-6 * np.diag(np.diag(to_host(moments.covariance)))
        ratios = scipy.linalg.eigvalsh(to_host(moments.dissimilar) + floor, to_host(moments.similar) + floor)
        # The upper edge of the Marchenko-Pastur law, for class means that are all the same.
        chance = (self.rank**0.5 + (c - 1) ** 0.5) ** 2 / moments.n_rows * c / (c - 1)
        return min(int(np.count_nonzero(ratios > 1 + 1.5 * chance)), c - 1)

    def neighbor_scatters(self, L: Floats) -> list[Floats] | None:
        if self.source is None:
            return None
        live = np.flatnonzero(self.codes >= 0)
        codes = by_first_appearance(self.codes[live])
        sample = stratified_sample(codes, SCATTER_ROWS, np.random.default_rng(0), SCATTER_NEIGHBORS)
        rows, codes = self.rows(live[sample]) @ L.T, codes[sample]
        order = distinct_by_class(rows, codes)[0]
        rows, anchors = rows[order], np.arange(len(order))
        index, distances = neighborhoods(rows, codes[order], anchors, SCATTER_NEIGHBORS)
        return [NeighborGraph.of(rows, anchors, index[side], np.isfinite(distances[side])).scatter() for side in (0, 1)]


def _live(codes: Ints, weights: Floats | None) -> Ints:
    return codes if weights is None else np.where(weights > 0, codes, -1)
