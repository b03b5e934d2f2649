"""`link` and `dedupe` on public sets with known matches, beside Splink, and on up to a million invented people."""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import geomml
from benchmarks.link_tasks import Task, public_sets
from benchmarks.measure import CACHE, Figure, in_fresh_process, peak_megabytes
from benchmarks.people import people
from benchmarks.splink_models import MODELS, splink_groups


def accuracy(data: Path) -> Iterator[Figure]:
    scores = []
    for task in public_sets(data):
        result, review = _run(task, return_review=True)
        left, right = review["left"].to_numpy(), review["right"].to_numpy() + task.n_left
        known = review.with_columns(same=pl.Series(task.entities[left] == task.entities[right]))
        scores.append([task.f1(_groups(task, each)) for each in (result, _run(task, known=known))])
        yield Figure(f"{task.source}: F1", scores[-1][0], "{:.1f}")
        yield Figure(f"{task.source}: after {len(known)} answers", scores[-1][1], "{:.1f}")
        yield Figure(f"{task.source}: right among pairs of 0.9 or more", _precision_of_sure(task, result), "{:.1f}%")
    for name, mean in zip(("with no answers", "after the answers"), np.mean(scores, axis=0), strict=True):
        yield Figure(f"Mean F1 {name}", mean, "{:.1f}")


def beside_splink(data: Path) -> Iterator[Figure]:
    for task in (each for each in public_sets(data) if each.source in MODELS):
        start = time.perf_counter()
        _run(task)
        middle = time.perf_counter()
        by_threshold = splink_groups(task, thresholds := (0.5, 0.9, 0.95, 0.99))
        ratio = (middle - start) / (time.perf_counter() - middle)
        for threshold, groups in zip(thresholds, by_threshold, strict=True):
            yield Figure(f"{task.source}: Splink's F1 at {threshold}", task.f1(groups), "{:.1f}")
        yield Figure(f"{task.source}: our time ÷ Splink's", ratio, "{:.2f}x")


def historical(data: Path) -> Iterator[Figure]:
    _, seconds, megabytes = in_fresh_process(partial(_timed, data / "link/historical_50k/left.csv.gz"))
    yield Figure("historical_50k: time", seconds, "{:.1f} s")
    yield Figure("historical_50k: memory", megabytes, "{:,.0f} MB")


def million(_: Path) -> Iterator[Figure]:
    CACHE.mkdir(exist_ok=True)
    times = []
    for n_rows in (100_000, 1_000_000):
        rows, entities = people(n_rows, seed=100)
        rows.to_parquet(path := CACHE / "people.parquet")
        task = Task("people", "", pd.DataFrame(), entities)
        del rows
        groups, seconds, megabytes = in_fresh_process(partial(_timed, path))
        times.append(seconds)
        yield Figure(f"{n_rows:,} people: F1", task.f1(groups), "{:.1f}")
        yield Figure(f"{n_rows:,} people: time", seconds, "{:.0f} s")
        yield Figure(f"{n_rows:,} people: memory", megabytes, "{:,.0f} MB")
    yield Figure("The time for ten times the rows", times[1] / times[0], "{:.1f}x")


def _run(task: Task, **arguments: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return (geomml.link if task.n_left else geomml.dedupe)(*task.tables, **arguments)


def _timed(path: Path) -> tuple[np.ndarray, float, float]:
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        groups = geomml.dedupe(path)["group"].to_numpy()
    return groups, time.perf_counter() - start, peak_megabytes()


def _groups(task: Task, result: pl.DataFrame) -> np.ndarray:
    if not task.n_left:
        return result["group"].to_numpy()
    groups = np.arange(len(task.rows))
    groups[result["right"].to_numpy() + task.n_left] = result["left"].to_numpy()
    return groups


def _precision_of_sure(task: Task, result: pl.DataFrame) -> float:
    """In one table, a pair is as probable as the less probable of its two rows."""
    is_sure = result["probability"].to_numpy() >= 0.9
    groups = (
        _groups(task, result.filter(is_sure))
        if task.n_left
        else np.where(is_sure, result["group"].to_numpy(), len(result) + 1 + np.arange(len(result)))
    )
    return task.precision(groups)


BENCHMARKS = [accuracy, beside_splink, historical, million]
