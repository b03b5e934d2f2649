"""One table, saved in every way, is read back the same."""

import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from geomml import read_table
from geomml._files import delimited, source
from tests.support import plant_table
from tests.tables.sources import PACKERS, zipped

PLANTS = plant_table()
NUMBERS = ["height", "width", "leaves"]
CSV = PLANTS.to_csv(index=False)
pytestmark = pytest.mark.usefixtures("folder")


def assert_plants(table):
    about = table.describe()
    assert (about["numeric"], about["categorical"], about["identifier"]) == (NUMBERS, ["soil"], "id")
    np.testing.assert_array_equal(table.features.numeric, PLANTS[NUMBERS])
    assert [table.schema.categorical["soil"][i] for i in table.features.categorical[:, 0]] == list(PLANTS["soil"])
    assert [table.classes[i] for i in table.codes] == list(PLANTS["kind"])
    assert table.ids.to_list() == list(PLANTS["id"])


def written(method, **options):
    buffer = io.BytesIO()
    getattr(PLANTS, method)(buffer, **options if method == "to_feather" else {"index": False, **options})
    return buffer.getvalue()


def spelled(spell, **options):
    return PLANTS.assign(height=PLANTS["height"].map(spell)).to_csv(index=False, **options)


ARFF = """% plants
@RELATION plants
@attribute id string
@attribute height real
@attribute "width" NUMERIC
@attribute leaves integer
@attribute 'soil' {clay, sand, 'wet peat'}
@attribute kind {fern,moss,reed}
@data
""" + PLANTS.to_csv(index=False, header=False, na_rep="?").replace("wet peat", "'wet peat'")

FILES = {
    "comma": CSV,
    "tab": CSV.replace(",", "\t"),
    "pipe": CSV.replace(",", "|"),
    "semicolon and decimal comma": PLANTS.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal comma": PLANTS.to_csv(index=False, decimal=","),
    "whitespace": PLANTS.to_csv(index=False, sep=" ", na_rep="NA").replace(" 1", "   1"),
    "thousands": spelled("{:,.2f}".format),
    "continental thousands": spelled(lambda x: f"{x:,.2f}".translate(str.maketrans(",.", ".,")), sep=";", decimal=","),
    "currency": spelled("${:,.2f}".format),
    "exponents": spelled("{:.8E}".format),
    "all quoted": PLANTS.to_csv(index=False, quoting=1),
    "spaces": CSV.replace(",", " , "),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "blank lines": "\n\n" + CSV.replace("fern\n", "fern\n\n,,,,,\n"),
    "title": "Plant survey\nSpring, north field\n\n" + CSV,
    "comments": "# plants, measured\n# twice\n" + CSV,
    "separator hint": "sep=;\n" + CSV.replace(",", ";"),
    "empty columns": "".join(f",{line},,\n" for line in CSV.splitlines()),
    "totals": CSV + "Total,135000,240,1900,,\n",
    **{
        f"missing as {mark}": PLANTS.to_csv(index=False, na_rep=mark)
        for mark in ("NA", "?", "NaN", "#N/A", "null", "-")
    },
    **{encoding: CSV.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
    **{packing: pack(CSV.encode()) for packing, pack in PACKERS.items()},
    "zipped workbook": zipped({"t.xlsx": written("to_excel")}),
    "zipped gzip": zipped({"t.csv.gz": gzip.compress(CSV.encode())}),
    "feather": written("to_feather"),
    "JSON Lines": PLANTS.to_json(orient="records", lines=True),
    "arff": ARFF,
    "xlsx": written("to_excel"),
    "xlsx with a margin": written("to_excel", startrow=3, startcol=2),
    "parquet": written("to_parquet"),
    "gzipped parquet": gzip.compress(written("to_parquet")),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("chunked", [False, True])
def test_the_same_table_comes_back(name, chunked, monkeypatch):
    if chunked:
        monkeypatch.setattr(source, "CHUNK_BYTES", 1500)
        monkeypatch.setattr(delimited, "LARGE_CHUNK", 0)
    content = FILES[name]
    Path("table").write_bytes(content.encode() if isinstance(content, str) else content)
    assert_plants(read_table("table", "kind"))


def test_cp1252_is_read_with_a_notice():
    Path("t.csv").write_bytes(CSV.replace("moss", "mousse d’été").encode("cp1252"))
    table = read_table("t.csv", "kind")
    assert "mousse d’été" in table.classes
    assert "cp1252" in table.notices[0]


def test_a_workbook_with_a_cover_sheet():
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"About": ["Plants"]}).to_excel(book, sheet_name="cover")
        PLANTS.to_excel(book, sheet_name="data", index=False)
    assert_plants(read_table("t.xlsx", "kind"))
    with pytest.raises(ValueError, match="Its sheets are 'cover', 'data'"):
        read_table("t.xlsx", "kind", sheet="plants")


@pytest.mark.parametrize("labels", ["y.npy", "y.txt", "y.csv"])
def test_npy_features_with_a_file_of_labels(labels):
    X = PLANTS[NUMBERS].to_numpy()
    np.save("X.npy", np.asfortranarray(X))
    np.save("y.npy", np.array(list(PLANTS["kind"])))
    Path("y.txt").write_text("\n".join(PLANTS["kind"]))
    PLANTS["kind"].to_csv("y.csv", index=False)
    table = read_table("X.npy", labels=labels)
    np.testing.assert_array_equal(table.features.numeric, X)
    assert [table.classes[i] for i in table.codes] == list(PLANTS["kind"])
    np.save("X.npy", X[5:])
    with pytest.raises(ValueError, match=r"85 rows but .* 9[01] labels"):
        read_table("X.npy", labels=labels)


@pytest.mark.parametrize("dtype", [pl.List(pl.Float32), pl.Array(pl.Float64, 3)])
def test_a_parquet_column_of_vectors_becomes_columns(dtype):
    X = np.random.default_rng(0).normal(size=(90, 3)).astype(np.float32)
    X[7] = np.nan
    vectors = pl.Series([None if np.isnan(row[0]) else row for row in X.tolist()], dtype=dtype)
    pl.DataFrame({"vector": vectors, "kind": list(PLANTS["kind"])}).write_parquet("t.parquet")
    np.testing.assert_array_equal(read_table("t.parquet", "kind").features.numeric, X)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n", "no rows"),
        (b"a,b,kind\n", "no data rows"),
        (b"%PDF-1.7", "a PDF"),
        (bytes(range(256)) * 9, "is not text"),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "zip archive of 'a.csv', 'b.csv'"),
        *((FILES[packing][:-40], f"damaged .*{packing}") for packing in PACKERS),
        (FILES["feather"][:-40], "damaged Feather"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged workbook"),
        (FILES["xlsx"][:-40], "damaged workbook"),
        (FILES["parquet"][:-40], "damaged Parquet"),
        (CSV.replace("p040,", "").encode(), "Row 42 .* 5 fields"),
        (CSV.replace("p040,", "p040,1,").encode(), "Row 42 .* 7 fields"),
        (CSV.replace("p040,", '"p040,').encode(), "Row 42 .* quote"),
        (CSV.encode()[:-14], "Row 91 .* fields"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("large_chunk", [0, 1 << 20])
def test_an_unusable_file_says_why(content, message, large_chunk, monkeypatch):
    monkeypatch.setattr(delimited, "LARGE_CHUNK", large_chunk)
    Path("table").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_table("table", "kind")


def test_the_limit_on_unpacked_size(monkeypatch):
    monkeypatch.setattr(source, "MOST_BYTES", 100_000)
    Path("t.gz").write_bytes(gzip.compress(CSV.encode() + CSV.partition("\n")[2].encode() * 60))
    with pytest.raises(ValueError, match=r"unpacks to more than.*--stream"):
        read_table("t.gz", "kind")


@pytest.mark.parametrize("word", ["café", "5 € ±3 µg/m³ “x”", "ÉÑØ", "Москва", "北京", "👍🏽"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("n_plain", [0, 3, 37_448])  # the last puts the word at the edge of a chunk
@pytest.mark.slow
def test_the_encoding_is_found_however_late_it_shows(word, encoding, n_plain):
    word = word.encode(encoding, "replace").decode(encoding).replace("?", "x")
    rows = ["x,kind", *["1,moss"] * n_plain, *(f"{i},{kind}" for i in range(4) for kind in (word, "moss"))]
    Path("t.csv").write_bytes("\n".join(rows).encode(encoding))
    assert set(read_table("t.csv", "kind").classes) == {"moss", word}


def test_a_change_of_encoding_is_refused_rather_than_splitting_a_class():
    Path("t.csv").write_bytes(("x,kind\n" + "1,café\n2,thé\n" * 40).encode() + "3,café\n".encode("cp1252"))
    with pytest.raises(ValueError, match=r"not text in utf-8 throughout.*encoding="):
        read_table("t.csv", "kind")
