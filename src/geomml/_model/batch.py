"""A model's predictions, intervals and novelty for a batch of new rows. Each is computed on demand, and only once."""

from collections.abc import Iterable, Iterator

import numpy as np

from geomml._core.arrays import Floats, row_blocks
from geomml._core.runtime.caching import cached_property
from geomml._model.model import Model
from geomml._model.rules.vote import SPARE
from geomml._model.store import SPREAD_NEIGHBORS, Queries
from geomml._model.targets.scoring import Answers
from geomml._model.targets.small_classes import VOTES
from geomml._model.validation.intervals import Intervals
from geomml._tables.features import Features

MOST_ROWS = 20_000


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
    def scores(self) -> Floats:
        pairs = zip(self.model.members, self.member_queries, strict=True)
        return np.sum([member.weight * member.scores(queries) for member, queries in pairs], axis=0)

    @cached_property
    def answers(self) -> Answers:
        return self._predictor.calibration.answers(self.scores, self.queries, self.model.scoring)

    def intervals(self, coverage: float) -> Floats:
        assert isinstance(self._predictor.calibration, Intervals)
        return self._predictor.calibration.bounds(self.scores, self.queries, coverage)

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
        """The share of training rows that lie nearer to their neighbours than each row does. It is 1 if `is_unlike`."""
        scores = self._predictor.novelty.scores(self.queries)
        if rows := self._moved_in_time(np.ones(len(scores), bool)):
            scores[rows[0]] = self._predictor.novelty.scores(rows[1])
        return np.where(self.is_unlike, 1.0, scores)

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
