"""Weigh each column's tokens by their rarity, and measure how much two rows share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl
from scipy import sparse

from geomml._core.arrays import Floats, Ints, row_blocks, sums_by
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.threads import share_out
from geomml._jobs.linking.columns import CodedColumn
from geomml._jobs.linking.tokens import bins, trigrams, words

LEAST_WEIGHT = 0.3  # Even a token that every row has weighs this much.
MOST_CHARACTERS, VIEWED_CHARACTERS = 300, 100  # of a cell, for comparing it in its column and in the whole row


class TokenVectors:
    """Sets of tokens, each weighted by its inverse document frequency (IDF)."""

    def __init__(self, tokens: sparse.csr_array, counts: Floats | None = None) -> None:
        """`counts` gives the number of rows that each set stands for."""
        counts = np.ones(tokens.shape[0]) if counts is None else counts
        frequencies = np.maximum(sums_by(tokens.indices, np.repeat(counts, np.diff(tokens.indptr))), 1)
        weights = (np.log((counts.sum() + 1) / frequencies) + LEAST_WEIGHT).astype(np.float32)
        self.matrix = sparse.csr_array((weights[tokens.indices], tokens.indices, tokens.indptr), tokens.shape)
        self.lengths = np.sqrt(self.matrix.power(2).sum(axis=1))

    def similarities(self, first: Ints, second: Ints) -> Floats:
        """Return the cosines, and the shares of the lighter set that the other holds. NaN marks an empty set or -1."""
        lengths = np.append(np.where(self.lengths > 0, self.lengths, np.nan), np.float32("nan"))[[first, second]]
        shared = lengths[0] * lengths[1]
        (unequal,) = ((first != second) & ~np.isnan(shared)).nonzero()
        shared[unequal] = row_products(self.matrix, first[unequal], second[unequal])
        return np.minimum([shared / (lengths[0] * lengths[1]), shared / lengths.min(axis=0) ** 2], 1)


@dataclass(frozen=True)
class Field:
    """A column as it is compared, over the distinct rows."""

    column: CodedColumn
    codes: Ints
    counts: Floats  # of each value
    seed: int  # It places the bins of a column of amounts.

    @staticmethod
    def of(column: CodedColumn, rows: Ints, seed: int) -> "Field":
        codes = column.codes[rows]
        return Field(column, codes, sums_by(codes[codes >= 0], None, len(column.values)), seed)

    @cached_property
    def vectors(self) -> TokenVectors:
        """One for each value."""
        values = self.column.values
        if self.column.is_text:
            return TokenVectors(trigrams(values.str.slice(0, MOST_CHARACTERS)), self.counts)
        return TokenVectors(bins(_positions(values.to_numpy()), self.seed), self.counts)

    @property
    def surprises(self) -> Floats:
        """Minus the log of each value's share of the rows, followed by 0 for a missing value."""
        return np.append(np.log((self.counts.sum() + 1) / self.counts), 0).astype(np.float32)

    @property
    def entropy(self) -> float:
        return float(self.counts @ self.surprises[:-1] / self.counts.sum())

    def by_row(self, by_value: sparse.csr_array) -> sparse.csr_array:
        """Give each row the vector of its value, or an empty one."""
        padded = by_value.data, by_value.indices, np.append(by_value.indptr, by_value.indptr[-1:])
        return sparse.csr_array(padded, (by_value.shape[0] + 1, by_value.shape[1]))[self.codes]


def row_vectors(fields: Sequence[Field]) -> sparse.csr_array:
    """Return a unit vector for each whole row. Columns that vary more weigh more, and long texts do not dominate."""

    def weighted(field: Field) -> sparse.csr_array:
        weight = field.entropy * np.sqrt(field.counts.sum() / len(field.codes))
        return field.by_row(_scaled(field.vectors.matrix, weight / np.sqrt(field.vectors.lengths)))

    # A token counts once, however many columns repeat it, as a full name repeats a surname.
    total = reduce(sparse.csr_array.maximum, map(weighted, fields))
    return _scaled(total, 1 / np.sqrt(total.power(2).sum(axis=1) + 1e-20))


def _model_codes(texts: pl.Series) -> sparse.csr_array:
    mixed = texts.str.extract_all(r"\b(?:\w*\d\w*[a-z]|\w*[a-z]\w*\d)\w*\b").list.join(" ")
    return words(mixed.str.replace_all(r"\b\w{1,3}\b", ""))


# Ways to compare all of a row's text at once, which also find a value that was typed into another column.
VIEWS: dict[str, Callable[[pl.Series], sparse.csr_array]] = {
    "letters": trigrams,
    "words": words,
    "codes": _model_codes,
    "numbers": lambda texts: words(texts.str.extract_all(r"\d+").list.join(" ")),
}


def view_vectors(fields: Sequence[Field], view: str) -> TokenVectors:
    parts = (field.by_row(VIEWS[view](field.column.values.str.slice(0, VIEWED_CHARACTERS))) for field in fields)
    return TokenVectors(sum(parts, next(parts)))


def row_products(matrix: sparse.csr_array, first: Ints, second: Ints) -> Floats:
    """Return the dot product of each pair of a sparse matrix's rows."""
    products = np.empty(len(first), np.float32)

    def fill(blocks: Sequence[slice]) -> None:
        for block in blocks:
            products[block] = matrix[first[block]].multiply(matrix[second[block]]).sum(axis=1)

    share_out(fill, list(row_blocks(len(first), matrix.nnz // matrix.shape[0] + 4, 1 << 20)))
    return products


def _scaled(matrix: sparse.csr_array, factors: Floats) -> sparse.csr_array:
    scaled = matrix.data * np.repeat(factors.astype(np.float32), np.diff(matrix.indptr))
    return sparse.csr_array((scaled, matrix.indices, matrix.indptr), matrix.shape)


def _positions(values: Floats) -> Floats:
    """Measure amounts in interquartile ranges near their median, and on a log scale far from it."""
    low, middle, high = np.quantile(values / 2, [0.25, 0.5, 0.75])
    with np.errstate(over="ignore"):
        return np.arcsinh(((values / 2 - middle) / (high - low or 1)).clip(-1e300, 1e300))
