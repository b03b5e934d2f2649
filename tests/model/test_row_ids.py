"""A row goes by its identifier, or else its pandas index label, or else its position."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import geomml
from geomml import MetricNeighbors

TABLE = pd.DataFrame({"size": np.arange(30) * 1.5, "weight": np.random.default_rng(0).normal(size=30)})
INDEXES = {
    "default": pd.RangeIndex(30),
    "reversed": pd.RangeIndex(29, -1, -1),
    "negative": pd.Index(np.arange(30) - 15),
    "text": pd.Index([f"tree {n}" for n in range(30)]),
    "floats": pd.Index(np.arange(30) / 2),
    "days": pd.date_range("2021-03-01", periods=30),
    "zoned times": pd.date_range("2021-03-01", periods=30, freq="90min", tz="Europe/Oslo"),
    "pairs": pd.MultiIndex.from_product([["a", "b", "c"], range(10)]),
}


def sizes_in(model):
    count = model.describe()["stored_rows"]
    shown = model.neighbors(TABLE[:1], k=count, show="size")
    return sorted(shown[f"size_{rank}"][0] for rank in range(1, count + 1))


def all_but(*positions):
    return np.delete(TABLE["size"], positions).tolist()


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_an_index_label_names_the_row_that_loc_gives(index, folder):
    geomml.save(MetricNeighbors().fit(TABLE.set_axis(index)), "m")
    assert sizes_in(geomml.load("m").remove([index[7]])) == all_but(7)
    assert sizes_in(geomml.load("m").remove(index[[3, 20]])) == all_but(3, 20)


def test_positions_count_from_0_in_memory_and_from_1_in_a_file(folder):
    TABLE.to_csv("t.csv", index=False)
    assert sizes_in(MetricNeighbors().fit(pl.from_pandas(TABLE)).remove([7])) == all_but(7)
    assert sizes_in(MetricNeighbors().fit("t.csv").remove([7])) == all_but(6)
    assert MetricNeighbors().fit(TABLE.to_numpy()).neighbors(TABLE.to_numpy()[7:8], k=1)["neighbor_1"][0] == 7


def test_an_identifier_comes_before_the_index():
    model = MetricNeighbors(id="tag").fit(TABLE.assign(tag=np.arange(30)[::-1]))
    assert sizes_in(model.remove([7])) == all_but(22)


def test_an_unknown_id_is_refused_and_changes_nothing():
    model = MetricNeighbors().fit(TABLE.set_axis(INDEXES["text"]))
    with pytest.raises(ValueError, match=r"no row with the id '7'.*index labels, such as 'tree 0'"):
        model.remove(["tree 3", 7])
    assert sizes_in(model) == all_but()


def test_added_rows_keep_their_labels():
    model = MetricNeighbors().fit(TABLE[:20]).add(TABLE[20:])
    assert sizes_in(model.remove([25])) == all_but(25)


def test_added_rows_with_a_fresh_default_index_are_numbered_on():
    model = MetricNeighbors().fit(TABLE[:20])
    with pytest.warns(UserWarning, match="their ids are 20 to 29"):
        model.add(TABLE[20:].reset_index(drop=True))
    assert sizes_in(model.remove([3, 25])) == all_but(3, 25)


def test_a_row_replaces_the_one_with_its_label():
    model = MetricNeighbors().fit(TABLE).add(TABLE.loc[[7]].assign(size=50.0), replace=True)
    assert sizes_in(model) == [*all_but(7), 50]


def test_the_label_0_is_kept_where_it_is_free():
    model = MetricNeighbors().fit(TABLE[10:]).add(TABLE[:10])
    assert sizes_in(model.remove([0])) == all_but(0)


@pytest.mark.parametrize("rows", [slice(0, 5), slice(3, 8)])
def test_lookalikes_leave_out_the_given_rows_but_not_strangers_with_their_labels(rows):
    model = MetricNeighbors().fit(TABLE)
    assert sorted(model.lookalikes(TABLE[rows])["id"]) == np.delete(TABLE.index, rows).tolist()
    assert len(model.lookalikes(TABLE[rows] + 0.3)) == 30
