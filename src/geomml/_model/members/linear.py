"""The linear member: a vote or a kernel rule, under a learned linear metric or a plain distance."""

from typing import Any

import numpy as np
from sklearn.base import clone

from geomml._columns.cross_fitting import outcomes_of
from geomml._core.arrays import Floats
from geomml._core.matrices.linear_map import DenseMap
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.notices import silenced
from geomml._learners.base.learner import MetricLearner
from geomml._learners.estimators.gmml import GMML
from geomml._learners.estimators.gmml_cv import GMMLCV
from geomml._model.members.base import Candidate, RuleChoice
from geomml._model.members.learning import fit_learner, stages_of
from geomml._model.members.rule_choice import choose_rule, rough_answers
from geomml._model.space import Space, UnitLength
from geomml._model.targets.base import Target
from geomml._model.training import Training
from geomml._model.validation.scores import Fold, Validation

MANY_POINTS = 6000  # With more points the kernel rule is costly, and must first show promise on a sample.
LEAST_COSTLY_WEIGHT = 0.25
SUM_SPREAD, SUM_RIDGE = 3.0, 100.0  # These are the standard deviation and the ridge in `_with_summed_effects`.
MOST_SUMMED_CLASSES, MOST_SUMMED_COLUMNS = 8, 1000


class LinearCandidate(Candidate):
    can_show_cases = True

    @property
    def name(self) -> str:  # type: ignore[override]
        return (
            "local-gmml" if self.settings.trees is not False or self.settings.method == "auto" else self.settings.method
        )

    @property
    def least_weight(self) -> float:  # type: ignore[override]
        return LEAST_COSTLY_WEIGHT if len(self.training.rows) > MANY_POINTS else Candidate.least_weight

    @property
    def rough_answers(self) -> Floats:
        if len(self.training.rows) <= MANY_POINTS or self._validation is None:
            return self.held_out_answers
        return rough_answers(self._validation)

    @cached_property
    def choice(self) -> RuleChoice:  # type: ignore[override]
        return choose_rule(self._validation, self.settings)

    @property
    def learner(self) -> Any:  # type: ignore[override]
        return self._fitted[0]

    @property
    def space(self) -> Space:  # type: ignore[override]
        return self._fitted[1]

    @cached_property
    def _fitted(self) -> tuple[Any, Space]:
        return self._fit(self.settings.learner, self.training, None)

    @cached_property
    def _validation(self) -> Validation | None:
        """Each fold gets a metric of its own, fitted quickly on the rows that the fold keeps."""
        learner, folds = self.settings.learner, []
        if isinstance(learner, GMMLCV) and (tuned := self.learner) is not None:
            # Reuse the two tuned hyperparameters. They cannot overfit much, and tuning in every fold would be slow.
            shared = {name: getattr(tuned, name) for name in ("prior", "standardize", "n_components")}
            learner = GMML(tuned.t_, regularization=tuned.regularization_, **shared)
        elif learner is not None:
            learner = clone(learner).set_params(**self.settings.fold_settings)
        for out in self.outs:
            training = self.training.without_labels_of(out)
            try:
                with silenced():
                    space = self._fit(learner, training, 1 - out)[1]
            except ValueError:  # A learner may accept the full data but reject a fold, which then uses plain distance.
                space = self._fit(None, training, 1 - out)[1]
            folds.append(Fold(training.cases, training.points(space), space.searched_distance, out))
        return self.validation_of(folds)

    def _fit(self, learner: Any, training: Training, kept: Floats | None) -> tuple[Any, Space]:
        """Return the fitted learner and its space, given the share of each case that it may see."""
        settings, (rows, target, weights, groups) = self.settings, training.learner_input(kept)
        is_small = target.n_classes <= MOST_SUMMED_CLASSES and rows.shape[1] <= MOST_SUMMED_COLUMNS
        has_sum = is_small and self.training.encoder.n_learned and isinstance(learner, MetricLearner)
        first = [_with_summed_effects(rows, target, weights)] if has_sum else []
        if settings.prefitted:
            learner = settings.prefitted[1]
        else:
            learner = fit_learner(learner, first[0].apply(rows) if first else rows, target, weights, groups)
        stages = [*first, *stages_of(learner), *[UnitLength()] * (settings.distance == "cosine")]
        return learner, Space(None, stages, settings.distance)


def _with_summed_effects(rows: Floats, target: Target, weights: Floats) -> DenseMap:
    """Return a map that appends a ridge regression's prediction to each row.

    Many weak target encodings are predictive only as a sum, which a metric learned from near neighbours would miss.
    """
    weights = weights / weights.mean()
    centred, identity = rows - weights @ rows / weights.sum(), np.eye(rows.shape[1])
    weighted, outcomes = centred.T * weights, outcomes_of(target.labels, target.n_classes, weights, MOST_SUMMED_CLASSES)
    slopes = np.linalg.solve(weighted @ centred + SUM_RIDGE * identity, weighted @ outcomes)
    spread = np.sqrt((weights @ (centred @ slopes) ** 2).mean() / weights.sum())
    return DenseMap(np.vstack([identity, slopes.T * (SUM_SPREAD / (spread or 1))]))
