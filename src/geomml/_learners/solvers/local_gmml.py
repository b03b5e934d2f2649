"""LocalGMML: GMML's closed form, repeated on each row's neighbours.

With n rows and d columns, step(S, D) is S⁻¹ #½ D after each matrix is scaled to trace 1, shrunk off its diagonal and
given a ridge. L starts as the step of the all-pairs S and D. Then each round does this:

1. Draw anchor rows, and find each one's nearest rows in its class and in other classes, passing over near-copies.
2. Weigh a neighbour at squared distance g by exp(−g/τ), where τ follows the spacing of rows near the anchor. `hit` is
   the own class's share of the weight, and `miss` is the rest.
3. Sum the differences' outer products into S and D, with each anchor weighted by miss^1.5 · hit^0.75.
4. Multiply L by a power of step(S, D). The power shrinks from round to round, and in each direction by as much as the
   anchors disagree.

For a continuous target, an anchor's nearest rows are taken whatever their values. One whose value differs by g counts
s = exp(−g² / (2 · mean g²)) in S, and 1 − s in D.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._core.matrices.optimise import Observer
from geomml._core.stats.sampling import distinct_by_class, stratified_sample
from geomml._learners.solvers.outputs import Learned, leading_directions
from geomml._learners.supervision.classes import Classes
from geomml._neighbors.evidence import NeighborGraph

SAMPLED_ROWS, SAMPLED_CELLS = 60_000, 1 << 26  # that rounds draw from
SEARCHED_ROWS = 16_000  # in one round
SOFTNESS = 0.5
# Steps shrink from the first. That is longer where the rounds are few, so that the steps add up to about the same.
STEP_DECAY, TOTAL_STEP, SHORTEST_FIRST, LONGEST_FIRST = 0.88, 8.7, 1.5, 2.2
MOST_EXTRA = 0.05  # that a step's length adds to a log eigenvalue
MOST_OUTPUTS = 16  # with more, the leading directions are as good, and a refit overfits
OUTPUT_ROUNDS = 10
# Neighbours lie close together in few dimensions, so it takes more of them to show a trend.
OUTPUT_NEIGHBORS, OUTPUT_SOFTNESS = 30, 2.0
OUTPUT_STEP, OUTPUT_DECAY, RIDGE_FACTOR = 8.0, 0.85, 5


def sample_size(width: int, cells: int = SAMPLED_CELLS) -> int:
    """How many rows are worth keeping. Of wide ones, fewer."""
    return min(max(cells // width, SEARCHED_ROWS), SAMPLED_ROWS)


@dataclass(frozen=True)
class RowSample:
    """Distinct rows in the solver's coordinates, sorted by class."""

    rows: Floats
    codes: Ints
    targets: np.ndarray
    weights: Floats | None
    n_columns: int  # the solver has fewer where the data are wide

    @staticmethod
    def of(classes: Classes, rng: np.random.Generator) -> "RowSample":
        codes, n_columns = classes.codes, len(classes.coordinates.kept)
        live = np.flatnonzero(codes >= 0)
        chosen = live[stratified_sample(codes[live], sample_size(classes.rank), rng, floor=4)]
        # float32 has a short range, and unstandardised columns may have any size.
        unit = 1 / np.sqrt(np.trace(classes.moments.covariance))
        rows = classes.rows(chosen, np.float32 if len(chosen) > n_columns else np.float64, unit)
        # Rows repeat when their targets do too, and stay sorted by class.
        kinds = np.unique(classes.targets[chosen], return_inverse=True)[1]
        order, weights = distinct_by_class(rows, kinds, None if classes.weights is None else classes.weights[chosen])
        # The columns are reordered in blocks, since a second copy of a wide sample would set the peak of memory.
        for block in row_blocks(rows.shape[1], len(rows)):
            rows[: len(order), block] = rows[order, block]
        return RowSample(rows[: len(order)], codes[chosen[order]], classes.targets[chosen[order]], weights, n_columns)

    @property
    def ridge(self) -> float:
        """For a scatter of trace 1. The terms in n hold back small samples."""
        n_rows = len(self.rows)
        return 0.03 / self.n_columns + 2 / n_rows + 50 / n_rows**2

    def shrunk(self, scatter: Floats) -> Floats:
        """With trace 1, links between columns trusted only as far as the rows can show them, and the ridge."""
        n_rows, width = len(self.rows), self.n_columns
        # Wide rows are fitted in their span, whose axes are not columns.
        trust = n_rows / (n_rows + 2 * width) if n_rows > width else 1
        size = scatter.trace() or 1
        shrunk = scatter * (trust / size)
        shrunk.flat[:: len(shrunk) + 1] = scatter.diagonal() / size + self.ridge
        return shrunk

    def draw(self, n_anchors: int | None, rng: np.random.Generator) -> tuple["RowSample", Ints]:
        """The part to search, and the anchors in it."""
        part = self
        if len(self.codes) > SEARCHED_ROWS:
            chosen = stratified_sample(self.codes, SEARCHED_ROWS, rng, floor=4)
            weights = None if self.weights is None else self.weights[chosen]
            part = RowSample(self.rows[chosen], self.codes[chosen], self.targets[chosen], weights, self.n_columns)
        return part, stratified_sample(part.codes, n_anchors or min(max(len(part.codes) // 4, 1000), 2000), rng)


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
        del part, mapped, evidence  # For wide rows, holding two rounds' arrays would set the peak of memory.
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


def few_outputs(
    classes: Classes, sample: RowSample, L: Floats, count: int, n_anchors: int | None, rng: np.random.Generator
) -> Floats:
    """The leading outputs of L, turned and stretched to suit the neighbours that they themselves give."""
    W = leading_directions(L, classes, count, trusted=True)
    if count <= MOST_OUTPUTS and count < classes.rank:
        W = refit_outputs(classes, sample, L, W, n_anchors, rng)
        W = leading_directions(W @ L, classes, count, trusted=True) @ W
    return W @ L


def refit_outputs(
    classes: Classes, sample: RowSample, L: Floats, W: Floats, n_anchors: int | None, rng: np.random.Generator
) -> Floats:
    """W projects the space that L maps to. Steps are W (S − D)(S + D)⁻¹; the round with fewest errors wins."""
    part, anchors = sample.draw(n_anchors, rng)
    rows = part.rows @ (L.T / np.abs(L).max()).astype(part.rows.dtype)
    best, fewest = W, np.inf
    for number in range(OUTPUT_ROUNDS + 1):
        mapped = rows @ W.T.astype(rows.dtype)
        evidence = classes.evidence(mapped, part.targets, part.weights, anchors, OUTPUT_NEIGHBORS, OUTPUT_SOFTNESS)
        if evidence.errors < fewest:
            best, fewest = W, evidence.errors
        if number == OUTPUT_ROUNDS or evidence.sides is None:
            break
        scatters = [side.on(rows).scatter() for side in evidence.sides]
        sizes = [np.vdot(W @ scatter, W) for scatter in scatters]
        if min(sizes) <= 0:
            break
        similar, dissimilar = scatters[0] / sizes[0], scatters[1] / sizes[1]
        curvature = similar + dissimilar
        curvature += RIDGE_FACTOR * sample.ridge * np.trace(curvature) * np.eye(len(curvature))
        W = W - OUTPUT_STEP * OUTPUT_DECAY**number * np.linalg.solve(curvature, (similar - dissimilar) @ W.T).T
    return best
