"""The interface that classification and regression targets share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints


@dataclass(frozen=True)
class Target(ABC):
    """The labels of some rows. A rule averages their *outcomes*, which are one-hot classes or the values themselves."""

    labels: np.ndarray
    n_classes: int = 0  # 0 for regression
    newcomers: tuple[int, ...] = ()  # the codes of classes that were added after the fit

    learner_settings: ClassVar[dict[str, Any]]  # parameters that tell any of geomml's learners the kind of target
    default_learner_settings: ClassVar[dict[str, Any]]  # more parameters, for the default LocalGMML alone

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, labels=self.labels[rows])

    @property
    @abstractmethod
    def outcomes(self) -> tuple[Ints, Any]:
        """Each row's outcome in sparse form: the column that is not zero, and the amount in it."""

    @property
    def dense_outcomes(self) -> Floats:
        """The one-hot classes, or one column of values."""
        columns, amounts = self.outcomes
        return (columns[:, None] == np.arange(self.n_classes or 1)) * np.reshape(amounts, (-1, 1))

    def clipped(self, has_weight: np.ndarray) -> Self:
        """Return the target with bounds on its outcomes, if the rows that have weight include outlying values."""
        return self

    @abstractmethod
    def strata(self, n_folds: int) -> Ints:
        """Return each row's stratum for stratified folds. Rows with similar labels share a stratum."""

    @abstractmethod
    def for_learner(self, needs_classes: bool) -> np.ndarray:
        """Return the y that a metric learner is given."""

    @abstractmethod
    def squared_errors(self, scores: Floats) -> Floats:
        """Map scores of shape (candidates, rows, outcomes) to squared errors, up to a common shift and scale."""

    def losses(self, expected: Floats) -> Floats:
        """Return each row's loss, by which rules are compared, from its probabilities or its predicted value."""
        return self.squared_errors(expected[None])[0]

    @abstractmethod
    def extended(self, labels: np.ndarray) -> Self:
        """Return the target with these labels appended. New classes must have the next free codes."""

    @abstractmethod
    def without(self, rows: Ints, has_weight: np.ndarray) -> tuple[Self, Ints]:
        """Return the target without these rows, and the old codes of the classes that only they had."""
