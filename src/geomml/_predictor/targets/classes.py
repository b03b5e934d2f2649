"""A target of classes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.stats.labels import by_first_appearance, encode
from geomml._predictor.targets.base import Calibration, Target
from geomml._predictor.targets.probabilities import Probabilities, VoteShares

if TYPE_CHECKING:
    from geomml._predictor.rule_choice import LeftOut

LOG_LOSS_WEIGHT = 0.25


@dataclass(frozen=True)
class ClassTarget(Target):
    """`labels` are class codes from 0."""

    learner_settings: ClassVar = {}
    # A kernel sees farther than the few neighbours that LocalGMML serves, and does better nearer plain distance.
    default_learner_settings: ClassVar = {"power": 0.65}

    @property
    def outcomes(self) -> tuple[Ints, float]:
        return self.labels, 1.0

    def strata(self, n_folds: int) -> Ints:
        return by_first_appearance(self.labels)

    def for_learner(self, needs_classes: bool) -> Ints:
        # A fold may lack some classes, and numbers with gaps could be taken for measurements.
        return encode(self.labels)[1]

    def squared_errors(self, scores: Floats) -> Floats:
        return np.einsum("sij,sij->si", scores, scores) - 2 * scores[:, np.arange(len(self.labels)), self.labels]

    def calibrated(self, scores: Floats, left_out: "LeftOut") -> tuple[Floats, Calibration]:
        # The loss is taken after calibration, since scores that are shrunk too far may still rank the classes best.
        fitted = Probabilities.of(scores, self.labels, left_out.weights, left_out.mean_outcome)
        chances = fitted.of_scores(scores, left_out.mean_outcome)
        # The logarithm judges the unlikely classes, and the square the choice among the likely ones.
        log_loss = -np.log(chances[np.arange(len(scores)), self.labels] + 1e-12)
        return LOG_LOSS_WEIGHT * log_loss + self.squared_errors(chances[None])[0], fitted

    def uncalibrated(self) -> Calibration:
        return Probabilities()

    def plain_calibration(self, store: Any, k: int) -> Calibration:
        return VoteShares()

    def extended(self, labels: Ints, codes: Ints) -> Self:
        n_classes = int(max(codes.max(), labels.max())) + 1
        newcomers = np.setdiff1d(np.arange(n_classes), np.delete(codes, self.newcomers))
        return type(self)(np.concatenate([codes[self.labels], labels]), n_classes, tuple(newcomers.tolist()))
