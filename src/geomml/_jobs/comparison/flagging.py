"""For two classes: what flagging more or fewer rows as the rarer would catch, and what it would cost."""

from typing import NamedTuple

import numpy as np

from geomml._core.arrays import Floats
from geomml._model.targets.scoring import flagged

SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)


class Choice(NamedTuple):
    share: float
    threshold: float  # the lowest probability among the flagged rows
    caught: int
    false_alarms: int


def choices(probabilities: Floats, is_rare: np.ndarray) -> list[Choice]:
    """`probabilities` are the rarer class's, for rows that the model had not seen."""
    masks = {share: flagged(probabilities, top=share) for share in SHARES}
    return [
        Choice(share, float(probabilities[mask].min()), int((mask & is_rare).sum()), int((mask & ~is_rare).sum()))
        for share, mask in masks.items()
        if share * len(probabilities) >= 1
    ]
