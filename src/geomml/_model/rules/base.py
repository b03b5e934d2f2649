"""The interface of a rule."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._model.store import Queries, Store
from geomml._model.targets.base import Target


class Rule(ABC):
    name: ClassVar[str]
    merges_equal_rows: ClassVar[bool] = True
    uses_cases: ClassVar[bool] = True  # whether the stored rows, and so any that are added, shape its answers

    @abstractmethod
    def scores(self, queries: Queries) -> Floats:
        """Return an array of shape (queries, outcomes)."""

    @abstractmethod
    def influence(self, queries: Queries, row: int) -> tuple[Ints, Floats]:
        """Return the live points that determine one query's scores, and their weights, which may be negative."""

    def refitted(self, store: Store) -> Self:
        """Return the rule with the same settings, for a store whose rows have changed."""
        return self

    def extended(self, store: Store, first: int) -> Self:
        """Do as `refitted` does, for a store that has only gained live points, from number `first` on."""
        return self.refitted(store)

    def without_classes(self, codes: Ints, target: Target) -> Self:
        """Return the rule for use after `target` has lost these classes."""
        return self

    def quickest_order(self, queries: Queries) -> Ints:
        """Return the order of the queries in which their `influence` is computed fastest."""
        return np.arange(len(queries))

    def error_ratio(self, fold: Store, store: Store) -> float:
        """Estimate the ratio of the final rule's mean error to that of a rule fitted on one fold. 1 means unknown."""
        return 1.0
