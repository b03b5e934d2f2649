import errno
import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from geomml._files.write import write_csv, write_file
from tests.support import plant_table, run

HARMLESS = ["+", "-", "=", "--", "+/-", "-x0", "+ve", "@home", "-1.5e-3", "-5 to 5", "a=b"]
FORMULAS = ["=1+1", "=A1", " =x", "\t=x", "+SUM(A1)", "@SUM(A1)", "-2+3", "-cmd|'/c calc'!A0", "+A1&B1"]


def test_only_formulas_are_changed_and_that_is_told():
    file = io.BytesIO()
    (notice,) = write_csv([pl.DataFrame({"=name": HARMLESS}), pl.DataFrame({"=name": FORMULAS})], file)
    assert pd.read_csv(io.BytesIO(file.getvalue()))["'=name"].tolist() == HARMLESS + ["'" + text for text in FORMULAS]
    assert "10 values" in notice
    assert write_csv([pl.DataFrame({"name": HARMLESS})], file) == []


def test_many_neighbours_load_from_npy(folder):
    plant_table(200).to_csv("t.csv", index=False)
    run("fit t.csv --label kind --method euclidean -o m")
    expected = pd.read_csv(io.StringIO(run("neighbors m t.csv -k 150").stdout))
    assert "an entry for each rank" in run("neighbors m t.csv -k 150 -o x.npy").stderr
    for field in ("neighbor", "label"):
        np.testing.assert_array_equal(np.load("x.npy")[field], expected.filter(like=field))
    np.testing.assert_allclose(np.load("x.npy")["distance"], expected.filter(like="distance"))


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet", "out.npy"])
def test_a_full_disk_names_the_file(name, folder):
    resource = pytest.importorskip("resource")
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(20_000, 2)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, limits[1]))
    try:
        with pytest.raises(OSError, match=name) as error:
            write_file([frame], Path(name))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (error.value.errno, list(folder.iterdir())) == (errno.EFBIG, [])
