"""What the figures show beyond the scores. Each part is computed when it is first asked for."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from geomml._core.arrays import Floats, Ints
from geomml._core.stats.folds import stratified_folds
from geomml._core.stats.sampling import stratified_sample
from geomml._tables.columns.encode import Encoder, fit_encoder
from geomml._workflow.comparison.contenders import Settings
from geomml._workflow.comparison.evaluation import Trial
from geomml._workflow.comparison.splits import Splits
from geomml._workflow.comparison.verdict import Judge, recommend
from geomml._workflow.methods import METHODS, NamedMethod, fit_learner

MOST_POINTS = 1000
MOST_FITTED_ROWS = 4000


@dataclass(frozen=True)
class Picture:
    """Rows that the learner did not see, in two dimensions."""

    before: Floats
    after: Floats
    outcomes: np.ndarray


@dataclass(frozen=True)
class ClassResult:
    name: str
    rows: int
    missed: int
    recall: float
    precision: float | None  # None if it was never predicted


@dataclass(frozen=True)
class Grid:
    ts: Floats
    regularizations: Floats
    accuracy: Floats  # regularizations by ts


class Insight:
    """A part that the table is too small for raises ValueError."""

    def __init__(
        self,
        splits: Splits,
        settings: Settings,
        methods: dict[str, NamedMethod],
        trials: dict[str, Trial],
        baselines: dict[str, Trial],
    ) -> None:
        self.splits, self.table, self.settings, self.methods = splits, splits.table, settings, methods
        self.trials, self.baselines, self.judge = trials, baselines, Judge(splits, settings.scoring)
        self.chosen = recommend([trials[name] for name in methods], self.judge)
        self.judged = self.chosen or trials["euclidean"]
        learned = [trial for trial in trials.values() if trial.error is None and trial.importances]
        best = self.judge.best(learned).name if learned else "gmml"
        self.learner = self.judged.name if self.judged.importances else best

    @cached_property
    def by_class(self) -> list[ClassResult]:
        """Of the recommended method, for the classes that were tested."""
        if not (names := self.table.classes):
            return []
        truth, predictions = self.judge.truth, self.judged.answers.predictions
        counts = (
            np.bincount(each, minlength=len(names)).tolist()
            for each in (truth, predictions, truth[truth == predictions])
        )
        return [
            ClassResult(name, rows, rows - right, right / rows, right / named if named else None)
            for name, rows, named, right in zip(names, *counts, strict=True)
            if rows
        ]

    @cached_property
    def picture(self) -> Picture:
        table = self.table
        train, test = stratified_folds(table.codes, 2, table.groups, self.settings.seed)[0]
        train, test = self._at_most(train, MOST_FITTED_ROWS), self._at_most(test, MOST_POINTS)
        encoder = fit_encoder(table.features[train], table.schema)
        seen, unseen = encoder(table.features[train]), encoder(table.features[test])
        count = min(2, *seen.shape)
        axes = randomized_svd(seen - seen.mean(axis=0), count, random_state=0)[2]
        if (learner := self._fitted(self.learner, seen, train, count)) is None:
            raise ValueError("They are all alike.")
        before, after = (
            np.pad(points, ((0, 0), (0, 2 - count))) for points in (unseen @ axes.T, learner.transform(unseen))
        )
        return Picture(before, after, table.labels[test])

    @cached_property
    def importances(self) -> Floats:
        """Of the table's features. A text column gets the sum over its categories."""
        if (trial := self.trials.get(self.learner)) and trial.importances:
            return np.mean(trial.importances, axis=0)
        learner, encoder = self._fitted_on_sample(self.learner)
        return encoder.by_feature(learner.feature_importances_)

    @cached_property
    def grid(self) -> Grid:
        trial = self.trials.get("gmml-cv")
        searches = trial.searches if trial and trial.searches else [self._fitted_on_sample("gmml-cv")[0].cv_results_]
        ts, regularizations = (np.unique(searches[0]["param_t"]), np.unique(searches[0]["param_regularization"]))
        scores = np.mean([search["mean_test_score"] for search in searches], axis=0)
        return Grid(ts, regularizations, scores.reshape(len(regularizations), len(ts)))

    def confusion(self, classes: Ints) -> Ints:
        """Counts of true by predicted class. One more row and column stand for all other classes."""
        place = np.full(len(self.table.classes), len(classes))
        place[classes] = np.arange(len(classes))
        counts = np.zeros((len(classes) + 1,) * 2, np.intp)
        np.add.at(counts, (place[self.judge.truth], place[self.judged.answers.predictions]), 1)
        return counts

    def mistakes(self) -> list[tuple[int, int, int]]:
        """The true class, the predicted class and the number of rows, commonest first."""
        pairs = np.column_stack([self.judge.truth, self.judged.answers.predictions])
        kinds, counts = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0, return_counts=True)
        return [(int(kinds[i, 0]), int(kinds[i, 1]), int(counts[i])) for i in np.argsort(-counts, kind="stable")]

    def _at_most(self, rows: Ints, count: int) -> Ints:
        rng = np.random.default_rng(self.settings.seed)
        return rows[stratified_sample(self.table.codes[rows], count, rng, floor=4)]

    def _fitted_on_sample(self, name: str) -> tuple[Any, Encoder]:
        chosen = self._at_most(np.arange(len(self.table.codes)), MOST_FITTED_ROWS)
        encoder = fit_encoder(self.table.features[chosen], self.table.schema)
        return self._fitted(name, encoder(self.table.features[chosen]), chosen, None), encoder

    def _fitted(self, name: str, rows: Floats, chosen: Ints, n_components: int | None) -> Any:
        table, settings = self.table, self.settings
        groups = None if table.groups is None else table.groups[chosen]
        # The comparison has already passed on what this learner warns of.
        with warnings.catch_warnings(action="ignore"):
            return fit_learner(
                self.methods.get(name) or METHODS[name],
                rows,
                table.labels[chosen],
                k=3 if isinstance(settings.k, str) else settings.k,
                seed=settings.seed,
                n_components=n_components,
                groups=groups,
            )
