"""Loss functions of a *trend*, or raw prediction: a value, the second class's log odds, or one logit for each class."""

import numpy as np

from geomml._core.arrays import Floats, softmax

NEWTON_STEPS, MOST_LINEAR_CELLS = 4, 1 << 21


def n_trends_for(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


def expected(trends: Floats, n_classes: int) -> Floats:
    """Turn trends into the value, or into each class's probability, along the last axis."""
    if not n_classes:
        return trends
    if n_classes == 2:
        return 1 / (1 + np.exp(np.minimum(np.concatenate([trends, -trends], axis=-1), 700)))
    return softmax(trends)[0]


def losses(trends: Floats, outcomes: Floats, n_classes: int) -> Floats:
    """Return each row's squared error or log loss."""
    terms = -outcomes * np.log(expected(trends, n_classes) + 1e-15) if n_classes else (outcomes - trends) ** 2
    return terms @ np.ones(terms.shape[-1])


def residuals_and_curvatures(trends: Floats, outcomes: Floats, n_classes: int) -> tuple[Floats, Floats]:
    """Return the loss's negative gradient and second derivative in each trend. Outcomes are values or class shares."""
    if not n_classes:
        return outcomes - trends, np.ones(trends.shape)
    probabilities, totals = expected(trends, n_classes)[..., n_classes == 2 :], outcomes @ np.ones((n_classes, 1))
    return outcomes[..., n_classes == 2 :] - totals * probabilities, totals * probabilities * (1 - probabilities)


def linear_trend(X: Floats, y: np.ndarray, n_classes: int, weights: Floats, ridge: float) -> tuple[Floats, Floats]:
    """Return the intercepts and slopes of ridge or logistic regression. An infinite ridge gives the best constant."""
    step = -(-X.size // MOST_LINEAR_CELLS)
    outcomes = np.eye(n_classes)[y] if n_classes else y[:, None]
    means = (weights @ outcomes + 0.1 * bool(n_classes)) / weights.sum()
    bases = means if not n_classes else np.log(means[1:] / means[0] if n_classes == 2 else means)
    coefficients = np.column_stack([bases, np.zeros((len(bases), X.shape[1]))])
    if ridge < np.inf:
        A = np.column_stack([np.ones(len(X[::step])), X[::step]])
        penalties = np.append(1e-3, np.full(X.shape[1], ridge))
        for _ in range(NEWTON_STEPS if n_classes else 1):
            for k, own in enumerate(coefficients):
                parts = residuals_and_curvatures(A @ coefficients.T, outcomes[::step], n_classes)
                residuals, curvatures = (weights[::step] * part[:, k] for part in parts)
                scaled = A * np.sqrt(curvatures)[:, None]
                change = np.linalg.solve(scaled.T @ scaled + np.diag(penalties), residuals @ A - penalties * own)
                # Where a class is rare, a full step would overshoot.
                own += change / max(np.abs(A @ change).max() / 6, 1) if n_classes else change
    return coefficients[:, 0], coefficients[:, 1:]
