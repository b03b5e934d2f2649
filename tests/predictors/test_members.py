"""How the default method weighs its members, and what a model of all five must still do."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import geomml
from geomml import MetricClassifier, MetricRegressor
from geomml._api.methods import fit_settings
from geomml._model.members import selection
from geomml._model.members.ramps import Ramps
from geomml._model.training import Training
from tests.support import thresholds

X, VALUES = thresholds(900)
LABELS = {"values": VALUES, "two": 1 * (VALUES > 1), "three": np.digitize(VALUES, [0, 2])}
NAMES = ["boosted-gmml", "local-gmml", "kernel-gmml", "random-trees", "additive"]
each_target = pytest.mark.parametrize("target", LABELS)


@cache
def _pickled(target):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "member_weights", lambda *_: np.full(5, 0.2))
        model = MetricRegressor() if target == "values" else MetricClassifier()
        return pickle.dumps(model.fit(X[:600], LABELS[target][:600]))


def with_all_members(target):
    return pickle.loads(_pickled(target))


def answers(model, rows=X[600:]):
    return getattr(model, "predict_proba", model.predict)(rows)


@each_target
@pytest.mark.slow
def test_all_members_are_saved_and_take_and_lose_rows(target, folder):
    model, y = with_all_members(target), LABELS[target]
    expected, before = answers(model), model.score(X[600:], y[600:])
    assert (list(model.members_), before > 0.7) == (NAMES, True)
    geomml.save(model, "m")
    assert_allclose(answers(geomml.load("m")), expected, atol=1e-12)
    assert_allclose(answers(model, X[700:701]), expected[100:101], atol=1e-6)
    assert model.add(X[600:], y[600:]).score(X[600:], y[600:]) > before
    assert_allclose(answers(model.remove(range(600, 900))), expected, atol=1e-3)


@each_target
@pytest.mark.slow
def test_an_explanation_gives_each_members_part(target):
    told = with_all_members(target).explain(X[600:620])
    assert all(f"{name} (weight 0.20)" in str(told) for name in NAMES)
    for entry in told:
        mean = sum(each["weight"] * each["answer"] for each in entry["members"].values())
        # Probabilities are calibrated once more after they are averaged.
        assert mean == (
            pytest.approx(entry["prediction"]) if target == "values" else pytest.approx(entry["chance"], abs=0.2)
        )


@pytest.mark.parametrize("target", ["two", "three"])
@pytest.mark.filterwarnings("ignore:(These rows differ|.*unlike all)")
def test_a_class_can_come_and_go(target):
    model, others = with_all_members(target), X[800] + 5 + np.random.default_rng(0).normal(0, 0.1, (30, 8))
    expected = answers(model)
    assert (model.add(others[:5], [9] * 5).predict(others[5:]) == 9).all()
    assert "additive" not in model.explain(others[5:6])[0]["members"]
    assert_allclose(answers(model.remove(range(600, 605))), expected, atol=1e-3)


def test_an_original_class_can_go():
    model, y = with_all_members("three"), LABELS["three"]
    model.remove(np.flatnonzero(y[:600] == 1))
    assert model.score(X[600:][y[600:] != 1], y[600:][y[600:] != 1]) > 0.95


@pytest.mark.parametrize("n_rows", [300, 900])
@pytest.mark.slow
def test_a_smooth_table_goes_to_the_kernels_and_still_shows_cases(n_rows):
    rows = np.random.default_rng(0).normal(size=(n_rows + 300, 4))
    y = np.sin(rows @ [1, 1, -1, 0.5])
    auto, linear = (MetricRegressor(each).fit(rows[300:], y[300:]) for each in ("auto", "local-gmml"))
    assert next(iter(auto.members_)) == "local-gmml"
    assert set(auto.members_) <= {"local-gmml", "kernel-gmml"}
    assert auto.score(rows[:300], y[:300]) > linear.score(rows[:300], y[:300]) - 0.002


def test_the_additive_member_finds_a_sum_of_bent_columns(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(800, 6))
    truth = np.abs(rows[:, 0]) + np.tanh(2 * rows[:, 1]) + rows[:, 2] / 2
    monkeypatch.setattr(selection, "_weighed", lambda answers: {next(iter(answers)): 0.02, [*answers][-1]: 0.98})
    model = MetricRegressor().fit(rows[:450], 50 + truth[:450])
    assert model.members_["additive"] > 0.9
    assert model.score(rows[450:], 50 + truth[450:]) > 0.93


def test_bent_columns_are_the_sums_of_their_ramps():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=200), rng.random(200) < 0.2, np.ones(200), rng.poisson(0.5, 200)])
    ramps = Ramps.of(rows, 100)
    slopes, starts = rng.normal(size=(2, len(ramps.owners))), rng.normal(size=(2, 4))
    copy, bend = ramps.stages(slopes, np.zeros((2, 4)), starts)
    expected = starts + (ramps.at(3 * rows)[:, None] * slopes) @ np.eye(4)[ramps.owners]
    assert_allclose(bend.apply(copy.apply(3 * rows)), expected.reshape(200, 8), atol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_rows_of_one_event_do_not_leak_through_their_encodings():
    """Each event has three rows, whose encodings hold each other's labels. A kernel can learn to read those back."""
    rng = np.random.default_rng(0)
    event, place, effect = np.repeat(np.arange(500), 3), rng.normal(size=(500, 2)), rng.normal(size=500)
    frame = pd.DataFrame({"kind": [f"e{each}" for each in event], "a": place[event, 0], "b": place[event, 1]})
    frame["c"] = rng.normal(size=1500)
    y, is_new = effect[event] + frame["c"] + rng.normal(size=1500), rng.random(1500) < 0.25
    auto, trees = (MetricRegressor(each).fit(frame[~is_new], y[~is_new]) for each in ("auto", "boosted-gmml"))
    lower, upper = auto.predict_interval(frame[is_new]).T
    assert auto.score(frame[is_new], y[is_new]) > trees.score(frame[is_new], y[is_new]) - 0.03
    assert np.mean((lower <= y[is_new]) & (y[is_new] <= upper)) > 0.85


def test_a_folds_encodings_do_not_change_with_its_labels():
    rng = np.random.default_rng(0)
    shop = rng.integers(120, size=900)
    frame, y = pd.DataFrame({"shop": [f"s{each}" for each in shop], "a": X[:, 0]}), rng.normal(size=120)[shop] + VALUES
    data = MetricRegressor()._training_data(frame, y, "regression", None, None)[0]
    training = Training(data, fit_settings(data.target, "auto"))
    out = training.held_out(for_weighing=True)[0]
    honest = training.without_labels_of(out).rows
    training = Training(data, fit_settings(data.target, "auto"))
    labels = training.cases.target.labels
    labels[out > 0] = rng.permutation(labels[out > 0])
    assert_allclose(training.without_labels_of(out).rows, honest, atol=1e-9)
    assert 0.5 < np.corrcoef(honest[:, -2], training.rows[:, -2])[0, 1] < 0.99
