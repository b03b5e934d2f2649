"""SDML: the graphical lasso  tr(CA) − log det A + α ‖A‖₁ off the diagonal,  with C = A0⁻¹ + η (S − D)."""

import math
from dataclasses import replace

import numpy as np
import scipy.linalg

from geomml._core.arrays import Array, Floats, Ints, row_blocks
from geomml._core.matrices.linalg import symmetric_factor, symmetrised
from geomml._core.matrices.optimise import Solution, Stopping
from geomml._core.runtime.deadline import check_deadline
from geomml._learners.solvers.outputs import Learned, output_map, reduced
from geomml._learners.solvers.prior import prior_for
from geomml._learners.supervision.base import Supervision

DEFAULT_SHARE = 0.9  # of the largest η that keeps C positive definite
RELAXATION = 1.6
CHECK_EVERY = 5


class Unbounded(ValueError):
    """The given η leaves C indefinite."""


def learn_sdml(
    supervision: Supervision,
    balance_param: float | None,
    sparsity_param: float,
    prior: str | Array,
    n_components: int | None,
    stop: Stopping,
) -> Learned:
    coordinates, eye = supervision.coordinates, np.eye(supervision.rank)
    contrast = supervision.moments.dissimilar - supervision.moments.similar
    prior_inverse = prior_for(prior, supervision).inverse
    balance = _balance(balance_param, contrast, prior_inverse)
    C = symmetrised(prior_inverse - balance * contrast)
    if coordinates.basis is None or sparsity_param == 0:
        solution = solve_sdml(C, sparsity_param, stop)
        linear_map = output_map(supervision, solution.factor, 1.0, n_components)
    else:
        # The penalty is on columns, so it cannot be solved in the span. But few columns are linked to others.
        axes, core = coordinates.expand(eye), C - eye
        diagonal, linked = screen_wide(core, axes, sparsity_param)
        solution = solve_sdml(np.eye(len(linked)) + axes[:, linked].T @ core @ axes[:, linked], sparsity_param, stop)
        scale = diagonal**-0.5
        scale[linked] = 1
        block = symmetric_factor(solution.factor) if len(linked) else solution.factor
        linear_map = reduced(supervision, coordinates.lift_by_columns(scale, linked, block), n_components)
    return Learned(linear_map, {"n_iter_": solution.n_iter, "balance_param_": balance}, solution.converged)


def with_exact_zeros(A: Floats) -> Floats:
    """LᵀL rounds the entries that the penalty made zero."""
    scale = np.sqrt(np.diag(A))
    return np.where(np.abs(A) > 1e-11 * np.outer(scale, scale), A, 0.0)


def _balance(given: float | None, contrast: Floats, prior_inverse: Floats) -> float:
    """η, for `contrast` = D − S. The default is capped, so that C stays well conditioned."""
    values = scipy.linalg.eigvalsh(contrast, prior_inverse, check_finite=False)
    size = float(np.abs(values).max())
    limit = 1 / float(values[-1]) if values[-1] > 1e-10 * size else math.inf
    if given is None:
        return DEFAULT_SHARE * (min(limit, 100 / size) if size else 1.0)
    if given >= limit * (1 - 1e-9):
        raise Unbounded(
            f"balance_param={given!r} weighs the pairs so heavily that the objective can be unbounded. The largest "
            f"weight that works here is {limit * (1 - 1e-3):.4g}. Use a smaller one, or None to have it chosen."
        )
    return given


def solve_sdml(C: Floats, alpha: float, stop: Stopping) -> Solution:
    """A column with no off-diagonal entry of C above α has none in A, and is solved on its own."""
    linked = np.flatnonzero((np.abs(C - np.diag(np.diag(C))) > alpha).any(axis=0))
    solution = _graphical_lasso(C[np.ix_(linked, linked)], alpha, stop)
    factor = np.diag(np.diag(C) ** -0.5)
    factor[np.ix_(linked, linked)] = solution.factor
    alone = float(np.sum(1 + np.log(np.delete(np.diag(C), linked))))
    return replace(solution, factor=factor, objective=solution.objective + alone)


def screen_wide(core: Floats, basis: Floats, alpha: float) -> tuple[Floats, Ints]:
    """For C = I + Bᵀ core B, a block at a time: its diagonal, and the columns that are linked to others."""
    half, width = core @ basis, basis.shape[1]
    linked = np.zeros(width, dtype=bool)
    for block in row_blocks(width, width):
        check_deadline()
        entries = np.abs(basis[:, block].T @ half)
        np.fill_diagonal(entries[:, block], 0)
        linked[block] = entries.max(axis=1) > alpha
    return 1 + np.einsum("ij,ij->j", basis, half), np.flatnonzero(linked)


def _graphical_lasso(C: Floats, alpha: float, stop: Stopping) -> Solution:
    """ADMM, on C scaled to a unit diagonal. It stops when the optimality conditions hold to `stop.tol`."""
    if len(C) == 0:
        stop.observe(0.0)
        return Solution(C, 0.0, 1, True)
    scale = np.sqrt(np.diag(C))
    C, penalty = C / scale[:, None] / scale, alpha / np.outer(scale, scale)
    np.fill_diagonal(penalty, 0)
    offset = 2 * float(np.log(scale).sum())
    sparse = np.linalg.inv(C) if alpha == 0 else np.eye(len(C))
    dual, step, converged = np.zeros_like(C), 1.0, False
    for iteration in range(1, stop.max_iter + 1):
        check_deadline()
        values, vectors = np.linalg.eigh(step * (sparse - dual) - C)
        # The positive root of step · x² − values · x − 1, in a form that cannot cancel.
        roots = np.exp(np.arcsinh(values / (2 * step**0.5)) / 2) / step**0.25
        dense = (vectors * roots) @ (vectors * roots).T
        previous, mixed = sparse, RELAXATION * dense + (1 - RELAXATION) * sparse + dual
        dual = np.clip(mixed, -penalty / step, penalty / step)
        sparse = mixed - dual
        objective = float(np.vdot(C, dense) - 2 * np.log(roots).sum() + np.vdot(penalty, np.abs(dense))) + offset
        stop.observe(objective)
        if iteration % CHECK_EVERY == 0:
            converged = _violation(sparse, C, penalty) <= stop.tol
            if converged:
                break
            # Even out the two residuals, each relative to its own variable.
            primal = np.linalg.norm(dense - sparse) / np.linalg.norm(dense)
            moved = np.linalg.norm(sparse - previous) / max(float(np.linalg.norm(dual)), 1e-300)
            if iteration <= 200 and primal > 0 and moved > 0:
                change = float(np.clip(np.sqrt(primal / moved), 0.3, 3))
                step, dual = step * change, dual / change
    factor = np.linalg.cholesky(sparse).T if converged else (vectors * roots).T
    return Solution(factor / scale, objective, iteration, converged)


def _violation(A: Floats, C: Floats, penalty: Floats) -> float:
    """How far A⁻¹ − C is from a subgradient of the penalty."""
    try:
        root = np.linalg.inv(np.linalg.cholesky(A))
    except np.linalg.LinAlgError:
        return math.inf
    gap = root.T @ root - C
    return float(np.where(A == 0, np.abs(gap) - penalty, np.abs(gap - penalty * np.sign(A))).max())
