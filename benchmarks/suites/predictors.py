"""MetricClassifier and MetricRegressor with their defaults, beside LightGBM with its own."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks import measure
from benchmarks.measure import Figure, Unavailable, generated, in_fresh_process, time_ratio
from benchmarks.predictor_protocol import encoded, folder_tables, folds
from benchmarks.protocol import Split, load_table, standardised
from benchmarks.suites.local import fashion_split
from geomml import MetricClassifier, MetricRegressor


def _both(y: np.ndarray) -> list[Any]:
    return (
        [MetricRegressor(), LGBMRegressor(verbose=-1)]
        if y.dtype.kind == "f"
        else [MetricClassifier(), LGBMClassifier(verbose=-1)]
    )


def _scored(model: Any, split: Split) -> tuple[float, float]:
    """Per cent, and the seconds of the fit."""
    start = time.perf_counter()
    model.fit(*split[:2])
    seconds = time.perf_counter() - start
    return 100 * model.score(*split[2:]), seconds


def tables(data: Path) -> Iterator[Figure]:
    ratios, coverages = [], []
    for folder in ("data", "mixed", "regression"):
        means = {}
        for name, (X, y) in folder_tables(data / folder).items():
            models, runs, covered = _both(y), [], []
            for split in folds(X, y):
                runs.append([_scored(model, split) for model in (*models, type(models[0])("local-gmml"))])
                if folder == "regression" and len(y) >= 1000:
                    low, high = models[0].predict_interval(split[2]).T
                    covered.append(100 * np.mean((low <= split[3]) & (split[3] <= high)))
            means[name], seconds = np.mean(runs, axis=0)[:2, 0], np.median(runs, axis=0)[:, 1]
            ratios.append(seconds[[0, 2]] / seconds[1])
            coverages += [np.mean(covered)] if covered else []
        ours, theirs = np.mean(list(means.values()), axis=0)
        yield Figure(f"Mean score on {len(means)} tables in `{folder}`", ours)
        behind = [f"{name} by {peer - own:.1f}" for name, (own, peer) in means.items() if peer > own + 0.3]
        yield Figure(f"LightGBM's, which leads on {', '.join(behind) or 'none'}", theirs)
    default, linear = np.transpose(ratios)
    yield Figure("Fit time ÷ LightGBM's, geometric mean", measure.geometric_mean(default), "{:.2f}x")
    yield Figure("The same on the table where it is highest", max(default), "{:.1f}x")
    yield Figure("The mean with `local-gmml`", measure.geometric_mean(linear), "{:.2f}x")
    yield Figure("90% intervals, tables of 1,000 rows or more: lowest coverage", min(coverages), "{:.1f}%")
    yield Figure("Highest coverage", max(coverages), "{:.1f}%")


def probabilities(data: Path) -> Iterator[Figure]:
    whole = folder_tables(data / "data", None) | folder_tables(data / "mixed", None)
    chosen = [whole[name] for name in ("german", "ada", "saheart", "diabetes", "spambase", "australian")]
    telco = pd.read_csv(data / "tables/telco-churn.csv", na_values=" ")
    chosen.append(encoded(telco.drop(columns="customerID", errors="ignore"), "Churn", None))
    chosen.append(encoded(pd.read_csv(data / "tables/bank.csv", sep=";"), "y", None))
    results = []
    for X, y in chosen:
        runs = [
            [
                (roc_auc_score(truth, p), log_loss(truth, p))
                for p in (m.fit(train, known).predict_proba(test)[:, 1] for m in _both(y))
            ]
            for train, known, test, truth in folds(X, y)
        ]
        results.append(np.mean(runs, axis=0))
    ours, theirs = np.mean(results, axis=0)
    yield Figure("Mean ROC AUC on 8 tables of two classes", ours[0], "{:.4f}")
    yield Figure("LightGBM's", theirs[0], "{:.4f}")
    yield Figure("Mean log loss on those", ours[1], "{:.4f}")
    yield Figure("LightGBM's", theirs[1], "{:.4f}")


def letter(data: Path) -> Iterator[Figure]:
    X, y = load_table(data / "data", "letter", None)
    yield from _large("Letter", standardised(X, y, np.arange(16_000), np.arange(16_000, len(y))))


def fashion(_: Path) -> Iterator[Figure]:
    split = fashion_split()
    yield from _large("Fashion-MNIST", split)
    yield Figure("Fashion-MNIST: whole process", in_fresh_process(_fashion_peak), "{:,.0f} MB")


def _large(name: str, split: Split) -> Iterator[Figure]:
    ours, theirs = (_scored(model, split) for model in _both(split[1]))
    yield Figure(f"{name}: accuracy", ours[0])
    yield Figure(f"{name}: LightGBM's", theirs[0])
    yield Figure(f"{name}: fit time ÷ LightGBM's", ours[1] / theirs[1], "{:.2f}x")


def _fashion_peak() -> float:
    _scored(MetricClassifier(), fashion_split())
    return measure.peak_megabytes()


def few_rows(_: Path) -> Iterator[Figure]:
    if not (path := measure.CACHE / "banking77.npz").is_file():
        raise Unavailable("Run examples/banking77.py with --keep benchmarks/.cache/banking77.npz.")
    with np.load(path) as kept:
        X, y, test, truth = (kept[name] for name in ("train", "y_train", "test", "y_test"))
    for count in (5, 10):
        runs = []
        for rng in map(np.random.default_rng, range(3)):
            rows = np.concatenate([rng.permutation(np.flatnonzero(y == code))[:count] for code in np.unique(y)])
            models = MetricClassifier(), MetricClassifier(ranks=True), LogisticRegression(C=100, max_iter=1000)
            runs.append([_scored(model, (X[rows], y[rows], test, truth))[0] for model in models])
        ours, ranked, theirs = np.mean(runs, axis=0)
        yield Figure(f"Banking77, {count} rows a class, mean of 3 draws", ours)
        yield Figure("With `ranks=True`", ranked)
        yield Figure("Logistic regression, C = 100", theirs)


def honesty(_: Path) -> Iterator[Figure]:
    ratios = []
    for rng in map(np.random.default_rng, range(10)):
        X, y = rng.normal(size=(2200, 500)), rng.integers(2, size=2200)
        found = MetricClassifier().fit(X[:200], y[:200]).predict_proba(X[200:])
        ratios.append(log_loss(y[200:], found) / log_loss(y[200:], np.full(2000, y[:200].mean())))
    yield Figure("Noise, 200 by 500: log loss ÷ the constant guess's, worst of 10", max(ratios), "{:.3f}")
    train, known, test, truth = next(folds(*load_digits(return_X_y=True)))
    novelty = MetricClassifier().fit(train[known < 9], known[known < 9]).novelty(test)
    yield Figure(
        "Fitted on digits 0 to 8: ROC AUC of `novelty` for nines", roc_auc_score(truth == 9, novelty), "{:.3f}"
    )


def growth(_: Path) -> Iterator[Figure]:
    X, y = generated(500_000, 32)
    ratio = time_ratio(
        partial(MetricClassifier().fit, X, y), partial(MetricClassifier().fit, X[:50_000], y[:50_000]), 1
    )
    yield Figure("Time for 500,000 rows ÷ 50,000, by 32", ratio, "{:.1f}x")


BENCHMARKS = [tables, probabilities, letter, fashion, few_rows, honesty, growth]
