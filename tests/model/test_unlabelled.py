"""`geomml.fit`, models with no label, look-alikes and the map."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

import geomml
from tests.model.models import COLUMNS, NEW, PLANTS
from tests.support import order_table, run

pytestmark = pytest.mark.filterwarnings("ignore:(Set aside|Filled in)")


@pytest.mark.parametrize("method", ["auto", "gmml"])
def test_fit_gives_the_command_s_model(method, plants):
    run(f"fit plants.csv --label kind --method {method} -o m")
    expected, X = geomml.load("m").predict_proba(NEW), plants.drop(columns="kind")
    X.to_csv("bare.csv", index=False)
    for given in [("plants.csv", "kind"), (X, plants["kind"]), (Path("bare.csv"), list(plants["kind"]))]:
        np.testing.assert_allclose(geomml.fit(*given, method=method, id="id").predict_proba(NEW), expected, atol=1e-9)


@pytest.mark.slow
def test_each_column_counts_as_its_weight_says():
    X = order_table().drop(columns=["id", "late"]).assign(vector=list(np.random.default_rng(0).normal(size=(900, 9))))
    for name in X:
        alone = geomml.fit(X, weights=dict.fromkeys(X, 0) | {name: 3})
        assert alone.transform(X).var(axis=0).sum() == pytest.approx(3), name
    assert geomml.fit(X).transform(X).var(axis=0).sum() == pytest.approx(X.shape[1])
    numbers = X[["weight", "wait"]][:50]
    twice, weighted = geomml.fit(numbers.assign(again=numbers["wait"])), geomml.fit(numbers, weights={"wait": 2})
    np.testing.assert_allclose(
        pdist(twice.transform(numbers.assign(again=numbers["wait"]))), pdist(weighted.transform(numbers))
    )


def test_titles_match_however_a_code_is_written():
    codes = [f"{a}{b}-{n}{c}" for a in "kxw" for b in "stv" for n in (108, 180, 801) for c in "bw"]
    model = geomml.fit(pd.DataFrame({"title": [f"acme desk phone {code} with a cord" for code in codes]}))
    asked = pd.DataFrame({"title": [f"Phone, ACME {code.replace('-', '').upper()}" for code in codes]})
    assert model.neighbors(asked, 1)["index_1"].to_list() == list(range(len(codes)))


def test_the_command_needs_no_label(plants):
    run("fit plants.csv --no-label --ignore kind --weight height=4 -o m")
    expected = geomml.fit(plants.drop(columns="kind"), weights={"height": 4}).transform(NEW)
    np.testing.assert_allclose(geomml.load("m").transform(NEW), expected)
    pd.concat([plants[7:8], NEW[:1].assign(height=9000, id="giant")]).to_csv("new.csv", index=False)
    assert run("neighbors m new.csv -k 1").stdout.splitlines()[:2] == ["id,neighbor_1,distance_1", "p007,p007,0.0"]
    assert run("predict m new.csv --novelty").stdout.splitlines()[::2] == ["id,novelty", "giant,1.0"]
    assert "predicts nothing" in run("predict m new.csv", 1).stderr
    assert "What still sets them apart: height" in run("explain m new.csv --report page.html").stdout
    assert "giant" in Path("page.html").read_text("utf-8")
    run("add m new.csv --replace -o n")
    assert geomml.load("n").describe()["stored_rows"] == 91
    assert "relies" not in run("inspect n").stdout
    assert run("drift n plants.csv").stdout.startswith("None of 4 columns drifted")
    run("export n -o n.npz")
    for flags in ("--label kind", "--stream", "-k 3"):
        run(f"fit plants.csv --no-label {flags} -o m", 2)
    run("fit plants.csv --label kind --weight height=2 -o m", 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: geomml.fit(PLANTS, "kind", weights={"height": 2}), "with no label"),
        (lambda: geomml.fit(PLANTS, method="gmml"), "Name a label"),
        (lambda: geomml.fit(PLANTS, weights={"hieght": 2}), "Did you mean"),
        (lambda: geomml.fit(PLANTS[["height"]], weights={"height": 0}), "largest"),
        (lambda: geomml.fit(PLANTS).add(NEW, NEW["kind"]), "takes no y"),
        (lambda: geomml.fit(np.eye(9), weights={1: 2}), "by name, since 1 could count from 0"),
        (lambda: geomml.fit(np.eye(9)).neighbors(np.eye(9), same=np.int64(2)), "They are 'column 1'"),
        (lambda: geomml.fit(PLANTS).lookalikes(), "or else their ids"),
        (lambda: geomml.fit(PLANTS).lookalikes(ids=[]), "at least one"),
    ],
)
def test_a_bad_call_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def customers(width=12):
    """A twentieth of them are alike in two columns, and nowhere else."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, width)), [f"c{i}" for i in range(1000)]).add_prefix("x")
    X.iloc[:50, 3:5] = rng.normal([1, -1], 0.1, (50, 2))
    return X.assign(spent=3 * X["x0"])


@pytest.mark.parametrize("label", [None, "spent"])
def test_lookalikes_learn_which_columns_matter(label):
    X = customers()
    model = geomml.fit(X, label, method="gmml", task="regression") if label else geomml.fit(X)
    found, columns = model.lookalikes(ids=X.index[:10], n=40, return_columns=True)
    assert set(list(columns)[:2]) == {"x3", "x4"}
    assert sum(columns.values()) == pytest.approx(1)
    assert found["index"].to_list() == found["id"].to_list()
    assert found["score"].is_sorted(descending=True)
    assert not set(found["id"]) & set(X.index[:10])
    scaled = ((X - X.mean()) / X.std()).to_numpy()
    by_centroid = np.argsort(np.linalg.norm(scaled[10:] - scaled[:10].mean(axis=0), axis=1))[:40] < 40
    assert found["id"].is_in(list(X.index[:50])).sum() > by_centroid.sum()
    by_rows = model.lookalikes(X[:10], n=50)
    assert by_rows["id"][:40].to_list() == found["id"].to_list()


def test_lookalikes_of_one_row_of_copies_and_of_wide_rows():
    X = np.random.default_rng(0).normal(size=(60, 1600))
    X[:15] += X[0]
    model = geomml.fit(X)
    for given in (X[:1], X[[1, 1, 1]], X[:5]):
        assert sorted(model.lookalikes(given, n=15)["id"]) == list(range(15))
    assert geomml.fit(X[:2, :1]).lookalikes(ids=0)["id"].to_list() == [1]


def test_the_command_lists_lookalikes(plants):
    run("fit plants.csv --no-label --ignore kind -o m")
    given = plants[plants["soil"] == "clay"][:8]
    given.to_csv("given.csv", index=False)
    result = run(f"lookalikes m --ids {','.join(given['id'])} -n 10")
    assert "most in 'soil'" in result.stderr
    found = pd.read_csv(io.StringIO(result.stdout))
    assert list(plants.set_index("id").loc[found["id"], "soil"]) == ["clay"] * 10
    run("lookalikes m given.csv -n 10 -o out.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), found)
    run("lookalikes m", 2)
    assert "no row with the id" in run("lookalikes m --ids nobody", 1).stderr


@pytest.mark.parametrize("kind", ["classes", "values", "none", "estimator"])
def test_the_map_puts_a_known_row_on_its_point(kind):
    y = {"values": PLANTS["height"], "none": None}.get(kind, PLANTS["kind"])
    X, task = PLANTS[COLUMNS[kind == "values" :]], "regression" if kind == "values" else None
    model = (
        geomml.MetricClassifier().fit(X, y) if kind == "estimator" else geomml.fit(X, y, method="euclidean", task=task)
    )
    *stored, new = (
        np.asarray(each.get_offsets()) for each in geomml.plot.map(model, X[:3], Figure().subplots()).collections
    )
    assert (sum(map(len, stored)), len(new)) == (90, 3)
    assert np.abs(np.vstack(stored)[:, None] - new).sum(axis=2).min(axis=0).max() < 1e-9
    widest = np.linalg.eigvalsh(np.cov(model.transform(X).T))[::-1][:2]
    np.testing.assert_allclose(np.vstack(stored).var(axis=0, ddof=1), widest)
