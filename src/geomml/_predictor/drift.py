"""Which columns of some new rows have moved from the training rows, and what that does to predictions."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from geomml._core.arrays import Floats
from geomml._files.options import UNLABELLED, listed
from geomml._predictor.model import Model
from geomml._predictor.recovery import needed_rows
from geomml._predictor.shifts import RowSample, Usual
from geomml._tables.features import Features

if TYPE_CHECKING:
    from geomml._tables.schemas import Schema

COMPARED_ROWS = 5000  # of each side
PREDICTED_ROWS, LEAST_PREDICTED, ALL_PREDICTED = 1000, 50, 40_000  # for one column, and for all that have drifted
WATCHED_ROWS, LEAST_WATCHED, PLAIN_SHIFT = 300, 20, 0.5  # for the warning that comes unasked


def drift_report(model: Model, schema: "Schema", batches: Iterable[Features]) -> dict[str, Any]:
    """What `geomml drift --json` prints."""
    usual = Usual(needed_rows(model, model.store.drawn_rows(COMPARED_ROWS), "drift"))
    sample = RowSample(COMPARED_ROWS)
    for features in batches:
        sample.note(features)
    shifts, drifted = usual.shifts(new := sample.rows)
    some = new[np.random.default_rng(0).permutation(len(new))[: min(PREDICTED_ROWS, _rows_for(drifted))]]
    outputs, effects = _outputs(model, schema, some), np.zeros(len(shifts))
    for column in np.flatnonzero(drifted).tolist():
        changes = _outputs(model, schema, usual.restored(some, column, shifts[column])) - outputs
        effects[column] = np.linalg.norm(changes, 2 if schema.task == UNLABELLED else 1, axis=1).mean()
    columns = [
        {
            "name": schema.feature_names[j],
            "drifted": bool(drifted[j]),
            "shift": float(shifts[j]),
            "effect": float(effects[j]),
        }
        for j in np.lexsort([-shifts, ~drifted, -effects])
    ]
    return {"columns": columns, "novelty": float(model.novelty_scores(some, model.queries(some)).mean())}


def drift_notices(model: Model, schema: "Schema", new: Features) -> list[str]:
    """None, or one for the numbers and categories that have plainly moved. New dates are no surprise."""
    if len(new) < LEAST_WATCHED or model.store.usual is None:
        return []
    some = new[np.random.default_rng(0).permutation(len(new))[:WATCHED_ROWS]]
    shifts, drifted = model.store.usual.shifts(some, with_text=False)
    names = (schema.feature_names[j] for j in np.argsort(-shifts) if drifted[j] and shifts[j] > PLAIN_SHIFT)
    if not (moved := schema.as_given([name for name in names if name not in schema.dates])):
        return []
    return [
        f"These rows differ plainly from the training rows in {listed(moved, 4)}, so the predictions may be off. "
        "Check the units and the spelling. `drift` says how much it matters."
    ]


def _rows_for(drifted: np.ndarray) -> int:
    return max(ALL_PREDICTED // max(int(drifted.sum()), 1), LEAST_PREDICTED)


def _outputs(model: Model, schema: "Schema", rows: Features) -> Floats:
    """Values, or points where there is no label. Probabilities are halved, since what one class gains others lose."""
    queries = model.queries(rows)
    if schema.task == UNLABELLED:
        return queries
    return model.chances(queries) / 2 if model.store.target.n_classes else model.answers(queries).predictions[:, None]
