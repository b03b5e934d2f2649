"""The command's model under the boosted metric: exports, explanations, and what it refuses."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import geomml
from tests.model.models import COLUMNS, NEW, PLANTS, fitted
from tests.model.test_export import each_runner
from tests.support import run, thresholds

pytestmark = pytest.mark.filterwarnings("ignore:(Filled in|Set aside)")


def steps(n_rows=400):
    X, values = thresholds(n_rows)
    return pd.DataFrame(X.round(2)).add_prefix("x"), values


MODELS = {
    "three classes": lambda: fitted(PLANTS[COLUMNS], PLANTS["kind"], "boosted-gmml"),
    "a plain vote": lambda: fitted(PLANTS[COLUMNS], PLANTS["kind"] == "fern", "boosted-gmml", k=3),
    "two outputs": lambda: fitted(PLANTS[COLUMNS], PLANTS["kind"], "boosted-gmml", n_components=2),
    "a transformer": lambda: geomml.BoostedGMML("continuous").fit(PLANTS[COLUMNS], PLANTS["height"] % 200),
    "a pipeline": lambda: make_pipeline(geomml.TableEncoder(), geomml.MetricClassifier("boosted-gmml")).fit(
        PLANTS[COLUMNS], PLANTS["kind"]
    ),
}


@each_runner
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_an_export_gives_what_transform_gives(runner, name, folder):
    model, rows = MODELS[name](), pd.concat([PLANTS, NEW])[COLUMNS]
    geomml.save(model, "m")
    np.testing.assert_allclose(runner(rows), model.transform(rows), atol=1e-9)


def test_explanations_name_the_columns_that_the_trees_use():
    X, values = steps()
    model = fitted(X[:300], values[:300], "boosted-gmml", "regression")
    entries = model.explain(X[299:330])
    assert [entry["prediction"] for entry in entries] == pytest.approx(model.predict(X[299:330]))
    assert {next(iter(entry["near"])) for entry in entries} <= {"x0", "x1", "x2", "x3"}
    assert {next(iter(entry["account"]["columns"])) for entry in entries} <= {"x0", "x1", "x2", "x3"}
    assert sum(list(model.describe()["importances"].values())[:4]) > 0.9


def test_an_estimator_saved_from_python_shows_its_cases_values(folder):
    X, values = steps()
    geomml.save(geomml.MetricRegressor("boosted-gmml").fit(X.to_numpy()[:300], values[:300]), "m")
    np.save("rows.npy", X[300:301])
    (entry,) = json.loads(run("explain m rows.npy --json").stdout)["rows"]
    for case in entry["cases"]:
        assert list(case["values"].values()) == pytest.approx(X.iloc[case["id"]].tolist())


@pytest.mark.slow
def test_fit_chooses_trees_but_not_for_a_model_without_rows(folder):
    X, values = steps()
    X.assign(y=values).to_csv("t.csv", index=False)
    comparison = geomml.compare(X, values, "gmml,boosted-gmml", folds=2, baselines=False)
    with pytest.warns(UserWarning, match="cannot be saved without its rows"):
        assert comparison.fit_model(metric_only=True).metric == "gmml"
    assert "split between" in run("fit t.csv --label y --method boosted-gmml --metric-only -o m", 1).stderr
    steps(900)[0].assign(y=steps(900)[1]).to_csv("t.csv", index=False)
    assert "auto (boosted-gmml" in run("fit t.csv --label y -o m").stderr
    assert "holds no training rows" in run("fit t.csv --label y --metric-only -o m").stderr


def test_many_classes_are_compared_without_trees():
    X = np.random.default_rng(0).normal(size=(120, 2))
    assert geomml.compare(X, np.arange(120) % 12, k=3, folds=2, baselines=False).methods[-1].name == "local-gmml"
