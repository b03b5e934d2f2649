"""Warn during prediction about rows that are unlike all training rows, and about columns that have drifted."""

import numpy as np

from geomml._cases.shifts import RowSample, TrainingSample
from geomml._files.options import counted, listed
from geomml._model.batch import Batch
from geomml._model.model import Model

MOST_NAMED = 5
TRAINING_ROWS, WATCHED_ROWS = 1000, 150  # These are the sample sizes of the training rows and of the new rows.
LEAST_WATCHED, PLAIN_SHIFT = 20, 0.5  # A drift warning needs at least this many new rows, and a larger shift than this.


class Monitor:
    """Watches the batches of one call, so that each kind of warning is given once."""

    def __init__(self, model: Model) -> None:
        self._model, self._sample = model, RowSample(WATCHED_ROWS)
        self._n_unlike, self._first_unlike, self._changed = 0, list[int](), dict[str, None]()

    def note(self, batch: Batch) -> None:
        """Record a batch. Call this after predicting, so that the neighbour search can be reused."""
        (rows,) = batch.is_unlike.nonzero()
        self._first_unlike += (self._sample.seen + 1 + rows[: MOST_NAMED - len(self._first_unlike)]).tolist()
        self._n_unlike += len(rows)
        if batch.features.changed is not None:
            self._changed |= dict.fromkeys(
                np.compress(batch.features.changed.any(axis=0), [*self._model.schema.constants]).tolist()
            )
        self._sample.note(batch.features)

    def warnings(self) -> list[str]:
        told, count = [], self._n_unlike
        if count:
            rows = ", ".join(map(str, self._first_unlike)) + ", ..." * (count > MOST_NAMED)
            cause = f" Every training row had the same value in {listed([*self._changed], 4)}." * bool(self._changed)
            told.append(
                f"{counted(count, 'row is', 'rows are')} unlike all training rows (data row{'s' * (count > 1)} "
                f"{rows}). Whatever its confidence, the prediction for such a row is a guess.{cause}"
            )
        if moved := self._moved_columns():
            told.append(
                f"These rows differ plainly from the training rows in {listed(moved, 4)}, so the predictions may be "
                "off. Check the units and the spelling. `drift` says how much it matters."
            )
        return told

    def _moved_columns(self) -> list[str]:
        """Name the numeric and categorical columns that have drifted. Dates and ids are expected to. Text is slow."""
        model, schema = self._model, self._model.schema
        if self._sample.seen < LEAST_WATCHED or model.rows.features is None:
            return []
        if TrainingSample not in model.cache:
            model.cache[TrainingSample] = TrainingSample(model.rows.features[model.rows.drawn(TRAINING_ROWS)])
        shifts, drifted = model.cache[TrainingSample].shifts(self._sample.rows, with_text=False)
        names = (schema.feature_names[j] for j in np.argsort(-shifts) if drifted[j] and shifts[j] > PLAIN_SHIFT)
        fitted = model.predictor.situations
        groups = [schema.feature_names[position] for position in (fitted.groups if fitted else ())]
        expected = {*schema.dates, *schema.repeating_ids, schema.time, *groups}
        return schema.as_given([name for name in names if name not in expected])
