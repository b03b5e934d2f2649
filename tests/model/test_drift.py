import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import geomml
from geomml._cases.shifts import RowSample
from geomml._tables.features import Features
from tests.support import run

pytestmark = pytest.mark.filterwarnings("ignore:(Filled in|.*unseen in training|.*unlike all)")


def homes(n, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "noise": rng.normal(size=n),
            "area": rng.uniform(500, 1500, n),
            "pool": 1.0 * (rng.random(n) < 0.03),
            "town": rng.choice(list("ABC"), n),
            "agent": [f"agent {each}" for each in rng.integers(400, size=n)],
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(2000, size=n), "D"),
            "note": [
                " ".join(each) for each in rng.choice(["big", "old", "sunny", "quiet", "flat", "near", "park"], (n, 6))
            ],
        }
    )
    return frame.assign(price=0.2 * frame["area"] + 30 * (frame["town"] == "C") + rng.normal(0, 3, n))


TRAIN, NEW = homes(800, 0), homes(300, 1)
CHANGES = {
    "area": NEW["area"] * 0.0929,
    "pool": NEW["pool"].mask(NEW.index % 3 == 0),
    "town": NEW["town"].replace("A", "C"),
    "agent": NEW["agent"] + "x",
    "sold": NEW["sold"] + pd.Timedelta(days=900),
    "note": NEW["note"].str[::-1],
}


@pytest.fixture(scope="module")
def model():
    return geomml.MetricRegressor().fit(TRAIN.drop(columns="price"), TRAIN["price"])


@pytest.mark.parametrize("n", [1, 12, 60, 2000])
@pytest.mark.slow
def test_rows_like_the_training_rows_raise_no_alarm(model, n):
    for rows in [TRAIN[:n], *(homes(n, seed) for seed in range(1, 8))]:
        assert not model.drift(rows)["drifted"].any()
        model.predict(rows)


@pytest.mark.parametrize("name", CHANGES)
def test_only_the_changed_column_is_named(model, name):
    report = model.drift(NEW.assign(**{name: CHANGES[name]}))
    assert report.filter("drifted")["name"].to_list() == report["name"][:1].to_list() == [name]


def test_the_shift_and_the_effect_are_the_true_ones(model):
    report = model.drift(NEW.assign(area=NEW["area"] - 150, noise=NEW["noise"] + 3))
    (first, _, shift, effect), (second, _, larger_shift, small_effect) = report.rows()[:2]
    assert (first, second) == ("area", "noise")
    assert shift == pytest.approx(ks_2samp(NEW["area"] - 150, TRAIN["area"]).statistic, abs=0.03)
    assert effect == pytest.approx(0.2 * 150, rel=0.3)
    assert larger_shift > shift
    assert small_effect < effect / 4


@pytest.mark.parametrize("commonest", [0, 500, np.nan])
def test_a_change_of_units_shows_in_a_column_that_is_mostly_one_value(commonest):
    rng = np.random.default_rng(0)
    has_claim, claims = rng.random(2000) < 0.08, rng.uniform(100, 1000, 2000)
    X = pd.DataFrame({"x": rng.normal(size=2000), "claim": np.where(has_claim, claims, commonest)})
    model = geomml.MetricRegressor("local-gmml").fit(X[:1500], (X["x"] + has_claim * claims)[:1500])
    for n in (1, 20, 500):
        assert not model.drift(X[-n:])["drifted"].any()
    name, drifted, shift, effect = model.drift(X.assign(claim=X["claim"].mask(has_claim, claims / 2))[1500:]).row(0)
    assert (name, drifted) == ("claim", True)
    true_shift = ks_2samp(claims[:1500][has_claim[:1500]], claims[1500:][has_claim[1500:]] / 2).statistic
    assert shift == pytest.approx(true_shift, abs=0.04)
    assert effect > 0
    with pytest.warns(UserWarning, match="differ plainly from the training rows in 'claim',"):
        model.predict(X.assign(claim=X["claim"].mask(has_claim, claims / 100))[1500:])


def test_the_training_rows_have_not_moved_at_all(model):
    assert model.drift(TRAIN[::-1])["shift"].max() < 1e-12


def test_predictions_warn_by_themselves(model):
    with pytest.warns(UserWarning, match="differ plainly from the training rows in 'area',"):
        model.predict(NEW.assign(area=CHANGES["area"]))
    model.predict(NEW.assign(sold=NEW["sold"] + pd.Timedelta(days=3000)))
    model.predict(NEW.assign(area=CHANGES["area"])[:1])


def test_the_command(folder):
    TRAIN.assign(price=TRAIN["price"] > 210).to_csv("train.csv", index=False)
    NEW.assign(area=CHANGES["area"]).to_csv("new.csv", index=False)
    run("fit train.csv --label price --method gmml -o m")
    report = json.loads(run("drift m new.csv --json").stdout)
    assert report["columns"][0] == {
        "name": "area",
        "drifted": True,
        "shift": 1.0,
        "effect": pytest.approx(0.5, abs=0.1),
    }
    assert report["novelty"] > 0.8
    assert run("drift m new.csv").stdout.startswith("1 of 7 columns drifted.")
    assert "differ plainly" in run("predict m new.csv").stderr
    assert "differ plainly" not in run("predict m train.csv").stderr
    with pytest.warns(UserWarning, match="differ plainly"):
        geomml.load("m").predict("new.csv")


def test_rows_that_are_held_in_float32_raise_no_alarm(monkeypatch):
    monkeypatch.setattr("geomml._model.training.FLOAT64_CELLS", 0)
    X = np.random.default_rng(0).poisson(0.3, (800, 5)) * 1000.0
    model = geomml.MetricRegressor("local-gmml").fit(X[:400], X[:400, 0])
    assert not model.drift(X[400:])["drifted"].any()
    assert model.drift(X[400:] + 1000 * np.eye(5)[1])["name"][0] == "column 2"


def test_a_sorted_file_is_sampled_evenly():
    sample = RowSample(500)
    for batch in np.split(np.arange(20_000.0), [100, 300, 9000, 9001, 15_000]):
        sample.note(Features.of_numbers(batch[:, None]))
    assert len(np.unique(sample.rows.numeric)) == 500
    assert ks_2samp(sample.rows.numeric[:, 0], np.arange(20_000)).pvalue > 0.01


def test_a_category_that_takes_over_among_many_is_flagged(model):
    found = model.drift(NEW.assign(agent=NEW["agent"].mask(NEW.index % 4 > 0, "agent 7"))).filter(drifted=True)
    assert found["name"].to_list() == ["agent"] and found["shift"][0] > 0.5


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_code_for_a_missing_value_is_flagged_and_novel(model):
    changed = NEW.assign(area=NEW["area"].mask(is_coded := NEW.index % 12 == 0, -999))
    assert model.drift(changed).filter(drifted=True)["name"].to_list() == ["area"]
    assert (model.novelty(changed)[is_coded] == 1).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("usual", "other"), [(0, 3), ("open", "closed")])
@pytest.mark.slow
def test_a_constant_column_that_changes_is_flagged_and_novel(usual, other):
    model = geomml.fit(TRAIN[["area", "noise", "price"]].assign(gate=usual), "price")
    assert (model.novelty(NEW.assign(gate=other)) == 1).all() and model.novelty(NEW.assign(gate=usual)).mean() < 0.7
    assert model.drift(NEW.assign(gate=other)).filter(drifted=True)["name"].to_list() == ["gate"]


@pytest.mark.slow
def test_a_table_of_over_a_million_numbers_keeps_its_true_values():
    X = np.random.default_rng(0).integers(1, 4, size=(10_700, 100)) / 7
    model = geomml.MetricClassifier("gmml", rule="vote").fit(X[:10_500], X[:10_500, 0] > 0.2)
    shown = model.neighbors(X[10_500:], k=1, same="column 5", show="column 9")
    assert np.array_equal(X[shown["neighbor_1"]][:, [4, 8]], np.c_[X[10_500:, 4], shown["column 9_1"]])
    assert not model.drift(X[10_500:])["drifted"].any()
