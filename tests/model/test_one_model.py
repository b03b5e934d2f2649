"""The command, `geomml.fit` and the estimators are one model, which is a weighted list of members."""

import subprocess
import sys
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import geomml
from geomml import MetricClassifier, MetricNeighbors, MetricRegressor
from geomml._model.validation.weights import member_weights
from geomml._neighbors.exact import ExactSearch
from tests.support import order_table, plant_table, run, thresholds

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(
    "method", ["auto", "euclidean", "manhattan", "gmml", "local-gmml", "lfda", "kernel-gmml", "boosted-gmml"]
)
@pytest.mark.parametrize(("kind", "label"), [(MetricClassifier, "kind"), (MetricRegressor, "height")])
def test_every_way_to_fit_gives_the_same_answers(plants, method, kind, label):
    run(f"fit plants.csv --label {label} --method {method} -o m")
    X, y, new = plants.drop(columns=label), plants[label], plant_table(30, seed=1).drop(columns=label)
    models = [
        geomml.load("m"),
        geomml.fit("plants.csv", label, method=method),
        geomml.fit(X, y, method=method),
        kind(method).fit("plants.csv", label),
        clone(geomml.load("m")).fit(plants, label),
    ]
    ask = "predict_proba" if kind is MetricClassifier else "predict"
    expected = getattr(kind(method).fit(X, y), ask)(new)
    for model in models:
        assert type(model) is kind
        assert_allclose(getattr(model, ask)(new), expected, rtol=1e-9)


@pytest.mark.slow
def test_the_score_that_a_comparison_picks_does_not_reach_its_model():
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.15
    X = rng.normal(size=(400, 2)) + y[:, None]
    by_default, asked = (geomml.compare(X, y, "auto", scoring=each, folds=2) for each in (None, "balanced_accuracy"))
    assert by_default.to_dict()["settings"]["scoring"] == "balanced_accuracy"
    plain = MetricClassifier().fit(X, y)
    assert_array_equal(by_default.fit_model().predict(X), plain.classes_[plain.predict_proba(X).argmax(axis=1)])
    assert asked.fit_model().predict(X).sum() > 2 * plain.predict(X).sum()


def test_a_table_without_a_label_gets_a_model_that_can_be_cloned(plants):
    model = geomml.fit("plants.csv", ignore=["kind"], weights={"soil": 3})
    assert type(model) is MetricNeighbors and not hasattr(model, "predict")
    assert clone(model).fit("plants.csv").neighbors(plants).equals(model.neighbors(plants))


@pytest.mark.parametrize("fit", [geomml.fit, MetricClassifier().fit], ids=["geomml.fit", "estimator"])
def test_both_doors_warn_of_an_amount_in_another_unit(fit):
    table = plant_table(300)
    model = fit(X := table.drop(columns="kind"), table["kind"])
    with pytest.warns(UserWarning) as caught:
        model.predict(X.assign(height=100 * X["height"]))
    told = " ".join(str(each.message) for each in caught)
    assert "unlike all training rows" in told and "'height'" in told


@pytest.mark.parametrize("n_rows", [300, 2500])
@pytest.mark.slow
def test_an_interval_far_beyond_the_training_range_comes_with_a_warning(n_rows):
    X = np.random.default_rng(0).random((n_rows, 2))
    model = MetricRegressor().fit(X, 10 * X[:, 0] + (X[:, 1] > 0.5))
    with pytest.warns(UserWarning, match="unlike all training rows"):
        model.predict_interval([[1.8, 0.4]])


def test_a_new_row_that_equals_a_training_row_is_still_new():
    table = order_table(400)
    model = MetricClassifier("boosted-gmml").fit(X := table.drop(columns="late"), table["late"])
    assert_allclose(model.predict_proba(X), model.predict_proba(X.assign(weight=X["weight"] + 1e-11)), atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_no_weights_on_a_fine_grid_beat_the_members_weights(seed):
    rng = np.random.default_rng(seed)
    rows = SimpleNamespace(outcomes=rng.normal(size=(60, 2)), weights=rng.dirichlet(np.ones(60)))
    shared = rng.normal(size=(60, 2))
    answers = np.array([rows.outcomes + size * shared + rng.normal(0, 0.5, (60, 2)) for size in rng.random(3) * 2])

    def error(weights):
        return rows.weights @ ((np.tensordot(weights, answers, 1) - rows.outcomes) ** 2).sum(axis=1)

    weights = member_weights(rows.outcomes, rows.weights, answers, [0, 0, 0], alike := np.full(3, 1 / 3), 0)
    grid = [(a, b, 1 - a - b) for a, b in product(np.linspace(0, 1, 41), repeat=2) if a + b <= 1]
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
    assert error(weights) <= min(map(error, grid)) + 1e-12
    pruned = member_weights(rows.outcomes, rows.weights, answers, [0.4] * 3, alike, 0)
    assert all(each == 0 or each >= 0.4 for each in pruned)
    assert_allclose(member_weights(rows.outcomes, rows.weights, answers, [0] * 3, alike, 1e6), alike, atol=1e-4)


def test_members_are_named_with_weights_that_add_up_to_one():
    assert MetricClassifier("gmml").fit(*geomml.datasets.load("iris")).members_ == {"gmml": 1.0}
    members = MetricRegressor().fit(*thresholds(900)).members_
    assert "boosted-gmml" in members and sum(members.values()) == pytest.approx(1)


@pytest.mark.parametrize("method", ["local-gmml", "boosted-gmml"])
def test_intervals_and_novelty_share_the_predictions_search(folder, monkeypatch, method):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
    geomml.save(model := MetricRegressor(method).fit(table, (table["a"] > 0) + table["b"]), "m")
    table[:37].to_csv("new.csv", index=False)
    searches, nearest = [], ExactSearch.nearest

    def counted(self, queries, *rest):
        searches.extend([self] * (len(self.rows) == 300 and len(queries) == 37))
        return nearest(self, queries, *rest)

    monkeypatch.setattr(ExactSearch, "nearest", counted)
    run("predict m new.csv --interval 0.9 --novelty")
    assert 1 <= len(searches) == len(set(map(id, searches))) <= len(model.members_)


def test_the_stored_points_give_an_index_the_models_nearest_cases(folder):
    table = order_table(400)
    geomml.save(model := MetricClassifier("boosted-gmml").fit(table[:350], "late"), "m")
    run("export m --points -o points.csv")
    new, points = table[350:].drop(columns="late"), pd.read_csv("points.csv", index_col="id")
    assert_allclose(points, model.points().drop("id").to_numpy())
    distances = np.linalg.norm(model.transform(new)[:, None] - points.to_numpy(), axis=2)
    assert distances.argsort(axis=1)[:, :5].tolist() == model.kneighbors(new)[1].tolist()
    shown = model.neighbors(new, k=1)
    assert_allclose(distances[np.arange(50), points.index.get_indexer(shown["neighbor_1"])], shown["distance_1"])


def test_a_message_names_an_option_as_its_caller_spelled_it(plants):
    geomml.save(model := geomml.fit(plants, "kind"), "m")
    with pytest.raises(ValueError, match="same=") as caught:
        model.explain(plants[:1], same="nope")
    assert "--" not in str(caught.value)
    assert "--same" in run("explain m plants.csv --same nope", status=1).stderr


@pytest.mark.slow
def test_arrays_load_neither_the_readers_libraries_nor_old_modules():
    code = (
        "import sys, geomml; X, y = geomml.datasets.load('iris'); geomml.MetricClassifier().fit(X, y).predict(X);"
        "print([each for each in ('polars', 'click', 'geomml._predictor', 'geomml._estimators') if each in "
        "sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize("fit", [geomml.fit, MetricRegressor().fit], ids=["geomml.fit", "estimator"])
@pytest.mark.parametrize("names", [[2021, 2022, 2023], list("abc")], ids=str)
def test_columns_of_numbers_are_never_matched_by_position_in_silence(fit, names):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=names)
    model, turned = fit(X, 5 * X[names[0]]), X[names[::-1]]
    assert_array_equal(model.neighbors(turned.assign(more=1))["neighbor_1"], range(80))
    if fit is geomml.fit or names[0] == 2021:
        assert_allclose(model.predict(turned), model.predict(X))
    else:
        with pytest.raises(ValueError, match="same order"):
            model.predict(turned)


def test_what_a_model_cannot_do_is_refused(plants):
    plain = MetricClassifier(rule="plain", n_neighbors=3)
    with pytest.raises(ValueError, match="takes no weights"):
        plain.fit(plants, "kind", np.arange(90) % 2)
    with pytest.raises(ValueError, match="Use neighbors"):
        plain.fit(plants, "kind").kneighbors()
    with pytest.raises(ValueError, match="no rows"):
        MetricClassifier(metric_only=True).fit(plants, "kind").points()
    with pytest.raises(ValueError, match="have no label"):
        MetricRegressor().fit_transform(plants, "width")
    with pytest.raises(TypeError, match="no argument 'colour'"):
        geomml.fit(plants, "kind", colour="red")


def test_a_failed_import_loads_nothing_for_old_pickles():
    """Without a compiler, the import of the kernels fails while the rest of the package is half loaded."""
    code = (
        "import sys, geomml, importlib.util; before = set(sys.modules);"
        "print(importlib.util.find_spec('geomml._absent'), set(sys.modules) - before)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "None set()\n"
