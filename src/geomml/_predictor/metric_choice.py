"""Choose the linear metric, the boosted one or a blend of the two, by their rules' scores on left-out rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from geomml._core.arrays import Floats
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.notices import warn
from geomml._predictor.boosted_metric import LEAST_GROWN, MOST_CLASSES, BoostedMetric, probe_scores
from geomml._predictor.columns import are_embeddings
from geomml._predictor.folds import ENOUGH_ROWS
from geomml._predictor.metric import fit_in_fold, fit_learner, stages_of, trend_stages
from geomml._predictor.rule_choice import Choice, Fold, LeftOut, Verdict, choose_adjusted, choose_rule, rough_scores
from geomml._predictor.rules.blend import Blend, blended, linear_view
from geomml._predictor.space import Space, UnitLength
from geomml._predictor.store import Store
from geomml._predictor.training import Training
from geomml._tables.features import Features
from geomml._trees.growing import NoLightGBM, load_lightgbm

LEAST_POINTS, MOST_COLUMNS = 500, 500  # for trees to be tried unasked
PROBED_POINTS = 2000  # up to this many, one hasty model must first show that trees are worth their time
MANY_POINTS = 6000  # past this many, the linear metric's kernel rule is costly, and must show that it is
TUNING_ROWS = 4000  # left out for adjusted cases, which cost little to score
# The least share that each side must earn in a blend, or be left out.
LEAST_BOOSTED, LEAST_LINEAR, LEAST_COSTLY_LINEAR, LEAST_ROUGH_LINEAR = 0.25, 0.2, 0.5, 0.3
ROUGH_GAIN, ROUGH_GAIN_OF_GUESS = 0.1, 0.001  # as shares of the trees' error and of a constant guess's: either will do
CLEAR_LEAD = 1.0  # standard errors by which the hasty model must earn the larger share
LINEAR_SPREAD = 0.3  # of a blend's linear coordinates, beside the boosted ones


@dataclass(frozen=True)
class ChosenMetric:
    learner: Any  # the linear one, fitted; or None for a plain distance
    space: Space  # the map of the ranked rows
    choice: Choice


def choose_metric(training: Training) -> ChosenMetric:
    linear = _Linear(training)
    if training.recipe.trees is False or (training.recipe.trees is None and not _trees_may_help(linear)):
        return linear.chosen
    boosted = BoostedMetric.of(training)
    points, cases, recipe = training.points(boosted.space), training.cases, training.recipe
    is_adjusted = boosted.rule is not None and recipe.rule in ("auto", "adjusted")
    outs = training.left_out(TUNING_ROWS if is_adjusted else ENOUGH_ROWS)
    folds = [Fold.of(cases, points, "euclidean", out) for out in outs]
    if boosted.rule is None or not is_adjusted or not folds:
        if recipe.rule == "adjusted":
            warn(
                f"Adjusted cases need at least {LEAST_GROWN} distinct rows, at most {MOST_CLASSES} classes and all of "
                "the metric's outputs, so another rule is used."
            )
        return ChosenMetric(linear.fitted[0], boosted.space, choose_rule(folds, cases, recipe))
    choice = choose_adjusted(LeftOut(folds, cases), boosted.rule, recipe, cases)
    share = 0.0 if recipe.rule == "adjusted" else _earned_share(linear, choice.scores)
    if not share:
        return ChosenMetric(linear.any_learner, boosted.space, choice)
    if share > 1 - LEAST_BOOSTED and recipe.trees is None:
        return linear.chosen
    return _blend(linear, boosted, LeftOut(folds[: len(linear.folds)], cases), choice, min(share, 1 - LEAST_BOOSTED))


def suits_trees(features: Features, n_classes: int, width: int) -> bool:
    """Many classes, wide rows and embeddings make trees slow, and gain little from them."""
    return n_classes <= MOST_CLASSES and width <= MOST_COLUMNS and not are_embeddings(features)


class _Linear:
    """The linear metric and its rule, each fitted only if it is asked for."""

    def __init__(self, training: Training) -> None:
        self.training, self.outs = training, training.left_out(ENOUGH_ROWS)

    @cached_property
    def fitted(self) -> tuple[Any, Space]:
        cases, recipe = self.training.cases, self.training.recipe
        groups = cases.groups if recipe.is_plain and cases.target.n_classes else None
        return self._metric(None, partial(fit_learner, recipe, groups=groups))

    @cached_property
    def folds(self) -> list[Fold]:
        training = self.training
        return [
            Fold.of(training.cases, training.points(space), space.searched_distance, out)
            for (_, space), out in zip(self._fitted_in_folds, self.outs, strict=True)
        ]

    @cached_property
    def left_out(self) -> LeftOut:
        return LeftOut(self.folds, self.training.cases)

    @cached_property
    def chosen(self) -> ChosenMetric:
        return ChosenMetric(*self.fitted, choose_rule(self.folds, self.training.cases, self.training.recipe))

    @property
    def any_learner(self) -> Any:
        """For a model that does not use it, a fold's will do."""
        in_folds = vars(self).get("_fitted_in_folds") if "fitted" not in vars(self) else None
        return (in_folds[0][0] if in_folds else None) or self.fitted[0]

    @cached_property
    def _fitted_in_folds(self) -> list[tuple[Any, Space]]:
        recipe = self.training.recipe
        refit = partial(fit_in_fold, recipe, self.fitted[0] if recipe.trees is False else None)
        return [self._metric(1 - out, refit) for out in self.outs]

    def _metric(self, kept: Floats | None, fit: Any) -> tuple[Any, Space]:
        """The learner and its map of the ranked rows, given the share of each case that is kept."""
        recipe, (matrix, target, weights) = self.training.recipe, self.training.teaching(kept)
        trend = trend_stages(recipe, self.training.encoder, matrix, target, weights)
        learner = fit(trend[0].apply(matrix) if trend else matrix, target, weights)
        stages = [*trend, *stages_of(learner), *[UnitLength()] * (recipe.distance == "cosine")]
        return learner, Space(None, stages, recipe.distance)


def _trees_may_help(linear: _Linear) -> bool:
    training, (n_points, width) = linear.training, linear.training.rows.shape
    is_suited = suits_trees(training.examples.features, training.cases.target.n_classes, width)
    if not (is_suited and n_points >= LEAST_POINTS and linear.outs):
        return False
    try:
        load_lightgbm()
    except NoLightGBM as failure:
        warn(f"{failure} The linear metric is used instead, which may be less accurate.")
        return False
    if n_points > PROBED_POINTS or (linear.outs[0] > 0).all():
        return n_points > PROBED_POINTS
    share, error = _linear_share(linear.left_out, probe_scores(training, linear.outs[0]), linear.chosen.choice.scores)
    return share + CLEAR_LEAD * error < 0.5


def _earned_share(linear: _Linear, boosted: Floats) -> float:
    """The linear metric's share of a blend, or 0 where that is too small to be worth its cost."""
    is_costly = len(linear.training.rows) > MANY_POINTS
    if is_costly and not _is_promising(linear.left_out, boosted, rough_scores(linear.left_out)):
        return 0.0
    share = _linear_share(linear.left_out, boosted, linear.chosen.choice.scores)[0]
    return share if share >= (LEAST_COSTLY_LINEAR if is_costly else LEAST_LINEAR) else 0.0


def _is_promising(left_out: LeftOut, boosted: Floats, rough: Floats) -> bool:
    """Whether a stand-in for the linear metric's rule earns a fair share, and lowers the error enough to matter."""
    share, outcomes = min(_linear_share(left_out, boosted, rough)[0], 1), left_out.outcomes
    unit, boosted = np.ptp(outcomes) or 1, boosted[: len(rough)]
    guessed, alone, together = (
        left_out.weights @ (((scores - outcomes) / unit) ** 2).sum(axis=1)
        for scores in (left_out.mean_outcome, boosted, blended(boosted, rough, share))
    )
    return share >= LEAST_ROUGH_LINEAR and alone - together >= min(ROUGH_GAIN * alone, ROUGH_GAIN_OF_GUESS * guessed)


def _linear_share(left_out: LeftOut, boosted: Floats, linear: Floats) -> tuple[float, float]:
    """The share with the least squared error on the first rows that both have scored, and its standard error."""
    count = min(len(boosted), len(linear))
    gaps = linear[:count] - boosted[:count]
    unit, weights = np.abs(gaps).max() or 1, left_out.weights[:count]
    gaps, residuals = gaps / unit, (left_out.outcomes[:count] - boosted[:count]) / unit
    pulls, sizes = weights * (gaps * residuals).sum(axis=1), weights * (gaps**2).sum(axis=1)
    if not sizes.any():
        return 1.0, 0.0
    share = float(pulls.sum() / sizes.sum())
    return share, float(np.linalg.norm(pulls - share * sizes) / sizes.sum())


def _blend(linear: _Linear, boosted: BoostedMetric, left_out: LeftOut, adjusted: Choice, share: float) -> ChosenMetric:
    training, other = linear.training, linear.chosen
    matrix = other.space(Features.of_numbers(np.eye(training.rows.shape[1]))).T
    scores = blended(adjusted.scores[: len(other.choice.scores)], other.choice.scores, share)

    def fit_rule(store: Store) -> Blend:
        rule, calibration = replace(other.choice, small_fold=None).fitted_on(linear_view(store, len(matrix)))
        return Blend(adjusted.fit_rule(store), replace(rule), calibration, len(matrix), share)

    choice = replace(
        adjusted, fit_rule=fit_rule, calibration=Verdict(left_out, scores, are_probabilities=True).calibration
    )
    return ChosenMetric(other.learner, boosted.beside(matrix, training, LINEAR_SPREAD).space, choice)
