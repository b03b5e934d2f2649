"""One pass over rows, to `ClassStatistics`.

NumPy rows in few classes go to the kernel. Otherwise each class is cut into pieces that fit in cache. A piece
is gathered, centred and multiplied by itself; the spread of the pieces' means is added at the end.
Small classes of one size share a product.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from scipy import sparse

from geomml._core.arrays import Array, Floats, Ints, is_tensor, like, namespace, row_blocks, scatter_into, sums_by, take
from geomml._core.runtime.deadline import check_deadline
from geomml._core.runtime.scratch import Scratch
from geomml._core.runtime.threads import share_out, single_threaded_blas
from geomml._core.stats.coordinates import shifted
from geomml._core.stats.moments import ClassStatistics, add_rows, pair_factors, summed, weight_summary, weighted_gram
from geomml._kernels.active import kernels

SPARSE_FILL = 0.05  # above this, dense blocks are faster than sparse products
SLAB_CELLS = 1 << 23  # read at a time from a mapped file or a sparse matrix
MOST_CLASSES, MOST_SCATTER_CELLS = 256, 1 << 21
# Each run of a class's rows costs a pass over the pooled scatters, so wide rows need long runs.
MOST_COLUMNS, PIECE_ROWS, LEAST_CLASS_SIZE = 1024, 16_384, 256
PARALLEL_CELLS = 1 << 19
PIECE_CELLS, COPIED_PIECE_CELLS = 1 << 24, 1 << 20
PIECE_PRODUCTS = 1 << 34  # rows × columns², which keeps a piece under a second


@dataclass(frozen=True)
class _Batch:
    rows: Ints  # (pieces, rows a piece)
    codes: Ints  # (pieces,)


def pooled_statistics(X: Array, codes: Ints, weights: Floats | None = None) -> ClassStatistics:
    """The statistics of rows that will not be merged with others."""
    totals = sums_by(codes, weights)
    return summarise(X, codes, len(totals), weights, pair_factors(totals))


def summarise(X: Array, codes: Ints, n_classes: int, weights: Floats | None, factors: Floats | None) -> ClassStatistics:
    """Rows of weight zero count as absent, and one row at least must count. NaN in X shows in the result."""
    with np.errstate(invalid="ignore", over="ignore"):
        if suits_kernel(X, n_classes, pooled=factors is not None):
            return kernel_statistics(X, codes, n_classes, weights, factors)
        if sparse.issparse(X) and factors is not None and X.nnz < SPARSE_FILL * X.shape[0] * X.shape[1]:
            return _from_sparse_products(X, codes, n_classes, weights, factors)
        in_order = sparse.issparse(X) or isinstance(X, np.memmap)
        slabs = row_blocks(X.shape[0], X.shape[1], SLAB_CELLS) if in_order else [slice(0, X.shape[0])]
        parts = (
            _of_slab(X[slab, :], codes[slab], n_classes, None if weights is None else weights[slab], factors)
            for slab in slabs
            if weights is None or weights[slab].any()
        )
        return reduce(ClassStatistics.merged, parts)


def _of_slab(X: Array, codes: Ints, n_classes: int, weights: Floats | None, factors: Floats | None) -> ClassStatistics:
    X = X.toarray() if sparse.issparse(X) else X
    xp, (n_rows, width) = namespace(X), X.shape
    # A GPU wants few, large products.
    piece_rows = max(2 * width, (1 << 22 if is_tensor(X) else 1 << 16) // max(width, 8))
    batches = _plan(codes, weights, n_classes, piece_rows, share=factors is not None)
    origin = Scratch().rows(X, batches[0].rows[0, :1])[0, :]
    runs = share_out(
        partial(_accumulate, X, origin, weights, factors),
        batches,
        parallel=not is_tensor(X) and n_rows * width > PARALLEL_CELLS,
    )
    scatters = reduce(summed, (run_scatters for run_scatters, _ in runs))

    piece_means = xp.concat([means for _, run_means in runs for means in run_means])
    piece_codes = np.concatenate([batch.codes for batch in batches])
    piece_totals = np.concatenate([_piece_totals(batch, weights) for batch in batches])
    totals = sums_by(piece_codes, piece_totals, n_classes)
    means = _class_means(piece_means, piece_codes, piece_totals, totals)
    split = np.flatnonzero(np.bincount(piece_codes)[piece_codes] > 1)
    if len(split):
        gaps = take(piece_means, split) - take(means, piece_codes[split])
        add_rows(scatters, gaps, piece_codes[split], piece_totals[split], factors)
    return ClassStatistics(origin, totals, means, scatters, factors, *weight_summary(weights, n_rows))


def _plan(codes: Ints, weights: Floats | None, n_classes: int, piece_rows: int, share: bool) -> list[_Batch]:
    # On 8 or 16 bits NumPy's stable sort is a radix sort.
    small = codes.astype(np.min_scalar_type(n_classes), copy=False)
    order = np.argsort(small, kind="stable")
    if weights is not None:
        order = order[weights[order] > 0]
    edges = np.append(np.searchsorted(small.take(order), np.arange(n_classes, dtype=small.dtype)), len(order))
    sizes = np.diff(edges)
    alone = sizes > (piece_rows // 2 if share else 0)
    batches = [
        _Batch(order[None, start : min(start + piece_rows, edges[k + 1])], np.array([k]))
        for k in np.flatnonzero(alone)
        for start in range(edges[k], edges[k + 1], piece_rows)
    ]
    for size in np.unique(sizes[~alone & (sizes > 0)]):
        classes = np.flatnonzero(sizes == size)
        for block in row_blocks(len(classes), size, piece_rows):
            batches.append(_Batch(order[edges[classes[block], None] + np.arange(size)], classes[block]))
    # Pieces from one stretch of X follow each other, while that stretch is in cache.
    return sorted(batches, key=lambda batch: batch.rows[0, 0])


def _piece_totals(batch: _Batch, weights: Floats | None) -> Floats:
    if weights is None:
        return np.full(len(batch.codes), float(batch.rows.shape[1]))
    return weights[batch.rows].sum(axis=1)


def _accumulate(
    X: Array, origin: Array, weights: Floats | None, factors: Floats | None, batches: Sequence[_Batch]
) -> tuple[dict[int, Array], list[Array]]:
    """The scatter within pieces, and each piece's mean."""
    xp, width = namespace(X), X.shape[1]
    scatters: dict[int, Array] = {}
    means, scratch = [], Scratch()

    def add(key: int, term: Array) -> None:
        if key in scatters:
            scatters[key] += term
        else:
            scatters[key] = xp.asarray(term, copy=True)

    for batch in batches:
        check_deadline()
        pieces, size = batch.rows.shape
        block = xp.reshape(scratch.rows(X, batch.rows.ravel()), (pieces, size, width))
        # Measuring from a row of the piece is exact for a column that is constant in it.
        first = xp.asarray(block[:, :1, :], copy=True)
        block -= first
        if weights is None:
            offsets = like(np.full((1, size), 1 / size), block) @ block
        else:
            piece_weights = weights[batch.rows]
            offsets = like(piece_weights / piece_weights.sum(axis=1)[:, None], block)[:, None, :] @ block
        means.append((first - origin + offsets)[:, 0, :])
        # For one plain piece, correcting the product is as accurate as centring, and saves a pass.
        centre = weights is not None or pieces > 1
        if centre:
            block -= offsets
        if weights is not None:
            block *= like(np.sqrt(piece_weights), block)[:, :, None]
        rows = xp.reshape(block, (pieces * size, width))

        if factors is not None and pieces > 1 and np.ptp(factors[0, batch.codes]) > 0:
            for key in (0, 1):
                roots = like(np.repeat(np.sqrt(factors[key, batch.codes]), size), rows)
                add(key, scratch.gram(scratch.product(rows, roots[:, None])))
            continue
        gram, code = scratch.gram(rows), int(batch.codes[0])
        if not centre:
            gram -= scratch.product(size * offsets[0, ...].T, offsets[0, ...])
        if factors is None:
            add(code, gram)
        else:
            for key in (0, 1):
                add(key, scratch.product(gram, float(factors[key, code])))
    return scatters, means


def _class_means(piece_means: Array, codes: Ints, piece_totals: Floats, totals: Floats) -> Array:
    present, first, counts = np.unique(codes, return_index=True, return_counts=True)
    means = scatter_into(take(piece_means, first), present, len(totals))
    for k in present[counts > 1].tolist():
        own = np.flatnonzero(codes == k)
        means[k, :] += like(piece_totals[own] / totals[k], means) @ (take(piece_means, own) - means[k, :])
    return means


def _from_sparse_products(
    X: Array, codes: Ints, n_classes: int, weights: Floats | None, factors: Floats
) -> ClassStatistics:
    n_rows = X.shape[0]
    row_weights = np.ones(n_rows) if weights is None else weights
    X, origin = shifted(X, row_weights)
    totals = sums_by(codes, weights, n_classes)
    shares = row_weights / np.where(totals > 0, totals, 1)[codes]
    means = (sparse.csr_array((shares, (codes, np.arange(n_rows))), shape=(n_classes, n_rows)) @ X).toarray()
    scatters = {
        key: (X.T @ X.multiply((row_weights * factors[key, codes])[:, None])).toarray()
        - weighted_gram(means, totals * factors[key])
        for key in (0, 1)
    }
    return ClassStatistics(origin, totals, means, scatters, factors, *weight_summary(weights, n_rows))


def suits_kernel(X: Array, n_classes: int, pooled: bool) -> bool:
    if not isinstance(X, np.ndarray) or n_classes > MOST_CLASSES:
        return False
    n_rows, width = X.shape
    if n_classes * width**2 <= MOST_SCATTER_CELLS:
        return True
    return pooled and width <= MOST_COLUMNS and min(n_rows, PIECE_ROWS) >= LEAST_CLASS_SIZE * n_classes


def kernel_statistics(
    X: Floats, codes: Ints, n_classes: int, weights: Floats | None, factors: Floats | None
) -> ClassStatistics:
    """Through the kernel, which reads the rows once, in order."""
    dtype = np.float32 if X.dtype == np.float32 else np.float64
    factors = None if factors is None else np.array(factors, order="C")  # what Dask sends may be misaligned

    def of_piece(piece: slice) -> ClassStatistics:
        check_deadline()
        rows, own_codes = np.require(X[piece], dtype, ["C", "A"]), np.require(codes[piece], np.int64, ["C", "A"])
        own_weights = None if weights is None else np.require(weights[piece], np.float64, ["C", "A"])
        totals, origins, sums, scatters = kernels.class_sums(rows, own_codes, own_weights, n_classes, factors)
        present = totals > 0
        divisors, origin = np.where(present, totals, 1)[:, None], origins[totals.argmax()].copy()
        offsets = sums / divisors
        means = np.where(present[:, None], origins - origin + offsets, 0)
        if factors is None:
            scaled = sums / np.sqrt(divisors)
            centred = scatters - scaled[:, :, None] * scaled[:, None, :]
            by_key = {k: centred[k] for k in np.flatnonzero(present).tolist()}
        else:
            by_key = {key: scatters[key] - weighted_gram(offsets, totals * factors[key]) for key in (0, 1)}
        return ClassStatistics(origin, totals, means, by_key, factors, *weight_summary(own_weights, len(rows)))

    def of_pieces(pieces: Sequence[slice]) -> ClassStatistics:
        return reduce(ClassStatistics.merged, map(of_piece, pieces))

    if X.size <= PARALLEL_CELLS:
        return of_piece(slice(None))
    width, copied = X.shape[1], X.dtype != dtype or not X.flags.c_contiguous
    most = min(max(COPIED_PIECE_CELLS, 8 * width**2) if copied else PIECE_CELLS, PIECE_PRODUCTS // width)
    with single_threaded_blas() as cores:
        count = min(-(-X.size // (most * cores)) * cores, X.size // (PARALLEL_CELLS // 2))
        pieces = row_blocks(len(X), 1, -(-len(X) // count))
        weighty = [piece for piece in pieces if weights is None or weights[piece].any()]
        return reduce(ClassStatistics.merged, share_out(of_pieces, weighty))
