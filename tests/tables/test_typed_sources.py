"""A source's own types hold."""

import datetime
import decimal
import json
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import dump_svmlight_file

import geomml
from geomml import read_table
from geomml._tables.read import table_from_arrays
from tests.support import plant_table, run
from tests.tables.sources import write_sheet

PLANTS = plant_table()
N, KIND = len(PLANTS), PLANTS["kind"]
VECTORS = np.random.default_rng(0).integers(-99, 99, size=(N, 4))
pytestmark = pytest.mark.usefixtures("folder")


def model_of(X, y=KIND):
    return geomml.compare(X, y, ["gmml"], folds=2).fit_model()


def test_booleans_are_zero_and_one_however_they_are_written():
    frame = pd.get_dummies(PLANTS[["height", "soil"]])
    model, expected = model_of(frame), model_of(frame.astype(float)).transform(frame.astype(float))
    frame.to_csv("t.csv", index=False)
    for rows in (
        frame,
        frame.astype(int, errors="ignore").assign(height=frame["height"]),
        pl.from_pandas(frame),
        "t.csv",
    ):
        np.testing.assert_allclose(model.transform(rows), expected)


def test_booleans_fitted_as_categories_are_found_in_any_spelling():
    frame = PLANTS[["height", "kind"]].assign(tall=PLANTS["height"] > 1500)
    frame.to_csv("t.csv", index=False)
    model = geomml.compare(read_table("t.csv", "kind", categorical="tall", keep_case=True), methods="gmml").fit_model()
    for rows in (frame, pl.from_pandas(frame), frame.astype({"tall": int})):
        np.testing.assert_array_equal(model.transform(rows), model.transform("t.csv"))


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_number_cell_is_that_number(options):
    sizes, typed_in = [1.125, 2, 3.375, 1 / 3, 1e-12, 12.5] * 3, ["0,1", 7.125, "1.125"] * 6
    write_sheet("t.xlsx", [["size", "typed", "kind"], *zip(sizes, typed_in, "ab" * 9, strict=True)])
    numeric = read_table("t.xlsx", "kind", **options).features.numeric
    np.testing.assert_allclose(numeric, np.column_stack([sizes, [0.1, 7.125, 1125] * 6]), rtol=1e-15)


def test_labels_merged_down_rows_belong_to_each():
    rows = [[None, None, height, leaves] for height, leaves in zip(PLANTS["height"], PLANTS["leaves"], strict=True)]
    merged = [(f"B{top}:B{top + 9}", ["ash", "elm", "oak"][(top - 3) // 30]) for top in range(3, 93, 10)]
    write_sheet("t.xlsx", [[], [None, "kind", "height", "leaves"], *rows], [*merged, ("B1:D1", "Trees")])
    table = read_table("t.xlsx", "kind")
    assert [table.classes[code] for code in table.codes] == ["ash"] * 30 + ["elm"] * 30 + ["oak"] * 30


def test_an_old_workbook():
    # Saved by xlwt: a cover sheet, then a title, a header, and labels that are merged down four rows.
    table = read_table(Path(__file__).with_name("trees.xls"), "kind")
    assert table.describe()["class_sizes"] == {"ash": 4, "elm": 4, "oak": 4}
    assert (table.schema.numeric, table.schema.dates) == (["girth", "hollow"], {"planted": ""})
    np.testing.assert_array_equal(table.features.numeric, [[1.125 + i / 8, i % 2] for i in range(12)])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table, lambda frame: frame.to_dict("list")])
@pytest.mark.slow
def test_declared_types_hold_and_every_notice_reaches_the_warnings(library):
    frame = PLANTS.drop(columns="kind").assign(day=np.arange(N), level=7, zone=["NA", "null", "?"] * 30)
    comparison = geomml.compare(library(frame), ["null", "NA", "nan"] * 30, ["euclidean"])
    data, warnings = comparison.to_dict()["data"], " ".join(comparison.warnings)
    assert data["class_sizes"] == {"NA": 30, "nan": 30, "null": 30}
    assert (data["numeric"], data["categorical"]) == (["height", "width", "leaves", "day"], ["soil", "zone"])
    assert data["missing"] == {"width": 5}
    for told in ("'id' (identifier)", "'day' was read as numbers, but could be a row index", "5 missing values"):
        assert told in warnings


@pytest.mark.slow
def test_the_command_tells_each_thing_once():
    PLANTS.to_csv("t.csv", index=False)
    assert run("compare t.csv --label kind --methods euclidean").stderr.count("'id' (identifier)") == 1
    assert "'id' (identifier)" in geomml.compare(read_table("t.csv", "kind"), methods="euclidean").warnings[0]


def cycled(values, dtype=None):
    return pa.array((values * N)[:N], dtype)


MOMENTS = pd.date_range("2024-01-01", periods=N, freq="h", tz=datetime.timezone(datetime.timedelta(hours=5.5)))
ODD_COLUMNS = {
    "period": (pa.array(pd.period_range("2020-01", periods=N, freq="M").array), "date"),
    "interval": (pa.array(pd.arrays.IntervalArray.from_tuples([(0, 5), (5, 9)] * 45)), ["(0, 5]", "(5, 9]"]),
    "offset": (pa.array(MOMENTS), "date"),
    "duration": (cycled([1, 5, 9], pa.duration("s")), np.tile([[1.0], [5.0], [9.0]], (30, 1))),
    "time": (cycled([1, 5, 9], pa.time32("s")), "date"),
    "tensor": (pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS.reshape(N, 2, 2)), VECTORS),
    "lists of lists": (pa.array(VECTORS.reshape(N, 2, 2).tolist()), VECTORS),
    "int8": (pa.array(VECTORS.tolist(), pa.list_(pa.int8(), 4)), VECTORS),
    "half": (pa.array(VECTORS[:, 0].astype(np.float16)), VECTORS[:, :1]),
    "decimal256": (
        pa.array([decimal.Decimal(int(v)) / 8 for v in VECTORS[:, 0]], pa.decimal256(60, 9)),
        VECTORS[:, :1] / 8,
    ),
    "long decimal": (cycled([10**50, 10**50 + 1], pa.decimal256(60)), [str(10**50), str(10**50 + 1)]),
    "uint64": (cycled([2**64 - 2, 2**64 - 1, None], pa.uint64()), [str(2**64 - 2), str(2**64 - 1)]),
    "dictionary": (cycled([3, 10, None]).dictionary_encode(), None),
    "bytes": (cycled([b"\xff\0", b"ok"], pa.binary(2)), ["ff00", "ok"]),
    "uuid": (pa.array([uuid.UUID(int=7**i % 2**128).bytes for i in range(N)], pa.uuid()), "identifier"),
    "struct": (cycled([{"a": 1}, {"a": 2}]), "nested values"),
    "map": (cycled([[("a", 1)], []], pa.map_(pa.string(), pa.int8())), "nested values"),
    "tags": (cycled([["a"], ["c", "b"]]), "text"),
    "ragged": (cycled([[1.0], [2.0, 3.0]]), "nested values"),
    "nothing": (pa.nulls(N), "empty"),
}
if hasattr(pa, "json_"):
    ODD_COLUMNS["json"] = (cycled(['{"a": 1}', "[2]"], pa.json_()), "nested values")


@pytest.mark.parametrize("name", ODD_COLUMNS)
def test_an_odd_column_is_read_or_set_aside_alone(name):
    array, expected = ODD_COLUMNS[name]
    labels = pa.array([kind.encode() for kind in KIND])
    arrow = pa.table({"height": PLANTS["height"], "odd": array, "kind": labels})
    pq.write_table(arrow, "t.parquet")
    with pa.ipc.new_stream("t.arrows", arrow.schema) as writer:
        writer.write_table(arrow)
    for source in (arrow, "t.parquet", "t.arrows"):
        table = read_table(source, "kind")
        assert (table.classes, table.schema.numeric[0]) == (["fern", "moss", "reed"], "height")
        if name == "tags":
            assert table.features.texts[0][:2].tolist() == ["a", "b; c"]
        elif name in ("offset", "time", "period"):
            assert (list(table.schema.dates), np.isnan(table.features.dates[0]).any()) == (["odd"], False)
        elif isinstance(expected, str):
            assert table.schema.set_aside == {"odd": expected}
        elif isinstance(expected, list):
            assert table.schema.categorical == {"odd": expected}
        elif expected is not None:
            np.testing.assert_array_equal(table.features.numeric[:, 1:], expected)
        else:
            assert table.describe()["missing"] == {"odd": 30}


def test_odd_columns_of_pandas():
    frame = PLANTS[["height"]].assign(
        month=pd.period_range("2020-01", periods=N, freq="M"),
        moment=MOMENTS,
        band=pd.cut(PLANTS["leaves"], [0, 20, 99]),
        code=pd.Categorical([10, 2, None] * 30),
        huge=[10**30, 10**30 + 1] * 45,
        wave=1j,
        sparse=pd.arrays.SparseArray([0.0, 0.0, 2.5] * 30),
    )
    schema = table_from_arrays(frame, KIND).schema
    assert schema.set_aside == {"wave": "nested values"}
    assert list(schema.dates) == ["month", "moment"]
    assert schema.numeric == ["height", "sparse"]
    assert schema.categorical == {
        "band": ["(0, 20]", "(20, 99]"],
        "code": ["2", "10"],
        "huge": [f"{10**30}", f"{10**30 + 1}"],
    }
    frame.assign(kind=KIND).to_csv("t.csv", index=False)
    assert read_table("t.csv", "kind").schema.categorical["band"] == ["(0, 20]", "(20, 99]"]


SPELLINGS = {
    "list": lambda row: row.tolist(),
    "array": lambda row: row.astype(np.int8),
    "tuple": lambda row: tuple(row.tolist()),
    "NumPy's scalars": lambda row: list(row.astype(np.float32)),
    "array on many lines": lambda row: np.array2string(row / 1, max_line_width=9),
    "repr": lambda row: repr(row.astype(np.float32)),
    "PostgreSQL": lambda row: "{" + ",".join(map(str, row)) + "}",
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_column_of_vectors_is_used(spell):
    frame = pd.DataFrame({"v": [None, *map(spell, VECTORS[1:])], "kind": KIND})
    frame.to_csv("t.csv", index=False)
    for table in (read_table(frame, "kind"), read_table("t.csv", 2)):
        np.testing.assert_array_equal(table.features.numeric, [[np.nan] * 4, *VECTORS[1:]])
        assert table.schema.numeric == ["v[0]", "v[1]", "v[2]", "v[3]"]


def test_vectors_in_new_rows_and_in_flags():
    frame = pd.DataFrame({"v": VECTORS.tolist(), "height": PLANTS["height"]})
    model = model_of(frame)
    np.testing.assert_array_equal(model.transform(np.column_stack([VECTORS, frame["height"]])), model.transform(frame))
    with pytest.warns(UserWarning, match="4 missing numbers"):
        model.predict({"v": None, "height": 1500})
    with pytest.raises(ValueError, match="a vector of 2 numbers in column 'v', whose vectors have length 4"):
        model.predict({"v": [1, 2], "height": 1})
    with pytest.raises(ValueError, match="lacks 1 column that the model needs: 'v'"):
        model.predict({"height": 1})
    frame.assign(kind=KIND, cut=[str(np.arange(2000) + i) for i in range(N)]).to_csv("t.csv", index=False)
    table = read_table("t.csv", "kind", ignore="v")
    assert table.schema.set_aside == {"v": "ignored", "cut": "nested values"}
    assert "vectors in 'cut'" in table.notices[0]


@pytest.mark.parametrize("name", ["parts", "parts/*/*/*.parquet", "parts/**/*.parquet"])
def test_a_partitioned_folder_keeps_its_columns(name):
    pq.write_to_dataset(pa.table(PLANTS), "parts", partition_cols=["soil", "kind"])
    Path("parts/_SUCCESS").touch()
    table = read_table(name, "kind")
    found = zip(table.ids, table.features.categorical[:, 0], table.codes, strict=True)
    soils = table.schema.categorical["soil"]
    expected = PLANTS[["id", "soil", "kind"]].to_numpy().tolist()
    assert sorted([row, soils[soil], table.classes[code]] for row, soil, code in found) == expected
    run(["fit", name, "--label", "kind", "--method", "gmml", "-o", "m"])
    part = next(Path("parts").glob("*/*/*"))
    assert len(run(["predict", "m", name]).stdout.splitlines()) == N + 1
    assert "would overwrite" in run(["predict", "m", name, "-o", part], 1).stderr
    run(["predict", "m", part])


def test_json_with_keys_that_come_and_go():
    rows = [{"kind": "ab"[i % 2], "x": i / 2, "deep": {"a": i}} | ({"late": i} if i > 5 else {}) for i in range(9)]
    Path("t.jsonl").write_text("\n\n".join(map(json.dumps, rows)))
    Path("t.json").write_text(json.dumps(rows, indent=1))
    for path in ("t.jsonl", "t.json"):
        about = read_table(path, "kind").describe()
        assert (about["numeric"], about["missing"], about["set_aside"]) == (["x", "late"], {"late": 6}, ["deep"])
    Path("t.jsonl").write_text('{"x": 1}\n{"x": \n')
    with pytest.raises(ValueError, match=r"Line 2 .* not valid JSON"):
        read_table("t.jsonl", "x")


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_as_scikit_learn_writes_it(zero_based):
    X, y = np.maximum(VECTORS, 0) / 8, np.arange(N) % 2 * 2 - 1
    X[0], X[1, 0], X[:9, 3] = 0, 1, 0
    dump_svmlight_file(X, y, "t.svm", zero_based=zero_based, comment="made up", query_id=np.arange(N) // 2 + 1)
    dump_svmlight_file(X[:9], y[:9], "new.svm", zero_based=zero_based)
    table = read_table("t.svm", ignore="query id")
    np.testing.assert_array_equal(table.features.numeric, X)
    assert table.schema.typed_labels(table.classes)[table.codes].tolist() == y.tolist()
    model = geomml.compare(table, methods="gmml").fit_model()
    np.testing.assert_array_equal(model.transform("new.svm"), model.transform(X[:9]))
    model = model_of(pd.DataFrame(X, columns=list("abcd")), y)
    with pytest.warns(UserWarning, match="was taken as 'a'"):
        np.testing.assert_array_equal(model.transform("new.svm"), model.transform(X[:9]))
    Path("t.svm").write_text("+1 1:2\n-1 1:3\n+1 1:4\n1 2=4\n")
    with pytest.raises(ValueError, match=r"Line 4 .* '2=4'"):
        read_table("t.svm")


def test_records_and_errors_that_do_not_show_them():
    frame = PLANTS.drop(columns="kind").dropna()
    model = model_of(frame, KIND[frame.index])
    expected, record = model.transform(frame[:2]), frame.iloc[0].to_dict()
    np.testing.assert_allclose(model.transform(frame[:2].to_dict("records")), expected)
    for row in (record, frame.iloc[0], [list(record.values())], [list(record.values())[1:]]):
        np.testing.assert_allclose(model.transform(row), expected[:1])
    secret = record | {"id": "secret"}
    for bad in (
        secret | {"height": "secret"},
        secret | {"height": {"a": "secret"}},
        {"id": "secret"},
        [*secret.values()],
    ):
        with pytest.raises(ValueError, match=r"height|two-dimensional") as error:
            model.predict(bad)
        assert "secret" not in str(error.value)


@pytest.mark.parametrize("write", [pl.DataFrame.write_parquet, pl.DataFrame.write_ipc])
def test_whole_numbers_that_only_polars_can_write(write):
    write(pl.from_pandas(PLANTS).with_columns(code=pl.Series([2**100, 2**100 + 1] * 45, dtype=pl.Int128)), "t")
    assert read_table("t", "kind").schema.categorical["code"] == [str(2**100), str(2**100 + 1)]
