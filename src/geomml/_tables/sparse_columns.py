"""Read a sparse matrix that is too wide to make dense as a table."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._tables.features import Features
from geomml._tables.schemas import Schema

FILLED_SHARE, MOST_FILLED = 0.25, 256


@dataclass(frozen=True)
class SparseColumns:
    """The columns that are often filled count as numbers, and all the others together as one bag of words."""

    filled: Ints

    @classmethod
    def of(cls, X: Any) -> Self:
        counts = np.bincount(X.indices[X.data != 0], minlength=X.shape[1])
        fullest = np.argsort(-counts, kind="stable")[:MOST_FILLED]
        return cls(np.sort(fullest[counts[fullest] > FILLED_SHARE * X.shape[0]]))

    @property
    def schema(self) -> Schema:
        numeric, rest = [f"column {position + 1}" for position in self.filled], "other columns"
        return Schema([*numeric, rest], "", numeric, {}, {}, text=[rest])

    def features(self, X: Any) -> Features:
        from scipy import sparse

        X = sparse.csr_array(X, dtype=float, copy=True)
        X.sum_duplicates()
        numbers = X[:, self.filled].toarray()
        X.data[np.isin(X.indices, self.filled)] = 0
        X.eliminate_zeros()
        return replace(Features.of_numbers(numbers), texts=[X])

    def by_column(self, shares: Any, bag: Any, step: Any) -> Floats:
        """Split the features' importances among the matrix's columns, given the bag of words and its encoder."""
        amounts = np.einsum("ij,ij->i", step.coefficients, step.coefficients) * bag.power(2).sum(axis=0) + 1e-300
        amounts *= shares[-1] / amounts.sum()
        amounts[self.filled] = shares[:-1]
        return amounts
