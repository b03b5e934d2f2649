"""What the target encoders share: the outcomes that they fit, their folds, and the scale of their outputs.

An *effect* is a target encoding: how far a category, a day or a word moves the outcome from that of the average row.
"""

from collections.abc import Iterator

import numpy as np

from geomml._columns.step import TrainingRows
from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.deadline import check_deadline

FULL_EFFECT = 0.2  # An effect with this share of the outcome's spread counts as much as one numeric column.
MOST_WEIGHT = 8  # All the outputs of one column together count as no more than this many numeric columns.


def outcomes_of(labels: np.ndarray, n_classes: int, weights: Floats, most: int) -> Floats:
    """Return the value, or an indicator for each class, centred and with a total variance of 1.

    Past `most` classes, each has a random point in that many dimensions, which keeps them all apart.
    """
    if not n_classes:
        # Without clipping, a few outlying values would be all that the effects explain.
        low, high = np.quantile(np.unique(labels[weights > 0]), [0.02, 0.98])
        outcomes = np.clip(labels, 2 * low - high, 2 * high - low)[:, None] / (high - low or 1)
    elif n_classes <= most:
        outcomes = np.eye(n_classes)[labels, n_classes == 2 :]
    else:
        outcomes = np.random.default_rng(0).standard_normal((n_classes, most))[labels]
    outcomes = outcomes - weights @ outcomes / weights.sum()
    return outcomes / (_spread(outcomes, weights) or 1)


def training_parts(rows: TrainingRows, most_folds: int) -> Iterator[tuple[Ints, Floats]]:
    """Yield each fold's rows, with weights that are 0 for them. Last come the rows in no fold, with all weights."""
    assert rows.folds is not None
    folds = np.where(rows.folds < 0, -1, rows.folds % most_folds)
    for number in [*np.unique(folds[folds >= 0]), -1]:
        check_deadline()
        if (weights := rows.weights * (folds != number)).any():
            yield np.flatnonzero(folds == number), weights


def effect_scale(effects: Floats, weights: Floats) -> float:
    """Return one scale factor for all the outputs of a column, under which a weak effect counts for little."""
    spread, width = _spread(effects, weights), min(effects.shape[1], MOST_WEIGHT)
    return (width * min(spread / FULL_EFFECT, 1)) ** 0.5 / spread if spread > 1e-9 else 0.0


def _spread(matrix: Floats, weights: Floats) -> float:
    centred = matrix - weights @ matrix / weights.sum()
    return float(np.sqrt((weights @ centred**2).sum() / weights.sum()))
