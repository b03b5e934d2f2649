"""Recover rows' original values by inverting a map, for old model files and Pipelines, which do not store them."""

from typing import Any

import numpy as np

from geomml._columns.ranks import RankMap
from geomml._core.arrays import Floats, Ints
from geomml._core.matrices.linear_map import LinearMap
from geomml._model.space import Space
from geomml._tables.features import MISSING, Features
from geomml._trees.forest import Forest

MOST_RECOVERED_COLUMNS = 2000
WELL_POSED = 1e-7  # A map can be inverted if its smallest singular value is at least this share of its largest.


def recovered(space: Space, points: Floats) -> Features | None:
    """Return the rows that the space maps to these points, to about six digits, or None if it is not invertible."""
    assert space.encoder is not None
    arrays, stages = space.encoder.export(), space.stages
    mean, unit = arrays["mean"], arrays["unit"]
    encoded: Any = points
    indicators = np.concatenate([np.full(len(mean), -1), arrays["category_column"]])
    if len(indicators) != len(space.encoder.owners):
        return None
    is_indicator = indicators == np.arange(indicators.max() + 1)[:, None]
    for before, stage in reversed(list(zip([None, *stages], stages, strict=False))):
        if isinstance(stage, RankMap | Forest):
            encoded = stage.inverted(encoded) if isinstance(stage, RankMap) else encoded[:, -len(stage.owners) :]
            continue
        if not isinstance(stage, LinearMap) or stage.n_inputs > MOST_RECOVERED_COLUMNS:
            return None
        # Known constraints can replace lost dimensions: a constant is 0, and a column's unranked indicators sum to 1.
        constants = unit == 0 if before is None else [len(each) == 1 for each in getattr(before, "knots", ())]
        constants = ~stage.matrix().any(axis=0) if isinstance(before, Forest) else constants  # dropped contributions
        sums = is_indicator if before is None else np.empty((0, stage.n_inputs))
        if (encoded := _solved(stage.matrix(), encoded, np.flatnonzero(constants), sums)) is None:
            return None
    spread = np.divide(1, unit, out=np.zeros(len(mean)), where=unit > 0)
    numeric = mean + encoded[:, : len(mean)] * spread
    for column, centre, scale in zip(numeric.T, mean, spread, strict=True):
        digits = 6 - int(np.log10(min(scale, column.std() or 1) or 1))
        column[:] = column.round(digits) if scale else column
        # A value equal to the mean was almost surely imputed, so it becomes missing unless the mean is a round number.
        column[(column == centre.round(digits)) & (column != column.round(digits - 2)) & (scale > 0)] = np.nan
    blocks = [encoded[:, own] for own in is_indicator]
    codes = [np.where(block.max(axis=1) > 1 - 1e-4, block.argmax(axis=1), MISSING) for block in blocks]
    return Features(numeric, np.array(codes, np.int32).reshape(len(blocks), len(points)).T)


def _solved(matrix: Floats, mapped: Floats, constants: Ints, sums: np.ndarray) -> Floats | None:
    """Return the rows that `matrix` maps to these, given that the `constants` are 0 and each of the `sums` is 1."""
    size, identity = np.abs(matrix).max() or 1, np.eye(matrix.shape[1])
    known = np.column_stack([mapped / size, np.ones((len(mapped), len(sums))), np.zeros((len(mapped), len(constants)))])
    solution, _, rank, _ = np.linalg.lstsq(np.vstack([matrix / size, sums, identity[constants]]), known.T, WELL_POSED)
    return solution.T if rank == len(identity) else None
