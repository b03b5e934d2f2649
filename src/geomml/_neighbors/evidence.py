"""Weighted graphs of neighbours, and one round's evidence for LocalGMML: how much each link counts in S and in D."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from geomml._core.arrays import Floats, Ints
from geomml._kernels.active import kernels
from geomml._neighbors.exact import ExactSearch
from geomml._neighbors.search import neighborhoods

PANEL = 128  # columns of a large scatter that one product makes
NEAR_COPY = 0.01  # own-class rows this much nearer than any other class, in squared distance, are not evidence
ALIKE = 2.0  # a squared gap of this many times the neighbours' mean leaves a similarity of 1/e
FAINT = 0.003  # anchors with less of the largest attention are not worth summing


@dataclass(frozen=True)
class NeighborGraph:
    """Weighted sums over each anchor and its neighbours, without holding their differences v."""

    rows: Floats
    anchors: Ints
    index: Ints  # each anchor's neighbours
    weights: Floats

    @staticmethod
    def of(rows: Floats, anchors: Ints, index: Ints, weights: Floats) -> "NeighborGraph":
        plain = np.ascontiguousarray
        return NeighborGraph(plain(rows), plain(anchors, np.int64), plain(index, np.int64), plain(weights, rows.dtype))

    def on(self, rows: Floats) -> "NeighborGraph":
        """The same graph, of the same rows in other coordinates."""
        return self.of(rows, self.anchors, self.index, self.weights)

    def scatter(self) -> Floats:
        """Σ w vvᵀ, which is Xᵀ Λ X for the graph's Laplacian Λ."""
        width = self.rows.shape[1]
        graph = self if width <= PANEL else self._without_unlinked_rows()
        forces = kernels.graph_forces(graph.rows, graph.anchors, graph.index, graph.weights)
        if width <= PANEL:
            product = graph.rows.T @ forces
            return np.add(product, product.T, dtype=np.float64) / 2
        upper = np.zeros((width, width))
        for start in range(0, width, PANEL):
            upper[start : start + PANEL, start:] = graph.rows[:, start : start + PANEL].T @ forces[:, start:]
        return np.triu(upper) + np.triu(upper, 1).T

    def spread(self, coordinates: Floats) -> Floats:
        """Each anchor's Σ w v², column by column, for the same rows in other coordinates of their own type."""
        return kernels.graph_spreads(coordinates, self.anchors, self.index, self.weights)

    def _without_unlinked_rows(self) -> "NeighborGraph":
        linked = np.zeros(len(self.rows), bool)
        linked[self.anchors] = linked[self.index] = True
        numbers = np.cumsum(linked) - 1
        return self.of(self.rows[linked], numbers[self.anchors], numbers[self.index], self.weights)


@dataclass(frozen=True)
class Evidence:
    sides: tuple[NeighborGraph, NeighborGraph] | None  # for S and for D; None if no anchor has anything to teach
    loss: float  # the mean share of an anchor's soft vote that goes against it; or the neighbours' gaps over all pairs'
    errors: float  # a coarser measure, by which to pick among rounds


def evidence_of_classes(
    rows: Floats, codes: Ints, weights: Floats | None, anchors: Ints, k: int, softness: float
) -> Evidence:
    """A neighbour at squared distance g weighs exp(−g/τ), where τ is `softness` times the local spacing."""
    index, distances = neighborhoods(rows, codes, anchors, k)
    errors = np.count_nonzero(distances[0, :, :3] >= distances[1, :, :3])
    shares, log_odds = kernels.soft_votes(distances, softness, NEAR_COPY)
    if weights is not None:
        shares = shares * weights[index]
        totals = np.maximum(shares.sum(axis=2), 1e-300)
        shares /= totals[:, :, None]
        log_odds += np.log(totals[0]) - np.log(totals[1])
    hit, miss, usable = expit(log_odds), expit(-log_odds), log_odds > -np.inf
    loss = float(miss @ usable) / (int(np.count_nonzero(usable)) or 1)
    # Rows in doubt count most: easy ones teach nothing, and hopeless ones may be mislabelled.
    attention = miss**1.5 * hit**0.75 * (1 if weights is None else weights[anchors])
    (active,) = (attention > FAINT * attention.max()).nonzero()
    if len(active) == 0:
        return Evidence(None, loss, float(errors))
    anchors, index, shares = anchors[active], index.take(active, axis=1), shares.take(active, axis=1)
    shares *= (attention[active, None] / attention.sum()).astype(shares.dtype)
    own, other = (NeighborGraph.of(rows, anchors, index[side], shares[side]) for side in (0, 1))
    return Evidence((own, other), loss, float(errors))


def evidence_of_values(rows: Floats, values: Floats, weights: Floats | None, anchors: Ints, k: int, _: Any) -> Evidence:
    """Each of 2k neighbours counts in S as far as its value is the anchor's, and in D for the rest."""
    index = ExactSearch(rows).nearest(rows[anchors], min(2 * k + 1, len(rows)))[0][:, 1:]
    gaps = (values[index] - values[anchors, None]) ** 2
    links = np.ones(gaps.shape) if weights is None else weights[index] * weights[anchors, None]
    # One wild value must not make every other gap look like none.
    typical = np.average(np.minimum(gaps, np.quantile(gaps[gaps > 0], 0.98) if gaps.any() else 0), weights=links)
    if not typical > 0:
        return Evidence(None, 0.0, 0.0)
    alike, links = np.exp(gaps / (-ALIKE * typical)), links / links.sum()
    own, other = (NeighborGraph.of(rows, anchors, index, links * share) for share in (alike, 1 - alike))
    loss = float(typical / (2 * np.var(values)))
    return Evidence((own, other), loss, loss)
