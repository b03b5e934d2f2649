"""The BoostedGMML transformer."""

import pickle

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.utils import estimator_checks

import geomml
from geomml import BoostedGMML, LocalGMML
from tests.estimators.test_hard_inputs import AWKWARD
from tests.support import order_table, thresholds


def agreement(points, y):
    """The share of rows whose nearest others have their label."""
    return np.mean(y[NearestNeighbors(n_neighbors=5).fit(points).kneighbors()[1]] == y[:, None])


@estimator_checks.parametrize_with_checks([BoostedGMML()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_checks_that_scikit_learn_does_not_run_itself(check):
    check("BoostedGMML", BoostedGMML())


@pytest.mark.parametrize("target", ["classes", "continuous"])
@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.slow
def test_awkward_tables_work(case, target):
    X, y = AWKWARD[case]
    model = BoostedGMML(target)
    assert all(np.isfinite(each).all() for each in (model.fit_transform(X, y), model.transform(X)))
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_it_finds_thresholds_that_a_linear_metric_cannot():
    X, values = thresholds(1600)
    y, scores = values > np.median(values), []
    for model in (LocalGMML(), BoostedGMML()):
        vote = KNeighborsClassifier(10).fit(model.fit_transform(X[:800], y[:800]), y[:800])
        scores.append(vote.score(model.transform(X[800:]), y[800:]))
    assert scores[1] > scores[0] + 0.04
    assert model.feature_importances_[4:].sum() < 0.05


def test_a_row_is_mapped_by_trees_that_did_not_see_it():
    X, values = thresholds(600)
    y, model = values + 3 * np.random.default_rng(1).normal(size=600), BoostedGMML("continuous")
    # The first output is the trend.
    unseen, seen = (
        np.corrcoef(each[:, 0], y - values)[0, 1] for each in (model.fit_transform(X, y), model.transform(X))
    )
    assert abs(unseen) < 0.1 < seen


def test_a_group_is_kept_from_the_trees_together():
    rng, groups = np.random.default_rng(0), np.arange(600) // 6
    X, y = rng.normal(size=(100, 5))[groups] + rng.normal(0, 0.01, (600, 5)), rng.normal(size=100)[groups]
    loose, grouped = (
        np.corrcoef(BoostedGMML("continuous").fit_transform(X, y, groups=given)[:, 0], y)[0, 1]
        for given in (None, groups)
    )
    assert loose > 0.9 > 0.5 > grouped


def test_a_weight_is_so_many_copies_in_any_order():
    (X, y), rng = thresholds(200), np.random.default_rng(0)
    weights = rng.integers(4, size=200)
    copies = rng.permutation(np.repeat(np.arange(200), weights))
    weighted, copied = BoostedGMML("continuous").fit(X, y, weights), BoostedGMML("continuous").fit(X[copies], y[copies])
    np.testing.assert_allclose(weighted.transform(X), copied.transform(X), atol=1e-9)


def test_many_classes_are_pooled_for_the_trees():
    X = np.random.default_rng(0).uniform(size=(600, 4))
    y = (X[:, 0] * 25).astype(int)
    points = BoostedGMML().fit_transform(X, y)
    assert points.shape[1] <= 10 + 10 * 4 + 4
    assert agreement(points, y) > agreement(X, y) + 0.2


@pytest.mark.filterwarnings("ignore:Set aside")
@pytest.mark.parametrize("n_components", [None, 3])
def test_a_raw_table_is_saved_and_pickled(n_components, folder):
    frame = order_table(300)
    X, y = frame.drop(columns="late"), frame["late"].to_numpy()
    model = BoostedGMML(n_components=n_components)
    assert agreement(model.fit_transform(X, y), y) > 0.7
    assert (len(model.feature_importances_), model.feature_importances_[0]) == (7, 0)
    assert model.transform(X).shape[1] == len(model.get_feature_names_out()) == (n_components or model._n_features_out)
    geomml.save(model, "m")
    for loaded in (geomml.load("m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(loaded.transform(X), model.transform(X))


@pytest.mark.parametrize("settings", [{"target": "auto"}, {"n_components": 0}, {"n_components": 99}], ids=str)
def test_a_bad_parameter_is_named_and_leaves_nothing(settings):
    model, (X, values) = BoostedGMML(**settings), thresholds(60)
    with pytest.raises(ValueError, match=next(iter(settings))):
        model.fit(X, values > 0)
    assert vars(model).keys() == model.get_params().keys()
