import io
import json
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import geomml
from tests.support import run

pytestmark = pytest.mark.filterwarnings("ignore:(Set aside|Filled in|.*unseen in training|These rows differ)")


def sales(n, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"s{seed}-{i}" for i in range(n)],
            "town": rng.choice(["A", "B", "C", f"new{seed}", None], n, p=[0.6, 0.34, 0.005, 0.025, 0.03]),
            "rooms": np.where(rng.random(n) < 0.05, np.nan, rng.integers(1, 5, n)),
            "area": rng.uniform(30, 200, n).round(1),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(2000, size=n), "D"),
        },
        index=1000 + 3 * np.arange(n),
    )
    return frame.assign(price=frame["area"] * 2 + rng.normal(0, 9, n))


SOLD, NEW = sales(1200, 0), sales(60, 1)
FILTERS = [
    ({"same": "town"}, lambda row: SOLD["town"] == row["town"]),
    ({"same": ["town", "rooms"]}, lambda row: (SOLD["town"] == row["town"]) & (SOLD["rooms"] == row["rooms"])),
    ({"earlier": "sold"}, lambda row: SOLD["sold"] < row["sold"]),
    ({"earlier": "rooms"}, lambda row: SOLD["rooms"] < row["rooms"]),
    ({"within": {"area": 0.3}}, lambda row: (SOLD["area"] - row["area"]).abs().round(6) <= 0.3),
    ({"within": {"sold": timedelta(3)}}, lambda row: (SOLD["sold"] - row["sold"]).abs() <= timedelta(3)),
    (
        {"same": "rooms", "earlier": "sold", "within": "sold=40"},
        lambda row: (SOLD["rooms"] == row["rooms"]) & (row["sold"] - SOLD["sold"]).dt.days.between(1, 40),
    ),
]


@pytest.fixture(scope="module", params=["local-gmml", "manhattan"])
def model(request):
    with pytest.warns(UserWarning, match="Set aside"):
        return geomml.fit(SOLD, "price", method=request.param, task="regression")


@pytest.mark.parametrize(("filters", "passes"), FILTERS, ids=[str(each[0]) for each in FILTERS])
@pytest.mark.slow
def test_the_search_is_exact(model, filters, passes):
    found, entries = model.neighbors(NEW, 4, **filters), model.explain(NEW[:8], 4, **filters)
    gaps = cdist(
        model.transform(NEW),
        model.transform(SOLD),
        model._model.space.searched_distance.replace("manhattan", "cityblock"),
    )
    for i, (_, row) in enumerate(NEW.iterrows()):
        allowed = np.flatnonzero(passes(row).fillna(False))
        best = allowed[np.argsort(gaps[i, allowed], stable=True)[:4]]
        expected = {"neighbor": SOLD["id"].iloc[best], "index": SOLD.index[best], "distance": gaps[i, best]}
        for name, values in (expected | {"label": SOLD["price"].iloc[best]}).items():
            assert [found[f"{name}_{rank}"][i] for rank in range(1, 5)] == pytest.approx([*values, *[None] * 4][:4])
        assert i >= 8 or [case["id"] for case in entries[i]["cases"]] == list(expected["neighbor"])
    np.testing.assert_allclose([entry["prediction"] for entry in entries], model.predict(NEW[:8]))


def test_show_gives_each_case_s_own_values(model):
    found = model.neighbors(NEW, 2, show="area,sold,price")
    assert found.columns[:6] == ["neighbor_1", "distance_1", "label_1", "area_1", "sold_1", "neighbor_2"]
    cases = SOLD.loc[found["index_2"].to_list()]
    assert (found["area_2"].to_list(), found["sold_2"].to_list()) == (
        list(cases["area"]),
        list(cases["sold"].astype(str)),
    )


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"same": "twon"}, "Did you mean 'town'"),
        ({"same": "price"}, "it is the label"),
        ({"same": "id"}, "set it aside"),
        ({"earlier": "town"}, "numbers or dates"),
        *(({"within": each}, "a number from 0") for each in ("area", "area=-1", "area=nan", {"area": "far"})),
    ],
)
def test_a_bad_filter_is_named(model, filters, message):
    with pytest.raises(ValueError, match=message):
        model.neighbors(NEW, **filters)


def test_cases_can_be_filtered_by_the_group_column(folder):
    SOLD.dropna().to_csv("sold.csv", index=False)
    run("fit sold.csv --label price --group town --method gmml -o m")
    found = pd.read_csv(io.StringIO(run("neighbors m sold.csv -k 2 --same town --show town").stdout))
    assert list(found["town_2"]) == list(SOLD.dropna()["town"])


@pytest.mark.parametrize("route", ["model", "estimator", "command", "command on an estimator", "no label"])
def test_a_category_that_came_with_added_rows_is_matched_and_forgotten(route, folder):
    X, towns = SOLD.drop(columns="price"), ["Xanadu", "Yonder", "Xanadu", "A"] * 2 + [" xanadu", "Yonder"] * 2
    if route.endswith("estimator"):
        model = geomml.MetricRegressor("local-gmml").fit(X, SOLD["price"])
    else:
        model = geomml.fit(X) if route == "no label" else geomml.fit(SOLD, "price", method="gmml", task="regression")
    more, asked = NEW[:12].assign(town=towns), NEW[20:23].assign(town=["XANADU", "Yonder", "Zion"])
    places = model.transform(asked)
    if route.startswith("command"):
        geomml.save(model, "m")
        more.to_csv("more.csv", index=False)
        run("add m more.csv --label price -o grown")
    else:
        for part in (more[:1], more[1:]):
            model.add(part, None if route == "no label" else part["price"])
        geomml.save(model, "grown")

    def cases(model):
        found = model.neighbors(asked, 7, same="town", show="town")
        ids = [set(row) - {None} for row in found.select("^neighbor_.*$").rows()]
        return ids, found["town_1"].to_list()

    model, ids, others = geomml.load("grown"), more["id"][::2], set(more["id"][more["town"] == "Yonder"])
    assert cases(model) == ([set(ids), others, set()], ["Xanadu", "Yonder", None])
    np.testing.assert_array_equal(model.transform(asked), places)
    geomml.save(model.remove(ids), "fewer")
    assert b"anadu" not in (folder / "fewer").read_bytes()
    assert cases(geomml.load("fewer")) == ([set(), others, set()], [None, "Yonder", None])


def test_a_row_that_is_left_out_leaves_no_category(model, folder):
    geomml.save(model, "m")
    NEW[:2].assign(town=["Xanadu", "Yonder"], price=[None, 100]).to_csv("more.csv", index=False)
    assert "Left out 1 row" in run("add m more.csv -o grown").stderr
    assert [name in (folder / "grown").read_bytes() for name in (b"Xanadu", b"Yonder")] == [False, True]


def test_an_estimator_without_ids_keeps_no_category_of_refused_rows(folder):
    X = SOLD[["town", "area"]]
    model = geomml.MetricRegressor("local-gmml").fit(X, SOLD["price"])
    with pytest.raises(ValueError, match="y"):
        model.add(X[:2].assign(town="Xanadu"), [1.0])
    geomml.save(model.add(X.iloc[0].to_dict() | {"town": "Yonder"}, [1.0]), "m")
    assert b"Xanadu" not in (folder / "m").read_bytes()
    assert model.neighbors(X[:1].assign(town="Yonder"), 1, same="town")["label_1"].to_list() == [1.0]


@pytest.mark.slow
def test_the_command_leaves_gaps(folder):
    SOLD.to_csv("sold.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    run("fit sold.csv --label price --method gmml -o m")
    flags = "--same town --earlier sold --within area=9 --show town,area"
    printed = pd.read_csv(io.StringIO(run(f"neighbors m new.csv -k 2 {flags}").stdout))
    is_found = printed["neighbor_1"].notna().to_numpy()
    assert 40 < is_found.sum() < 60
    assert list(printed["town_1"][is_found]) == list(NEW["town"][is_found])
    run(f"neighbors m new.csv -k 2 {flags} -o out.parquet")
    assert list(pd.read_parquet("out.parquet")["label_1"].notna()) == list(is_found)
    assert "cannot hold" in run(f"neighbors m new.csv {flags} -o out.npy", 1).stderr
    assert [bool(row["cases"]) for row in json.loads(run(f"explain m new.csv {flags} --json").stdout)["rows"]] == list(
        is_found
    )
    assert "No training row passes" in run(f"explain m new.csv {flags} --rows all --report page.html").stdout


INDEXES = [
    pd.Index([f"k{i}" for i in range(40)]),
    pd.date_range("2020-01-01", periods=40),
    pd.date_range("2020-01-01", periods=40, tz="Asia/Tokyo"),
    pd.MultiIndex.from_product([["a", "b"], range(20)]),
]


@pytest.mark.parametrize("index", INDEXES, ids=lambda index: str(index.dtype))
def test_a_pandas_index_survives_saving_and_adding(index, folder):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), index, ["a", "b"])
    geomml.save(geomml.MetricRegressor().fit(X[:30], X["a"][:30]).add(X[30:], X["a"][30:]), "m")
    labels = geomml.load("m").neighbors(X, 1)["index_1"].to_list()
    assert [X.loc[label, "b"] for label in labels] == list(X["b"])
