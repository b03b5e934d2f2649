"""The boosted member, which applies the `AdjustedCases` rule, or else a vote or a kernel, under the boosted metric."""

from dataclasses import replace
from itertools import product

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.notices import warn
from geomml._model.members.backups import Backups
from geomml._model.members.base import Candidate, RuleChoice
from geomml._model.members.boosted_metric import LEAST_ROWS, MOST_CLASSES, BoostedMetric
from geomml._model.members.rule_choice import choose_rule
from geomml._model.rules.adjusted import AdjustedCases
from geomml._model.rules.trend import TrendRule
from geomml._model.space import Space
from geomml._model.validation.scores import Fold, Validation, ValidationScores
from geomml._model.validation.splits import Split
from geomml._trees.losses import expected, losses

# The number of cases, keyed by the number of points above which it applies. In a large table, far cases add little.
N_CASES = {100_000: 8, 20_000: 16, 0: 48}
BANDWIDTHS = (0.15, 0.5, 1.5)  # These multiply the typical distance to the tenth nearest case.
RIDGES = (0.02, 0.1, 0.5, 3.0)  # These multiply the mean total weight of a row's cases.
STEP_SIZES = (0.03, 0.2, 0.5, 1.0, 1.7)
CAUTION = 0.5  # A setting's gain is reduced by this many standard errors, since a large step may win by luck.


class BoostedCandidate(Candidate):
    name = "boosted-gmml"
    can_show_cases = True

    @property
    def held_out_answers(self) -> Floats:
        """The trees' own answers. Adjusted ones would flatter the member, since its metric has seen every label."""
        if (scale := self._metric.trend_scale) is None or not self.scores.are_expected:
            return self.scores.expected
        return np.concatenate([TrendRule(*scale).scores(fold) for fold in self.scores.validation.folds])

    @cached_property
    def choice(self) -> RuleChoice:  # type: ignore[override]
        training, scale, rule = self.training, self._metric.trend_scale, self.settings.rule
        is_adjusted = scale is not None and rule in ("auto", "adjusted")
        # The trees are cross-fitted already, so all folds can share one set of points.
        validation = self.validation_of([Fold(training.cases, self.points, "euclidean", out) for out in self.outs])
        if is_adjusted and scale is not None and validation is not None:
            n_cases = next(count for least, count in N_CASES.items() if len(training.rows) > least)
            return _tuned(AdjustedCases(*scale, n_cases), validation)
        if rule == "adjusted":
            warn(
                f"Adjusted cases need at least {LEAST_ROWS} distinct rows, at most {MOST_CLASSES} classes and all of "
                "the metric's outputs, so another rule is used."
            )
        return choose_rule(validation, self.settings)

    def answers_on(self, split: Split, rows: Floats) -> Floats:
        """These trees have seen the held-out cases, so one booster is trained quickly without them."""
        n_classes = self.training.cases.target.n_classes
        if self.tree_folds is None or n_classes > MOST_CLASSES:
            return super().answers_on(split, rows)
        return (
            Backups(self.training, split.kept, True)
            .fit()
            .answers(rows, np.full((len(rows), n_classes), 1 / max(n_classes, 1)))
        )

    @property
    def space(self) -> Space:  # type: ignore[override]
        return self._metric.space

    @property
    def tree_folds(self) -> Ints | None:  # type: ignore[override]
        return self._metric.tree_folds

    @cached_property
    def _metric(self) -> BoostedMetric:
        return BoostedMetric.of(self.training)


def _tuned(rule: AdjustedCases, validation: Validation) -> RuleChoice:
    """Choose the bandwidth, ridge and step size that lower the validation loss most."""
    folds, target, n_classes = validation.folds, validation.target, validation.target.n_classes
    trends = np.concatenate([rule.trends(fold.points, target) for fold in folds])
    tenths = np.concatenate(
        [fold.nearest(max(rule.n_cases, 10))[1][:, : min(rule.n_cases, 10)].max(axis=1) for fold in folds]
    )
    unit = 1 if n_classes else rule.unit  # Dividing by this keeps the squares in range.
    outcomes, best = validation.outcomes / unit, (-np.inf, rule, trends)
    before = losses(trends / unit, outcomes, n_classes)
    for bandwidth in (float(np.median(tenths) or 1) * each for each in BANDWIDTHS):
        residuals, curvatures = np.concatenate([rule.weighted_sums(fold, bandwidth) for fold in folds], axis=1)
        for factor, step_size in product(RIDGES, STEP_SIZES):
            ridge = factor * (float(curvatures.mean()) or 1.0)
            moved = trends + step_size * residuals / (curvatures + ridge)
            gains = validation.weights * (before - losses(moved / unit, outcomes, n_classes))
            if (gain := gains.sum() - CAUTION * np.linalg.norm(gains)) > best[0]:
                best = gain, replace(rule, bandwidth=bandwidth, ridge=ridge, step_size=step_size), moved
    scores = ValidationScores(validation, expected(best[2], n_classes), are_expected=True)
    return RuleChoice(lambda _: best[1], rule.n_cases, scores, knows_error_ratio=True)
