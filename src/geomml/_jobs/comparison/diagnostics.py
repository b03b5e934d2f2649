"""What the figures show beyond the scores. Each part is computed when it is first asked for."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.caching import cached_property
from geomml._core.stats.folds import stratified_folds
from geomml._core.stats.sampling import stratified_sample
from geomml._jobs.comparison.evaluation import Settings, Trial
from geomml._jobs.comparison.splits import Splits
from geomml._jobs.comparison.verdict import Judge, recommend
from geomml._model.fit import Fit
from geomml._model.training_data import TrainingData

MOST_POINTS = 1000
MOST_FITTED_ROWS = 4000


@dataclass(frozen=True)
class ClassResult:
    name: str
    rows: int
    missed: int
    recall: float
    precision: float | None  # None if it was never predicted


@dataclass
class Diagnostics:
    """A comparison's trials, and the details worked out from them. One that needs more rows raises ValueError."""

    splits: Splits
    settings: Settings
    methods: dict[str, Any]
    trials: dict[str, Trial]  # of those methods, and of Euclidean distance in any case
    baselines: dict[str, Trial]

    def __post_init__(self) -> None:
        self.table, self.judge, trials = self.splits.table, Judge(self.splits, self.settings.scoring), self.trials
        self.asked_for = [trials[name] for name in self.methods]
        self.chosen = recommend(self.asked_for, self.judge)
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
    def picture(self) -> tuple[Floats, Floats, np.ndarray]:
        """Rows that the learner did not see: in two dimensions before and after learning, and their labels."""
        table = self.table
        train, test = stratified_folds(table.codes, 2, table.groups, self.settings.seed)[0]
        train, test = self._at_most(train, MOST_FITTED_ROWS), self._at_most(test, MOST_POINTS)
        count = min(2, len(train), table.schema.width)
        space = self._fitted(self.learner, train, count).model.space
        seen, unseen = space.by_stage(table.features[train]), space.by_stage(table.features[test])
        axes = randomized_svd(seen[0] - seen[0].mean(axis=0), count, random_state=0)[2]
        before, after = (
            np.pad(points, ((0, 0), (0, 2 - points.shape[1]))) for points in (unseen[0] @ axes.T, unseen[-1])
        )
        return before, after, table.labels[test]

    @cached_property
    def importances(self) -> Floats:
        """Of the table's features. Each gets the sum over its parts."""
        if (trial := self.trials.get(self.learner)) and trial.importances:
            return np.mean(trial.importances, axis=0)
        fit = self._fitted(self.learner)
        return np.asarray(fit.model.space.importances(fit.learner, self.table.features.n_columns))

    @cached_property
    def grid(self) -> tuple[Floats, Floats, Floats]:
        """GMML's values of t and of λ, and its accuracy for each λ and t."""
        trial = self.trials.get("gmml-cv")
        searches = [result.search for result in (trial.results if trial else ()) if result.search]
        searches = searches or [self._fitted("gmml-cv").learner.cv_results_]
        ts, regularizations = (np.unique(searches[0]["param_t"]), np.unique(searches[0]["param_regularization"]))
        scores = np.mean([search["mean_test_score"] for search in searches], axis=0)
        return ts, regularizations, scores.reshape(len(regularizations), len(ts))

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

    def _fitted(self, name: str, rows: Ints | None = None, n_components: int | None = None) -> Fit:
        """The method under a plain vote, on a sample of these rows or of all."""
        rows = self._at_most(np.arange(len(self.table.codes)) if rows is None else rows, MOST_FITTED_ROWS)
        settings = replace(self.settings, k=self.settings.k or 3, n_components=n_components)
        # The comparison has already passed on what this learner warns of.
        with warnings.catch_warnings(action="ignore"):
            fit = settings.fit(self.methods.get(name, name), TrainingData.of_table(self.table, rows))
        if fit.learner is None and fit.model.space.shares is None:
            raise ValueError("They are all alike.")
        return fit
