"""From features to the matrix that distances are measured on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geomml._tables.columns.schema import Schema
from geomml._tables.features import Features
from geomml._tables.options import BATCH_CELLS, TableError, quoted


@dataclass(frozen=True)
class Encoder:
    """Numbers are standardised, and each category becomes a column of 0 and 1.

    Indicators are not standardised: that would make a rare category outweigh all else. As they are, two
    different categories lie as far apart as two values of a numeric column do on average. A missing value
    becomes the mean of its column or columns.
    """

    mean: np.ndarray
    unit: np.ndarray  # 0 for a constant column
    shares: list[np.ndarray]  # of each categorical column's categories

    def __call__(self, features: Features) -> np.ndarray:
        width = len(self.mean)
        matrix = np.zeros((len(features), self.width))
        numeric = matrix[:, :width]
        np.subtract(features.numeric, self.mean, out=numeric)
        numeric *= self.unit
        np.copyto(numeric, 0, where=np.isnan(numeric))
        if self.shares:
            starts, owners, shares = self._indicators
            places = starts + np.maximum(features.categorical, 0)
            # A category that the training rows lack is as good as missing.
            known = (features.categorical >= 0) & (shares[places] > 0)
            if not known.all():
                np.multiply(~known[:, owners], shares[:-1], out=matrix[:, width:])
            matrix[known.nonzero()[0], width + places[known]] = 1
        return matrix

    @cached_property
    def width(self) -> int:
        return len(self.mean) + sum(map(len, self.shares))

    @cached_property
    def _indicators(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each column's indicators start, the column of each, and their shares with a zero to spare."""
        sizes = [len(shares) for shares in self.shares]
        return np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes), np.concatenate([*self.shares, [0]])

    def by_feature(self, amounts: np.ndarray) -> np.ndarray:
        """From an amount for each column of the matrix to their sum for each of the table's features."""
        widths = [1] * len(self.mean) + [len(shares) for shares in self.shares]
        return np.bincount(np.repeat(np.arange(len(widths)), widths), amounts, len(widths))


def fit_encoder(features: Features, schema: Schema) -> Encoder:
    fitter = EncoderFitter(schema)
    fitter.add(features)
    return fitter.encoder()


class EncoderFitter:
    """Each number's mean and variance, passing over NaN, and each category's count, merged a block at a time."""

    def __init__(self, schema: Schema) -> None:
        self.names, self.rows = schema.numeric, 0
        self.count, self.offset, self.squares = (np.zeros(len(self.names)) for _ in range(3))
        self.origin = np.full(len(self.names), np.nan)
        self.category_counts = [np.zeros(len(categories)) for categories in schema.categorical.values()]

    def add(self, features: Features) -> None:
        step = max(1, BATCH_CELLS // max(len(self.names), 1))
        for start in range(0, len(features), step):
            self._add_numbers(features.numeric[start : start + step])
        for counts, codes in zip(self.category_counts, features.categorical.T, strict=True):
            counts += np.bincount(codes[codes >= 0], minlength=len(counts))

    def encoder(self) -> Encoder:
        if not np.isfinite(self.squares).all():
            name = self.names[np.isfinite(self.squares).argmin()]
            raise TableError(f"Column {quoted(name)} has values too large to square. Rescale it, or use --ignore.")
        mean, spread = np.nan_to_num(self.origin) + self.offset, np.sqrt(self.squares / self.rows)
        varies = spread > 4e-16 * np.abs(mean)
        shares = [counts / max(counts.sum(), 1) for counts in self.category_counts]
        return Encoder(mean, varies / np.where(varies, spread, 1), shares)

    def _add_numbers(self, block: np.ndarray) -> None:
        absent = np.isnan(block)
        if np.isnan(self.origin).any():
            first = block[absent.argmin(axis=0), np.arange(block.shape[1])]
            self.origin = np.where(np.isnan(self.origin), first, self.origin)
        with np.errstate(over="ignore", invalid="ignore"):
            count, centred = len(block) - absent.sum(axis=0), block - self.origin
            np.copyto(centred, 0, where=absent)
            offset = centred.sum(axis=0) / np.maximum(count, 1)
            centred -= offset
            np.copyto(centred, 0, where=absent)
            gap, share = offset - self.offset, count / np.maximum(self.count + count, 1)
            self.squares += np.einsum("ij,ij->j", centred, centred) + gap**2 * self.count * share
            self.offset += gap * share
        self.count, self.rows = self.count + count, self.rows + len(block)
