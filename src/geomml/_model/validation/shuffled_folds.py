"""Stratified random folds, which keep each group together, and also duplicate rows unless they repeat by chance."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.stats.folds import dealt
from geomml._model.training_data import Cases, TrainingData
from geomml._tables.features import Features

N_FOLDS = 3  # A larger table gets more folds, so that each holds out a smaller share.
FOLD_ROWS = 500, 3000  # A fold holds out a tenth of the rows, clipped to this range.
BATCHES = 30


def merged_cases(data: TrainingData) -> Cases:
    """Merge equal rows into one point, which then lies in one fold.

    If a table has little but a few high-cardinality columns, that would leave no rows in other folds to target-encode
    a value from. In that case the rows are first split into batches, and only equal rows within a batch are merged.
    """
    cases = Cases(data, merge=True)
    if not data.schema.has_effects or cases.copies.sum() < 1.5 * len(cases.live_rows):
        return cases
    distinct = data.features[cases.live_rows]
    if not _is_coarse(replace(distinct, categorical=distinct.categorical[:, :0], dates=[])):
        return cases
    # A case's rows go to the batches in rotation, so the order of the table does not matter.
    turns = np.argsort(np.argsort(cases.case_of_row, kind="stable")) % BATCHES
    return Cases(data, merge=True, batches=turns if data.groups is None else data.groups)


class ShuffledFolds:
    """Iterating gives, for each fold, the share of each case that it holds out."""

    def __init__(self, cases: Cases, groups: Ints | None, features: Features, rng: np.random.Generator) -> None:
        n_cases, self._copies, self._other_copies = len(cases.weights), cases.copies, None
        self._has_batches = cases.has_batches
        self.n_folds = n_folds = max(N_FOLDS, round(n_cases / np.clip(n_cases / 10, *FOLD_ROWS)))

        def deal(units: Ints) -> Ints:
            _, first, members = np.unique(units, return_index=True, return_inverse=True)
            return dealt(cases.target[first].strata(n_folds), rng.random(len(first)), n_folds)[members]

        self.fold_of_case = deal(cases.point_of_case if groups is None else groups)
        if groups is None and _repeat_by_chance(cases, features):
            # New rows will duplicate training rows too, so each copy is assigned to a fold independently.
            self._other_copies = rng.multinomial(cases.copies.astype(np.int64) - 1, np.full(n_folds, 1 / n_folds))
            self.fold_of_case = deal(np.arange(n_cases))

    @property
    def keeps_copies_together(self) -> bool:
        return self._other_copies is None and not self._has_batches

    def __iter__(self) -> Iterator[Floats]:
        for fold in range(self.n_folds):
            is_out, others = 1.0 * (self.fold_of_case == fold), self._other_copies
            yield is_out if others is None else (is_out + others[:, fold]) / self._copies


def _repeat_by_chance(cases: Cases, features: Features) -> bool:
    """Whether equal rows are separate observations. If they are copies instead, they must share a fold or they leak."""
    return bool(cases.copies.sum() > len(cases.live_rows)) and _is_coarse(features[cases.live_rows])


def _is_coarse(distinct: Features) -> bool:
    """Whether the columns take so few values that rows would often repeat."""
    entropy, count = 0.0, len(distinct)
    for column in distinct.columns():
        shares = np.unique(column, return_counts=True)[1] / count
        entropy -= float(np.dot(shares, np.log2(shares)))
        if len(shares) > max(count / 2, 20) or entropy > 2 * np.log2(count) + 2:
            return False
    return True
