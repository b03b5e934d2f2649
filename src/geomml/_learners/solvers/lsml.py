"""LSML by L-BFGS on L. Where the prior is the identity, and with weights that sum to 1, it minimises

‖L‖² − 2 log|det L| − d + γ Σ w max(0, d(a, b) − d(c, d))²
"""

from dataclasses import replace

import numpy as np

from geomml._core.arrays import Array, Floats, squared_norms
from geomml._core.matrices.optimise import Objective, Solution, Stopping, inverse_root, minimise
from geomml._learners.solvers.outputs import Learned, output_map
from geomml._learners.solvers.prior import prior_for
from geomml._learners.supervision.pairs import Pairs, PairSet


def learn_lsml(
    quadruplets: Pairs, gamma: float, prior: str | Array, n_components: int | None, stop: Stopping
) -> Learned:
    start = prior_for(prior, quadruplets).factor()
    rows = quadruplets.all_rows @ start.T
    near, far = quadruplets.similar.on(rows), quadruplets.dissimilar.on(rows)
    solution = solve_lsml(near, far, gamma / near.weights.sum(), stop)
    attributes = {"n_iter_": max(solution.n_iter, 1), "objective_": solution.objective}
    return Learned(output_map(quadruplets, solution.factor @ start, 1.0, n_components), attributes, solution.converged)


def solve_lsml(near: PairSet, far: PairSet, price: float, stop: Stopping) -> Solution:
    """It stops when the objective is within the share `stop.tol` of its minimum."""
    objective, gap = lsml_objective(near, far, price), np.inf
    # The broken quadruplets set most of the curvature, and in these variables it is about even.
    broken = near.squared_lengths() > far.squared_lengths()
    curvature = np.zeros((near.points.shape[1],) * 2)
    curvature += price * PairSet(near.points, near.index[broken], near.weights[broken]).scatter()
    P = inverse_root(np.eye(len(curvature)) + 0.25 * curvature + 1e-12 * np.diag(np.diag(curvature))) / 2

    def preconditioned(M: Floats) -> tuple[float, Floats]:
        nonlocal gap
        value, gradient = objective(L := M @ P)
        # The problem is convex in A, and this is its duality gap to second order.
        gap = float(np.sum((gradient @ L.T) ** 2)) / 8
        return value, gradient @ P.T

    def stop_when_near(value: float) -> None:
        stop.observe(value)
        if gap <= stop.tol * value:
            raise StopIteration

    # The first step has length 1, which from the identity could land on a singular L.
    solution = minimise(preconditioned, 2 * np.eye(len(P)), Stopping(stop.max_iter, 1e-3 * stop.tol, stop_when_near))
    return replace(solution, factor=solution.factor @ P)


def lsml_objective(near: PairSet, far: PairSet, price: float) -> Objective:
    def objective(L: Floats) -> tuple[float, Floats]:
        value = float(np.vdot(L, L)) - 2 * np.linalg.slogdet(L)[1] - len(L)
        gradient = L - np.linalg.inv(L).T
        for (first, weights), (second, _) in zip(near.blocks(), far.blocks(), strict=True):
            squares = squared_norms(first @ L.T), squared_norms(second @ L.T)
            broken = np.flatnonzero(squares[0] > squares[1])
            long, short = np.sqrt(squares[0][broken]), np.sqrt(squares[1][broken])
            pull = price * weights[broken] * (long - short)
            value += float(pull @ (long - short))
            steps = np.concatenate([first[broken], second[broken]])
            slopes = np.concatenate([pull / long, -pull / np.where(short > 0, short, np.inf)])
            gradient += (L @ steps.T * slopes) @ steps
        return value, 2 * gradient

    return objective
