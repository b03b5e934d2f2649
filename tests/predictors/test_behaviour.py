"""What the predictors promise, on generated tables whose truth is known."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss, recall_score, roc_auc_score

from geomml import GMML, GMMLCV, MetricClassifier, MetricRegressor
from tests.support import blobs


def logistic_table(n, offset=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 5))
    chance = expit(2 * X[:, 0] - X[:, 1] + offset)
    return X, (rng.random(n) < chance).astype(int), chance


@pytest.mark.parametrize("rule", ["vote", "kernel"])
def test_chances_are_near_the_true_ones(rule):
    X, y, chance = logistic_table(2500, -1.5)
    found = MetricClassifier(rule=rule).fit(X[:1500], y[:1500]).predict_proba(X[1500:])[:, 1]
    assert np.abs(found - chance[1500:]).mean() < 0.06


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.85, 0.15), (0.5, 0.3, 0.2)])
@pytest.mark.slow
def test_labels_of_pure_noise_give_the_constant_guess(shares):
    rng = np.random.default_rng(len(shares))
    X, y = rng.normal(size=(1200, 500)), rng.choice(len(shares), 1200, p=shares)
    found = MetricClassifier().fit(X[:200], y[:200]).predict_proba(X[200:])
    assert log_loss(y[200:], found) < 1.05 * log_loss(y[200:], np.tile(np.bincount(y[:200]) / 200, (1000, 1)))


@pytest.mark.parametrize("settings", [{}, {"rule": "vote", "n_neighbors": 3}, {"metric": "chebyshev"}])
def test_hundreds_of_tied_rows_all_vote(settings):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(1500, 3))
    parity = X.sum(axis=1) % 2
    y = np.where(rng.random(1500) < 0.75, parity, 1 - parity)
    model = MetricClassifier(**settings).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), parity)
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(0.75, abs=0.04)


def test_one_wild_cell_costs_nothing():
    X, y = blobs(900)
    wild = X[:300].copy()
    wild[0, 0], wild[1, 2] = 1e9, -9999
    assert (
        MetricClassifier().fit(wild, y[:300]).score(X[300:], y[300:])
        > MetricClassifier().fit(X[:300], y[:300]).score(X[300:], y[300:]) - 0.01
    )


@pytest.mark.slow
def test_weights_reach_the_metric_and_the_rule():
    X, y, _ = logistic_table(1500, -3.5)
    plain, balanced = (MetricClassifier(class_weight=each).fit(X[:900], y[:900]) for each in (None, "balanced"))
    weighted = MetricClassifier().fit(X[:900], y[:900], 1 / np.bincount(y[:900])[y[:900]])
    assert recall_score(y[900:], balanced.predict(X[900:])) > recall_score(y[900:], plain.predict(X[900:])) + 0.25
    assert np.abs(balanced.metric_.components_ - plain.metric_.components_).max() > 0.01
    np.testing.assert_allclose(weighted.predict_proba(X), balanced.predict_proba(X), atol=0.01)
    with pytest.warns(UserWarning, match="GMMLCV takes no weights"):
        MetricClassifier(GMMLCV([0.5]), class_weight="balanced").fit(X[:200], y[:200])


@pytest.mark.parametrize("how", ["groups", "weights"])
def test_copies_and_families_do_not_make_it_overconfident(how):
    rng = np.random.default_rng(0)
    centres, y, family = rng.normal(size=(200, 6)), rng.integers(2, size=200), np.arange(800) % 200
    if how == "groups":
        model = MetricClassifier().fit(centres[family] + rng.normal(0, 0.01, (800, 6)), y[family], groups=family)
    else:
        model = MetricClassifier().fit(centres, y, rng.integers(1, 9, 200))
    assert model.predict_proba(rng.normal(size=(500, 6))).max(axis=1).mean() < 0.65


@pytest.mark.filterwarnings("ignore:(These rows differ|.*unlike all)")
def test_a_class_that_was_never_seen_is_novel_and_can_be_added():
    X, y = load_digits(return_X_y=True)
    (train, known), (test, truth) = (X[::2], y[::2]), (X[1::2], y[1::2])
    model = MetricClassifier("local-gmml").fit(train[known < 9], known[known < 9])
    novelty, before, L = model.novelty(test), model.score(test[truth < 9], truth[truth < 9]), model.metric_.components_
    assert roc_auc_score(truth == 9, novelty) > 0.95
    assert novelty[truth < 9].mean() == pytest.approx(0.5, abs=0.08)
    with pytest.raises(ValueError, match="one type"):
        model.add(train[:1], ["nine"])
    model.add(train[known == 9][::4][:20], [-9] * 20)
    assert (model.predict(test[truth == 9]) == -9).mean() >= 0.8
    assert model.score(test[truth < 9], truth[truth < 9]) >= before - 0.01
    np.testing.assert_array_equal(model.metric_.components_, L)


@pytest.mark.parametrize("metric", ["auto", "manhattan", "cosine"])
def test_neighbours_against_brute_force(metric):
    X, y = blobs()
    model = MetricClassifier(metric).fit(X[:80], y[:80], np.arange(80) % 5).add(X[80:100], y[80:100])
    name = {"auto": "euclidean", "manhattan": "cityblock"}.get(metric, metric)
    expected = cdist(model.transform(X), model.transform(X[:100]), name)
    distances, found = model.kneighbors(X[100:], 4)
    np.testing.assert_array_equal(found, expected[100:].argsort(axis=1)[:, :4])
    np.testing.assert_allclose(distances, np.sort(expected[100:])[:, :4], atol=1e-9)
    np.testing.assert_array_equal(model.kneighbors(n_neighbors=2)[1], expected[:100].argsort(axis=1)[:, 1:3])


@pytest.mark.parametrize("rule", ["vote", "kernel"])
def test_intervals_cover_and_follow_the_noise(rule):
    rng = np.random.default_rng(1)
    X = rng.uniform(-1, 1, (4000, 4))
    y = np.sin(3 * X[:, 0]) + rng.normal(size=4000) * np.where(X[:, 1] > 0, 0.5, 0.1)
    model = MetricRegressor(rule=rule).fit(X[:1500], y[:1500])
    for coverage in (0.5, 0.9):
        low, high = model.predict_interval(X[1500:], coverage).T
        assert np.mean((low <= y[1500:]) & (y[1500:] <= high)) == pytest.approx(coverage, abs=0.04)
    assert (high - low)[X[1500:, 1] > 0].mean() > 1.2 * (high - low)[X[1500:, 1] < 0].mean()
    with pytest.raises(ValueError, match="too few validation rows"):
        model.predict_interval(X, 0.9999)


@pytest.mark.slow
def test_the_regressor_finds_two_columns_among_twenty():
    X = np.random.default_rng(0).normal(size=(1200, 20))
    y = X[:, 0] * X[:, 1]
    model = MetricRegressor().fit(X[:800], y[:800])
    assert model.score(X[800:], y[800:]) > 0.8
    assert model.feature_importances_[:2].sum() > 0.8


@pytest.mark.filterwarnings("ignore:There are few rows")
@pytest.mark.parametrize("metric", ["auto", GMML()], ids=str)
@pytest.mark.parametrize("shape", [(60, 200), (100, 80)])
def test_ordinary_rows_are_not_novel_under_a_metric_that_overfits(metric, shape):
    rng, (n_rows, width) = np.random.default_rng(0), shape
    y = np.arange(n_rows + 300) % 3
    X = rng.normal(size=(len(y), width)) + rng.normal(0, 0.3, (3, width))[y]
    model = MetricClassifier(metric).fit(X[:n_rows], y[:n_rows])
    assert 0.1 < model.novelty(X[n_rows:]).mean() < 0.9
