"""What a method has to beat: a constant guess, a linear model, and scikit-learn's gradient boosting."""

import itertools
import warnings
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import ThreadpoolController

from geomml._core.arrays import Floats
from geomml._core.runtime.deadline import check_deadline
from geomml._core.runtime.forking import Fork
from geomml._core.runtime.threads import blas_for

BASELINES = {"constant": "always the same guess", "linear": "a linear model", "boosting": "gradient boosting"}
THREADED_CELLS = 1 << 19
MOST_ITERATIONS, WORK_AT_A_TIME = 500, 2e9  # of the logistic fit; in multiply-adds


def openmp_for(n_cells: int) -> AbstractContextManager[object]:
    """On a small table boosting's threads save little, and on a busy machine their waiting costs a hundredfold."""
    # GCC's OpenMP waits for ever on threads that a fork has left behind.
    return _thread_pools().limit(limits=1) if n_cells < THREADED_CELLS or Fork.is_child else nullcontext()


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def fit_baseline(name: str, rows: Floats, targets: np.ndarray, scoring: str, seed: int) -> Any:
    is_continuous = targets.dtype.kind == "f"
    if name == "constant" or np.ptp(targets) == 0:
        guess = (
            DummyRegressor(strategy="median" if scoring == "mae" else "mean") if is_continuous else DummyClassifier()
        )
        return guess.fit(rows, targets)
    if name == "linear":
        with blas_for(rows.shape[1]):
            return Ridge().fit(rows, targets) if is_continuous else _logistic(rows, targets)
    rounds = itertools.count()

    def ever_better(*_: Any) -> float:
        check_deadline()
        return next(rounds)

    # Its scorer is the one hook that is called after every round. As this one only rises, no round is skipped.
    kind = HistGradientBoostingRegressor if is_continuous else HistGradientBoostingClassifier
    boosting = kind(early_stopping=True, validation_fraction=None, scoring=ever_better, random_state=seed)
    # With the usual 20 rows in a leaf, a small table could be split too seldom to tell its classes apart.
    n_leaves = max(10, 0 if is_continuous else 2 * len(np.unique(targets)))
    return boosting.set_params(min_samples_leaf=int(np.clip(len(rows) // n_leaves, 1, 20))).fit(rows, targets)


def _logistic(rows: Floats, codes: np.ndarray) -> LogisticRegression:
    """In runs of iterations, between which the deadline is seen."""
    run = int(np.clip(WORK_AT_A_TIME / (rows.size * (codes.max() + 1)), 10, MOST_ITERATIONS))
    model = LogisticRegression(max_iter=run, warm_start=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for _ in range(MOST_ITERATIONS // run):
            check_deadline()
            if model.fit(rows, codes).n_iter_.max() < run:
                break
    return model
