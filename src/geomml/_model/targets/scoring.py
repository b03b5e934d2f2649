"""The names that `scoring` accepts, and how probabilities are turned into predicted classes."""

from dataclasses import dataclass

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._files.options import option

# Before the likeliest class is picked, each probability is divided by its class's share of the rows to this power.
# A power of 1 treats all classes alike, and ½ comes near the threshold that is best for F1.
CLASS_SCORES = {"accuracy": 0.0, "balanced_accuracy": 1.0, "roc_auc": 1.0, "log_loss": 0.0, "f1": 0.5}
REGRESSION_SCORES = ("r2", "mae")


@dataclass(frozen=True)
class Answers:
    predictions: np.ndarray  # class codes, or values
    confidence: Floats | None = None  # the probability of each predicted class
    probabilities: Floats | None = None  # the probability of every class

    @property
    def expected(self) -> Floats:
        """The probabilities, or else the values as one column."""
        return self.predictions[:, None] if self.probabilities is None else self.probabilities

    @staticmethod
    def joined(parts: list["Answers"]) -> "Answers":
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return Answers(*(None if each[0] is None else np.concatenate(each) for each in fields))  # type: ignore[arg-type]

    def __getitem__(self, rows: Ints) -> "Answers":
        return Answers(*(None if each is None else each[rows] for each in vars(self).values()))  # type: ignore[arg-type]


def decided(probabilities: Floats, shares: Floats, scoring: str) -> Answers:
    """Pick each row's class so as to optimise `scoring`. `shares` are the classes' frequencies in training."""
    codes = (probabilities / np.maximum(shares, 1e-300) ** CLASS_SCORES[scoring]).argmax(axis=1)
    return Answers(codes, probabilities[np.arange(len(codes)), codes], probabilities)


def checked_scoring(scoring: str | None, n_classes: int) -> str:
    """Check and return the name of the score. None means accuracy for classification, and R² for regression."""
    allowed = tuple(CLASS_SCORES) if n_classes else REGRESSION_SCORES
    if scoring is not None and scoring not in allowed:
        task = "classes" if n_classes else "regression"
        raise ValueError(f"There is no score {scoring!r} for {task}. {option('scoring')} takes {', '.join(allowed)}.")
    return scoring or allowed[0]


def rarer_of_two(codes: np.ndarray) -> int:
    """Return the code of the rarer of two classes, or of the second if they are equally common."""
    sizes = np.bincount(codes, minlength=2)
    return int(sizes[1] <= sizes[0])


def flagged(probabilities: Floats, *, threshold: float | None = None, top: float = 0) -> np.ndarray:
    """Mark the rows whose probability reaches the threshold, or else the `top` share of rows by probability."""
    if threshold is not None:
        return probabilities >= threshold
    mask = np.zeros(len(probabilities), bool)
    mask[np.argsort(-probabilities, stable=True)[: max(round(top * len(probabilities)), 1)]] = True
    return mask
