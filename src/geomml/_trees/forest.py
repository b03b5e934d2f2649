"""Boosted models as a map from a row to its trend, and to what each column contributes to that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.deadline import check_deadline
from geomml._core.runtime.threads import share_out
from geomml._kernels.active import kernels
from geomml._kernels.interface import Splits

PIECE_ROWS = 1024


@dataclass(frozen=True)
class Forest:
    """One model for each fold, which did not see that fold's rows. A model is a linear term plus trees.

    Along a row's path through a tree, each change in the node's value is credited to the *owner* of the column that
    was split. These *contributions* add up to the *trend*, less a base. A trend is a standardised value, the log odds
    of the second of two classes, or a logit for each of more classes.

    The outputs are the trends, each trend's contributions by owner, and then the row itself.
    """

    owners: Ints  # of the columns, numbered from 0
    bases: Floats  # folds by trends
    slopes: Floats  # folds by trends by columns
    starts: Ints  # each fold's first tree, and then the number of trees
    splits: tuple[np.ndarray, ...]  # the fields of `Splits`
    unit: float  # of the credits
    keys: Ints  # of the training rows, rising
    folds: Ints  # of those rows

    @property
    def n_trends(self) -> int:
        return self.bases.shape[1]

    @cached_property
    def n_contributions(self) -> int:
        return self.n_trends * (int(self.owners.max()) + 1)

    @property
    def output_owners(self) -> Ints:
        """For the outputs after the trends."""
        return np.concatenate([np.arange(self.n_contributions) % (self.owners.max() + 1), self.owners])

    def apply(self, X: Floats) -> Floats:
        """By the mean of the models."""
        return self._outputs(X, 0, len(self.bases))

    def cross_fitted(self, X: Floats) -> Floats:
        """As `apply`, but a training row gets the model that did not see it."""
        if (folds := self.folds_of(X)).max() < 0:
            return self.apply(X)
        outputs = np.empty((len(X), self.n_trends + self.n_contributions + X.shape[1]))
        for fold in np.unique(folds).tolist():
            outputs[folds == fold] = self.by_fold(X[folds == fold], fold)
        return outputs

    def folds_of(self, X: Floats) -> Ints:
        """The fold of each training row, and −1 for any other."""
        if not len(self.keys):
            return np.full(len(X), -1)
        places = self.keys.searchsorted(keys := row_keys(X))
        return np.where(self.keys.take(places, mode="clip") == keys, self.folds.take(places, mode="clip"), -1)

    def by_fold(self, X: Floats, fold: int) -> Floats:
        """By the model that did not see this fold, or for −1 by the mean of all."""
        return self.apply(X) if fold < 0 else self._outputs(X, fold, fold + 1)

    def without(self, gone: Floats, left: Floats) -> Self:
        is_kept = ~np.isin(self.keys, np.setdiff1d(row_keys(gone), row_keys(left)))
        return replace(self, keys=self.keys[is_kept], folds=self.folds[is_kept])

    def pulled_back(self, slopes: Floats, before: Floats, after: Floats) -> Floats:
        """From slopes in the outputs to slopes in the columns, between two rows whose steps in each are given.

        An owner's contributions are shared among those of its columns that differ.
        """
        count = self.n_trends + self.n_contributions
        own, steps = (each[:, self.n_trends : count].reshape(len(each), self.n_trends, -1) for each in (slopes, after))
        parts, lengths = ((own + slopes[:, : self.n_trends, None]) * steps).sum(axis=1), before**2 @ self._is_owned
        by_owner = np.divide(parts, lengths, out=np.zeros(parts.shape), where=lengths > 0)
        return slopes[:, count:] + before * by_owner[:, self.owners]

    def export(self) -> dict[str, np.ndarray]:
        """The mean of the models, as the arrays that an exported recipe reads."""
        arrays = {f"tree_{name}": array for name, array in zip(Splits._fields, self.splits, strict=True)}
        return arrays | {
            "tree_unit": np.array(self.unit / len(self.bases)),
            "tree_slopes": self._linear(0, len(self.bases)),
            "tree_bases": self.bases.mean(axis=0),
        }

    def _outputs(self, X: Floats, first: int, stop: int) -> Floats:
        """By the mean of these folds' models."""
        splits = Splits(*(each[self.starts[first] : self.starts[stop]] for each in self.splits))
        X, contributions = np.ascontiguousarray(X), X @ self._linear(first, stop)

        def add_credits(pieces: Sequence[slice]) -> None:
            for piece in pieces:
                check_deadline()
                credits = kernels.tree_credits(X[piece], splits, self.n_contributions)
                contributions[piece] += credits * (self.unit / (stop - first))

        share_out(add_credits, list(row_blocks(len(X), 1, PIECE_ROWS)))
        sums = contributions.reshape(len(X), self.n_trends, -1).sum(axis=2)
        return np.concatenate([self.bases[first:stop].mean(axis=0) + sums, contributions, X], axis=1)

    def _linear(self, first: int, stop: int) -> Floats:
        """The matrix that takes rows to the contributions of the linear term."""
        if (first, stop) not in self._matrices:
            by_owner = self.slopes[first:stop].mean(axis=0).T[:, :, None] * self._is_owned[:, None]
            self._matrices[first, stop] = by_owner.reshape(len(self.owners), -1)
        return self._matrices[first, stop]

    @cached_property
    def _is_owned(self) -> np.ndarray:
        """Columns by owners."""
        return self.owners[:, None] == np.arange(self.owners.max() + 1)

    @cached_property
    def _matrices(self) -> dict[tuple[int, int], Floats]:
        return {}


def row_keys(X: Floats) -> Ints:
    """A hash of each row as the trees see it, in float32."""
    bits = (np.clip(X, -1e38, 1e38).astype(np.float32, order="C") + np.float32(0)).view(np.uint32).astype(np.uint64)
    # These constants are SplitMix64's. Model files hold the keys, so they must not change.
    bits += np.arange(1, X.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return (bits ^ bits >> np.uint64(31)).sum(axis=1).view(np.int64)
