"""MLKR by L-BFGS on L: the leave-one-out error of kernel regression,

    Σ (ŷ_i − y_i)²,    ŷ_i = Σ_j p_ij y_j,    p_ij ∝ exp(−d²(i, j)) for j ≠ i.

The kernel is made a block of rows at a time, and never kept.
"""

from collections.abc import Sequence

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks, squared_norms
from geomml._core.matrices.optimise import Objective, Stopping, minimise
from geomml._core.runtime.deadline import check_deadline
from geomml._core.runtime.threads import share_out
from geomml._core.stats.sampling import stratified_sample
from geomml._learners.solvers.discriminants import ranked_map
from geomml._learners.solvers.lmnn import snapped
from geomml._learners.solvers.outputs import Learned
from geomml._learners.supervision.classes import Continuous

START_SPREAD = 8  # at most, as a mean squared norm. A wide kernel has a smoother loss, and leads to lower minima.
CACHED_CELLS = 1 << 16
LEAST_EXPONENT = -60.0  # smaller weights change no sum, and would slow the products with subnormal numbers
SINGLE_REACH = 3000.0  # of squared norms, up to which float32 keeps the exponents to about three decimals


def learn_mlkr(
    target: Continuous,
    init: Floats | None,
    n_components: int | None,
    max_scored_rows: int | None,
    stop: Stopping,
    rng: np.random.Generator,
) -> Learned:
    coordinates, n = target.coordinates, len(target.values)
    # The objective is the same in any units, so take even ones.
    unit = 1 / target.all_rows.std(axis=0) if coordinates.basis is None else np.ones(target.rank)
    rows = snapped((target.all_rows - target.all_rows[0]) * unit)
    rows -= rows.mean(axis=0)
    values = (target.values - target.values.mean()) / target.values.std()
    objective = mlkr_objective(rows, values, stratified_sample(target.codes, max_scored_rows or n, rng))
    if init is None:
        start, size = _start(rows, n_components, objective)
    else:
        start, size = init @ coordinates.axes(target.rank).T / unit, 0.0
    solution = minimise(objective, start, stop)
    factor = solution.factor * unit
    if n_components is None and len(factor) == target.rank:
        linear_map = coordinates.lift(factor, size)
    else:
        widest_first = np.linalg.eigh(factor @ target.moments.covariance @ factor.T)[1][:, ::-1].T
        linear_map = ranked_map(target, widest_first @ factor, n_components or len(factor))
    return Learned(linear_map, {"n_iter_": solution.n_iter, "objective_": solution.objective}, solution.converged)


def _start(rows: Floats, n_components: int | None, objective: Objective) -> tuple[Floats, float]:
    """The identity or the principal axes, and the size to which they were scaled."""
    axes = np.eye(rows.shape[1])
    if n_components is not None and n_components < len(axes):
        axes = np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :n_components].T
    size = min(1.0, (START_SPREAD / squared_norms(rows @ axes.T).mean()) ** 0.5)
    return size * axes, size


def mlkr_objective(rows: Floats, values: Floats, scored: Ints) -> Objective:
    """The mean squared error of the `scored` rows. Every row serves as a neighbour."""
    (n, width), narrow_rows = rows.shape, rows.astype(np.float32)
    ones_and_values = np.vstack([np.ones(n), values]).astype(np.float32)
    blocks = [scored[block] for block in row_blocks(len(scored), n, max(CACHED_CELLS, 32 * n))]
    # NumPy compares with an array several times faster than with a number.
    floor = np.full((len(blocks[0]), n), LEAST_EXPONENT, np.float32)

    def objective(L: Floats) -> tuple[float, Floats]:
        mapped = rows @ L.T
        left, right = _exponent_factors(mapped)

        def sums(some: Sequence[Ints]) -> tuple[float, Floats, Floats]:
            loss, drawn, cross = 0.0, np.zeros(n), np.zeros((width, width))
            for block in some:
                check_deadline()
                kernel = _kernel(left[block] @ right, block, floor[: len(block)])
                total, weighted = (kernel @ ones_and_values.T).T
                predicted = weighted / total
                errors = predicted - values[block]
                loss += float(errors @ errors)
                # The pair (i, j) weighs error_i · p_ij · (y_j − ŷ_i), which sums to zero over j.
                shares = (errors / total).astype(np.float32)
                kernel *= np.array([-predicted * shares, shares]).T @ ones_and_values
                drawn += ones_and_values[0, : len(block)] @ kernel
                cross += narrow_rows[block].T @ (kernel @ narrow_rows)
            return loss, drawn, cross

        loss, drawn, cross = map(sum, zip(*share_out(sums, blocks, parallel=n > 1000), strict=True))
        gradient = L @ (cross + np.transpose(cross)) - (mapped.T * drawn) @ rows
        return loss / len(scored), 4 / len(scored) * gradient

    return objective


def _exponent_factors(mapped: Floats) -> tuple[Floats, Floats]:
    """Their product is −d²(i, j) / log 2, since powers of two are the quickest to take."""
    norms = squared_norms(mapped) / np.log(2)
    dtype = np.dtype(np.float32 if norms.mean() < SINGLE_REACH else np.float64)
    left: Floats = np.ones((len(mapped), mapped.shape[1] + 2), dtype)
    right = np.ones(left.shape[::-1], left.dtype)
    left[:, 2:], right[2:] = mapped * (2 / np.log(2)), mapped.T
    left[:, 0] = right[1] = -norms
    return left, right


def _kernel(exponents: Floats, own: Ints, floor: Floats) -> Floats:
    """Each row's weights up to a factor, with none to speak of on itself. It overwrites `exponents`."""
    each = np.arange(len(own))
    exponents[each, own] = -np.inf
    highest = exponents[each, exponents.argmax(axis=1)]
    if len(remote := np.flatnonzero(np.abs(highest) > -LEAST_EXPONENT / 3)):
        exponents[remote] -= highest[remote, None]
    kernel = exponents.astype(np.float32, copy=False)
    return np.exp2(np.maximum(kernel, floor, out=kernel), out=kernel)
