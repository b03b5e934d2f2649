"""Rows with a continuous target: a pair is the more similar, the closer its targets are in rank."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from geomml._core.arrays import Array, Floats, Ints, diagonal, like, sums_by
from geomml._core.stats.coordinates import coordinates_from, spanning
from geomml._core.stats.moments import ClassStatistics, Moments
from geomml._core.stats.summarise import summarise
from geomml._neighbors.evidence import Evidence, evidence_of_values
from geomml._supervision.base import solves_in_span
from geomml._supervision.classes import Classes

N_BINS = 16
REACH = 0.15  # the gap in rank, from 0 to 1, at which a pair's similarity has fallen to 1/e


@dataclass(frozen=True)
class Continuous(Classes):
    """Its classes are quantile bins, which serve to sum the moments and to draw samples."""

    values: Floats

    @classmethod
    def of_values(cls, X: Array, values: Floats, weights: Floats | None, standardize: bool, span: bool) -> Self:
        codes, row_weights = quantile_bins(values, weights), np.ones(len(values)) if weights is None else weights
        totals, coordinates = sums_by(codes, weights), None
        if solves_in_span(X.shape[0], X.shape[1], span):
            coordinates, X = spanning(X, row_weights, standardize)
        with np.errstate(invalid="ignore", over="ignore"):
            moments = _moments(summarise(X, codes, len(totals), weights, _similarities(totals) @ totals))
        if coordinates is None:
            coordinates = coordinates_from(moments.mean, moments.variance, standardize)
            moments = coordinates.moments(moments)
        # Only gaps count, and these have no unit to overflow in.
        values = (values - np.median(values)) / np.ptp(values[row_weights > 0])
        return cls(coordinates, moments, X, len(totals), np.where(row_weights > 0, codes, -1), weights, values)

    @property
    def targets(self) -> np.ndarray:
        return self.values

    def evidence(
        self, rows: Floats, targets: np.ndarray, weights: Floats | None, anchors: Ints, k: int, softness: float
    ) -> Evidence:
        return evidence_of_values(rows, targets, weights, anchors, 2 * k)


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
    similar, dissimilar = (
        statistics.scatters[key] + centred.T @ like(np.diag(link.sum(axis=1)) - link, centred) @ centred
        for key, link in enumerate(links)
    )
    self_pairs = total if statistics.whole_weights else statistics.squared_weight
    n_similar, n_dissimilar = float(links[0].sum() - self_pairs) / 2, float(links[1].sum()) / 2
    return Moments(
        similar=similar / n_similar,
        dissimilar=dissimilar / n_dissimilar,
        covariance=(similar + dissimilar) / (2 * (n_similar + n_dissimilar)),
        variance=diagonal(similar + dissimilar) / total**2,
        mean=statistics.origin + mean,
        n_rows=total**2 / self_pairs,
    )
