"""A classification target."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.stats.labels import by_first_appearance, encode
from geomml._model.targets.base import Target

LOG_LOSS_WEIGHT = 0.25


@dataclass(frozen=True)
class ClassTarget(Target):
    """`labels` are class codes from 0."""

    learner_settings: ClassVar = {}
    # The kernel rule uses more neighbours than LocalGMML optimises for, and does better with a more Euclidean metric.
    default_learner_settings: ClassVar = {"power": 0.65}

    @property
    def outcomes(self) -> tuple[Ints, float]:
        return self.labels, 1.0

    def strata(self, n_folds: int) -> Ints:
        return by_first_appearance(self.labels)

    def for_learner(self, needs_classes: bool) -> Ints:
        # A fold may lack some classes, and a learner could mistake non-consecutive codes for a continuous target.
        return encode(self.labels)[1]

    def squared_errors(self, scores: Floats) -> Floats:
        return np.einsum("sij,sij->si", scores, scores) - 2 * scores[:, np.arange(len(self.labels)), self.labels]

    def losses(self, expected: Floats) -> Floats:
        # Log loss is sensitive to small probabilities, and the Brier score to the choice among the likely classes.
        log_loss = -np.log(expected[np.arange(len(expected)), self.labels] + 1e-12)
        return LOG_LOSS_WEIGHT * log_loss + super().losses(expected)

    def extended(self, labels: Ints) -> Self:
        n_classes = max(self.n_classes, int(labels.max()) + 1)
        newcomers = (*self.newcomers, *range(self.n_classes, n_classes))
        return type(self)(np.concatenate([self.labels, labels]), n_classes, newcomers)

    def without(self, rows: Ints, has_weight: np.ndarray) -> tuple[Self, Ints]:
        labels = np.delete(self.labels, rows)
        lost, live = np.setdiff1d(self.labels[rows], labels), np.unique(labels[np.delete(has_weight, rows)])
        if len(live) < 2 or np.isin(live, self.newcomers).all():
            raise ValueError("A model must keep two classes, one of which it was fitted on. Fit a new model instead.")
        kept = np.delete(np.arange(self.n_classes), lost)
        newcomers = np.flatnonzero(np.isin(kept, self.newcomers))
        return type(self)(kept.searchsorted(labels), len(kept), tuple(newcomers.tolist())), lost
