"""An export, run by NumPy alone and by onnxruntime, against `transform`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline

import geomml
from geomml._jobs.export import arrays, recipe
from tests.model.models import fitted
from tests.support import blobs, order_table, plant_table, run

pytestmark = pytest.mark.filterwarnings("ignore:(Filled in|There are few rows|Treated|Set aside|.* unseen in training)")


def by_numpy(table):
    run("export m -o out.npz")
    names = {}
    with np.load("out.npz", allow_pickle=False) as exported:
        assert "import geomml" not in str(exported["code"])
        exec(str(exported["code"]), names)
        return names["transform"](exported, table)


def by_onnx(table):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    run("export m -o out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)
    session = runtime.InferenceSession("out.onnx")
    inputs = {
        each.name: np.array(
            [str(v) for v in table[each.name]] if "string" in each.type else table[each.name],
            object if "string" in each.type else float,
        )
        for each in session.get_inputs()
    }
    return session.run(None, inputs)[0]


each_runner = pytest.mark.parametrize("runner", [by_numpy, by_onnx])


def awkward(seed):
    """Gaps, a mark, a wild value, a constant, booleans, and categories that are numbers."""
    frame, rng = plant_table(120, seed), np.random.default_rng(seed)
    frame = frame.assign(
        transformed=rng.lognormal(size=120), tall=frame["height"] > 1500, plot=rng.integers(3, size=120)
    )
    frame.loc[::11, ["soil", "plot"]] = None
    frame.loc[3, "width"], frame.loc[4, "leaves"] = 9999, -1
    return frame


@each_runner
@pytest.mark.parametrize(
    "flags", ["local-gmml", "gmml --components 2", "gmml --metric-only", "gmml -k 3", "manhattan", "gmml --stream"]
)
def test_a_table_with_categories_and_gaps(runner, flags, folder):
    awkward(0).to_csv("t.csv", index=False)
    run(f"fit t.csv --label kind --categorical plot --missing -1 --method {flags} -o m")
    new = awkward(1)
    new.loc[:2, "soil"], new.loc[6:7, "height"] = ["gravel", "CLAY", "Wet Peat"], [-1e12, 1e12]
    model = geomml.load("m")
    assert "width" in model._model.schema.bounds
    np.testing.assert_allclose(runner(new), model.transform(new), rtol=1e-9, atol=1e-9)


@each_runner
def test_vectors_categories_alone_and_wide_rows(runner, folder):
    X, y = blobs(30, 80)
    soil = pd.DataFrame({"soil": plant_table(30)["soil"]})
    for frame in (soil.assign(v=X.tolist()), soil):
        geomml.save(model := fitted(frame, y, "gmml"), "m")
        table = {"soil": soil["soil"], "v": X} | {f"v[{i}]": column for i, column in enumerate(X.T)}
        np.testing.assert_allclose(runner(table), model.transform(frame), atol=1e-9)


@each_runner
def test_estimators_saved_from_python(runner, folder):
    X, y = blobs()
    table = {"X": X} | {f"column {i + 1}": column for i, column in enumerate(X.T)}
    chain = make_pipeline(geomml.GMML(), geomml.LocalGMML(n_components=2))
    ranked_between = make_pipeline(geomml.GMML(n_components=3), geomml.MetricClassifier())
    for estimator in (
        geomml.GMML(),
        geomml.MetricClassifier("cosine"),
        geomml.MetricClassifier(),
        ranked_between,
        chain,
    ):
        geomml.save(estimator.fit(X, y), "m")
        np.testing.assert_allclose(runner(table), estimator.transform(X), atol=1e-9)
    X[0, 0] = np.nan
    assert np.isnan(runner(table)).any(axis=1).tolist() == [True] + [False] * (len(X) - 1)


def test_two_models_in_a_row_are_exported(folder):
    (X, y), steps = blobs(), (geomml.MetricClassifier(), geomml.MetricClassifier())
    geomml.save(pipeline := make_pipeline(*steps).fit(X, y), "m")
    run("export m -o out.npz")
    columns = {f"column {j + 1}": column for j, column in enumerate(X.T)}
    np.testing.assert_allclose(recipe.transform(np.load("out.npz"), columns), pipeline.transform(X), atol=1e-8)


def test_what_cannot_be_exported(folder, monkeypatch):
    geomml.save(make_pipeline(*(geomml.MetricClassifier() for _ in range(3))).fit(*blobs()), "m")
    assert "at most twice" in run("export m -o out.npz", 1).stderr
    assert ".npz or .onnx" in run("export m -o out.csv", 1).stderr
    monkeypatch.setattr(arrays, "find_spec", lambda _: None)
    assert "pip install onnx" in run("export m -o out.onnx", 1).stderr
    assert [path.name for path in folder.iterdir()] == ["m"]


SPELLINGS = [
    "New\u00a0York",
    "San  Jose",
    "Montre\u0301al",
    " Paris",
    "paris",
    "None",
    "\uff21\uff22",
    "3.0",
    "x\u200by",
]


@each_runner
@pytest.mark.parametrize("seed", range(4))
def test_an_export_equals_transform_on_its_training_table(runner, seed, folder):
    rng, (X, y) = np.random.default_rng(seed), blobs(90, 4, seed=seed)
    frame = pd.DataFrame({"size": X[:, 0], "town": rng.choice(rng.permutation(SPELLINGS)[:6], 90), "v": list(X[:, 1:])})
    frame.loc[::7, "size"] = np.nan
    if seed % 2:
        frame.assign(v=X[:, 1:].tolist(), y=y).to_parquet("t.parquet")
        run("fit t.parquet --label y --method gmml -o m")
    else:
        geomml.save(fitted(frame, y, "gmml"), "m")
    table = frame if runner is by_numpy else {**frame, "v": X[:, 1:]}
    np.testing.assert_allclose(runner(table), geomml.load("m").transform(frame), atol=1e-9)


@pytest.mark.parametrize("library", ["pandas", "nullable", "polars", "lists"])
def test_the_recipe_takes_what_the_model_takes(library, folder):
    X, y = blobs(60, 3)
    columns = {"top  speed ": X[:, 0].tolist(), "town": ["None", "San Jose", "Åre"] * 20, "v": X[:, 1:].tolist()}
    geomml.save(model := fitted(pd.DataFrame(columns), y, "gmml"), "m")
    columns["town"][:3], columns["v"][3], columns["top  speed "][4] = [None, "San\u00a0 Jose", "A\u030are"], None, None
    frame = pd.DataFrame(columns)
    table = {"pandas": frame, "nullable": frame.convert_dtypes(), "polars": pl.DataFrame(columns), "lists": columns}
    np.testing.assert_allclose(by_numpy(table[library]), model.transform(frame), atol=1e-9)


def test_arrows_nulls_are_missing_values(folder):
    table = order_table(300).drop(columns=["wait", "note"])
    table.loc[::9, ["shop", "placed"]] = None
    geomml.save(model := fitted(table.drop(columns="late"), table["late"]), "m")
    np.testing.assert_allclose(by_numpy(pa.table(table)), model.transform(table), atol=1e-9)
