"""Kernel ridge regression within overlapping cells of a few thousand points, so that its cost is linear in the rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks, squared_norms
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.deadline import check_deadline
from geomml._core.runtime.threads import share_out
from geomml._model.store import Store
from geomml._neighbors.exact import ExactSearch

OVERLAP = 2  # A row is in this many cells on average.
ROWS_PER_CENTRE, ROUNDS = 100, 8  # k-means samples this many rows for each centre, and runs this many rounds.
# In these kernels, r is distance / mean distance. Only the first kernel is valid under Manhattan distance.
ROUGH, SMOOTH = "laplace", "matern"  # exp(−r/2), and (1 + r) exp(−r)
ROUNDED = 1e-5  # This is added to r², since the square root would magnify rounding errors near zero.
FAR = 30  # Past this many mean distances from the centre, float32 would lose a row's distances to its neighbours.


def cells_of(rows: Floats, size: int) -> tuple[Floats, Ints]:
    """Return k-means centres and each one's `size` members: its own rows, and then those nearest to its border."""
    # With only slightly more than `size` rows, solving one larger cell is cheaper than solving several.
    if len(rows) <= 4 * size / 3:
        return rows[:1].astype(np.float64), np.arange(len(rows))[None]
    centres = _k_means(rows, -(-OVERLAP * len(rows) // size))
    own = ExactSearch(centres).nearest(rows, 1)[1][:, 0].astype(rows.dtype)
    # Measure from a central point, since squaring coordinates with a large offset would lose precision.
    origin, members = np.median(centres, axis=0, keepdims=True), np.empty((len(centres), size), np.intp)
    lengths = (ExactSearch(origin).nearest(rows, 1)[1][:, 0] ** 2).astype(rows.dtype)
    for block in row_blocks(len(centres), len(rows), 1 << 23):
        check_deadline()
        some = centres[block] - origin
        constants = (squared_norms(some)[:, None] + 2 * some @ origin.T).astype(rows.dtype)
        gaps = np.sqrt(np.maximum(constants - 2 * some.astype(rows.dtype) @ rows.T + lengths, 0))
        # In a cell with too many rows of its own, the central ones come first.
        members[block] = np.sort(np.argpartition(gaps - 0.98 * own, size - 1, axis=1)[:, :size])
    return centres, members


def routed(router: ExactSearch, queries: Floats) -> list[tuple[int, Ints]]:
    """List each cell that is nearest to some of the queries, with those queries' numbers."""
    if len(router.rows) == 1:
        return [(0, np.arange(len(queries)))]
    if len(queries) == 1:
        return [(int(squared_norms(router.rows - queries).argmin()), np.arange(1))]
    cells = router.nearest(queries, 1)[0][:, 0]
    order = np.argsort(cells, kind="stable")
    used, starts = np.unique(cells[order], return_index=True)
    return list(zip(used.tolist(), np.split(order, starts[1:]), strict=True))


def _k_means(rows: Floats, count: int) -> Floats:
    # scikit-learn's gives the same centres, but on OpenMP threads, which hang in a forked worker.
    sample = rows[np.random.default_rng(0).permutation(len(rows))[: ROWS_PER_CENTRE * count]].astype(np.float64)
    centres = sample[:count].copy()
    for _ in range(ROUNDS):
        owners = ExactSearch(centres).nearest(sample, 1)[0][:, 0]
        order = np.argsort(owners, kind="stable")
        used, starts, sizes = np.unique(owners[order], return_index=True, return_counts=True)
        centres[used] = np.add.reduceat(sample[order], starts) / sizes[:, None]
    return centres


def _decayed(r: Floats, shape: str) -> Floats:
    """Turn distances into kernel values, overwriting them."""
    if shape == ROUGH:
        return np.exp(np.multiply(r, -0.5, out=r), out=r)
    decay = np.exp(-r)
    r += 1
    return np.multiply(r, decay, out=r)


class KernelCell:
    """Kernel ridge regression on one cell's points. It caches its last Cholesky factor, and imports SciPy lazily."""

    def __init__(self, store: Store, members: Ints, unit: float, order: Any = "C", *, is_trial: bool = False) -> None:
        """Order "F" is faster for scoring one row. `is_trial` caches the kernel matrix, for trying several ridges."""
        rows = store.live_points[members].astype(np.float64, copy=False)
        self._store, self._members, self._unit, self._is_trial = store, members, unit, is_trial
        self._centre = np.sort(rows[:: len(rows) // 15 or 1], axis=0)[min(len(rows), 15) // 2]
        rows = (rows - self._centre) / unit
        self._padded = np.asarray(np.column_stack([rows, squared_norms(rows), np.ones(len(rows))]), order=order)
        self._gram: tuple[str, Floats] | None = None
        self._factor: tuple[tuple[str, float], Floats] | None = None

    @cached_property
    def mean(self) -> Floats:
        return self._masses @ self._outcomes / self._masses.sum()

    def kernel(self, queries: Floats, shape: str, in_float32: bool = False) -> Floats:
        """Return the kernel matrix of shape (queries, members). `in_float32` is faster, and exact to about 6 digits."""
        padded = self._single if in_float32 else self._padded
        # Every kernel is zero long before a square could overflow.
        rows = np.minimum(np.maximum((queries - self._centre) / self._unit, -1e15), 1e15)
        return self._between(rows.astype(padded.dtype, copy=False), padded, shape)

    def coefficients(self, shape: str, ridge: float) -> Floats:
        return self._solved(self._outcomes - self.mean, shape, ridge)

    def influence(self, query: Floats, shape: str, ridge: float) -> Floats:
        weights = self._solved(self.kernel(query[None], shape).T, shape, ridge)[:, 0].astype(np.float64)
        return weights + (1 - weights.sum()) * self._masses / self._masses.sum()

    def without_each(self, coefficients: Floats, points: Ints, shape: str, ridge: float) -> Floats:
        """Return one outcome's leave-one-out coefficients for each of these points, in shape (points, members)."""
        is_own = self._members[:, None] == points
        inverse = self._solved(1.0 * is_own, shape, ridge).astype(np.float64)
        diagonal = (inverse * is_own).sum(axis=0)
        return coefficients - (inverse * (coefficients @ is_own) / np.where(diagonal > 0, diagonal, 1)).T

    def slopes(self, starts: Floats, ends: Floats, coefficients: Floats, shape: str) -> Floats:
        """Return secant slopes: for each pair, a vector whose product with end − start is the change in the score."""
        members, (starts, ends) = self._padded[:, :-2], ((each - self._centre) / self._unit for each in (starts, ends))
        first, second = (
            np.abs(squared_norms(each)[:, None] + self._padded[:, -2] - 2 * each @ members.T) + ROUNDED
            for each in (starts, ends)
        )
        # If a member is equally far from both ends, a tiny step makes the secant approximate the derivative.
        gaps = np.where(np.abs(second - first) < 1e-9, 1e-9, second - first)
        weights = coefficients * (_decayed(np.sqrt(first + gaps), shape) - _decayed(np.sqrt(first), shape)) / gaps
        return (weights.sum(axis=1, keepdims=True) * (starts + ends) - 2 * weights @ members) / self._unit

    def inverse_diagonal(self, points: Ints, shape: str, ridge: float) -> Floats:
        """Return these points' entries on the diagonal of (K + ridge)⁻¹. It is fastest for the cell's last points."""
        from scipy.linalg.lapack import strtri

        start = int(points.min())
        inverse = np.tril(strtri(self._factored(shape, ridge)[start:, start:], lower=True)[0])
        return squared_norms(inverse.T)[points - start]

    @cached_property
    def _masses(self) -> Floats:
        return self._store.rows.masses[self._members]

    @cached_property
    def _outcomes(self) -> Floats:
        return self._store.rows.outcomes_at(self._members)

    @cached_property
    def _single(self) -> Floats:
        return self._padded if self._padded[:, -2].max() > FAR**2 else self._padded.astype(np.float32)

    def _between(self, rows: Floats, padded: Floats, shape: str) -> Floats:
        if self._store.distance == "manhattan":
            from scipy.spatial.distance import cdist

            r = cdist(rows, padded[:, :-2], "cityblock").astype(rows.dtype)
        else:
            left = np.empty((len(rows), padded.shape[1]), rows.dtype)
            left[:, :-2], left[:, -2], left[:, -1] = -2 * rows, 1, squared_norms(rows) + ROUNDED
            r = left @ padded.T
            np.sqrt(np.abs(r, out=r), out=r)
        return _decayed(r, shape)

    def _upper_triangle(self, shape: str) -> Floats:
        """Return the upper triangle of the members' kernel matrix, computed in blocks that stay in the cache."""
        if (kept := self._gram) is not None and kept[0] == shape:
            return kept[1].copy()
        padded, gram = self._single, np.zeros((len(self._members),) * 2, np.float32)

        def fill(blocks: Sequence[slice]) -> None:
            for block in blocks:
                check_deadline()
                gram[block, block.start :] = self._between(padded[block, :-2], padded[block.start :], shape)

        blocks, most_alone = list(row_blocks(len(gram), 1, 96)), 1500 if self._store.distance == "euclidean" else 500
        share_out(fill, blocks[::2] + blocks[1::2], parallel=len(gram) > most_alone)
        self._gram = (shape, gram.copy()) if self._is_trial else None
        return gram

    def _factored(self, shape: str, ridge: float) -> Floats:
        from scipy.linalg.lapack import spotrf

        if (kept := self._factor) is not None and kept[0] == (shape, ridge):
            return kept[1]
        # A very heavy row's ridge can vanish in float32, so raise the smallest ridge until the factorisation succeeds.
        for floor in 10.0 ** np.arange(-4, 5):
            check_deadline()
            shifted = self._upper_triangle(shape)
            shifted.flat[:: len(shifted) + 1] += np.clip(ridge / self._masses, floor, 1e12)
            factor, failed = spotrf(shifted.T, lower=True, clean=False, overwrite_a=True)
            if not failed:
                self._factor = (shape, ridge), factor
                return factor
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")

    def _solved(self, right: Floats, shape: str, ridge: float) -> Floats:
        from scipy.linalg.lapack import spotrs

        size = np.float64(np.abs(right).max() or 1)
        solution = spotrs(self._factored(shape, ridge), (right / size).astype(np.float32), lower=True)[0]
        return solution * (np.float32(size) if 1e-20 < size < 1e20 else size)
