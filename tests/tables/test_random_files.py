"""Seeded random tables in random dialects, and random damage to them."""

import csv
import gzip
import io
import os
import random
from pathlib import Path

import numpy as np
import pytest

from geomml import read_table
from geomml._files import delimited, source
from geomml._files.options import TableError
from tests.tables.test_formats import FILES

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "40"))
WORDS = ["red", "pale blue", "a,b", "x;y", 'say "hi"', "naïve", "o'clock", "a|b", "B-12", "50% off"]


def random_file(rng):
    """The file's bytes, its numbers and its labels."""
    n_rows, separator, decimal = rng.randint(12, 60), rng.choice(",;\t| "), rng.choice("..,")
    missing = rng.choice(["NA", "?", "nan"] + [""] * (separator != " "))
    classes = rng.sample(WORDS, 3) if rng.random() < 0.7 else ["0", "1", "2"]
    labels = [classes[i] if i < 3 else rng.choice(classes) for i in range(n_rows)]
    columns, numbers = {"kind": labels}, {}
    for j in range(rng.randint(1, 6)):
        digits, size, grouped = rng.choice([1, 2, 4]), 10 ** rng.randint(1, 6), rng.choice(["", "", ","])
        values = [round(rng.uniform(-size, size), digits) if rng.random() > 0.04 else np.nan for _ in range(n_rows)]
        marks = str.maketrans(",.", ".," if decimal == "," else ",.")
        numbers[f"value {j}"] = values
        columns[f"value {j}"] = [
            missing if np.isnan(v) else f"{v:{grouped}.{digits}f}".translate(marks) for v in values
        ]
    for j in range(rng.randint(0, 2)):
        columns[f"group_{j}"] = rng.choices(rng.sample(WORDS, 3), k=n_rows)
    names, ending, text = rng.sample(list(columns), len(columns)), rng.choice(["\n", "\r\n", "\r"]), io.StringIO()
    text.write(rng.choice(["", "", f"# exported{ending}", f"Results{ending}{ending}"]))
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=rng.choice([0, 0, 1]))
    writer.writerows([names, *zip(*(columns[name] for name in names), strict=True)])
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    expected = np.array([numbers[name] for name in names if name in numbers]).T
    return gzip.compress(content) if rng.random() < 0.1 else content, expected, labels


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content) + 1)
        patch = rng.choice([b"", b'"', b"\n", b",", b"\0", b";;", b"inf", b"1e999", rng.randbytes(3)])
        content[at : at + rng.choice([0, 1, len(patch), 30, len(content)])] = patch
    return bytes(content)


@pytest.fixture(params=["careful", "fast"])
def path(request, tmp_path, monkeypatch):
    if request.param == "fast":
        monkeypatch.setattr(source, "CHUNK_BYTES", 900)
        monkeypatch.setattr(delimited, "LARGE_CHUNK", 0)
    return tmp_path / "table"


# The last two split evenly at commas too, so only the label's name shows the separator.
@pytest.mark.parametrize("seed", [*range(ROUNDS), 663, 1353])
def test_the_same_table_comes_back(seed, path):
    content, numbers, labels = random_file(random.Random(seed))
    path.write_bytes(content)
    table = read_table(path, "kind")
    np.testing.assert_array_equal(table.features.numeric, numbers)
    assert [table.classes[code] for code in table.codes] == labels


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_damage_gives_a_sound_table_or_a_clear_error(seed, path):
    rng = random.Random(seed)
    binary = [FILES[name] for name in ("xlsx", "parquet", "feather", "zip", "zstd", "xz", "bzip2")]
    binary.append(Path(__file__).with_name("trees.xls").read_bytes())
    texts = [FILES["arff"], FILES["JSON Lines"], "1 1:2.5 3:1\n0 2:4 # note\n" * 9]
    for content in (random_file(rng)[0], rng.choice(binary), rng.choice(texts).encode()):
        path.write_bytes(damaged(content, rng))
        try:
            table = read_table(path, "kind")
        except TableError as error:
            assert str(error).rstrip("?,").count(" ") > 1
        else:
            assert len(table.features) == len(table.codes) == len(table.ids) > 1
            assert not np.isinf(table.features.numeric).any()
