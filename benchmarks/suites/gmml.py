"""What the closed form costs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from benchmarks.measure import Figure, extra_megabytes, generated, in_fresh_process, on_one_thread_and_all, time_ratio
from benchmarks.protocol import load_table
from geomml import GMML, GMMLCV


def against_one_product(_: Path) -> Iterator[Figure]:
    for n, d in [(1_000_000, 128), (60_000, 784), (2_000_000, 16)]:
        X, y = generated(n, d)
        ratio = partial(time_ratio, partial(GMML().fit, X, y), partial(np.matmul, X.T, X))
        yield from on_one_thread_and_all(f"`GMML.fit` ÷ `X.T @ X`, {n:,} by {d}", ratio)


def memory(_: Path) -> Iterator[Figure]:
    for c in (10, 10_000):
        share = in_fresh_process(_share_of_rows, c)
        yield Figure(f"Memory beyond X, 1,000,000 by 128, {c:,} classes", share, "{:.1f}% of X")


def _share_of_rows(c: int) -> float:
    X, y = generated(1_000_000, 128, c)
    return 100 * extra_megabytes(partial(GMML().fit, X, y)) * 1e6 / X.nbytes


def growth(_: Path) -> Iterator[Figure]:
    X, y = generated(1_000_000, 128)
    whole, many = partial(GMML().fit, X, y), np.random.default_rng(0).integers(10_000, size=len(y))
    ratio = time_ratio(whole, partial(GMML().fit, X[:100_000], y[:100_000]))
    yield Figure("Time for 1,000,000 rows ÷ 100,000, by 128", ratio, "{:.1f}x")
    yield Figure("Time for 10,000 classes ÷ 10", time_ratio(partial(GMML().fit, X, many), whole), "{:.1f}x")


def against_grid_search(data: Path) -> Iterator[Figure]:
    X, y = load_table(data / "data", "vehicle")
    ours = GMMLCV()
    theirs = GridSearchCV(
        Pipeline([("gmml", GMML()), ("vote", KNeighborsClassifier(3, algorithm="brute"))]),
        {"gmml__t": ours.ts, "gmml__regularization": ours.regularizations},
    )
    ratio = time_ratio(partial(theirs.fit, X, y), partial(ours.fit, X, y), 3)
    yield Figure("`GridSearchCV` ÷ `GMMLCV` on vehicle, same grid", ratio, "{:.1f}x")
    same = theirs.best_params_ == {"gmml__t": ours.t_, "gmml__regularization": ours.regularization_}
    yield Figure("They choose the same point (1 is yes)", same, "{:d}", is_wrong=not same)


BENCHMARKS = [against_one_product, memory, growth, against_grid_search]
