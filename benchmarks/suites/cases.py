"""What the cases are good for: comparables, reasons, look-alikes, matching with no label, and drift."""

import warnings
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score, root_mean_squared_error
from sklearn.preprocessing import StandardScaler

import geomml
from benchmarks.measure import Figure
from benchmarks.predictor_protocol import folder_tables
from benchmarks.r_tables import raw_path, raw_paths
from benchmarks.suites.arena import fold_of
from benchmarks.suites.raw_tables import score_of, split_of

MOST_TESTED = 3000  # rows in which each column is shuffled
MOST_EXPLAINED = 2000
SQUARE_METRES = 0.0929  # in a square foot


@cache
def _fitted(path: Path, with_noise: bool = False) -> tuple[Any, pd.Series, pd.DataFrame, pd.Series]:
    """The default model and its labels, and the test rows with theirs."""
    frame = pd.read_csv(path)
    if with_noise:
        frame.insert(0, "noise", np.random.default_rng(0).normal(size=len(frame)))
    X, y, new, truth = split_of(frame)
    with warnings.catch_warnings(action="ignore"):
        model = (geomml.MetricRegressor if y.name == "target" else geomml.MetricClassifier)().fit(X, y)
    return model, y, new, truth


def _quietly(method: Any, *arguments: Any, **named: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return method(*arguments, **named)


def comparables(_: Path) -> Iterator[Figure]:
    for name in ("houses", "diamonds"):
        model, _, new, _ = _fitted(raw_path(name))
        inside, gaps = [], []
        for entry in _quietly(model.explain, new[:500]):
            adjusted, account = [case["adjusted"] for case in entry["cases"]], entry["account"]
            inside.append(min(adjusted) <= entry["prediction"] <= max(adjusted))
            gaps.append(
                (account["base"] + sum(account["columns"].values()) + account["cases"]) / entry["prediction"] - 1
            )
        what = f"{name}: predictions within the range of their five adjusted cases"
        yield Figure(what, 100 * np.mean(inside), "{:.1f}%")
        yield Figure(
            "The largest relative gap in an account", np.abs(gaps).max(), "{:.0e}", is_wrong=np.abs(gaps).max() > 1e-9
        )


def _shown_and_nearest(model: Any, new: pd.DataFrame) -> list[list[dict[str, Any]]]:
    """The explanations with the cases that are shown by default, and with those nearest in the learned space."""
    plain = copy(model)
    plain._model = replace(model._model, prefers_alike=False)
    return [_quietly(each.explain, new[:MOST_EXPLAINED]) for each in (model, plain)]


def alike(_: Path) -> Iterator[Figure]:
    model, _, new, _ = _fitted(raw_path("houses"))
    for kind, entries in zip(("shown", "nearest"), _shown_and_nearest(model, new), strict=True):
        for name in ("Neighborhood", "Bldg.Type"):
            same = [case["values"][name] == entry["values"][name] for entry in entries for case in entry["cases"]]
            yield Figure(f"houses: {kind} cases with the row's {name}", np.mean(same), "{:.1%}")


def close_by(data: Path) -> Iterator[Figure]:
    tables = pd.read_csv(data / "arena/TABLES.tsv", sep="\t", keep_default_na=False).set_index("name", drop=False)
    for name in ("houses", "miami_housing"):
        X, y, is_test = fold_of(data / "arena", tables.loc[name])
        model, errors = _quietly(geomml.MetricRegressor().fit, X[~is_test], y[~is_test]), []
        for kind, entries in zip(("shown", "nearest"), _shown_and_nearest(model, X[is_test]), strict=True):
            lengths = [case["places"]["location"]["km"] for entry in entries for case in entry["cases"]]
            means = [np.mean([case["adjusted"] for case in entry["cases"]]) for entry in entries]
            errors.append(root_mean_squared_error(y[is_test][: len(means)], means))
            yield Figure(f"{name}: median distance to the {kind} cases", np.median(lengths), "{:.1f} km")
        yield Figure(
            "The error of the shown cases' adjusted mean ÷ that of the nearest", errors[0] / errors[1], "{:.2f}x"
        )


def _permutation_importances(model: Any, y: pd.Series, new: pd.DataFrame, truth: pd.Series) -> list[float]:
    answer, rng = getattr(model, "predict_proba", model.predict), np.random.default_rng(0)
    shuffled = (new.assign(**{name: rng.permutation(new[name].to_numpy())}) for name in new)
    return [-score_of(_quietly(answer, rows), y, truth) for rows in shuffled]


def importances(_: Path) -> Iterator[Figure]:
    correlations, noise = [], []
    for path in raw_paths():
        model, y, new, truth = _fitted(path)
        losses = _permutation_importances(model, y, new[:MOST_TESTED], truth[:MOST_TESTED])
        correlations.append(spearmanr(model.feature_importances_, losses).statistic)
        noise.append(100 * _fitted(path, with_noise=True)[0].feature_importances_[0])
    what = "Rank correlation of `feature_importances_` with permutation importance"
    yield Figure(f"{what}, mean", np.mean(correlations))
    yield Figure("The lowest", min(correlations))
    yield Figure("The importance of an added column of noise, mean", np.mean(noise), "{:.2f}%")
    yield Figure("The highest", max(noise), "{:.2f}%")


def _precisions(X: np.ndarray, y: np.ndarray, seed: int) -> Iterator[tuple[float, float]]:
    """Ours and the centroid's, for six draws of ten rows from the rarest class that has twenty."""
    model, scaled, rng = _quietly(geomml.fit, X), StandardScaler().fit_transform(X), np.random.default_rng(seed)
    code = np.where(np.bincount(y) >= 20, np.bincount(y), np.inf).argmin()
    for _ in range(6):
        given = rng.permutation(np.flatnonzero(y == code))[:10]
        found = model.lookalikes(ids=given, n=len(y))
        rows = found["id"].to_numpy()
        rivals = found["score"], -np.linalg.norm(scaled[rows] - scaled[given].mean(axis=0), axis=1)
        yield tuple(100 * average_precision_score(y[rows] == code, scores) for scores in rivals)


def lookalikes(data: Path, seeds: range = range(5)) -> Iterator[Figure]:
    for folder in ("data", "mixed"):
        tables = folder_tables(data / folder).values()
        ours, centroid = np.mean([each for table in tables for s in seeds for each in _precisions(*table, s)], axis=0)
        yield Figure(f"Look-alikes of ten rows in `{folder}`: average precision", ours, "{:.1f}")
        yield Figure("By distance to their centroid", centroid, "{:.1f}")


def titles(data: Path) -> Iterator[Figure]:
    pairs = pd.read_csv(data / "text/abt-buy.csv.gz")
    documents, right = pairs["document"].unique(), pairs.dropna().groupby("query")["document"].agg(set)
    model = _quietly(geomml.fit, pd.DataFrame({"title": documents}))
    first = documents[model.neighbors(pd.DataFrame({"title": right.index}), 1)["index_1"].to_numpy()]
    hits = [found in matches for found, matches in zip(first, right, strict=True)]
    yield Figure("Abt-Buy with no label: the right product first", 100 * np.mean(hits), "{:.1f}%")


def drift(_: Path) -> Iterator[Figure]:
    fits = map(_fitted, raw_paths())
    alarms = sum(_quietly(model.drift, new)["drifted"].any() for model, _, new, _ in fits)
    yield Figure("Tables whose test rows are said to have drifted", alarms, "{:d}")
    model, _, new, _ = _fitted(raw_path("houses"))
    names = _quietly(model.drift, new.assign(area=new["area"] * SQUARE_METRES))["name"].to_list()
    yield Figure("The rank of the houses' area, once it is in square metres", 1 + names.index("area"), "{:d}")


BENCHMARKS = [comparables, alike, close_by, importances, lookalikes, titles, drift]
