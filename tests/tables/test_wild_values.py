"""A few values far from all others neither ruin a column nor pass in silence."""

import numpy as np
import pandas as pd
import pytest

import geomml
from geomml._files import source
from geomml._jobs import streaming
from geomml._tables.read import table_from_arrays
from tests.support import SHARED, assert_same_metric, needs_shared, plant_table, public_table, run


def accuracies(*data):
    return np.array([result.accuracy for result in geomml.compare(*data, methods="euclidean,gmml").methods])


@pytest.mark.parametrize(("value", "row", "columns"), [(9999, 7, [2, 3]), (-999, 140, [0, 2]), (3.4e30, 60, [0, 1])])
@pytest.mark.slow
def test_wild_cells_are_named_and_cost_at_most_a_point(value, row, columns, iris, folder):
    X, y = iris
    wild = X.copy()
    wild[row, columns] = value
    assert (accuracies(wild, y) >= accuracies(X, y) - 0.01).all()
    assert (wild[row, columns] == value).all()
    pd.DataFrame(wild, columns=list("abcd")).assign(kind=y).to_csv("t.csv", index=False)
    comparison = geomml.compare(geomml.read_table("t.csv", "kind"), methods="gmml")
    (told,) = [warning for warning in comparison.warnings if "missing=" in warning]
    assert all(f"{value:.12g} in row {row + 2}, column '{'abcd'[column]}'" in told for column in columns)

    geomml.save(comparison.fit_model(), "m")
    with pytest.warns(UserWarning, match="2 extreme values"):
        assert np.abs(geomml.load("m").transform(wild)).max() < 100
    kept = geomml.read_table("t.csv", "kind", numeric="a,b,c,d")
    np.testing.assert_array_equal(kept.features.numeric, wild)


def test_many_nines_and_both_signs(iris):
    X, y = iris
    X[::8, 0], X[3, 1], X[4, 1] = -999, 5e4, -5e4
    assert table_from_arrays(X, y).describe()["missing"] == {"column 1": 19, "column 2": 2}


def test_long_tails_rare_counts_and_a_rare_class_are_left_alone():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 5)), np.arange(1000) % 2
    X[:, 0], X[:, 1], X[:, 2] = rng.lognormal(0, 1.5, 1000), rng.random(1000) < 0.004, rng.random(1000) < 0.02
    X[0, 2], X[:6, 3], y[:6], X[::3, 4] = 40, 1e4, 2, 1e4
    np.testing.assert_array_equal(table_from_arrays(X, y).features.numeric, X)


@needs_shared
def test_no_clean_public_table_has_any():
    for path in (SHARED / "data").glob("*.csv*"):
        assert table_from_arrays(*public_table(path.name.partition(".")[0], 20_000)).schema.bounds == {}, path.name


@pytest.mark.parametrize("sample_cells", [1 << 20, 1])
def test_a_stream_finds_them_too(sample_cells, folder, monkeypatch):
    monkeypatch.setattr(streaming, "SAMPLE_CELLS", sample_cells)
    monkeypatch.setattr(source, "CHUNK_BYTES", 20_000)
    frame = plant_table(3000)
    frame.loc[2500, "width"] = 9999
    frame.to_csv("t.csv", index=False)
    assert "--missing 9999" in run("fit t.csv --label kind --stream -k 3 -o streamed").stderr
    run("fit t.csv --label kind --method gmml --missing 9999 -k 3 -o m")
    assert_same_metric(geomml.load("streamed").metric_, geomml.load("m").metric_, 1e-8)
