"""Pairs, chunks and triplets drawn from class labels."""

from typing import Any

import numpy as np

from geomml._core.arrays import Ints
from geomml._core.parameters import check_count, checked_generator
from geomml._core.runtime.notices import warn
from geomml._core.stats.sampling import sample_pairs
from geomml._learners.base.inputs import check_finite
from geomml._neighbors.search import neighborhoods
from geomml.metric_learn._renamed import UNSET, chosen

__all__ = ["Constraints", "wrap_pairs"]


class Constraints:
    """Draws weak supervision from whole-number labels. A negative label marks a row that has none.

    Row numbers always count every row, labelled or not.

    Examples
    --------
    >>> from geomml.metric_learn import Constraints
    >>> Constraints([-1, 0, 0, 1, 1]).generate_knntriplets([[0], [1], [2], [5], [7]], 1, 1).tolist()
    [[1, 2, 3], [2, 1, 3], [3, 4, 2], [4, 3, 2]]
    """

    def __init__(self, partial_labels: Any) -> None:
        self.partial_labels = np.asarray(partial_labels, dtype=int)

    def positive_negative_pairs(
        self,
        n_constraints: Any = None,
        same_length: bool = False,
        random_state: Any = None,
        num_constraints: Any = UNSET,
    ) -> tuple[Ints, Ints, Ints, Ints]:
        """The left and right rows of similar pairs, then those of dissimilar pairs.

        Each kind has `n_constraints` distinct pairs, drawn evenly and in random order, or all that there are.
        `same_length` cuts the commoner kind down to the other's number.
        """
        count = check_count("n_constraints", chosen("num_constraints", num_constraints, "n_constraints", n_constraints))
        (known, codes), rng, kinds = self._labelled(), checked_generator(random_state), []
        for name in ("similar", "dissimilar"):
            pairs = sample_pairs(codes, count, rng, similar=name == "similar")
            if len(pairs) < count:
                warn(f"The labels give only {len(pairs):,} {name} pairs, of the {count:,} that were asked for.")
            kinds.append(known[rng.permuted(rng.permutation(pairs), axis=1)])
        similar, dissimilar = (pairs[: min(map(len, kinds)) if same_length else None] for pairs in kinds)
        return similar[:, 0], similar[:, 1], dissimilar[:, 0], dissimilar[:, 1]

    def chunks(
        self, n_chunks: int = 100, chunk_size: int = 2, random_state: Any = None, num_chunks: Any = UNSET
    ) -> Ints:
        """Each row's chunk, or -1. A chunk is `chunk_size` rows of one class, and the classes take turns."""
        count = check_count("n_chunks", chosen("num_chunks", num_chunks, "n_chunks", n_chunks))
        size, rng = check_count("chunk_size", chunk_size), checked_generator(random_state)
        known, codes = self._labelled()
        classes = [rng.permutation(known[codes == code]) for code in range(codes.max() + 1)]
        groups = [members[: len(members) // size * size].reshape(-1, size) for members in classes]
        turns = np.concatenate([np.arange(len(each)) for each in groups])
        if len(turns) < count:
            raise ValueError(
                f"The labels give at most {len(turns):,} chunks of {size} rows, but n_chunks={count}. "
                "Ask for fewer or smaller chunks."
            )
        chunks = np.full(len(self.partial_labels), -1)
        chunks[np.vstack(groups)[np.argsort(turns + rng.random(len(turns)))[:count]]] = np.arange(count)[:, None]
        return chunks

    def generate_knntriplets(self, X: Any, k_genuine: int, k_impostor: int) -> Ints:
        """Joins each row to each of its nearest `k_genuine` in its class, and its nearest `k_impostor` outside."""
        own, other = check_count("k_genuine", k_genuine), check_count("k_impostor", k_impostor)
        X, (known, codes) = np.asarray(X, dtype=float), self._labelled()
        if X.ndim != 2 or len(X) != len(self.partial_labels):
            raise ValueError(f"X must have a row for each of {len(self.partial_labels)} labels, not shape {X.shape}.")
        check_finite(X)
        order = np.argsort(codes, kind="stable")
        rows, k = known[order], min(max(own, other), len(known))
        index, distances = neighborhoods(X[rows], codes[order], np.arange(len(rows)), k)
        exists = np.isfinite(distances[0, :, :own, None]) & np.isfinite(distances[1, :, None, :other])
        anchors, genuine, impostor = np.nonzero(exists)
        if len(anchors) < len(rows) * own * other:
            warn(
                f"Some rows have fewer than {own} others in their class or {other} outside it, and get fewer triplets."
            )
        return rows[np.column_stack([anchors, index[0, anchors, genuine], index[1, anchors, impostor]])]

    def _labelled(self) -> tuple[Ints, Ints]:
        """The rows that have a label, and their classes numbered from 0."""
        if self.partial_labels.ndim != 1:
            raise ValueError(f"The labels must be one-dimensional, but their shape is {self.partial_labels.shape}.")
        known = np.flatnonzero(self.partial_labels >= 0)
        if len(known) == 0:
            raise ValueError("No row has a label: a negative label means none. Number the classes from 0.")
        return known, np.unique(self.partial_labels[known], return_inverse=True)[1]


def wrap_pairs(X: Any, constraints: Any) -> tuple[np.ndarray, Ints]:
    """From what `positive_negative_pairs` returns: pairs of shape (m, 2, n_features), and +1 or -1 for each."""
    a, b, c, d = (np.asarray(rows, dtype=np.intp) for rows in constraints)
    return np.asarray(X)[np.column_stack([np.r_[a, c], np.r_[b, d]])], np.repeat([1, -1], [len(a), len(c)])
