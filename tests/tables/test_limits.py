"""Each limit fires soon and in little memory, and reading leaves the process as it was."""

import gzip
import json
import pickle
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from geomml import read_table
from tests.support import plant_table
from tests.tables.sources import PACKERS, write_sheet, zipped

# Processor time, which other work on the machine does not inflate, and the peak since the last file.
READER = """
import json, pathlib, re, sys, time
from geomml import read_table
for name in sys.argv[1:]:
    pathlib.Path("/proc/self/clear_refs").write_text("5")
    start = time.process_time()
    try:
        outcome = repr(read_table(name, "kind"))
    except ValueError as error:
        outcome = str(error)
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) / 1000
    print(json.dumps([outcome, time.process_time() - start, peak]), flush=True)
"""
ROWS = [["size", "kind"], *([i / 2, "ab"[i % 2]] for i in range(20))]
HEAD = b"size,kind\n1,a\n2,b\n"


def repeated(packing, megabyte, times):
    """Each of these packings allows parts end to end."""
    return PACKERS[packing](HEAD) + PACKERS[packing](megabyte) * times


def with_stray_xls_cell():
    content = Path(__file__).with_name("trees.xls").read_bytes()
    at = content.rindex(b"\x05\x02\x08\x00") + 4  # the last boolean cell's row and column
    return content[:at] + struct.pack("<HH", 65535, 255) + content[at + 4 :]


def with_change(path, old, new, rows=ROWS):
    with zipfile.ZipFile(write_sheet(path, rows)) as archive:
        parts = {name: archive.read(name).decode().replace(old, new) for name in archive.namelist()}
    Path(path).write_bytes(zipped(parts))


def with_last_row(path, cells):
    with_change(path, "</sheetData>", f"<row r='1048576'>{cells}</row></sheetData>")


def with_one_long_text_everywhere(path):
    rows = "<row>" + '<c t="s"><v>0</v></c>' * 100 + "</row>"
    with_change(path, "</sheetData>", rows * 400 + "</sheetData>", [["x" * 32_000]])


def with_stray_cell(path, column):
    with_last_row(path, f'<c r="{column}1048576" t="inlineStr"><is><t>?</t></is></c>')


def without_cell_places(path):
    with_last_row(path, "<c/>" * 999 + "<c><v>1</v></c>")


def many_zeros(path):
    zeros = pa.table({"v": pa.FixedSizeListArray.from_arrays(np.zeros(200_000, np.int8), 100_000), "kind": [0, 1]})
    pq.write_table(zeros, path)


def huge_npy(path):
    with open(path, "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|i1", "fortran_order": False, "shape": (10**7, 60)})
        file.truncate(file.tell() + 6 * 10**8)


def wide(cells, width):
    names = ",".join(f"g{i}" for i in range(width))
    return "\n".join([f"{names},kind", *(f"{cells[i % 2]}," * width + "ab"[i % 2] for i in range(8))]).encode()


CASES = {
    "last cell": (lambda path: with_stray_cell(path, "XFD"), "reaches to cell XFD1048576"),
    "last row": (lambda path: with_stray_cell(path, "Z"), "reaches to cell Z1048576"),
    "within the limit": (lambda path: with_stray_cell(path, "B"), "20 rows"),
    "cells without places": (without_cell_places, "reaches to cell ALL1048576"),
    "empty far cells": (lambda path: with_last_row(path, '<c r="XFC1048576"/><c r="XFD1048576"></c>'), "20 rows"),
    "false count": (lambda path: with_change(path, 'uniqueCount="', 'uniqueCount="99999999999'), "damaged workbook"),
    "repeated text": (with_one_long_text_everywhere, "limit of 4 GB"),
    "old workbook": (with_stray_xls_cell, "reaches to cell IV65536"),
    "70 MB line": (lambda: gzip.compress(HEAD + b"1" * 70_000_000 + b",a\n" + HEAD, 1), "line of over 64 MB"),
    "5 GB line": (lambda: repeated("gzip", b"1" * 2**20, 5000), "line of over 64 MB"),
    "5 GB in gzip": (lambda: repeated("gzip", b"1,a\n" * 2**18, 5000), "limit of 4 GB"),
    "5 GB in zstd": (lambda: repeated("zstd", b"1,a\n" * 2**18, 5000), "limit of 4 GB"),
    "5 GB of numbers": (huge_npy, "limit of 4 GB"),
    "sparse rows": (lambda: b"0 1:1\n1 90000:1\n" * 4000, "limit of 4 GB"),
    "far index": (lambda: b"0 1:1\n1 4000000000:1\n", "limit is 100,000"),
    "20 million columns": (lambda: gzip.compress(b"1," * 20_000_000 + b"1\n", 1), "limit is 100,000"),
    "long vectors": (many_zeros, "limit is 100,000"),
    "categories in all": (lambda: wide(["AA", "AB"], 30_000), "10,000 categories in all"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
@pytest.mark.slow
def test_every_limit_fires_within_5_seconds_and_500_megabytes(folder):
    for name, (make, _) in CASES.items():
        if make.__code__.co_argcount:
            make(name)
        else:
            Path(name).write_bytes(make())
    lines = subprocess.run([sys.executable, "-c", READER, *CASES], capture_output=True, check=True).stdout.splitlines()
    for (name, (_, message)), (outcome, seconds, peak) in zip(CASES.items(), map(json.loads, lines), strict=True):
        assert message in outcome, name
        assert (seconds < 5, peak < 500) == (True, True), (name, seconds, peak)


@pytest.mark.slow
def test_reading_changes_nothing_in_the_process_and_loads_little(folder):
    frame = plant_table().assign(remark=["x" * 200_000, *[""] * 89])
    frame.to_csv("t.csv", index=False)
    Path("schema").write_bytes(pickle.dumps(read_table("t.csv", "kind").schema))
    script = """
import csv, pickle, sys, warnings, numpy, polars
from concurrent.futures import ThreadPoolExecutor
before = csv.field_size_limit(), list(warnings.filters)
from geomml import read_table
from geomml._columns.encoder import STEPS_WITHOUT_LABELS, fit_encoder
from geomml._columns.step import TrainingRows
from geomml._tables.new_rows import NewRows
schema = pickle.load(open("schema", "rb"))
def work(_):
    encoder = fit_encoder(TrainingRows(read_table("t.csv", "kind").features, schema), STEPS_WITHOUT_LABELS)[0]
    return encoder(next(NewRows("t.csv", schema).features())).tobytes()
assert len(set(ThreadPoolExecutor(4).map(work, range(8)))) == 1
assert (csv.field_size_limit(), list(warnings.filters)) == before
assert not {"sklearn", "scipy", "pyarrow", "pandas", "fastexcel"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
