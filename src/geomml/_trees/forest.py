"""Apply boosted trees: map each row to its raw prediction, and to each column's contribution to that prediction."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    """One boosted model for each fold, trained without that fold's rows. A model is a linear term plus trees.

    A *trend* is a model's raw prediction: a standardised value, the log odds of the second of two classes, or with more
    classes one logit each. Each input column has an *owner*, which is the table's column that it was made from. Along a
    row's path through a tree, each change in the node's value is a *credit* to the owner of the column that was split.
    An owner's credits and linear terms make up its *contribution*, and these add up to the trend, less a constant.

    The outputs are the trends, then each trend's contributions by owner, and then the input row itself.
    """

    owners: Ints  # for each input column, numbered from 0
    bases: Floats  # the constant terms, of shape (folds, trends)
    slopes: Floats  # the linear terms, of shape (folds, trends, columns)
    starts: Ints  # the index of each fold's first tree, followed by the total number of trees
    splits: tuple[np.ndarray, ...]  # the fields of `Splits`
    unit: float  # the credits are stored as whole multiples of this

    @property
    def n_trends(self) -> int:
        return self.bases.shape[1]

    @cached_property
    def n_contributions(self) -> int:
        return self.n_trends * (int(self.owners.max()) + 1)

    @property
    def output_owners(self) -> Ints:
        """The owner of each output that follows the trends."""
        return np.concatenate([np.arange(self.n_contributions) % (self.owners.max() + 1), self.owners])

    def apply(self, X: Floats, folds: Ints | None = None) -> Floats:
        """Map each row by the model that held its fold out. With no `folds`, or fold -1, all models are averaged."""
        if folds is None or folds.max() < 0:
            return self.by_fold(X, -1)
        outputs = np.empty((len(X), self.n_trends + self.n_contributions + X.shape[1]))
        for fold in np.unique(folds).tolist():
            outputs[folds == fold] = self.by_fold(X[folds == fold], fold)
        return outputs

    def by_fold(self, X: Floats, fold: int) -> Floats:
        """Map all rows by one fold's model, or for -1 by the mean of all models."""
        return self._outputs(X, 0, len(self.bases)) if fold < 0 else self._outputs(X, fold, fold + 1)

    def pulled_back(self, slopes: Floats, before: Floats, after: Floats) -> Floats:
        """Apply the chain rule between pairs of rows, turning slopes in the outputs into slopes in the inputs.

        `before` and `after` are each pair's differences in the inputs and in the outputs. The change in an owner's
        contributions is shared among those of its input columns that differ.
        """
        count = self.n_trends + self.n_contributions
        own, steps = (each[:, self.n_trends : count].reshape(len(each), self.n_trends, -1) for each in (slopes, after))
        parts, lengths = ((own + slopes[:, : self.n_trends, None]) * steps).sum(axis=1), before**2 @ self._is_owned
        by_owner = np.divide(parts, lengths, out=np.zeros(parts.shape), where=lengths > 0)
        return slopes[:, count:] + before * by_owner[:, self.owners]

    def export(self) -> dict[str, np.ndarray]:
        """Return the mean of the models as plain arrays, for an exported model."""
        arrays = {f"tree_{name}": array for name, array in zip(Splits._fields, self.splits, strict=True)}
        bases, linear, _ = self._mean_model(0, len(self.bases))
        return arrays | {"tree_unit": np.array(self.unit / len(self.bases)), "tree_slopes": linear, "tree_bases": bases}

    def _outputs(self, X: Floats, first: int, stop: int) -> Floats:
        """Map rows by the mean of the models of folds `first` to `stop` - 1."""
        bases, linear, splits = self._mean_model(first, stop)
        X, contributions = np.ascontiguousarray(X), X @ linear

        def add_credits(pieces: Sequence[slice]) -> None:
            for piece in pieces:
                check_deadline()
                credits = kernels.tree_credits(X[piece], splits, self.n_contributions)
                contributions[piece] += credits * (self.unit / (stop - first))

        share_out(add_credits, list(row_blocks(len(X), 1, PIECE_ROWS)))
        sums = contributions.reshape(len(X), self.n_trends, -1).sum(axis=2)
        return np.concatenate([bases + sums, contributions, X], axis=1)

    def _mean_model(self, first: int, stop: int) -> tuple[Floats, Floats, Splits]:
        """Return these folds' mean constant terms, the matrix of their mean linear contributions, and their trees."""
        if (first, stop) not in self._mean_models:
            by_owner = self.slopes[first:stop].mean(axis=0).T[:, :, None] * self._is_owned[:, None]
            splits = Splits(*(each[self.starts[first] : self.starts[stop]] for each in self.splits))
            bases = self.bases[first:stop].mean(axis=0)
            self._mean_models[first, stop] = bases, by_owner.reshape(len(self.owners), -1), splits
        return self._mean_models[first, stop]

    @cached_property
    def _is_owned(self) -> np.ndarray:
        """A mask of shape (columns, owners)."""
        return self.owners[:, None] == np.arange(self.owners.max() + 1)

    @cached_property
    def _mean_models(self) -> dict[tuple[int, int], tuple[Floats, Floats, Splits]]:
        return {}
