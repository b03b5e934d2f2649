"""Which rows train and which are tested."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.model_selection import KFold, check_cv

from geomml._core.arrays import Ints, equal_bins
from geomml._core.stats.folds import stratified_folds
from geomml._files.options import option
from geomml._tables.features import Features
from geomml._tables.table import Table


@dataclass(frozen=True)
class Splits:
    table: Table  # the rows compared, and after them those of a test table
    folds: list[tuple[Ints, Ints]]
    kind: str  # "random", "groups", "time", "test" or "given"

    @property
    def tested(self) -> Ints:
        """Row numbers, fold after fold. A splitter may test a row several times, or never."""
        return np.concatenate([test for _, test in self.folds])

    @property
    def truth(self) -> np.ndarray:
        return self.table.labels[self.tested]


def splits_of(table: Table, chosen: Ints, n_folds: int, seed: int, cv: Any, test: Table | None) -> Splits:
    """Among the `chosen` rows."""
    sample = table.subset(chosen)
    if test is not None:
        rows = np.arange(len(chosen) + len(test.codes))
        return Splits(_stacked(sample, test), [(rows[: len(chosen)], rows[len(chosen) :])], "test")
    if cv is not None:
        return Splits(sample, _given(cv, table, chosen), "given")
    if sample.times is not None:
        return Splits(sample, _in_time(sample.times, n_folds), "time")
    if sample.groups is None and sample.targets is not None:
        splitter = KFold(min(n_folds, len(chosen)), shuffle=True, random_state=seed)
        return Splits(sample, list(splitter.split(chosen)), "random")
    folds = stratified_folds(sample.codes, n_folds, sample.groups, seed)
    return Splits(sample, folds, "random" if sample.groups is None else "groups")


def _in_time(times: Ints, n_folds: int) -> list[tuple[Ints, Ints]]:
    """Each stretch of time but the first is tested on all before it. Rows of one instant stay together.

    A row whose time is -1 has none, and takes no part.
    """
    (dated,) = (times >= 0).nonzero()
    stretch = equal_bins(times[dated], n_folds + 1)
    if len(later := np.unique(stretch)[1:]) == 0:
        raise ValueError(
            f"Nearly all rows have one time, so none can be tested on earlier ones. Leave out {option('time')}."
        )
    return [(dated[stretch < each], dated[stretch == each]) for each in later]


def _given(cv: Any, table: Table, chosen: Ints) -> list[tuple[Ints, Ints]]:
    """The splitter sees the whole table, since its row numbers may be fixed."""
    place, folds = np.full(len(table.codes), -1), []
    place[chosen] = np.arange(len(chosen))
    for parts in check_cv(cv).split(table.features.numeric, table.labels, table.groups):
        try:
            train, test = (place[np.asarray(part)] for part in parts)
        except IndexError:
            raise ValueError(f"cv must give row numbers below the table's {len(place):,} rows.") from None
        train, test = train[train >= 0], test[test >= 0]
        if len(np.intersect1d(train, test)):
            raise ValueError("cv tests rows that it also trains on, which would flatter every score.")
        folds += [(train, test)] if len(train) and len(test) else []
    if not folds:
        raise ValueError("cv gave no splits with rows on both sides. If it is a generator, pass a list.")
    return folds


def _stacked(train: Table, test: Table) -> Table:
    groups = train.groups
    return replace(
        train,
        features=Features.stacked([train.features, test.features]),
        codes=np.concatenate([train.codes, test.codes]),
        classes=test.classes,
        targets=None if train.targets is None else np.concatenate([train.targets, test.labels]),
        ids=pl.concat([train.ids.cast(pl.String), test.ids.cast(pl.String)]),
        groups=None if groups is None else np.append(groups, groups.max() + 1 + np.arange(len(test.codes))),
        times=None if train.times is None else np.append(train.times, np.full(len(test.codes), train.times.max() + 1)),
        aside={},
        index=None,
    )
