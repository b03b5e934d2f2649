"""Rows that are not data, headers that are short, and ARFF as its specification has it."""

from pathlib import Path

import numpy as np
import pytest

from geomml import read_table
from geomml._files import delimited, source
from geomml._files.dialect import find_dialect
from tests.support import plant_table, run
from tests.tables.sources import write_sheet

PLANTS = plant_table().drop(columns=["id", "width"])
WORDS = PLANTS.assign(height=np.where(PLANTS["height"] > 1500, "tall", "low"), leaves=["few", "many"] * 45)
SIZES = {"fern": 30, "moss": 30, "reed": 30}
pytestmark = pytest.mark.usefixtures("folder")


def read(text, label="kind", **options):
    Path("t").write_text(text)
    return read_table("t", label, **options)


@pytest.mark.parametrize("frame", [PLANTS, WORDS], ids=["numbers", "words"])
@pytest.mark.parametrize("between", ["", "\ufeff", "\nSouth plot\n", ",,,\nSouth plot,,,\n", "South\nSown in May\n\n"])
@pytest.mark.parametrize("fast", [False, True])
def test_the_header_again_is_left_out(frame, between, fast, monkeypatch):
    if fast:
        monkeypatch.setattr(source, "CHUNK_BYTES", 700)
        monkeypatch.setattr(delimited, "LARGE_CHUNK", 0)
    table = read(frame[:40].to_csv(index=False) + between + frame[40:].to_csv(index=False))
    assert table.describe()["class_sizes"] == SIZES
    assert table.schema == read(frame.to_csv(index=False)).schema
    assert len([notice for notice in table.notices if "repeats the header" in notice]) == 1


def test_blocks_of_a_sheet_with_titles_units_and_totals():
    rows, heading = PLANTS.to_numpy().tolist(), [list(PLANTS), ["mm", "count"]]
    write_sheet("t.xlsx", [["North"], *heading, *rows[:40], [1, 2, "Total"], [], ["South"], *heading, *rows[40:]])
    np.testing.assert_array_equal(read_table("t.xlsx", "kind").features.numeric, PLANTS[["height", "leaves"]])


def test_a_block_in_another_order_is_refused():
    with pytest.raises(ValueError, match=r"Row 42 .* another order"):
        read(WORDS[:40].to_csv(index=False) + WORDS[40:].iloc[:, ::-1].to_csv(index=False))


@pytest.mark.parametrize(
    ("frame", "rows"),
    [
        (PLANTS, "continuous\tc\tdiscrete\td\n\t\tmeta\tclass\n"),
        (PLANTS, "DOUBLE\tBIGINT\tVARCHAR(9)\tTEXT\n"),
        (WORDS, "d\td\td\tfern moss reed\n\t\t\tclass\n"),
        (WORDS, "d\td\td\td\nignore\n"),
        (WORDS, "<chr>\t<chr>\t<fct>\t<fct>\n"),
        (WORDS, "-----\t-----\t---\t----\n"),
    ],
)
def test_rows_of_types_and_roles_are_left_out(frame, rows):
    header, body = frame.to_csv(index=False, sep="\t").split("\n", 1)
    for label in ("kind", 4):
        table = read(f"{header}\n{rows}{body}", label)
        assert (table.describe()["class_sizes"], table.schema.columns) == (SIZES, list(frame))
        assert "row 2" in table.notices[0]


@pytest.mark.parametrize(
    ("order", "classes", "label"),
    [
        (0, ["a", "b", "c"], 1),
        (0, ["a", "b", "c"], None),
        (0, [0, 1, 2], 1),
        (2, ["a", "b", "c"], None),
        (2, [0, 1, 2], 3),
    ],
)
def test_a_header_that_leaves_out_the_classes(order, classes, label):
    frame = PLANTS[["height", "leaves"]].copy()
    frame.insert(order, "", classes * 30)
    table = read("height,leaves\n" + frame.to_csv(index=False, header=False), label)
    np.testing.assert_array_equal(table.features.numeric, PLANTS[["height", "leaves"]])
    assert (table.schema.numeric, table.classes) == (["height", "leaves"], list(map(str, classes)))
    run(f"fit t --label {order + 1} --method euclidean -k 1 -o m")
    assert [line.split(",")[1] for line in run("predict m t").stdout.split()[1:]] == table.classes * 30


def test_a_decimal_comma_does_not_pass_for_a_short_header():
    with pytest.raises(ValueError, match="has 2 fields, but its rows have 3"):
        read("kind,height\n" + "a,1,5\nb,2,5\n" * 9)


def test_numbers_then_words_in_a_later_batch(monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 200)
    table = read("size,kind\n" + "1,a\n2,b\n" * 200 + "large,a\n" * 100)
    assert table.schema.categorical == {"size": ["1", "2", "large"]}
    assert table.features.categorical.min() == 0


def test_na_among_categories_is_a_gap_only_where_the_file_writes_gaps_so():
    frame = plant_table().assign(soil=["NA", "clay", "sand"] * 30)
    assert read(frame.to_csv(index=False, na_rep="NA")).describe()["missing"]["soil"] == 30
    table = read(frame.to_csv(index=False))
    assert table.schema.categorical["soil"] == ["clay", "NA", "sand"]
    assert "missing='NA'" in table.notices[0]


def test_a_wide_table_is_read_as_a_narrow_one(monkeypatch):
    rng = np.random.default_rng(0)
    numbers = np.where(rng.random((14, 900)) < 0.02, np.nan, rng.normal(9, 3, (14, 900)).round(2))
    rows = [f"{';'.join(map(str, row))};{'ab'[i % 2]}" for i, row in enumerate(numbers.tolist())]
    text = "\n".join([";".join(f"g{i}" for i in range(900)) + ";kind", *rows])
    for wide in (20_000, 100):
        monkeypatch.setattr(delimited, "WIDE", wide)
        monkeypatch.setattr(delimited, "LARGE_CHUNK", 0)
        for mark in ".,":
            np.testing.assert_array_equal(read(text.replace(".", mark)).features.numeric, numbers)


ARFF = r"""% A comment, and it's before the relation
@relation 'made up'
@attribute 'leaf, length' real % in mm
@attribute bag relational
  @attribute inner numeric
@end bag
@attribute "soil" {none, 'wet, "dark" peat', "o'clay", '50%', NA, '?'}
@attribute kind{null,'it\'s'}
@data
1.5,'1\n2',none,null % first
2.5, ?, 'wet, "dark" peat', "it's", {0.5}
% between, rows
?,?,"o'clay",'it\'s'%third
4	?	'50%'	null
5,?,NA,null,{2}
6,?,'?',null
7,?,?,null
{0 8, 2 NA, 3 'it\'s'}
{}, {3}
{0 ?,2 "o'clay"} % last
"""


def test_arff():
    table = read(ARFF)
    soils = [table.schema.categorical["soil"][code] if code >= 0 else None for code in table.features.categorical[:, 0]]
    assert soils == ["none", 'wet, "dark" peat', "o'clay", "50%", "NA", "?", None, "NA", "none", "o'clay"]
    np.testing.assert_array_equal(table.features.numeric[:, 0], [1.5, 2.5, np.nan, 4, 5, 6, 7, 8, 0, np.nan])
    assert (table.classes, table.codes.tolist()) == (["it's", "null"], [1, 0, 0, 1, 1, 1, 1, 0, 1, 1])
    assert (table.schema.numeric, table.schema.set_aside) == (["leaf, length"], {"bag": "nested values"})
    assert "weights were not used" in table.notices[0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,?,none", "3 fields"),
        ("{9 1}", "indices from 0 to 3"),
        ("1,?,'none,null", "quote"),
        ("inf,?,NA,null", "'inf'"),
    ],
)
def test_a_damaged_arff_row_is_named(row, message):
    with pytest.raises(ValueError, match=f"Row 21 .*{message}"):
        read(ARFF + row)


def test_text_that_only_resembles_vectors_or_libsvm():
    debts = read("debt;kind\n" + "".join(f"({i},5);{'ab'[i % 2]}\n" for i in range(20)))
    np.testing.assert_array_equal(debts.features.numeric[:, 0], -0.5 - np.arange(20))
    ages = read("age,kind\n" + "[0-10),a\n[10-20),b\n[20-30],a\n" * 9)
    assert ages.schema.categorical == {"age": ["[0-10)", "[10-20)", "[20-30]"]}
    assert read("10:30 11:45 1.5 a\n12:10 13:00 2.5 b\n" * 9, 4).details["format"] == "text"


@pytest.mark.parametrize(
    "text",
    [
        "name\nAnn Mercer\nTom Okafor\nLi Wei\nAnn Mercer\n",
        "full name\nAnn Mercer\nTom Okafor\nLi Wei\nAnn Mercer\n",
        "address\n14 Mill Road\n2 Castle Lane\n88 Queen Street\n",
        "name of firm\nAcme Tools Ltd\nBirch\nZenith Paper Mills\nHale and Sons\nNorth Dairy\nOak Hill Farm\n",
    ],
)
def test_spaces_do_not_split_one_column_of_words(text):
    assert find_dialect(text, None, ()).separator == ","


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sky wind play\nsunny weak no\nrain strong yes\nrain weak yes\n", ()),
        ("sky play\nsunny no\nrain yes\nrain yes\n", ["play"]),
        ("Plants\nheight kind\n1.5 fern\n2.5 moss\n3.5 moss\n4 fern\n", ()),
    ],
)
def test_spaces_do_split_a_table_of_words(text, expected):
    assert find_dialect(text, None, expected).separator == " "
