"""A target of classes, and the way from a rule's scores to each class's probability."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks, softmax
from geomml._core.stats.labels import by_first_appearance, encode
from geomml._neighbors.search import vote
from geomml._predictor.rules.vote import vote_scores
from geomml._predictor.targets.base import Answers, Calibration, Target
from geomml._predictor.targets.scoring import decided
from geomml._predictor.targets.small_classes import VOTES

if TYPE_CHECKING:
    from geomml._predictor.rule_choice import LeftOut, Verdict
    from geomml._predictor.rules.base import Rule
    from geomml._predictor.store import Store

LOG_LOSS_WEIGHT = 0.25
FLOOR = 0.03  # keeps the logarithm of a score of zero in range
# For shares of a vote or a kernel, and then for probabilities: the floor, where the coefficients start, and how
# strongly they are drawn there.
_FOR_SHARES = FLOOR, np.array([2.0, 0.5, 0.0]), np.array([0.02, 0.3, 0.5])
_FOR_PROBABILITIES = 1e-5, np.array([1e-3, 1.0, 0.0]), np.array([20.0, 100.0, 100.0])
_LEAST = np.array([1e-3, 0, -100])  # so that a higher score always gives a higher chance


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

    def losses(self, verdict: "Verdict") -> Floats:
        # The loss is taken after calibration, since scores that are shrunk too far may still rank the classes best.
        chances = verdict.expected
        # The logarithm judges the unlikely classes, and the square the choice among the likely ones.
        log_loss = -np.log(chances[np.arange(len(chances)), self.labels] + 1e-12)
        return LOG_LOSS_WEIGHT * log_loss + self.squared_errors(chances[None])[0]

    def calibrated(self, scores: Floats, left_out: "LeftOut", are_probabilities: bool) -> Calibration:
        return Probabilities.of(scores, self.labels, left_out.weights, left_out.mean_outcome, are_probabilities)

    def uncalibrated(self) -> Calibration:
        return Probabilities()

    def plain_calibration(self, store: Any, k: int) -> Calibration:
        return VoteShares()

    def extended(self, labels: Ints, codes: Ints) -> Self:
        n_classes = int(max(codes.max(), labels.max())) + 1
        newcomers = np.setdiff1d(np.arange(n_classes), np.delete(codes, self.newcomers))
        return type(self)(np.concatenate([codes[self.labels], labels]), n_classes, tuple(newcomers.tolist()))

    def without(self, rows: Ints, is_live: np.ndarray) -> tuple[Self, Ints]:
        labels = np.delete(self.labels, rows)
        lost, live = np.setdiff1d(self.labels[rows], labels), np.unique(labels[np.delete(is_live, rows)])
        if len(live) < 2 or np.isin(live, self.newcomers).all():
            raise ValueError("That would leave the model one class, or none that it was fitted on. Fit a new one.")
        kept = np.delete(np.arange(self.n_classes), lost)
        newcomers = np.flatnonzero(np.isin(kept, self.newcomers))
        return type(self)(kept.searchsorted(labels), len(kept), tuple(newcomers.tolist())), lost


@dataclass(frozen=True)
class VoteShares(Calibration):
    """For a plain vote: a probability is a share of the vote, and a tie goes to the nearest row whatever the score."""

    def answers(self, rule: Any, store: "Store", queries: Floats, scoring: str, with_chances: bool) -> Answers:
        found = store.nearest_rows(queries, rule.size)[0]
        return Answers(*vote(store.target.labels[found]), rule.shares(store, found) if with_chances else None)


@dataclass(frozen=True)
class Probabilities(Calibration):
    """A softmax of each class's score, its logarithm, and the logarithm of the class's share of the rows.

    All classes share the three coefficients, so they hold for a class that is added later.
    """

    coefficients: Floats = field(default_factory=lambda: _FOR_SHARES[1])
    floor: float = FLOOR

    @classmethod
    def of(cls, scores: Floats, codes: Ints, weights: Floats, shares: Floats, are_probabilities: bool = False) -> Self:
        """Newton's method, on targets softened as Platt's are, so that no run of right answers gives certainty."""
        floor, start, pull = _FOR_PROBABILITIES if are_probabilities else _FOR_SHARES
        terms, count = _terms(scores, shares, floor), weights.sum() ** 2 / (weights @ weights)
        weights, doubt = np.maximum(weights * count / weights.sum(), 1e-300), 0.5 / (count + 1)
        wanted = ((1 - doubt) * terms[:, np.arange(len(codes)), codes] + doubt * terms @ shares) @ weights

        def loss_and_chances(at: Floats) -> tuple[float, Floats]:
            chances, normaliser = softmax(np.tensordot(at, terms, 1))
            return float(weights @ normaliser - at @ wanted + pull @ (at - start) ** 2 / 2), chances

        at, (loss, chances) = start, loss_and_chances(start)
        for _ in range(50):
            weighted = terms * (chances * weights[:, None])
            means = weighted.sum(axis=2)
            curvature = weighted.reshape(3, -1) @ terms.reshape(3, -1).T - (means / weights) @ means.T + np.diag(pull)
            gradient = means.sum(axis=1) - wanted + pull * (at - start)
            step = _bounded_step(curvature, gradient, at - _LEAST)
            if step @ gradient < 0.01:
                break
            while (trial := loss_and_chances(at - step))[0] > loss:
                step /= 2
            at, (loss, chances) = at - step, trial
        return cls(at, floor)

    def answers(self, rule: "Rule", store: "Store", queries: Floats, scoring: str, with_chances: bool) -> Answers:
        small, parts = store.small_classes, []
        for block in row_blocks(len(queries), store.target.n_classes):
            chances = self.of_scores(rule.scores(store, queries[block]), store.mean_outcome, small.lifts)
            if len(small.codes):
                chances = small.held_to_nearest(chances, vote_scores(store, queries[block], VOTES))
            parts.append(decided(chances, small.shares, scoring, with_chances))
        return parts[0] if len(parts) == 1 else Answers.joined(parts)

    def of_scores(self, scores: Floats, shares: Floats, lifts: Any = 1) -> Floats:
        """The probabilities, were each class `lifts` times as common as its share says."""
        on_score, on_logarithm, on_share = self.coefficients.tolist()
        priors = np.where(shares > 0, on_share * np.log(np.maximum(shares, 1e-300)), -np.inf)
        priors += (1 + on_share) * np.log(lifts)
        return softmax(on_score * scores + on_logarithm * np.log(np.maximum(scores, 0) + self.floor) + priors)[0]


def _bounded_step(curvature: Floats, gradient: Floats, room: Floats) -> Floats:
    """Newton's step down, with each coefficient kept within its room: least squares for the room that is left."""
    from scipy.optimize import nnls

    root = np.linalg.cholesky(curvature).T
    return room - nnls(root, root @ room - np.linalg.solve(root.T, gradient))[0]


def _terms(scores: Floats, shares: Floats, floor: float) -> Floats:
    log_shares = np.broadcast_to(np.log(np.maximum(shares, 1e-300)), scores.shape)
    return np.stack([scores, np.log(np.maximum(scores, 0) + floor), log_shares])
