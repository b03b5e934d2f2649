"""A model's stored rows in the user's units: as it kept them, or worked back from their points."""

from typing import Any

import numpy as np

from geomml._columns.encoder import Encoder
from geomml._columns.ranks import RankMap
from geomml._core.arrays import Floats, Ints
from geomml._core.matrices.linear_map import LinearMap
from geomml._predictor.model import Model
from geomml._tables.features import MISSING, Features
from geomml._trees.forest import Forest

MOST_RECOVERED_COLUMNS = 2000
WELL_POSED = 1e-7  # the smallest singular value over the largest


def rows_as_read(model: Model, rows: Ints) -> Features | None:
    """None if the model holds them only mapped, and its map has lost something."""
    originals = model.store.originals
    return _recovered(model, rows) if originals is None else originals[rows]


def needed_rows(model: Model, rows: Ints, purpose: str) -> Features:
    if (features := rows_as_read(model, rows)) is None:
        raise ValueError(f"This model does not hold its rows' own values, which {purpose} needs. Use `geomml fit`.")
    return features


def _recovered(model: Model, rows: Ints) -> Features | None:
    encoder, stages = model.space.encoder or Encoder.of_numbers(_input_width(model)), model.space.stages
    arrays = encoder.export()
    mean, unit = arrays["mean"], arrays["unit"]
    encoded: Any = model.store.points[model.store.point_of_row[rows]]
    indicators = np.concatenate([np.full(len(mean), -1), arrays["category_column"]])
    if len(indicators) != len(encoder.owners):
        return None
    is_indicator = indicators == np.arange(indicators.max() + 1)[:, None]
    for before, stage in reversed(list(zip([None, *stages], stages, strict=False))):
        if isinstance(stage, RankMap | Forest):
            encoded = stage.inverted(encoded) if isinstance(stage, RankMap) else encoded[:, -len(stage.owners) :]
            continue
        if not isinstance(stage, LinearMap) or stage.n_inputs > MOST_RECOVERED_COLUMNS:
            return None
        # A map need not keep what all rows share: a constant is 0, and a column's unranked indicators add up to 1.
        constants = unit == 0 if before is None else [len(each) == 1 for each in getattr(before, "knots", ())]
        constants = ~stage.matrix().any(axis=0) if isinstance(before, Forest) else constants  # dropped contributions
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


def _input_width(model: Model) -> int:
    """Of a model that was fitted on an array."""
    first = next(iter(model.space.stages), None)
    if isinstance(first, RankMap | Forest):
        return len(first.knots if isinstance(first, RankMap) else first.owners)
    return first.n_inputs if isinstance(first, LinearMap) else model.store.points.shape[1]
