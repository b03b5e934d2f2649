"""What every rule offers."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._predictor.store import Store
from geomml._predictor.targets.base import Target


class Rule(ABC):
    """Queries are rows in the learned space. Points are numbered as `Store.search` numbers them."""

    name: ClassVar[str]
    merges_equal_rows: ClassVar[bool] = True

    @abstractmethod
    def scores(self, store: Store, queries: Floats) -> Floats:
        """Of shape (queries, outcomes)."""

    @abstractmethod
    def influence(self, store: Store, query: Floats) -> tuple[Ints, Floats]:
        """Points, and the weights under which their outcomes add up to one query's scores. Some may be negative."""

    def refitted(self, store: Store) -> Self:
        """The rule with the same settings, for a store whose rows have changed."""
        return self

    def without_classes(self, codes: Ints, target: Target) -> Self:
        """The rule for a target that has lost these of its classes."""
        return self

    def quickest_order(self, queries: Floats) -> Ints:
        """The order in which to ask for these queries' influence."""
        return np.arange(len(queries))

    def error_ratio(self, fold: Store, store: Store) -> float:
        """The rule's mean error on all the rows over that on a fold's, or 1 where it cannot tell."""
        return 1.0
