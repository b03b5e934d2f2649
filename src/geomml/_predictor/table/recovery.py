"""Training rows in the user's units, for a model that holds them only in the learned space."""

from typing import Any

import numpy as np

from geomml._columns.ranks import RankMap
from geomml._core.arrays import Floats, Ints
from geomml._core.matrices.linear_map import LinearMap
from geomml._predictor.model import Model
from geomml._tables.features import MISSING, Features

MOST_COLUMNS = 2000
WELL_POSED = 1e-7  # the smallest singular value over the largest


def recovered_rows(model: Model, rows: Ints) -> Features | None:
    """Undo the model's map on these stored rows. None where the map has lost something."""
    assert model.space.encoder is not None
    arrays, stages = model.space.encoder.export(), model.space.stages
    mean, unit = arrays["mean"], arrays["unit"]
    encoded: Any = model.store.points[model.store.point_of_row[rows]]
    indicators = np.concatenate([np.full(len(mean), -1), arrays["category_column"]])
    is_indicator = indicators == np.arange(indicators.max() + 1)[:, None]
    for before, stage in reversed(list(zip([None, *stages], stages, strict=False))):
        if isinstance(stage, RankMap):
            encoded = stage.inverted(encoded)
            continue
        if not isinstance(stage, LinearMap) or stage.n_inputs > MOST_COLUMNS:
            return None
        # A map need not keep what all rows share: a constant is 0, and a column's unranked indicators add up to 1.
        constants = unit == 0 if before is None else [len(each) == 1 for each in getattr(before, "knots", ())]
        sums = is_indicator if before is None else np.empty((0, stage.n_inputs))
        if (encoded := _solved(stage.matrix(), encoded, np.flatnonzero(constants), sums)) is None:
            return None
    spread = np.divide(1, unit, out=np.zeros(len(mean)), where=unit > 0)
    numeric = mean + encoded[:, : len(mean)] * spread
    for column, centre, scale in zip(numeric.T, mean, spread, strict=True):
        digits = 6 - int(np.log10(scale or 1))
        column[:] = column.round(digits) if scale else column
        # The mean filled in each gap. Unless it is a round number, no row had it as a value.
        column[(column == centre.round(digits)) & (column != column.round(digits - 2)) & (scale > 0)] = np.nan
    blocks = [encoded[:, own] for own in is_indicator]
    codes = [np.where(block.max(axis=1) > 1 - 1e-4, block.argmax(axis=1), MISSING) for block in blocks]
    return Features(numeric, np.array(codes, np.int32).reshape(len(blocks), len(rows)).T)


def _solved(matrix: Floats, mapped: Floats, constants: Ints, sums: np.ndarray) -> Floats | None:
    """The rows that `matrix` maps to these, given that the `constants` are 0 and each of the `sums` is 1."""
    size, identity = np.abs(matrix).max() or 1, np.eye(matrix.shape[1])
    known = np.column_stack([mapped / size, np.ones((len(mapped), len(sums))), np.zeros((len(mapped), len(constants)))])
    solution, _, rank, _ = np.linalg.lstsq(np.vstack([matrix / size, sums, identity[constants]]), known.T, WELL_POSED)
    return solution.T if rank == len(identity) else None
