"""The interface of a calibration, and the calibrations for classes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from geomml._core.arrays import Floats, Ints, softmax
from geomml._model.rules.vote import vote_scores
from geomml._model.store import Queries
from geomml._model.targets.scoring import Answers, decided
from geomml._model.targets.small_classes import VOTES
from geomml._neighbors.search import vote

FLOOR = 0.03  # This is added to a score before its logarithm is taken, since a score may be zero.
# Each tuple holds the floor, and the coefficients' prior mean and precision. The first is for class shares from a vote
# or a kernel. The second is for scores that are probabilities already, and so need only a slight correction.
_FOR_SHARES = FLOOR, np.array([2.0, 0.5, 0.0]), np.array([0.02, 0.3, 0.5])
_FOR_PROBABILITIES = 1e-5, np.array([1e-3, 1.0, 0.0]), np.array([20.0, 20.0, 20.0])
_LOWER_BOUNDS = np.array([1e-3, 0, -100])  # With these, a higher score always gives a higher probability.


class Calibration(ABC):
    @abstractmethod
    def answers(self, scores: Floats, queries: Queries, scoring: str) -> Answers:
        """Turn the queries' scores into predictions that optimise the measure named by `scoring`."""


@dataclass(frozen=True)
class VoteShares(Calibration):
    """Uses a plain vote's shares as probabilities. It ignores `scoring`, and a tie goes to the nearest row's class."""

    size: int

    def answers(self, scores: Floats, queries: Queries, scoring: str) -> Answers:
        return Answers(*vote(queries.rows.target.labels[queries.nearest_rows(self.size)[0]]), scores)


@dataclass(frozen=True)
class Probabilities(Calibration):
    """A softmax over three terms: each class's score, its logarithm, and the logarithm of the class's share of rows.

    All classes share the three coefficients, so they also hold for a class that is added later.
    """

    coefficients: Floats = field(default_factory=lambda: _FOR_SHARES[1])
    floor: float = FLOOR  # added to a score before its logarithm is taken
    is_modelled: bool = False  # whether the scores are probabilities already

    @classmethod
    def of(cls, scores: Floats, codes: Ints, weights: Floats, shares: Floats, are_probabilities: bool = False) -> Self:
        """Fit to out-of-fold scores. The targets are smoothed as Platt's are, so no probability reaches 1.

        Newton's method is written out because this runs for every rule tried: L-BFGS-B took 9% of a small table's fit.
        """
        floor, prior, precision = _FOR_PROBABILITIES if are_probabilities else _FOR_SHARES
        log_shares = np.broadcast_to(np.log(np.maximum(shares, 1e-300)), scores.shape)
        terms = np.stack([scores, np.log(np.maximum(scores, 0) + floor), log_shares])
        count = weights.sum() ** 2 / (weights @ weights)
        weights, smoothing = weights * count / weights.sum(), 0.5 / (count + 1)
        wanted = ((1 - smoothing) * terms[:, np.arange(len(codes)), codes] + smoothing * terms @ shares) @ weights
        flat, weights = terms.reshape(3, -1), np.maximum(weights, 1e-300)

        def loss_and_probabilities(at: Floats) -> tuple[float, Floats]:
            probabilities, normaliser = softmax((at @ flat).reshape(scores.shape))
            return float(weights @ normaliser - at @ wanted + precision @ (at - prior) ** 2 / 2), probabilities

        at, (loss, probabilities) = prior, loss_and_probabilities(prior)
        for _ in range(50):
            weighted = terms * (probabilities * weights[:, None])
            means = weighted @ np.ones(scores.shape[1])
            hessian = weighted.reshape(3, -1) @ flat.T - (means / weights) @ means.T + np.diag(precision)
            gradient = means.sum(axis=1) - wanted + precision * (at - prior)
            step = _bounded_step(hessian, gradient, at - _LOWER_BOUNDS)
            if step @ gradient < 0.01:
                break
            while (trial := loss_and_probabilities(at - step))[0] > loss:
                step /= 2
            at, (loss, probabilities) = at - step, trial
        return cls(at, floor, are_probabilities)

    def answers(self, scores: Floats, queries: Queries, scoring: str) -> Answers:
        small = queries.rows.small_classes
        probabilities = self.of_scores(scores, queries.rows.mean_outcome, small.lifts)
        if len(small.codes):
            probabilities = small.bounded_by_votes(probabilities, vote_scores(queries, VOTES), self.is_modelled)
        return decided(probabilities, small.shares, scoring)

    def of_scores(self, scores: Floats, shares: Floats, lifts: Floats | float = 1) -> Floats:
        """Return the probabilities, as if each class were `lifts` times as common as its share of the rows says."""
        on_score, on_logarithm, on_share = self.coefficients.tolist()
        priors = np.where(shares > 0, on_share * np.log(np.maximum(shares, 1e-300)), -np.inf)
        priors += (1 + on_share) * np.log(lifts)
        return softmax(on_score * scores + on_logarithm * np.log(np.maximum(scores, 0) + self.floor) + priors)[0]


def _bounded_step(hessian: Floats, gradient: Floats, room: Floats) -> Floats:
    """Return the Newton step that lowers no coefficient by more than its `room`."""
    from scipy.optimize import nnls

    root = np.linalg.cholesky(hessian).T
    return room - nnls(root, root @ room - np.linalg.solve(root.T, gradient))[0]
