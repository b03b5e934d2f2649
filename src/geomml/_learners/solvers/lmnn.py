"""LMNN by L-BFGS on L, over a working set of impostors:

    (1 − μ) Σ d²(i, j) + μ Σ max(0, 1 + d²(i, j) − d²(i, l))

Rows are sorted by class throughout.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks, squared_norms
from geomml._core.matrices.optimise import Objective, Solution, Stopping, inverse_root, minimise
from geomml._kernels.active import kernels
from geomml._learners.solvers.outputs import Learned, output_map
from geomml._learners.supervision.classes import Classes
from geomml._neighbors.exact import ExactSearch
from geomml._neighbors.search import new_impostors

# The hinge's corner is rounded over this share of the margin, because L-BFGS stalls on corners.
ROUNDING = 0.05
# The gradient vanishes with L, so a direction that a round has flattened would never grow back.
LEAST_SCALE = 0.02
MOST_IMPOSTORS = 4_000_000


def learn_lmnn(
    classes: Classes,
    n_neighbors: int,
    regularization: float,
    ridge: float | str,
    n_components: int | None,
    stop: Stopping,
) -> Learned:
    order = np.argsort(classes.codes, kind="stable")
    rows, codes = snapped(classes.rows(order)), classes.codes[order]
    targets = target_neighbors(rows, codes, min(n_neighbors, int(np.bincount(codes).max()) - 1))
    n_columns = len(classes.coordinates.kept)
    ridge = automatic_ridge(len(rows), n_columns) if isinstance(ridge, str) else ridge
    solution = solve_lmnn(rows, codes, targets, 1 - regularization, stop, ridge / n_columns)
    crowded = (
        f"stopped at its limit of {MOST_IMPOSTORS:,} impostor pairs, because the classes overlap heavily. "
        "Fit it on fewer rows, or use LocalGMML."
    )
    return Learned(
        output_map(classes, solution.factor, solution.rest, n_components),
        {"n_iter_": solution.n_iter, "objective_": solution.objective, "ridge_": ridge},
        solution.converged,
        obstacle=crowded * (solution.n_iter < stop.max_iter),
    )


def automatic_ridge(n_rows: int, n_columns: int) -> float:
    """Zero while the rows outnumber the entries of A. Past that, the optimum fits the noise in faint directions."""
    return float(np.clip((n_columns * (n_columns + 1) / 2 / n_rows - 1) / 2, 0, 10))


def target_neighbors(rows: Floats, codes: Ints, k: int) -> Ints:
    """Each row's k nearest in its class. In a class too small for that, the row itself marks the gaps."""
    targets = np.repeat(np.arange(len(rows))[:, None], k, axis=1)
    for start, stop in pairwise(np.searchsorted(codes, np.arange(codes[-1] + 2))):
        count = min(k, stop - start - 1)
        if count > 0:
            targets[start:stop, :count] = start + ExactSearch(rows[start:stop]).nearest(None, count)[0]
    return targets


def lmnn_objective(rows: Floats, targets: Ints, impostors: Ints, push: float, rounding: float) -> Objective:
    """`impostors` holds i · n + l for each pair in the working set."""
    anchors, others = np.divmod(np.sort(impostors), len(rows))
    targets = np.ascontiguousarray(targets, np.int64)

    def objective(L: Floats) -> tuple[float, Floats]:
        padded = np.zeros((len(L) + -len(L) % 8, L.shape[1]))
        padded[: len(L)] = L
        value, forces = kernels.margin_loss(rows @ padded.T, targets, anchors, others, push, rounding)
        return value, 2 * (forces.T @ rows)[: len(L)]

    return objective


def solve_lmnn(rows: Floats, codes: Ints, targets: Ints, push: float, stop: Stopping, ridge: float = 0.0) -> Solution:
    # With the targets fixed the problem is the same in any coordinates, so take well-conditioned ones.
    steps = (rows[targets] - rows[:, None, :]).reshape(-1, rows.shape[1])
    noise = ridge * squared_norms(steps).mean()
    spread = steps.T @ steps / len(steps) + np.diag(0.01 * rows.var(axis=0) + noise)
    P = inverse_root(spread) / np.sqrt(len(spread))
    rows, penalty = rows @ P.T, (1 - push) * len(steps) * noise * (P @ P.T)
    L: Floats = np.eye(len(P))
    impostors = np.empty(0, np.int64)
    n_iter, budget, settled = 0, 4, False
    while True:
        mapped = rows @ L.T
        reach = _reach(mapped, targets)
        found, violated = new_impostors(mapped, codes, reach, impostors)
        converged = settled and not violated
        if converged or n_iter >= stop.max_iter or len(impostors) >= MOST_IMPOSTORS:
            break
        if budget < 64:
            # Early rounds collect pairs that soon stop mattering. Later ones only add, so the loop ends.
            impostors = impostors[_squared_lengths(mapped, impostors) < 1.5 * reach[impostors // len(rows)]]
        impostors = np.sort(np.concatenate([impostors, found]))
        objective = _penalised(lmnn_objective(rows, targets, impostors, push, ROUNDING), penalty)
        if budget < 64 or np.abs(L).max() < LEAST_SCALE:
            left, scales, right = np.linalg.svd(L)
            L = (left * np.maximum(scales, LEAST_SCALE)) @ right
        solution = minimise(objective, L, replace(stop, max_iter=min(budget, stop.max_iter - n_iter)))
        # The first step has length 1, which from the identity can land on zero.
        L, settled = solution.factor, solution.converged and n_iter > 0
        n_iter, budget = n_iter + max(solution.n_iter, 1), min(2 * budget, 128)
    exact = lmnn_objective(rows, targets, np.concatenate([impostors, found]), push, 1e-12)(L)[0]
    # Where the columns say nothing of the classes, the optimum puts all rows in one place. Plain distance is usable.
    collapsed = (rows @ L.T).std(axis=0).max() < 1e-4
    return Solution(np.eye(len(L)) if collapsed else L @ P, exact, n_iter, converged, rest=float(collapsed))


def _penalised(objective: Objective, penalty: Floats) -> Objective:
    def total(L: Floats) -> tuple[float, Floats]:
        (value, gradient), pulled = objective(L), L @ penalty
        return value + float(np.vdot(pulled, L)), gradient + 2 * pulled

    return total if penalty.any() else objective


def snapped(rows: Floats) -> Floats:
    """To seven digits of each column's spread. A change of unit moves the last digits, and the search would
    amplify that into other ties and another stopping point."""
    step = 2 ** (np.rint(np.log2(rows.std(axis=0))) - 24)
    return np.rint(rows / step) * step


def _squared_lengths(mapped: Floats, impostors: Ints) -> Floats:
    lengths = np.empty(len(impostors))
    for block in row_blocks(len(impostors), mapped.shape[1]):
        anchors, others = np.divmod(impostors[block], len(mapped))
        lengths[block] = squared_norms(mapped[anchors] - mapped[others])
    return lengths


def _reach(mapped: Floats, targets: Ints) -> Floats:
    """Rows of other classes within this squared distance are impostors."""
    farthest = np.max([squared_norms(mapped - mapped[column]) for column in targets.T], axis=0)
    return np.where(targets[:, 0] != np.arange(len(targets)), farthest + 1, -1)
