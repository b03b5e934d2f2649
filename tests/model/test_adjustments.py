"""The valuer's grid, the account, and the importances."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.decomposition import PCA

import geomml
from geomml._model.rules.cells import ROUGH, SMOOTH, KernelCell
from tests.model.models import fitted
from tests.support import order_table

SETTINGS = {
    "kernel": {"metric": "local-gmml", "rule": "kernel"},
    "vote": {"metric": "local-gmml", "rule": "vote"},
    "adjusted": {"rule": "adjusted"},
    "trees and a vote": {"metric": "boosted-gmml", "rule": "vote"},
    "manhattan": {"metric": "manhattan"},
    "foreign": {"metric": PCA(6)},
}
each_rule = pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)


def homes(n=700, seed=0):
    """The price is a sum of known parts. A pool is rare and dear, and `noise` counts for nothing."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"area": rng.uniform(50, 150, n), "town": rng.choice(list("ABC"), n), "noise": rng.normal(size=n)})
    X["pool"] = 1.0 * (rng.random(n) < 0.03)
    return X, 2 * X["area"] + X["town"].map({"A": 0, "B": 40, "C": 80}) + 60 * X["pool"] + rng.normal(0, 3, n)


def total_of(entry):
    return entry["account"]["base"] + sum(entry["account"]["columns"].values()) + entry["account"]["cases"]


@each_rule
@pytest.mark.slow
def test_amounts_are_those_of_the_true_price(settings):
    (X, y), new = homes(), homes(15, seed=1)[0].assign(pool=0.0)
    model, errors = geomml.MetricRegressor(**settings).fit(X, y), []
    for entry in model.explain(new):
        own, account = entry["values"], entry["account"]
        assert total_of(entry) == pytest.approx(entry["prediction"])
        assert account["base"] == pytest.approx(y.mean(), abs=3)
        truth = {"area": 2 * (own["area"] - 100), "town": 40 * ("ABC".index(own["town"]) - 1), "noise": 0, "pool": -2}
        errors.append([account["columns"][name] - amount for name, amount in truth.items()] + [account["cases"]])
        for case in entry["cases"]:
            assert case["adjusted"] == pytest.approx(case["label"] + sum(case["adjustments"].values()))
            assert case["adjusted"] == pytest.approx(entry["prediction"], abs=25)
            assert all(case["adjustments"][name] == 0 for name in own if own[name] == case["values"][name])
    assert np.abs(errors).mean(axis=0).max() < 7
    assert model.feature_importances_[2] < 0.02 < 0.2 < model.feature_importances_[1] < model.feature_importances_[0]


@pytest.mark.parametrize("name", ["kernel", "adjusted"])
def test_far_cases_are_adjusted_by_the_true_amount(name):
    X, y = homes()
    row = {"area": 100, "town": "B", "noise": 0, "pool": 0}
    cases = geomml.MetricRegressor(**SETTINGS[name]).fit(X, y).explain(row, k=300)[0]["cases"][::10]
    found, truth = zip(
        *((each["adjustments"]["area"], 2 * (100 - each["values"]["area"])) for each in cases), strict=True
    )
    assert np.std(truth) > 20
    np.testing.assert_allclose(found, truth, atol=10)


@pytest.mark.parametrize("name", ["kernel", "adjusted"])
def test_a_case_s_own_luck_is_not_adjusted_away(name):
    X, y = homes()
    y[0] += 50
    (entry,) = geomml.MetricRegressor(**SETTINGS[name]).fit(X, y).explain(X[:1].assign(area=X["area"][0] + 0.5), k=20)
    (lucky,) = (case for case in entry["cases"] if case["id"] == 0)
    assert lucky["adjusted"] == pytest.approx(y[0] + 1, abs=6)


@pytest.mark.parametrize("shape", [ROUGH, SMOOTH])
def test_slopes_and_left_out_solves_are_exact(shape):
    rng = np.random.default_rng(0)
    X = rng.integers(5, size=(80, 4)).astype(float)
    store = geomml.MetricRegressor("euclidean", ranks=False).fit(X, X[:, 0] ** 2)._model.predictor.stores[0]
    cell, (starts, ends) = KernelCell(store, np.arange(len(store.rows.live)), 3.0), rng.integers(5, size=(2, 30, 4))
    coefficients = cell.coefficients(shape, 0.1)[:, 0]
    changes = (cell.kernel(ends, shape) - cell.kernel(starts, shape)) @ coefficients
    np.testing.assert_allclose(
        (cell.slopes(starts, ends, coefficients, shape) * (ends - starts)).sum(1), changes, atol=1e-6
    )
    gram = (cell.kernel(store.points, shape) + np.diag(0.1 / store.rows.masses))[1:, 1:]
    left_out, unchanged = cell.without_each(coefficients, np.array([0, -1]), shape, 0.1)
    np.testing.assert_allclose(
        left_out, [0, *np.linalg.solve(gram, (store.rows.outcomes - cell.mean)[1:, 0])], atol=0.01
    )
    np.testing.assert_array_equal(unchanged, coefficients)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", ["kernel", "vote", "adjusted"])
def test_a_class_s_account_is_in_log_odds(name, n_classes):
    X, y = homes()
    labels = pd.qcut(y + np.random.default_rng(1).normal(0, 25, len(y)), n_classes, list("lmh")[-n_classes:]).astype(
        str
    )
    model = geomml.MetricClassifier(**SETTINGS[name]).fit(X, labels)
    new = pd.DataFrame({"area": [55, 145, 100], "town": ["A", "C", "B"], "noise": 0.0, "pool": 0.0})
    entries = model.explain(new)
    np.testing.assert_allclose(list(map(total_of, entries)), logit(model.predict_proba(new).max(axis=1)))
    for columns in (entry["account"]["columns"] for entry in entries[:2]):
        assert columns["area"] > columns["town"] > abs(columns["noise"])
    for case in entries[2]["cases"]:
        assert case["adjusted"] == pytest.approx(
            (case["label"] == entries[2]["prediction"]) + sum(case["adjustments"].values())
        )


def test_a_unanimous_vote_has_a_finite_account():
    X = np.arange(40.0)[:, None]
    (entry,) = fitted(X, X[:, 0] > 20, "euclidean", k=3).explain(X[:1])
    assert (entry["chance"], total_of(entry)) == (1, pytest.approx(np.log(3.5 / 0.5)))


@pytest.mark.filterwarnings("ignore:(Set aside|Filled in)")
@pytest.mark.parametrize("metric", ["local-gmml", "kernel-gmml", "boosted-gmml"])
@pytest.mark.slow
def test_every_kind_of_column_is_explained_by_its_own_name(metric):
    orders = order_table()
    X = orders.drop(columns="late").assign(vector=list(np.random.default_rng(0).normal(size=(len(orders), 3))))
    entries = geomml.MetricClassifier(metric).fit(X[:800], orders["late"][:800]).explain(X[795:810])
    assert json.loads(json.dumps(entries, allow_nan=False)) == entries
    assert entries[0]["cases"][0]["id"] == "o0795"
    assert set(entries[0]["account"]["columns"]) == set(entries[9]["cases"][0]["adjustments"]) == set(X) - {"id"}
    assert [next(iter(entry["account"]["columns"])) for entry in entries].count("note") > 7


def test_it_displays_as_tables_and_keeps_text_as_text():
    X, y = homes(100)
    entries = (
        geomml.MetricRegressor().fit(X.replace("A", "<i>$A$"), y).explain(X.replace("A", "<i>$A$")[:12], show="noise")
    )
    page = entries._repr_html_()
    assert (page.count("<table>"), "<i>" in page, "&lt;i&gt;" in page, "first 10 of 12" in page) == (
        20,
        False,
        True,
        True,
    )
    lines = str(entries).splitlines()
    assert lines[[line.split()[:1] for line in lines].index(["label"]) + 1].startswith("noise")
    assert str(pickle.loads(pickle.dumps(entries))) == str(entries)
