"""Rows with labels. A pair is similar if its rows share a class, or as far as their values are close in rank."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg

from geomml._core.arrays import Array, Floats, Ints, like, sums_by, to_host
from geomml._core.stats.coordinates import Coordinates
from geomml._core.stats.labels import by_first_appearance
from geomml._core.stats.moments import ClassStatistics, Moments
from geomml._core.stats.sampling import distinct_by_class, sample_pairs, stratified_sample
from geomml._core.stats.summarise import pooled_statistics, summarise
from geomml._learners.supervision.base import Supervision, in_coordinates, in_span_if_wide
from geomml._learners.supervision.pairs import PairSet
from geomml._neighbors.evidence import NeighborGraph, evidence_of_classes, evidence_of_values
from geomml._neighbors.search import neighborhoods

SCATTER_ROWS, SCATTER_NEIGHBORS = 4000, 5
N_BINS = 16
REACH = 0.15  # the gap in rank, from 0 to 1, at which a pair's similarity has fallen to 1/e


@dataclass(frozen=True)
class Classes(Supervision):
    n_classes: int
    codes: Ints  # of each row of `source`; -1 marks a row of weight zero
    weights: Floats | None

    # S and D over some anchors' neighbours, among rows that are mapped and sorted by class.
    evidence = staticmethod(evidence_of_classes)

    @classmethod
    def of_rows(cls, X: Array, codes: Ints, weights: Floats | None, standardize: bool, span: bool) -> Self:
        """`span` allows the route for wide data, which a prior matrix rules out."""
        coordinates, X = in_span_if_wide(X, weights, standardize, span)
        return cls.of_statistics(pooled_statistics(X, codes, weights), standardize, X, codes, weights, coordinates)

    @classmethod
    def of_statistics(
        cls,
        statistics: ClassStatistics,
        standardize: bool,
        X: Array = None,
        codes: Ints | None = None,
        weights: Floats | None = None,
        span: Coordinates | None = None,
    ) -> Self:
        with np.errstate(invalid="ignore", over="ignore"):
            raw = statistics.moments()
        codes = np.empty(0, np.intp) if codes is None else codes
        codes = codes if weights is None else np.where(weights > 0, codes, -1)
        return cls(*in_coordinates(raw, span, standardize), X, statistics.n_classes, codes, weights)

    @property
    def targets(self) -> np.ndarray:
        """What `evidence` is to be told of each row."""
        return self.codes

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


@dataclass(frozen=True)
class Continuous(Classes):
    """Its classes are quantile bins, which serve to sum the moments and to draw samples."""

    values: Floats

    evidence = staticmethod(evidence_of_values)  # type: ignore[assignment]

    @classmethod
    def of_values(cls, X: Array, values: Floats, weights: Floats | None, standardize: bool, span: bool) -> Self:
        codes, row_weights = quantile_bins(values, weights), np.ones(len(values)) if weights is None else weights
        totals, (coordinates, X) = sums_by(codes, weights), in_span_if_wide(X, weights, standardize, span)
        with np.errstate(invalid="ignore", over="ignore"):
            moments = _moments(summarise(X, codes, len(totals), weights, _similarities(totals) @ totals))
        coordinates, moments = in_coordinates(moments, coordinates, standardize)
        # Only gaps count, and these have no unit to overflow in.
        values = (values - np.median(values)) / np.ptp(values[row_weights > 0])
        return cls(coordinates, moments, X, len(totals), np.where(row_weights > 0, codes, -1), weights, values)

    @property
    def targets(self) -> np.ndarray:
        return self.values


def quantile_bins(values: Floats, weights: Floats | None) -> Ints:
    """Numbered from 0 without gaps. Equal values share a bin, and a row of weight zero takes a neighbour's."""
    _, places = np.unique(values, return_inverse=True)
    totals = sums_by(places, weights)
    bins = ((np.cumsum(totals) - totals / 2) / totals.sum() * N_BINS * (1 - 1e-9)).astype(np.intp)
    used = np.unique(bins[totals > 0])
    return np.searchsorted(used, bins).clip(max=len(used) - 1)[places]


def _similarities(totals: Floats) -> Floats:
    """For each two bins, a pair's weight in S and its weight in D."""
    ranks = (np.cumsum(totals) - totals / 2) / totals.sum()
    similar = np.exp(-(((ranks[:, None] - ranks) / REACH) ** 2))
    return np.stack([similar, 1 - similar])


def _moments(statistics: ClassStatistics) -> Moments:
    totals, total = statistics.totals, float(statistics.totals.sum())
    mean = like(totals / total, statistics.means) @ statistics.means
    centred, links = statistics.means - mean, _similarities(totals) * np.outer(totals, totals)
    # Σ over two bins of link · δδᵀ, for the gap δ between their means, is a graph Laplacian's form.
    sums = [
        statistics.scatters[key] + centred.T @ like(np.diag(link.sum(axis=1)) - link, centred) @ centred
        for key, link in enumerate(links)
    ]
    self_pairs = total if statistics.whole_weights else statistics.squared_weight
    return statistics.moments_of(sums, (float(links[0].sum() - self_pairs) / 2, float(links[1].sum()) / 2), mean)
