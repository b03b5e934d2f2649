"""A model in a forked worker, beside other threads, and under Ctrl-C. Each runs in a process of its own."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")

FORKING = """
import json, multiprocessing, socket, socketserver, threading, warnings
import numpy as np, pandas as pd, polars as pl
from sklearn.pipeline import make_pipeline
import geomml
from tests.support import plant_table

warnings.simplefilter("ignore")
table = plant_table(900).assign(id=[f"p{i}" for i in range(900)])
table.to_csv("t.csv", index=False)
X, y, in_polars = table.drop(columns="kind"), table["kind"], pl.concat([pl.read_csv("t.csv")] * 2, rechunk=False)
geomml.save(geomml.compare(X, y, "gmml", folds=2).fit_model(), "m")
model = geomml.load("m")

def told(call):
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            call()
    except ValueError as error:
        return str(error)
    return [str(each.message) for each in caught]

CALLS = {
    "frame": lambda: model.predict(X).tolist(),
    "polars": lambda: [model.predict(rows).tolist() for rows in (in_polars, FEW)],
    "record": lambda: model.predict_proba(X.iloc[0].to_dict()).round(6).tolist(),
    "file": lambda: model.score("t.csv", y),
    "neighbors": lambda: model.neighbors(X[:3], 2)["neighbor_2"].to_list(),
    "explain": lambda: model.explain(X[:2])[1]["cases"][0]["id"],
    "add": lambda: geomml.load("m").add(X[:9], y[:9]).describe()["stored_rows"],
    "notice": lambda: told(lambda: model.predict(X.assign(soil="gravel"))),
    "error": lambda: told(lambda: model.predict(X.drop(columns="soil"))),
    "pipeline": lambda: make_pipeline(geomml.TableEncoder(), geomml.MetricClassifier()).fit(X, y).score(X, y),
    "compare": lambda: geomml.compare(geomml.read_table("t.csv", "kind"), None, "gmml", folds=2).verdict,
}
FEW = in_polars[:3]
def call(name):
    return json.dumps(CALLS[name]())
expected = list(map(call, CALLS))

class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(call(self.rfile.readline().decode().strip()).encode())

with socketserver.ForkingTCPServer(("127.0.0.1", 0), Handler) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name, answer in list(zip(CALLS, expected))[:3]:
        with socket.create_connection(server.server_address) as client:
            client.sendall(name.encode() + b"\\n")
            assert client.makefile().read() == answer, name
    server.shutdown()
with multiprocessing.get_context("fork").Pool(1) as pool:
    for name, answer in zip(CALLS, expected):
        assert pool.apply(call, [name]) == answer, name
"""

THREADS = """
import threading
from concurrent.futures import ThreadPoolExecutor
import scipy.linalg
from threadpoolctl import threadpool_info, threadpool_limits
from geomml._core.runtime.threads import single_threaded_blas

def blas():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

starter = threading.Thread(target=lambda: threadpool_limits(3, "blas"))
starter.start(), starter.join()
assert blas() == {3}
with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
    holds = [(pool, single_threaded_blas()) for pool in (first, second)]
    for pool, hold in holds:
        assert pool.submit(hold.__enter__).result() == 3
    for pool, hold in holds:
        assert blas() == {1}
        pool.submit(hold.__exit__, None, None, None).result()
    assert blas() == {3}
    with threadpool_limits(2):
        assert blas() == {2}
"""


@pytest.mark.parametrize("script", [FORKING, THREADS], ids=["a forked worker answers", "overlapping fits free BLAS"])
@pytest.mark.slow
def test_in_a_process(script, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, timeout=200
    )
    assert done.returncode == 0, done.stderr.decode()


def test_ctrl_c_ends_a_wait_on_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    start = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); from geomml._cli import main; main()"
    # Opening the pipe returns once the command has opened its end, and so is about to wait.
    with subprocess.Popen([sys.executable, "-c", start, "inspect", pipe]) as process, pipe.open("w"):
        for _ in range(30):
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
        assert process.returncode == 128 + signal.SIGINT
