"""LMNN, ITML, SDML and MMC beside metric-learn, which runs in an environment of its own."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import measure
from benchmarks.measure import Figure, Unavailable, best_times, geometric_mean
from benchmarks.objectives import itml_value, lmnn_value
from benchmarks.protocol import load_table, mean_score, splits, table_names
from geomml import GMML, GMMLCV, ITML, LMNN, MMC, SDML, LocalGMML
from geomml._core.matrices.optimise import Stopping
from geomml._core.stats.sampling import sample_pairs
from geomml._learners.solvers.lmnn import solve_lmnn
from geomml.pairs import PairITML

PINS = ["metric-learn==0.7.0", "scikit-learn==1.4.2", "numpy==1.26.4", "scipy==1.13.1"]
LIMIT = 25  # seconds for one of the peer's fits


def peer_python() -> Path:
    home = measure.CACHE / "peer"
    if not (home / "ready").exists():
        base = sys.executable if sys.version_info[:2] == (3, 11) else shutil.which("python3.11")
        if base is None:
            raise Unavailable("metric-learn's environment needs python3.11.")
        subprocess.run([base, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *PINS], check=True)
        (home / "ready").touch()
    return home / "bin/python"


def ask_peer(data: Path, table: str, method: str, **job: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        asked, answered = Path(scratch, "job"), Path(scratch, "result")
        job |= {"data": str(data.resolve() / "data"), "table": table, "method": method, "limit": LIMIT}
        asked.write_text(json.dumps(job))
        words = [peer_python(), "-m", "benchmarks.peer_worker", asked, answered]
        subprocess.run(words, check=True, cwd=measure.CACHE.parents[1])
        return json.loads(answered.read_text())


def output_map(data: Path, method: str) -> Iterator[tuple[tuple[np.ndarray, np.ndarray], dict[str, Any]]]:
    for name in table_names(data / "data"):
        if "failure" not in (answer := ask_peer(data, name, method)):
            yield load_table(data / "data", name), answer


def accuracy_gap(kind: type, runs: list[Any]) -> Figure:
    gap = np.mean([mean_score(kind(), *table) - answer["accuracy"] for table, answer in runs])
    return Figure(f"`{kind.__name__}`: accuracy − the peer's, on its {len(runs)} tables", gap, "{:+.2f}")


def lmnn(data: Path) -> Iterator[Figure]:
    runs, objectives, speeds = [], [], []
    for table, answer in output_map(data, "lmnn"):
        X, y = next(splits(*table))[:2]
        ours = best_times(partial(LMNN().fit, X, y), repeats=2) + best_times(partial(GMML().fit, X, y), repeats=20)
        targets, order, defaults = np.array(answer["targets"]), np.argsort(y, kind="stable"), LMNN()
        sorted_targets = np.argsort(order)[targets[order]]
        rows = X[:, X.std(axis=0) > 0]
        L = solve_lmnn(rows[order], y[order], sorted_targets, 0.5, Stopping(defaults.max_iter, defaults.tol)).factor
        objectives.append(lmnn_value(L, rows, y, targets) / lmnn_value(np.array(answer["components"]), X, y, targets))
        speeds.append(answer["seconds"] / np.array(ours))
        runs.append((table, answer))
    own, closed_form = map(geometric_mean, np.transpose(speeds))
    yield Figure("`LMNN`: objective ÷ the peer's, same targets, worst table", max(objectives), "{:.4f}")
    yield Figure("The peer's LMNN time ÷ `LMNN`'s, geometric mean", own, "{:.0f}x")
    yield Figure("The peer's LMNN time ÷ `GMML`'s, geometric mean", closed_form, "{:,.0f}x")
    yield accuracy_gap(LMNN, runs)


def itml_on_the_same_pairs(data: Path) -> Iterator[Figure]:
    objectives, speeds = [], {}
    for name in table_names(data / "data"):
        X, y = next(splits(*load_table(data / "data", name)))[:2]
        rng, n_classes = np.random.default_rng(0), y.max() + 1
        index = np.vstack([sample_pairs(y, 20 * n_classes**2, rng, similar=kind) for kind in (True, False)])
        lengths = np.sum((X[index[:, 0]] - X[index[:, 1]]) ** 2, axis=1)
        index, bounds = index[lengths > 0], np.percentile(lengths[lengths > 0], [5, 95]).tolist()
        pairs, signs = X[index], np.where(y[index[:, 0]] == y[index[:, 1]], 1, -1)
        answer = ask_peer(data, name, "itml", pairs=index.tolist(), signs=signs.tolist(), bounds=bounds)
        ours = PairITML(bounds=bounds, standardize=False)
        (seconds,) = best_times(partial(ours.fit, pairs, signs), repeats=3)
        if "failure" not in answer:
            # A constant column has no weight here, and keeps the prior's there.
            L = ours.components_ + np.diag(np.ptp(pairs, axis=(0, 1)) == 0)
            values = [itml_value(np.array(each), pairs, signs, bounds) for each in (L, answer["components"])]
            objectives.append(values[0] / values[1])
        if n_classes > 2 and answer.get("failure") in (None, "TimeoutError"):
            speeds[name] = answer.get("seconds", LIMIT) / seconds
    yield Figure("`ITML`: objective ÷ the peer's, same pairs, worst table", max(objectives), "{:.4f}")
    what = "The peer's ITML time ÷ ours, 3 or more classes"
    yield Figure(f"{what}, geometric mean", geometric_mean(speeds.values()), "{:.0f}x")
    yield Figure(f"{what}, least ({min(speeds, key=speeds.get)})", min(speeds.values()), "{:.1f}x")


def itml_accuracy(data: Path) -> Iterator[Figure]:
    yield accuracy_gap(ITML, list(output_map(data, "itml")))


def mmc_accuracy(data: Path) -> Iterator[Figure]:
    yield accuracy_gap(MMC, list(output_map(data, "mmc")))


def sdml(data: Path) -> Iterator[Figure]:
    models = [SDML().fit(*load_table(data / "data", name)) for name in table_names(data / "data")]
    converged = sum(model.n_iter_ < model.max_iter for model in models)
    yield Figure("Tables on which default `SDML` reaches its optimum", converged, "{}")
    yield Figure("Tables that the peer's default SDML fits", len(list(output_map(data, "sdml"))), "{}")


def letter_memory(data: Path) -> Iterator[Figure]:
    kinds = (GMML, GMMLCV, LocalGMML, LMNN, ITML, SDML, MMC)
    peaks = {kind.__name__: measure.in_fresh_process(_letter_peak, data, kind) for kind in kinds}
    what = f"All 20,000 rows of letter: the largest process (`{max(peaks, key=peaks.get)}`)"
    yield Figure(what, max(peaks.values()), "{:,.0f} MB")


def _letter_peak(data: Path, kind: type) -> float:
    kind().fit(*load_table(data / "data", "letter", None))
    return measure.peak_megabytes()


BENCHMARKS = [lmnn, itml_on_the_same_pairs, itml_accuracy, mmc_accuracy, sdml, letter_memory]
