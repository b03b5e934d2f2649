"""Which rows to name as the rarer of two classes, where the user decides how many."""

import numpy as np

from geomml._core.arrays import Floats


def rarer_of_two(codes: np.ndarray) -> int:
    """The second class, if they are as common."""
    sizes = np.bincount(codes, minlength=2)
    return int(sizes[1] <= sizes[0])


def flagged(chances: Floats, *, threshold: float | None = None, top: float = 0) -> np.ndarray:
    """The rows whose probability reaches the threshold, or else this share of them, likeliest and earliest first."""
    if threshold is not None:
        return chances >= threshold
    mask = np.zeros(len(chances), bool)
    mask[np.argsort(-chances, stable=True)[: max(round(top * len(chances)), 1)]] = True
    return mask
