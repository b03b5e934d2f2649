"""The scores by name, and how each turns chances into a class."""

import numpy as np

from geomml._core.arrays import Floats
from geomml._predictor.targets.base import Answers

# A chance is divided by its class's share of the rows to this power. 1 treats all classes alike, and ½ comes near the
# threshold that is best for F1.
TILTS = {"accuracy": 0.0, "balanced_accuracy": 1.0, "roc_auc": 1.0, "log_loss": 0.0, "f1": 0.5}
REGRESSION_SCORES = ("r2", "mae")
IMBALANCED = 0.5  # the smallest class's rows over the largest's, below which accuracy can be won by ignoring it


def decided(chances: Floats, shares: Floats, scoring: str, with_chances: bool) -> Answers:
    """The class that serves this score best, for each row. `shares` are the classes' among the training rows."""
    codes = (chances / np.maximum(shares, 1e-300) ** TILTS[scoring]).argmax(axis=1)
    return Answers(codes, chances[np.arange(len(codes)), codes], chances if with_chances else None)


def checked_scoring(scoring: str | None, class_sizes: list[int], k: int | None) -> tuple[str, list[str]]:
    """The score's name, and a notice if it was not the obvious one. A continuous target has no `class_sizes`."""
    allowed = tuple(TILTS) if class_sizes else REGRESSION_SCORES
    if scoring is not None and scoring not in allowed:
        task = "classes" if class_sizes else "regression"
        raise ValueError(f"There is no score {scoring!r} for {task}. --scoring takes {', '.join(allowed)}.")
    # A plain vote of a fixed k cannot favour a rare class, so it is judged by accuracy.
    if scoring is not None or not class_sizes or k:
        return scoring or allowed[0], []
    sizes = np.array([size for size in class_sizes if size])
    # With many classes, a stray small one does not make accuracy misleading.
    if np.quantile(sizes, 0.25, method="lower") >= IMBALANCED * sizes.max():
        return "accuracy", []
    return "balanced_accuracy", [
        f"The classes are imbalanced ({sizes.max():,} rows against {sizes.min():,}), so the score is balanced "
        "accuracy, which counts each class equally. --scoring sets another."
    ]
