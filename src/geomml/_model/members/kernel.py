"""The kernel member: the Gaussian process that KernelGMML learns, or else another rule under its metric.

Leave-one-out errors only show how far intervals can narrow. They do not weigh the member, since they leak through
target encodings.
"""

import numpy as np

from geomml._core.runtime.caching import cached_property
from geomml._learners.solvers.kernel_gmml import Process, mean_process
from geomml._model.members.base import Candidate, RuleChoice
from geomml._model.members.kernel_metric import KernelLearner, KernelMetric
from geomml._model.members.rule_choice import choose_rule
from geomml._model.rules.gaussian_process import GaussianProcessRule
from geomml._model.space import Space
from geomml._model.validation.scores import Fold, ValidationScores


class KernelCandidate(Candidate):
    """Each validation fold is answered under a metric that never saw it. The member's metric is the mean of those."""

    name = "kernel-gmml"

    @property
    def space(self) -> Space:  # type: ignore[override]
        return self._metric.space

    @cached_property
    def choice(self) -> RuleChoice:  # type: ignore[override]
        training, metrics = self.training, [metric for _, metric in self._by_fold]
        folds = [
            Fold(training.cases, training.without_labels_of(out).points(metric.space), "euclidean", out)
            for metric, out in zip(metrics, self.outs, strict=True)
        ]
        validation = self.validation_of(folds)
        if validation is None or self.settings.rule != "auto" or self.settings.n_neighbors:
            return choose_rule(validation, self.settings)
        scores = [
            GaussianProcessRule.of(fold.store, metric.process, is_trial=True).scores(fold)
            for metric, fold in zip(metrics, folds, strict=True)
        ]
        judged = ValidationScores(validation, np.concatenate(scores), are_expected=validation.target.n_classes == 2)
        return RuleChoice(lambda store: GaussianProcessRule.of(store, self._metric.process), 0, judged, True)

    @cached_property
    def _learner(self) -> KernelLearner:
        return KernelLearner(self.training)

    @cached_property
    def _by_fold(self) -> list[tuple[Process, KernelMetric]]:
        processes = [self._learner.process(1 - out) for out in self.outs]
        return [(each, self._learner.metric(each, 1 - out)) for each, out in zip(processes, self.outs, strict=True)]

    @cached_property
    def _metric(self) -> KernelMetric:
        if len(self.outs) == 1:
            return self._by_fold[0][1]
        return self._learner.metric(mean_process([each for each, _ in self._by_fold] or [self._learner.process()]))
