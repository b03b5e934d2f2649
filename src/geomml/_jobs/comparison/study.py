"""The published small-scale comparison: GMML over a grid against LMNN, ITML and SDML."""

import os
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler

from geomml import datasets
from geomml._api.methods import METHODS
from geomml._core.arrays import Floats, Ints
from geomml._core.stats.labels import encode
from geomml._jobs.comparison.evaluation import Progress
from geomml._learners.estimators.gmml_cv import GMMLCV
from geomml._neighbors.search import accuracies

TABLES = ("iris", "voice", "diabetes")
SCALINGS = ("raw", "standardised")
GRID = tuple(i / 10 for i in range(1, 10))  # for both t and λ
K = 3
TEST_SHARE = 0.3
BASELINES = ("euclidean", "lmnn", "itml", "sdml")
TITLES = {
    "euclidean": "Euclidean",
    "lmnn": "LMNN",
    "itml": "ITML",
    "sdml": "SDML",
    "gmml-chosen-on-train": "GMML, chosen on training rows",
    "gmml-best-on-test": "GMML, best on test rows (flatters)",
}


@dataclass(frozen=True)
class Outcome:
    """One table under one scaling."""

    table: str
    scaling: str
    rows: int
    scores: dict[str, Floats]  # each method's accuracy on each split
    grid: Floats  # GMML's mean test accuracy, λ by t


@dataclass(frozen=True)
class Study:
    outcomes: list[Outcome]
    skipped: dict[str, str]  # each table's reason
    repeats: int
    seed: int

    def records(self) -> list[dict[str, Any]]:
        return [
            {
                "table": outcome.table,
                "rows": outcome.rows,
                "scaling": outcome.scaling,
                "method": method,
                "accuracy": float(scores.mean()),
                "accuracy_std": float(scores.std(ddof=1)),
            }
            for outcome in self.outcomes
            for method, scores in outcome.scores.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "settings": {"k": K, "repeats": self.repeats, "test_share": TEST_SHARE, "seed": self.seed},
            "results": self.records(),
            "grids": [
                {"table": o.table, "scaling": o.scaling, "t": GRID, "regularization": GRID, "accuracy": o.grid.tolist()}
                for o in self.outcomes
            ],
            "skipped": self.skipped,
        }


def run_study(data_dir: str | os.PathLike[str] | None, repeats: int, seed: int, progress: Progress) -> Study:
    tables, skipped, outcomes = {}, {}, []
    for name in TABLES:
        try:
            tables[name] = datasets.load(name, data_dir=data_dir)
        except OSError as error:
            skipped[name] = str(error)
    for place, (name, scaling) in enumerate(product(tables, SCALINGS)):
        X, codes = tables[name][0], encode(tables[name][1])[1]
        splitter, runs = StratifiedShuffleSplit(repeats, test_size=TEST_SHARE, random_state=seed), []
        for repeat, (train, test) in enumerate(splitter.split(X, codes)):
            progress(f"{name}, {scaling}", place * repeats + repeat, len(tables) * len(SCALINGS) * repeats)
            rows = X if scaling == "raw" else StandardScaler().fit(X[train]).transform(X)
            runs.append(score_split(rows[train], codes[train], rows[test], codes[test], seed))
        scores = {method: np.array([run[method] for run, _ in runs]) for method in TITLES}
        outcomes.append(Outcome(name, scaling, len(X), scores, np.mean([grid for _, grid in runs], axis=0)))
    return Study(outcomes, skipped, repeats, seed)


def score_split(train: Floats, known: Ints, test: Floats, truth: Ints, seed: int) -> tuple[dict[str, float], Floats]:
    """Each method's test accuracy, and GMML's at every grid point."""
    scores = {}
    for name in BASELINES:
        learner = METHODS[name].new_learner(seed, None)
        seen, unseen = (train, test) if learner is None else map(learner.fit(train, known).transform, (train, test))
        scores[name] = float(accuracies(known, truth, K, seen, unseen, np.ones((1, seen.shape[1])))[0])
    search = GMMLCV(GRID, regularizations=GRID, n_neighbors=K, standardize=False)
    split = [(np.arange(len(train)), len(train) + np.arange(len(test)))]
    on_test = clone(search).set_params(cv=split, max_scored_rows=None).fit(np.r_[train, test], np.r_[known, truth])
    grid, chosen = on_test.cv_results_["mean_test_score"].reshape(len(GRID), -1), search.fit(train, known)
    scores["gmml-chosen-on-train"] = float(grid[GRID.index(chosen.regularization_), GRID.index(chosen.t_)])
    scores["gmml-best-on-test"] = float(grid.max())
    return scores, grid
