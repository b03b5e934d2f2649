"""MMC. The full and the diagonal problem both come down, up to scale, to minimising

    mean_similar d² − log mean_dissimilar d

over L, with no constraint. At the minimum the first term is ½.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from geomml._core.arrays import Floats, squared_norms
from geomml._core.matrices.optimise import Objective, Solution, Stopping, minimise
from geomml._learners.solvers.discriminants import whitener
from geomml._learners.solvers.outputs import Learned, output_map, reduced
from geomml._learners.supervision.classes import Classes
from geomml._learners.supervision.pairs import Pairs, PairSet

# Of the covariance. A direction in which no similar pair differs would make the problem unbounded.
RIDGE = 1e-8


def learn_mmc(
    supervision: Classes | Pairs,
    diagonal: bool,
    shrinkage: float,
    n_components: int | None,
    stop: Stopping,
    n_constraints: int | None = None,
    rng: np.random.Generator | None = None,
) -> Learned:
    coordinates, S, covariance = supervision.coordinates, supervision.moments.similar, supervision.moments.covariance
    dissimilar = supervision.pairs(n_constraints or 10_000, np.random.default_rng(rng), similar=False)
    if not dissimilar.squared_lengths().any():
        raise ValueError("Every dissimilar pair drawn joins equal rows. Raise n_constraints.")
    # The solvers work with means over pairs; the problem is stated with sums.
    to_sums = supervision.similar_weight() ** -0.5
    if diagonal:
        # Weights belong to columns, so wide rows are taken back out of their span.
        axes = coordinates.expand(np.eye(supervision.rank))[:, coordinates.kept]
        within, variance = (np.einsum("ij,ij->j", axes, part @ axes) for part in (S, covariance))
        solution = solve_diagonal(within, variance, dissimilar.on(supervision.all_rows @ axes), stop)
        scale = np.zeros(coordinates.n_features)
        scale[coordinates.kept] = solution.factor * to_sums
        by_columns = coordinates.lift_by_columns(scale, coordinates.kept[:0], np.eye(0))
        linear_map = reduced(supervision, by_columns, n_components)
    else:
        solution = shrunk(solve_full(S, covariance, dissimilar, stop), S, shrinkage)
        linear_map = output_map(supervision, solution.factor * to_sums, solution.rest, n_components)
    return Learned(linear_map, {"n_iter_": solution.n_iter}, solution.converged)


def mmc_objective(dissimilar: PairSet, *, diagonal: bool) -> Objective:
    """In coordinates where mean_similar d² is ‖L‖². A diagonal L is a vector. The value is at least 1."""
    total = dissimilar.weights.sum()
    apply: Callable[[Floats, Floats], Floats] = np.multiply if diagonal else lambda rows, L: rows @ L.T
    # log mean d cannot pass this by more than log ‖L‖, so the shift keeps the value away from zero.
    shift = 1 + np.log(dissimilar.weights @ np.sqrt(dissimilar.squared_lengths()) / total)

    def objective(L: Floats) -> tuple[float, Floats]:
        length, slope = 0.0, np.zeros_like(L)
        for differences, weights in dissimilar.blocks():
            mapped = apply(differences, L)
            lengths = np.sqrt(squared_norms(mapped))
            length += float(weights @ lengths)
            mapped *= np.divide(weights, lengths, out=np.zeros_like(lengths), where=lengths > 0)[:, None]
            slope += np.einsum("ij,ij->j", mapped, differences) if diagonal else mapped.T @ differences
        return float(np.vdot(L, L) - np.log(length / total) + shift), 2 * L - slope / length

    return objective


def solve_full(similar: Floats, covariance: Floats, dissimilar: PairSet, stop: Stopping) -> Solution:
    """`similar` is S. The result has mean_similar d² = 1."""
    whiten = whitener(covariance)
    values, vectors = np.linalg.eigh(whiten @ similar @ whiten.T)
    P = (vectors / np.sqrt(np.maximum(values, RIDGE))).T @ whiten

    objective = mmc_objective(dissimilar.on(dissimilar.points @ P.T), diagonal=False)
    solution = minimise(objective, np.eye(len(P)) / np.sqrt(2 * len(P)), stop)
    factor = np.zeros_like(similar)
    factor[: len(P)] = solution.factor @ P / np.linalg.norm(solution.factor)
    return replace(solution, factor=factor, rest=0.0)


def solve_diagonal(similar: Floats, variance: Floats, dissimilar: PairSet, stop: Stopping) -> Solution:
    """`similar` is the diagonal of S. The result is L's diagonal, with mean_similar d² = ½."""
    scale = 1 / np.sqrt(np.maximum(similar, RIDGE * variance))
    objective = mmc_objective(dissimilar.on(dissimilar.points * scale), diagonal=True)
    solution = minimise(objective, np.full(len(scale), (2 * len(scale)) ** -0.5), stop)
    return replace(solution, factor=np.abs(solution.factor) * scale / np.linalg.norm(solution.factor) / 2**0.5)


def shrunk(solution: Solution, similar: Floats, share: float) -> Solution:
    """Spend `share` of mean_similar d² = 1 on plain distance. Σ_dissimilar d falls by at most half that share."""
    if share == 0 or np.trace(similar) == 0:
        return solution
    rest = float(np.sqrt(share / np.trace(similar)))
    stacked = np.vstack([(1 - share) ** 0.5 * solution.factor, rest * np.eye(len(similar))])
    return replace(solution, factor=np.linalg.qr(stacked).R, rest=rest)
