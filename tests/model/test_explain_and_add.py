import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

import geomml
from tests.model.models import COLUMNS, NEW, PLANTS, fitted
from tests.support import ROOT, run

pytestmark = pytest.mark.filterwarnings("ignore:(Filled in|There are few rows)")
VERSION_1 = ROOT / "tests/release/version_1"


def as_record(row):
    return {name: None if pd.isna(row[name]) else row[name] for name in COLUMNS}


@pytest.mark.parametrize("method", ["local-gmml", "manhattan", "chebyshev"])
@pytest.mark.parametrize("k", ["auto", 3])
def test_cases_are_the_nearest_rows_in_their_own_units(method, k):
    model = fitted(PLANTS[COLUMNS], PLANTS["kind"], method, k=k)
    gaps = cdist(
        model.transform(NEW),
        model.transform(PLANTS),
        model._model.space.searched_distance.replace("manhattan", "cityblock"),
    )
    for i, entry in enumerate(model.explain(NEW)):
        assert entry["prediction"] == model.predict(NEW)[i]
        assert entry["values"] == as_record(NEW.iloc[i])
        np.testing.assert_allclose([case["distance"] for case in entry["cases"]], np.sort(gaps[i])[:5])
        for case in entry["cases"]:
            source = PLANTS.iloc[case["id"]]
            assert (case["label"], case["values"]) == (source["kind"], as_record(source))
        assert 0 < entry["share"] <= 1
        assert k == "auto" or (entry["share"], entry["other_rows"]) == (pytest.approx(1), 0)


@pytest.mark.parametrize("k", ["auto", 3])
def test_weights_add_up_to_the_prediction(k):
    twice = pd.concat([PLANTS, PLANTS[:9].assign(height=1400)])
    model = fitted(twice[["width", "leaves", "kind"]], twice["height"], task="regression", k=k)
    for entry in model.explain(NEW[:5], k=1000):
        assert sum(case["weight"] * case["label"] for case in entry["cases"]) == pytest.approx(
            entry["prediction"], 1e-4
        )
        assert entry["share"] == pytest.approx(1)
        assert entry["interval"][0] < entry["prediction"] < entry["interval"][1]


@pytest.mark.parametrize("width", [4, 300])
def test_columns_that_make_cases_near_or_far(width):
    X = np.random.default_rng(0).normal(size=(150, width))
    model, query = fitted(X, X[:, 1] > 0, "gmml"), X[:1].copy()
    query[0, 2] += 0.3
    (entry,) = model.explain(query, k=1)
    assert entry["far"] == entry["cases"][0]["far"] == {"column 3": pytest.approx(1)}
    if width == 4:
        assert [next(iter(entry["near"])) for entry in model.explain(X[:30])].count("column 2") > 15


@pytest.mark.parametrize("name", ["table", "table-plain", "table-nca"])
def test_a_version_1_model_offers_the_rest(name, folder):
    model, new = geomml.load(VERSION_1 / f"{name}.model"), VERSION_1 / "new.csv"
    chances = model.predict_proba(new)
    np.testing.assert_allclose(chances * model.n_neighbors_, np.round(chances * model.n_neighbors_), atol=1e-9)
    assert f" of {model.n_neighbors_} votes" in str(model.explain(new))
    assert model.novelty(new).shape == (len(chances),)
    # A case's values, given back as a row, must land on that case.
    case = model.explain(new)[0]["cases"][0]
    assert case["values"] is not None or model.describe()["outputs"] < model._model.schema.width
    if case["values"] is not None:
        assert model.neighbors(case["values"], 1).row(0) == (case["id"], pytest.approx(0, abs=1e-4), case["label"])
    with pytest.warns(UserWarning, match="already holds 5 ids"):
        model.add(new, ["novel"] * len(chances))
    geomml.save(model, "m")
    assert set(geomml.load("m").neighbors(new, 1)["label_1"]) == {"novel"}
    assert str(geomml.load("m").explain(new)).count("novel") >= len(chances)


def test_the_command_prints_gives_json_and_a_page(plants):
    plants.replace({"clay": "<script>x</script>", "fern": "\x1b[31mfern"}).to_csv("t.csv", index=False)
    run("fit t.csv --label kind --method gmml -o m")
    result = run("explain m t.csv --report out.html")
    assert result.stdout.count("a typical row") == 10
    assert "first 10 of 90" in result.stderr
    page = Path("out.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "\x1b" not in page + result.stdout
    assert json.loads(run("explain m t.csv --json").stdout)["rows"] == geomml.load("m").explain("t.csv")
    rows = json.loads(run("explain m t.csv --json --rows 5,1,88-89 -k 2").stdout)["rows"]
    assert [(row["row"], row["id"], len(row["cases"])) for row in rows] == [
        (n, f"p{n - 1:03}", 2) for n in (1, 5, 88, 89)
    ]
    assert "has 90 data rows" in run("explain m t.csv --rows 91", 1).stderr
    for rows in ("0", "3-2", "x", "1,,2"):
        run(f"explain m t.csv --rows {rows}", 2)
    assert "would overwrite" in run("explain m t.csv --report t.csv", 1).stderr
    run("fit t.csv --label kind --method gmml --metric-only -o m")
    for command in ("explain m t.csv", "add m t.csv -o n"):
        assert "--metric-only" in run(command, 1).stderr


@pytest.mark.filterwarnings("ignore:(These rows differ|.*unlike all)")
def test_twenty_nines_teach_a_class():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(7).permutation(len(y))
    nines, others = order[y[order] == 9], order[y[order] < 9]
    train, test = others[:900], others[900:]
    model = fitted(X[train], y[train])
    before, places = model.score(X[test], y[test]), model.transform(X)
    assert model.add(X[nines[:20]], y[nines[:20]]) is model
    assert model.classes_.tolist() == list(range(10))
    assert model.score(X[nines[20:]], y[nines[20:]]) >= 0.8
    assert model.score(X[test], y[test]) >= before - 0.01
    np.testing.assert_array_equal(model.transform(X), places)


def test_an_added_class_is_not_favoured_as_a_rare_one():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 2)), np.arange(600) % 2
    X[:, 0] += 2 * y
    model = fitted(X[:400], y[:400], "euclidean", scoring="balanced_accuracy").add(
        rng.normal([1, 4], 1, (4, 2)), [-1] * 4
    )
    assert (model.predict(X[400:]) == -1).mean() < 0.05
    assert model.classes_[model.predict_proba(np.array([[1.0, 4]])).argmax()] == -1


@pytest.mark.parametrize("k", ["auto", 3])
def test_the_command_adds_to_a_copy(k, plants):
    run(f"fit plants.csv --label kind --method gmml -k {k} -o m")
    before, cedars = Path("m").read_bytes(), NEW[:12].assign(height=lambda rows: rows["height"] + 1300, kind="cedar")
    pd.concat([cedars, NEW[12:15]]).drop(columns="id").to_csv("more.csv", index=False)
    assert "15 rows, with 1 new class: 'cedar'" in run("add m more.csv -o n").stderr
    assert "would overwrite" in run("add m more.csv -o m", 1).stderr
    assert Path("m").read_bytes() == before
    grown = geomml.load("n")
    assert grown.describe()["stored_rows"] == grown.describe()["training_rows"] == 105
    assert (grown.predict(cedars) == "cedar").mean() > 0.8
    nearest = grown.explain(cedars[:1])[0]["cases"][0]
    assert (nearest["id"], nearest["values"]) == ("row 91", as_record(cedars.iloc[0]))
    cedars.drop(columns="kind").to_csv("bare.csv", index=False)
    assert "lacks the label column 'kind'" in run("add m bare.csv -o n", 1).stderr
    Path("labels.txt").write_text("oak\n" * 12)
    assert "'oak'" in run("add m bare.csv --labels labels.txt -o n").stderr


@pytest.mark.parametrize("k", ["auto", 1])
def test_adding_values_and_a_refused_call(k):
    X = np.linspace(0, 1, 60)[:, None]
    model = fitted(X[:40], 3 * X[:40, 0], "euclidean", task="regression", k=k)
    with pytest.raises(ValueError, match="a value for each"):
        model.add(X[40:], [1.0])
    assert model.describe()["stored_rows"] == 40
    np.testing.assert_allclose(model.add(X[40:], 3 * X[40:, 0]).predict(X[45:55]), 3 * X[45:55, 0], atol=0.05)
