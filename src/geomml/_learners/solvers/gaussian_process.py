"""A Gaussian process on a batch of rows, and the quantities from which `KernelGMML` updates it.

With r the distance between two rows' points, the kernel is smooth · (1 + r) e⁻ʳ + rough · e⁻³ʳ + the product of their
additive features. Two classes use the Laplace approximation, which treats them as values with a noise for each row.
Kernel matrices are in float32. SciPy is imported late, since a model that only predicts does not need it.
"""

from dataclasses import dataclass

import numpy as np

from geomml._core.arrays import Floats
from geomml._kernels.active import kernels
from geomml._kernels.interface import as_columns

FLOAT32_NOISE = 2e-4  # A noise below this share of the kernel's diagonal would be lost in float32.
LAPACK_ROWS = 128  # A triangle of up to this many rows is inverted whole.
LEAST_CURVATURE = 2e-3  # A row whose class is all but certain keeps this much influence.
NEWTON_STEPS, LONGEST_STEP, SETTLED, TOLERANCE = 6, 2.0, 0.1, 0.01  # These are for finding the likeliest log odds.


@dataclass(frozen=True)
class Kernel:
    """The parts of a kernel matrix. `slopes` is −2 ∂k/∂(r²)."""

    total: Floats
    smooth: Floats
    rough: Floats
    slopes: Floats

    @classmethod
    def of(cls, points: Floats, additive: Floats, smooth: float, rough: float) -> "Kernel":
        total, parts = additive @ additive.T.copy(), np.empty((3, len(points), len(points)), np.float32)
        kernels.add_covariances(points, as_columns(points), smooth, rough, total, parts)
        np.fill_diagonal(parts[2], 0)  # A row's distance to itself does not depend on the metric.
        return cls(total, *parts)


class Factor:
    """The Cholesky factor of K + noise, in the lower triangle of `lower`. The upper one still holds the kernel.

    Should rounding break the factorisation, more noise mends it.
    """

    def __init__(self, kernel: Floats, noises: Floats) -> None:
        from scipy.linalg import get_lapack_funcs

        # A small noise would be lost in float32.
        dtype = np.float64 if np.quantile(noises, 0.1) < FLOAT32_NOISE * kernel.diagonal().mean() else kernel.dtype
        extra = 0.0
        for _ in range(12):
            shifted = kernel.astype(dtype)
            shifted.flat[:: len(shifted) + 1] += np.minimum(noises, 1e12) + extra
            factorise = get_lapack_funcs("potrf", (shifted,))
            self.lower, failed = factorise(shifted.T, lower=True, clean=False, overwrite_a=True)
            if not failed:
                return
            dtype, extra = np.float64, 10 * extra + 1e-6 * kernel.diagonal().mean()
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")

    def solved(self, targets: Floats) -> Floats:
        """Return (K + noise)⁻¹ · targets."""
        from scipy.linalg import cho_solve, get_blas_funcs

        size = np.float64(np.abs(targets).max() or 1)
        right = (targets / size).astype(self.lower.dtype)
        if right.shape[1] > 1:
            return size * cho_solve((self.lower, True), right, check_finite=False)
        solve = get_blas_funcs("trsv", (right,))  # For one vector this is three times as fast.
        return size * solve(self.lower, solve(self.lower, right[:, 0], lower=True), lower=True, trans=True)[:, None]


@dataclass(frozen=True)
class Posterior:
    half_inverse: Floats  # a triangle H for which H + Hᵀ is C = (K + noise)⁻¹
    coefficients: Floats  # α = C · targets, with a column for each outcome
    loss: float  # the negative log likelihood for one row and outcome, less a constant

    @classmethod
    def of(cls, kernel: Floats, noises: Floats, targets: Floats) -> "Posterior":
        from scipy.linalg import get_lapack_funcs

        factor = Factor(kernel, noises)
        coefficients, log_determinant = factor.solved(targets), 2 * np.log(factor.lower.diagonal()).sum()
        _invert_lower(factor.lower, root := np.zeros(kernel.shape, factor.lower.dtype, order="F"))
        half = get_lapack_funcs("lauum", (root,))(root, lower=True, overwrite_c=True)[0].T
        half.flat[:: len(half) + 1] /= 2
        loss = (np.vdot(coefficients, targets) / targets.shape[1] + log_determinant) / (2 * len(targets))
        return cls(half.astype(np.float32, copy=False), coefficients.astype(np.float32), float(loss))

    def shown_and_by_chance(self, part: Floats) -> tuple[float, float]:
        """For one part P of the kernel, return αᵀPα as a mean over the outcomes, and its expected value tr(CP)."""
        shown = np.vdot(part @ self.coefficients, self.coefficients) / self.coefficients.shape[1]
        return float(shown), 2 * float(np.vdot(self.half_inverse, part))

    def by_feature(self, features: Floats) -> Floats:
        """Return the same two amounts, as two rows, for the part ffᵀ of each additive feature f."""
        from scipy.linalg.blas import strmm

        by_chance = 2 * np.einsum("ij,ji->j", features, strmm(1, self.half_inverse.T, features.T, side=1, lower=True))
        return np.array([((features.T @ self.coefficients) ** 2).mean(axis=1), by_chance])

    def pulls(self, kernel: Kernel, points: Floats) -> list[Floats]:
        """Return the matrices P for which Pᵀ · points is D, and then S, as docs/method.md defines them."""
        from scipy.linalg.blas import ssymm

        padded, own = np.column_stack([points, np.ones(len(points), np.float32)]), self.coefficients
        if own.shape[1] == 1:
            shown = own * (kernel.slopes @ (own * padded))
        else:
            shown = (own @ (own.T / own.shape[1]) * kernel.slopes) @ padded
        by_chance = ssymm(1, (self.half_inverse * kernel.slopes).T, padded, lower=True)
        return [sums[:, :-1] - sums[:, -1:] * points for sums in (shown, by_chance)]


def _invert_lower(matrix: Floats, inverse: Floats) -> None:
    """Write the inverse of a matrix's lower triangle into zeros. By halves it takes 60% of the time of LAPACK's."""
    from scipy.linalg import get_blas_funcs, get_lapack_funcs

    if len(matrix) <= LAPACK_ROWS:
        inverse[:] = np.tril(get_lapack_funcs("trtri", (matrix,))(matrix, lower=True)[0])
        return
    top, bottom, times = slice(len(matrix) // 2), slice(len(matrix) // 2, None), get_blas_funcs("trmm", (matrix,))
    for half in (top, bottom):
        _invert_lower(matrix[half, half], inverse[half, half])
    corner = times(1, inverse[top, top], matrix[bottom, top], side=1, lower=True)
    inverse[bottom, top] = times(-1, inverse[bottom, bottom], corner, lower=True, overwrite_b=True)


def laplace(
    kernel: Floats, classes: Floats, weights: Floats, start: Floats, base: float
) -> tuple[Floats, Floats, Floats]:
    """Return the likeliest log odds of labels 0 and 1, and the noises and targets that stand in for the labels.

    The log odds have the prior mean `base`, and Newton's method sets out from `start`.
    """
    from scipy.linalg.blas import ssymv
    from scipy.sparse.linalg import LinearOperator, cg
    from scipy.special import expit

    odds, solution = start, np.zeros(len(start), np.float32)

    def working_values() -> tuple[Floats, Floats]:
        chances = expit(odds)
        curvatures = np.maximum(chances * (1 - chances), LEAST_CURVATURE)
        return 1 / (weights * curvatures), odds + (classes - chances) / curvatures

    def times_kernel(vector: Floats) -> Floats:
        return ssymv(1, kernel.T, vector)  # This reads only half of the matrix.

    for _ in range(NEWTON_STEPS):
        noises, targets = working_values()
        roots = (noises**-0.5).astype(np.float32)
        system = LinearOperator(kernel.shape, lambda v, s=roots: v + s * times_kernel(s * v), dtype=np.float32)
        right = (roots * (targets - base)).astype(np.float32)
        solution = cg(system, right, solution, rtol=TOLERANCE, maxiter=60)[0]
        step = base + times_kernel(roots * solution) - odds
        odds = odds + step.clip(-LONGEST_STEP, LONGEST_STEP)
        if np.abs(step).mean() < SETTLED:
            break
    return odds, *working_values()
