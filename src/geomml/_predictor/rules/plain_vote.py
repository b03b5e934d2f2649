"""What a fixed `-k` means: the k nearest rows count alike."""

from dataclasses import dataclass

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._predictor.rules.base import Rule
from geomml._predictor.store import Store


@dataclass(frozen=True)
class PlainVote(Rule):
    """Each row is a point of its own. Of rows at one distance, the first stored is the nearer."""

    size: int

    name = "vote"
    merges_equal_rows = False

    def scores(self, store: Store, queries: Floats) -> Floats:
        return self.shares(store, store.nearest_rows(queries, self.size)[0])

    def shares(self, store: Store, found: Ints) -> Floats:
        return store.weighted_outcomes(found, np.ones((len(found), 1, self.size)))[:, 0] / self.size

    def influence(self, store: Store, query: Floats) -> tuple[Ints, Floats]:
        return store.nearest_rows(query[None], self.size)[0][0], np.full(self.size, 1 / self.size)
