"""Training rows in the user's units, for a version 1 model, which held them only in the learned space."""

from itertools import pairwise

import numpy as np

from geomml._core.matrices.linear_map import LinearMap
from geomml._tables.features import MISSING, Features
from geomml._workflow.model.parts import ModelParts

MOST_COLUMNS = 2000
WELL_POSED = 1e-7  # the smallest singular value over the largest


def recovered_rows(model: ModelParts, rows: np.ndarray) -> Features | None:
    """None where the map has lost something. A missing number comes back as the mean that filled it in."""
    encoder, metric, cases = model.encoder, model.embedding.metric, model.stored.cases
    if model.embedding.ranks is not None or not isinstance(metric, LinearMap | None):
        return None
    encoded, n_numeric = cases.points[cases.places[rows]], len(encoder.mean)
    ends = np.cumsum([n_numeric, *map(len, encoder.shares)])
    if metric is not None:
        if encoder.width > MOST_COLUMNS:
            return None
        # The map need not keep what all rows share: a constant is 0, and a column's indicators add up to 1.
        identity, matrix = np.eye(encoder.width), metric.matrix()
        sums = [identity[start:stop].sum(axis=0) for start, stop in pairwise(ends)]
        constants, size = identity[:n_numeric][encoder.unit == 0], np.abs(matrix).max() or 1
        known = np.column_stack(
            [encoded / size, np.ones((len(rows), len(sums))), np.zeros((len(rows), len(constants)))]
        )
        solution, _, rank, _ = np.linalg.lstsq(np.vstack([matrix / size, *sums, constants]), known.T, WELL_POSED)
        if rank < encoder.width:
            return None
        encoded = solution.T
    spread = np.divide(1, encoder.unit, out=np.zeros(n_numeric), where=encoder.unit > 0)
    numeric = encoder.mean + encoded[:, :n_numeric] * spread
    for column, scale in zip(numeric.T, spread, strict=True):
        column[:] = column.round(6 - int(np.log10(scale))) if scale else column
    categorical = np.empty((len(rows), len(encoder.shares)), np.int32)
    for j, block in enumerate(np.split(encoded, ends, axis=1)[1:-1]):
        categorical[:, j] = np.where(block.max(axis=1) > 1 - 1e-6, block.argmax(axis=1), MISSING)
    return Features(numeric, categorical)
