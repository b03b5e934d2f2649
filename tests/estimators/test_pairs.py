import pickle

import numpy as np
import pytest
from numpy.linalg import inv
from sklearn.base import clone
from sklearn.metrics import accuracy_score, fbeta_score, recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV

from benchmarks.exact import scaled_error
from geomml.pairs import PairGMML
from tests.support import PAIR_LEARNERS, allocating_under, assert_same_metric, blobs, index_pairs, textbook_geodesic

X, CLASSES = blobs(200, seed=3)
INDEX, SIGNS = index_pairs(CLASSES)
PAIRS = X[INDEX]
each_learner = pytest.mark.parametrize("kind", PAIR_LEARNERS)


def test_pair_gmml_is_the_formula_on_the_given_pairs():
    weights, v = np.random.default_rng(0).uniform(0.1, 2, len(SIGNS)), PAIRS[:, 0] - PAIRS[:, 1]
    outer = np.einsum("mi,mj->mij", v, v)
    S, D = (np.average(outer, 0, weights * (sign == SIGNS)) + 0.1 * np.eye(5) for sign in (1, -1))
    model = PairGMML(0.3, regularization=0.1, standardize=False).fit(PAIRS, SIGNS, weights)
    assert scaled_error(model.get_mahalanobis_matrix(), textbook_geodesic(inv(S), D, 0.3)) < 1e-10


@each_learner
def test_row_numbers_and_points_give_one_model(kind):
    by_points, by_index = kind().fit(PAIRS, SIGNS), kind().fit(INDEX, SIGNS, points=X)
    assert_same_metric(by_index, by_points, 1e-6)
    assert by_index.n_features_in_ == by_points.n_features_in_ == 5
    np.testing.assert_array_equal(by_index.predict(INDEX, points=X), by_points.predict(PAIRS))


@each_learner
def test_a_whole_weight_repeats_a_pair(kind):
    counts = np.random.default_rng(0).integers(0, 3, len(SIGNS))
    model = kind()
    model.set_params(
        **{name: value for name, value in [("bounds", (1, 20)), ("tol", 1e-12)] if name in model.get_params()}
    )
    repeated = clone(model).fit(PAIRS.repeat(counts, axis=0), SIGNS.repeat(counts))
    assert_same_metric(model.fit(PAIRS, SIGNS, counts), repeated, 1e-4)


@each_learner
@pytest.mark.parametrize("y", [SIGNS, (SIGNS + 1) // 2, SIGNS > 0])
def test_predictions_use_the_coding_of_y(kind, y):
    model = pickle.loads(pickle.dumps(kind().fit(PAIRS, y)))
    distances = np.linalg.norm(model.transform(PAIRS[:, 0]) - model.transform(PAIRS[:, 1]), axis=1)
    np.testing.assert_allclose(model.decision_function(PAIRS), -distances)
    np.testing.assert_array_equal(model.predict(PAIRS), np.where(distances <= model.threshold_, y[0], y[1]))
    assert model.predict(PAIRS).dtype == y.dtype
    assert model.score(PAIRS, y) == pytest.approx(roc_auc_score(SIGNS, -distances))
    assert model.score(PAIRS, y) > 0.8


def rates(y, predicted):
    return recall_score(y, predicted), recall_score(~y, ~predicted)


@pytest.mark.parametrize(
    ("settings", "merit"),
    [
        ({}, accuracy_score),
        ({"strategy": "f_beta", "beta": 2}, lambda y, p: fbeta_score(y, p, beta=2, zero_division=0)),
        ({"strategy": "max_tpr", "min_rate": 0.9}, lambda y, p: rates(y, p)[0] * (rates(y, p)[1] >= 0.9)),
        ({"strategy": "max_tnr", "min_rate": 0.9}, lambda y, p: rates(y, p)[1] * (rates(y, p)[0] >= 0.9)),
    ],
)
def test_calibration_finds_the_best_of_all_thresholds(settings, merit):
    y, pairs = SIGNS[:60] > 0, PAIRS[:60]
    model = PairGMML().fit(PAIRS, SIGNS > 0).calibrate_threshold(pairs, y, **settings)
    distances = model.pair_distance(pairs)
    assert merit(y, model.predict(pairs)) == pytest.approx(max(merit(y, distances <= cut) for cut in distances))


def test_grid_search_over_pairs():
    assert GridSearchCV(PairGMML(), {"t": [0.2, 0.8]}, cv=3, error_score="raise").fit(PAIRS, SIGNS).best_score_ > 0.8


@each_learner
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.slow
def test_a_million_index_pairs_are_never_laid_out(kind):
    points, classes = blobs(2000, 32, 2)
    rng = np.random.default_rng(0)
    index = np.cumsum(rng.integers(1, 2000, (1_000_000, 2)), axis=1) % 2000
    model = kind() if kind is PairGMML else kind(max_iter=2)
    with allocating_under(256):  # their differences alone take that much
        model.fit(index, classes[index[:, 0]] == classes[index[:, 1]], points=points)


@pytest.mark.parametrize(
    ("pairs", "y", "points", "message"),
    [
        (X, SIGNS, None, "pairs has shape"),
        (INDEX, SIGNS, None, "points=X"),
        (INDEX - 5, SIGNS, X, "row numbers from 0 to 199"),
        (INDEX + 0.5, SIGNS, X, "whole row numbers"),
        (PAIRS, SIGNS * 2, None, "y must be"),
        (PAIRS, SIGNS[1:], None, "each of 300 pairs"),
    ],
)
def test_bad_pairs(pairs, y, points, message):
    with pytest.raises(ValueError, match=message):
        PairGMML().fit(pairs, y, points=points)
