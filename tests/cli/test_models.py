"""fit, transform, predict and neighbors."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import geomml
from geomml._files import options, source
from geomml._jobs import streaming
from tests.support import assert_same_metric, blobs, plant_table, run


@pytest.fixture
def new(plants):
    """New rows in new.csv, with their columns in another order, and a model in m."""
    run("fit plants.csv --label kind --method gmml -k 3 -o m")
    frame = plant_table(40, seed=1)
    frame[["soil", "leaves", "id", "width", "height"]].to_csv("new.csv", index=False)
    return frame


def printed(command):
    return pd.read_csv(io.StringIO(run(command).stdout))


def test_outputs_against_brute_force(plants, new):
    stored, queries = (printed(f"transform m {name}.csv").set_index("id") for name in ("plants", "new"))
    distances = cdist(queries, stored)
    order = np.argsort(distances)[:, :3]
    near, predicted = printed("neighbors m new.csv -k 3"), printed("predict m new.csv")
    assert list(near["id"]) == list(predicted["id"]) == list(queries.index) == list(new["id"])
    np.testing.assert_array_equal(near.filter(like="neighbor_"), plants["id"].to_numpy()[order])
    np.testing.assert_allclose(near.filter(like="distance_"), np.sort(distances)[:, :3])
    votes = [list(row) for row in plants["kind"].to_numpy()[order]]
    assert list(predicted["prediction"]) == [max(row, key=row.count) for row in votes]
    np.testing.assert_allclose(predicted["confidence"], [max(map(row.count, row)) / 3 for row in votes])
    assert (predicted["prediction"] == new["kind"]).mean() > 0.6


@pytest.mark.parametrize("command", ["transform", "predict", "neighbors"])
def test_every_output_format_holds_the_same(command, new, monkeypatch):
    expected = printed(f"{command} m new.csv")
    monkeypatch.setattr(source, "CHUNK_BYTES", 400)
    for name in ("out.csv", "out.tsv", "out.csv.gz", "out.parquet", "out.npy"):
        run(f"{command} m new.csv -o {name}")
    for found in (
        pd.read_csv("out.csv"),
        pd.read_table("out.tsv"),
        pd.read_csv("out.csv.gz"),
        pd.read_parquet("out.parquet"),
    ):
        pd.testing.assert_frame_equal(found, expected)
    values = expected.drop(columns=["id", "confidence"], errors="ignore")
    pd.testing.assert_frame_equal(pd.DataFrame(np.load("out.npy")).set_axis(values.columns, axis=1), values)


def test_missing_columns_unseen_categories_and_stray_words(new):
    new.drop(columns="leaves").to_csv("t.csv", index=False)
    assert "needs: 'leaves'" in run("predict m t.csv", 1).stderr
    new.replace("clay", "gravel").to_csv("t.csv", index=False)
    result = run("predict m t.csv")
    assert "such as 'gravel'" in result.stderr
    assert len(result.stdout.splitlines()) == 41
    new.assign(leaves=[*new["leaves"][:-1], "many"]).to_csv("t.csv", index=False)
    assert "1 cell of text counts as missing. The first is 'many', in row 41" in run("predict m t.csv").stderr
    new.assign(leaves="many").to_csv("t.csv", index=False)
    Path("out.csv").write_text("old")
    assert "Row 2 of t.csv has 'many'" in run("predict m t.csv -o out.csv", 1).stderr
    assert Path("out.csv").read_text() == "old"
    assert not [name for name in os.listdir() if name.startswith(".")]


@pytest.mark.parametrize("output", ["m", "new.csv", "./new.csv", "link.csv"])
def test_no_input_is_overwritten(output, new):
    os.symlink("new.csv", "link.csv")
    assert "would overwrite" in run(f"predict m new.csv -o {output}", 1).stderr


def test_formulas_stay_text(plants):
    risky = plants.replace({"fern": "=1+1", "moss": "@SUM(A1)", "reed": "-1"}).assign(id="+f(" + plants["id"])
    risky.rename(columns={"id": "=id"}).to_csv("t.csv", index=False)
    run("fit t.csv --label kind --method gmml -o m")
    found = printed("predict m t.csv")
    assert set(found["prediction"]) == {"'=1+1", "'@SUM(A1)", "-1"}
    assert found["'=id"][0] == "'+f(p000"


def test_auto_runs_no_comparison_and_says_what_the_file_holds(plants):
    result = run("fit plants.csv --label kind -o m")
    about = json.loads(run("inspect m --json").stdout)["model"]
    assert (result.stdout, about["method"], about["members"]) == ("", "auto", {"local-gmml": 1})
    assert "holds all 90 training rows" in result.stderr
    assert "holds no training rows" in run("fit plants.csv --label kind --components 2 --metric-only -o m").stderr
    assert list(printed("transform m plants.csv")) == ["id", "component_1", "component_2"]
    assert "--metric-only" in run("predict m plants.csv", 1).stderr


def test_an_estimator_saved_from_python_transforms_a_file(folder):
    X, y = blobs()
    model = geomml.GMML().fit(X, y)
    geomml.save(model, "m")
    np.save("X.npy", X)
    run("transform m X.npy -o out.npy")
    np.testing.assert_allclose(np.load("out.npy"), model.transform(X))


@pytest.mark.parametrize(
    "files", ["plants.csv", "parts", "'parts/*.parquet'", "parts/0.parquet parts/1.parquet rest.csv"]
)
def test_streaming_gives_the_model_of_fit(files, plants, new, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 600)
    monkeypatch.setattr(options, "BATCH_CELLS", 1)
    Path("parts").mkdir()
    for number, (_, part) in enumerate(plants.groupby("kind")):
        part.to_parquet(f"parts/{number}.parquet", index=False)
    part.iloc[:, ::-1].to_csv("rest.csv", index=False, sep=";")
    run(f"fit {files} --label kind --stream -k 3 -o streamed")
    assert_same_metric(geomml.load("streamed").metric_, geomml.load("m").metric_, 1e-8)
    pd.testing.assert_frame_equal(printed("predict streamed new.csv"), printed("predict m new.csv"))


def test_streaming_local_gmml_gives_the_metric_of_fit(plants, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 600)
    for name, flag in [("whole", ""), ("streamed", "--stream")]:
        run(f"fit plants.csv --label kind --method local-gmml -k 3 {flag} -o {name}")
    assert geomml.load("streamed").metric == "local-gmml"
    assert_same_metric(geomml.load("streamed").metric_, geomml.load("whole").metric_, 1e-3)


def test_a_stream_stores_a_sample_and_says_so(folder, monkeypatch):
    monkeypatch.setattr(streaming, "MOST_STORED_ROWS", 100)
    plant_table(900).to_csv("t.csv", index=False)
    assert "a sample of" in run("fit t.csv --label kind --stream -o m").stderr
    assert 60 < geomml.load("m").describe()["stored_rows"] < 140


def test_a_stream_says_that_it_takes_measurements_as_classes(folder):
    prices = np.repeat(np.random.default_rng(0).choice(9000, 50, replace=False), 4)
    pd.DataFrame({"size": np.arange(200) % 17, "price": prices}).to_csv("t.csv", index=False)
    assert "takes each as a class" in run("fit t.csv --label price --stream -o m").stderr
    assert "takes each as a class" not in run("fit t.csv --label price --task classes --stream -o m").stderr
