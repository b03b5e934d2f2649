"""Real tables in the spaces that the predictors learn: stored rows, and queries. Each is made once and kept."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import geomml
from benchmarks.measure import CACHE
from benchmarks.r_tables import all_flights, raw_paths

LARGE_TABLE = 10_000
STORED_FLIGHTS, ASKED_FLIGHTS = 250_000, 80_000


def large_tables() -> dict[str, list[np.ndarray]]:
    """For each raw table of over 10,000 rows, its first three quarters and the rest."""
    frames = {path.name.split(".")[0]: pd.read_csv(path) for path in raw_paths()}
    return {
        name: _kept(name, partial(_mapped, frame, 3 * len(frame) // 4))
        for name, frame in frames.items()
        if len(frame) > LARGE_TABLE
    }


def mapped_flights() -> list[np.ndarray]:
    return _kept("all-flights", lambda: _mapped(all_flights()[: STORED_FLIGHTS + ASKED_FLIGHTS], STORED_FLIGHTS))


def _mapped(frame: pd.DataFrame, cut: int) -> list[np.ndarray]:
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1]
    kind = geomml.MetricRegressor if y.name == "target" else geomml.MetricClassifier
    with warnings.catch_warnings(action="ignore"):
        return [(model := kind("local-gmml")).fit_transform(X[:cut], y[:cut]), model.transform(X[cut:])]


def _kept(name: str, make: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
    if not (path := CACHE / f"mapped-{name}.npz").is_file():
        CACHE.mkdir(exist_ok=True)
        np.savez(path, *make())
    with np.load(path) as kept:
        return list(kept.values())
