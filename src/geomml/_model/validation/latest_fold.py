"""One fold that holds out the latest rows, for a table whose new rows will be later still."""

import numpy as np

from geomml._core.arrays import Floats
from geomml._model.training_data import TIME_STRETCHES, Cases
from geomml._model.validation.shuffled_folds import FOLD_ROWS, N_FOLDS


def latest_fold(cases: Cases, least_rows: int) -> list[Floats]:
    """Return the fold as a 0 or 1 for each case. The list is empty without times, or if too many times are tied."""
    if cases.times is None:
        return []
    n_cases = len(cases.times)
    count = int(min(np.clip(n_cases / TIME_STRETCHES, *FOLD_ROWS), n_cases / N_FOLDS))
    is_late = cases.times >= np.sort(cases.times)[-max(count, 1)]
    return [1.0 * is_late] if least_rows <= np.count_nonzero(is_late) <= n_cases / 2 else []
