"""KernelGMML's rounds: fit a Gaussian process, and move its metric by the geometric mean of D and S⁻¹.

D is how much the fit varies in each direction, and S how much it would by chance. Every other quantity is likewise
multiplied by the ratio of what the fit shows to what chance would, which is MacKay's update.

| What is updated                     | By                                          | With a prior that      |
|-------------------------------------|---------------------------------------------|------------------------|
| The variances of the kernel's parts | αᵀKα ÷ tr(CK), for their part of K          | columns are alike      |
| Each column's weight                | its own ratio of D to S                     | columns weigh alike    |
| Each ramp's slope                   | its own excess of D over S                  | columns are straight   |
| The directions                      | the geometric mean of the off-diagonal part | columns are not mixed  |
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from geomml._core.arrays import Floats, Ints, squared_norms, sums_by
from geomml._core.matrices.linalg import path_from_inverse, symmetric_factor, symmetrised
from geomml._core.runtime.deadline import check_deadline
from geomml._learners.solvers.gaussian_process import Kernel, Posterior, laplace

BATCH_ROWS, FIRST_SHARE = 1000, 0.7  # The batches grow from this share of their last size.
NEIGHBOURHOODS = 16
# The strengths of the priors that columns weigh alike, that they are straight, and that they are not mixed.
ALIKE, STRAIGHT, UNMIXED = 0.25, 0.3, 5.0
WHITENING, WHITENING_RIDGE = 0.25, 0.05  # The first metric is the ridged covariance to the power −2 · WHITENING.
FIRST_SPREAD = 0.7  # At the start, the points lie about this far from their centre.
LEAST_NOISE = 3e-4
MOST_MIXED_COLUMNS = 200  # A batch says too little about the directions among more columns, so they only get weights.


@dataclass
class Process:
    """What is learned. A row is given as its *ramps*: each rises across one stretch of a column, which is its owner."""

    owners: Ints
    lengths: Floats  # of each ramp
    slopes: Floats  # of each ramp. A bent column is the sum of its ramps times their slopes.
    factor: Floats  # L, which maps the bent columns to a point
    lines: Floats  # the variance of each column's straight additive part
    bends: Floats  # the variance of its bent additive part
    smooth: float
    rough: float
    noise: float
    losses: list[float] = field(default_factory=list)

    def by_column(self, ramps: Floats) -> Floats:
        """Add up the last axis, which has an entry for each ramp, by column."""
        return np.add.reduceat(ramps, np.flatnonzero(np.diff(self.owners, prepend=-1)), axis=-1)

    def points(self, ramps: Floats) -> Floats:
        return ramps @ (self.slopes[:, None] * self.factor.T[self.owners]).astype(ramps.dtype)

    @property
    def additive_scales(self) -> tuple[Floats, Floats]:
        """The standard deviations of the coefficients of each straight column, and of each ramp."""
        return np.sqrt(self.lines), np.sqrt(self.bends[self.owners] / self.lengths)

    def additive(self, ramps: Floats) -> Floats:
        lines, bends = (each.astype(ramps.dtype) for each in self.additive_scales)
        return np.hstack([self.by_column(ramps) * lines, ramps * bends])


def mean_process(processes: Sequence[Process]) -> Process:
    """Average processes that were learned on different rows of one table. The mean overfits less than any of them."""
    names = ("lengths", "slopes", "lines", "bends", "smooth", "rough", "noise")
    means: Any = {name: sum(getattr(each, name) for each in processes) / len(processes) for name in names}
    factors = np.vstack([each.factor for each in processes]) / np.sqrt(len(processes))
    return replace(processes[0], factor=symmetric_factor(np.linalg.qr(factors, "r")), **means)


def learn_process(
    ramps: Floats,
    owners: Ints,
    outcomes: Floats,
    weights: Floats,
    is_binary: bool,
    n_rounds: int,
    rng: np.random.Generator,
) -> Process:
    """`ramps` are centred, and `weights` have a mean of 1. `outcomes` are standardised, or else labels 0 and 1."""
    n_rows, width = len(ramps), int(owners[-1]) + 1
    variances = (2.0, 0.2, 0.0) if is_binary else (1.0, 0.1, 0.3)
    factor, (lines, bends) = np.eye(width) * FIRST_SPREAD / width**0.5, np.full((2, width), 0.1 / width)
    process = Process(owners, np.ptp(ramps, axis=0) + 1e-3, np.ones(len(owners)), factor, lines, bends, *variances)
    if width <= MOST_MIXED_COLUMNS:
        process.factor = _partly_whitening(process.by_column(ramps[:: len(ramps) // 5000 or 1]).astype(float))
    # A sample of a large table may hold no row of a very rare class.
    share = float(np.clip(np.average(outcomes[:, 0], weights=weights), 1e-6, 1 - 1e-6)) if is_binary else 0.5
    odds = np.full(n_rows, base := np.log(share / (1 - share)))
    for done in range(n_rounds):
        check_deadline()
        size = round(BATCH_ROWS * FIRST_SHARE ** (1 - (done + 1) / n_rounds))
        is_local = n_rows > 3 * BATCH_ROWS and done % 2
        batch = _neighbourhoods(process.points(ramps), size, rng) if is_local else rng.permutation(n_rows)[:size]
        own = ramps[batch]
        points, features = process.points(own), process.additive(own)
        with_intercept = np.column_stack([features, np.ones(len(batch), np.float32)])
        kernel = Kernel.of(points, with_intercept, process.smooth, process.rough)
        if is_binary:
            odds[batch], noises, targets = laplace(kernel.total, outcomes[batch, 0], weights[batch], odds[batch], base)
            posterior = Posterior.of(kernel.total, noises, targets[:, None] - base)
        else:
            posterior = Posterior.of(kernel.total, process.noise / weights[batch], outcomes[batch])
        process.losses.append(posterior.loss)
        # A batch that is a sample gives noisy steps, so they shrink over the rounds.
        seen = len(batch) / n_rows
        pace = 1 if seen == 1 else min(1, 1.6 * (1.1 - done / n_rounds))
        _update_variances(process, kernel, posterior, features, weights[batch])
        _update_metric(process, posterior.pulls(kernel, points), own, points, seen, pace)
    return process


def _partly_whitening(rows: Floats) -> Floats:
    """Return a first L. It enlarges the differences between correlated columns, which the rounds are slow to find."""
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    scales = (variances + WHITENING_RIDGE) ** -WHITENING
    return (axes * scales) @ axes.T * FIRST_SPREAD / np.sqrt(max(scales**2 @ variances, WHITENING_RIDGE))


def _neighbourhoods(points: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Return the rows nearest to a few random ones, which show the fine scale that a random batch lacks."""
    gaps = squared_norms(points) - 2 * points[rng.integers(len(points), size=NEIGHBOURHOODS)] @ points.T
    return np.unique(np.argpartition(gaps, size // NEIGHBOURHOODS, axis=1)[:, : size // NEIGHBOURHOODS])


def _ratio(shown: Floats | float, by_chance: Floats | float, most: float = 2.5) -> Floats:
    return np.clip(np.maximum(shown, 1e-12) / np.maximum(by_chance, 1e-12), 1 / most, most)


def _update_variances(
    process: Process, kernel: Kernel, posterior: Posterior, features: Floats, weights: Floats
) -> None:
    process.smooth *= float(_ratio(*np.add(posterior.shown_and_by_chance(kernel.smooth), 0.5)))
    process.rough *= float(_ratio(*np.add(posterior.shown_and_by_chance(kernel.rough), 0.5))) ** 1.5
    by_row = (posterior.coefficients**2).mean(axis=1), 2 * posterior.half_inverse.diagonal()
    excess = _ratio(by_row[0] @ (1 / weights), by_row[1] @ (1 / weights), 3)
    process.noise = process.noise and max(process.noise * float(excess) ** 1.5, LEAST_NOISE)
    lines, by_ramp = np.split(posterior.by_feature(features), [len(process.lines)], axis=1)
    for variances, (shown, by_chance) in ((process.lines, lines), (process.bends, process.by_column(by_ramp))):
        variances *= _ratio(shown + ALIKE * variances.mean() / variances, by_chance + ALIKE) ** 0.7


def _update_metric(
    process: Process, pulls: list[Floats], ramps: Floats, points: Floats, seen: float, pace: float
) -> None:
    """Update the slopes, the directions and the columns' weights. `seen` is the batch's share of all rows."""
    owners, factor = process.owners, process.factor
    sloped, single = ramps * process.slopes.astype(ramps.dtype), factor.astype(ramps.dtype)
    shown, by_chance = (np.einsum("ij,ij->j", sloped, (pull @ single).take(owners, axis=1)) for pull in pulls)
    # What a column's ramps have in common goes to the column's weight, and the rest to their slopes.
    excess = shown - by_chance
    excess -= (sums_by(owners, excess) / sums_by(owners, process.lengths))[owners] * process.lengths
    steps = (excess - STRAIGHT * seen * np.log(process.slopes)) / (np.abs(by_chance) + np.abs(shown) / 2 + STRAIGHT + 1)
    process.slopes *= np.exp(np.clip(pace * steps / 2, -0.4, 0.4))
    sizes = squared_norms(factor.T)
    prior = ALIKE * np.sqrt(np.exp(np.log(sizes).mean()) / sizes)
    gains = _ratio(np.maximum(sums_by(owners, shown), 0) + prior, np.maximum(sums_by(owners, by_chance), 0) + ALIKE, 2)
    if len(factor) <= MOST_MIXED_COLUMNS:
        factor = factor + pace * (_turning(factor / np.sqrt(sizes), pulls, points, seen) @ factor - factor)
    process.factor = factor * gains ** (pace / 2)


def _turning(directions: Floats, pulls: list[Floats], points: Floats, seen: float) -> Floats:
    """Return the square root of S⁻¹ #½ D, for the part off the diagonal. `directions` is L with unit columns."""
    width = len(directions)
    dissimilar, similar = (symmetrised(np.asarray(points.T @ pull, float)) for pull in pulls)
    ridge = UNMIXED * (1 + width / 8)
    # The diagonal has gone to the columns' weights. The prior draws each output back towards a single column.
    mixing = dissimilar - similar - ridge * seen / 2 * directions @ directions.T
    np.fill_diagonal(mixing, 0)
    # With this floor, rounding cannot make either matrix singular.
    ridge = max(ridge, 1e-4 * np.abs(mixing).max(), 1e-4 * np.abs(similar).max())
    similar = _clipped(similar, 0) + ridge * np.eye(width)
    return symmetric_factor(path_from_inverse(similar, _clipped(similar + mixing, 1e-3 * ridge)).factor(0.5))


def _clipped(matrix: Floats, least: float) -> Floats:
    """Raise the eigenvalues to at least `least`. D and S are usually positive definite, but not always."""
    values, vectors = np.linalg.eigh(matrix)
    return symmetrised((vectors * np.maximum(values, least)) @ vectors.T)
