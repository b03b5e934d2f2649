"""Score the recommended method in each situation that a table has: shuffled rows, later rows and new groups."""

from dataclasses import dataclass, replace

import numpy as np

from geomml._core.arrays import Ints
from geomml._core.text import command_line
from geomml._files.options import option, quoted
from geomml._jobs.comparison.diagnostics import Diagnostics
from geomml._jobs.comparison.evaluation import Progress, retried
from geomml._jobs.comparison.leaks import near_copy_groups
from geomml._jobs.comparison.scores import LOSSES, shown
from geomml._jobs.comparison.splits import Splits, splits_of
from geomml._jobs.comparison.verdict import Judge
from geomml._model.situations import LATER, NEW_GROUPS, SHUFFLED
from geomml._model.training_data import TrainingData
from geomml._model.validation.forward_folds import usable_times
from geomml._model.validation.group_columns import group_codes
from geomml._model.validation.splits import time_and_group
from geomml._tables.table import Table

LEAST_ROWS = 100  # With fewer rows, a table is tested on later ones only if the user names its time.
MOST_AT_ONCE = 2 / 3  # Nor is it if a larger share of the rows has one time.
LEADING_TIMES = 10  # With fewer different times, a guessed time gives too few tests to compare methods by.
ENOUGH_ROWS = 3000  # In a situation that does not lead, folds are scored until this many rows have been tested.
CLEAR_DROP = 0.04  # A score that is worse by this much, or for an error by this share of it, is worth a warning.
BY_KIND = {"random": SHUFFLED, "time": LATER, "groups": NEW_GROUPS}


@dataclass(frozen=True)
class SituationResult:
    name: str
    column: str | None  # the column that gives the time or the groups, if one does
    score: float | None  # None if the method did not finish


@dataclass(frozen=True)
class Layout:
    """A table with the times and the groups that were given or guessed, and the names of their columns."""

    table: Table
    times: Ints | None
    groups: Ints | None
    columns: dict[str, str | None]

    @staticmethod
    def of(table: Table) -> "Layout":
        (time, group), names = time_and_group(TrainingData.of_table(table)), table.schema.feature_names
        times, groups = table.times, table.groups
        if times is None and time is not None and len(table.codes) >= LEAST_ROWS:
            seconds = usable_times(table.features.column(names.index(time)))
            times = np.where(np.isnan(seconds), -1, np.unique(seconds, return_inverse=True)[1])
            counts = np.bincount(times[times >= 0])
            times = times if counts.max() < MOST_AT_ONCE * counts.sum() else None
        if groups is None and group is not None:
            groups = group_codes(table.features, names.index(group))
        elif groups is None and (copies := near_copy_groups(table)) is not None:
            group, groups = copies
        columns = {SHUFFLED: None, LATER: table.schema.time or time, NEW_GROUPS: table.schema.group or group}
        return Layout(table, times, groups, columns)

    @property
    def leading(self) -> Table:
        """The table with what the methods are compared on: later rows, or else groups that were given, or neither."""
        has_own_groups = self.table.groups is not None and self.table.schema.group is None
        has_few_times = self.times is None or self.times.max() + 1 < LEADING_TIMES
        return self.table if has_own_groups or has_few_times else replace(self.table, times=self.times)

    def splits(self, name: str, n_folds: int, seed: int) -> Splits | None:
        """Return the folds of one situation, or None if the table does not have it."""
        times, groups = self.times if name == LATER else None, self.groups if name == NEW_GROUPS else None
        if name != SHUFFLED and times is None and (groups is None or not np.ptp(groups)):
            return None
        rows = np.arange(len(self.table.codes))
        folds = splits_of(replace(self.table, times=times, groups=groups), rows, n_folds, seed, None, None)
        count = np.cumsum([len(test) for _, test in folds.folds]).searchsorted(ENOUGH_ROWS) + 1
        # The model is fitted on the table as it was read, and makes its own guesses.
        return Splits(self.table, folds.folds[::-1][:count], folds.kind)


def situation_scores(layout: Layout, diagnostics: Diagnostics, progress: Progress) -> list[SituationResult]:
    """The situation that the methods were compared on comes first. There are none if the user chose the test rows."""
    settings, chosen = diagnostics.settings, diagnostics.chosen
    if (first := BY_KIND.get(diagnostics.splits.kind)) is None or chosen is None:
        return []
    results = [SituationResult(first, layout.columns[first], diagnostics.judge.score(chosen).value)]
    for name in BY_KIND.values():
        if name != first and (splits := layout.splits(name, max(settings.folds, 2), settings.seed)):
            trial = retried(chosen, splits, settings, progress)
            score = None if trial.error else Judge(splits, settings.scoring).score(trial).value
            results.append(SituationResult(name, layout.columns[name], score))
    return results


def group_warning(results: list[SituationResult], scoring: str, table: Table) -> list[str]:
    """Name the cause if the leading score is clearly better than that of new groups."""
    if (new := next((each for each in results[1:] if each.name == NEW_GROUPS), None)) is None:
        return []
    if (leading := results[0].score) is None or new.score is None or new.column is None:
        return []
    drop = new.score / (leading or 1e-300) - 1 if scoring in LOSSES else leading - new.score
    if drop < CLEAR_DROP:
        return []
    if new.column in table.schema.text:
        alike = f"Many rows have a near-copy of their {quoted(new.column)} with the same label"
        way = f"If a column names each group of copies, pass it as {option('group')}."
    else:
        alike = f"Rows with the same {quoted(new.column)} tend to share their label"
        way = f"{option('group', command_line(new.column))} compares the methods on new groups."
        way = way if results[0].name == SHUFFLED else ""
    scores = f"{shown(scoring, new.score)} on groups that were not in training, against {shown(scoring, leading)}"
    return [f"{alike}, and the model recognises them. The score is {scores} otherwise. {way}".strip()]
