"""The examples as a matrix, with their folds: what every metric is learned from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geomml._columns.encoder import Encoder
from geomml._columns.ranks import RankMap
from geomml._core.arrays import Floats
from geomml._predictor.columns import encoded, ranked, with_cross_fitted
from geomml._predictor.examples import Cases, Examples, Recipe
from geomml._predictor.folds import LeftOutShares, deal_folds, merged_cases
from geomml._predictor.metric import within_width
from geomml._predictor.space import Space
from geomml._predictor.targets.base import Target
from geomml._tables.features import Features


@dataclass(frozen=True)
class Training:
    examples: Examples
    recipe: Recipe
    cases: Cases
    left_out: LeftOutShares
    encoder: Encoder | None
    ranks: list[RankMap]
    rows: Floats  # one for each point that has weight
    dtype: type  # to hold points in

    @classmethod
    def of(cls, examples: Examples, recipe: Recipe) -> Self:
        """Merge equal rows, deal the folds that the columns, the metric and the rule all use, and fit the columns."""
        weights = np.ones(len(examples.features)) if examples.sample_weight is None else examples.sample_weight
        examples = examples.with_target(examples.target.tamed(weights > 0))
        cases = Cases(examples, merge=False) if recipe.is_plain else merged_cases(examples)
        fold_of_row, left_out = (None, lambda _: []) if recipe.is_plain else deal_folds(cases, examples, recipe.rng)
        encoder, rows = encoded(examples, recipe, cases, fold_of_row)
        examples, recipe = with_cross_fitted(examples, encoder, rows), within_width(recipe, encoder)
        return cls(examples, recipe, cases, left_out, encoder, *ranked(examples, encoder, rows, recipe, cases))

    def teaching(self, kept: Floats | None = None) -> tuple[Floats, Target, Floats]:
        """The rows, target and weights that a learner gets, given the share of each case that is kept."""
        cases, kept = self.cases, np.ones(len(self.cases.weights)) if kept is None else kept
        (used,) = kept.nonzero()
        rows = self.rows if len(used) == len(self.rows) == len(kept) else self.rows[cases.point_of_case[used]]
        return rows, cases.target[used], (cases.weights * kept)[used]

    def points(self, metric: Space) -> Floats:
        """The place of each of `rows` under a metric."""
        return metric(Features.of_numbers(self.rows), self.dtype, cross_fitted=True)

    def whole(self, metric: Space) -> Space:
        """The map of the table's rows, given that of `rows`."""
        return replace(metric, encoder=self.encoder, stages=[*self.ranks, *metric.stages])
