"""The ways in which a comparison can mislead, each on a generated table."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import geomml
from geomml._jobs.comparison import evaluation
from geomml._jobs.comparison.leaks import leak_warnings
from geomml._jobs.comparison.splits import splits_of
from tests.support import SHARED, blobs, needs_shared, run

pytestmark = pytest.mark.usefixtures("folder")
QUICK = "compare t.csv --label label --methods euclidean --folds 3 --json"


def write(X, y, name="t.csv", **columns):
    pd.DataFrame(X).add_prefix("x").assign(**columns, label=y).to_csv(name, index=False)


def summary(flags="--no-baselines"):
    return json.loads(run(f"{QUICK} {flags}").stdout)


def customers(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 10))
    return X, np.where(rng.random(n) < expit(1.5 * X[:, 0] - 2.7), "yes", "no")


@pytest.mark.slow
def test_a_rare_class_cannot_be_ignored():
    write(*customers(900))
    result = run(f"{QUICK} --save m")
    found, (new, truth) = json.loads(result.stdout), customers(2000, seed=1)
    assert (found["settings"]["scoring"], "imbalanced" in result.stderr) == ("balanced_accuracy", True)
    assert [(each["name"], each["score"] == 0.5) for each in found["baselines"]] == [
        ("constant", True),
        ("linear", False),
        ("boosting", False),
    ]
    assert found["classes"][1]["recall"] > 0.6
    saved = geomml.load("m")
    assert saved.predict(new).tolist() == saved.classes_[saved.predict_proba(new).argmax(axis=1)].tolist()
    run(f"{QUICK} --scoring balanced_accuracy --save m")
    assert recall_score(truth, geomml.load("m").predict(new), pos_label="yes") > 0.6
    assert summary("--no-baselines --scoring accuracy")["classes"][1]["recall"] < 0.35


@pytest.mark.parametrize("column", ["patient_id", "ward_code", None])
@pytest.mark.slow
def test_many_rows_of_one_patient(column):
    rng, patient = np.random.default_rng(0), np.arange(480) // 8
    X, y = rng.normal(size=(60, 8))[patient] + rng.normal(0, 0.1, (480, 8)), rng.choice(["ill", "well"], 60)[patient]
    write(X, y, **{column: rng.permutation(60)[patient] + 100} if column else {})
    leaky = summary()
    assert leaky["methods"][0]["accuracy"] > 0.95
    assert (f"--group {column}" if column else "near-copy") in leaky["warnings"][0]
    if column:
        cured = summary(f"--group {column}")
        assert cured["verdict"].startswith("Nothing clearly beats guessing")
        assert not any("--group" in text for text in cured["warnings"])


@pytest.mark.parametrize("n_series", [1, 6])
def test_random_walks_with_a_date(n_series):
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(n_series, 720 // n_series, 9)).cumsum(axis=1) + rng.normal(0, 30, (n_series, 1, 9)) * (
        np.arange(9) > 0
    )
    walks, days = walks.reshape(-1, 9), np.tile(pd.date_range("2020-01-01", periods=720 // n_series), n_series)
    order = rng.permutation(720)
    write(walks[order, 1:], np.sin(walks[order, 0] / 3) > 0, date=days[order])
    cured = summary()
    scores = {each["name"]: each["score"] for each in cured["situations"]}
    # The latest rows do tell something of the next ones, through the date.
    assert scores["shuffled"] > scores["later"] + 0.05
    assert cured["settings"]["split"] == "time"
    assert not any("--time" in text for text in cured["warnings"])


def test_dates_and_identifiers_that_tell_nothing_are_not_warned_of():
    X, y = blobs(400)
    rng = np.random.default_rng(0)
    write(X, y, date=pd.date_range("2020-01-01", periods=400), customer_id=rng.integers(60, size=400))
    assert summary("--no-baselines --scoring accuracy")["warnings"] == []


@needs_shared
def test_no_leak_is_seen_in_public_tables_that_lack_one():
    tables = {path.name.split(".")[0]: geomml.read_table(path, "label") for path in SHARED.glob("data/*.csv*")}
    warned = [
        name for name, t in tables.items() if leak_warnings(splits_of(t, np.arange(len(t.codes)), 5, 0, None, None))
    ]
    assert warned == ["vowel"]  # six frames of each utterance


def test_the_chosen_rule_ranks_noisy_labels_better_than_three_neighbours():
    auto, three = (
        geomml.compare(*customers(900), "local-gmml", k=k, folds=3, scoring="roc_auc", baselines=False)
        for k in ("auto", 3)
    )
    assert auto["local-gmml"].score > three["local-gmml"].score + 0.07
    assert (three["local-gmml"].k, three["local-gmml"].rule, three.to_dict()["settings"]["k"]) == (3, "vote", 3)


def test_regression_and_a_baseline_that_wins():
    X = np.random.default_rng(0).normal(size=(400, 8))
    y = 3.0 * (X[:, 0] > 0) * (X[:, 1] > 0.5) + 0.01 * X[:, 2]
    comparison = geomml.compare(X, y, ["chebyshev"], folds=2)
    peer = cross_val_score(HistGradientBoostingRegressor(), X, y, cv=KFold(2, shuffle=True, random_state=0))
    assert comparison["boosting"].score == pytest.approx(peer.mean(), abs=0.01)
    assert comparison.verdict.startswith("Gradient boosting wins")
    assert (comparison.to_dict()["settings"]["task"], comparison["chebyshev"].accuracy) == ("regression", None)
    assert "regression" in comparison.warnings[-1]


def test_any_splitter_and_the_users_own_estimators(wine):
    cv = ShuffleSplit(4, test_size=0.3, random_state=0)
    comparison = geomml.compare(*wine, [LogisticRegression(), ("mine", geomml.GMML(0.2))], cv=cv, baselines=False)
    peer = cross_val_score(make_pipeline(StandardScaler(), LogisticRegression()), *wine, cv=cv)
    assert comparison["LogisticRegression"].score == pytest.approx(peer.mean())
    assert comparison["mine"].score > 0.9
    with pytest.raises(ValueError, match="also trains on"):
        geomml.compare(*wine, cv=[(np.arange(100), np.arange(90, 120))])


def test_a_test_file_is_scored_as_the_saved_model_predicts_it():
    X, y = blobs(300)
    write(X[:200], y[:200])
    write(X[200:], y[200:], "held.csv")
    found = summary("--no-baselines --test held.csv --save m")
    assert found["methods"][0]["accuracy"] == np.mean(geomml.load("m").predict("held.csv").astype(int) == y[200:])
    assert "near-copy" in summary("--no-baselines --test t.csv")["warnings"][0]
    assert "would overwrite" in run(f"{QUICK} --test held.csv --save held.csv", 1).stderr


def test_a_factorisation_that_cannot_end_in_time_is_not_begun(monkeypatch, wine):
    monkeypatch.setattr(evaluation, "_svd_seconds", lambda size: 100.0)
    comparison = geomml.compare(*wine, ["gmml", "manhattan"], baselines=False)
    assert ("time budget" in comparison["gmml"].error, comparison["manhattan"].error) == (True, None)
