"""Checks and factorisations of symmetric positive definite matrices, in any array library."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from geomml._core.arrays import (
    Array,
    Ints,
    diagonal,
    epsilon,
    identity,
    is_tensor,
    like,
    namespace,
    take,
    to_host,
    widened,
)
from geomml._core.runtime.threads import blas_for

# Past this spread of scales, a divide-and-conquer SVD loses digits in the small singular values.
GRADED = 1e4
# An eigendecomposition of MMᵀ is about thrice as quick as M's SVD, but errs by eps times the spread of its eigenvalues.
LEAST_SQUARED_SIZE, MOST_SQUARED_SPREAD = 100, 1e5


class NotPositiveDefinite(ValueError):
    """The argument names the matrix at fault."""

    def __str__(self) -> str:
        return f"{self.args[0]} must be positive definite, but it is singular or has a negative eigenvalue."


def symmetrised(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2


def cholesky(matrix: Array, name: str) -> Array:
    """The lower factor. A pivot that is mere rounding error counts as singular, whatever the units."""
    xp = namespace(matrix)
    try:
        factor = xp.linalg.cholesky(matrix)
    except (np.linalg.LinAlgError, RuntimeError) as error:
        raise NotPositiveDefinite(name) from error
    pivots = diagonal(factor) ** 2 / diagonal(matrix)
    smallest = float(xp.min(pivots))
    if not smallest > 0:
        raise NotPositiveDefinite(name)
    if smallest < epsilon(matrix) ** 0.4:
        # A small pivot is only a hint: rounding can lift the last pivot of a singular matrix far above eps.
        scale = xp.sqrt(diagonal(matrix))
        spectrum = xp.linalg.eigvalsh(matrix / scale[:, None] / scale)
        if not float(spectrum[0]) > 8 * epsilon(matrix) * float(spectrum[-1]):
            raise NotPositiveDefinite(name)
    return factor


def solve_lower(factor: Array, right: Array, *, transposed: bool = False) -> Array:
    if is_tensor(factor):
        return namespace(factor).linalg.solve(factor.T if transposed else factor, right)
    return scipy.linalg.solve_triangular(factor, right, lower=True, trans=int(transposed), check_finite=False)


def inverse(matrix: Array, name: str) -> Array:
    root = solve_lower(cholesky(matrix, name), identity(matrix.shape[0], matrix))
    return root.T @ root


def svd(matrix: Array, *, graded: bool) -> tuple[Array, Array, Array]:
    """U, σ and V. `graded` asks for the slower driver that keeps small σ accurate."""
    if graded and not is_tensor(matrix):
        left, sigma, right = scipy.linalg.svd(matrix, lapack_driver="gesvd", check_finite=False)
    else:
        left, sigma, right = namespace(matrix).linalg.svd(matrix)
    return left, sigma, right.T


def _sparing_numpy(size: int) -> AbstractContextManager[object]:
    """For a short call to SciPy's BLAS, whose threads would go on spinning while NumPy's need the cores."""
    return blas_for(size // 6)


def _through_squares(matrix: Array) -> tuple[Array, Array] | None:
    """U and σ, if the matrix is large and so well conditioned that its square keeps eleven digits."""
    if is_tensor(matrix) or len(matrix) < LEAST_SQUARED_SIZE:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        square = matrix @ matrix.T
    # A Cholesky factor's pivots lie among the eigenvalues, so they show most failures at a tenth of the cost.
    with _sparing_numpy(len(matrix)):
        factor, failure = scipy.linalg.lapack.dpotrf(square.T, clean=False)
    if failure or not 1e-250 < square.max() < MOST_SQUARED_SPREAD * factor.diagonal().min() ** 2:
        return None
    values, vectors = np.linalg.eigh(square.T)
    if not values[-1] < MOST_SQUARED_SPREAD * values[0]:
        return None
    return vectors[:, ::-1].copy("K"), np.sqrt(values[::-1])


def falling_order(log_sizes: np.ndarray) -> tuple[np.ndarray, bool]:
    """The pivot order for columns of these sizes, and whether they count as graded."""
    return np.argsort(-log_sizes, kind="stable"), bool(np.ptp(log_sizes) > np.log(GRADED))


@dataclass(frozen=True)
class GeodesicPath:
    """Every point G(t) of one geodesic: G(t) = L(t)ᵀ L(t), with L(t) = diag(σ^t) · directions."""

    directions: Array
    sigma: Array

    def factor(self, t: float) -> Array:
        return (self.sigma**t)[:, None] * self.directions

    def matrix(self, t: float) -> Array:
        factor = self.factor(t)
        return symmetrised(factor.T @ factor)


def path_between(start: Array, end: Array, names: tuple[str, str] = ("A", "B")) -> GeodesicPath:
    """The geodesic from `start` to `end`. Both must have a positive diagonal."""
    order, graded = falling_order(np.log(to_host(diagonal(end))) - np.log(to_host(diagonal(start))))
    first = cholesky(submatrix(start, order), names[0])
    second = cholesky(submatrix(end, order), names[1])
    left, sigma, right = svd(solve_lower(first, second), graded=graded)
    directions = first @ left
    if graded:
        # first·U equals second·V/σ, but they round differently: take each entry from the more accurate one.
        xp = namespace(start)
        crossover = take(xp.sqrt(diagonal(end) / diagonal(start)), order)
        directions = xp.where(sigma > crossover[:, None], second @ right / sigma, directions)
    return GeodesicPath(take(directions.T, np.argsort(order), axis=1), sigma)


def path_from_inverse(similar: Array, dissimilar: Array) -> GeodesicPath:
    """The geodesic from `similar`⁻¹ to `dissimilar`, without inverting or squaring a condition number."""
    sizes = to_host(diagonal(similar)), to_host(diagonal(dissimilar))
    for name, size in zip("SD", sizes, strict=True):
        if not size.min() > 0:
            raise NotPositiveDefinite(name)
    order, graded = falling_order(np.log(sizes[0]) + np.log(sizes[1]))
    first = cholesky(submatrix(similar, order), "S")
    second = cholesky(submatrix(dissimilar, order), "D")
    product = first.T @ second
    left, sigma = (None if graded else _through_squares(product)) or svd(product, graded=graded)[:2]
    with _sparing_numpy(len(order)):
        directions = solve_lower(first, left, transposed=True).T
    return GeodesicPath(take(directions, np.argsort(order), axis=1), sigma)


def symmetric_factor(factor: Array) -> Array:
    """The symmetric matrix with the same LᵀL as this square L.

    It is unique, so every route to one metric gives the same coordinates. It comes from turning L, which
    keeps each column accurate at its own scale.
    """
    if quick := _through_squares(factor.T):
        half = quick[0] * np.sqrt(quick[1])
        return half @ half.T
    left, _, right = namespace(factor).linalg.svd(factor)
    return (left @ right).T @ factor


def with_fixed_signs(rows: Array) -> Array:
    """Flip each row so that its largest entry is positive."""
    values = to_host(rows)
    largest = values[np.arange(len(values)), np.abs(values).argmax(axis=1)]
    return rows * like(np.where(largest < 0, -1.0, 1.0), rows)[:, None]


def submatrix(matrix: Array, index: Ints) -> Array:
    return take(take(matrix, index), index, axis=1)


def checked_symmetric(value: Any, name: str) -> Array:
    """A finite, square, symmetric matrix with a positive diagonal, in the widest float."""
    try:
        given = value if is_tensor(value) else np.asarray(value)
        xp = namespace(given)
        is_real = xp.isdtype(given.dtype, ("integral", "real floating"))
    except (TypeError, ValueError):
        is_real = False
    if not is_real:
        raise ValueError(f"{name} must be a matrix of real numbers.")
    if given.ndim != 2 or given.shape[0] != given.shape[1] or given.shape[0] == 0:
        raise ValueError(f"{name} must be a square matrix, but its shape is {tuple(given.shape)}.")
    matrix = widened(given)
    if not xp.all(xp.isfinite(matrix)):
        raise ValueError(f"{name} holds NaN or infinity; it must be finite.")
    if not xp.all(diagonal(matrix) > 0):
        raise NotPositiveDefinite(name)
    scale = xp.sqrt(diagonal(matrix))
    # Loose enough for a matrix that came out of a general inverse.
    tolerance = epsilon(given if xp.isdtype(given.dtype, "real floating") else matrix) ** 0.4
    if float(xp.max(xp.abs(matrix - matrix.T) / scale[:, None] / scale)) > tolerance:
        raise ValueError(f"{name} must be symmetric. If the difference is rounding, pass (M + M.T) / 2.")
    return symmetrised(matrix)
