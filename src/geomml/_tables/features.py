"""A table's feature columns once they are read, in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

MISSING, UNSEEN = -1, -2
FIRST_ADDED = -3  # and downwards: unseen in training too, but told apart, since rows that were added had them


@dataclass(frozen=True)
class Features:
    numeric: np.ndarray  # NaN where missing
    categorical: np.ndarray  # a category's position, or one of the negative codes above
    wild: np.ndarray | None = None  # for new rows: how many of each one's numbers were made NaN as beyond the bounds
    dates: list[np.ndarray] = field(default_factory=list)  # each column's seconds since 1970, or NaN
    texts: list[Any] = field(default_factory=list)  # each column's strings, empty for a gap; or a sparse matrix
    # For a model's own rows: the outputs that were learned from the other folds' labels. Other rows have NaN.
    cross_fitted: np.ndarray | None = None

    @staticmethod
    def of_numbers(numeric: np.ndarray) -> "Features":
        return Features(numeric, np.empty((len(numeric), 0), np.int32))

    @staticmethod
    def stacked(parts: Sequence["Features"]) -> "Features":
        """`cross_fitted` outputs are kept if the first part has them."""
        if len(parts) == 1:
            return parts[0]
        numeric = np.concatenate([part.numeric for part in parts])
        categorical = np.concatenate([part.categorical for part in parts])
        dates = list(map(_joined, zip(*(part.dates for part in parts), strict=True)))
        texts = list(map(_joined, zip(*(part.texts for part in parts), strict=True)))
        if (own := parts[0].cross_fitted) is not None:
            blanks = (np.full((len(part), own.shape[1]), np.nan) for part in parts)
            own = np.concatenate(
                [b if p.cross_fitted is None else p.cross_fitted for p, b in zip(parts, blanks, strict=True)]
            )
        return Features(numeric, categorical, None, dates, texts, own)

    @property
    def n_columns(self) -> int:
        return self.numeric.shape[1] + self.categorical.shape[1] + len(self.dates) + len(self.texts)

    def __len__(self) -> int:
        return len(self.numeric)

    def __getitem__(self, rows: np.ndarray | slice) -> "Features":
        wild, cross_fitted = (None if each is None else each[rows] for each in (self.wild, self.cross_fitted))
        dates, texts = ([column[rows] for column in each] for each in (self.dates, self.texts))
        return Features(self.numeric[rows], self.categorical[rows], wild, dates, texts, cross_fitted)

    def gaps(self) -> np.ndarray:
        """Whether each cell is missing, with the columns as in `Schema.feature_names`."""
        others = [np.isnan(column) for column in self.dates]
        others += [each == "" if isinstance(each, np.ndarray) else np.zeros(len(self), bool) for each in self.texts]
        return np.concatenate([np.isnan(self.numeric.T), self.categorical.T == MISSING, *(x[None] for x in others)]).T

    def cells(self, column: int) -> list[Any]:
        """The cells of one of `texts`, as values that are equal where the cells are."""
        texts = self.texts[column]
        if isinstance(texts, np.ndarray):
            return texts.tolist()
        ends = zip(texts.indptr, texts.indptr[1:], strict=False)
        return [texts.indices[a:b].astype(np.int64).tobytes() + texts.data[a:b].tobytes() for a, b in ends]

    def others_as_numbers(self) -> list[np.ndarray]:
        """The dates, and for each text the rank of each row's cell among the different cells."""
        texts = (np.array(self.cells(column), object) for column in range(len(self.texts)))
        return [*self.dates, *(np.unique(cells, return_inverse=True)[1] for cells in texts)]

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

    def row_keys(self) -> list[Any]:
        """For each row, a value that is equal where rows are."""
        numbers = np.concatenate(
            [self.numeric.T, self.categorical.T, *(each[None] for each in self.dates)], dtype=float
        )
        # NaN and zero each have several spellings in bits.
        numbers = np.fmin(numbers.T, np.inf) + 0.0
        return list(zip(map(np.ndarray.tobytes, numbers), *map(self.cells, range(len(self.texts))), strict=True))


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    from scipy import sparse

    return sparse.vstack(parts, "csr")
