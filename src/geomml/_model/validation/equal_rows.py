"""Measure how much the labels of equal rows say about each other, beyond what the members predict.

Equal rows usually share a fold, so that the members are tuned for rows that they have not seen. A query that equals n
stored rows is then answered by (n · their mean outcome + m · the members' answer) / (n + m), and m is fitted here.
"""

import numpy as np

from geomml._core.arrays import sums_by
from geomml._model.validation.scores import ValidationScores

PRIOR_ROWS = np.array([0.1, 0.3, 0.6, 1, 2, 4, 10])  # the values of m that are tried
LEAST_POINTS, STANDARD_ERRORS = 10, 2


def prior_rows(scores: ValidationScores) -> float | None:
    """Return the m that best predicts each copy from the other copies, or None if they do not clearly help."""
    cases, numbers = scores.validation.cases, np.concatenate([fold.cases for fold in scores.validation.folds])
    points, copies = cases.point_of_case[numbers], cases.copies[numbers] / cases.common_factor
    n_others = sums_by(points, copies)[points] - 1
    if len(np.unique(points[n_others > 0])) < LEAST_POINTS:
        return None
    outcomes, weights, target = scores.validation.outcomes, scores.validation.weights, scores.validation.target
    totals = np.column_stack([sums_by(points, weights * each)[points] for each in outcomes.T])
    one_copy = weights / np.maximum(copies, 1)
    rest = np.where(n_others > 0, sums_by(points, weights)[points] - one_copy, np.inf)
    steps = (totals - one_copy[:, None] * outcomes) / np.maximum(rest, 1e-300)[:, None] - scores.expected
    n_others, before = np.maximum(n_others, 0)[:, None], target.losses(scores.expected)
    losses = [target.losses(scores.expected + n_others / (n_others + m) * steps) for m in PRIOR_ROWS]
    gains = np.array([sums_by(points, weights * (before - each)) for each in losses])
    best = gains.sum(axis=1).argmax()
    return float(PRIOR_ROWS[best]) if gains[best].sum() > STANDARD_ERRORS * np.linalg.norm(gains[best]) else None
