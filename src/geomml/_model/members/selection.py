"""Fit the candidates that suit the table, and weigh them by their out-of-fold answers."""

import numpy as np

from geomml._core.arrays import Floats
from geomml._core.runtime.notices import warn
from geomml._model.members.base import Candidate
from geomml._model.members.boosted import BoostedCandidate
from geomml._model.members.boosted_metric import MOST_CLASSES
from geomml._model.members.kernel import KernelCandidate
from geomml._model.members.linear import LinearCandidate
from geomml._model.members.trends import AdditiveCandidate, RandomTreesCandidate
from geomml._model.training import Training
from geomml._model.validation.scores import ValidationScores
from geomml._model.validation.weights import member_weights
from geomml._trees.growing import NoLightGBM, load_lightgbm

# With fewer points, too few are held out to weigh members by. With more columns, the other members are slow.
LEAST_POINTS, LEAST_TREE_POINTS, MOST_COLUMNS = 200, 500, 500
PRIOR_ROWS = 20  # The prior that the members weigh alike counts as this many validation rows.
REQUIRED_WEIGHT, SHOWING_WEIGHT = 0.25, 0.02  # the least for a member that was asked for, or is kept to show cases


def select_members(training: Training) -> tuple[dict[Candidate, float], ValidationScores | None]:
    """Return the chosen candidates with their weights, and the whole model's out-of-fold scores."""
    kinds = _kinds(training)
    outs = training.held_out(for_weighing=kinds != [LinearCandidate])
    tried = [kind(training, outs) for kind in kinds]
    chosen = {tried[0]: 1.0}
    if len(tried) > 1 and outs:
        chosen = _weighed({each: each.rough_answers for each in tried})
        if len(chosen) > 1:
            # The answers that were only estimated are now worth having, and the prior is shared among fewer members.
            chosen = _weighed({each: each.held_out_answers for each in chosen})
    first = next(iter(chosen))
    if len(chosen) == 1:
        _ = first.space  # Fitting this before the folds' points are held lowers the peak of memory.
        return chosen, first.choice.scores
    answers = np.tensordot([*chosen.values()], [each.held_out_answers for each in chosen], 1)
    return chosen, ValidationScores(first.scores.validation, answers, are_expected=True)


def can_grow_trees(training: Training) -> bool:
    """Whether the user asked for trees, or else allows them and they suit the table."""
    if training.settings.trees is not None:
        return training.settings.trees
    if not _suits_all_members(training) or len(training.rows) < LEAST_TREE_POINTS:
        return False
    try:
        load_lightgbm()
    except NoLightGBM as failure:
        warn(f"{failure} The members without trees are used instead, which may be less accurate.")
        return False
    return True


def _kinds(training: Training) -> list[type[Candidate]]:
    """A model lists its members in this order, and reports neighbours in the first one's space."""
    settings = training.settings
    if settings.method == KernelCandidate.name:
        return [KernelCandidate]
    if settings.trees:
        return [BoostedCandidate] if settings.rule == "adjusted" else [BoostedCandidate, LinearCandidate]
    if settings.trees is False or not _suits_all_members(training):
        return [LinearCandidate]
    if can_grow_trees(training):
        return [BoostedCandidate, LinearCandidate, KernelCandidate, RandomTreesCandidate, AdditiveCandidate]
    return [LinearCandidate, KernelCandidate, AdditiveCandidate]


def _suits_all_members(training: Training) -> bool:
    """Many classes, wide rows and embeddings are slow for all but the linear member, and gain little from them."""
    (n_points, width), target = training.rows.shape, training.cases.target
    is_suited = target.n_classes <= MOST_CLASSES and width <= MOST_COLUMNS and not training.has_embeddings
    return is_suited and n_points >= LEAST_POINTS and bool(np.ptp(target.labels)) and bool(training.held_out())


def _weighed(answers: dict[Candidate, Floats]) -> dict[Candidate, float]:
    """Weigh the candidates, and drop those that earn too little.

    One of those that can show cases always stays: the boosted member if the user asked for it, or else the best.
    """
    tried, validation = list(answers), next(iter(answers)).scores.validation
    errors = validation.target.squared_errors(np.array([*answers.values()])) @ validation.weights
    best = int(np.where([each.can_show_cases for each in tried], errors, np.inf).argmin())
    kept, floor = (0, REQUIRED_WEIGHT) if tried[0].settings.trees else (best, SHOWING_WEIGHT)
    least = [each.least_weight * (place != kept) for place, each in enumerate(tried)]
    prior = np.full(len(tried), 1 / len(tried)), PRIOR_ROWS / len(validation.weights)
    weights = member_weights(validation.outcomes, validation.weights, [*answers.values()], least, *prior)
    if weights[kept] < floor:
        weights *= (1 - floor) / (1 - weights[kept])
        weights[kept] = floor
    return {each: weight for each, weight in zip(tried, weights.tolist(), strict=True) if weight}
