"""The compiled kernels, whose source is in `c/`. This file makes the arrays that they fill."""

import math
from importlib import import_module

import numpy as np

from geomml._kernels.interface import HEAD, ClassSums, Effort, Floats, Ints, Queries, References, Splits

_native = import_module("geomml._kernels._native")
CACHE_LINE = 64


class BoxKernels:
    """What lays rows out in boxes, beside `pack`. `c/boxes.h` explains each."""

    def __init__(self, path: int) -> None:
        self._path = path

    def project(self, references: References, rows: Floats, factors: Floats | None, heads: Floats) -> None:
        _native.project(self._path, references, rows, factors, heads)

    def room_for_heads(self, n_rows: int) -> Floats:
        return _aligned((n_rows, HEAD), np.float32)

    def arrange(self, heads: Floats, order: Ints, part: int) -> None:
        _native.arrange(self._path, heads, order, len(order), part)

    def nest(self, references: References) -> None:
        _native.nest(self._path, references)


class CompiledKernels:
    def __init__(self, path: str) -> None:
        self._path = list(_native.PATHS).index(path)
        self.lanes, self.byte_speed_up = _native.PATHS[path]
        self.boxes = BoxKernels(self._path)

    def room_to_pack(self, references: References) -> Floats:
        return _aligned((_native.room_to_pack(references.route, *references.rows.shape),), np.float32)

    def pack(self, references: References, start: int, stop: int, order: Ints | None) -> None:
        _native.pack(self._path, references, start, stop, order)

    def search(self, references: References, queries: Queries, k: int) -> tuple[Ints, Floats, Effort]:
        shape = 1 if queries.spans is None else 2, len(queries.rows), k
        found, distances = np.empty(shape, np.int64), np.empty(shape)
        return found, distances, Effort(*_native.search(self._path, references, queries, k, found, distances))

    def lengths(self, rows: Floats) -> Floats:
        lengths = np.empty(len(rows))
        _native.lengths(self._path, rows, lengths)
        return lengths

    def class_sums(
        self, rows: Floats, codes: Ints, weights: Floats | None, n_classes: int, factors: Floats | None = None
    ) -> ClassSums:
        width = rows.shape[1]
        side = _rounded_up(width, _native.TILE_SIDE)
        totals, (origins, sums) = np.zeros(n_classes), np.zeros((2, n_classes, width))
        padded = _aligned((n_classes if factors is None else 2, side, side), np.float64)
        padded.fill(0)
        _native.class_sums(self._path, rows, codes, weights, n_classes, factors, totals, origins, sums, padded)
        return ClassSums(totals, origins, sums, padded[:, :width, :width])

    def graph_forces(self, rows: Floats, anchors: Ints, index: Ints, weights: Floats) -> Floats:
        forces = np.zeros(rows.shape, rows.dtype)
        _native.graph_sums(self._path, rows, *index.shape, anchors, index, weights, False, forces)
        return forces

    def graph_spreads(self, rows: Floats, anchors: Ints, index: Ints, weights: Floats) -> Floats:
        spreads = np.empty((len(anchors), rows.shape[1]), rows.dtype)
        _native.graph_sums(self._path, rows, *index.shape, anchors, index, weights, True, spreads)
        return spreads

    def soft_votes(self, distances: Floats, softness: float, near_copy: float) -> tuple[Floats, Floats]:
        _, count, k = distances.shape
        shares, log_odds = np.empty(distances.shape, np.float32), np.empty(count)
        _native.soft_votes(self._path, distances, count, k, softness, near_copy, shares, log_odds)
        return shares, log_odds

    def margin_loss(
        self, rows: Floats, targets: Ints, anchors: Ints, others: Ints, push: float, rounding: float
    ) -> tuple[float, Floats]:
        loss, forces = np.empty(1), _aligned(rows.shape, np.float64)
        forces.fill(0)
        _native.margin_loss(
            self._path, rows, targets.shape[1], targets, len(anchors), anchors, others, push, rounding, loss, forces
        )
        return float(loss[0]), forces

    def tree_credits(self, rows: Floats, splits: Splits, n_outputs: int) -> Ints:
        sums = np.empty((len(rows), n_outputs), np.int32)
        _native.tree_credits(self._path, rows, *splits.leaves.shape, splits, n_outputs, sums)
        return sums

    def add_covariances(
        self, rows: Floats, columns: Floats, smooth: float, rough: float, total: Floats, parts: Floats | None = None
    ) -> None:
        _native.add_covariances(self._path, rows, columns, smooth, rough, total.shape[1], total, parts)

    def covariance_sums(self, rows: Floats, columns: Floats, smooth: float, rough: float, weights: Floats) -> Floats:
        sums = np.empty((len(rows), len(weights)))
        _native.covariance_sums(self._path, rows, columns, smooth, rough, len(weights), weights, sums)
        return sums


def _rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


def _aligned(shape: tuple[int, ...], dtype: type) -> Floats:
    """Starting on a cache line, so that no vector straddles two."""
    memory: Floats = np.empty(math.prod(shape) + CACHE_LINE, dtype)
    return np.ndarray(shape, dtype, memory, -_native.address(memory) % CACHE_LINE)
