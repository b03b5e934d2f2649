"""The interface of a candidate, which is a member that a fit may try, weigh and keep."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.caching import cached_property
from geomml._model.rules.base import Rule
from geomml._model.space import Space
from geomml._model.store import Queries, Store
from geomml._model.training import Training
from geomml._model.validation.calibration import Probabilities
from geomml._model.validation.scores import Fold, Validation, ValidationScores
from geomml._model.validation.splits import Split
from geomml._tables.features import Features


@dataclass(frozen=True)
class RuleChoice:
    fit_rule: Callable[[Store], Rule]
    n_neighbors: int  # the size of the best vote, or the number of adjusted cases
    scores: ValidationScores | None = None  # None where there are no validation rows
    knows_error_ratio: bool = False  # whether the rule's `error_ratio` is cheap enough to ask for


class Candidate:
    """A possible member. It computes nothing until it is asked, so a candidate that is passed over costs little."""

    name: str
    space: Space  # fitted on all rows
    choice: RuleChoice  # the rule, with its out-of-fold scores
    learner: Any = None  # the fitted metric learner, if the user can apply it
    tree_folds: Ints | None = None  # for each live point, the fold whose trees did not see it
    least_weight = 0.12  # With a smaller weight, the member would not be worth its cost in prediction.
    can_show_cases = False  # whether neighbours and novelty may use its space, in a model of several members

    def __init__(self, training: Training, outs: list[Floats]) -> None:
        """`outs` are the validation folds, which all candidates share. Each is the share of every case held out."""
        self.training, self.settings, self.outs = training, training.settings, outs

    @property
    def scores(self) -> ValidationScores:
        assert self.choice.scores is not None
        return self.choice.scores

    @property
    def held_out_answers(self) -> Floats:
        """The out-of-fold probabilities or values by which the member is weighed."""
        return self.scores.expected

    @property
    def rough_answers(self) -> Floats:
        """An estimate of `held_out_answers`. Where those are costly, it shows cheaply whether they are worth having."""
        return self.held_out_answers

    @cached_property
    def points(self) -> Floats:
        """The live points in this member's space."""
        return self.training.points(self.space, self.tree_folds)

    @property
    def probability_map(self) -> Probabilities | None:
        return None if self.choice.scores is None else self.choice.scores.probability_map

    def validation_of(self, folds: list[Fold]) -> Validation | None:
        return Validation(folds, self.training.cases) if folds else None

    def answers_on(self, split: Split, rows: Floats) -> Floats:
        """Return probabilities or values for a split's held-out `rows`, by this member's rule on the kept cases."""
        fold = Fold(self.training.cases, self.points, self.space.searched_distance, 1.0 * ~split.kept)
        queries = Queries(fold.store, self.space(Features.of_numbers(rows), self.training.dtype))
        scores, step = self.choice.fit_rule(fold.store).scores(queries), self.probability_map
        return scores if step is None else step.of_scores(scores, fold.rows.mean_outcome)
