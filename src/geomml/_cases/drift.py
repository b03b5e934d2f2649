"""Find the columns in which new rows have moved from the training rows, and what that does to predictions."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from geomml._cases.shifts import RowSample, TrainingSample
from geomml._core.arrays import Floats
from geomml._model.batch import Batch
from geomml._model.model import Model
from geomml._tables.features import Features

COMPARED_ROWS = 5000  # At most this many training rows are compared with at most this many new ones.
# Each drifted column's effect on predictions is measured on PREDICTED_ROWS rows, or fewer to stay near the total.
PREDICTED_ROWS, LEAST_PREDICTED, TOTAL_PREDICTED = 1000, 50, 40_000


def drift_report(model: Model, parts: Iterable[Features]) -> dict[str, Any]:
    """Return what `geomml drift --json` prints."""
    training = TrainingSample(model.rows.values("drift")[model.rows.drawn(COMPARED_ROWS)])
    sample = RowSample(COMPARED_ROWS)
    for features in parts:
        sample.note(features)
    shifts, drifted = training.shifts(new := sample.rows)
    count = np.clip(TOTAL_PREDICTED // max(int(drifted.sum()), 1), LEAST_PREDICTED, PREDICTED_ROWS)
    batch = Batch(model, new[np.random.default_rng(0).permutation(len(new))[:count]], n_nearest=1)
    outputs, effects = _outputs(batch), np.zeros(len(shifts))
    for column in np.flatnonzero(drifted).tolist():
        changes = _outputs(Batch(model, training.restored(batch.features, column, shifts[column]))) - outputs
        effects[column] = np.linalg.norm(changes, 1 if model.has_label else 2, axis=1).mean()
    found = list(zip(model.schema.feature_names, drifted.tolist(), shifts.tolist(), effects.tolist(), strict=True))
    # A column that was constant is no feature, so its change has no effect on predictions, but it is still reported.
    changed = () if new.changed is None else zip(model.schema.constants, new.changed.mean(axis=0).tolist(), strict=True)
    found += [(name, True, share, 0.0) for name, share in changed if share]
    found.sort(key=lambda column: (-column[3], not column[1], -column[2]))
    columns = [dict(zip(("name", "drifted", "shift", "effect"), column, strict=True)) for column in found]
    return {"columns": columns, "novelty": float(batch.novelty.mean())}


def _outputs(batch: Batch) -> Floats:
    """Return the predicted values or probabilities, or the points if there is no label.

    Probabilities are halved, so that the L1 distance between two rows of them is the total variation distance.
    """
    if not batch.model.has_label:
        return batch.queries.points
    answers = batch.answers
    return answers.predictions[:, None] if answers.probabilities is None else answers.probabilities / 2
