"""SCML: a metric Σ w_k b_k b_kᵀ over fixed directions b_k, whose weights w ≥ 0 minimise

    mean max(0, 1 + d²(a, b) − d²(a, c)) + β Σ w_k.

L-BFGS runs on √w. The loss is taken through the d by d metric, so no array of triplets by directions is made.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._core.matrices.optimise import Stopping, minimise
from geomml._core.runtime.deadline import check_deadline
from geomml._learners.solvers.lmnn import snapped
from geomml._learners.solvers.outputs import Learned, output_map
from geomml._learners.supervision.pairs import Pairs, PairSet
from geomml._neighbors.exact import ExactSearch

ROUNDING = 0.1  # the hinge's corner is rounded over this share of the margin, because L-BFGS stalls on corners
OFFSET = 0.05  # keeps the relative test from chasing the last digits of a loss that is all but zero
NEGLIGIBLE = 1e-6  # of the largest weight
MOST_BY_DEFAULT = 1000


def learn_scml(
    triplets: Pairs,
    beta: float,
    basis: Floats | None,
    n_basis: int | None,
    n_components: int | None,
    stop: Stopping,
    rng: np.random.Generator,
) -> Learned:
    near, far = _on_their_own_rows(triplets)
    if basis is None:
        basis = contrast_directions(near, far, n_basis, rng)
    else:
        basis = basis @ triplets.coordinates.axes(triplets.rank).T
    # Each direction is scaled to an even spread, and starts with an even share of a typical distance.
    # The columns' own spreads count too, or a direction in which they all but cancel would magnify noise.
    scatter = near.mean_scatter() + far.mean_scatter()
    spreads = np.einsum("ij,ij->i", basis @ (scatter + np.diag(np.diag(scatter))), basis)
    if not spreads.any():
        raise ValueError("The triplets do not vary along any row of basis.")
    live = spreads > 1e-24 * spreads.max()
    basis, prices = basis[live] / np.sqrt(spreads[live, None]), beta / spreads[live]
    start = np.full(len(basis), (4 / len(basis)) ** 0.5)
    objective = scml_objective(near, far, basis, prices)
    solution = minimise(objective, start, replace(stop, observe=lambda value: stop.observe(value - OFFSET)))
    roots = np.where(solution.factor**2 > NEGLIGIBLE * np.max(solution.factor**2), solution.factor, 0)
    cautions = []
    if roots @ roots < 1e-3:
        roots = start
        cautions.append(UserWarning("No direction orders the triplets well enough to pay beta, so all are kept."))
    factor = np.zeros((triplets.rank,) * 2)
    used = roots[roots != 0, None] * basis[roots != 0]
    factor[: len(used)] = np.linalg.qr(used, mode="r")
    attributes = {"n_iter_": solution.n_iter, "objective_": objective(roots, 1e-12)[0] - OFFSET}
    linear_map = output_map(triplets, factor, 0.0, n_components)
    return Learned(linear_map, attributes, solution.converged, cautions=tuple(cautions))


def _on_their_own_rows(triplets: Pairs) -> list[PairSet]:
    """Points that no triplet names must not set the precision to which the others are snapped."""
    sides = triplets.similar, triplets.dissimilar
    used = np.bincount(np.concatenate([side.index.ravel() for side in sides])) > 0
    rows, places = triplets.rows(np.flatnonzero(used)), np.cumsum(used) - 1
    rows = snapped(rows - rows[places[sides[0].index[0, 0]]])
    return [PairSet(rows, places[side.index], side.weights) for side in sides]


def scml_objective(near: PairSet, far: PairSet, basis: Floats, prices: Floats) -> Callable[..., tuple[float, Floats]]:
    """A function of √w, with `OFFSET` added. Triplets share many of their pairs, and each is measured once."""
    n, shares = len(near.points), near.weights / near.weights.sum()
    both = np.sort(np.vstack([near.index, far.index]), axis=1)
    distinct, places = np.unique(both[:, 0] * n + both[:, 1], return_inverse=True)
    pairs = PairSet(near.points, np.column_stack(np.divmod(distinct, n)), np.ones(len(distinct)))
    nearer, farther = places.reshape(2, -1)

    def objective(roots: Floats, rounding: float = ROUNDING) -> tuple[float, Floats]:
        scaled = roots[:, None] * basis
        metric = scaled.T @ scaled
        lengths = np.concatenate([np.einsum("ij,ij->i", block @ metric, block) for block, _ in pairs.blocks()])
        excess = 1 + lengths[nearer] - lengths[farther]
        slopes = np.clip(excess / rounding + 0.5, 0, 1)
        pulls = shares * slopes
        loss = OFFSET + float(pulls @ (excess + rounding / 2 * (1 - slopes)))
        forces = np.bincount(nearer, pulls, len(lengths)) - np.bincount(farther, pulls, len(lengths))
        scatter, done = np.zeros_like(metric), 0
        for block, _ in pairs.blocks():
            active = np.flatnonzero(forces[done : done + len(block)])
            moved = block[active]
            scatter += (moved.T * forces[done + active]) @ moved
            done += len(block)
        return loss + float(prices @ roots**2), 2 * roots * (np.einsum("ij,ij->i", basis @ scatter, basis) + prices)

    return objective


def contrast_directions(near: PairSet, far: PairSet, count: int | None, rng: np.random.Generator) -> Floats:
    """The axes of far scatter less near scatter, over random handfuls of triplets."""
    points, width = near.points, near.points.shape[1]
    count = count or max(min(40 * width, MOST_BY_DEFAULT), 2 * width)
    found = []
    for chosen in rng.choice(
        len(near.index), (-(-count // width), max(2 * width, 10)), p=near.weights / near.weights.sum()
    ):
        check_deadline()
        short, long = (points[side.index[chosen, 0]] - points[side.index[chosen, 1]] for side in (near, far))
        found.append(np.linalg.eigh(long.T @ long - short.T @ short)[1].T[::-1])
    return np.vstack(found)[:count]


def local_discriminants(rows: Floats, codes: Ints, count: int | None, rng: np.random.Generator) -> Floats:
    """Fisher's discriminants among the rows of each class that lie nearest to a centre, at two sizes of region."""
    (n, width), classes = rows.shape, [np.flatnonzero(codes == code) for code in np.unique(codes)]
    each = min(len(classes) - 1, width)
    count = count or max(min(20 * width, MOST_BY_DEFAULT // 2), 2 * width)
    centres = rows[rng.permutation(n)[: -(-count // (2 * each))]]
    sizes = (10, 20) if width <= 50 else (20, 50)
    regions = [own[ExactSearch(rows[own]).nearest(centres, min(sizes[1], len(own)))[0]] for own in classes]
    found = [
        _discriminants([rows[region[block, :size]] for region in regions])[:, :each].reshape(-1, width)
        for size in sizes
        for block in row_blocks(len(centres), width * max(width, size * len(classes)), 1 << 18)
    ]
    directions = np.vstack(found)[:count]
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _discriminants(classes: list[Floats]) -> Floats:
    """For many regions at once. Each class has the shape (regions, rows, columns)."""
    check_deadline()
    means = np.stack([rows.mean(axis=1) for rows in classes], axis=1)
    offsets = np.concatenate([rows - means[:, [code]] for code, rows in enumerate(classes)], axis=1)
    means -= means.mean(axis=1, keepdims=True)
    within = offsets.mT @ offsets
    # A region can have fewer rows than columns, or none that differ.
    spread = np.einsum("rii->ri", within)
    floor = 1e-6 * (spread + np.sum(means**2, axis=1)).mean(axis=1, keepdims=True)
    spread += 0.1 * spread + np.where(floor > 0, floor, 1)
    solved = np.linalg.solve(within, means.mT)
    directions = (solved @ np.linalg.eigh(means @ solved)[1][:, :, ::-1]).mT
    return np.where(directions.any(axis=2, keepdims=True), directions, 1.0)
