"""The kernel member: the Gaussian process that KernelGMML learns, or else another rule under its metric."""

from functools import partial

import numpy as np

from geomml._core.arrays import Floats
from geomml._core.runtime.caching import cached_property
from geomml._model.members.base import Candidate, RuleChoice
from geomml._model.members.kernel_metric import KernelMetric
from geomml._model.members.rule_choice import choose_rule
from geomml._model.rules.gaussian_process import GaussianProcessRule
from geomml._model.space import Space
from geomml._model.validation.scores import Fold, ValidationScores

MANY_POINTS = 5000  # With more points a metric hardly overfits, so the folds share the one that saw them all.
VALIDATION_ROWS = 500


class KernelCandidate(Candidate):
    name = "kernel-gmml"
    least_weight = 0.2

    @property
    def turn(self) -> int | None:
        return None if self.settings.kernel is None else 1

    def is_promising(self, leader: Candidate) -> bool:
        return True

    @property
    def space(self) -> Space:  # type: ignore[override]
        return self._metric.space

    @cached_property
    def choice(self) -> RuleChoice:  # type: ignore[override]
        training, outs = self.training, self.training.held_out(VALIDATION_ROWS)
        metrics = [self._metric if len(training.rows) > MANY_POINTS else self._learned(1 - out) for out in outs]
        folds = [
            Fold(training.cases, training.points(metric.space), "euclidean", out)
            for metric, out in zip(metrics, outs, strict=True)
        ]
        validation = self.validation_of(folds)
        if validation is None or self.settings.rule != "auto" or self.settings.n_neighbors:
            return choose_rule(validation, self.settings)
        scores = [
            GaussianProcessRule.of(fold.store, metric.process, fold.points).scores(fold)
            for metric, fold in zip(metrics, folds, strict=True)
        ]
        judged = ValidationScores(validation, np.concatenate(scores), are_expected=validation.target.n_classes == 2)
        return RuleChoice(partial(GaussianProcessRule.of, settings=self._metric.process), 0, judged)

    @cached_property
    def _metric(self) -> KernelMetric:
        return self._learned(None)

    def _learned(self, kept: Floats | None) -> KernelMetric:
        assert self.settings.kernel is not None
        return KernelMetric.of(*self.training.learner_input(kept)[:3], self.settings.kernel)
