"""What the steps that learn from labels share: the outcomes that they fit, the folds, and the scale of an effect.

An *effect* is how much a value or a word moves the outcome, beside the average row.
"""

from collections.abc import Iterator

import numpy as np

from geomml._columns.step import TrainingRows
from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.deadline import check_deadline

FULL_EFFECT = 0.2  # an effect with this share of the outcome's spread counts as much as a numeric column
MOST_WEIGHT = 8  # in numeric columns, of all the outputs of one effect


def outcomes_of(labels: np.ndarray, n_classes: int, weights: Floats, most: int) -> Floats:
    """The value, or an indicator for each class, centred and with a total variance of 1.

    Past `most` classes, each has a random point in that many dimensions, which keeps them all apart.
    """
    if not n_classes:
        # A few wild values would be all that the effects explain.
        low, high = np.quantile(np.unique(labels[weights > 0]), [0.02, 0.98])
        outcomes = np.clip(labels, 2 * low - high, 2 * high - low)[:, None] / (high - low or 1)
    elif n_classes <= most:
        outcomes = np.eye(n_classes)[labels, n_classes == 2 :]
    else:
        outcomes = np.random.default_rng(0).standard_normal((n_classes, most))[labels]
    outcomes = outcomes - weights @ outcomes / weights.sum()
    return outcomes / (_spread(outcomes, weights) or 1)


def training_parts(rows: TrainingRows, most_folds: int) -> Iterator[tuple[Ints, Floats]]:
    """Each fold's rows, with weights that leave them out. Last come the rows in no fold, and the weights of all."""
    assert rows.folds is not None
    folds = np.where(rows.folds < 0, -1, rows.folds % most_folds)
    for number in [*np.unique(folds[folds >= 0]), -1]:
        check_deadline()
        if (weights := rows.weights * (folds != number)).any():
            yield np.flatnonzero(folds == number), weights


def effect_scale(effects: Floats, weights: Floats) -> float:
    """One factor for all the outputs of a column. The weaker the effect, the less it counts."""
    spread, width = _spread(effects, weights), min(effects.shape[1], MOST_WEIGHT)
    return (width * min(spread / FULL_EFFECT, 1)) ** 0.5 / spread if spread > 1e-9 else 0.0


def _spread(matrix: Floats, weights: Floats) -> float:
    centred = matrix - weights @ matrix / weights.sum()
    return float(np.sqrt((weights @ centred**2).sum() / weights.sum()))
