"""A table's feature columns once they are read: numbers and category codes, in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MISSING, UNSEEN = -1, -2


@dataclass(frozen=True)
class Features:
    numeric: np.ndarray  # NaN where missing
    categorical: np.ndarray  # a category's position, MISSING or UNSEEN
    wild: np.ndarray | None = None  # for new rows: how many of each one's numbers were made NaN as beyond the bounds

    @staticmethod
    def of_numbers(numeric: np.ndarray) -> "Features":
        return Features(numeric, np.empty((len(numeric), 0), np.int32))

    @staticmethod
    def stacked(parts: Sequence["Features"]) -> "Features":
        return Features(np.concatenate([p.numeric for p in parts]), np.concatenate([p.categorical for p in parts]))

    def __len__(self) -> int:
        return len(self.numeric)

    def __getitem__(self, rows: np.ndarray | slice) -> "Features":
        return Features(self.numeric[rows], self.categorical[rows], None if self.wild is None else self.wild[rows])
