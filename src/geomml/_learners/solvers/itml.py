"""ITML with its slacks solved in closed form. Where the prior is the identity, it minimises

‖L‖² − 2 log|det L| − d + γ Σ_violated w (r − log r − 1),    r = d²(pair) / bound.
"""

from dataclasses import replace

import numpy as np

from geomml._core.arrays import Array, Floats, squared_norms
from geomml._core.matrices.optimise import Objective, Solution, Stopping, inverse_root, minimise
from geomml._learners.solvers.outputs import Learned, output_map
from geomml._learners.solvers.prior import prior_for
from geomml._learners.supervision.classes import Classes
from geomml._learners.supervision.pairs import Pairs, PairSet


def learn_itml(
    supervision: Classes | Pairs,
    gamma: float,
    bounds: tuple[float, float] | None,
    prior: str | Array,
    n_components: int | None,
    stop: Stopping,
    n_constraints: int | None = None,
    rng: np.random.Generator | None = None,
) -> Learned:
    start, rng = prior_for(prior, supervision).factor(), np.random.default_rng(rng)
    rows = supervision.all_rows @ start.T
    near, far = (movable(supervision.pairs(n_constraints, rng, similar=kind).on(rows)) for kind in (True, False))
    bounds = bounds or default_bounds(near, far)
    solution = solve_itml(near, far, bounds, gamma, stop)
    attributes = {"n_iter_": solution.n_iter, "objective_": solution.objective, "bounds_": bounds}
    return Learned(output_map(supervision, solution.factor @ start, 1.0, n_components), attributes, solution.converged)


def movable(pairs: PairSet) -> PairSet:
    """With no weight on pairs of equal points, which rounding may have left a hair apart."""
    apart = pairs.squared_lengths() > 1e-26 * squared_norms(pairs.points).max()
    return pairs if apart.all() else replace(pairs, weights=pairs.weights * apart)


def default_bounds(similar: PairSet, dissimilar: PairSet) -> tuple[float, float]:
    """The 5th and 95th percentiles of the squared distances of the pairs that have weight."""
    lengths = np.concatenate([pairs.squared_lengths()[pairs.weights > 0] for pairs in (similar, dissimilar)])
    low, high = np.percentile(lengths, [5, 95]) if len(lengths) else (1.0, 1.0)
    return float(low), float(high)


def itml_objective(similar: PairSet, dissimilar: PairSet, bounds: tuple[float, float], gamma: float) -> Objective:
    def objective(L: Floats) -> tuple[float, Floats]:
        value = float(np.vdot(L, L)) - 2 * np.linalg.slogdet(L)[1] - len(L)
        gradient = L - np.linalg.inv(L).T
        for pairs, bound, clip in ((similar, bounds[0], np.maximum), (dissimilar, bounds[1], np.minimum)):
            for differences, weights in pairs.blocks():
                mapped = differences @ L.T
                # Clipping at 1 leaves only violations. Equal points cannot be moved, so they are passed over.
                ratio = clip(squared_norms(mapped) / bound, 1)
                ratio[ratio == 0] = 1
                value += gamma * float(weights @ (ratio - np.log(ratio) - 1))
                mapped *= (gamma / bound * weights * (1 - 1 / ratio))[:, None]
                gradient += mapped.T @ differences
        return value, 2 * gradient

    return objective


def solve_itml(
    similar: PairSet, dissimilar: PairSet, bounds: tuple[float, float], gamma: float, stop: Stopping
) -> Solution:
    objective = itml_objective(similar, dissimilar, bounds, gamma)
    # The similar pairs set most of the curvature, and in these variables it is about even.
    curvature = gamma / bounds[0] * similar.scatter()
    P = inverse_root(np.eye(len(curvature)) + curvature + 1e-12 * np.diag(np.diag(curvature)))

    def preconditioned(M: Floats) -> tuple[float, Floats]:
        value, gradient = objective(M @ P)
        return value, gradient @ P.T

    solution = minimise(preconditioned, np.linalg.inv(P), stop)
    return replace(solution, factor=solution.factor @ P)
