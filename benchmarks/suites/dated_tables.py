"""Rows that come later than all of the training rows: the default predictors beside CatBoost."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.measure import Figure, geometric_mean
from benchmarks.r_tables import dated_paths
from benchmarks.suites.raw_tables import ours, rivals


def later_rows(_: Path) -> Iterator[Figure]:
    """The rows before the date that stands four fifths down the table train, shuffled, and the rest are tested."""
    catboost, ratios = rivals()["CatBoost"], []
    for path in dated_paths():
        frame = pd.read_csv(path)
        is_early = frame["date"] < frame["date"].iloc[4 * len(frame) // 5]
        train, test = frame[is_early].sample(frac=1, random_state=0), frame[~is_early]
        y, truth = train.iloc[:, -1], test.iloc[:, -1]
        own, theirs = (
            root_mean_squared_error(truth, found) if y.name == "target" else log_loss(truth, found, labels=np.unique(y))
            for found in (predict(train.iloc[:, :-1], y, test.iloc[:, :-1]) for predict in (ours, catboost))
        )
        ratios.append(own / theirs)
        yield Figure(f"{path.name.split('.')[0]}: our error, {own:.4g}, ÷ CatBoost's", ratios[-1], "{:.2f}x")
    yield Figure("Geometric mean", geometric_mean(ratios), "{:.2f}x")


BENCHMARKS = [later_rows]
