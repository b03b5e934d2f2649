"""One fold that holds out the latest rows, for a model that is to predict later ones."""

import numpy as np

from geomml._core.arrays import Floats
from geomml._model.training_data import TIME_STRETCHES, Cases
from geomml._model.validation.shuffled_folds import FOLD_ROWS, N_FOLDS


def latest_fold(cases: Cases, least_rows: int) -> list[Floats]:
    """Return one fold, as 1 for each held-out case. Return none without times, or if it would be too small or large."""
    if cases.times is None:
        return []
    n_cases = len(cases.times)
    count = int(min(np.clip(n_cases / TIME_STRETCHES, *FOLD_ROWS), n_cases / N_FOLDS))
    is_late = cases.times >= np.sort(cases.times)[-max(count, 1)]
    return [1.0 * is_late] if least_rows <= np.count_nonzero(is_late) <= n_cases / 2 else []
