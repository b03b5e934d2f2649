"""LFDA and RCA: generalised eigenproblems that stay finite on redundant columns, and where classes never vary."""

import numpy as np

from geomml._core.arrays import Floats, row_blocks, squared_norms
from geomml._core.matrices.linear_map import LinearMap
from geomml._core.runtime.deadline import check_deadline
from geomml._core.stats.summarise import summarise
from geomml._learners.solvers.outputs import Learned
from geomml._learners.supervision.base import Supervision
from geomml._learners.supervision.classes import Classes
from geomml._neighbors.exact import ExactSearch

FLAT = 1e-12  # a share of the variance that is rounding error


def learn_lfda(classes: Classes, n_neighbors: int, embedding: str, n_components: int | None) -> Learned:
    """Fisher's discriminants, with the pairs within a class weighed by their affinity.

        A_ij = exp(−‖x_i − x_j‖² / σ_i σ_j),    σ_i the distance to the k-th nearest row of the class

    Within a class of n_c rows a pair weighs A_ij / n_c in the within scatter, and A_ij (1/n − 1/n_c) in the between
    scatter. A pair from two classes weighs 1/n in the between scatter.
    """
    n, order = len(classes.codes), np.argsort(classes.codes, kind="stable")
    within, between = np.zeros((2, classes.rank, classes.rank))
    for members in np.split(order, np.cumsum(np.bincount(classes.codes))[:-1]):
        rows, size = classes.rows(members), len(members)
        mean = rows.mean(axis=0)
        rows -= mean
        local = affinity_scatter(rows, min(n_neighbors, size - 1))
        within += local / size
        between += (1 - size / n) * (rows.T @ rows - local / size) + size * np.outer(mean, mean)
    values, directions = discriminants(between, within, n * classes.moments.covariance)
    if embedding == "orthonormalized":
        directions = np.linalg.qr(directions.T)[0].T
    elif embedding == "weighted":
        directions = np.sqrt(values)[:, None] * directions
    return Learned(ranked_map(classes, directions, n_components))


def affinity_scatter(rows: Floats, k: int) -> Floats:
    """Σ A_ij (x_i − x_j)(x_i − x_j)ᵀ over the pairs of centred rows, a block of A at a time."""
    scatter = np.zeros((rows.shape[1],) * 2)
    if k == 0:
        return scatter
    scales = ExactSearch(rows).nearest(None, k)[1][:, -1]
    # A row with k copies has no affinity but to those, and they add nothing.
    spread = scales > 1e-12 * np.abs(rows).max()
    rows, inverse = rows[spread], 1 / scales[spread, None]
    norms = squared_norms(rows)[:, None]
    left, right = np.hstack([2 * rows, -norms, -np.ones_like(norms)]), np.hstack([rows, np.ones_like(norms), norms])
    left, right = left * inverse, right * inverse
    for block in row_blocks(len(rows), len(rows), 1 << 19):
        check_deadline()
        affinity = left[block] @ right.T
        np.exp(affinity.clip(-200, 0, out=affinity), out=affinity)
        np.fill_diagonal(affinity[:, block], 0)
        scatter += rows[block].T @ (affinity.sum(axis=1)[:, None] * rows[block] - affinity @ rows)
    return (scatter + scatter.T) / 2


def whitener(covariance: Floats) -> Floats:
    """A W with W · covariance · Wᵀ = I, and with one row for each direction in which the rows vary."""
    scale = np.sqrt(np.diag(covariance))
    values, vectors = np.linalg.eigh(covariance / scale[:, None] / scale)
    live = values > FLAT * values[-1]
    W = (vectors[:, live] / np.sqrt(values[live])).T / scale
    if live.all():
        return W
    # As in a pseudo-inverse, directions at right angles to the rows get no weight.
    flat = np.linalg.qr(vectors[:, ~live] / scale[:, None])[0]
    return W - W @ flat @ flat.T


def discriminants(between: Floats, within: Floats, total: Floats) -> tuple[Floats, Floats]:
    """Falling λ, and rows φ with between · φ = λ within · φ and φᵀ within φ = 1.

    `total` is the rows' scatter, in the same scale. Where `within` vanishes and `total` does not, λ has no bound.
    Such directions count as ten times narrower than the narrowest of the others, so they lead without erasing them.
    """
    W = whitener(total)
    spreads, axes = np.linalg.eigh(W @ within @ W.T)
    live = spreads > 100 * FLAT
    W = (axes / np.sqrt(np.where(live, spreads, 0.01 * spreads[live].min(initial=1)))).T @ W
    values, vectors = np.linalg.eigh(W @ between @ W.T)
    return np.maximum(values[::-1], 0), vectors[:, ::-1].T @ W


def ranked_map(supervision: Supervision, directions: Floats, n_components: int | None) -> LinearMap:
    """From rows in the solver's coordinates, best first. Outputs past the last of them are zero."""
    coordinates = supervision.coordinates
    in_factors = n_components is None and coordinates.basis is not None
    factor = np.zeros((supervision.rank if in_factors else n_components or coordinates.n_features, supervision.rank))
    factor[: len(directions)] = directions[: len(factor)]
    return coordinates.lift(factor, 0.0) if in_factors else coordinates.lift_outputs(factor)


def learn_rca(chunks: Classes, n_components: int | None) -> Learned:
    """Whiten the covariance within chunks. Fewer outputs keep the directions that vary least within them."""
    total, pooled = chunks.moments.covariance, np.ones((2, chunks.n_classes))
    within = summarise(chunks.all_rows, chunks.codes, chunks.n_classes, None, pooled).scatters[0] / len(chunks.codes)
    return Learned(ranked_map(chunks, discriminants(total, within, total)[1], n_components))
