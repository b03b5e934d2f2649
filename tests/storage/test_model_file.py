import copy
import json
import pickle
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import geomml
from geomml._storage.records import RECORDS, VERSION, class_at
from tests.release.answers import answers_of, rows_for
from tests.storage.models import estimators, manifest_of, rewrite, table_model
from tests.support import ROOT, allocating_under, assert_same_metric, blobs, plant_table, run

ESTIMATORS = estimators()
pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_comes_back_whole(name):
    model, X = ESTIMATORS[name]
    geomml.save(model, "m")
    loaded = geomml.load("m")
    assert repr(clone(loaded)) == repr(model)
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))
    np.testing.assert_array_equal(loaded.feature_importances_, model.feature_importances_)
    np.testing.assert_equal(*({k: v for k, v in vars(each).items() if k.endswith("_")} for each in (loaded, model)))


def test_a_loaded_stream_carries_on():
    X, y = blobs()
    geomml.save(geomml.GMML().partial_fit(X[y == 0], y[y == 0]), "m")
    assert_same_metric(geomml.load("m").partial_fit(X[y > 0], y[y > 0]), geomml.GMML().fit(X, y))


def test_metric_only_holds_no_row():
    for metric_only in (False, True):
        geomml.save(table_model("gmml", metric_only=metric_only), "m")
        manifest, arrays = manifest_of("m")
        assert ("p042" in json.dumps(manifest)) != metric_only
        assert any(90 in array.shape for array in arrays.values()) != metric_only
    with pytest.raises(ValueError, match="metric_only"):
        geomml.load("m").predict(plant_table().dropna())


def test_foreign_missing_and_newer_files():
    np.savez("foreign.npz", a=np.eye(2))
    Path("foreign.pkl").write_bytes(pickle.dumps(ESTIMATORS["GMML"][0]))
    Path("empty").touch()
    for name in ("foreign.npz", "foreign.pkl", "empty"):
        with pytest.raises(ValueError, match="not a geomml model"):
            geomml.load(name)
    with pytest.raises(FileNotFoundError, match="no model file"):
        geomml.load("absent")


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest.update(version=VERSION + 1),
        lambda manifest: manifest["estimator"].update({"class": "eval"}),
        lambda manifest: manifest["estimator"]["parameters"].update(momentum=0.9),
        lambda manifest: manifest["estimator"].update(cache=None),
        lambda manifest: manifest["estimator"]["model"].update(offset=1),
        lambda manifest: manifest["estimator"]["model"]["columns"]["stages"][0].update(type="curved_map"),
        lambda manifest: manifest["estimator"]["model"]["columns"].update(distance="oracle"),
        lambda manifest: manifest["estimator"]["model"].update(scoring="oracle"),
    ],
)
def test_what_this_release_does_not_know_is_from_a_newer_one(change):
    geomml.save(table_model("gmml"), "m")
    rewrite("m", change)
    with pytest.raises(ValueError, match=r"from a newer geomml.*Upgrade"):
        geomml.load("m")


@pytest.mark.parametrize("shape", [(10**11, 4), (10**30, 4), (4, 10**9), (10**30, 0), (-1, 4)])
@pytest.mark.parametrize("name", ["manifest.npy", "array0.npy"])
@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_header_that_claims_too_much_allocates_nothing(shape, name, compression):
    geomml.save(ESTIMATORS["GMML"][0], "good")
    with zipfile.ZipFile("good") as good, zipfile.ZipFile("m", "w", compression) as bad:
        for each in good.namelist():
            with bad.open(each, "w") as member:
                if each == name:
                    np.lib.format.write_array_header_1_0(
                        member, {"descr": "<f8", "fortran_order": False, "shape": shape}
                    )
                member.write(bytes(128) if each == name else good.read(each))
    with allocating_under(5), pytest.raises(ValueError, match="damaged"):
        geomml.load("m")


@pytest.mark.parametrize("method", ["gmml", "gmml-cv", "local-gmml", "euclidean"])
@pytest.mark.parametrize("route", ["", "--stream"])
def test_no_row_can_be_read_back_from_a_metric(method, route):
    X, y = blobs(60, 4)
    y[0] = 3  # the mean of a class of one row is that row
    pd.DataFrame(X, columns=list("abcd")).assign(label=y).to_csv("t.csv", index=False)
    run(f"fit t.csv --label label --method {'gmml' if route else method} {route} --metric-only -o m")
    vectors = [
        row for array in manifest_of("m")[1].values() if array.shape[-1:] == (4,) for row in array.reshape(-1, 4)
    ]
    candidates = [*vectors, *(first + second for first in vectors for second in vectors)]
    assert cdist(candidates, np.r_[X, (X - X.mean(axis=0)) / X.std(axis=0)]).min() > 1e-3


def test_a_metric_of_wide_rows_is_not_called_private():
    comparison = geomml.compare(*blobs(12, 30), methods=["gmml"], folds=2)
    with pytest.warns(UserWarning, match="combinations of the rows"):
        comparison.fit_model(metric_only=True)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pickle_names_no_private_class_or_attribute(name):
    model, X = ESTIMATORS[name]
    content = pickle.dumps(model, protocol=2)
    assert set(re.findall(rb"geomml\.[\w.]+", content)) == {b"geomml._storage.pickling"}
    assert b"_metric" not in content
    np.testing.assert_array_equal(pickle.loads(content).transform(X), model.transform(X))


def test_a_subclass_and_the_commands_model_pickle():
    model, rows = table_model("gmml"), plant_table(seed=1).dropna()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(rows), model.predict(rows))
    mine = type("Mine", (geomml.GMML,), {})(0.2).fit(*blobs())
    assert type(copy.deepcopy(mine)) is type(mine)
    assert_same_metric(copy.deepcopy(mine), mine)


def test_every_record_describes_itself():
    # A dataclass with no docstring gets its signature for one.
    assert [tag for tag in RECORDS if class_at(tag).__doc__.startswith(f"{class_at(tag).__name__}(")] == []


@pytest.mark.parametrize(
    "name", ["table", "table-plain", "table-values", "table-metric-only", "cells", "pipeline-chain", "wide", "streamed"]
)
@pytest.mark.parametrize("version", [2, 3, VERSION])
@pytest.mark.slow
def test_arrays_that_disagree_are_refused_as_they_load(name, version):
    source, rows = ROOT / f"tests/release/version_{min(version, 3)}/{name}.model", rows_for(name)
    if version == VERSION:
        geomml.save(geomml.load(source), source := Path("whole"))
    whole, arrays, refused = answers_of(geomml.load(source), rows), manifest_of(source)[1], 0
    for key, array in arrays.items():
        changes = [array.take(range(array.shape[axis] - 1), axis) for axis in range(array.ndim) if array.shape[axis]]
        for changed in (changes + ([array + np.int64(10**6)] if array.dtype.kind == "i" else [])) * (key != "manifest"):
            with open("m", "wb") as file:
                np.savez(file, **arrays | {key: changed})
            try:
                model = geomml.load("m")
            except ValueError as error:
                assert "damaged" in str(error)
                refused += 1
            else:
                # Some lengths are free, such as that of the training rows' spacings.
                assert answers_of(model, rows).keys() == whole.keys(), key
    assert refused > len(arrays) / 2


def test_damage_is_refused_or_harmless():
    model, rows, rng = table_model("gmml"), plant_table(seed=1).dropna(), random.Random(0)
    geomml.save(model, "m")
    whole, expected = Path("m").read_bytes(), model.transform(rows)
    for at in rng.sample(range(60, len(whole)), 150):
        Path("m").write_bytes(whole[:at])
        with pytest.raises(ValueError, match="damaged or truncated"):
            geomml.load("m")
        Path("m").write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            loaded = geomml.load("m")
        except ValueError as error:
            assert "damaged" in str(error)
        else:
            np.testing.assert_array_equal(loaded.transform(rows), expected)


def test_what_cannot_be_saved(folder):
    with pytest.raises(NotFittedError):
        geomml.save(geomml.GMML(), "m")
    with pytest.raises(ValueError, match="not a str"):
        geomml.save("m", ESTIMATORS["GMML"][0])
    assert list(folder.iterdir()) == []
    model = geomml.GMMLCV([0.5], scoring=lambda voter, X, y: voter.score(X, y)).fit(*blobs())
    with pytest.warns(UserWarning, match="scoring is a function"):
        geomml.save(model, "m")
    assert_same_metric(geomml.load("m"), model)
