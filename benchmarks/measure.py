"""Timing, peak memory, and the figure that a benchmark reports."""

import math
import multiprocessing
import operator
import re
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

CACHE = Path(__file__).with_name(".cache")
THREADS = {"one thread": 1, "all threads": None}


class Unavailable(Exception):
    """A benchmark's data are missing. The message says how to get them."""


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    form: str = "{:.2f}"
    is_wrong: bool = False  # whether it shows a wrong answer, which fails the run. No speed or score does that.

    def __str__(self) -> str:
        return f"| {self.what} | {self.form.format(self.value)} |"


def best_times(*jobs: Callable[[], Any], repeats: int = 5) -> list[float]:
    """Each job's fastest run. The jobs take turns, so that a slow spell of the machine hits them alike."""
    best = [math.inf] * len(jobs)
    for _ in range(repeats):
        for place, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[place] = min(best[place], time.perf_counter() - start)
    return best


def time_ratio(first: Callable[[], Any], second: Callable[[], Any], repeats: int = 5) -> float:
    return operator.truediv(*best_times(first, second, repeats=repeats))


def on_one_thread_and_all(what: str, ratio: Callable[[], float]) -> Iterator[Figure]:
    for words, count in THREADS.items():
        with threadpool_limits(count):
            value = ratio()
        yield Figure(f"{what}, {words}", value, "{:.2f}x" if value < 3 else "{:.1f}x")


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def peak_megabytes() -> float:
    """This process's highest resident memory. Linux only: getrusage would count the parent's too."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def extra_megabytes(job: Callable[[], Any]) -> float:
    """How far resident memory rises during the job. Use it in a fresh process, which has none to reuse."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak_megabytes()
    job()
    return peak_megabytes() - before


def in_fresh_process(job: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def generated(n: int, d: int, c: int = 10, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping Gaussian classes in shuffled order."""
    rng = np.random.default_rng(seed)
    X, y, means = rng.standard_normal((n, d)), rng.integers(c, size=n), np.random.default_rng(0).normal(0, 0.5, (c, d))
    for start in range(0, n, 10_000):
        X[start : start + 10_000] += means[y[start : start + 10_000]]
    return X, y
