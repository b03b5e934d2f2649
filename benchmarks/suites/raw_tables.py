"""Tables as they come, with gaps, dates, text and large categories: the predictors beside LightGBM and CatBoost."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import geomml
from benchmarks.measure import Figure, Unavailable, geometric_mean, in_fresh_process, peak_megabytes
from benchmarks.r_tables import raw_paths

Predict = Callable[[pd.DataFrame, pd.Series, pd.DataFrame], np.ndarray]  # values, or probabilities by sorted class


def split_of(frame: pd.DataFrame, seed: int = 0) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]:
    """Three quarters of the rows and their labels, and then the rest. Seed 0 keeps their order, which is shuffled."""
    frame = frame.sample(frac=1, random_state=seed, ignore_index=True) if seed else frame
    X, y, cut = frame.iloc[:, :-1], frame.iloc[:, -1], 3 * len(frame) // 4
    return X[:cut], y[:cut], X[cut:], y[cut:]


def score_of(found: np.ndarray, y: pd.Series, truth: pd.Series) -> float:
    """The per cent of the constant guess's loss that is removed."""
    if y.name == "target":
        return 100 * (1 - np.mean((found - truth) ** 2) / np.mean((y.mean() - truth) ** 2))
    shares = y.value_counts(normalize=True).sort_index()
    loss = partial(log_loss, truth, labels=shares.index)
    return 100 * (1 - loss(found) / loss(np.tile(shares, (len(found), 1))))


def score(predict: Predict, path: Path, seed: int = 0) -> float:
    X, y, new, truth = split_of(pd.read_csv(path), seed)
    return score_of(predict(X, y, new), y, truth)


def timed(predict: Predict, X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> tuple[np.ndarray, float]:
    """The answers, and the CPU seconds that they took on one thread."""
    with threadpool_limits(1):
        start = time.process_time()
        return predict(X, y, new), time.process_time() - start


def _answers(regressor: Callable, classifier: Callable, X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return regressor().fit(X, y).predict(new) if y.name == "target" else classifier().fit(X, y).predict_proba(new)


ours = partial(_answers, geomml.MetricRegressor, geomml.MetricClassifier)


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


def rivals() -> dict[str, Predict]:
    try:
        import catboost
    except ImportError:
        raise Unavailable("Install catboost.") from None

    def light(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> np.ndarray:
        X, new = _for_boosting(X, y, new)
        kinds = lightgbm.LGBMRegressor, lightgbm.LGBMClassifier
        return _answers(*(partial(kind, verbose=-1, n_jobs=1) for kind in kinds), X, y, new)

    def cat(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> np.ndarray:
        X, new = _for_boosting(X, y, new)
        quiet = {"verbose": 0, "allow_writing_files": False, "cat_features": [*X.select_dtypes("category")]}
        kinds = catboost.CatBoostRegressor, catboost.CatBoostClassifier
        return _answers(*(partial(kind, thread_count=1, **quiet) for kind in kinds), X, y, new)

    return {"LightGBM": light, "CatBoost": cat}


def without_trees(_: Path) -> Iterator[Figure]:
    for name in ("local-gmml", "kernel-gmml"):
        predict = partial(_answers, partial(geomml.MetricRegressor, name), partial(geomml.MetricClassifier, name))
        scores = [score(predict, path) for path in raw_paths()]
        yield Figure(f"Mean score on {len(scores)} raw tables with `{name}`", np.mean(scores))


def _beside_rivals(seed: int) -> Iterator[Figure]:
    predictors, scores, ratios = {"ours": ours} | rivals(), [], []
    for path in raw_paths():
        X, y, new, truth = split_of(pd.read_csv(path), seed)
        answers, seconds = zip(*(timed(predict, X, y, new) for predict in predictors.values()), strict=True)
        own, light, cat = (score_of(each, y, truth) for each in answers)
        scores.append((own, light, cat))
        ratios.append(seconds[0] / seconds[2])
        what = (
            f"{path.name.split('.')[0]}: LightGBM {light:.1f}, CatBoost {cat:.1f}, and in {ratios[-1]:.2f} of its time"
        )
        yield Figure(what, own, "{:.1f}")
    own, light, cat = np.mean(scores, axis=0)
    yield Figure(f"Mean of split {seed}: LightGBM {light:.2f}, CatBoost {cat:.2f}", own)
    yield Figure("Time ÷ CatBoost's, geometric mean", geometric_mean(ratios), "{:.3f}x")


def first_split(_: Path) -> Iterator[Figure]:
    return _beside_rivals(0)


def second_split(_: Path) -> Iterator[Figure]:
    return _beside_rivals(1)


def third_split(_: Path) -> Iterator[Figure]:
    return _beside_rivals(2)


def banking(data: Path) -> Iterator[Figure]:
    train, test = (pd.read_csv(data / f"text/banking77-{part}.csv.gz") for part in ("train", "test"))
    text, label = train.columns
    model = geomml.MetricClassifier("local-gmml").fit(train[[text]], train[label])
    yield Figure("Banking77 from its raw text", 100 * model.score(test[[text]], test[label]))
    logistic = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LogisticRegression(C=30, max_iter=500)
    )
    yield Figure(
        "Logistic regression on TF-IDF", 100 * logistic.fit(train[text], train[label]).score(test[text], test[label])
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
    yield Figure("100,000 rows of ten categories: time for 10,000 values each ÷ for 10", many / few, "{:.2f}x")
    yield Figure("The whole process, for 10,000", peak, "{:,.0f} MB")


BENCHMARKS = [first_split, second_split, third_split, without_trees, banking, large_categories]
