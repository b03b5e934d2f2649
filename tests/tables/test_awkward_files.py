"""Headers, folders and archives that could lose rows or be called damaged, and new files with rows of gaps."""

import bz2
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from geomml import read_table
from tests.support import run

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"a": RNG.uniform(1, 3, 90).round(2), "b": RNG.normal(size=90).round(2)})
BASE["y"] = np.where(BASE["a"] > 2, "high", "low")


def predicted(name):
    return pd.read_csv(io.StringIO(run(f"predict m {name}").stdout))["prediction"].tolist()


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_one_answer_for_each_row(suffix):
    BASE.assign(grade=["Good", "Average", "Poor"] * 30).to_csv("t.csv", index=False)
    run("fit t.csv --label y --method gmml -o m")
    new = pd.DataFrame({"a": [None, 1.1, None, 2.9], "b": [None, 0, None, 0], "grade": [None, "Good", None, "Average"]})
    (new.to_csv if suffix == "csv" else new.to_excel)(f"new.{suffix}", index=False)
    assert predicted(f"new.{suffix}")[1::2] == ["low", "high"]
    for below, count in (
        ("-,-,-\n1.1,0,Good\n", 1),
        ("1.1,0,Good\n,,\n", 2),
        ("1.1,0,Good\n,,\n,,\n\n", 1),
        (",,\n", 1),
    ):
        Path("new.csv").write_text("a,b,grade\n" + below)
        assert len(predicted("new.csv")) == count
    Path("new.csv").write_text("a,b,grade\n1.1,0,\n")
    assert "1 missing category, in 'grade'" in run("predict m new.csv").stderr


def test_a_first_row_with_a_stray_word_is_data_and_no_row_of_units():
    table = BASE.assign(b=[f"{each} kg" for each in BASE["b"]])
    table.to_csv("t.csv", index=False)
    run("fit t.csv --label y --method gmml -o m")
    rows = table[["a", "b"]].to_csv(index=False, header=False)
    Path("new.csv").write_text("a,b\nabout 2,1 kg\n" + rows)
    assert "The first is 'about 2', in row 2" in run("predict m new.csv").stderr
    assert len(predicted("new.csv")) == 91
    Path("new.csv").write_text("a,b\n,kg\n" + rows)
    assert len(predicted("new.csv")) == 90


def test_a_new_file_of_one_text_column():
    notes = [f"card {'lost' if y == 'low' else 'found'} {i}" for i, y in enumerate(BASE["y"])]
    BASE[["y"]].assign(note=notes).to_csv("t.csv", index=False)
    run("fit t.csv --label y --method gmml -o m")
    Path("new.csv").write_text("note\ncard lost\ncard found\nlost again\n")
    assert predicted("new.csv") == ["low", "high", "low"]


def test_a_new_file_is_read_by_its_own_evidence():
    BASE.to_csv("t.csv", index=False, sep=";", decimal=",")
    run("fit t.csv --label y --method gmml -o m")
    for text in ("a,b\n1.125,1\n", "a;b\n1,125;1\n"):
        Path("new.csv").write_text(text)
        assert predicted("new.csv") == ["low"]


@pytest.mark.parametrize(("first", "name"), [("% fat", "% fat"), ("# of rooms", "# of rooms"), ("# a", "a")])
def test_a_first_name_that_looks_like_a_comment(first, name):
    BASE.rename(columns={"a": first}).to_csv("t.csv", index=False)
    assert read_table("t.csv", "y").schema.numeric == [name, "b"]
    assert read_table("t.csv", "y", ignore=first.lstrip("#% ")).schema.numeric == ["b"]


def test_a_name_that_is_also_a_value_and_a_surveys_second_header():
    BASE.drop(columns="b").assign(Holiday=["Holiday", "None", "None"] * 30).to_csv("t.csv", index=False)
    assert read_table("t.csv", 2).schema.label == "y"
    rows = "".join(f"{7000 + 13 * i},{'YN'[i % 2]},{'Pie' * (i % 3 > 0)}\n" for i in range(40))
    Path("t.csv").write_text("Respondent,Return?,Which?\n,Response,Pie\n" + rows)
    assert read_table("t.csv", "Return?").class_sizes == [20, 20]


def test_folders_of_parts():
    BASE.assign(region=["NA", "EMEA", "APAC"] * 30).to_parquet("parts", partition_cols=["region"])
    assert read_table("parts", "y").schema.categorical == {"region": ["APAC", "EMEA", "NA"]}
    Path("parts/_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta"):
        read_table("parts", "y")
    BASE[:30].to_json("part-0.json", orient="records", lines=True)
    BASE[30:].assign(c=BASE["b"] ** 2).to_json("part-1.json", orient="records", lines=True)
    assert read_table("part-*.json", "y").describe()["missing"] == {"c": 30}


@pytest.mark.parametrize("packer", [bz2, lzma])
def test_later_streams_are_read_or_refused(packer):
    first, second = (
        packer.compress(part.to_csv(index=False, header=is_first).encode())
        for part, is_first in ((BASE[:30], True), (BASE[30:], False))
    )
    Path("t").write_bytes(first + bytes(8) + second + bytes(4))
    assert len(read_table("t", "y").codes) == 90
    for damaged in (second[:-9], b"?" + second[1:]):
        Path("t").write_bytes(first + damaged)
        with pytest.raises(ValueError, match="damaged"):
            read_table("t", "y")


def test_valid_files_that_cannot_be_read_get_their_true_cause():
    BASE.to_json("t.json")
    with pytest.raises(ValueError, match='orient="records"'):
        read_table("t.json", "y")
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("t.csv", "a,y\n")
        archive.infolist()[0].compress_type = 9
    with pytest.raises(ValueError, match="Deflate64"):
        read_table("t.zip", "y")
    # A zstd frame that asks for a window of 2 GB, and then one raw block.
    Path("t.zst").write_bytes(bytes.fromhex("28b52ffd00a8") + (4 << 3 | 1).to_bytes(3, "little") + b"a,y\n")
    with pytest.raises(ValueError, match="long window"):
        read_table("t.zst", "y")


def test_a_workbooks_new_errors_and_formulas_without_results():
    with pd.ExcelWriter("plain.xlsx", engine="xlsxwriter") as writer:
        BASE.to_excel(writer, index=False)
        writer.sheets["Sheet1"].write_formula("A3", "=B3", value="#N/A")
        writer.sheets["Sheet1"].write_formula("A4", "=B4", value=777)
    with zipfile.ZipFile("plain.xlsx") as old, zipfile.ZipFile("t.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#N/A", b"#SPILL!").replace(b"<v>777</v>", b"<v></v>"))
    about = read_table("t.xlsx", "y").describe()
    assert (about["missing"], about["notices"][0][:29]) == ({"a": 2}, "1 formula has no saved result")


def test_columns_that_a_format_marks_as_no_features():
    BASE.sample(frac=0.9, random_state=0).rename_axis("specimen").to_parquet("t.parquet")
    assert read_table("t.parquet", "y").schema.numeric == ["a", "b"]
    dump_svmlight_file(RNG.normal(size=(30, 200)), np.arange(30) % 2, "t.svm", query_id=np.arange(30) // 5)
    Path("t.svm").write_text(Path("t.svm").read_text().replace(" ", "\t"))
    assert (len((schema := read_table("t.svm", "label").schema).numeric), list(schema.set_aside)) == (200, ["query id"])
    Path("t.svm").write_text("1,2 1:0.5\n1 1:0.7\n" * 9)
    assert "several labels" in read_table("t.svm", "label").notices[0]
    with pytest.raises(ValueError, match="several labels"):
        read_table("t.svm", "label", task="regression")


def test_dates_that_json_holds_as_numbers_get_a_notice():
    BASE.assign(when=1_600_000_000_000 + 86_400_000 * np.arange(90) ** 2).to_json("t", orient="records", lines=True)
    assert "could be dates" in read_table("t", "y").notices[0]
