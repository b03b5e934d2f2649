"""Accuracy with default settings on small tables, clean and spoiled."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from benchmarks.measure import Figure
from benchmarks.protocol import Split, load_table, mean_score, score, splits, standardised, table_names
from geomml import GMML, GMMLCV, ITML, LMNN, MMC, SDML, LocalGMML


def every_table(data: Path) -> Iterator[Figure]:
    tables = [load_table(data / "data", name) for name in table_names(data / "data")]
    plain = np.array([mean_score(None, *table) for table in tables])
    yield Figure(f"Euclidean, mean over {len(tables)} tables", plain.mean())
    for kind in (MMC, SDML, ITML, GMML, GMMLCV, LMNN, NeighborhoodComponentsAnalysis, LocalGMML):
        scores = np.array([mean_score(kind(), *table) for table in tables])
        yield Figure(f"`{kind.__name__}`", scores.mean())
    yield Figure("`LocalGMML` − Euclidean on its worst table", (scores - plain).min(), "{:+.2f}")


def noise_columns(data: Path) -> Iterator[Figure]:
    X, y = load_table(data / "data", "vehicle")
    X = np.c_[X, np.random.RandomState(0).randn(len(y), 50)]
    yield Figure("Vehicle plus 50 columns of noise: Euclidean", mean_score(None, X, y))
    yield Figure("The same: `LocalGMML`", mean_score(LocalGMML(), X, y))


def few_rows(data: Path) -> Iterator[Figure]:
    gains = []
    for name in ("digits", "wine", "sonar", "wdbc", "dna"):
        X, y = load_table(data / "data", name)
        draws = StratifiedShuffleSplit(20, train_size=40, random_state=0).split(X, y)
        gains.append(np.mean([_gain(standardised(X, y, *draw)) for draw in draws]))
    yield Figure("`LocalGMML` − Euclidean from 40 rows, worst of 5 tables", min(gains), "{:+.2f}")


def wrong_labels(data: Path) -> Iterator[Figure]:
    rng, gains = np.random.default_rng(0), []
    for name in ("iris", "wine", "wdbc", "vehicle"):
        repeats = []
        for train, known, test, truth in list(splits(*load_table(data / "data", name))) * 3:
            redrawn = np.where(rng.random(len(known)) < 0.2, rng.integers(known.max() + 1, size=len(known)), known)
            repeats.append(_gain((train, redrawn, test, truth)))
        gains.append(np.mean(repeats))
    yield Figure("The same with a fifth of the labels redrawn, worst of 4 tables", min(gains), "{:+.2f}")


def two_outputs(data: Path) -> Iterator[Figure]:
    tables = [
        load_table(data / "data", name) for name in ("wine", "vehicle", "vowel", "segment", "ionosphere", "sonar")
    ]
    theirs, ours = (
        np.mean([mean_score(kind(n_components=2, random_state=0), *table) for table in tables])
        for kind in (NeighborhoodComponentsAnalysis, LocalGMML)
    )
    yield Figure("Two outputs, mean over 6 tables: NCA", theirs)
    yield Figure("Two outputs, mean over 6 tables: `LocalGMML`", ours)


def _gain(split: Split) -> float:
    return score(LocalGMML(), split) - score(None, split)


BENCHMARKS = [every_table, noise_columns, few_rows, wrong_labels, two_outputs]
