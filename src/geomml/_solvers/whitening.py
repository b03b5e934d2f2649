"""RCA, and generalised eigenproblems that stay finite on redundant columns, and where classes or chunks never vary."""

import numpy as np

from geomml._core.arrays import Floats
from geomml._core.matrices.linear_map import LinearMap
from geomml._solvers.outputs import Learned
from geomml._supervision.base import Supervision
from geomml._supervision.chunks import Chunks

FLAT = 1e-12  # a share of the variance that is rounding error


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


def learn_rca(chunks: Chunks, n_components: int | None) -> Learned:
    """RCA whitens the covariance within chunks. Fewer outputs keep the directions that vary least within them."""
    total = chunks.moments.covariance
    _, directions = discriminants(total, chunks.within_covariance(), total)
    return Learned(ranked_map(chunks, directions, n_components))
