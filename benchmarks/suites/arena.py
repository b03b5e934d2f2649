"""The default predictors on 41 of TabArena's tables, rated among the methods whose errors it publishes."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from threadpoolctl import threadpool_limits

import geomml
from benchmarks.measure import Figure, Unavailable
from geomml._model.members import selection

OURS, ANCHOR, CATBOOST = "geomml", "RF (default)", "CAT (default)"


def fold_of(folder: Path, table: pd.Series, fold: int = 0) -> tuple[pd.DataFrame, pd.Series, np.ndarray]:
    """A table's features and outcomes, and a mask of the rows that one fold tests."""
    frame = pd.read_csv(folder / f"{table['name']}.csv.gz", low_memory=False)
    frame = frame.astype(dict.fromkeys(filter(None, table["categorical"].split("|")), "category"))
    is_test = frame.pop("fold").to_numpy() == fold
    return frame.iloc[:, :-1], frame.iloc[:, -1], is_test


def error_and_seconds(folder: Path, table: pd.Series, fold: int = 0) -> tuple[float, float]:
    """TabArena's error on one fold of a table, and the CPU seconds to fit and predict on one thread."""
    X, y, is_test = fold_of(folder, table, fold)
    truth = y[is_test]
    model = geomml.MetricRegressor() if table["task"] == "regression" else geomml.MetricClassifier()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        model.fit(X[~is_test], y[~is_test])
        found = model.predict(X[is_test]) if table["task"] == "regression" else model.predict_proba(X[is_test])
        seconds = time.process_time() - start
    if table["task"] == "regression":
        return root_mean_squared_error(truth, found), seconds
    if table["task"] == "binary":
        return 1 - roc_auc_score(truth == model.classes_[1], found[:, 1]), seconds
    return log_loss(truth, found, labels=model.classes_), seconds


def elo_ratings(errors: pd.DataFrame) -> pd.Series:
    """Bradley-Terry strengths on the Elo scale. Every pair of methods (columns) meets once on every table (row)."""
    own, other = errors.to_numpy()[:, :, None], errors.to_numpy()[:, None, :]
    wins = ((own < other) + 0.5 * (own == other)).sum(axis=0)
    np.fill_diagonal(wins, 0)
    strengths = np.ones(len(wins))
    for _ in range(2000):
        strengths = wins.sum(axis=1) / ((wins + wins.T) / (strengths[:, None] + strengths)).sum(axis=1)
    ratings = pd.Series(400 * np.log10(strengths), errors.columns)
    return (ratings - ratings[ANCHOR] + 1000).sort_values(ascending=False)


def _errors(data: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Every method's error on every table, ours among them, and our seconds."""
    if not (folder := data / "arena").is_dir():
        raise Unavailable("It needs the folder `arena` in the one that --data names.")
    tables = pd.read_csv(folder / "TABLES.tsv", sep="\t", keep_default_na=False)
    errors = pd.read_csv(folder / "published.csv.gz", index_col="dataset").loc[tables["name"]].copy()
    errors[OURS], seconds = np.transpose([error_and_seconds(folder, table) for _, table in tables.iterrows()])
    return errors, seconds


def rating(data: Path) -> Iterator[Figure]:
    errors, seconds = _errors(data)
    ratings, excess = elo_ratings(errors), errors[OURS] / errors[CATBOOST] - 1
    place = ratings.index.get_loc(OURS)
    yield Figure(f"Our place among {len(ratings)} methods, on {len(errors)} tables", place + 1, "{:.0f}")
    for name in dict.fromkeys(["CAT (tuned + ensemble)", CATBOOST, *ratings.index[max(place - 1, 0) : place + 2]]):
        yield Figure(f"Elo of {name}", ratings[name], "{:.0f}")
    yield Figure("Our Elo less default CatBoost's", ratings[OURS] - ratings[CATBOOST], "{:+.0f}")
    yield Figure("Tables on which our error is below default CatBoost's", (excess < 0).sum(), "{:.0f}")
    for name, amount in excess.nlargest(3).items():
        yield Figure(f"Our error above CatBoost's on {name}, one of the three worst tables", amount, "{:.1%}")
    yield Figure("Our CPU seconds to fit and predict, on all tables together", seconds.sum(), "{:.0f}")
    yield Figure("The same on the median table", np.median(seconds), "{:.1f}")


def without_kernel(data: Path) -> Iterator[Figure]:
    kinds = selection._kinds
    with patch.object(selection, "_kinds", lambda training: [k for k in kinds(training) if k.name != "kernel-gmml"]):
        ratings = elo_ratings(_errors(data)[0])
    yield Figure("Our Elo less default CatBoost's, with no kernel member", ratings[OURS] - ratings[CATBOOST], "{:+.0f}")


BENCHMARKS = [rating, without_kernel]
