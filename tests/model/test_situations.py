"""Rows that come later, rows of new groups and copies of rows, each against fresh rows from the same process."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

import geomml
from geomml import MetricClassifier, MetricNeighbors, MetricRegressor
from geomml._model.validation.forward_folds import forward_folds
from geomml._model.validation.grouped_folds import grouped_folds
from tests.support import run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
START = pd.Timestamp("2021-03-01")


def sales(level, n_days=300, n_rows=1500, day_noise=0.0, seed=0):
    """Return rows in order of time, whose value is `level(day)` plus the effects of a size and of the day."""
    rng = np.random.default_rng(seed)
    day, size = np.sort(rng.integers(n_days, size=n_rows)), rng.normal(size=n_rows)
    y = level(day) + 5 * size + rng.normal(0, day_noise, n_days)[day] + rng.normal(size=n_rows)
    return pd.DataFrame({"sold": START + pd.to_timedelta(day, "D"), "size": size}), y, day < 0.8 * n_days


def visits(n_patients, each, first=0, seed=0):
    """A patient's rows are nearly alike, and share an effect that no column explains."""
    rng = np.random.default_rng([seed, first])
    who, traits = np.repeat(np.arange(n_patients), each), rng.normal(size=(n_patients, 3))
    X = pd.DataFrame(traits[who] + rng.normal(0, 0.1, (len(who), 3)), columns=list("abc"))
    y = (traits[:, 0] + rng.normal(size=n_patients))[who] + rng.normal(0, 0.2, len(who))
    return X.assign(patient_id=[f"P{first + i}" for i in who]), y


def coverage(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


@pytest.fixture(scope="module")
def rising():
    X, y, past = sales(lambda day: 50 + 0.2 * day, day_noise=1)
    return MetricRegressor().fit(X[past], y[past]), X, y, past


@pytest.mark.parametrize("metric", ["auto", "local-gmml"])
@pytest.mark.slow
def test_later_days_carry_on_from_the_last_ones(metric):
    X, y, past = sales(lambda day: 50 + 40 * (day > 150), day_noise=3)
    model = MetricRegressor(metric).fit(X[past], y[past])
    assert abs(np.mean(model.predict(X[~past]) - y[~past])) < 6  # The overall mean is 25 lower.
    assert coverage(model, X[~past], y[~past]) > 0.8


@pytest.mark.slow
def test_a_steady_trend_is_followed_but_not_for_ever(rising):
    model, X, y, past = rising
    assert abs(np.mean(model.predict(X[~past]) - y[~past])) < 2  # Stopping at the last day would be off by 6.
    far = model.predict(X[:1].assign(sold=pd.Timestamp("2200-01-01"), size=0.0))[0]
    assert 98 < far < 98 + 1.1 * 48


@pytest.mark.parametrize("level", [lambda day: 0.2 * day, lambda day: 20 * (day > 245)], ids=["trend", "jump"])
@pytest.mark.parametrize("n_batches", [1, 20])
def test_later_predictions_follow_added_rows_until_those_are_removed(level, n_batches):
    X, y, past = sales(level, n_rows=900)
    future = X["sold"] >= START + pd.Timedelta(days=280)
    model, added = MetricRegressor("local-gmml").fit(X[past], y[past]), np.flatnonzero(~past & ~future)
    before = model.predict(X[future])
    for rows in np.array_split(added, n_batches):
        model.add(X.iloc[rows], y[rows])
    assert abs(np.mean(model.predict(X[future]) - y[future])) < 2
    assert_allclose(model.remove(added).predict(X[future]), before, atol=0.01)


@pytest.mark.parametrize("n_days", [350, 365, 380])
def test_one_year_of_a_trend_is_not_taken_for_a_season(n_days):
    X, y, _ = sales(lambda day: day / 10, n_days + 30, 450)
    past = X["sold"] < START + pd.Timedelta(days=n_days)
    assert abs(np.mean(MetricRegressor().fit(X[past], y[past]).predict(X[~past]) - y[~past])) < 2


@pytest.mark.slow
def test_one_year_of_a_season_is_expected_to_repeat():
    X, y, _ = sales(lambda day: 30 * np.sin(day / 58.1), 440, 1000)
    past = X["sold"] < START + pd.Timedelta(days=360)
    # The level rises by 18 on average over these days.
    assert abs(np.mean(MetricRegressor().fit(X[past], y[past]).predict(X[~past]) - y[~past])) < 12


@pytest.mark.slow
def test_an_interval_widens_with_the_distance(rising):
    model, X, _, past = rising
    dates = X["sold"][past].max() + pd.to_timedelta([7, 70, 700, 7000], "D")
    assert (np.diff(np.diff(model.predict_interval(pd.DataFrame({"sold": dates, "size": 0.0})))[:, 0]) > 0).all()


@pytest.mark.slow
def test_a_days_effect_serves_known_days_and_widens_the_intervals_of_later_ones():
    X, y, past = sales(lambda day: 0 * day, n_days=150, day_noise=6)
    known = past & (np.arange(len(y)) % 5 == 0)
    model = MetricRegressor().fit(X[past & ~known], y[past & ~known])
    assert model.score(X[known], y[known]) > 0.9
    assert 0.8 < coverage(model, X[~past], y[~past]) <= 1
    assert np.diff(model.predict_interval(X[known])).mean() < np.diff(model.predict_interval(X[~past])).mean() / 2


@pytest.mark.slow
def test_naming_the_time_changes_nothing_where_the_guess_is_right(rising):
    model, X, y, past = rising
    named = MetricRegressor(time="sold").fit(X[past], y[past])
    assert_array_equal(named.predict_interval(X), model.predict_interval(X))


def test_a_named_time_may_be_a_number():
    X, y, past = sales(lambda day: 0.2 * day, n_rows=400)
    X = X.assign(sold=(X["sold"] - START).dt.days)
    model = MetricRegressor(time="sold").fit(X[past], y[past])
    assert model.describe()["time"] == "sold"
    assert abs(np.mean(model.predict(X[~past]) - y[~past])) < 3


def test_the_time_is_the_date_at_which_rows_arose():
    X, y, _ = sales(lambda day: 0.2 * day, n_rows=400)
    earlier = X["sold"] - pd.to_timedelta(np.random.default_rng(0).integers(9000, size=400), "D")
    others = {"opened": earlier, "card_expiry": START + pd.to_timedelta(900 + np.arange(400) % 97, "D")}
    assert MetricRegressor().fit(X.assign(**others), y).describe()["time"] == "sold"
    assert MetricRegressor().fit(X.drop(columns="sold").assign(birth_date=earlier), y).describe()["time"] is None


@pytest.mark.parametrize("stray", ["9999-12-31", "2022-06-01"])
def test_one_stray_date_is_not_the_end_of_the_training_rows(stray):
    X, y, past = sales(lambda day: 0.2 * day, n_rows=400)
    written = X.assign(sold=X["sold"].dt.strftime("%Y-%m-%d").where(np.arange(400) != 3, stray))
    model = MetricRegressor().fit(written[past], y[past])
    assert model.explain(written[-1:])[0]["situation"] == "later"


@pytest.mark.parametrize(
    "indexed",
    [
        lambda X: X.set_index("sold"),
        lambda X: X.set_index("sold").rename_axis(None),
        lambda X: X.set_index("sold").to_period("D"),
        lambda X: X.set_index("sold", append=True),
    ],
    ids=["named", "unnamed", "periods", "a level"],
)
@pytest.mark.slow
def test_dates_in_the_index_are_a_date_column(indexed):
    X, y, past = sales(lambda day: 0.2 * day, n_rows=300)
    model = MetricRegressor().fit(indexed(X[past]), y[past])
    assert_allclose(model.predict(indexed(X[~past])), MetricRegressor().fit(X[past], y[past]).predict(X[~past]))
    assert len(model.feature_importances_) == model.n_features_in_ == 1


def test_an_index_of_dates_serves_alone_and_for_one_row():
    X, y, past = sales(lambda day: 0.2 * day, n_rows=300)
    model = MetricRegressor().fit((indexed := X.set_index("sold"))[past], y[past])
    assert_allclose(model.predict(indexed.iloc[-1]), model.predict(indexed[-1:]))
    assert abs(MetricRegressor().fit(indexed[[]][past], y[past]).predict(indexed[[]][-1:])[0] - 60) < 8


def test_a_row_with_no_date_gets_a_warning(rising):
    with pytest.warns(UserWarning, match="no date in 'sold'"):
        rising[0].predict({"sold": None, "size": 0.0})


def test_dates_in_a_parquet_files_index_are_a_date_column(tmp_path):
    X, y, _ = sales(lambda day: day, n_rows=50)
    X.assign(y=y).set_index("sold").to_parquet(tmp_path / "t.parquet")
    assert geomml.read_table(tmp_path / "t.parquet", "y").describe()["dates"] == ["sold"]


def test_an_explanation_of_a_later_row_adds_up_and_credits_the_date(rising):
    model, X, _, _ = rising
    early, late = model.explain(X.iloc[[0, -1]])
    assert (early["situation"], late["situation"]) == ("shuffled", "later")
    account = late["account"]
    assert_allclose(account["base"] + sum(account["columns"].values()) + account["cases"], model.predict(X[-1:])[0])
    assert abs(account["cases"]) < 2 < 25 < account["columns"]["sold"]


@pytest.mark.slow
def test_situations_survive_saving_adding_and_removing(tmp_path):
    X, y, past = sales(lambda day: 0.02 * day)
    labels = np.array(list("bcd"))[np.digitize(y, [0, 5])]
    model = MetricClassifier().fit(X[past], labels[past])
    before = model.predict_proba(X[~past])
    geomml.save(model, tmp_path / "m")
    for copy in (geomml.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(X[~past]), before)
    odd = pd.DataFrame({"sold": X["sold"].max(), "size": np.linspace(8, 8.1, 12)}, index=5000 + np.arange(12))
    assert model.add(odd, ["a"] * 12).predict(odd[:1]) == ["a"]
    model.remove(np.flatnonzero(past & (labels == "b")))
    rest = ~past & (labels != "b")
    assert list(model.classes_) == ["a", "c", "d"]
    assert_allclose(model.predict_proba(X[rest]).sum(axis=1), 1)
    assert model.score(X[rest], labels[rest]) > 0.8


@pytest.mark.parametrize("metric", ["auto", "local-gmml"])
@pytest.mark.slow
def test_intervals_hold_for_new_patients_and_stay_narrow_for_known_ones(metric):
    (X, y), (new, truth) = visits(150, 7), visits(400, 1, 1000)
    known = np.arange(len(y)) % 7 == 0
    model = MetricRegressor(metric).fit(X[~known], y[~known])
    assert model.describe()["group"] == "patient_id"
    assert model.score(X[known], y[known]) > 0.85
    assert model.score(new, truth) > 0.35  # At best it would be 0.49.
    assert 0.83 < coverage(model, new, truth) < 0.97
    assert np.diff(model.predict_interval(X[known])).mean() < np.diff(model.predict_interval(new)).mean() / 2
    assert_array_equal(model.predict(new.drop(columns="patient_id")), model.predict(new.assign(patient_id=None)))


@pytest.mark.parametrize(
    "changed",
    [
        lambda X: X.assign(patient_id=X["patient_id"].where(np.arange(len(X)) % 2 == 0)),
        lambda X: X.iloc[np.r_[: len(X), np.arange(2000) % 8]].pipe(
            lambda X: X.assign(a=X["a"] + np.arange(len(X)) / 1e4)
        ),
    ],
    ids=["half of the ids missing", "one huge group"],
)
@pytest.mark.slow
def test_intervals_hold_for_new_patients_among_uneven_groups(changed):
    (X, y), new = visits(60, 8), visits(400, 1, 1000)
    X = changed(X)
    assert coverage(MetricRegressor().fit(X, y[X.index]), *new) > 0.75


@pytest.mark.parametrize(("name", "count"), [("patient", 25), ("storeid", 25), ("patient_id", 4)])
def test_a_few_groups_are_found_by_their_columns_name(name, count):
    X, y = visits(count, 20)
    assert MetricRegressor().fit(X[["patient_id"]].set_axis([name], axis=1), y).describe()["group"] == name


@pytest.mark.slow
def test_either_of_two_crossed_ids_may_be_new():
    rng = np.random.default_rng(0)
    by_user, by_product = rng.normal(0, 2, (2, 300))

    def ratings(n_rows, first_user, first_product):
        user, product = rng.integers(100, size=(2, n_rows)) + np.array([[first_user], [first_product]])
        y = by_user[user] + by_product[product] + rng.normal(0, 0.3, n_rows)
        return pd.DataFrame({"userId": user, "ProductID": product}), y

    model, widths = MetricRegressor().fit(*ratings(1500, 0, 0)), []
    for firsts in ((0, 0), (100, 0), (0, 100), (100, 100)):
        X, y = ratings(500, *firsts)
        assert 0.8 < coverage(model, X, y) < 0.98
        widths.append(np.diff(model.predict_interval(X)).mean())
    assert 2 * widths[0] < min(widths[1:3]) <= max(widths[1:3]) < widths[3]


@pytest.mark.slow
def test_probabilities_hold_for_new_patients():
    (X, y), (new, truth) = visits(150, 6), visits(600, 1, 1000)
    probabilities = MetricClassifier().fit(X, y > 0).predict_proba(new)
    assert log_loss(truth > 0, probabilities) < 0.6  # At best it would be 0.5, and a constant gets 0.69.


def test_naming_the_group_changes_nothing_where_the_guess_is_right():
    (X, y), (new, _) = visits(60, 5), visits(20, 1, 50)
    guessed, named = (MetricRegressor(group=name).fit(X, y) for name in (None, "patient_id"))
    assert_array_equal(guessed.predict_interval(new), named.predict_interval(new))


@pytest.mark.slow
def test_a_later_row_of_a_new_patient_is_calibrated_as_both():
    def dated(X, y, first, last):
        day = np.random.default_rng(first).integers(first, last, len(y))
        return X.assign(seen=START + pd.to_timedelta(day, "D")), y + 0.01 * day

    (X, y), is_later = visits(150, 8), np.arange(1200) % 8 == 0
    model = MetricRegressor().fit(*dated(X[~is_later], y[~is_later], 0, 200))
    known, new = dated(X[is_later], y[is_later], 200, 240), dated(*visits(300, 1, 1000), 200, 240)
    assert min(coverage(model, *known), coverage(model, *new)) > 0.8
    assert np.diff(model.predict_interval(known[0])).mean() < 0.6 * np.diff(model.predict_interval(new[0])).mean()


@pytest.mark.slow
def test_given_groups_are_new_in_the_forward_folds_too():
    (X, y), (new, truth), rng = visits(100, 8), visits(300, 1, 1000), np.random.default_rng(0)
    X["seen"], new["seen"] = START + pd.to_timedelta(rng.integers(200, size=800), "D"), START + pd.Timedelta(days=210)
    model = MetricRegressor().fit(X.drop(columns="patient_id"), y, groups=X["patient_id"])
    assert coverage(model, new, truth) > 0.8


@pytest.mark.parametrize("roles", [{"time": "sold", "ignore": "sold"}, {"group": "note", "text": "note"}], ids=str)
def test_a_time_or_a_group_that_new_rows_cannot_show_makes_them_all_new(roles):
    X, y, past = sales(lambda day: 0 * day, n_rows=200)
    frame = X.assign(note=[f"shop number {each % 40}" for each in range(200)], y=y)
    model = MetricRegressor(**roles).fit(frame[past], "y")
    assert model.score(frame[~past]) > 0.8
    assert len(model.add(frame[~past]).points()) == 200


def test_a_last_batch_after_a_gap_is_no_stray_date():
    X, y, _ = sales(lambda day: 0 * day, n_days=60, n_rows=200)
    X.loc[150:, "sold"] = START + pd.Timedelta(days=100)
    assert MetricRegressor().fit(X, y).explain(X[-1:])[0]["situation"] != "later"


def test_a_small_table_still_gives_later_rows_a_high_coverage():
    X, y, past = sales(lambda day: 0 * day, n_rows=50)
    model = MetricRegressor().fit(X[past], y[past])
    widths = [np.diff(model.predict_interval(X[-1:], each))[0, 0] for each in (0.5, 0.9, 0.975)]
    assert widths[0] < widths[1] < widths[2] < np.inf


@pytest.mark.parametrize("n_stores", [12, 150])
@pytest.mark.parametrize("spelled", [lambda i: i, "S{:03}".format], ids=["numbers", "text"])
@pytest.mark.slow
def test_an_id_that_repeats_is_a_category_and_one_that_does_not_is_set_aside(n_stores, spelled):
    rng = np.random.default_rng(0)
    store = rng.integers(n_stores, size=900)
    X = pd.DataFrame({"order_id": rng.permutation(900), "storeId": map(spelled, store), "x": rng.normal(size=900)})
    y = rng.normal(0, 3, n_stores)[store] + X["x"]
    model = MetricRegressor().fit(X[:800], y[:800])
    assert (model.describe()["numeric"], model.describe()["categorical"]) == (["x"], ["storeId"])
    assert model.score(X[800:], y[800:]) > 0.9


def test_ids_stay_out_of_a_model_that_has_no_label_or_no_rows(tmp_path):
    X, y = visits(120, 6)
    assert MetricNeighbors().fit(X).describe()["categorical"] == []
    model = MetricRegressor(metric_only=True).fit(X, y)
    assert b"P17" not in pickle.dumps(model)
    assert len(MetricRegressor("gmml").fit(X, y).remove(["P17"]).points()) == len(X) - 6


@pytest.mark.slow
def test_a_number_that_is_named_for_a_person_marks_groups_too():
    X, y = visits(100, 5)
    assert (
        MetricRegressor().fit(X.assign(Subject=X.pop("patient_id").str[1:].astype(int)), y).describe()["group"]
        == "Subject"
    )


@pytest.mark.parametrize("n_patients", [25, 120])
def test_an_export_follows_events_and_holds_no_id(n_patients, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = visits(n_patients, 600 // n_patients)
    X = X.assign(at=START + pd.to_timedelta(np.arange(600) % 200, "h"))
    model = MetricRegressor("gmml", group="patient_id").fit(X, y + np.arange(600) % 200 % 3)
    geomml.save(model, "m")
    run("export m -o m.npz")
    exported, scope = dict(np.load("m.npz")), {}
    exec(str(exported["code"]), scope)
    assert any("exact" in name for name in exported)
    assert not any("P17" in each for each in exported.values() if each.ndim == 1 and each.dtype.kind == "U")
    assert_allclose(scope["transform"](exported, X), model.transform(X), atol=1e-9)
    assert "every id as new" in run("export m -o m.onnx").stderr
    assert b"P17" not in (tmp_path / "m.onnx").read_bytes()
    inputs = {name: X[name].to_numpy() for name in "abc"} | {
        "at": (X["at"] - pd.Timestamp(0)).to_numpy() / np.timedelta64(1, "s")
    }
    (found,) = pytest.importorskip("onnxruntime").InferenceSession("m.onnx").run(None, inputs)
    assert_allclose(found, model.transform(X.assign(patient_id="new")), atol=1e-6)


@pytest.mark.slow
def test_an_event_is_used_where_it_is_known_and_not_counted_on_where_it_is_new():
    rng = np.random.default_rng(0)
    event, x = np.repeat(np.arange(500), 5), rng.normal(size=2500)
    X = pd.DataFrame({"at": START + pd.to_timedelta(rng.integers(50 * 86_400, size=500)[event], "s"), "x": x})
    y = x + rng.normal(0, 2, 500)[event] + rng.normal(0, 0.3, 2500)
    is_new, is_known = event >= 350, (event < 350) & (np.arange(2500) % 5 == 0)
    model = MetricRegressor().fit(X[~is_new & ~is_known], y[~is_new & ~is_known])
    assert model.score(X[is_known], y[is_known]) > 0.9
    assert model.score(X[is_new], y[is_new]) > 0.1  # At best it would be 0.2.
    assert 0.83 < coverage(model, X[is_new], y[is_new]) < 0.97


def test_copies_of_some_rows_do_not_spoil_the_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 4))
    y = X[:, 0] + rng.normal(size=2400)
    clean, copied = (MetricRegressor().fit(X[rows], y[rows]) for rows in (np.r_[:400], np.r_[:400, :100]))
    assert copied.score(X[400:], y[400:]) > clean.score(X[400:], y[400:]) - 0.03
    assert 0.85 < coverage(copied, X[400:], y[400:]) < 0.95


def test_rows_that_recur_count_as_evidence_until_they_are_removed():
    rng = np.random.default_rng(0)
    kinds, labels, drawn = rng.normal(size=(200, 4)), rng.integers(2, size=200), rng.integers(200, size=1000)
    X, y = kinds[drawn], labels[drawn] ^ (rng.random(1000) < 0.05)
    model = MetricClassifier().fit(X[:700], y[:700])
    assert log_loss(y[700:], model.predict_proba(X[700:])) < 0.35
    assert abs(model.predict_proba(rng.normal(size=(200, 4)))[:, 1] - 0.5).mean() < 0.15
    (entry,) = model.explain(X[:1], k=int((drawn[:700] == drawn[0]).sum()))
    assert entry["share"] > 0.6
    model.remove(np.flatnonzero(drawn[:700] == drawn[0]))
    assert model.predict_proba(X[:1]).max() < 0.7


@pytest.mark.parametrize("seed", range(5))
def test_folds_never_train_on_what_they_hold_out(seed):
    rng = np.random.default_rng(seed)
    times, groups = np.where(rng.random(400) < 0.1, np.nan, rng.integers(40, size=400)), rng.integers(30, size=400)
    later = forward_folds(times, [groups], rng)
    assert len(later) == 3
    for kept, out in later:
        assert times[kept].max() < times[out].min()
        assert not np.isin(groups[out], groups[kept]).all()
    assert sum(out.sum() for _, out in grouped_folds([groups], rng)) == 400
    assert not any(np.isin(groups[out], groups[kept]).any() for kept, out in grouped_folds([groups], rng))


def scores_of(X, y, **options):
    result = geomml.compare(X, y, ["euclidean"], baselines=False, folds=3, **options)
    return {each["name"]: (each["column"], each["score"]) for each in result.to_dict()["situations"]}, result


@pytest.mark.slow
def test_compare_leads_with_later_rows():
    X, y, _ = sales(lambda day: 0 * day, n_days=60, n_rows=600, day_noise=5)
    scores, result = scores_of(X, y)
    assert list(scores)[:2] == ["later", "shuffled"]
    assert scores["later"] == ("sold", result["euclidean"].score)
    assert scores["later"][1] < 0.6 < 0.8 < scores["shuffled"][1]
    assert "later in time" in repr(result)


def test_compare_does_not_lead_with_a_few_dates_or_test_undated_rows():
    X, y, _ = sales(lambda day: 0 * day, n_days=3, n_rows=200)
    assert list(scores_of(X, y)[0]) == ["shuffled", "later"]
    X, y, _ = sales(lambda day: 0 * day, n_rows=200)
    X.loc[::4, "sold"] = pd.NaT
    splits = scores_of(X, y)[1].diagnostics.splits
    assert splits.kind == "time"
    assert all((np.concatenate(fold) % 4 > 0).all() for fold in splits.folds)


def test_compare_scores_new_patients_and_names_the_cause():
    scores, result = scores_of(*visits(80, 5))
    assert list(scores) == ["shuffled", "new_groups"]
    assert scores["new_groups"][1] < 0.6 < 0.8 < scores["shuffled"][1]
    assert "'patient_id'" in result.warnings[0]


def test_compare_scores_near_copied_messages_as_groups():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(500)]
    stems, labels = [" ".join(rng.choice(words, 9)) for _ in range(100)], rng.integers(2, size=100)
    X = pd.DataFrame({"message": [f"{stem} {rng.choice(words)}" for stem in stems for _ in range(4)]})
    scores, result = scores_of(X, labels.repeat(4))
    assert scores["new_groups"][0] == "message"
    assert scores["new_groups"][1] < 0.65 < 0.9 < scores["shuffled"][1]
    assert "near-copy" in result.warnings[0]


def test_a_plain_table_has_one_situation():
    scores, result = scores_of(*geomml.datasets.load("wine"))
    assert scores == {"shuffled": (None, result["euclidean"].score)}


def test_inspect_shows_the_guesses_for_a_file_and_for_its_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = visits(60, 5)
    X.assign(seen=START + pd.to_timedelta(np.arange(300) * 7 % 300, "D"), y=y).to_csv("t.csv", index=False)
    run("fit t.csv --label y -o m")
    for words in ("t.csv --label y", "m"):
        about = json.loads(run(f"inspect {words} --json").stdout)
        about = about.get("model", about)
        assert (about["time"], about["group"]) == ("seen", "patient_id")
        assert "patient_id, which marks related rows" in run(f"inspect {words}").stdout


def test_a_column_that_nearly_always_gives_the_label_away_is_named():
    rng = np.random.default_rng(0)
    status = rng.integers(6, size=400)
    y = (status % 3 == 0) ^ (np.arange(400) % 80 == 0)
    _, result = scores_of(pd.DataFrame({"x": rng.normal(size=400), "status": status}), y)
    assert any("'status' alone gives the label away" in each for each in result.warnings)
