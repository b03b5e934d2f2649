"""Tables as they come, with gaps, dates, text and large categories: the predictors beside LightGBM and CatBoost."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

import geomml
from benchmarks.measure import Figure, Unavailable, in_fresh_process, peak_megabytes
from benchmarks.suites.release import LAST_RELEASE, speed_up

Predict = Callable[[pd.DataFrame, pd.Series, pd.DataFrame], np.ndarray]  # values, or probabilities by sorted class


def score(predict: Predict, path: Path, seed: int = 0) -> float:
    """The per cent of the constant guess's loss that is removed. Seed 0 keeps the file's order, which is shuffled."""
    frame = pd.read_csv(path)
    frame = frame.sample(frac=1, random_state=seed, ignore_index=True) if seed else frame
    X, y, cut = frame.iloc[:, :-1], frame.iloc[:, -1], 3 * len(frame) // 4
    found = predict(X[:cut], y[:cut], X[cut:])
    if y.name == "target":
        return 100 * (1 - np.mean((found - y[cut:]) ** 2) / np.mean((y[:cut].mean() - y[cut:]) ** 2))
    shares = y[:cut].value_counts(normalize=True).sort_index()
    loss = partial(log_loss, y[cut:], labels=shares.index)
    return 100 * (1 - loss(found) / loss(np.tile(shares, (len(found), 1))))


def _answers(regressor: Callable, classifier: Callable, X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return regressor().fit(X, y).predict(new) if y.name == "target" else classifier().fit(X, y).predict_proba(new)


ours = partial(_answers, partial(geomml.MetricRegressor, "local-gmml"), partial(geomml.MetricClassifier, "local-gmml"))


def _for_boosting(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What a careful user would do: categories as categories, a date as five numbers, and text as 30 directions."""
    roles, both = geomml.read_table(X.assign(y_=y), "y_").describe(), pd.concat([X, new])
    columns = {name: both[name].astype(float) for name in roles["numeric"]}
    columns |= {name: both[name].fillna("").astype(str).astype("category") for name in roles["categorical"]}
    for name in roles["dates"]:
        dates = pd.to_datetime(both[name], utc=True, format="mixed")
        columns[name] = (dates - dates.min()).dt.total_seconds()
        columns |= {f"{name} {part}": getattr(dates.dt, part) for part in ("day_of_year", "day", "day_of_week", "hour")}
    for name in roles["text"]:
        texts = both[name].fillna("")
        reduced = make_pipeline(TfidfVectorizer(), TruncatedSVD(30, random_state=0)).fit(texts[: len(X)])
        columns |= {f"{name} {i}": column for i, column in enumerate(reduced.transform(texts).T)}
    frame = pd.DataFrame(columns)
    return frame[: len(X)], frame[len(X) :]


def _rivals() -> dict[str, Predict]:
    try:
        import catboost
        import lightgbm
    except ImportError:
        raise Unavailable("Install lightgbm and catboost.") from None

    def light(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> np.ndarray:
        X, new = _for_boosting(X, y, new)
        kinds = lightgbm.LGBMRegressor, lightgbm.LGBMClassifier
        return _answers(*(partial(kind, verbose=-1) for kind in kinds), X, y, new)

    def cat(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> np.ndarray:
        X, new = _for_boosting(X, y, new)
        quiet = {"verbose": 0, "allow_writing_files": False, "cat_features": [*X.select_dtypes("category")]}
        kinds = catboost.CatBoostRegressor, catboost.CatBoostClassifier
        return _answers(*(partial(kind, **quiet) for kind in kinds), X, y, new)

    return {"LightGBM": light, "CatBoost": cat}


def _paths(data: Path) -> list[Path]:
    if not (paths := sorted((data.parent / "real").glob("*.csv*"))):
        raise Unavailable("It needs the folder `real` beside the one that --data names.")
    return paths


def predictors(data: Path) -> Iterator[Figure]:
    scores = {path.name.split(".")[0]: score(ours, path) for path in _paths(data)}
    yield from (Figure(name, value, "{:.1f}") for name, value in scores.items())
    yield Figure(f"Mean score on {len(scores)} raw tables", np.mean([*scores.values()]), target="≥ 52.2")


def rivals(data: Path) -> Iterator[Figure]:
    for name, predict in _rivals().items():
        scores = [score(predict, path) for path in _paths(data)]
        yield Figure(f"{name}'s: {', '.join(f'{each:.1f}' for each in scores)}; their mean", np.mean(scores))


def banking(data: Path) -> Iterator[Figure]:
    train, test = (pd.read_csv(data.parent / f"text/banking77-{part}.csv.gz") for part in ("train", "test"))
    text, label = train.columns
    model = geomml.MetricClassifier("local-gmml").fit(train[[text]], train[label])
    yield Figure("Banking77 from its raw text", 100 * model.score(test[[text]], test[label]), target="≥ 90")
    linear = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LogisticRegression(C=30, max_iter=500)
    )
    yield Figure(
        "Logistic regression on TF-IDF", 100 * linear.fit(train[text], train[label]).score(test[text], test[label])
    )


def _fit_categories(n_values: int) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    codes = rng.integers(n_values, size=(10, 100_000))
    total = sum(rng.normal(size=n_values)[each] for each in codes) + rng.normal(size=100_000)
    names = np.array([f"v{value}" for value in range(n_values)], object)
    frame, start = pd.DataFrame({f"c{j}": names[each] for j, each in enumerate(codes)}), time.perf_counter()
    geomml.MetricClassifier("local-gmml").fit(frame, total > 0)
    return time.perf_counter() - start, peak_megabytes()


def large_categories(_: Path) -> Iterator[Figure]:
    (few, _), (many, peak) = (in_fresh_process(_fit_categories, n_values) for n_values in (10, 10_000))
    yield Figure("100,000 rows of ten categories: time for 10,000 values each ÷ for 10", many / few, "{:.2f}x", "≤ 3")
    yield Figure("The whole process, for 10,000", peak, "{:,.0f} MB", "≤ 1,000")


def one_record(data: Path) -> Iterator[Figure]:
    what = "`predict` of one telco record then, and today of"
    yield from speed_up(f"{what} one with a date and a text as well", "one-noted-row", data, "≥ 0.5", LAST_RELEASE)
    yield from speed_up(f"{what} one bird strike", "one-bird-strike", data, "≥ 0.5", LAST_RELEASE)


BENCHMARKS = [predictors, rivals, banking, large_categories, one_record]
