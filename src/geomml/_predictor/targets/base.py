"""What a target and its calibration offer to the fit and the model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints

if TYPE_CHECKING:
    from geomml._predictor.rule_choice import LeftOut, Verdict
    from geomml._predictor.rules.base import Rule
    from geomml._predictor.store import Store


@dataclass(frozen=True)
class Answers:
    predictions: np.ndarray  # class codes, or values
    confidence: Floats | None = None  # the probability of each predicted class
    chances: Floats | None = None  # the probability of every class, where that was asked for

    @staticmethod
    def joined(parts: list["Answers"]) -> "Answers":
        fields: Any = zip(*(vars(part).values() for part in parts), strict=True)
        return Answers(*(None if each[0] is None else np.concatenate(each) for each in fields))  # type: ignore[arg-type]

    def __getitem__(self, rows: Ints) -> "Answers":
        return Answers(*(None if each is None else each[rows] for each in vars(self).values()))  # type: ignore[arg-type]


class Calibration(ABC):
    """Turns a rule's scores into answers."""

    @abstractmethod
    def answers(self, rule: "Rule", store: "Store", queries: Floats, scoring: str, with_chances: bool) -> Answers:
        """The predictions that serve the score named `scoring` best."""

    def of_scores(self, scores: Floats, shares: Floats) -> Floats:
        """The expected outcomes, given a rule's scores and the mean outcome."""
        return scores

    def for_all_rows(self, rule: "Rule", fold: "Store", store: "Store") -> Self:
        """Allow for the final rule having more rows to draw on than it had in a fold."""
        return self


@dataclass(frozen=True)
class Target(ABC):
    """The labels of some rows. A rule averages their *outcomes*: a 0 or 1 for each class, or the one value."""

    labels: np.ndarray
    n_classes: int = 0  # 0 for values
    newcomers: tuple[int, ...] = ()  # the classes that were added after the fit

    # Parameters for one of geomml's learners, and for the default LocalGMML.
    learner_settings: ClassVar[dict[str, Any]]
    default_learner_settings: ClassVar[dict[str, Any]]

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, labels=self.labels[rows])

    @property
    @abstractmethod
    def outcomes(self) -> tuple[Ints, Any]:
        """The position of each row's outcome that is not zero, and its amount."""

    def tamed(self, is_live: np.ndarray) -> Self:
        """The target, made safe against wild labels among the rows that have weight."""
        return self

    @abstractmethod
    def strata(self, n_folds: int) -> Ints:
        """Sets of like rows, each of which is to be spread over the folds."""

    @abstractmethod
    def for_learner(self, needs_classes: bool) -> np.ndarray:
        """The y that a metric learner is given."""

    @abstractmethod
    def squared_errors(self, scores: Floats) -> Floats:
        """Of each candidate's scores on each row, up to a shift and a scale that all candidates share."""

    @abstractmethod
    def losses(self, verdict: "Verdict") -> Floats:
        """Of one candidate's scores on each row, by which rules are compared."""

    @abstractmethod
    def calibrated(self, scores: Floats, left_out: "LeftOut", are_probabilities: bool) -> Calibration:
        """Fit a calibration to these rows' scores.

        Scores of classes that are probabilities already need only a slight correction.
        """

    @abstractmethod
    def uncalibrated(self) -> Calibration:
        """What stands in for a calibration where no row could be left out."""

    @abstractmethod
    def plain_calibration(self, store: "Store", k: int) -> Calibration:
        """For a plain vote of k among the stored rows, which has no folds."""

    @abstractmethod
    def extended(self, labels: np.ndarray, codes: Ints) -> Self:
        """With more rows. `codes` gives each known class its code among theirs."""

    @abstractmethod
    def without(self, rows: Ints, is_live: np.ndarray) -> tuple[Self, Ints]:
        """With fewer rows, and the codes of the classes that only they had. `is_live` marks the rows with weight."""
