"""Scores against scikit-learn's, and their intervals against a bootstrap."""

import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn import metrics

from geomml._jobs.comparison.scores import score_of
from geomml._model.targets.scoring import Answers

PEERS = {
    "accuracy": lambda truth, given: metrics.accuracy_score(truth, given.predictions),
    "balanced_accuracy": lambda truth, given: metrics.balanced_accuracy_score(truth, given.predictions),
    "f1": lambda truth, given: metrics.f1_score(
        truth, given.predictions, average="macro" if truth.max() > 1 else "binary"
    ),
    "log_loss": lambda truth, given: metrics.log_loss(truth, given.probabilities),
    "roc_auc": lambda truth, given: metrics.roc_auc_score(
        np.eye(3)[truth] if truth.max() > 1 else truth,
        given.probabilities if truth.max() > 1 else given.probabilities[:, 1],
    ),
    "r2": lambda truth, given: metrics.r2_score(truth, given.predictions),
    "mae": lambda truth, given: metrics.mean_absolute_error(truth, given.predictions),
}


def two_methods(name, n_classes):
    rng = np.random.default_rng(0)
    if name in ("r2", "mae"):
        truth = rng.normal(size=600)
        return truth, [Answers(truth + rng.normal(0, 0.5, 600)) for _ in range(2)]
    truth = np.minimum(rng.geometric(0.7, 600) - 1, n_classes - 1)
    odds = np.exp(rng.integers(3, size=(2, 600, n_classes)) + np.eye(n_classes)[truth])
    return truth, [Answers(each.argmax(axis=1), probabilities=each / each.sum(axis=1, keepdims=True)) for each in odds]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", PEERS)
def test_a_score_and_the_margin_of_a_lead(name, n_classes):
    (truth, answers), rare = two_methods(name, n_classes), 1 if n_classes == 2 else None

    def both(rows):
        return [score_of(name, each[rows], truth[rows], [600], rare) for each in answers]

    first, second = both(np.arange(600))
    assert first.value == pytest.approx(PEERS[name](truth, answers[0]), abs=1e-4)
    leads = [a.lead_over(b) for a, b in map(both, np.random.default_rng(0).integers(600, size=(120, 600)))]
    assert first.margin(second, np.arange(600)) == pytest.approx(1.96 * np.std(leads), rel=0.2)


def test_the_margin_in_accuracy_is_a_paired_t_interval():
    truth, *predictions = np.random.default_rng(0).integers(2, size=(3, 80))
    first, second = (score_of("accuracy", Answers(each), truth, [80]) for each in predictions)
    low, high = ttest_rel(*(1.0 * (each == truth) for each in predictions)).confidence_interval()
    assert first.margin(second, np.arange(80)) == pytest.approx((high - low) / 2)
