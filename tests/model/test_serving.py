"""The command's model from Python, and `geomml predict`."""

import io
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.inspection import permutation_importance
from sklearn.metrics import balanced_accuracy_score, get_scorer, log_loss, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

import geomml
from geomml._jobs import streaming
from geomml._model.rules import kernel
from tests.model.models import COLUMNS, NEW, PLANTS, fitted, rare_class
from tests.storage.models import manifest_of
from tests.support import blobs, plant_table, run

pytestmark = pytest.mark.filterwarnings("ignore:Filled in")


def printed(command):
    return pd.read_csv(io.StringIO(run(command).stdout))


@cache
def plant_model(k="auto"):
    return fitted(PLANTS[COLUMNS], PLANTS["kind"], k=k)


@pytest.mark.parametrize("labels", [[10, 9, 2], [True, False, False], ["b", "c", "a"], [5.0, 2.0, 15.0]])
@pytest.mark.parametrize("k", ["auto", 3])
def test_labels_keep_their_type_and_chances_follow_classes(labels, k):
    X, codes = blobs()
    y = np.array(labels)[codes]
    model = fitted(X, y, "gmml", k=k)
    predicted, chances = model.predict(X), model.predict_proba(X)
    assert predicted.dtype == y.dtype
    assert model.classes_.tolist() == sorted(set(labels))
    assert model.score(X, y) == (predicted == y).mean() > 0.7
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert (model.classes_[chances.argmax(axis=1)] == y).mean() > 0.7


def test_scikit_learn_takes_it_as_a_fitted_classifier():
    model, X, y = plant_model(), NEW[COLUMNS], NEW["kind"]
    assert is_classifier(model)
    assert get_scorer("neg_log_loss")(model, X, y) == pytest.approx(-log_loss(y, model.predict_proba(X)))
    assert (
        COLUMNS[permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean.argmax()] == "height"
    )
    assert model.score(X.assign(label=y)) == model.score(X, y)
    assert clone(model).fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize("k", ["auto", 3])
def test_a_row_means_the_same_in_every_form(k):
    model, records = plant_model(k), NEW.to_dict("records")
    expected = model.predict_proba(NEW)
    np.testing.assert_allclose(model.predict_proba(records), expected, atol=1e-9)
    for i in range(8):
        for row in (records[i], NEW.iloc[i], NEW.iloc[[i]]):
            np.testing.assert_allclose(model.predict_proba(row), expected[[i]], atol=1e-9)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(NEW), expected)


@pytest.mark.parametrize("change", [{"leaves": "many"}, {"leaves": [1, 2]}, {"leaves": {"a": 1}}, {"leaves": np.inf}])
@pytest.mark.parametrize("method", ["predict", "explain"])
def test_an_error_never_prints_the_record(change, method):
    record = {"id": "Secret Name", "height": 1234.5, "width": 3.0, "leaves": 9, "soil": "clay"}
    for bad in (record | change, {name: record[name] for name in ("id", "height")}):
        with pytest.raises(ValueError, match="leaves") as error:
            getattr(plant_model(), method)(bad)
        assert "Secret" not in str(error.value)
        assert "1234" not in str(error.value)


@pytest.mark.parametrize("k", ["auto", 3])
def test_eight_threads_give_the_answers_of_one(k, monkeypatch):
    monkeypatch.setattr(kernel, "CELL_ROWS", 40)
    model, records = fitted(PLANTS[COLUMNS], PLANTS["kind"], k=k), NEW.to_dict("records")
    fresh = pickle.loads(pickle.dumps(model))

    def answers(model, record):
        return model.predict_proba(record).tolist(), model.novelty(record).tolist(), model.explain(record)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            together = list(pool.map(lambda record: answers(fresh, record), records))
    finally:
        sys.setswitchinterval(interval)
    assert together == [answers(model, record) for record in records]


def test_predictions_follow_the_score():
    (X, y), (new, truth) = rare_class(0), rare_class(1)
    usual, likeliest = fitted(X, y, "euclidean", scoring="balanced_accuracy"), fitted(X, y, "euclidean")
    assert usual.describe()["scoring"] == "balanced_accuracy"
    np.testing.assert_array_equal(likeliest.predict(new), likeliest.predict_proba(new).argmax(axis=1))
    gain = balanced_accuracy_score(truth, usual.predict(new)) - balanced_accuracy_score(truth, likeliest.predict(new))
    assert gain > 0.08
    assert "favours rare classes" in str(usual.explain(new[usual.predict(new) != likeliest.predict(new)][:1]))


@pytest.mark.parametrize("k", ["auto", 3])
@pytest.mark.parametrize("wild", [[], ["width"], ["height", "width", "leaves"]])
def test_a_row_of_nines_is_always_called_strange(k, wild, folder):
    frame = plant_table(150).assign(height=lambda frame: frame["height"] / 100)
    for row, name in enumerate(wild):
        frame.loc[row, name] = 9999
    frame.to_csv("t.csv", index=False)
    run(f"fit t.csv --label kind --method gmml -k {k} -o m")
    assert list(geomml.load("m")._model.schema.bounds) == wild
    assert "unlike" not in run("predict m t.csv").stderr
    frame.loc[7, ["height", "width", "leaves"]] = 9999
    frame.to_csv("t.csv", index=False)
    assert "1 row is unlike all training rows (data row 8)" in run("predict m t.csv").stderr
    assert printed("predict m t.csv --novelty")["novelty"][7] == 1


def test_ordinary_rows_are_not_called_strange_and_their_novelty_is_even():
    model, rows = plant_model(), plant_table(600, seed=2)
    model.predict(rows)
    assert 0.4 < model.novelty(rows).mean() < 0.6
    with pytest.warns(UserWarning, match="unlike all training rows"):
        model.predict(rows.iloc[0].to_dict() | {"leaves": 9999})


def test_a_row_of_unseen_categories_is_strange():
    frame = pd.DataFrame(np.random.default_rng(0).choice(["a", "b", "c"], (80, 3)), columns=["x", "y", "z"])
    with pytest.warns(UserWarning, match="unseen"):
        assert fitted(frame, frame["x"] == "a", "euclidean").novelty(dict.fromkeys("xyz", "9999")) == 1


def test_predict_adds_columns_on_request(plants):
    geomml.save(model := plant_model(), "m")
    found = printed("predict m plants.csv --probabilities --novelty")
    assert list(found.columns[:3]) == ["id", "prediction", "confidence"]
    np.testing.assert_allclose(found[[f"probability_{name}" for name in model.classes_]], model.predict_proba(plants))
    np.testing.assert_allclose(found["novelty"], model.novelty(plants))
    np.testing.assert_allclose(found["confidence"], found.filter(like="probability_").max(axis=1))
    assert "Use --probabilities" in run("predict m plants.csv --interval 0.9", 1).stderr


@pytest.mark.parametrize("flags", ["--method local-gmml", "--method gmml -k 4", "--method manhattan -k 4"])
def test_regression(flags, folder):
    plant_table(300).to_csv("t.csv", index=False)
    (new := plant_table(400, seed=1)).to_csv("new.csv", index=False)
    assert "the task is regression" in run(f"fit t.csv --label height {flags} -o m").stderr
    found, model = printed("predict m new.csv --interval 0.8"), geomml.load("m")
    assert is_regressor(model)
    assert not hasattr(model, "classes_")
    assert model.score(new) == pytest.approx(r2_score(new["height"], found["prediction"]))
    assert model.score(new) > 0.65
    assert 0.72 < new["height"].between(found["lower"], found["upper"]).mean() < 0.88
    np.testing.assert_allclose(model.predict_interval(new, 0.8), found[["lower", "upper"]])
    run("predict m new.csv -o out.npy")
    np.testing.assert_allclose(np.load("out.npy"), found["prediction"])
    assert "Use --interval" in run("predict m new.csv --probabilities", 1).stderr
    if "-k" in flags:
        gaps = cdist(
            model.transform(new),
            model.transform("t.csv"),
            model._model.space.searched_distance.replace("manhattan", "cityblock"),
        )
        means = plant_table(300)["height"].to_numpy()[np.argsort(gaps)[:, :4]].mean(axis=1)
        assert np.isclose(found["prediction"], means).mean() > 0.95  # the others are ties
        np.testing.assert_allclose(
            printed("neighbors m new.csv -k 4").filter(like="label_").mean(axis=1), found["prediction"]
        )


def test_a_stream_sizes_its_vote_on_a_sample_and_keeps_the_classes_shares(folder, monkeypatch):
    monkeypatch.setattr(streaming, "MOST_STORED_ROWS", 300)
    X, y = rare_class(1, 3000)
    pd.DataFrame(X, columns=["a", "b"]).assign(label=y).to_csv("t.csv", index=False)
    run("fit t.csv --label label --stream -o m")
    about = json.loads(run("inspect m --json").stdout)["model"]
    assert (about["rule"], about["k"] > 3) == ("vote", True)
    assert geomml.load("m").predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.04)
    assert "classes only" in run("fit t.csv --label a --task regression --stream -o m", 2).stderr


def test_predict_loads_no_scikit_learn(plants):
    geomml.save(plant_model(), "m")
    code = (
        "import sys; from geomml._cli import commands; commands(['predict', 'm', 'plants.csv'], standalone_mode=False);"
        "print(sorted({'sklearn', 'pandas', 'pyarrow', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("\n[]\n")


@pytest.mark.parametrize("n_rows", [6, 25, 400])
def test_a_metric_holds_no_training_value(n_rows, folder):
    X, y = np.random.default_rng(0).lognormal(size=(n_rows, 3)), np.arange(n_rows) % 2
    pd.DataFrame(X, columns=list("abc")).assign(label=y).to_csv("t.csv", index=False)
    leaks = {}
    for name, flag in (("whole", ""), ("metric", "--metric-only")):
        stderr = run(f"fit t.csv --label label --method gmml {flag} -o {name}").stderr
        held = np.concatenate([array.ravel() for key, array in manifest_of(name)[1].items() if key != "manifest"])
        secrets = np.r_[X, (X - X.mean(axis=0)) / X.std(axis=0), geomml.load(name).transform(X)].ravel()
        leaks[name] = np.isclose(held[:, None], secrets, rtol=0, atol=1e-9).sum()
    assert leaks["whole"] > leaks["metric"] == 0
    assert ("may be guessed" in stderr) == (n_rows < 10)
    whole, metric = (geomml.load(name).transform(X) for name in leaks)
    assert np.linalg.norm(metric - whole) < (0.3 if n_rows < 10 else 0.12) * np.linalg.norm(whole - whole.mean(axis=0))


@pytest.mark.filterwarnings("ignore:Set aside")
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_pipeline_is_saved_and_the_command_applies_it(output, plants):
    X, y = plants.drop(columns="kind"), plants["kind"]
    pipeline = make_pipeline(geomml.TableEncoder(), "passthrough", geomml.GMML(), geomml.MetricClassifier("euclidean"))
    geomml.save(pipeline.set_output(transform=output).fit(X, y), "m")
    loaded = geomml.load("m")
    assert list(loaded.named_steps) == list(pipeline.named_steps)
    np.testing.assert_array_equal(loaded.predict_proba(X), pipeline.predict_proba(X))
    np.testing.assert_allclose(printed("transform m plants.csv").iloc[:, 1:], pipeline.transform(X))
    assert printed("predict m plants.csv")["prediction"].tolist() == pipeline.predict(X).tolist()
    assert "TableEncoder + GMML" in run("inspect m").stdout
    assert "adjusted: fern" in run("explain m plants.csv --rows 1").stdout
    with pytest.raises(ValueError, match="'standardscaler' is a StandardScaler"):
        geomml.save(make_pipeline(StandardScaler(), geomml.GMML()).fit(*blobs()), "n")
    with pytest.raises(ValueError, match="GMML is not fitted"):
        geomml.save(make_pipeline(geomml.GMML()), "n")


@pytest.mark.filterwarnings("ignore:Set aside")
@pytest.mark.parametrize("between", ["passthrough", geomml.GMML()], ids=str)
@pytest.mark.parametrize("label", ["kind", "plot", "height"])
@pytest.mark.slow
def test_a_saved_pipeline_does_all_that_the_commands_model_does(between, label, folder):
    old, new = (plant_table(n, seed).assign(plot=np.arange(n) % 3 * 10 - 5, flat=1) for n, seed in ((90, 0), (12, 1)))
    columns, last = ["id", "width", "leaves", "soil", "flat"], geomml.MetricClassifier()
    if label == "height":
        between, last = (
            between if between == "passthrough" else geomml.GMML(target="continuous"),
            geomml.MetricRegressor(),
        )
    pipeline = make_pipeline(geomml.TableEncoder(), between, last).fit(old[columns], old[label])
    geomml.save(pipeline, "m")
    new.loc[:3, label] = {"kind": "cedar", "plot": 7, "height": 3000.0}[label]
    new[[*columns, label]].to_csv("new.csv", index=False)

    for entry in json.loads(run("explain m new.csv --json -k 20").stdout)["rows"]:
        assert entry["near"].keys() <= set(columns) and sum(entry["far"].values()) == pytest.approx(1, abs=0.02)
        for case in entry["cases"]:
            source = old.iloc[case["id"]]
            assert case["label"] == source[label]
            assert case["values"] == {name: None if pd.isna(source[name]) else source[name] for name in columns[1:-1]}

    assert "Added: 12 rows" in run("add m new.csv -o n").stderr
    pipeline[-1].add(pipeline[:-1].transform(new[columns]), new[label])
    grown = geomml.load("n")
    assert list(grown.named_steps) == list(pipeline.named_steps)
    assert grown.predict(old[columns]).tolist() == pytest.approx(pipeline.predict(old[columns]).tolist())
    geomml.save(pipeline[:-1], "m")
    assert "no rows" in run("add m new.csv -o n", 1).stderr


@pytest.mark.parametrize("unit_length", [False, True])
def test_the_command_and_the_estimator_are_one_fit(unit_length):
    X, y = blobs(300, 40)
    X = normalize(X) if unit_length else X
    X[299, 0] += 100 * X[:, 0].std()
    estimator, model = geomml.MetricClassifier().fit(X[:200], y[:200]), fitted(X[:200], y[:200])
    with pytest.warns(UserWarning, match="unlike all training rows"):
        np.testing.assert_allclose(model.predict_proba(X[200:]), estimator.predict_proba(X[200:]), atol=2e-3)
    np.testing.assert_allclose(model.novelty(X[200:]), estimator.novelty(X[200:]), atol=0.011)
    assert estimator.novelty(X[299:]) == 1


@pytest.mark.parametrize("k", ["auto", 3])
def test_compare_scores_the_model_that_it_would_save(k):
    (X, y), (new, truth) = rare_class(0), rare_class(1)
    comparison = geomml.compare(X, y, ["gmml-cv"], k=k, test=(new, truth), scoring="log_loss", baselines=False)
    chances = comparison.fit_model().predict_proba(new)[np.arange(len(truth)), truth]
    assert comparison["gmml-cv"].score == pytest.approx(-np.log(np.maximum(chances, 1e-15)).mean(), rel=1e-12)


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_a_model_of_nameless_numbers_takes_a_column_of_vectors(name, folder):
    X, y = blobs(30, 4)
    geomml.save(model := geomml.GMML().fit(X, y), "m")
    frame = pd.DataFrame({"id": [f"d{i}" for i in range(30)], "short": X[:, :3].tolist(), "v": X.tolist(), "n": y})
    write = pd.DataFrame.to_csv if name == "t.csv" else pd.DataFrame.to_parquet
    write(frame, name, index=False)
    found = printed(f"transform m {name}").set_index("id")
    assert found.index.tolist() == frame["id"].tolist()
    np.testing.assert_allclose(found, model.transform(X))
    for bad in (frame.drop(columns="v"), frame.assign(w=frame["v"])):
        write(bad, name, index=False)
        assert "one column of vectors of length 4" in run(f"transform m {name}", 1).stderr
