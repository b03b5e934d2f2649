"""What the target encoders share: the outcomes that they fit, their folds, and the scale of their outputs.

The code calls a target encoding an *effect*: how far a category, a day or a word moves the outcome from its mean.
"""

from collections.abc import Iterator

import numpy as np

from geomml._columns.step import TrainingRows
from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.deadline import check_deadline

FULL_EFFECT = 0.2  # An encoding with this share of the outcome's standard deviation, or more, gets its full weight.
MOST_WEIGHT = 8  # All the outputs of one column together count as no more than this many numeric columns.


def outcomes_of(labels: np.ndarray, n_classes: int, weights: Floats, most: int) -> Floats:
    """Return the regression value or the one-hot classes, centred and scaled to a total variance of 1.

    Two classes need only one column. With more than `most` classes, each gets a random vector of length `most`.
    """
    if not n_classes:
        # Without clipping, a few outlying values would dominate the encodings.
        low, high = np.quantile(np.unique(labels[weights > 0]), [0.02, 0.98])
        outcomes = np.clip(labels, 2 * low - high, 2 * high - low)[:, None] / (high - low or 1)
    elif n_classes <= most:
        outcomes = np.eye(n_classes)[labels, n_classes == 2 :]
    else:
        outcomes = np.random.default_rng(0).standard_normal((n_classes, most))[labels]
    outcomes = outcomes - weights @ outcomes / weights.sum()
    return outcomes / (_spread(outcomes, weights) or 1)


def training_parts(rows: TrainingRows, most_folds: int) -> Iterator[tuple[Ints, Ints, Floats]]:
    """For each split and fold, yield its row numbers, their places in the output, and weights that are 0 for them.

    The rows in no fold come last, with every row's weight. Callers keep that fit as the final one.
    """
    assert rows.folds is not None
    folds, start = np.where(rows.folds < 0, -1, rows.folds % most_folds), len(rows.features)
    for held_out, kept in rows.splits:
        yield held_out, start + np.arange(len(held_out)), rows.weights * kept
        start += len(held_out)
    for number in [*np.unique(folds[folds >= 0]), -1]:
        check_deadline()
        if (weights := rows.weights * ((folds != number) | (number < 0))).any():
            yield (held_out := np.flatnonzero(folds == number)), held_out, weights


def effect_scale(effects: Floats, weights: Floats) -> float:
    """Return one scale factor for all the target encodings of a column, which keeps weak encodings small."""
    spread, width = _spread(effects[: len(weights)], weights), min(effects.shape[1], MOST_WEIGHT)
    return (width * min(spread / FULL_EFFECT, 1)) ** 0.5 / spread if spread > 1e-9 else 0.0


def _spread(matrix: Floats, weights: Floats) -> float:
    centred = matrix - weights @ matrix / weights.sum()
    return float(np.sqrt((weights @ centred**2).sum() / weights.sum()))
