"""Correct the probabilities of classes that have too few rows to calibrate.

All classes share one calibration, which a class of a few rows barely influences. Such a class could end up predicted
everywhere or nowhere, so its calibrated probability is clipped to bounds that come from a vote of the nearest rows.
"""

import numpy as np

from geomml._core.arrays import Floats, Ints, sums_by

FEW_ROWS, RARE_SHARE = 10, 0.035  # A tiny class has at most this many rows, and a rare one this share of all rows.
SMALLER = 5  # Either must also be this many times smaller than the class of a typical row.
HEAVIEST = 2  # A tiny class's rows weigh at most this many times the largest mean row weight of a larger class.
MOST_LIFT = 10  # An added class's odds are raised towards those of a class of the usual size by at most this factor.
MARGIN = 1.25  # A score that favours rare classes picks one only if its probability is this many times its share.
VOTES = 3, 12  # These are the numbers of neighbours in the two votes that bound a small class's probability.


class SmallClasses:
    """Finds the tiny, the rare and the added classes, given each class's number of rows and share of the weight."""

    def __init__(self, sizes: Floats, shares: Floats, newcomers: tuple[int, ...]) -> None:
        is_tiny, is_rare = _smaller_than(sizes, FEW_ROWS), _smaller_than(sizes, RARE_SHARE * sizes.sum())
        is_new, usual = np.isin(np.arange(len(sizes)), newcomers), np.median(np.delete(shares, newcomers))
        # With only two classes, the rare one shapes the calibration as much as the other, and needs no bounds.
        (self.codes,) = (is_tiny | is_new | (is_rare & (np.count_nonzero(sizes) > 2))).nonzero()
        self._row_shares, self._is_tiny = sizes[self.codes] / sizes.sum(), is_tiny[self.codes]
        self._is_unknown, self._is_several = (is_tiny | is_new)[self.codes], ((sizes > 2) & ~is_new)[self.codes]
        self._rows_by_weight = sizes / np.maximum(shares, 1e-300)
        # An added class's few rows say nothing of how common it is.
        self.lifts = np.where(is_new, np.clip(usual / np.maximum(shares, 1e-300), 1, MOST_LIFT), 1)
        # Scores that favour rare classes divide by these shares. Tiny and added classes get a typical share instead.
        least = np.where(is_new, usual, is_tiny * np.median(shares[~is_tiny]))
        self.shares = np.maximum(shares * np.where(is_rare, MARGIN, 1), least)

    def bounded_by_votes(self, probabilities: Floats, votes: Floats, is_modelled: bool) -> Floats:
        """Clip each small class's probability to bounds that follow from its shares of the two `VOTES`.

        `is_modelled` says that the members gave probabilities, and so have weighed the evidence for each fitted class.
        A rare class then has no upper bound. A tiny one needs a third of the larger vote for its whole lower bound.
        """
        (nearest, near), probabilities = votes[:, :, self.codes], probabilities + 1e-300
        # The lower bound rises with the class's unweighted share of the larger vote, or a tiny class's of the smaller.
        counted = near * self._rows_by_weight[self.codes] / (votes[1] @ self._rows_by_weight)[:, None]
        trusted = np.minimum(self._is_tiny * np.where(is_modelled & self._is_several, 3 * counted, 1), 1)
        floor = np.maximum(np.minimum(2 * counted - 0.5, counted), trusted * np.minimum(1.25 * nearest, 0.75))
        # With no rows in the vote, the upper bound is half the class's share of all rows, so no score will pick it.
        ceiling = np.where(self._is_unknown | (not is_modelled), self._row_shares / 2 + 6 * near, 1)
        bounded = np.clip(probabilities[:, self.codes], 0.99 * floor, np.maximum(ceiling, floor))
        others = np.delete(probabilities, self.codes, axis=1).sum(axis=1)
        probabilities *= (np.maximum(1 - bounded.sum(axis=1), 1e-12) / np.maximum(others, 1e-300))[:, None]
        probabilities[:, self.codes] = bounded
        return probabilities / probabilities.sum(axis=1, keepdims=True)


def capped_weights(codes: Ints, weights: Floats, copies: Floats) -> Floats:
    """Cap the weights of tiny classes. Under "balanced", one mistyped label would otherwise weigh as a whole class."""
    sizes = sums_by(codes, copies * (weights > 0))
    is_tiny = _smaller_than(sizes, FEW_ROWS)
    heaviest = (sums_by(codes, weights) / np.where(sizes > 0, sizes, 1))[~is_tiny].max()
    return np.where(is_tiny[codes], np.minimum(weights, HEAVIEST * heaviest * copies), weights)


def _smaller_than(sizes: Floats, most: float) -> np.ndarray:
    return (sizes > 0) & (sizes <= min(most, sizes @ sizes / sizes.sum() / SMALLER))
