"""The learned map L, held as a matrix or, for wide data, in factors over a basis of the span of the rows."""

from dataclasses import dataclass

import numpy as np

from geomml._core.arrays import (
    Array,
    Floats,
    epsilon,
    identity,
    is_immutable,
    is_sparse,
    like,
    namespace,
    row_blocks,
    to_host,
)


@dataclass(frozen=True)
class DenseBasis:
    """An orthonormal basis B, with one vector a row."""

    vectors: Array

    def project(self, rows: Array) -> Array:
        return rows @ like(self.vectors, rows).T

    def expand(self, coordinates: Array, columns: slice = slice(None)) -> Array:
        return coordinates @ like(self.vectors, coordinates)[:, columns]


@dataclass(frozen=True)
class SparseBasis:
    """B = mixing · rows, never multiplied out. Each row of `mixing` sums to zero, which centres the rows."""

    mixing: Floats
    rows: Array

    def project(self, rows: Array) -> Array:
        return (self.mixing @ (self.rows @ rows.T)).T

    def expand(self, coordinates: Array, columns: slice = slice(None)) -> Array:
        return (coordinates @ self.mixing) @ self.rows[:, columns]


Basis = DenseBasis | SparseBasis


def dense_span(centred: Array) -> tuple[Basis, Array]:
    """The basis, and the rows' coordinates in it."""
    xp = namespace(centred)
    # Far from the origin, the rounding of the first mean would pass for one more direction.
    centred = centred - xp.mean(centred, axis=0)
    # The tall orientation is the fast one for LAPACK.
    vectors, sigma, loadings = xp.linalg.svd(centred.T, full_matrices=False)
    rank = int(xp.count_nonzero(sigma > sigma[0] * epsilon(centred) * max(centred.shape)))
    return DenseBasis(vectors[:, :rank].T), loadings[:rank, :].T * sigma[:rank]


def sparse_span(rows: Array, shares: Floats) -> tuple[Basis, Floats]:
    """The same for sparse rows that are yet to be centred on the mean with these weights."""
    gram = (rows @ rows.T).toarray()
    gram -= shares @ gram
    gram -= (gram @ shares)[:, None]
    values, loadings = np.linalg.eigh(gram)
    live = values > values[-1] * epsilon(gram) * 8 * len(gram)
    loadings, sigma = loadings[:, live], np.sqrt(values[live])
    mixing = (loadings / sigma).T
    return SparseBasis(mixing - np.outer(mixing.sum(axis=1), shares), rows), loadings * sigma


@dataclass(frozen=True)
class DenseMap:
    """L, held as one matrix."""

    components: Array  # outputs by inputs

    @property
    def n_outputs(self) -> int:
        return int(self.components.shape[0])

    @property
    def n_inputs(self) -> int:
        return int(self.components.shape[1])

    def apply(self, X: Array) -> Array:
        """X Lᵀ, in X's library and float type."""
        return X @ like(self.components, X).T

    def matrix(self) -> Array:
        return self.components

    def column_weights(self) -> Array:
        """The diagonal of LᵀL."""
        return namespace(self.components).sum(self.components**2, axis=0)

    def followed_by(self, projection: Array) -> "DenseMap":
        return DenseMap(like(projection, self.components) @ self.components)


@dataclass(frozen=True)
class FactoredMap:
    """L = (rest · I + Bᵀ core B) · diag(scale), where B is a basis of a few directions."""

    scale: Array
    rest: float
    basis: Basis
    core: Array

    @property
    def n_outputs(self) -> int:
        return int(self.scale.shape[0])

    n_inputs = n_outputs

    def apply(self, X: Array) -> Array:
        if is_immutable(X):
            return like(self.apply(to_host(X)), X)
        xp, width = namespace(X), self.n_outputs
        mapped = xp.empty(X.shape, dtype=X.dtype, device=getattr(X, "device", None))
        for block in row_blocks(X.shape[0], width):
            rows = X[block, :].toarray() if is_sparse(X) else X[block, :]
            # The two terms can nearly cancel, so they are summed in the width that they were fitted in.
            rows = like(rows, self.scale) * self.scale
            mapped[block, :] = like(self._turn(rows, self.core.T), mapped)
        return mapped

    def matrix(self) -> Array:
        return self.followed_by(identity(self.n_outputs, self.scale)).components

    def column_weights(self) -> Array:
        xp, rank = namespace(self.scale), self.core.shape[0]
        inner = self.core.T @ self.core + self.rest * (self.core + self.core.T)
        parts = []
        for columns in row_blocks(self.n_outputs, rank):
            vectors = self.basis.expand(identity(rank, self.core), columns)
            parts.append(xp.sum((inner @ vectors) * vectors, axis=0))
        return xp.abs(self.rest**2 + xp.concat(parts)) * self.scale**2

    def followed_by(self, projection: Array) -> DenseMap:
        return DenseMap(self._turn(like(projection, self.scale), self.core) * self.scale)

    def _turn(self, rows: Array, core: Array) -> Array:
        turned = self.basis.expand(self.basis.project(rows) @ core)
        turned += self.rest * rows
        return turned


LinearMap = DenseMap | FactoredMap
