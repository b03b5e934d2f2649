"""scikit-learn's checks, and the inputs that break metric learners, against both predictors."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.utils import estimator_checks

import geomml
from geomml import GMML, LMNN, MetricClassifier, MetricRegressor
from tests.estimators.test_hard_inputs import AWKWARD
from tests.support import allocating_under

IRIS, SPECIES = load_iris(return_X_y=True)
each_predictor = pytest.mark.parametrize("kind", [MetricClassifier, MetricRegressor])


def answers(model, X):
    return model.predict_proba(X) if isinstance(model, MetricClassifier) else model.predict(X)


@estimator_checks.parametrize_with_checks([MetricClassifier(), MetricRegressor(), geomml.MetricNeighbors()])
@pytest.mark.slow
def test_estimator_checks(estimator, check):
    check(estimator)


@each_predictor
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
    ],
)
def test_checks_that_scikit_learn_does_not_run_itself(kind, check):
    check(kind.__name__, kind())


@each_predictor
@pytest.mark.parametrize("case", [*AWKWARD, "constant", "four rows", "two points"])
def test_awkward_tables_work(kind, case):
    X, y = {
        **AWKWARD,
        "constant": (np.c_[IRIS, np.full(150, 0.1)], SPECIES),
        "four rows": (IRIS[[0, 1, 60, 61]], SPECIES[[0, 1, 60, 61]]),
        "two points": (IRIS[np.arange(12) % 2], np.arange(12) // 2 % 2),
    }[case]
    model = kind().fit(X, y)
    assert all(np.isfinite(each).all() for each in (answers(model, X), model.novelty(X), model.transform(X)))
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.score(X, y) >= (-0.01 if case in ("one column of noise", "two points") else 0.7)


@each_predictor
def test_a_constant_column_gets_no_weight_when_it_varies_later(kind):
    model = kind().fit(np.c_[IRIS, np.ones(150)], SPECIES)
    with pytest.warns(UserWarning, match="149 rows are unlike|differ plainly"):
        np.testing.assert_array_equal(*(answers(model, np.c_[IRIS, last]) for last in (np.ones(150), np.arange(150))))


@each_predictor
@pytest.mark.parametrize("change", [lambda X: X * [0.01, 1000, 1, 1e-100], lambda X: X + 1e8, np.float32, pd.DataFrame])
def test_units_types_and_row_order_change_nothing(kind, change):
    X, order = np.rint(IRIS * 10), np.random.default_rng(0).permutation(150)
    found = answers(kind().fit(change(X[order]), SPECIES[order]), change(X))
    np.testing.assert_allclose(found, answers(kind().fit(X, SPECIES), X), atol=2e-3)


@pytest.mark.parametrize("names", [["b", "a"], [False, True], [1, -1], [1, "1"]])
def test_labels_come_back_as_given(names):
    X, y = IRIS[50:], SPECIES[50:] - 1
    found = MetricClassifier().fit(X, [names[code] for code in y]).predict(X)
    assert found.tolist() == [names[code] for code in MetricClassifier().fit(X, y).predict(X)]


@each_predictor
@pytest.mark.parametrize("shape", [(40, 2500), (9000, 6)])
@pytest.mark.slow
def test_memory_is_linear(kind, shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape).astype(np.float32), rng.integers(2, size=shape[0])
    with allocating_under(200 if shape[0] > 40 else 40):  # n by n in float32 takes 324 MB, and d by d 50 MB
        assert np.isfinite(answers(kind().fit(X, y), X[:500])).all()


@each_predictor
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine", GMML(), LMNN(), PCA(2)], ids=str)
def test_every_kind_of_metric(kind, metric):
    model = kind(metric).fit(IRIS[::2], SPECIES[::2])
    assert model.score(IRIS[1::2], SPECIES[1::2]) > 0.8
    assert not hasattr(metric, "n_features_in_")
    np.testing.assert_array_equal(answers(pickle.loads(pickle.dumps(model)), IRIS), answers(model, IRIS))


@each_predictor
@pytest.mark.parametrize("rule", ["vote", "kernel"])
def test_a_saved_predictor_comes_back_whole(kind, rule, folder):
    model = kind(GMML(), rule=rule).fit(IRIS[:100], SPECIES[:100])
    geomml.save(model, "m")
    loaded = geomml.load("m")
    assert (repr(loaded), loaded.rule_) == (repr(model), rule)
    np.testing.assert_array_equal(loaded.metric_.components_, model.metric_.components_)
    np.testing.assert_array_equal(*(answers(each.add(IRIS[100:], SPECIES[100:]), IRIS) for each in (loaded, model)))


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": "mahalanobis"},
        {"metric": GMML},
        {"rule": "best"},
        {"rule": "kernel", "metric": "chebyshev"},
        {"n_neighbors": 0},
        {"ranks": "yes"},
        {"class_weight": "even"},
        {"class_weight": {"setosa": 2}},
        {"class_weight": {0: -1}},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named_and_leaves_nothing(settings):
    model = MetricClassifier().fit(IRIS, SPECIES).set_params(**settings)
    with pytest.raises(ValueError, match=next(iter(settings))):
        model.fit(IRIS, SPECIES)
    assert vars(model).keys() == model.get_params(deep=False).keys()


@pytest.mark.parametrize(
    ("y", "message"), [(np.zeros(150), "1 class"), (np.arange(150), "of its own"), (IRIS[:, 0], "MetricRegressor")]
)
def test_unusable_labels(y, message):
    with pytest.raises(ValueError, match=message):
        MetricClassifier().fit(IRIS, y)


@each_predictor
@pytest.mark.parametrize(("value", "message"), [(np.inf, "infinity"), (1e200, "too large")])
def test_a_bad_column_is_named(kind, value, message):
    bad = IRIS.copy()
    bad[7, 2] = value
    for call in (lambda: kind().fit(bad, SPECIES), lambda: kind().fit(IRIS, SPECIES).predict(bad)):
        with pytest.raises(ValueError, match=rf"{message}.* column 2"):
            call()
