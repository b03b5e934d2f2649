"""Cross-validate methods and baselines on one table. All that is learned, scaling included, sees training rows only."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from geomml._api.fit import rule_parameters
from geomml._api.methods import METHODS, fit_settings
from geomml._core.arrays import Floats, row_blocks, sums_by
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.deadline import OutOfTime, check_deadline, time_limit
from geomml._core.runtime.notices import silenced
from geomml._files.options import option
from geomml._jobs.comparison.baselines import fit_baseline, openmp_for
from geomml._jobs.comparison.splits import Splits
from geomml._learners.base.learner import MetricLearner
from geomml._model.batch import batches
from geomml._model.fit import Fit, fit_model
from geomml._model.targets.scoring import Answers, decided
from geomml._model.training import Training
from geomml._model.training_data import TrainingData
from geomml._model.validation.group_columns import with_named_groups
from geomml._tables.features import Features

MOST_CLASSES_WITH_PROBABILITIES = 500
Progress = Callable[[str, int, int], None]  # what is under way, the steps done, and the steps in all
PACE = 2  # a method that takes this many times its share of the budget so far would not finish, and is stopped
EUCLIDEAN_SHARE = 0.6  # of the budget. The rest is for a plain vote, should the chosen rule not finish.
TIMED_SIZE = 400


@dataclass(frozen=True)
class Settings:
    k: int | None  # the size of a plain vote; None lets each method choose its rule
    seed: int
    n_components: int | None
    scoring: str
    asked_scoring: str | None  # None unless the user named the score
    folds: int
    time_budget: float

    def parameters(self, metric: Any) -> dict[str, Any]:
        """Return the estimator's parameters for a method, apart from its `metric` and its `scoring`."""
        n_components = self.n_components if not isinstance(metric, str) or METHODS[metric].learner else None
        return rule_parameters(self.k) | {"n_components": n_components, "random_state": self.seed}

    def fit(self, metric: Any, data: TrainingData) -> Fit:
        return fit_model(data, fit_settings(data.target, metric, scoring=self.scoring, **self.parameters(metric)))


@dataclass(frozen=True)
class FoldRows:
    train: TrainingData
    test: Features
    seed: int

    @cached_property
    def encoded(self) -> tuple[Floats, Floats]:
        """Both as matrices of standardised and encoded columns, for a predictor that is not geomml's."""
        settings = fit_settings(self.train.target, "euclidean", random_state=self.seed)
        with silenced():
            training = Training(with_named_groups(self.train), settings, scales_all=True)
        return training.encoder(training.stored_features(None)), training.encoder(self.test)


@dataclass(frozen=True)
class FoldResult:
    answers: Answers
    fit_seconds: float
    k: int | None = None
    rule: str | None = None
    importances: Floats | None = None  # of the table's columns
    search: dict[str, Any] | None = None  # GMMLCV's cv_results_


def run_method(metric: Any, fold: FoldRows, settings: Settings) -> FoldResult:
    """Score the model that `geomml fit` would save, were the fold's training rows its table."""
    start, target = time.perf_counter(), fold.train.target
    if not isinstance(metric, str) and (is_classifier(metric) or is_regressor(metric)):
        return _run_estimator(clone(metric).fit(fold.encoded[0], target.labels), fold, settings, start)
    model, learner, _ = settings.fit(metric, fold.train)
    seconds, search = time.perf_counter() - start, learner.cv_results_ if hasattr(learner, "t_") else None
    answers = Answers.joined([_kept(batch.answers, target.n_classes) for batch in batches(model, [fold.test])])
    importances = model.space.importances(learner, fold.test.n_columns)
    return FoldResult(answers, seconds, model.n_neighbors, model.rule_name, importances, search)


def _kept(answers: Answers, n_classes: int) -> Answers:
    return answers if n_classes <= MOST_CLASSES_WITH_PROBABILITIES else replace(answers, probabilities=None)


def _solves(metric: Any) -> bool:
    return bool(METHODS[metric].learner) if isinstance(metric, str) else isinstance(metric, MetricLearner)


def run_baseline(name: str, fold: FoldRows, settings: Settings) -> FoldResult:
    rows, start = fold.encoded[0], time.perf_counter()
    with openmp_for(rows.size):
        model = fit_baseline(name, rows, fold.train.target.labels, settings.scoring, settings.seed)
        return _run_estimator(model, fold, settings, start)


def _run_estimator(model: Any, fold: FoldRows, settings: Settings, start: float) -> FoldResult:
    seconds, target, rows = time.perf_counter() - start, fold.train.target, fold.encoded[1]
    if not target.n_classes:
        return FoldResult(Answers(np.ravel(model.predict(rows)).astype(float)), seconds)
    shares, parts = sums_by(target.labels, None, target.n_classes) / len(target.labels), []
    for block in row_blocks(len(rows), target.n_classes):
        probabilities = np.zeros((len(rows[block]), target.n_classes))
        if hasattr(model, "predict_proba"):
            probabilities[:, model.classes_] = model.predict_proba(rows[block])
        else:
            probabilities[np.arange(len(probabilities)), model.predict(rows[block])] = 1
        parts.append(_kept(decided(probabilities, shares, settings.scoring), target.n_classes))
    return FoldResult(Answers.joined(parts), seconds)


@dataclass
class Trial:
    """One method's or baseline's record, filled in fold by fold."""

    name: str
    run: Callable[[FoldRows], FoldResult]
    budget: float
    n_solves: int = 0  # the fewest factorisations of a d by d matrix that a fold takes
    results: list[FoldResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    seconds: float = 0.0

    @property
    def answers(self) -> Answers:
        return Answers.joined([result.answers for result in self.results])

    @property
    def importances(self) -> list[Floats]:
        return [result.importances for result in self.results if result.importances is not None]


def cross_validate(
    splits: Splits, methods: dict[str, Any], baselines: list[str], settings: Settings, progress: Progress
) -> tuple[dict[str, Trial], dict[str, Trial]]:
    """Euclidean distance and the constant guess always finish, since every gain is measured from them."""
    budget, is_auto = settings.time_budget, settings.k is None
    trials = {
        name: Trial(name, partial(run_method, method, settings=settings), budget, 2 * (1 + is_auto) * _solves(method))
        for name, method in ({"euclidean": "euclidean"} | methods).items()
    }
    trials["euclidean"].budget = EUCLIDEAN_SHARE * budget if is_auto else math.inf
    rivals = {
        name: Trial(name, partial(run_baseline, name, settings=settings), math.inf if name == "constant" else budget)
        for name in baselines
    }
    _run(splits, [*trials.values(), *rivals.values()], settings, progress)
    if trials["euclidean"].error is not None:
        k = min(3, *(len(train) for train, _ in splits.folds))
        note = f"Scored by a plain vote of {k}, since choosing its rule failed: {trials['euclidean'].error}"
        plain = partial(run_method, "euclidean", settings=replace(settings, k=k))
        trials["euclidean"] = Trial("euclidean", plain, math.inf, notes=[note], seconds=trials["euclidean"].seconds)
        _run(splits, [trials["euclidean"]], settings, progress)
    return trials, rivals


def retried(trial: Trial, splits: Splits, settings: Settings, progress: Progress) -> Trial:
    """Run a trial's method on other splits, with a time budget of its own."""
    again = Trial(trial.name, trial.run, settings.time_budget, trial.n_solves)
    _run(splits, [again], settings, progress)
    return again


def _run(splits: Splits, trials: list[Trial], settings: Settings, progress: Progress) -> None:
    count, budget = len(splits.folds), settings.time_budget
    for number, (train, test) in enumerate(splits.folds):
        fold = FoldRows(TrainingData.of_table(splits.table, train), splits.table.features[test], settings.seed)
        for place, trial in enumerate(trials):
            progress(f"fold {number + 1}: {trial.name}", number * len(trials) + place, count * len(trials))
            if trial.error is None:
                with _contained(trial, trial.budget * min(PACE * (number + 1) / count, 1), budget):
                    # A factorisation cannot be stopped, so one that cannot end in time is not begun.
                    if trial.n_solves * count * _svd_seconds(min(len(train), splits.table.schema.width)) > trial.budget:
                        raise OutOfTime
                    check_deadline()
                    trial.results.append(trial.run(fold))
                    if not np.isfinite(trial.results[-1].answers.predictions).all():
                        raise ValueError("It predicted NaN or infinity.")


def _svd_seconds(size: int) -> float:
    """On the low side. Large matrices run at about twice the rate of the one that is timed."""
    return 0.0 if size <= TIMED_SIZE else _timed_svd() * (size / TIMED_SIZE) ** 3 / 2


@cache
def _timed_svd() -> float:
    matrix, times = np.random.default_rng(0).normal(size=(TIMED_SIZE, TIMED_SIZE)), []
    for _ in range(2):
        start = time.perf_counter()
        np.linalg.svd(matrix)
        times.append(time.perf_counter() - start)
    return min(times)


@contextmanager
def _contained(trial: Trial, allowed: float, budget: float) -> Iterator[None]:
    """A method's failure, delay or warning goes on its record and stops no other method."""
    start = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught, time_limit(allowed - trial.seconds):
        warnings.simplefilter("always")
        try:
            yield
        except OutOfTime:
            trial.error = (
                f"It would pass its time budget of {budget:g} s. "
                f"Raise {option('time_budget')}, or lower {option('max_rows')}."
            )
        except Exception as error:
            if trial.budget == math.inf:
                raise
            trial.error = str(error) or type(error).__name__
    trial.seconds += time.perf_counter() - start
    trial.notes = list(dict.fromkeys([*trial.notes, *(str(warning.message) for warning in caught)]))
