"""The folds that validate rows which are newer than a shuffled fold's: later rows, and rows of unseen groups."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._model.training_data import Cases, TrainingData
from geomml._model.validation.forward_folds import forward_folds, time_column, usable_times
from geomml._model.validation.grouped_folds import group_codes, group_column, grouped_folds

MOST_HELD_OUT = 2000  # A fold that holds out more cases is scored on a sample of them.


def time_and_group(data: TrainingData, cases: Cases | None = None) -> tuple[str | None, str | None]:
    """Return the names of the features that give the time and the groups, whether they were named or are guessed."""
    return time_column(data.schema, data.features), group_column(data, cases)


@dataclass(frozen=True)
class Split:
    kept: np.ndarray  # a mask of the cases that may be trained on
    out: Ints  # the held-out cases
    is_later: bool
    is_new_group: np.ndarray  # for each held-out case, whether no kept case is of its group


@dataclass(frozen=True)
class Splits:
    """`time` and `group` are positions in `Schema.feature_names`. `times` and `groups` have an entry for each case."""

    time: int | None = None
    times: Floats | None = None
    group: int | None = None
    groups: Ints | None = None
    folds: list[Split] = field(default_factory=list)

    @classmethod
    def of(cls, data: TrainingData, cases: Cases) -> Self:
        names, rng = data.schema.feature_names, np.random.default_rng(0)
        time, group = (None if name is None else names.index(name) for name in time_and_group(data, cases))
        given = data.times if time is None else data.features.column(time)
        times = None if given is None else usable_times(given[cases.rows].astype(float))
        groups = None if group is None else group_codes(data.features[cases.rows], group)
        # Where the time itself marks the groups, every later row is of a new one.
        # Where the time itself marks the groups, every later row is of a new one.
        by_group = None if group == time else groups
        later = [] if times is None else forward_folds(times, by_group, rng)
        folds = [_split(cases, *masks, by_group, True, rng) for masks in later]
        folds += [
            _split(cases, *masks, groups, False, rng)
            for masks in ([] if groups is None else grouped_folds(groups, rng))
        ]
        folds = [each for each in folds if len(each.out) and np.ptp(cases.target.labels[each.kept])]
        return cls(time, times, group, groups, folds)


def _split(
    cases: Cases, kept: np.ndarray, is_out: np.ndarray, groups: Ints | None, is_later: bool, rng: np.random.Generator
) -> Split:
    # A class that no kept case has could only be predicted wrongly, so it is not held out.
    codes = cases.target.outcomes[0]
    out = np.sort(rng.permutation(np.flatnonzero(is_out & np.isin(codes, codes[kept])))[:MOST_HELD_OUT])
    return Split(
        kept, out, is_later, np.zeros(len(out), bool) if groups is None else ~np.isin(groups[out], groups[kept])
    )
