"""Places on the globe, and comparable cases that are near and of the same kind."""

import functools
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import haversine_distances

import geomml
from geomml import MetricClassifier, MetricNeighbors, MetricRegressor, read_table
from geomml._jobs.export import recipe
from tests.support import run

pytestmark = pytest.mark.usefixtures("folder")


def homes(n=900, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"lat": rng.uniform(47, 47.4, n).round(5), "lon": rng.uniform(8, 8.6, n).round(5)})
    X = X.assign(area=rng.uniform(40, 200, n).round(), built=rng.integers(1900, 2020, n), type=rng.choice([*"ABC"], n))
    return X.assign(price=3 * X["area"] + 50 * (X["lat"] - 47 > (X["lon"] - 8) / 1.5) + rng.normal(0, 10, n))


HOMES, NEW = homes(), homes(40, 1).drop(columns="price")


@functools.cache
def model():
    return MetricRegressor().fit(HOMES, "price")


def km(rows, others):
    return 6371.0088 * haversine_distances(np.radians(rows[["lat", "lon"]]), np.radians(others[["lat", "lon"]]))


def ids_of(frame):
    return frame.select("^neighbor_.*$").to_numpy()


@pytest.mark.parametrize(
    ("columns", "options", "places"),
    [
        (["Latitude", "Longitude"], {}, ["location"]),
        (["pickup_lat", "pickup_lng", "dropoffLat", "dropoffLon"], {}, ["pickup", "dropoff"]),
        (["north", "east"], {"places": [("north", "east")]}, ["location"]),
        (["north", "east"], {"place": "north,east"}, ["location"]),
        (["lat", "lon"], {"numeric": "lat"}, []),
        (["plate", "along"], {}, []),
    ],
)
def test_pairs_of_columns_are_found(columns, options, places):
    frame = pd.DataFrame(np.tile(HOMES[["lat", "lon"]], len(columns) // 2), columns=columns).assign(y=HOMES["type"])
    assert read_table(frame, "y", **options).describe()["places"] == places


@pytest.mark.parametrize(("names", "options"), [({}, {}), ({"lat": "breite"}, {"places": "breite,lon"})])
def test_a_place_survives_decimal_commas_a_bad_coordinate_and_a_far_one(names, options):
    frame = HOMES.round(3).assign(lat=np.r_[-999, 10.5, HOMES["lat"][2:].round(3)])
    frame.rename(columns=names).to_csv("t.csv", index=False, sep=";", decimal=",")
    table = read_table("t.csv", "price", **options)
    assert table.describe()["places"] == ["location"]
    assert_allclose(table.features.numeric[:, 0], frame["lat"].replace(-999, np.nan))


def test_other_pairs_are_no_places():
    for name, cell in [("ratings", "0.5,{0:.1f}"), ("coordinates", "[{1}, {0}]"), ("location", "-121.{2},{0}")]:
        frame = HOMES[["area", "price"]].assign(
            **{name: [*map(cell.format, HOMES["lat"], HOMES["lon"], HOMES["built"])]}
        )
        fitted = MetricRegressor("euclidean").fit(frame, "price")
        assert (fitted.describe()["places"], np.isfinite(fitted.predict(frame[:2])).all()) == ([], True)


def test_a_chosen_place_must_hold_degrees():
    for places in ("area,lon", "lat", "type,lon"):
        with pytest.raises(ValueError, match="latitude from -90 to 90"):
            read_table(HOMES, "price", places=places)


@pytest.mark.parametrize("form", ["{0},{1}", "{0} {1}", "({0}, {1})", "POINT ({1} {0})", "SRID=4326;POINT({1} {0})"])
def test_a_place_in_one_cell(form):
    cells = ["unknown", *map(form.format, HOMES["lat"][1:], HOMES["lon"][1:])]
    (frame := HOMES.drop(columns=["lat", "lon"]).assign(location=cells)).to_csv("t.csv", index=False)
    for table in (read_table(frame, "price"), read_table("t.csv", "price")):
        assert table.describe()["places"] == ["location"]
        assert_allclose(table.features.numeric[:, -2:], HOMES[["lat", "lon"]].mask(HOMES["lat"] == HOMES["lat"][0]))
    fitted = MetricRegressor("gmml").fit(frame, "price")
    assert_allclose(fitted.predict(frame.iloc[5].to_dict()), fitted.predict("t.csv")[5])
    geomml.save(fitted, "m")
    run("export m -o m.npz")
    assert_allclose(recipe.transform(np.load("m.npz"), frame[1:]), fitted.transform(frame[1:]), atol=1e-8)


@pytest.mark.parametrize(("lat", "lon"), [((88, 90), (-180, 180)), ((-18, -16), (178, 182)), ((-90, 90), (-180, 180))])
def test_the_nearest_places_are_those_on_the_globe(lat, lon):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"lat": rng.uniform(*lat, 300), "lon": (rng.uniform(*lon, 300) + 180) % 360 - 180})
    found = ids_of(MetricNeighbors().fit(X[:250]).neighbors(X[250:]))
    assert found.tolist() == km(X[250:], X[:250]).argsort(axis=1)[:, :5].tolist()


def test_within_takes_kilometres():
    found, lengths = ids_of(model().neighbors(NEW, within={"location": 1.5})), km(NEW, HOMES)
    for ids, own in zip(found, lengths, strict=True):
        ids = ids[~np.isnan(ids)].astype(int)
        assert (own[ids] <= 1.5).all()
        assert len(ids) == min(5, (own <= 1.5).sum())


@pytest.mark.slow
def test_comparables_are_nearer_and_more_alike_than_the_nearest_points():
    shown, nearest = ids_of(model().neighbors(NEW)), model().kneighbors(NEW)[1]
    lengths = [np.median(np.take_along_axis(km(NEW, HOMES), ids, axis=1)) for ids in (shown, nearest)]
    assert lengths[0] < 0.7 * lengths[1]
    assert (HOMES["type"].to_numpy()[shown] == NEW[["type"]].to_numpy()).mean() > 0.95
    assert [[case["id"] for case in each["cases"]] for each in model().explain(NEW)] == shown.tolist()


def test_weights_choose_the_cases_and_change_no_prediction():
    plain, weighted = (model().explain(NEW, weights=weights) for weights in (None, {"built": 3}))
    gaps = [
        np.mean([abs(case["values"]["built"] - each["values"]["built"]) for each in entries for case in each["cases"]])
        for entries in (plain, weighted)
    ]
    assert gaps[1] < 0.5 * gaps[0]
    assert [each["prediction"] for each in plain] == [each["prediction"] for each in weighted]


def test_an_explanation_gives_each_case_its_distance_and_bearing():
    entry = (entries := model().explain(NEW[:1]))[0]
    assert "location" in entry["account"]["columns"]
    assert " km" in str(entries)
    for case in entry["cases"]:
        way, other = case["places"]["location"], HOMES.loc[[case["id"]]]
        assert_allclose(way["km"], km(NEW[:1], other)[0, 0])
        north = (other["lat"].item() - NEW["lat"][0]) * 111.195
        assert_allclose(way["km"] * np.cos(np.radians(way["bearing"])), north, atol=0.05)


def test_the_page_draws_the_cases_with_a_scale():
    geomml.save(model(), "m")
    NEW.assign(lat=NEW["lat"].mask(NEW.index == 1)).to_csv("new.csv", index=False)
    run("explain m new.csv --rows 1,2 --within location=9 --weight built=2 --report why.html")
    page = Path("why.html").read_text()
    assert (page.count("<svg"), page.count('<circle r="5"'), " km</text>" in page, "://" in page) == (
        1,
        5,
        True,
        False,
    )


def test_exports_hold_places_orders_and_the_time_between_dates():
    listed = pd.Timestamp("2023-01-01", tz="Europe/Zurich") + pd.to_timedelta(HOMES["built"] - 1900, "D")
    X = HOMES.assign(type=pd.Categorical(HOMES["type"], ordered=True), listed=listed, sold=listed[::-1].to_numpy())
    X.loc[3, "lon"], X.loc[4, "type"], X.loc[5, "sold"] = np.nan, np.nan, pd.NaT
    geomml.save(fitted := MetricRegressor("gmml").fit(X, "price"), "m")
    run("export m -o m.npz")
    run("export m -o m.onnx")
    expected = fitted.transform(X := X[:20])
    assert_allclose(
        recipe.transform(np.load("m.npz"), X.assign(listed=listed.dt.tz_convert("UTC"))), expected, atol=1e-8
    )
    clocks = {name: (X[name].dt.tz_localize(None) - pd.Timestamp(0)).dt.total_seconds() for name in ("listed", "sold")}
    inputs = {
        name: np.array(values, float) for name, values in (dict(X[["lat", "lon", "area", "built"]]) | clocks).items()
    }
    inputs["type"] = np.array([str(each) for each in X["type"]], object)
    assert_allclose(onnxruntime.InferenceSession("m.onnx").run(None, inputs)[0], expected, atol=1e-6)


def reviews():
    rng = np.random.default_rng(0)
    is_good, filler = rng.random(300) < 0.5, ["the", "room", "was", "and", "staff", "we", "stayed", "there", "very"]
    texts = [
        " ".join([*rng.choice(filler, 8), "superb" if good else "filthy", *rng.choice(filler, 8)]) for good in is_good
    ]
    return pd.DataFrame({"review": texts, "nights": rng.integers(1, 9, 300)}), is_good ^ (rng.random(300) < 0.1)


def test_an_explanation_names_the_telling_word_and_prints_whole_words():
    X, y = reviews()
    entries = MetricClassifier().fit(X[:280], y[:280]).explain(X[280:])
    for entry in entries:
        word, amount = next(iter(entry["words"]["review"].items()))
        assert (word, amount > 0) == ("superb" if entry["prediction"] else "filthy", True)
        for case in entry["cases"]:
            assert 0 <= case["adjusted"] <= 1
            assert_allclose(
                (case["label"] == entry["prediction"]) + sum(case["adjustments"].values()), case["adjusted"], atol=1e-9
            )
    assert X["review"][280] in str(entries)
