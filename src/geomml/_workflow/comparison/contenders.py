"""One fold's fit and answers, for a method, a user's estimator or a baseline."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from geomml._columns.encoder import fit_encoder
from geomml._core.arrays import Floats, row_blocks, sums_by
from geomml._predictor.examples import Examples
from geomml._predictor.fit import fit_model
from geomml._predictor.targets.base import Answers
from geomml._predictor.targets.scoring import decided
from geomml._tables.features import Features
from geomml._workflow.comparison.baselines import fit_baseline, openmp_for
from geomml._workflow.methods import NamedMethod

MOST_CLASSES_WITH_CHANCES = 500


@dataclass(frozen=True)
class Settings:
    k: int | None  # of a plain vote; None chooses the rule on left-out rows
    folds: int
    seed: int
    time_budget: float
    n_components: int | None
    scoring: str


@dataclass(frozen=True)
class FoldRows:
    train: Examples
    test: Features

    @cached_property
    def encoded(self) -> tuple[Floats, Floats]:
        """Both as matrices, for a predictor that is not geomml's."""
        assert self.train.schema is not None
        encoder, rows = fit_encoder(self.train.features, self.train.schema)
        return rows, encoder(self.test)

    @property
    def keeps_chances(self) -> bool:
        return self.train.target.n_classes <= MOST_CLASSES_WITH_CHANCES


@dataclass(frozen=True)
class FoldResult:
    answers: Answers
    fit_seconds: float
    k: int | None = None
    rule: str | None = None
    importances: Floats | None = None  # of the table's columns
    search: dict[str, Any] | None = None  # GMMLCV's cv_results_


def run_method(method: NamedMethod, fold: FoldRows, settings: Settings) -> FoldResult:
    """Score the model that `geomml fit` would save, were the fold's training rows its table."""
    start, target = time.perf_counter(), fold.train.target
    if method.is_predictor:
        return _run_estimator(clone(method.learner).fit(fold.encoded[0], target.labels), fold, settings, start)
    fit = fit_model(fold.train, method.recipe(target, settings.k, settings.seed, settings.n_components))
    seconds, model = time.perf_counter() - start, fit.model
    answers = model.answers(model.space(fold.test), settings.scoring, with_chances=fold.keeps_chances)
    search = fit.learner.cv_results_ if hasattr(fit.learner, "t_") else None
    return FoldResult(answers, seconds, fit.vote_size, model.rule.name, model.space.importances(fit.learner), search)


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
        chances = np.zeros((len(rows[block]), target.n_classes))
        if hasattr(model, "predict_proba"):
            chances[:, model.classes_] = model.predict_proba(rows[block])
        else:
            chances[np.arange(len(chances)), model.predict(rows[block])] = 1
        parts.append(decided(chances, shares, settings.scoring, fold.keeps_chances))
    return FoldResult(Answers.joined(parts), seconds)
