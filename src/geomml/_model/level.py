"""Move the predictions for later rows towards the level of later rows that are added, by exponential smoothing.

Added rows reach the ordinary members only, and those treat every later date as the last one. That alone would follow
a change of level too little, and would count a trend twice.
"""

from dataclasses import replace

import numpy as np

from geomml._columns.step import rounded_to
from geomml._model.batch import Batch
from geomml._model.model import Model
from geomml._model.rows import StoredRows
from geomml._model.situations import Situations
from geomml._tables.features import Features

MEMORY, LEAST_MEMORY = 0.03, 10  # The smoothing remembers about this share of the fitted rows, or at least this many.
MOST_ROWS, PROBES = 2000, 100


def followed(before: Model, after: Model, new: Features) -> Model:
    """Return `after`, which is `before` with the rows `new` added, with its shift for later rows brought up to date."""
    fitted, stored = before.predictor.situations, before.rows.features
    if fitted is None or fitted.time is None or stored is None or len(before.classes):
        return after
    horizons = fitted.horizons(new)
    if not (count := min(int(np.count_nonzero(horizons)), MOST_ROWS)):
        return after
    latest, memory = np.argsort(-horizons, stable=True)[:count], max(MEMORY * before.rows.n_fitted, LEAST_MEMORY)
    weights = np.exp(-np.arange(count) / memory)
    weights *= -np.expm1(-np.count_nonzero(horizons) / memory) / weights.sum()
    values = after.rows.target.outcomes[1][len(before.rows) :]
    error = weights @ (values[latest] - Batch(before, new[latest]).answers.predictions)
    # Adding the rows has already moved the predictions. Measure that on stored rows that are given the newest time, and
    # subtract it so that it is not counted twice.
    probes = replace(stored[before.rows.drawn(PROBES)], cross_fitted=None, folds=None)
    probes.column(fitted.time)[:] = new.column(fitted.time)[latest[0]]
    moved = np.mean(Batch(after, probes).answers.predictions - Batch(before, probes).answers.predictions)
    fitted = replace(fitted, shift=fitted.shift + float(error - moved))
    return replace(after, fitted_predictor=replace(after.predictor, situations=fitted))


def forgotten(fitted: Situations, remaining: StoredRows) -> Situations:
    """Round the shift after a removal, so that no removed row's value can be computed from it."""
    if not fitted.shift or not fitted.horizons(remaining.values("remove"))[remaining.n_fitted :].any():
        return replace(fitted, shift=0.0)
    grid = min(each.typical_error for each in fitted.situations) / 2
    return replace(fitted, shift=float(rounded_to(np.array(fitted.shift), grid)))
