"""A table's feature columns once they are read, in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

MISSING, UNSEEN = -1, -2
FIRST_ADDED = -3  # Categories that only added rows have are numbered downwards from here.


@dataclass(frozen=True)
class Features:
    """Rows as they were read, before any encoding."""

    numeric: np.ndarray  # NaN where missing
    categorical: np.ndarray  # a category's position, or one of the negative codes above
    dates: list[np.ndarray] = field(default_factory=list)  # each column's seconds since 1970, or NaN
    texts: list[Any] = field(default_factory=list)  # each column's strings, empty where missing; or a sparse matrix
    # Only a model's own rows have the next two. They keep a row's label out of that row's point.
    cross_fitted: np.ndarray | None = None  # out-of-fold target encodings, or NaN for a row that was never trained on
    folds: np.ndarray | None = None  # the fold whose trees did not see the row, or -1 if no trees saw it
    # Only new rows have the last two.
    n_outlying: np.ndarray | None = None  # how many of the row's numbers were so extreme that they count as missing
    changed: np.ndarray | None = None  # for each of `Schema.constants`, whether the row has another value there

    @staticmethod
    def of_numbers(numeric: np.ndarray, folds: np.ndarray | None = None) -> "Features":
        return Features(numeric, np.empty((len(numeric), 0), np.int32), folds=folds)

    @staticmethod
    def stacked(parts: Sequence["Features"]) -> "Features":
        """Join the parts' rows. An optional array is kept only if every part has it."""
        if len(parts) == 1:
            return parts[0]
        return Features(*(_joined(each) for each in zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def n_columns(self) -> int:
        return self.numeric.shape[1] + self.categorical.shape[1] + len(self.dates) + len(self.texts)

    def __len__(self) -> int:
        return len(self.numeric)

    def __getitem__(self, rows: np.ndarray | slice) -> "Features":
        return Features(*(_taken(each, rows) for each in vars(self).values()))

    def is_missing(self) -> np.ndarray:
        """Whether each cell is missing, with the columns as in `Schema.feature_names`."""
        others = [np.isnan(column) for column in self.dates]
        others += [each == "" if isinstance(each, np.ndarray) else np.zeros(len(self), bool) for each in self.texts]
        return np.concatenate([np.isnan(self.numeric.T), self.categorical.T == MISSING, *(x[None] for x in others)]).T

    def others_as_numbers(self) -> list[np.ndarray]:
        """The dates, and for each text the rank of each row's cell among the different cells."""
        return [*self.dates, *(np.unique(_cells(texts), return_inverse=True)[1] for texts in self.texts)]

    def columns(self) -> list[np.ndarray]:
        """Each as numbers that are equal where its cells are, in the order of `Schema.feature_names`."""
        return [*self.numeric.T, *self.categorical.T, *self.others_as_numbers()]

    def column(self, position: int) -> np.ndarray:
        """One column's numbers, codes, seconds or strings, by its position in `Schema.feature_names`."""
        for block in (self.numeric.T, self.categorical.T, self.dates, self.texts):
            if position < len(block):
                return block[position]
            position -= len(block)
        raise IndexError(position)

    def comparable(self) -> np.ndarray:
        """Return a matrix of rows by columns whose entries are equal where the cells are, missing ones included."""
        hashes = ([hash(cell) % 2**53 for cell in _cells(texts).tolist()] for texts in self.texts)
        return np.fmin(np.column_stack([self.numeric, self.categorical, *self.dates, *hashes]), np.inf)


def _cells(texts: Any) -> np.ndarray:
    """Return a text column's strings, or the bytes of each row of a sparse matrix."""
    if isinstance(texts, np.ndarray):
        return texts
    ends = zip(texts.indptr, texts.indptr[1:], strict=False)
    return np.array(
        [texts.indices[a:b].astype(np.int64).tobytes() + texts.data[a:b].tobytes() for a, b in ends], object
    )


def _taken(values: Any, rows: np.ndarray | slice) -> Any:
    return [each[rows] for each in values] if isinstance(values, list) else None if values is None else values[rows]


def _joined(parts: Sequence[Any]) -> Any:
    if any(part is None for part in parts):
        return None
    if isinstance(parts[0], list):
        return list(map(_joined, zip(*parts, strict=True)))
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    from scipy import sparse

    return sparse.vstack(parts, "csr")
