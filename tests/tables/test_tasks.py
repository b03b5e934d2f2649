"""Labels of each type, continuous targets, no label, time order, and labelled rows for an existing model."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest

from geomml import read_table
from geomml._tables.audit import audit
from geomml._tables.new_rows import read_new_labelled
from geomml._tables.read import table_from_arrays
from tests.support import plant_table, run

PLANTS = plant_table()
pytestmark = pytest.mark.usefixtures("folder")


def read(frame, **options):
    frame.to_csv("t.csv", index=False)
    return read_table("t.csv", **options)


@pytest.mark.parametrize("classes", [[3, -1], [True, False], ["0", "1"], ["null", "a"], [2.0, 1.0], [2**63 + 1, 2**63]])
def test_labels_keep_their_type(classes):
    y = np.array(classes * 45)
    PLANTS.assign(kind=y).to_parquet("t.parquet")
    for table in (table_from_arrays(PLANTS[["height"]], y), read_table("t.parquet", "kind")):
        labels = table.schema.typed_labels(table.classes)[table.codes]
        assert labels.tolist() == y.tolist()
        assert labels.dtype.kind == y.dtype.kind or y.dtype.kind == "f"


def test_a_continuous_target_is_guessed_and_codes_are_not():
    table = read(PLANTS, label="width")
    np.testing.assert_array_equal(table.targets, PLANTS["width"].dropna())
    assert (table.schema.task, table.unlabelled, table.describe()["class_sizes"]) == ("regression", 5, {})
    assert "the task is regression" in table.notices[0]
    assert not any("gives the label away" in warning for warning in audit(table))
    codes = np.arange(90) % 30
    assert read(PLANTS.assign(kind=codes), label="kind").schema.task == "classes"
    assert read(PLANTS.assign(kind=codes), label="kind", task="regression").targets.tolist() == codes.tolist()
    for y, task in ((codes, "classes"), (codes * 7 + 100, "regression"), (codes / 4, "regression")):
        assert table_from_arrays(PLANTS[["height"]], y, task=None).schema.task == task
    with pytest.raises(ValueError, match="like a measurement"):
        read(PLANTS, label="height", task="classes")
    with pytest.raises(ValueError, match="Regression needs numbers"):
        read(PLANTS, label="kind", task="regression")


def test_no_label():
    table = read(PLANTS, task="unlabelled")
    assert (table.schema.label, table.classes, list(table.schema.categorical)) == ("", [], ["soil", "kind"])


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y", "%m/%d/%y %I:%M %p", "%d.%m.%Y", "%B %d, %Y", "%Y%m%d"]
)
def test_time_order(form):
    order = np.random.default_rng(0).permutation(90)
    days = [datetime.datetime(2023, 11, 1, 14) + datetime.timedelta(days=3 * int(rank)) for rank in order]
    table = read(PLANTS.assign(seen=[day.strftime(form) for day in days]), label="kind", time="seen")
    np.testing.assert_array_equal(table.times, order)
    np.testing.assert_array_equal(table.subset(np.arange(5, 9)).times, order[5:9])
    assert table.aside["id"].to_list() == list(PLANTS["id"])
    np.testing.assert_array_equal(read_table(PLANTS.assign(seen=days), "kind", time="seen").times, order)


def test_a_time_order_in_doubt_is_refused():
    with pytest.raises(ValueError, match="day or the month"):
        read(PLANTS.assign(seen=["01/02/2024", "02/01/2024"] * 45), label="kind", time="seen")


def test_labelled_rows_under_an_existing_schema():
    known = read(PLANTS.assign(kind=[5, 7, 9] * 30), label="kind")
    new = plant_table(4, seed=1).assign(kind=[9, 6, None, 5], soil="gravel")
    new.to_csv("new.csv", index=False)
    for X, y in (("new.csv", None), (new, None), (new.dropna(subset="kind").drop(columns="kind"), [9, 6, 5])):
        table = read_new_labelled(X, y, known.schema, known.classes)
        assert (table.codes.tolist(), table.schema.typed_labels(table.classes).tolist()) == ([2, 3, 0], [5, 7, 9, 6])
        np.testing.assert_array_equal(table.features.numeric[:, 0], new["height"][[0, 1, 3]])
        assert "'gravel'" in table.notices[0]
    assert read_new_labelled(new, ["a"] * 4, known.schema, known.classes).schema.label_type == "str"
    with pytest.raises(ValueError, match="lacks the label column 'kind'"):
        read_new_labelled(new.drop(columns="kind"), None, known.schema, known.classes)
    measured = read(PLANTS, label="height")
    assert read_new_labelled(pd.read_csv("t.csv"), None, measured.schema, []).targets.tolist() == list(PLANTS["height"])


@pytest.mark.parametrize("prices", [np.arange(90) % 40 * 50 + 900, np.arange(90) * 1.25])
def test_python_reads_the_task_as_the_command_does(prices):
    frame = PLANTS.assign(price=prices)
    tables = [read(frame, label="price"), read_table(frame, "price")]
    assert [table.schema.task for table in tables] == ["regression"] * 2
    inspected = json.loads(run("inspect t.csv --label price --json").stdout)["data"]
    assert "--task classes" in inspected.pop("notices")[0]
    assert "task='classes'" in tables[0].describe()["notices"][0]
    assert inspected.items() <= tables[0].describe().items()
