"""The coordinates that solvers work in: centred, scaled, without constant columns, and for wide data in
the span of the rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from geomml._core.arrays import Array, Floats, Ints, epsilon, like, row_blocks, scatter_into, take, to_host, widened
from geomml._core.matrices.linalg import submatrix, symmetric_factor, with_fixed_signs
from geomml._core.matrices.linear_map import (
    Basis,
    DenseBasis,
    DenseMap,
    FactoredMap,
    LinearMap,
    dense_span,
    sparse_span,
)
from geomml._core.stats.moments import Moments


class NonFinite(ValueError):
    """The argument lists columns whose sums are not finite: they hold NaN or infinity, or overflow."""


@dataclass(frozen=True)
class Coordinates:
    mean: Array
    variance: Array
    unit: Array  # multiplies each column; 0 for a constant one
    kept: Ints  # the columns that vary
    basis: Basis | None = None

    @property
    def n_features(self) -> int:
        return int(self.unit.shape[0])

    def columns(self, X: Array) -> Array:
        """Rows in centred, scaled columns, constant ones included as zeros."""
        centred = widened(X) - self.mean
        centred *= self.unit
        return centred

    def rows(self, X: Array) -> Array:
        centred = self.columns(X)
        if self.basis is not None:
            return self.basis.project(centred)
        return centred if len(self.kept) == self.n_features else take(centred, self.kept, axis=1)

    def scatter(self, matrix: Array) -> Array:
        """A matrix like a covariance, from the input's units into coordinates without a basis."""
        unit = take(self.unit, self.kept)
        return self._kept_part(matrix) * unit[:, None] * unit

    def metric(self, matrix: Array) -> Array:
        """The same for a matrix like A."""
        unit = take(self.unit, self.kept)
        return self._kept_part(like(matrix, unit)) / unit[:, None] / unit

    def moments(self, raw: Moments) -> Moments:
        matrices = {name: self.scatter(getattr(raw, name)) for name in ("similar", "dissimilar", "covariance")}
        return replace(raw, **matrices)

    def scales(self) -> Floats:
        """The reciprocal of `unit`, with 1 for a constant column."""
        return 1 / np.where(self.unit > 0, self.unit, 1)

    def axes(self, rank: int) -> Floats:
        """The unit vectors as rows in the input's units."""
        return self.expand(np.eye(rank)) * self.scales()

    def lift(self, factor: Array, rest: float = 1.0) -> LinearMap:
        """The map in the input's units, from a square factor. `rest` scales what lies outside the span."""
        factor = symmetric_factor(factor)
        if self.basis is not None:
            return FactoredMap(self.unit, rest, self.basis, factor - rest * like(np.eye(factor.shape[0]), factor))
        if len(self.kept) < self.n_features:
            factor = scatter_into(factor, self.kept, self.n_features)
        return DenseMap(self.expand(factor) * self.unit)

    def lift_by_columns(self, scale: Floats, linked: Ints, block: Floats) -> LinearMap:
        """The map that scales each column on its own, and then mixes the `linked` ones by `block`."""
        chosen = np.zeros((len(linked), self.n_features))
        chosen[np.arange(len(linked)), linked] = 1
        return FactoredMap(self.unit * scale, 1.0, DenseBasis(chosen), block - np.eye(len(block)))

    def lift_outputs(self, factor: Array) -> DenseMap:
        """The map in the input's units, with one output for each row of `factor`."""
        return DenseMap(with_fixed_signs(self.expand(factor)) * self.unit)

    def expand(self, rows: Array) -> Array:
        """From these coordinates to all the centred, scaled columns."""
        if self.basis is not None:
            return self.basis.expand(rows)
        whole = len(self.kept) == self.n_features
        return rows if whole else scatter_into(rows, self.kept, self.n_features, axis=1)

    def _kept_part(self, matrix: Array) -> Array:
        return matrix if len(self.kept) == self.n_features else submatrix(matrix, self.kept)


def coordinates_from(mean: Array, variance: Array, standardize: bool) -> Coordinates:
    centre, spread = to_host(mean), to_host(variance)
    if not np.isfinite(spread).all():
        raise NonFinite(np.flatnonzero(~np.isfinite(spread)))
    # 0.1 + 0.2 beside 0.3 is a constant too.
    varies = np.sqrt(np.abs(spread)) > 2 * epsilon(variance) * np.abs(centre)
    lost = (spread < np.finfo(spread.dtype).tiny * 1e10) & (centre != 0) & (np.abs(centre) < 1e-130)
    if lost.any():
        raise NonFinite(np.flatnonzero(lost))
    if not varies.any():
        raise ValueError("Every column of X is constant, so no distance can tell its rows apart.")
    unit = varies / np.sqrt(np.where(varies & standardize, spread, 1))
    return Coordinates(mean, variance, like(unit, variance), np.flatnonzero(varies))


def coordinates_of_rows(X: Array, weights: Floats, standardize: bool) -> Coordinates:
    """Coordinates from the columns' own means and variances, with no d by d product."""
    shares = weights / weights.sum()
    with np.errstate(invalid="ignore", over="ignore"):
        if sparse.issparse(X):
            moved, origin = shifted(X, weights)
            offset = shares @ moved
            return coordinates_from(origin + offset, shares @ moved.multiply(moved) - offset**2, standardize)
        origin = widened(X[int(weights.argmax()), :])
        blocks = [(block, like(shares[block], origin)) for block in row_blocks(*X.shape)]
        offset = sum(share @ (widened(X[block, :]) - origin) for block, share in blocks)
        variance = sum(share @ (widened(X[block, :]) - origin - offset) ** 2 for block, share in blocks)
    return coordinates_from(origin + offset, variance, standardize)


def spanning(X: Array, weights: Floats, standardize: bool) -> tuple[Coordinates, Array]:
    """Coordinates in the span of X's rows, and the rows in them."""
    coordinates, shares = coordinates_of_rows(X, weights, standardize), weights / weights.sum()
    if sparse.issparse(X):
        basis, rows = sparse_span(shifted(X, weights)[0] @ sparse.diags_array(coordinates.unit), shares)
    else:
        basis, rows = dense_span(coordinates.columns(X))
    return replace(coordinates, basis=basis), rows


def shifted(X: Array, weights: Floats) -> tuple[Array, Floats]:
    """X − origin, and the origin. Only columns that are mostly filled move, so X stays sparse.

    Every other column has a mean smaller than its spread, so its raw sums of squares lose no digits.
    """
    X = sparse.csr_array(X, dtype=np.float64)
    filled = np.bincount(X.indices, np.repeat(weights, np.diff(X.indptr)), minlength=X.shape[1])
    origin = np.where(filled > weights.sum() / 2, X[[weights.argmax()], :].toarray()[0], 0.0)
    if origin.any():
        X = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(origin[None, :])
    return X, origin
