"""The predictors under the boosted metric: when it is chosen, its rules, and all that a model must still do."""

import pickle
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.special import expit

import geomml
from geomml import BoostedGMML, LocalGMML, MetricClassifier, MetricRegressor
from geomml._model.members import selection
from geomml._model.store import Queries
from tests.storage.models import manifest_of
from tests.support import thresholds

X, VALUES = thresholds(1500)
LABELS = {"values": VALUES, "two": 1 * (VALUES > 1), "three": np.digitize(VALUES, [0, 2])}
each_target = pytest.mark.parametrize("target", LABELS)


def kind_for(target):
    return MetricRegressor if target == "values" else MetricClassifier


def answers(model, rows):
    return model.predict_proba(rows) if isinstance(model, MetricClassifier) else model.predict(rows)


@cache
def _pickled(target, rule):
    with pytest.MonkeyPatch.context() as patch:
        if rule == "blend":
            patch.setattr(selection, "member_weights", lambda *_: np.array([0.6, 0.4]))
        model = kind_for(target)("boosted-gmml", rule=rule.replace("blend", "auto"))
        return pickle.dumps(model.fit(X[:700], LABELS[target][:700]))


def fitted(target, rule="adjusted"):
    return pickle.loads(_pickled(target, rule))


@each_target
@pytest.mark.slow
def test_auto_takes_trees_for_thresholds(target):
    y = LABELS[target]
    auto, linear = (kind_for(target)(metric).fit(X[:900], y[:900]) for metric in ("auto", "local-gmml"))
    assert (auto.rule_ in ("adjusted", "blend"), linear.rule_ in ("vote", "kernel")) == (True, True)
    assert auto.score(X[900:], y[900:]) > linear.score(X[900:], y[900:]) + 0.04
    assert isinstance(auto.metric_, LocalGMML) if "local-gmml" in auto.members_ else auto.metric_ == "boosted-gmml"
    assert (next(iter(auto.members_)) == "boosted-gmml", sum(auto.members_.values())) == (True, pytest.approx(1))
    assert auto.feature_importances_[:4].sum() > 0.9


@pytest.mark.parametrize("settings", [{"rule": "kernel"}, {"n_neighbors": 7}, {"ranks": False}], ids=str)
def test_a_setting_of_the_linear_route_keeps_to_it(settings):
    assert MetricRegressor(**settings).fit(X[:600], VALUES[:600]).transform(X).shape == X.shape


def test_adjusted_cases_need_trees():
    with pytest.raises(ValueError, match="boosted-gmml"):
        MetricRegressor("local-gmml", rule="adjusted").fit(X, VALUES)
    with pytest.warns(UserWarning, match="Adjusted cases need"):
        assert MetricRegressor(rule="adjusted").fit(X[:30], VALUES[:30]).rule_ == "kernel"


def test_a_boosted_learner_is_the_boosted_metric():
    model = MetricRegressor(BoostedGMML(), rule="adjusted").fit(X[:700], VALUES[:700])
    np.testing.assert_array_equal(model.predict(X), fitted("values").predict(X))
    assert MetricRegressor(BoostedGMML(n_components=3)).fit(X[:200], VALUES[:200]).transform(X).shape == (1500, 3)


@pytest.mark.parametrize("target", ["values", "two"])
def test_adjusted_cases_against_a_loop(target):
    model = fitted(target)._model
    rule, store = replace(model.members[0].rule, step_size=0.7), model.predictor.stores[0]
    queries = fitted(target).transform(X[700:720])
    link = expit if target == "two" else np.asarray
    own = link(rule.base + rule.unit * store.points[store.rows.point_of_row, 0])
    curvatures = own * (1 - own) if target == "two" else np.ones(700)
    for query, found in zip(queries, rule.scores(Queries(store, queries))[:, -1], strict=True):
        distances = np.linalg.norm(store.points[store.rows.point_of_row] - query, axis=1)
        weights = np.exp(-distances / rule.bandwidth) * (distances <= np.sort(distances)[rule.n_cases - 1])
        step = weights @ (LABELS[target][:700] - own) / (rule.ridge + weights @ curvatures)
        assert found == pytest.approx(link(rule.base + rule.unit * query[0] + 0.7 * step))


@each_target
@pytest.mark.parametrize("rule", ["adjusted", "blend", "vote", "kernel"])
@pytest.mark.slow
def test_a_model_is_saved_whole_and_takes_rows(target, rule, folder):
    model, y = fitted(target, rule), LABELS[target]
    geomml.save(model, "m")
    loaded = geomml.load("m")
    assert (loaded.rule_, model.score(X[700:], y[700:]) > 0.8) == (rule, True)
    np.testing.assert_array_equal(*(answers(each.add(X[700:800], y[700:800]), X) for each in (loaded, model)))
    np.testing.assert_allclose(answers(model, X[900:901]), answers(model, X)[900:901], rtol=1e-6)
    distances, found = model.kneighbors(X[700:710], 1)
    assert (found[:, 0].tolist(), distances.max() < 1e-9) == (list(range(700, 710)), True)
    assert model.novelty(X[:1] + 100) == 1 > model.novelty(X[800:]).mean() + 0.3


@pytest.mark.parametrize("target", ["two", "three"])
@pytest.mark.parametrize("rule", ["adjusted", "blend"])
@pytest.mark.parametrize("name", [-1, 9])
@pytest.mark.filterwarnings("ignore:(These rows differ|.*unlike all)")
def test_a_new_class_is_predicted_near_its_rows_alone(target, rule, name):
    model, others = fitted(target, rule), X[1400] + 5 + np.random.default_rng(0).normal(0, 0.1, (30, 8))
    before = model.predict(X[700:])
    model.add(others[:5], [name] * 5)
    assert np.mean(model.predict(others[5:]) == name) > 0.9
    assert np.mean(model.predict(X[700:]) == before) > 0.98
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e100), (0, 1e-100)])
def test_the_unit_of_the_target_changes_nothing(offset, scale):
    model = MetricRegressor(rule="adjusted").fit(X[:700], offset + scale * VALUES[:700])
    np.testing.assert_allclose((model.predict(X) - offset) / scale, fitted("values").predict(X), atol=0.05)


@pytest.mark.slow
def test_without_lightgbm_auto_says_so_and_a_saved_model_answers(folder):
    geomml.save(fitted("values"), "m")
    np.savez("rows", X=X, y=VALUES)
    script = """
import sys; sys.modules["lightgbm"] = None
import geomml, numpy as np
X, y = np.load("rows.npz").values()
print(geomml.load("m").predict(X[-1:])[0], next(iter(geomml.MetricRegressor().fit(X, y).members_)))
geomml.BoostedGMML("continuous").fit(X, y)"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    value, first = result.stdout.split()
    assert (float(value), first) == (pytest.approx(fitted("values").predict(X[-1:])[0]), "local-gmml")
    assert "The members without trees are used instead" in result.stderr
    assert "Install lightgbm" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("part", range(5))
def test_a_file_whose_trees_disagree_is_refused(part, folder):
    geomml.save(fitted("values"), "m")
    manifest, arrays = manifest_of("m")
    name = manifest["estimator"]["model"]["fitted_predictor"]["members"][0]["space"]["stages"][0]["splits"]["items"][
        part
    ]["name"]
    with open("m", "wb") as file:
        np.savez(file, **arrays | {name: arrays[name] + 999 if part in (1, 3) else arrays[name][1:]})
    with pytest.raises(ValueError, match="damaged"):
        geomml.load("m")
