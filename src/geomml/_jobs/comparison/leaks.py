"""Warnings that tested rows have relatives among the training rows, so that the scores flatter."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from geomml._columns.calendar import fit_calendar
from geomml._columns.encoder import STEPS_WITHOUT_LABELS, fit_encoder
from geomml._columns.step import TrainingRows
from geomml._columns.text import fit_sketches
from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.forking import needs_polars
from geomml._core.stats.labels import components
from geomml._core.text import command_line
from geomml._files.options import TableError, option, quoted
from geomml._jobs.comparison.splits import Splits
from geomml._neighbors.exact import ExactSearch
from geomml._tables.batches import time_order
from geomml._tables.features import Features
from geomml._tables.table import Table

LEAST_ROWS, LEAST_FAMILIES = 30, 15
MOST_QUERIES, WIDE_NEIGHBORS = 1000, 32
CLOSE = 0.3  # a near-copy's distance, as a share of that to the 32nd neighbour
LEAST_FLATTERY = 0.04  # of accuracy, or of R², that is worth a warning
# Texts with a cosine similarity above COPY_COSINE are near-copies. Each text's LINKS nearest are checked, and groups
# are formed if over LEAST_COPIED of the texts have a near-copy.
COPY_COSINE, LEAST_COPIED, LINKS = 0.6, 0.7, 5
_TIME_NAME = re.compile(r"(?i)(^|[^a-z])(date|time|timestamp|datetime|day|week|epoch|period)$")


@needs_polars
def leak_warnings(splits: Splits, reported: str | None = None) -> list[str]:
    """Each names the flag that cures it. Near-copies are mentioned only where no column explains them.

    `reported` is a column of groups that has a warning already.
    """
    table, (train, test) = splits.table, splits.folds[0]
    if len(train) < LEAST_ROWS:
        return []
    test = test[:: -(-len(test) // MOST_QUERIES)]
    # With its dates, a row's likest row would be its neighbour in time whatever else it held.
    steps = [
        fit
        for fit in STEPS_WITHOUT_LABELS
        if fit is not fit_calendar or len(table.schema.dates) == table.features.n_columns
    ]
    encoder, rows = fit_encoder(TrainingRows(table.features[train], table.schema), steps)
    found, distances = ExactSearch(rows).nearest(encoder(table.features[test]), min(WIDE_NEIGHBORS, len(train)))
    nearest = train[found[:, 0]]
    named = [
        *_families(table, train, splits.tested[: len(splits.folds[0][1])], splits.kind, reported),
        *_drifts(splits, test, nearest),
    ]
    return named if named or reported else list(_near_copies(splits, test, train[found], distances))


def near_copy_groups(table: Table) -> tuple[str, Ints] | None:
    """Return a text column whose near-copies tend to share a label, and each row's group of near-copies, if any."""
    n_rows = len(table.codes)
    for name, texts in zip(table.schema.text, table.features.texts, strict=True) if n_rows > LEAST_ROWS else ():
        distinct, first, codes = np.unique(texts, return_index=True, return_inverse=True)
        if len(distinct) <= LINKS:
            continue
        only = replace(table.schema, numeric=[], categorical={}, dates={}, text=[name])
        features = replace(Features.of_numbers(np.empty((len(distinct), 0))), texts=[distinct])
        found, distances = ExactSearch(next(fit_sketches(TrainingRows(features, only)))[1]).nearest(None, LINKS)
        starts, places = np.nonzero(distances**2 < 2 * (1 - COPY_COSINE))
        ends = found[starts, places]
        if (
            len(np.unique(starts)) > LEAST_COPIED * len(distinct)
            and _agreement(table, first[starts], first[ends]) > 0.5
        ):
            groups = components(np.array([starts, ends]), len(distinct))[codes]
            if np.bincount(groups).max() < n_rows / 4:
                return name, groups
    return None


def _agreement(table: Table, first: Ints, second: Ints) -> float:
    """How alike these pairs' labels are: 0 by chance, and 1 if equal. It is 0 too where chance could explain it."""
    labels = table.labels
    if table.targets is None:
        shares = np.bincount(labels) / len(labels)
        gaps, by_chance = 1.0 * (labels[first] != labels[second]), 1 - shares @ shares
    else:
        gaps, by_chance = (labels[first] - labels[second]) ** 2, 2 * labels.var()
    if len(gaps) < 10 or not by_chance > 0:
        return 0.0
    agreement = float(1 - gaps.mean() / by_chance)
    noise = (2 / len(gaps)) ** 0.5 if table.targets is not None else ((1 - by_chance) / by_chance / len(gaps)) ** 0.5
    return agreement if agreement > 3 * noise else 0.0


def _families(table: Table, train: Ints, test: Ints, kind: str, reported: str | None) -> Iterator[str]:
    for name, values, is_feature in _possible_identifiers(table):
        known, first = np.unique(values[train], return_index=True)
        place = np.searchsorted(known, values[test]).clip(max=len(known) - 1)
        shared = (known[place] == values[test]) & (values[test] >= 0)
        if name == reported or shared.mean() < 0.25 or len(known) < (LEAST_FAMILIES if is_feature else 4):
            continue
        agreement = _agreement(table, test[shared], train[first][place[shared]])
        # A measurement or a true category tells the label too. But then near values agree, or the values are few.
        if is_feature and (
            agreement < 0.9 or shared.mean() < 0.7 or _agreement(table, train[first][1:], train[first][:-1]) > 0.3
        ):
            continue
        if agreement > 0.5 and not (kind == "time" and name in table.aside and name in table.schema.numeric):
            way = option("group", command_line(name))
            yield (
                f"Rows with the same {quoted(name)} nearly always have the same label, and some were trained on while "
                f"others were tested. So the scores may only show that each one is recognised. "
                f"To test on new ones, use {way}."
            )


def _possible_identifiers(table: Table) -> Iterator[tuple[str, Ints, bool]]:
    """Each column's name, its values as codes with -1 for a missing value, and whether it is used as a feature."""
    for name, text in table.aside.items():
        if table.schema.set_aside.get(name, "time") not in ("date", "time"):
            yield name, text.rank("dense").cast(int).fill_null(-1).to_numpy(), False
    for name, codes in zip(table.schema.categorical, table.features.categorical.T, strict=True):
        yield name, codes, True
    numbers = table.features.numeric
    for column in np.flatnonzero((numbers[:200] % 1 == 0).all(axis=0) & (np.ptp(numbers, axis=0) >= LEAST_FAMILIES)):
        yield table.schema.numeric[column], np.unique(numbers[:, column], return_inverse=True)[1], True


def _drifts(splits: Splits, test: Ints, nearest: Ints) -> Iterator[str]:
    table = splits.table
    for name, times in () if splits.kind in ("time", "test") else _possible_times(table):
        if times[splits.folds[0][0]].max() <= times[test].min():
            continue
        # Shuffled first, so that rows of one instant are not neighbours for standing together in the file.
        order = np.random.default_rng(0).permutation(len(times))
        order = order[np.argsort(times[order], kind="stable")]
        # Several series may share the dates. Then a row's likest row is still its neighbour in time.
        place = np.argsort(order) / len(order)
        is_close = np.abs(place[test] - place[nearest]) < 0.02
        in_series = is_close.mean() > 0.4 and _agreement(table, test[is_close], nearest[is_close]) > 0.3
        if in_series or _agreement(table, order[1:], order[:-1]) > 0.3:
            way = option("time", command_line(name))
            yield (
                f"Rows that are close in {quoted(name)} tend to share their label, and rows were tested on their "
                f"neighbours in time. So the scores may not hold for the future. To test on later rows, use {way}."
            )
            return


def _possible_times(table: Table) -> Iterator[tuple[str, np.ndarray]]:
    for name, text in table.aside.items():
        if name == table.schema.time or table.schema.set_aside.get(name) == "date" or _TIME_NAME.search(name):
            with suppress(TableError):
                yield name, time_order(text.fill_null(strategy="forward").fill_null(strategy="backward"), name)
    for name, seconds in zip(table.schema.dates, table.features.dates, strict=True):
        if len(known := np.flatnonzero(~np.isnan(seconds))):
            yield name, np.interp(np.arange(len(seconds)), known, seconds[known])
    for name, values in zip(table.schema.numeric, table.features.numeric.T, strict=True):
        # A clock runs one way down the file. A duration, which may have such a name too, does not.
        if (
            _TIME_NAME.search(name)
            and np.ptp(values) > 0
            and max(np.mean(np.diff(values) >= 0), np.mean(np.diff(values) <= 0)) > 0.95
        ):
            yield name, values


def _near_copies(splits: Splits, test: Ints, found: Ints, distances: Floats) -> Iterator[str]:
    # Exact copies among the folds have a warning of their own.
    usable = (distances[:, 0] > 0) | ((splits.kind == "test") & (distances[:, -1] > 0))
    if usable.sum() < 10:
        return
    ratios = distances[usable] / distances[usable, -1:]
    is_copy, k = ratios[:, 0] < CLOSE, ratios.shape[1]
    # Rows on a line or a surface lie close by nature. How fast the neighbours thin out tells the dimension.
    dimension = np.log(2) / max(-np.log(np.quantile(ratios[:, k // 2 - 1], 0.5) + 1e-300), 1e-3)
    by_nature = 1 - np.exp(-k * CLOSE**dimension) if splits.kind != "test" or distances[:, 0].all() else 0
    rows, found, labels = test[usable][is_copy], found[usable][is_copy], splits.table.labels
    # A dense cluster looks the same, but there the rows beyond it tell the label nearly as well.
    beyond = found[np.arange(len(rows)), (ratios[is_copy] >= CLOSE).argmax(axis=1)]
    near, far = (
        1.0 * (labels[rows] != labels[other]) if splits.table.classes else (labels[rows] - labels[other]) ** 2
        for other in (found[:, 0], beyond)
    )
    least = max(
        3 * np.linalg.norm(far - near), LEAST_FLATTERY * len(test) * (1 if splits.table.classes else labels.var())
    )
    flatters = near.sum() < 0.25 * far.sum() and (far - near).sum() > least
    are_all_but_equal = np.mean(ratios[:, 0] < CLOSE / 10) > max(by_nature, 0.3)
    if is_copy.mean() > by_nature + 0.15 and (flatters or (are_all_but_equal and not near.any())):
        way = (
            "Take them out of the test rows."
            if splits.kind == "test"
            else f"If a column names the family, keep each together with {option('group')}."
        )
        yield (
            f"{is_copy.mean():.0%} of the tested rows have a near-copy with the same label among the training rows, so "
            f"the scores may flatter. {way}"
        )
