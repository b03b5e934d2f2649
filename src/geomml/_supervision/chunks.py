"""Rows in chunks. A chunk's rows are alike, and nothing is known of two rows from different chunks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from geomml._core.arrays import Floats, Ints, row_blocks, widened
from geomml._core.stats.moments import Moments
from geomml._supervision.base import Supervision, cloud_of, solves_in_span


@dataclass(frozen=True)
class Chunks(Supervision):
    """S is twice the pooled covariance within chunks. Any two rows stand for a dissimilar pair."""

    codes: Ints

    @classmethod
    def of_rows(cls, X: Floats, codes: Ints, standardize: bool) -> Self:
        n, sizes, wide = len(X), np.bincount(codes), solves_in_span(len(X), X.shape[1], True)
        coordinates, X, mean, covariance = cloud_of(X, np.ones(n), standardize, wide)
        centred = widened(X) - mean
        means = sparse.csr_array((1 / sizes[codes], (codes, np.arange(n)))) @ centred
        for block in row_blocks(*X.shape):
            centred[block] -= means[codes[block]]
        within, unbiased = centred.T @ centred / (n - len(sizes)), covariance * n / (n - 1)
        moments = Moments(2 * within, 2 * unbiased, unbiased, np.diag(covariance), mean, n)
        return cls(coordinates, moments if wide else coordinates.moments(moments), X, codes)

    def within_covariance(self) -> Floats:
        """The mean square of each row's offset from its chunk's mean."""
        return self.moments.similar / 2 * (1 - (self.codes.max() + 1) / len(self.codes))
