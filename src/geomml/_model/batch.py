"""A model's predictions, intervals and novelty for a batch of new rows. Each is computed on demand, and only once."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._core.runtime.caching import cached_property
from geomml._model.member import Member
from geomml._model.model import Model
from geomml._model.rules.vote import SPARE
from geomml._model.situations import Situation
from geomml._model.store import SPREAD_NEIGHBORS, Queries
from geomml._model.targets.scoring import Answers, decided
from geomml._model.targets.small_classes import VOTES
from geomml._tables.features import Features

MOST_ROWS = 20_000


class MemberScores(NamedTuple):
    member: Member
    queries: Queries
    weight: float
    scores: Floats


class Batch:
    """A batch of rows to predict. Every row is treated as new, even one that equals a training row.

    `n_nearest` says how many neighbours the caller will ask for, so that each space is searched only once.
    """

    def __init__(self, model: Model, features: Features, n_nearest: int = 0) -> None:
        self.model, self.features, self._predictor = model, features, model.predictor
        self._matrix = Features.of_numbers(model.columns(features))
        if len(model.classes) and (len(model.rows.small_classes.codes) or model.rows.target.newcomers):
            n_nearest = max(n_nearest, max(VOTES) + SPARE)
        points = model.members[0].space(self._matrix)
        self.queries = Queries(self._predictor.stores[0], points, max(n_nearest, SPREAD_NEIGHBORS * bool(n_nearest)))

    @cached_property
    def member_queries(self) -> list[Queries]:
        pairs = zip(self.model.members[1:], self._predictor.stores[1:], strict=True)
        return [self.queries, *(Queries(store, member.space(self._matrix)) for member, store in pairs)]

    @cached_property
    def member_scores(self) -> list[MemberScores]:
        """Only the members that use cases know of a class that was added, so then they alone answer."""
        pairs = zip(self.model.members, self.member_queries, strict=True)
        asked = [
            (each, queries) for each, queries in pairs if each.rule.uses_cases or not queries.rows.target.newcomers
        ]
        total = sum(each.weight for each, _ in asked) if len(asked) < len(self.model.members) else 1
        return [MemberScores(each, queries, each.weight / total, each.scores(queries)) for each, queries in asked]

    @cached_property
    def scores(self) -> Floats:
        return reduce(np.add, (each.weight * each.scores for each in self.member_scores))

    @cached_property
    def ordinary_answers(self) -> Answers:
        """The members' answers under the calibration of the shuffled folds."""
        return self._predictor.calibration.answers(self.scores, self.queries, self.model.scoring)

    @cached_property
    def answers(self) -> Answers:
        if not self.situations and self.equal_rows is None:
            return self.ordinary_answers
        expected, rows = self.ordinary_answers.expected.copy(), self.model.rows
        for situation, some, answers in self.situations:
            expected[some] = situation.blended(answers)
        if self.equal_rows is not None:
            expected += self.equal_rows[0][:, None] * (self.equal_rows[1] - expected)
        if rows.target.n_classes:
            return decided(expected, rows.small_classes.shares, self.model.scoring)
        return Answers(self._signed(expected[:, 0]))

    def intervals(self, coverage: float) -> Floats:
        """Return each row's lower and upper bound."""
        calibration: Any = self._predictor.calibration
        margins = calibration.margins(self.scores, self.queries.spreads(), coverage)
        for situation, some, answers in self.situations:
            assert situation.intervals is not None
            # Few validation rows cannot show a high coverage directly, so their errors are given an exponential tail.
            shown = min(coverage, situation.intervals.highest_coverage)
            own = situation.intervals.margins(self.answers.predictions[some, None], np.zeros(len(some)), shown)
            own *= np.log1p(-coverage) / np.log1p(-shown)
            margins[some] = own * situation.widening(answers, self._horizons[some])[:, None]
        return self._signed(self.answers.predictions[:, None] + margins)

    @cached_property
    def situations(self) -> list[tuple[Situation, Ints, Floats]]:
        """Each situation that some rows are in, those rows' numbers, and its members' answers for them."""
        if (fitted := self._predictor.situations) is None:
            return []
        found, rows = [], self.model.rows
        for situation, some in fitted.among(self.features, rows):
            matrix, ordinary = self._matrix.numeric[some], self.ordinary_answers.expected[some]
            answers = fitted.answers(situation, matrix, ordinary, rows.mean_outcome, self._horizons[some])
            found.append((situation, some, answers))
        return found

    @cached_property
    def equal_rows(self) -> tuple[Floats, Floats, Ints] | None:
        """The share of each answer that comes from equal stored rows, and the rest of `StoredRows.equal_to`."""
        if (prior_rows := self._predictor.prior_rows) is None or self.model.rows.features is None:
            return None
        counts, means, places = self.model.rows.equal_to(self.features)
        return (counts / (counts + prior_rows), means, places) if counts.any() else None

    def situation_of(self, query: int) -> Situation | None:
        return next((each for each, some, _ in self.situations if query in some), None)

    def reweighted(self, query: int, weights: Floats) -> Floats:
        """Turn the stored rows' weights in one query's ordinary answer into their weights in its final answer."""
        if (situation := self.situation_of(query)) is not None:
            rows = self.model.rows.weights
            weights = situation.weights[0] * weights + (1 - situation.weights[0]) * rows / rows.sum()
        if self.equal_rows is not None and (share := self.equal_rows[0][query]):
            equal = self.model.rows.weights * (self.model.rows.equal_sets[1] == self.equal_rows[2][query])
            weights = (1 - share) * weights + share * equal / equal.sum()
        return weights

    @cached_property
    def _horizons(self) -> Floats:
        assert self._predictor.situations is not None
        return self._predictor.situations.horizons(self.features)

    def _signed(self, values: Floats) -> Floats:
        """Keep values from going negative if no stored value is."""
        calibration: Any = self._predictor.calibration
        return np.maximum(values, 0) if calibration.keeps_sign and self.model.rows.has_no_negatives else values

    @cached_property
    def is_unlike(self) -> np.ndarray:
        """Whether each row is unlike all training rows."""
        novelty = self._predictor.novelty
        is_remote = novelty.is_remote(self.queries)
        if is_remote.any() and (rows := self._moved_in_time(is_remote)):
            is_remote[rows[0]] = novelty.is_remote(rows[1])
        return is_remote | novelty.has_strange_values(self.features)

    @cached_property
    def novelty(self) -> Floats:
        """The share of training rows that are less remote than each row. It is 1 if `is_unlike`."""
        scores = self._novelty_of(self.queries)
        if rows := self._moved_in_time(np.ones(len(scores), bool)):
            scores[rows[0]] = self._novelty_of(rows[1])
        return np.where(self.is_unlike, 1.0, scores)

    def _novelty_of(self, queries: Queries) -> Floats:
        if not self._predictor.novelty.uses_samples:
            return self._predictor.novelty.scores(queries)
        return self.model.outliers.novelty(self.model.outliers.distances(queries.points))

    def _moved_in_time(self, among: np.ndarray) -> tuple[np.ndarray, Queries] | None:
        """Return a mask of the rows in `among` with dates out of range, and queries with those dates moved in range."""
        moved, has_moved = self._predictor.novelty.within_dates(self.features)
        rows = has_moved & among
        return (rows, Queries(self.queries.store, self.model.space(moved[rows]))) if rows.any() else None


def batches(model: Model, parts: Iterable[Features], n_nearest: int = 0) -> Iterator[Batch]:
    """Split rows into batches that are small enough for their points and probabilities to fit in memory."""
    width = max(200, len(model.classes), model.schema.width, n_nearest)
    for features in parts:
        for block in row_blocks(len(features), width, 200 * MOST_ROWS):
            yield Batch(model, features if block.stop - block.start == len(features) else features[block], n_nearest)
