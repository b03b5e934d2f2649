"""One-hot encode the categorical columns that have few distinct values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from geomml._columns.step import ColumnStep, Fitted, TrainingRows, rounded_to
from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.caching import cached_property
from geomml._files.options import FEW_CATEGORIES
from geomml._tables.features import Features
from geomml._tables.schemas import Schema


@dataclass(frozen=True)
class Categories(ColumnStep):
    """One indicator for each category. A missing value or an unseen category gets the indicators' training means.

    Indicators are not standardised: that would make a rare category dominate distances. Unscaled, two different
    categories lie as far apart as two values of a numeric column do on average.
    """

    shares: list[Floats]  # each category's share of the training rows; empty for a column that has no indicators
    n_numeric: int  # the number of numeric columns, which come before these

    @staticmethod
    def of_counts(counts: Sequence[Ints], n_numeric: int) -> "Categories":
        return Categories([each / max(each.sum(), 1) for each in counts], n_numeric)

    @property
    def owners(self) -> Ints:
        return self.n_numeric + self._layout[1]

    def transform(self, features: Features) -> Floats:
        starts, columns, shares = self._layout
        if not len(columns):
            return np.zeros((len(features), 0))
        codes = features.categorical.take(self._columns, axis=1)
        positions = np.where(codes >= 0, starts + codes, -1)
        known = shares.take(positions) > 0
        matrix = ~known.take(self._places, axis=1) * shares[:-1]
        matrix[known.nonzero()[0], positions[known]] = 1
        return matrix

    def rounded(self, remaining: Features, precision: float) -> Self:
        # A share must stay above zero, since zero marks a category that no training row had.
        least = 2 ** np.floor(np.log2(precision)) / 4
        return replace(
            self, shares=[np.maximum(rounded_to(each, precision), least) * (each > 0) for each in self.shares]
        )

    def names(self, schema: Schema) -> list[str]:
        columns = compress(schema.categorical.items(), map(len, self.shares))
        return [f"{name}={value}" for name, values in columns for value in values]

    def export(self) -> dict[str, np.ndarray]:
        return {"category_column": self._layout[1], "shares": self._layout[2][:-1]}

    @cached_property
    def _columns(self) -> Ints:
        """The positions of the categorical columns that have indicators."""
        return np.unique(self._layout[1])

    @cached_property
    def _places(self) -> Ints:
        return np.searchsorted(self._columns, self._layout[1])

    @cached_property
    def _layout(self) -> tuple[Ints, Ints, Floats]:
        """Each column's first indicator, each indicator's column, and all shares followed by a 0 for code -1."""
        sizes = np.array([len(shares) for shares in self.shares], np.intp)
        starts = (np.cumsum(sizes) - sizes)[sizes > 0]
        return starts, np.repeat(np.arange(len(sizes)), sizes), np.concatenate([*self.shares, [0]])


def category_counts(features: Features, schema: Schema) -> list[Ints]:
    columns = zip(features.categorical.T, schema.categorical.values(), strict=True)
    return [np.bincount(codes[codes >= 0], minlength=len(names)) for codes, names in columns]


def fit_categories(rows: TrainingRows, most: float = FEW_CATEGORIES) -> Fitted:
    counts = [each[: len(each) * (len(each) <= most)] for each in category_counts(rows.features, rows.schema)]
    step = Categories.of_counts(counts, len(rows.schema.numeric))
    yield step, step.transform(rows.features)
