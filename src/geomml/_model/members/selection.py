"""Fit the candidates that are likely to help, and weight them by their out-of-fold predictions."""

import numpy as np

from geomml._model.members.base import Candidate
from geomml._model.members.boosted import BoostedCandidate
from geomml._model.members.kernel import KernelCandidate
from geomml._model.members.linear import LinearCandidate
from geomml._model.training import Training
from geomml._model.validation.scores import ValidationScores
from geomml._model.validation.weights import member_weights

# A model lists its members in this order, and reports neighbours in the first member's space.
CANDIDATES: tuple[type[Candidate], ...] = (BoostedCandidate, KernelCandidate, LinearCandidate)


def select_members(training: Training) -> tuple[dict[Candidate, float], ValidationScores | None]:
    """Return the chosen candidates with their weights, and the whole model's out-of-fold scores."""
    turns = {each: turn for each in (kind(training) for kind in CANDIDATES) if (turn := each.turn) is not None}
    leader = min(turns, key=turns.__getitem__)
    tried = [each for each in turns if each is leader or each.is_promising(leader)]
    scores = [each.choice.scores for each in tried if each.choice.scores is not None]
    if len(scores) < 2:
        return {leader: 1.0}, leader.choice.scores
    # All candidates take their folds from the start of one sequence, so the shortest list is common to them.
    validation = scores[0].validation.first(min(len(each.validation.folds) for each in scores))
    answers = [each.expected[: len(validation.weights)] for each in scores]
    weights = member_weights(
        validation.outcomes, validation.weights, answers, [each.least_weight * (not each.is_required) for each in tried]
    )
    for place, each in enumerate(tried):
        if each.is_required and weights[place] < each.least_weight:
            weights *= (1 - each.least_weight) / (1 - weights[place])
            weights[place] = each.least_weight
    chosen = {each: weight for each, weight in zip(tried, weights.tolist(), strict=True) if weight}
    if len(chosen) == 1:
        return chosen, next(iter(chosen)).choice.scores
    return chosen, ValidationScores(validation, np.tensordot(weights, answers, 1), are_expected=True)
