"""Validation folds that hold out later rows or whole groups, used in addition to the shuffled folds."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from geomml._core.arrays import Floats, Ints, sums_by
from geomml._model.training_data import Cases, TrainingData
from geomml._model.validation.forward_folds import forward_folds, time_column, usable_times
from geomml._model.validation.group_columns import group_codes, group_columns
from geomml._model.validation.grouped_folds import grouped_folds

MOST_HELD_OUT = 2000  # A fold that holds out more cases is scored on a sample of them.


def time_and_group(data: TrainingData) -> tuple[str | None, str | None]:
    """Return the names of the features that give the time and the main groups, whether named or guessed."""
    return time_column(data.schema, data.features), next(iter(group_columns(data)), None)


@dataclass(frozen=True)
class Split:
    kept: np.ndarray  # a mask of the cases that may be trained on
    out: Ints  # the held-out cases
    is_later: bool
    new_groups: Ints  # For each held-out case, bit i is set if no kept case is of its group in the i-th group column.


@dataclass(frozen=True)
class Splits:
    """`time` and `groups` are positions in `Schema.feature_names`. `times` and `codes` have an entry for each case."""

    time: int | None = None
    times: Floats | None = None
    groups: list[int] = field(default_factory=list)
    codes: list[Ints] = field(default_factory=list)  # one array for each group column, with -1 for a missing value
    folds: list[Split] = field(default_factory=list)

    @classmethod
    def of(cls, data: TrainingData, cases: Cases) -> Self:
        names, rng = data.schema.feature_names, np.random.default_rng(0)
        time = None if (name := time_column(data.schema, data.features)) is None else names.index(name)
        given = data.times if time is None else data.features.column(time)
        times = None if given is None else usable_times(given[cases.rows].astype(float))
        groups, codes, folds = list(map(names.index, group_columns(data, cases))), [], []
        for position in groups:
            is_missing = data.features.is_missing()[cases.rows, position]
            codes.append(np.where(is_missing, -1, group_codes(data.features, position)[cases.rows]))
        # Where the time itself marks the groups, every later row is of a new one, and that needs no marking.
        by_group = [np.full(len(each), -1) if at == time else each for at, each in zip(groups, codes, strict=True)]
        given_groups = [] if cases.groups is None else [cases.groups]
        for kept, is_out in () if times is None else forward_folds(times, [*by_group, *given_groups], rng):
            for each in given_groups:  # Groups that were given apart from the table are all new at prediction.
                is_out &= ~np.isin(each, each[kept])
            folds.append(_split(cases, kept, is_out, by_group, True, rng))
        for masks in grouped_folds(codes, rng) if groups else ():
            folds.append(_split(cases, *masks, codes, False, rng))
        folds = [each for each in folds if len(each.out) and np.ptp(cases.target.labels[each.kept])]
        return cls(time, times, groups, codes, folds)

    def group_weights(self, cases: Ints, new_groups: int) -> Floats:
        """Return weights for some validation cases under which each of their new groups counts once, however large."""
        codes = next(each for bit, each in enumerate(self.codes) if new_groups >> bit & 1)[cases]
        return 1 / sums_by(codes, None)[codes]


def _split(
    cases: Cases, kept: np.ndarray, is_out: np.ndarray, codes: list[Ints], is_later: bool, rng: np.random.Generator
) -> Split:
    # A class that no kept case has could only be predicted wrongly, so it is not held out.
    classes = cases.target.outcomes[0]
    (out,) = (is_out & np.isin(classes, classes[kept])).nonzero()
    # A sample of new groups favours the small ones, or one large group could fill it.
    sizes = 1 if is_later else sums_by(codes[0] + 1, None)[codes[0][out] + 1]
    out = np.sort(out[np.argsort(rng.random(len(out)) * sizes)[:MOST_HELD_OUT]])
    bits = [((each[out] >= 0) & ~np.isin(each[out], each[kept])) << bit for bit, each in enumerate(codes)]
    return Split(kept, out, is_later, sum(bits, np.zeros(len(out), np.intp)))
