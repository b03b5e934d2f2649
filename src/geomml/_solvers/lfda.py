"""LFDA: Fisher's discriminants, with the pairs within a class weighed by their affinity.

    A_ij = exp(−‖x_i − x_j‖² / σ_i σ_j),    σ_i the distance to the k-th nearest row of the class

Within a class of n_c rows a pair weighs A_ij / n_c in the within scatter, and A_ij (1/n − 1/n_c) in the between
scatter. A pair from two classes weighs 1/n in the between scatter.
"""

import numpy as np

from geomml._core.arrays import Floats, row_blocks, squared_norms
from geomml._core.runtime.deadline import check_deadline
from geomml._neighbors.exact import ExactSearch
from geomml._solvers.outputs import Learned
from geomml._solvers.whitening import discriminants, ranked_map
from geomml._supervision.classes import Classes


def learn_lfda(classes: Classes, n_neighbors: int, embedding: str, n_components: int | None) -> Learned:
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
