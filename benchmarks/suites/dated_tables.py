"""Rows that come later than all of the training rows: the default predictors beside CatBoost and LightGBM."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

import geomml
from benchmarks.measure import Figure, geometric_mean
from benchmarks.r_tables import dated_paths, raw_path
from benchmarks.suites.raw_tables import rivals


def _ours(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame, truth: pd.Series) -> tuple[np.ndarray, float | None]:
    """Our answers and, for values, the share of them that the 90% intervals hold."""
    with warnings.catch_warnings(action="ignore"):
        if y.name != "target":
            return geomml.MetricClassifier().fit(X, y).predict_proba(new), None
        model = geomml.MetricRegressor().fit(X, y)
        return model.predict(new), truth.between(*model.predict_interval(new).T).mean()


def _error(found: np.ndarray, y: pd.Series, truth: pd.Series) -> float:
    return root_mean_squared_error(truth, found) if y.name == "target" else log_loss(truth, found, labels=np.unique(y))


def later_rows(_: Path) -> Iterator[Figure]:
    """The rows before the date that stands four fifths down the table train, shuffled, and the rest are tested."""
    predictors, to_catboost, to_best = rivals(), [], []
    for path in dated_paths():
        frame, name = pd.read_csv(path), path.name.split(".")[0]
        is_early = frame["date"] < frame["date"].iloc[4 * len(frame) // 5]
        train, test = frame[is_early].sample(frac=1, random_state=0), frame[~is_early]
        X, y, new, truth = train.iloc[:, :-1], train.iloc[:, -1], test.iloc[:, :-1], test.iloc[:, -1]
        (found, held), guess = (
            _ours(X, y, new, truth),
            y.mean() if y.name == "target" else y.value_counts(normalize=True).sort_index(),
        )
        errors = {rival: _error(predict(X, y, new), y, truth) for rival, predict in predictors.items()}
        errors["a constant"], own = _error(np.array([guess] * len(new)), y, truth), _error(found, y, truth)
        to_catboost.append(own / errors["CatBoost"])
        to_best.append(own / min(errors.values()))
        yield Figure(f"{name}: {', '.join(f'{rival} {error:.4g}' for rival, error in errors.items())}", own, "{:.4g}")
        if held is not None:
            yield Figure(f"{name}: coverage of 90% intervals", held, "{:.0%}")
    yield Figure("Our error ÷ CatBoost's, geometric mean", geometric_mean(to_catboost), "{:.3f}x")
    yield Figure("Our error ÷ the best of the three, on the worst table", max(to_best), "{:.2f}x")


def next_month(_: Path) -> Iterator[Figure]:
    frame = pd.read_csv(raw_path("hotel"))
    train, test = (frame[(frame["arrival_date"] < "2017-08-01") == is_early] for is_early in (True, False))
    X, y, new, truth = train.iloc[:, :-1], train["target"], test.iloc[:, :-1], test["target"]
    (found, held), theirs = _ours(X, y, new, truth), rivals()["LightGBM"](X, y, new)
    what = f"Hotel prices in August 2017: mean absolute error, where LightGBM's is {(theirs - truth).abs().mean():.1f}"
    yield Figure(what, (found - truth).abs().mean(), "{:.1f}")
    yield Figure("Coverage of 90% intervals", held, "{:.0%}")


BENCHMARKS = [later_rows, next_month]
