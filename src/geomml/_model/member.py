"""One fitted member of a model: a space, the stored points in it, and a rule."""

from dataclasses import dataclass

from geomml._core.arrays import Floats
from geomml._model.rules.base import Rule
from geomml._model.space import Space
from geomml._model.store import Queries
from geomml._model.validation.calibration import Probabilities


@dataclass(frozen=True)
class Member:
    """One of the predictors whose weighted mean is a model's answer."""

    name: str
    weight: float
    space: Space  # maps the model's encoded and ranked columns to this member's points
    points: Floats
    rule: Rule
    probability_map: Probabilities | None = None  # turns class scores into probabilities before members are averaged

    def scores(self, queries: Queries) -> Floats:
        scores, step = self.rule.scores(queries), self.probability_map
        return scores if step is None else step.of_scores(scores, queries.rows.mean_outcome)
