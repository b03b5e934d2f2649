"""Today's times beside those of earlier releases, which are unpacked from the repository's history."""

import io
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import geomml
from benchmarks.measure import CACHE, THREADS, Figure, Unavailable, geometric_mean
from benchmarks.protocol import table_names

FIRST_RELEASE, LAST_RELEASE = "580efb8", "31e8910"
BLAS_SPIN_SECONDS = 0.1  # for which one side's idle threads would slow the other
LONG_SECONDS = 30  # over which the machine's slow spells even out, so that no more turns are taken
ROOT = Path(__file__).resolve().parents[2]


def learners(data: Path) -> Iterator[Figure]:
    yield from speed_up("`GMMLCV` on 5,000 by 20", "gmml-cv", data, "≥ 5")
    table_names(data)
    for name, job, target in [("GMMLCV", "gmml-cv", ""), ("LMNN", "lmnn", "≥ 2"), ("LocalGMML", "local-gmml", "")]:
        yield from speed_up(f"`{name}` on the tables, geometric mean", f"{job}-tables", data, target)


def workflow(data: Path) -> Iterator[Figure]:
    yield from speed_up("`compare(k=3)` on 5,000 by 20, no baselines", "compare", data, "≥ 4")
    yield from speed_up("the same with baselines", "compare-baselines", data, "")
    yield from speed_up("`predict` of 50,000 rows against 50,000, by 20", "predict", data, "≥ 5")


def default_comparison(data: Path) -> Iterator[Figure]:
    yield from speed_up("`geomml compare` on telco", "compare-churn", data, "≥ 1")


def predictors(data: Path) -> Iterator[Figure]:
    for folder in ("data", "mixed", "regression"):
        what = f"a predictor's fit on `{folder}`, geometric mean"
        yield from speed_up(what, "predictor-tables", data.parent / folder, "≥ 0.4", LAST_RELEASE)
        yield from speed_up("the same with `local-gmml`", "linear-tables", data.parent / folder, "≥ 0.95", LAST_RELEASE)
    yield from speed_up("`predict` of one telco record", "one-row", data, "≥ 0.95", LAST_RELEASE)
    yield from speed_up("`MetricClassifier.predict` of one digit", "one-array-row", data, "≥ 0.95", LAST_RELEASE)


def speed_up(
    what: str, job: str, data: Path, target: str, release: str = FIRST_RELEASE, worst: bool = False
) -> Iterator[Figure]:
    """The geometric mean over the job's pieces, or the worst of them, which takes more turns to tell from noise."""
    source = Path(geomml.__file__).parents[1]
    summary, least_turns = (min, 11) if worst else (geometric_mean, 3)
    for words, count in THREADS.items():
        with _worker(job, _unpacked(release), data, count) as old, _worker(job, source, data, count) as new:
            n_pieces = min(int(worker.stdout.readline()) for worker in (old, new))
            ratio = summary(_ratio(old, new, piece, least_turns) for piece in range(n_pieces))
        yield Figure(f"{release}'s time ÷ today's, {what}, {words}", ratio, "{:.2f}x", target)


def _ratio(old: subprocess.Popen, new: subprocess.Popen, piece: int, least_turns: int) -> float:
    """The two take turns, so that a slow spell of the machine hits them alike. Quick pieces get more turns."""
    turns = []
    while (len(turns) < least_turns or np.sum(turns) < 0.8) and np.sum(turns) < LONG_SECONDS:
        turns.append([_seconds(worker, piece) for worker in (old, new)])
    return float(np.median([before / now for before, now in turns]))


def _seconds(worker: subprocess.Popen, piece: int) -> float:
    print(piece, file=worker.stdin, flush=True)
    seconds = float(worker.stdout.readline())
    time.sleep(BLAS_SPIN_SECONDS)
    return seconds


def _worker(job: str, source: Path, data: Path, threads: int | None) -> subprocess.Popen:
    limits = dict.fromkeys(
        ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"] if threads else [], str(threads)
    )
    command = [sys.executable, "-m", "benchmarks.release_worker", job, source, data.resolve()]
    variables = os.environ | limits | {"PYTHONPATH": str(source)}
    return subprocess.Popen(command, cwd=ROOT, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _unpacked(release: str) -> Path:
    folder = CACHE.resolve() / release
    if not folder.is_dir():
        archive = subprocess.run(["git", "archive", release], cwd=ROOT, capture_output=True)
        if archive.returncode:
            raise Unavailable(f"It needs a clone that holds commit {release}.")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    if (folder / "setup.py").is_file():
        subprocess.run([sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"], cwd=folder, check=True)
    return folder / "src"


BENCHMARKS = [learners, workflow, default_comparison, predictors]
