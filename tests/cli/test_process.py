"""What shows only in a real process: start-up, signals, pipes and terminals."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import geomml
from tests.support import plant_table, run

GEOMML = [sys.executable, "-m", "geomml"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


def modules_after(code):
    result = subprocess.run([sys.executable, "-X", "importtime", *code], capture_output=True, text=True, check=True)
    return {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


@pytest.mark.slow
def test_imports_are_lazy():
    assert modules_after(["-m", "geomml", "--help"]) & {"click", "sklearn", "numpy", "polars"} == {"click"}
    heavy = {"sklearn", "click", "polars", "matplotlib", "jinja2", "dask", "torch"}
    assert modules_after(["-c", "from geomml import GMML, LocalGMML, pairs, spd"]) & heavy == {"sklearn"}


def test_a_saved_model_predicts_the_same_in_a_new_process(plants):
    model = geomml.compare(geomml.read_table("plants.csv", "kind"), methods=["local-gmml"], folds=2).fit_model()
    geomml.save(model, "m")
    new = plant_table(300, seed=1).dropna()
    subprocess.run([*GEOMML, "predict", "m", "-", "-o", "out.csv"], input=new.to_csv(index=False).encode(), check=True)
    np.testing.assert_array_equal(pd.read_csv("out.csv")["prediction"], model.predict(new))


@pytest.fixture
def long_job(plants):
    run("fit plants.csv --label kind --method gmml -o m")
    header, _, rows = Path("plants.csv").read_text().partition("\n")
    Path("long.csv").write_text(f"{header}\n{rows * 6000}")
    return [*GEOMML, "neighbors", "m", "long.csv"]


@posix_only
@pytest.mark.slow
def test_a_closed_pipe_is_quiet(long_job):
    with subprocess.Popen(long_job, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"id,neighbor_1")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@posix_only
@pytest.mark.parametrize(("number", "output"), [(signal.SIGINT, "out.csv"), (signal.SIGTERM, "out.parquet")])
def test_an_interruption_leaves_no_traceback_and_no_file(plants, number, output):
    run("fit plants.csv --label kind --method gmml -o m")
    before = set(os.listdir())
    # The signal comes when the draft is written and not yet renamed.
    code = (
        "import os, signal; from geomml._cli import main; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"os.fsync = lambda _: signal.raise_signal({int(number)}); main()"
    )
    process = subprocess.run(
        [sys.executable, "-c", code, "neighbors", "m", "plants.csv", "-o", output], capture_output=True
    )
    assert b"Traceback" not in process.stderr
    assert (process.returncode, set(os.listdir())) == (128 + number, before)


@posix_only
@pytest.mark.slow
def test_a_progress_bar_shows_at_a_terminal(plants):
    screen, terminal = os.openpty()
    words, shown = [*GEOMML, "compare", "plants.csv", "--label", "kind", "--folds", "2"], b""
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    ) as process:
        os.close(terminal)
        with suppress(OSError):
            while part := os.read(screen, 4096):
                shown += part
        os.close(screen)
        assert b"\x1b" not in process.stdout.read()
    assert b"fold 2: local-gmml" in shown
