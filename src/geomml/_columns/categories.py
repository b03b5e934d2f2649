"""Categorical columns: one indicator of 0 and 1 for each category."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._tables.features import Features

if TYPE_CHECKING:
    from geomml._tables.columns.schema import Schema


@dataclass(frozen=True)
class Categories:
    """A gap, or a category that no training row had, becomes the mean of its column's indicators.

    Indicators are not standardised: that would make a rare category outweigh all else. As they are, two different
    categories lie as far apart as two values of a numeric column do on average.
    """

    shares: list[Floats]  # of each column's categories, among the training rows
    n_numeric: int  # columns that come before these

    @staticmethod
    def of_counts(counts: Sequence[Ints], n_numeric: int) -> "Categories":
        return Categories([each / max(each.sum(), 1) for each in counts], n_numeric)

    @property
    def owners(self) -> Ints:
        return self.n_numeric + self._layout[1]

    def transform(self, features: Features) -> Floats:
        starts, columns, shares = self._layout
        matrix = np.zeros((len(features), len(columns)))
        if self.shares:
            positions = starts + np.maximum(features.categorical, 0)
            known = (features.categorical >= 0) & (shares[positions] > 0)
            if not known.all():
                np.multiply(~known[:, columns], shares[:-1], out=matrix)
            matrix[known.nonzero()[0], positions[known]] = 1
        return matrix

    def names(self, schema: "Schema") -> list[str]:
        return [f"{name}={value}" for name, values in schema.categorical.items() for value in values]

    def export(self) -> dict[str, np.ndarray]:
        return {"category_column": self._layout[1], "shares": self._layout[2][:-1]}

    @cached_property
    def _layout(self) -> tuple[Ints, Ints, Floats]:
        """Where each column's indicators start, the column of each indicator, and their shares with a zero to spare."""
        sizes = np.array([len(shares) for shares in self.shares], np.intp)
        return np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes), np.concatenate([*self.shares, [0]])


def category_counts(features: Features, schema: "Schema") -> list[Ints]:
    columns = zip(features.categorical.T, schema.categorical.values(), strict=True)
    return [np.bincount(codes[codes >= 0], minlength=len(names)) for codes, names in columns]


def fit_categories(features: Features, schema: "Schema", target: Any, folds: Any) -> tuple[Categories, Floats]:
    step = Categories.of_counts(category_counts(features, schema), len(schema.numeric))
    return step, step.transform(features)
