"""Times a job's pieces under whichever geomml is on the path. It uses only what the releases offer.

It prints how many pieces there are. Then for each number that it reads, it runs that piece and prints the seconds.
"""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import geomml
from benchmarks.mapped_rows import all_flights, large_tables, mapped_flights
from benchmarks.measure import CACHE, best_times, generated
from benchmarks.predictor_protocol import folder_tables, folds
from benchmarks.protocol import load_table, splits, table_names
from benchmarks.suites.local import fashion_split

Pieces = list[Callable[[], object]]
# Rows, columns, queries, k and distance at which normal rows give boxes and bytes little to win back their trials with.
AWKWARD_SEARCHES = [
    (200, 8, 50, 5, "euclidean"),
    (1500, 20, 500, 10, "euclidean"),
    (3000, 10, 1000, 10, "euclidean"),
    (3000, 64, 100, 10, "euclidean"),
    (5000, 16, 2000, 200, "euclidean"),
    (15_000, 6, 700, 80, "euclidean"),
    (20_000, 10, 300, 10, "euclidean"),
    (20_000, 11, 5000, 50, "euclidean"),
    (20_000, 256, 500, 500, "euclidean"),
    (100_000, 8, 1, 10, "euclidean"),
    (100_000, 16, 50, 1, "euclidean"),
    (50_000, 384, 1, 10, "euclidean"),
    (10_000, 12, 1000, 10, "cosine"),
    (3000, 8, 1000, 10, "manhattan"),
    (20_000, 24, 1000, 10, "manhattan"),
    (20_000, 24, 1000, 10, "chebyshev"),
]


def on_tables(name: str, data: Path) -> Pieces:
    firsts = (next(splits(*load_table(data, table))) for table in table_names(data))
    return [partial(getattr(geomml, name)().fit, *fold[:2]) for fold in firsts]


def predictor_on_tables(folder: Path, metric: str = "auto") -> Pieces:
    """A release without trees knows the linear metric only as its default."""
    metric = metric if hasattr(geomml, "BoostedGMML") else "auto"
    firsts = (next(folds(X, y))[:2] for X, y in folder_tables(folder).values())
    kinds = {"f": geomml.MetricRegressor, "i": geomml.MetricClassifier}
    return [partial(kinds[y.dtype.kind](metric).fit, X, y) for X, y in firsts]


def predictor_on(split_of: Callable[[Path], tuple], data: Path) -> Pieces:
    return [partial(geomml.MetricClassifier().fit, *split_of(data)[:2])]


def banking_vectors(_: Path) -> tuple:
    with np.load(CACHE / "banking77.npz") as kept:
        return kept["train"], kept["y_train"]


def score_flights(_: Path) -> Pieces:
    """A release that takes no raw frame refuses the two large categories, and is fitted by the command."""
    flights = all_flights()
    train, test = flights[: 3 * len(flights) // 4], flights[3 * len(flights) // 4 :]
    if hasattr(geomml, "BoostedGMML"):
        model = geomml.MetricClassifier().fit(train.drop(columns="label"), train["label"])
    else:
        train.drop(columns=["flight", "tailnum"]).to_csv("flights.csv", index=False)
        run_command("fit", "flights.csv", "--label", "label", "--method", "local-gmml", "-o", "flights.model")
        model = geomml.load("flights.model")
    return [partial(model.predict_proba, test.drop(columns="label"))]


def one_array_row(_: Path) -> Pieces:
    X, y = geomml.datasets.load("digits")
    model = geomml.MetricClassifier().fit(X[200:], y[200:])
    return [lambda: list(map(model.predict, X[:200, None]))]


def predict(_: Path) -> Pieces:
    model = geomml.compare(*generated(50_000, 20), methods=["gmml"], k=3, max_rows=200).fit_model("gmml")
    return [partial(model.predict, generated(50_000, 20, seed=1)[0])]


def churn_rows(data: Path, count: int) -> pd.DataFrame:
    """Also fits `churn.model`, by the command with its defaults but for the method."""
    table = data.parent / "tables/telco-churn.csv"
    run_command("fit", table, "--label", "Churn", "--method", "local-gmml", "-o", "churn.model")
    return pd.read_csv(table, nrows=count)


def run_command(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "geomml", *map(str, words)], check=True, capture_output=True)


def one_row(data: Path) -> Pieces:
    """A dict where the model takes one, and a one-row frame for the first release."""
    frame, model = churn_rows(data, 100), geomml.load("churn.model")
    rows = frame.to_dict("records") if hasattr(model, "explain") else [frame.iloc[[i]] for i in range(len(frame))]
    return [lambda: list(map(model.predict, rows))]


def one_raw_row(frame_of: Callable[[Path], pd.DataFrame], data: Path) -> Pieces:
    """A release that cannot use dates and text gets plain telco in place of this table, whose label stands last."""
    if "text" not in geomml.TableEncoder().get_params():
        return one_row(data)
    frame = frame_of(data)
    frame[100:].to_csv("raw.csv", index=False)
    run_command("fit", "raw.csv", "--label", frame.columns[-1], "--method", "local-gmml", "-o", "raw.model")
    model, rows = geomml.load("raw.model"), frame[:100].to_dict("records")
    return [lambda: list(map(model.predict, rows))]


def telco_with_notes(data: Path) -> pd.DataFrame:
    frame, rng = pd.read_csv(data.parent / "tables/telco-churn.csv"), np.random.default_rng(0)
    frame.insert(1, "joined", (np.datetime64("2020-01-01") + rng.integers(1000, size=len(frame))).astype(str))
    frame.insert(1, "note", [" ".join(f"word{each}" for each in row) for row in rng.zipf(1.3, (len(frame), 8)) % 3000])
    return frame


def two_rows(data: Path) -> Pieces:
    churn_rows(data, 2).to_csv("new.csv", index=False)
    return [partial(run_command, "predict", "churn.model", "new.csv")]


def compare(_: Path, baselines: bool) -> Pieces:
    """The first release has no baselines."""
    extra = {"baselines": baselines} if hasattr(geomml, "MetricClassifier") else {}
    return [partial(geomml.compare, *generated(5000, 20), k=3, **extra)]


def compare_churn(data: Path) -> Pieces:
    return [partial(run_command, "compare", data.parent / "tables/telco-churn.csv", "--label", "Churn")]


def compare_hotel(data: Path) -> Pieces:
    return [partial(run_command, "compare", *data.parent.glob("real/hotel.csv*"), "--label", "target")]


def search(rows: np.ndarray, queries: np.ndarray, k: int = 10, distance: str = "euclidean") -> object:
    return geomml.NeighborIndex(distance).fit(rows).kneighbors(queries, k)


def awkward_search(n: int, d: int, m: int, k: int, distance: str) -> Callable[[], object]:
    """A short search is repeated for about a tenth of a second."""
    rows, queries = np.split(np.random.default_rng(0).normal(size=(n + m, d)), [n])
    times = 1 + 3 * 10**9 // (n * (d + 8) * (m + 100) + 3000 * m * k + 10**7)
    return lambda: [search(rows, queries, k, distance) for _ in range(times)]


JOBS = {
    "search-tables": lambda data: [partial(search, *table) for table in large_tables(data).values()],
    "search-awkward": lambda _: [awkward_search(*shape) for shape in AWKWARD_SEARCHES],
    "search-flights": lambda _: [partial(search, *mapped_flights())],
    "gmml-cv": lambda _: [partial(geomml.GMMLCV().fit, *generated(5000, 20))],
    "gmml-cv-tables": partial(on_tables, "GMMLCV"),
    "lmnn-tables": partial(on_tables, "LMNN"),
    "local-gmml-tables": partial(on_tables, "LocalGMML"),
    "compare": partial(compare, baselines=False),
    "compare-baselines": partial(compare, baselines=True),
    "compare-churn": compare_churn,
    "predictor-tables": predictor_on_tables,
    "linear-tables": partial(predictor_on_tables, metric="local-gmml"),
    "compare-hotel": compare_hotel,
    "predictor-letter": partial(predictor_on, lambda data: load_table(data, "letter", 16_000)),
    "predictor-fashion": partial(predictor_on, lambda _: fashion_split()),
    "predictor-banking": partial(predictor_on, banking_vectors),
    "score-flights": score_flights,
    "one-array-row": one_array_row,
    "predict": predict,
    "one-row": one_row,
    "one-noted-row": partial(one_raw_row, telco_with_notes),
    "one-bird-strike": partial(one_raw_row, lambda data: pd.read_csv(data.parent / "real/bird-strikes.csv.gz")),
    "two-rows": two_rows,
}

if __name__ == "__main__":
    job, source, data = sys.argv[1:]
    warnings.simplefilter("ignore")
    assert Path(geomml.__file__).is_relative_to(source), geomml.__file__
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        pieces = JOBS[job](Path(data))
        print(len(pieces), flush=True)
        for line in sys.stdin:
            print(best_times(pieces[int(line)], repeats=1)[0], flush=True)
