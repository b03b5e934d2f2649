"""Which column is the label, which are features, and what is said about each guess."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import geomml
from geomml import read_table
from geomml._tables.audit import audit
from tests.support import SHARED, needs_shared, plant_table

PLANTS = plant_table()
pytestmark = pytest.mark.usefixtures("folder")


def read(frame, label="kind", save=None, **options):
    frame.to_csv("t.csv", **{"index": False} | (save or {}))
    return read_table("t.csv", label, **options)


def changed(column, cells):
    frame = PLANTS.astype({column: object})
    for row, value in cells.items():
        frame.loc[row, column] = value
    return frame


def test_columns_that_are_set_aside_and_kept_by_request():
    frame = PLANTS.assign(
        position=np.arange(90),
        seen=[f"2020-03-{1 + i % 28:02}" for i in range(90)],
        remark=[f"found near the old wall at marker {i}" for i in range(90)],
        site=7,
        nothing="",
    )
    about = read(frame, save={"index": True}).describe()
    assert (about["dates"], about["text"]) == (["seen"], ["remark"])
    assert about["set_aside_reasons"] == {
        "column 1": "row index",
        "id": "identifier",
        "position": "row index",
        "site": "constant",
        "nothing": "empty",
    }
    about = read(frame, numeric="position", categorical=["seen", "leaves"], ignore="soil,2").describe()
    assert (about["numeric"], about["categorical"]) == (["width", "position"], ["leaves", "seen"])


def test_spellings_of_a_label_and_rows_without_one():
    frame = changed("kind", {0: " fern ", 3: "FERN", 1: "", 2: "?"})
    about = read(frame).describe()
    assert (about["class_sizes"], about["unlabelled_rows"]) == ({"fern": 30, "moss": 29, "reed": 29}, 2)
    assert "letter case" in about["notices"][0]
    assert "2 rows with no label" in about["notices"][1]
    assert read(frame, keep_case=True).describe()["class_sizes"]["FERN"] == 1


def test_dates_as_serial_numbers():
    days = 44_256 + np.arange(90) % 28
    about = read(PLANTS.assign(seen=days, date=days)).describe()
    assert about["dates"] == ["date"]
    assert "'seen' was read as numbers, but could be dates" in about["notices"][0]


def test_labels_stay_text():
    assert sorted(read(PLANTS.assign(kind=["007", "7", "NA"] * 30)).classes) == ["007", "7", "NA"]


def test_one_stray_word_names_its_row_and_column():
    frame = changed("height", {70: "tall"})
    told = "In the numeric column 'height', 1 cell of text counts as missing. The first is 'tall', in row 72."
    assert (read(frame).describe()["missing"]["height"], read(frame).notices) == (1, [told])
    assert read(frame, missing="tall").describe()["missing"]["height"] == 1


def test_a_late_fraction_is_not_rounded():
    Path("t.csv").write_text("a,kind\n" + "1,x\n2,y\n" * 150_000 + "1.5,x\n")
    assert read_table("t.csv", "kind").features.numeric[-1, 0] == 1.5


def test_a_mark_that_could_be_either_stops_the_read():
    Path("t.csv").write_text("a;kind\n" + "".join(f"{i},{100 + i};{'xy'[i % 2]}\n" for i in range(1, 9)))
    with pytest.raises(ValueError, match="decimal=','"):
        read_table("t.csv", "kind")
    assert [read_table("t.csv", "kind", decimal=mark).features.numeric[0, 0] for mark in ".,"] == [1101, 1.101]


def test_no_header_and_a_label_by_position():
    table = read(PLANTS, 6, save={"header": False})
    assert (len(table.codes), table.schema.label, table.details["header"]) == (90, "column 6", "none")


def test_finding_the_label():
    table = read(PLANTS.rename(columns={"kind": "Species"}), None)
    assert (table.schema.label, "Took 'Species'" in table.notices[0]) == ("Species", True)
    for label, message in [
        (None, "could be .*'soil', 'kind'"),
        ("knid", "Did you mean 'kind'"),
        (9, "from 1 to 6"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(PLANTS, label)


def test_repeated_names_are_told_apart():
    table = read(PLANTS.rename(columns={"width": "height"}))
    assert table.schema.numeric == ["height", "height (column 3)", "leaves"]


def test_limits_on_columns_and_categories():
    frame = plant_table(12_000).assign(soil=[f"s{i % 5000}" for i in range(12_000)])
    assert len(read(frame).schema.categorical["soil"]) == 5000
    with pytest.raises(ValueError, match="more than 1,000 categories"):
        geomml.TableEncoder().fit(frame)
    Path("t.csv").write_text(("1," * 100_001 + "x\n") * 3)
    with pytest.raises(ValueError, match="limit is 100,000"):
        read_table("t.csv", 1)


def test_warnings_of_leaks_and_duplicates():
    def warnings(table):
        return audit(replace(table, announced=True))

    assert warnings(read(PLANTS)) == []
    for leak in (np.arange(90) % 3 + np.linspace(0, 0.5, 90), list("abcdef") * 15):
        assert "'code' alone gives the label away" in warnings(read(PLANTS.assign(code=leak)))[0]
    doubled = PLANTS.iloc[[*range(90), 1, 2, 3]]
    assert "Duplicate rows: 3 of 93" in warnings(read(doubled))[0]
    assert warnings(read(doubled, group="id")) == []


def expectations():
    if not SHARED.is_dir():
        return [{"file": "none"}]
    return list(csv.DictReader((SHARED / "tables" / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t"))


@needs_shared
@pytest.mark.parametrize("expected", expectations(), ids=lambda row: row["file"])
def test_public_tables_as_people_saved_them(expected):
    about = read_table(SHARED / "tables" / expected["file"], expected["label"]).describe()
    found = [about["rows"], about["classes"], len(about["numeric"]), len(about["categorical"])]
    assert found == [int(expected[key]) for key in ("rows", "classes", "numeric_features", "categorical_features")]
    named = [name for name in expected["set_aside"].split(", ") if name != "-" and "(" not in name and ")" not in name]
    assert {name for name in about["set_aside"] + about["text"] if not name.startswith("column ")} == set(named)
