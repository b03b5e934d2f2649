"""LocalGMML: GMML's closed form, repeated on each row's neighbours. docs/method.md gives the recipe."""

import numpy as np
from scipy.linalg import lapack

from geomml._core.arrays import Floats
from geomml._core.matrices.optimise import Observer
from geomml._neighbors.evidence import NeighborGraph
from geomml._solvers.local_outputs import few_outputs
from geomml._solvers.local_sample import RowSample
from geomml._solvers.outputs import Learned
from geomml._supervision.classes import Classes

SOFTNESS = 0.5
# Steps shrink from the first. That is longer where the rounds are few, so that the steps add up to about the same.
STEP_DECAY, TOTAL_STEP, SHORTEST_FIRST, LONGEST_FIRST = 0.88, 8.7, 1.5, 2.2
MOST_EXTRA = 0.05  # that a step's length adds to a log eigenvalue


def learn_local_gmml(
    classes: Classes,
    n_rounds: int,
    n_neighbors: int,
    n_anchors: int | None,
    power: float,
    n_components: int | None,
    rng: np.random.Generator,
    observe: Observer,
) -> Learned:
    sample = RowSample.of(classes, rng)
    L, losses = midpoint(sample.shrunk(classes.moments.similar), sample.shrunk(classes.moments.dissimilar)), []
    first_step = min(max(TOTAL_STEP * (1 - STEP_DECAY) / (1 - STEP_DECAY**n_rounds), SHORTEST_FIRST), LONGEST_FIRST)
    for number in range(n_rounds):
        part, anchors = sample.draw(n_anchors, rng)
        mapped = part.rows @ (L.T / np.abs(L).max()).astype(part.rows.dtype)
        evidence = classes.evidence(mapped, part.targets, part.weights, anchors, n_neighbors, SOFTNESS)
        losses.append(evidence.loss)
        observe(evidence.loss)
        if evidence.sides is None:
            break
        try:
            logs, vectors = root(*(sample.shrunk(side.scatter()) for side in evidence.sides))
        except np.linalg.LinAlgError:
            # The neighbours coincide to within rounding, so their scatter says nothing.
            break
        logs *= STEP_DECAY**number * _confidence(*evidence.sides, vectors)
        # A long step serves where S and D differ little. Where they differ much it overshoots, and the rounds swing.
        logs = SHORTEST_FIRST * logs + np.clip((first_step - SHORTEST_FIRST) * logs, -MOST_EXTRA, MOST_EXTRA)
        L = (vectors * np.exp(logs)) @ (vectors.T @ L)
    if power != 1:
        values, vectors = np.linalg.eigh(L.T @ L)
        L = (vectors * np.maximum(values, 0) ** (power / 2)) @ vectors.T
    # No step moves a direction in which no row varies, so L is still the identity outside the span.
    rest = np.sqrt(sample.n_columns / (np.vdot(L, L) + sample.n_columns - len(L)))
    L, attributes = L * rest, {"n_iter_": len(losses), "loss_curve_": np.array(losses)}
    if n_components is None:
        return Learned(classes.coordinates.lift(L, float(rest)), attributes)
    return Learned(
        classes.coordinates.lift_outputs(few_outputs(classes, sample, L, n_components, n_anchors, rng)), attributes
    )


def midpoint(similar: Floats, dissimilar: Floats) -> Floats:
    """S⁻¹ #½ D."""
    factor = midpoint_factor(similar, dissimilar)
    return factor.T @ factor


def midpoint_factor(similar: Floats, dissimilar: Floats) -> Floats:
    """An L with LᵀL = S⁻¹ #½ D, in their own float type. A ridge makes this quick route accurate enough."""
    # With S = CCᵀ, this gives the eigenvalues of CᵀDC, and C⁻ᵀ times its eigenvectors. It is called directly, since on
    # small tables the wrappers of NumPy and SciPy take longer than LAPACK does.
    solve = lapack.ssygvd if similar.dtype == np.float32 else lapack.dsygvd
    values, vectors, failure = solve(dissimilar.T, similar.T, itype=2)
    if failure or not values[0] > 0:
        raise np.linalg.LinAlgError
    vectors *= values**0.25
    return vectors.T


def root(similar: Floats, dissimilar: Floats) -> tuple[Floats, Floats]:
    """The log eigenvalues and the eigenvectors of S⁻¹ #½ D."""
    values, vectors, failure = lapack.dsyevd(midpoint(similar, dissimilar).T, lower=True, overwrite_a=True)
    if failure or not values[0] > 0:
        raise np.linalg.LinAlgError
    return np.log(values), vectors


def _confidence(own: NeighborGraph, other: NeighborGraph, directions: Floats) -> Floats:
    """For each direction, the share of the step that stands out from the disagreement among anchors."""
    coordinates = own.rows @ directions.astype(own.rows.dtype)
    gradients, others = own.spread(coordinates), other.spread(coordinates)
    ones = np.ones(len(gradients), gradients.dtype)
    gradients /= (ones @ gradients).sum() or 1
    gradients -= others / ((ones @ others).sum() or 1)
    signal, noise = (ones @ gradients) ** 2, ones @ (gradients * gradients)
    return np.maximum(0, 1 - 2 * noise / np.maximum(signal, 1e-30))
