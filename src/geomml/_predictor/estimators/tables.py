"""A predictor's X where it is a table, or a sparse matrix too wide to make dense. Arrays never load this module."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.notices import warn
from geomml._files.options import ReadOptions
from geomml._predictor.targets.base import Target
from geomml._tables.features import Features
from geomml._tables.new_rows import NewRows
from geomml._tables.read import input_attributes as input_attributes
from geomml._tables.read import unlabelled_table, without_wild_values
from geomml._tables.row_names import RowNames
from geomml._tables.schemas import Schema
from geomml._tables.table import Table, set_aside_notice

FILLED_SHARE, MOST_FILLED = 0.25, 256


def read_training_table(X: Any) -> Table:
    return unlabelled_table(X, ReadOptions())


def checked_against(table: Table, target: Target) -> Table:
    """Leave out wild values, unless they set a class apart, and warn of all that was guessed."""
    labels = {"codes": target.labels} if target.n_classes else {"targets": target.labels}
    table = without_wild_values(replace(table, **labels))  # type: ignore[arg-type]
    warn(*set_aside_notice(table.schema), *table.notices)
    return table


def read_new_rows(X: Any, schema: Schema) -> Features:
    rows = NewRows(X, schema)
    parts = list(rows.features())
    warn(*rows.notices(routine=False))
    return Features.stacked(parts)


def read_added_rows(X: Any, schema: Schema, *, keeps_new: bool) -> tuple[Features, RowNames, Schema]:
    features, names = (rows := NewRows(X, schema, keeps_new=keeps_new)).named()
    warn(*rows.notices(routine=False))
    return features, names if schema.identifier else RowNames.numbered(len(features), names.index), rows.schema


def by_given_column(shares: Floats, schema: Schema) -> Floats:
    """From an amount for each feature to one for each column of X. A column that was set aside gets 0."""
    amounts = schema.by_given_name(shares)
    return np.array([amounts.get(name, 0.0) for name in schema.as_given(schema.columns)])


@dataclass(frozen=True)
class SparseColumns:
    """The columns that are often filled count as numbers, and all the others as one bag of words."""

    filled: Ints

    @classmethod
    def of(cls, X: Any) -> "SparseColumns":
        counts = np.bincount(X.indices[X.data != 0], minlength=X.shape[1])
        fullest = np.argsort(-counts, kind="stable")[:MOST_FILLED]
        return cls(np.sort(fullest[counts[fullest] > FILLED_SHARE * X.shape[0]]))

    @property
    def schema(self) -> Schema:
        numeric, rest = [f"column {position + 1}" for position in self.filled], "other columns"
        return Schema([*numeric, rest], "", numeric, {}, {}, text=[rest])

    def features(self, X: Any) -> Features:
        X = sparse.csr_array(X, dtype=float, copy=True)
        X.sum_duplicates()
        numbers = X[:, self.filled].toarray()
        X.data[np.isin(X.indices, self.filled)] = 0
        X.eliminate_zeros()
        return replace(Features.of_numbers(numbers), texts=[X])

    def by_column(self, shares: Floats, bag: Any, step: Any) -> Floats:
        """From an amount for each feature to one for each column of X."""
        amounts = np.einsum("ij,ij->i", step.coefficients, step.coefficients) * bag.power(2).sum(axis=0) + 1e-300
        amounts *= shares[-1] / amounts.sum()
        amounts[self.filled] = shares[:-1]
        return amounts
