"""Compute the members' weights from their out-of-fold predictions."""

from collections.abc import Sequence

import numpy as np

from geomml._core.arrays import Floats


def member_weights(
    outcomes: Floats,
    row_weights: Floats,
    answers: Sequence[Floats],
    least: Sequence[float],
    prior: Floats,
    strength: float,
) -> Floats:
    """Return the non-negative weights, summing to 1, that minimise the squared error of the averaged prediction.

    `answers` are each member's probabilities or values. A member whose weight falls short of its entry in `least`
    is not worth its cost. It gets 0, and the others are weighed again. The weights are drawn towards `prior`: their
    squared distance from it costs the share `strength` of the best member's squared error.
    """
    from scipy.optimize import nnls

    roots = np.sqrt(row_weights / row_weights.sum())[:, None]
    errors = np.column_stack([((each - outcomes) * roots).ravel() for each in answers])
    errors = np.asarray(np.linalg.qr(errors / (np.abs(errors).max() or 1), "r"))
    departures = np.eye(len(prior)) - prior[:, None]
    errors = np.vstack([errors, strength**0.5 * (np.linalg.norm(errors, axis=0).min() or 1e-6) * departures])
    weights, kept = np.zeros(len(answers)), np.arange(len(answers))
    while True:
        # The error is linear in the weights, so asking for a sum near 1 and rescaling solves the constrained problem.
        found = nnls(np.vstack([errors[:, kept], np.ones(len(kept))]), np.append(np.zeros(len(errors)), 1))[0]
        shortfalls = np.take(least, kept) - found / found.sum()
        if shortfalls.max() <= 0 or len(kept) == 1:
            weights[kept] = found / found.sum()
            return weights
        kept = np.delete(kept, shortfalls.argmax())
