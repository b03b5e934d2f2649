"""The predictors and the command's model on tables with dates, text, gaps, durations and large categories."""

import json
import pickle
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_score

import geomml
from geomml import MetricClassifier, MetricRegressor
from tests.support import order_table, run

pytestmark = pytest.mark.filterwarnings("ignore:Set aside", "ignore:Filled in")
ORDERS = order_table()
X, Y, NEW = ORDERS.drop(columns="late")[:600], ORDERS["late"][:600], ORDERS.drop(columns="late")[600:]
FEATURES = ["weight", "wait", "gift", "shop", "placed", "note"]


@pytest.fixture(scope="module")
def model():
    with warnings.catch_warnings(action="ignore"):
        return MetricClassifier("local-gmml").fit(X, Y)


@pytest.fixture
def saved(folder):
    ORDERS[:600].to_csv("t.csv", index=False)
    ORDERS[600:].to_csv("new.csv", index=False)
    run("fit t.csv --label late --method local-gmml -o m")
    return geomml.load("m")


def columns_that_tell(rng, n):
    """For each kind of column, one that settles a label."""
    y, hours = rng.integers(2, size=n), rng.integers(0, 24 * 700, n)
    moments, values = pd.Timestamp("2021-01-01") + pd.to_timedelta(hours, "h"), rng.integers(80, size=n)
    filler = np.array(["".join(rng.choice(list("天地人山水火木金土日月"), 8)) for _ in range(n)], object)
    return {
        "gaps": (np.where(y, np.nan, rng.normal(size=n)), y),
        "tick box": (np.where(y, "Yes", None), y),
        "tick box of ones": (np.where(y, 1, np.nan), y),
        "weekend": (moments, moments.day_of_week > 4),
        "night": (moments.strftime("%d/%m/%Y %H:%M"), (moments.hour + 3) % 24 < 10),
        "winter": (moments.date, moments.month % 11 < 5),
        "duration": (pd.to_timedelta(hours, "s"), hours > 8000),
        "large category": ([f"v{value}" for value in values], rng.integers(2, size=80)[values]),
        "words": ([f"it was {'fine' if k else 'broken'} on trip {i}" for i, k in enumerate(y)], y),
        "chinese": (filler + np.where(y, "很满意", "太差了") + filler[::-1], y),
        "codes": ([f"{'XK' if k else 'MB'}-{i:05}-{'SML'[i % 3]}" for i, k in enumerate(y)], y),
    }


@pytest.mark.parametrize("kind", list(columns_that_tell(np.random.default_rng(0), 9)))
@pytest.mark.slow
def test_each_kind_of_column_counts_and_gets_the_credit(kind):
    rng = np.random.default_rng(0)
    column, y = columns_that_tell(rng, 1000)[kind]
    frame = pd.DataFrame({"noise": rng.normal(size=1000), "told": column, "more": rng.normal(size=1000)})
    fitted = MetricClassifier().fit(frame[:700], y[:700])
    assert fitted.score(frame[700:], y[700:]) > 0.93
    assert (fitted.feature_importances_.shape, fitted.feature_importances_.argmax()) == ((3,), 1)


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.slow
def test_a_large_category_counts_where_it_is_all_there_is(noise):
    rng = np.random.default_rng(0)
    values, truth = rng.integers(150, size=2000), rng.integers(2, size=150)
    frame, y = pd.DataFrame({"shop": [f"s{each}" for each in values]}), truth[values] ^ (rng.random(2000) < noise)
    assert MetricClassifier().fit(frame[:1500], y[:1500]).score(frame[1500:], truth[values[1500:]]) > 0.93


def test_the_estimator_gives_what_the_command_gives(model, saved):
    np.testing.assert_allclose(model.predict_proba(NEW), saved.predict_proba("new.csv"), atol=1e-4)
    assert model.score(NEW, ORDERS["late"][600:]) > 0.8
    importances = dict(zip(model.feature_names_in_, model.feature_importances_, strict=True))
    assert importances == pytest.approx(saved.describe()["importances"] | {"id": 0}, abs=1e-6)


@pytest.mark.parametrize("library", [pl.from_pandas, pa.table, lambda frame: frame.to_dict("records")])
def test_every_library_gives_the_same(model, library):
    other = MetricClassifier("local-gmml").fit(library(X), Y)
    np.testing.assert_allclose(other.predict_proba(library(NEW)), model.predict_proba(NEW), atol=1e-6)


def test_one_record_gets_what_the_batch_gets(model):
    singly = [model.predict_proba(record)[0] for record in NEW[:20].to_dict("records")]
    np.testing.assert_allclose(singly, model.predict_proba(NEW[NEW.columns[::-1]])[:20], atol=1e-6)


@pytest.mark.slow
def test_weights_act_as_copies_in_any_order():
    weights, y = np.arange(600) % 3, X["weight"].fillna(0) + Y
    copies = np.random.default_rng(0).permutation(np.repeat(np.arange(600), weights))
    weighted, copied = MetricRegressor().fit(X, y, weights), MetricRegressor().fit(X.iloc[copies], y.iloc[copies])
    assert np.corrcoef(weighted.predict(NEW), copied.predict(NEW))[0, 1] > 0.99


def test_files_pickles_and_add(model, folder):
    geomml.save(model, "m")
    for again in (geomml.load("m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(again.predict_proba(ORDERS[590:610]), model.predict_proba(ORDERS[590:610]))
        distances, found = again.add(NEW[:9], ORDERS["late"][600:609]).kneighbors(NEW[:9], 1)
        assert (found[:, 0].tolist(), distances.max() < 1e-6) == (list(range(600, 609)), True)
    ORDERS[600:].to_csv("new.csv", index=False)
    run("add m new.csv --label late -o more")
    assert list(json.loads(run("explain more new.csv --rows 1 --json").stdout)["rows"][0]["values"]) == FEATURES


def test_the_stored_points_are_those_of_fit_transform(model):
    points, distances = MetricClassifier("local-gmml").fit_transform(X, Y), model.kneighbors(None, 1)[0]
    np.testing.assert_allclose(model.points().drop("id"), points, atol=1e-6)
    np.testing.assert_allclose(distances[:, 0], np.sort(cdist(points, points))[:, 1], atol=1e-6)


def test_explanations_speak_of_the_users_columns(saved):
    (entry,) = saved.explain(NEW[:1])
    assert list(entry["values"]) == FEATURES
    assert (entry["values"]["placed"], entry["values"]["note"]) == (str(NEW["placed"][600]), NEW["note"][600])
    assert {*entry["near"], *entry["far"]} <= set(FEATURES)
    about = json.loads(run("inspect t.csv --label late --json").stdout)["data"]
    assert (about["dates"], about["text"], about["set_aside"]) == (["placed"], ["note"], ["id"])


def test_a_later_date_alone_is_not_novel(saved):
    later = NEW.assign(placed=NEW["placed"] + pd.Timedelta(days=3640))
    assert abs(saved.novelty(later).mean() - saved.novelty(NEW).mean()) < 0.1
    assert np.isfinite(saved.predict_proba(later)).all()


@pytest.mark.filterwarnings("ignore:These rows differ plainly.*'gift'")  # dropna keeps only the gifts
def test_a_new_file_may_lack_its_dates_and_text_but_not_its_numbers(saved):
    with pytest.warns(UserWarning, match="lacks 'placed', 'note'"):
        without = saved.predict_proba(NEW.drop(columns=["placed", "note"]).dropna())
    with pytest.warns(UserWarning, match="no date in 'placed'"):
        np.testing.assert_allclose(without, saved.predict_proba(NEW.dropna().assign(placed=None, note=None)))
    with pytest.raises(ValueError, match="needs: 'weight'"):
        saved.predict(NEW.drop(columns="weight"))
    with pytest.warns(UserWarning, match="'placed' has cells that are no dates"):
        saved.predict(NEW.dropna().assign(placed="03/04/2024"))


@pytest.mark.slow
def test_labels_of_noise_beat_nothing():
    rng = np.random.default_rng(0)
    words = [" ".join(f"w{word}" for word in rng.integers(500, size=8)) for _ in range(1200)]
    frame = pd.DataFrame({"shop": [f"s{each}" for each in rng.integers(400, size=1200)], "note": words})
    result = geomml.compare(frame, rng.integers(2, size=1200), ["local-gmml"], scoring="log_loss", folds=3)
    assert result["local-gmml"].score < 1.02 * result["constant"].score
    assert "guess" in result.verdict


def test_the_baselines_get_the_same_columns():
    column, y = columns_that_tell(np.random.default_rng(0), 400)["words"]
    result = geomml.compare(pd.DataFrame({"note": column}), y, ["euclidean"], folds=2)
    assert min(result["linear"].score, result["boosting"].score) > 0.95


@pytest.mark.parametrize("flags", ["--method local-gmml", "--method gmml -k 3", "--stream"])
@pytest.mark.slow
def test_a_metric_alone_holds_no_rare_word_or_value(folder, flags):
    frame = ORDERS.copy()
    frame.loc[:2, ["shop", "gift", "note"]] = ["qqshop", "qqgift", "ask for qqname"]
    frame.to_csv("t.csv", index=False)
    for extra, holds in (("", True), ("--metric-only", False)):
        run(f"fit t.csv --label late {flags} {extra} -o m")
        assert (b"qq" in zipfile.ZipFile("m").read("manifest.npy").lower()) == holds
    with warnings.catch_warnings(action="ignore"):
        assert np.isfinite(geomml.load("m").transform(frame)).all()


def test_a_stream_uses_dates_and_gaps_and_says_what_it_leaves_out(folder):
    frame = pd.concat([ORDERS] * 4).assign(till=[f"t{i % 1100}" for i in range(3600)])
    frame["note"] += [f" {i}" for i in range(3600)]
    frame.to_csv("t.csv", index=False)
    assert "--stream leaves out 'note', 'till'" in run("fit t.csv --label late --ignore id --stream -o m").stderr
    assert list(geomml.load("m").describe()["importances"]) == FEATURES[:-1]


def test_the_time_column_is_a_feature_too(folder):
    ORDERS.assign(step=np.arange(900)).to_csv("t.csv", index=False)
    for name, kind in (("placed", "dates"), ("step", "numeric")):
        assert name in geomml.read_table("t.csv", "late", time=name).describe()[kind]
    assert "placed" in geomml.read_table("t.csv", "late", time="placed", ignore="placed").describe()["set_aside"]


def test_a_frame_of_numbers_gives_what_its_array_gives_and_may_have_gaps():
    numbers, y = geomml.datasets.load("wine")
    frame = pd.DataFrame(numbers).add_prefix("x").assign(flat=1.0)
    named, plain = MetricClassifier().fit(frame, y), MetricClassifier().fit(frame.to_numpy(), y)
    np.testing.assert_allclose(named.transform(frame), plain.transform(frame.to_numpy()), atol=1e-9)
    frame.iloc[7, 2] = np.nan
    assert cross_val_score(MetricClassifier(), frame, y, error_score="raise").min() > 0.9


@pytest.mark.slow
def test_sparse_matrices(folder):
    rng = np.random.default_rng(0)
    y, size = rng.integers(3, size=900), rng.normal(size=(900, 1))
    words = sparse.lil_array(rng.random((900, 5000)) < 0.002, dtype=float)
    words[np.arange(900), 10 * y + rng.integers(10, size=900)] = 1
    wide = sparse.hstack([words, 1000 * size], "csr")
    fitted = MetricClassifier().fit(wide[:600], (y + 3 * (size[:, 0] > 0))[:600])
    assert fitted.score(wide[600:], (y + 3 * (size[:, 0] > 0))[600:]) > 0.85
    assert fitted.feature_importances_[[*range(30), 5000]].sum() > 0.8
    geomml.save(fitted, "m")
    np.testing.assert_allclose(geomml.load("m").predict_proba(wide[:5].toarray()), fitted.predict_proba(wide[:5]))
    assert fitted.add(wide[600:610], y[600:610]).kneighbors(wide[600:601], 1)[1].tolist() == [[600]]
    narrow = wide[:, :40]
    dense = MetricClassifier().fit(narrow.toarray(), y).predict_proba(narrow.toarray())
    np.testing.assert_allclose(MetricClassifier().fit(narrow.tocoo(), y).predict_proba(narrow), dense)


def exported(path, rows):
    arrays, names = dict(np.load(path)), {}
    exec(str(arrays["code"]), names)
    return names["transform"](arrays, rows)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_exports_equal_transform(saved):
    rows = NEW.assign(shop=NEW["shop"].mask(NEW.index % 9 == 0, "new").mask(NEW.index % 7 == 0))
    rows.loc[::5, ["placed", "note", "wait"]] = None
    run("export m -o m.npz")
    for each in (rows, pl.from_pandas(rows), rows.assign(placed=rows["placed"].dt.strftime("%Y-%m-%dT%H:%M:%S"))):
        np.testing.assert_allclose(exported("m.npz", each), saved.transform(rows), atol=1e-7)
    np.testing.assert_allclose(
        exported("m.npz", rows.drop(columns="note")), saved.transform(rows.assign(note=None)), atol=1e-7
    )

    runtime = pytest.importorskip("onnxruntime")
    assert "ONNX cannot express the text in 'note'" in run("export m -o m.onnx").stderr
    inputs = {name: rows[name].fillna("").to_numpy(object) for name in ("gift", "shop")}
    inputs |= {"weight": rows["weight"].to_numpy(), "wait": rows["wait"].dt.total_seconds().to_numpy()}
    inputs["placed"] = (rows["placed"] - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    found = runtime.InferenceSession("m.onnx").run(None, inputs)[0]
    np.testing.assert_allclose(found, saved.transform(rows.assign(note=None)), atol=1e-6)


@pytest.mark.parametrize("kind", ["chinese", "codes", "night", "large category", "tick box of ones"])
@pytest.mark.slow
def test_the_recipe_reads_each_kind_as_the_model_does(folder, kind):
    column, y = columns_that_tell(np.random.default_rng(0), 400)[kind]
    frame = pd.DataFrame({"told": column, "more": np.random.default_rng(1).normal(size=400)})
    geomml.save(fitted := MetricClassifier().fit(frame[:300], y[:300]), "m")
    run("export m -o m.npz")
    np.testing.assert_allclose(exported("m.npz", frame), fitted.transform(frame), atol=1e-7)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_encoder_guesses_dates_and_text_as_the_predictors_do(folder):
    assert set(geomml.TableEncoder().fit(X).set_aside_) == {"id"}
    encoder = geomml.TableEncoder().fit(X)
    matrix, names = encoder.transform(NEW), encoder.get_feature_names_out().tolist()
    assert len(set(names)) == matrix.shape[1]
    days = (NEW["placed"].dt.normalize() - pd.Timestamp(0)).dt.days
    assert np.corrcoef(matrix[:, names.index("placed:week sin")], np.sin(2 * np.pi * days / 7))[0, 1] > 1 - 1e-9
    np.testing.assert_allclose(np.linalg.norm(matrix[:, -512:], axis=1), 1)
    geomml.save(encoder, Path("m"))
    run("export m -o m.npz")
    np.testing.assert_allclose(exported("m.npz", NEW), matrix, atol=1e-9)
