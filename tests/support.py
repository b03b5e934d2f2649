"""Data and independent answers that several test modules share."""

import shlex
import tracemalloc
import warnings
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.linalg import fractional_matrix_power

from benchmarks.exact import scaled_error
from benchmarks.protocol import load_table
from geomml import GMML, GMMLCV, ITML, LFDA, LMNN, MLKR, MMC, RCA, SDML, LocalGMML
from geomml._cli import commands
from geomml.pairs import PairGMML, PairITML, PairMMC, PairSDML, QuadrupletLSML, TripletSCML

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public tables are not beside the project")

LEARNERS = [GMML, GMMLCV, LocalGMML, LMNN, ITML, SDML, MMC, LFDA]
ROW_LEARNERS = [*LEARNERS, RCA, MLKR]  # class numbers also serve as chunks, and as a continuous target
ORDER_LEARNERS = [TripletSCML, QuadrupletLSML]
PAIR_LEARNERS = [PairGMML, PairITML, PairSDML, PairMMC]


def public_table(name, max_rows=2000):
    return load_table(SHARED / "data", name, max_rows)


def blobs(n=120, d=5, c=3, seed=0):
    """Overlapping classes of unequal size, with correlated columns in unlike units."""
    rng = np.random.default_rng(seed)
    y = np.concatenate([np.arange(2 * c) % c, rng.choice(c, n - 2 * c, p=np.arange(1, c + 1) / (c * (c + 1) / 2))])
    X = rng.normal(size=(n, d)) + 1.5 * rng.normal(size=(c, d))[y]
    X[:, 1:] += 0.5 * X[:, :1]
    return X * rng.uniform(0.5, 4, d), y


def index_pairs(y, count=300, seed=0):
    """Row numbers, and +1 or -1 for each pair. The kinds alternate."""
    rng = np.random.default_rng(seed)
    index = rng.integers(len(y), size=(200 * count, 2))
    index = index[index[:, 0] != index[:, 1]]
    same = y[index[:, 0]] == y[index[:, 1]]
    index = np.stack([index[same][: count // 2], index[~same][: count // 2]], axis=1).reshape(-1, 2)
    return index, np.tile([1, -1], count // 2)


def index_tuples(kind, y, count=300, seed=0):
    """Row numbers for a learner of triplets or quadruplets: a pair from one class, then a pair from two."""
    y, index = np.asarray(y), np.random.default_rng(seed).integers(len(y), size=(100 * count, 4))
    if kind is TripletSCML:
        index[:, 2] = index[:, 0]
    a, b, c, d = index.T
    index = index[(a != b) & (y[a] == y[b]) & (y[c] != y[d])][:count]
    return index[:, [0, 1, 3]] if kind is TripletSCML else index


def scatters_by_loop(X, y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    sums, totals = np.zeros((2, X.shape[1], X.shape[1])), np.zeros(2)
    for i, j in combinations(range(len(y)), 2):
        kind, v = int(y[i] != y[j]), X[i] - X[j]
        sums[kind] += weights[i] * weights[j] * np.outer(v, v)
        totals[kind] += weights[i] * weights[j]
    return sums[0] / totals[0], sums[1] / totals[1]


def textbook_geodesic(P, Q, t):
    root = fractional_matrix_power(P, 0.5)
    inverse_root = np.linalg.inv(root)
    return np.real(root @ fractional_matrix_power(inverse_root @ Q @ inverse_root, t) @ root)


def checkerboard(n=900, noise_columns=8):
    """The classes share a mean and a covariance, so only neighbours show that two columns matter."""
    X = np.random.default_rng(0).uniform(-1, 1, (n, 2 + noise_columns))
    return X, (X[:, 0] * X[:, 1] > 0).astype(int)


def thresholds(n):
    """Values that jump where the first four of eight columns cross thresholds."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 8))
    jumps = 2 * (np.abs(X[:, 0]) < 0.4) + 2 * (X[:, 1] > 0.5) * (X[:, 2] < 0.8) + 1.5 * (np.floor(2 * X[:, 3]) % 2)
    return X, jumps - 0.75 + 0.1 * rng.normal(size=n)


def random_spd(d, rng):
    factor = rng.normal(size=(d, d + 3))
    return factor @ factor.T / d


def assert_same_metric(found, expected, tolerance=1e-9):
    assert scaled_error(found.get_mahalanobis_matrix(), expected.get_mahalanobis_matrix()) < tolerance


@contextmanager
def allocating_under(megabytes):
    """NumPy reports its arrays to tracemalloc, so this counts bytes and does not depend on the machine."""
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < megabytes * 1e6


def plant_table(n=90, seed=0):
    """An invented table: an identifier, three numbers with some gaps, a category and a label."""
    rng = np.random.default_rng(seed)
    kind = np.arange(n) % 3
    return pd.DataFrame(
        {
            "id": [f"p{i:03}" for i in range(n)],
            "height": (1200 + 300 * kind + rng.normal(0, 120, n)).round(2),
            "width": np.where(np.arange(n) % 17 == 5, np.nan, (rng.normal(3, 1, n) - kind % 2).round(2)),
            "leaves": rng.integers(3, 40, n),
            "soil": rng.choice(["clay", "sand", "wet peat"], n),
            "kind": np.array(["fern", "moss", "reed"])[kind],
        }
    )


def order_table(n=900, seed=0):
    """An invented table with an identifier and one column of each kind, all of which bear on the label."""
    rng = np.random.default_rng(seed)
    shop, wait, is_urgent = rng.integers(45, size=n), rng.integers(60, 9000, n), rng.random(n) < 0.4
    placed = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(60 * 24 * 120, size=n) | 1, "min")
    weight, words = rng.normal(size=n).round(2), rng.choice(["red", "blue", "chair", "lamp", "oak", "tall"], (n, 4))
    risk = rng.normal(size=45)[shop] + wait / 5000 + 3 * is_urgent + (placed.day_of_week > 4) + weight / 2
    return pd.DataFrame(
        {
            "id": [f"o{i:04}" for i in range(n)],
            "weight": np.where(rng.random(n) < 0.1, np.nan, weight),
            "wait": pd.to_timedelta(wait, "s"),
            "gift": rng.choice(["Yes", None], n),
            "shop": [f"shop{each}" for each in shop],
            "placed": placed,
            "note": [" ".join([*each, "by sea" if k else "by air"]) for each, k in zip(words, is_urgent, strict=True)],
            "late": risk > np.median(risk),
        }
    )


def run(command, status=0, stdin=None):
    """The command, in this process. Takes a list of words, or a line to split."""
    words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
    with warnings.catch_warnings(action="default", category=UserWarning):
        result = CliRunner().invoke(commands, words, input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    assert "geomml failed with" not in result.stderr
    return result
