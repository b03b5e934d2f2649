"""The boosted metric and adjusted cases: its plain neighbours, its intervals, and a third of a million rows."""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import geomml
from benchmarks.measure import Figure, best_times, in_fresh_process, peak_megabytes
from benchmarks.r_tables import all_flights, raw_paths
from benchmarks.suites.raw_tables import ours, rivals, score, score_of, split_of, timed

PRIOR_ROWS = 2  # of the classes' shares, beside the ten, since log loss cannot judge a share of zero


def _ten_nearest(boosted: bool, X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> np.ndarray:
    is_values = y.name == "target"
    linear = (geomml.MetricRegressor if is_values else geomml.MetricClassifier)("local-gmml", rule="vote")
    model = geomml.BoostedGMML("continuous" if is_values else "classes") if boosted else linear
    with warnings.catch_warnings(action="ignore"):
        found = geomml.NeighborIndex().fit(model.fit_transform(X, y)).kneighbors(model.transform(new), 10)[1]
    if is_values:
        return y.to_numpy()[found].mean(axis=1)
    outcomes = pd.get_dummies(y).to_numpy(float)
    return (outcomes[found].sum(axis=1) + PRIOR_ROWS * outcomes.mean(axis=0)) / (10 + PRIOR_ROWS)


def ten_nearest(_: Path) -> Iterator[Figure]:
    for name, boosted in (("`BoostedGMML`", True), ("the linear metric", False)):
        scores = [score(partial(_ten_nearest, boosted), path) for path in raw_paths()]
        yield Figure(f"The mean of the ten nearest rows under {name}", np.mean(scores))


def intervals(_: Path) -> Iterator[Figure]:
    overall, fifths = [], []
    for X, y, new, truth in (split_of(pd.read_csv(path)) for path in raw_paths()):
        if y.name == "target":
            with warnings.catch_warnings(action="ignore"):
                model = geomml.MetricRegressor().fit(X, y)
                (lower, upper), order = model.predict_interval(new).T, np.argsort(model.predict(new))
            held = 100.0 * ((lower <= truth) & (truth <= upper)).to_numpy()
            overall.append(held.mean())
            fifths += [each.mean() for each in np.array_split(held[order], 5)]
    yield Figure(f"90% intervals on {len(overall)} tables: lowest coverage", min(overall), "{:.1f}%")
    yield Figure("Highest coverage", max(overall), "{:.1f}%")
    yield Figure("Lowest in a fifth of a table's predictions", min(fifths), "{:.1f}%")


def _our_flights() -> tuple[float, ...]:
    (X, y, new, truth), tenth = split_of(flights := all_flights()), split_of(flights[: len(flights) // 10])
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        tenth_seconds, start = timed(ours, *tenth[:3])[1], time.process_time()
        model = geomml.MetricClassifier().fit(X, y)
        fit_seconds = time.process_time() - start
        found, seconds = model.predict_proba(new), time.process_time() - start
        adding = best_times(partial(model.add, new[:1], truth[:1]), repeats=3)[0]
    return score_of(found, y, truth), seconds, seconds / tenth_seconds, fit_seconds / adding, peak_megabytes()


def flights(_: Path) -> Iterator[Figure]:
    own, seconds, growth, adds, peak = in_fresh_process(_our_flights)
    yield Figure("All flights: time ÷ that for a tenth of them", growth, "{:.1f}x")
    yield Figure("The whole process", peak, "{:,.0f} MB")
    yield Figure("The fit's time ÷ `add` of one row", adds, "{:,.0f}x")
    X, y, new, truth = split_of(all_flights())
    found, their_seconds = timed(rivals()["CatBoost"], X, y, new)
    yield Figure("CatBoost's score", score_of(found, y, truth))
    yield Figure("Ours", own)
    yield Figure(f"Our time, {seconds:.0f} s, ÷ CatBoost's", seconds / their_seconds, "{:.2f}x")


BENCHMARKS = [ten_nearest, intervals, flights]
