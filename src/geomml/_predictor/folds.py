"""Which cases to leave out, so that a rule is judged on rows that the metric has not seen."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.runtime.notices import warn
from geomml._core.stats.folds import dealt
from geomml._predictor.examples import TIME_STRETCHES, Cases, Examples
from geomml._tables.features import Features

N_FOLDS = 3  # more where the rows are many, so that each fold leaves out a smaller share
LEAST_ROWS = 30  # left out, below which a calibration means little
ENOUGH_ROWS = 330  # folds are taken until this many rows have been left out
FOLD_ROWS = 500, 3000  # a tenth of the rows, kept within this range
ENOUGH_RARE_ROWS, MOST_FOLDS = 80, 6  # where events are rare, more folds are taken until this many have been left out
BATCHES = 30
# Given how many rows are wanted: for each fold that is needed, the share of each case that it leaves out.
LeftOutShares = Callable[[int], list[Floats]]


def merged_cases(examples: Examples) -> Cases:
    """The cases, with equal rows merged into one point, which has one fold.

    In a table of a few large categories, no other fold would then know a value's effect. There, only the equal rows of
    one batch are merged.
    """
    cases, schema = Cases(examples, merge=True), examples.schema
    if schema is None or not schema.has_effects or cases.copies.sum() < 1.5 * len(cases.live_rows):
        return cases
    distinct = examples.features[cases.live_rows]
    if not _is_coarse(replace(distinct, categorical=distinct.categorical[:, :0], dates=[])):
        return cases
    # A case's rows are dealt in turn, so their order changes nothing.
    turns = np.argsort(np.argsort(cases.case_of_row, kind="stable")) % BATCHES
    return Cases(examples, merge=True, batches=turns if examples.groups is None else examples.groups)


def deal_folds(cases: Cases, examples: Examples, rng: np.random.Generator) -> tuple[Ints, LeftOutShares]:
    """Each row's fold, and the folds that a rule is judged on. Where rows have times, that is one: the latest rows."""
    fold_of_row, left_out = _dealt(cases, cases.groups, examples.features, rng)
    if latest := _latest(cases):
        return fold_of_row, lambda _: latest
    n_out = sum(map(np.count_nonzero, left_out(ENOUGH_ROWS))) if cases.groups is not None else LEAST_ROWS
    if n_out < min(LEAST_ROWS, len(cases.weights) / 10):
        warn(
            f"The groups let only {n_out} rows be left out, since they are too few or each holds a whole class. "
            "Rows were left out one by one instead, so probabilities and intervals may be too sure for a new group."
        )
        return _dealt(cases, None, examples.features, rng)
    return fold_of_row, left_out


def _latest(cases: Cases) -> list[Floats]:
    """One fold of the latest cases, or none where there are no times or they do not part the cases well."""
    if cases.times is None:
        return []
    n_cases = len(cases.times)
    count = int(min(np.clip(n_cases / TIME_STRETCHES, *FOLD_ROWS), n_cases / N_FOLDS))
    is_late = cases.times >= np.sort(cases.times)[-max(count, 1)]
    if not LEAST_ROWS <= np.count_nonzero(is_late) <= n_cases / 2:
        return []
    return list(_until_enough(iter([1.0 * is_late]), cases, ENOUGH_ROWS))


def _dealt(
    cases: Cases, groups: Ints | None, features: Features, rng: np.random.Generator
) -> tuple[Ints, LeftOutShares]:
    n_cases = len(cases.weights)
    n_folds = max(N_FOLDS, round(n_cases / np.clip(n_cases / 10, *FOLD_ROWS)))

    def deal(units: Ints) -> Ints:
        _, first, members = np.unique(units, return_index=True, return_inverse=True)
        return dealt(cases.target[first].strata(n_folds), rng.random(len(first)), n_folds)[members]

    fold, others = deal(cases.point_of_case if groups is None else groups), None
    if groups is None and _repeat_by_chance(cases, features):
        # New rows will repeat these too, so each copy is dealt on its own.
        others = rng.multinomial(cases.copies.astype(np.int64) - 1, np.full(n_folds, 1 / n_folds))
        fold = deal(np.arange(n_cases))

    def share_in(number: int) -> Floats:
        return 1.0 * (fold == number) if others is None else ((fold == number) + others[:, number]) / cases.copies

    def left_out(enough: int) -> list[Floats]:
        return list(_until_enough(map(share_in, range(n_folds)), cases, enough))

    # A row of weight zero has no case, and is in no fold.
    return np.append(fold, -1)[cases.case_of_row], left_out


def _until_enough(folds: Iterator[Floats], cases: Cases, enough: int) -> Iterator[Floats]:
    codes, is_rare, is_out = cases.target.outcomes[0], cases.is_rare_event, np.zeros(len(cases.weights), bool)
    count = 0
    for number, shares in enumerate(folds, 1):
        # A class that would be wholly left out could only be got wrong.
        shares = shares * (sums_by(codes, 1 - shares) > 0)[codes]
        if shares.any():
            yield shares
            count, is_out = count + int(np.count_nonzero(shares)), is_out | (shares > 0)
            lacks_events = is_rare.any() and (is_rare & is_out).sum() < ENOUGH_RARE_ROWS and number < MOST_FOLDS
            if count >= enough and not lacks_events:
                return


def _repeat_by_chance(cases: Cases, features: Features) -> bool:
    """Whether equal rows came by chance. If they are copies or weights, they would leak across folds."""
    n_points, n_rows, codes = len(cases.live_rows), cases.copies.sum(), cases.target.outcomes[0]
    if n_rows == n_points:
        return False
    if n_rows >= 1.5 * n_points and _is_coarse(features[cases.live_rows]):
        return True
    # Otherwise chance repeats only a few rows, in every class.
    return bool((sums_by(codes, cases.copies) <= 1.5 * sums_by(codes, None)).all()) and n_points < 100_000


def _is_coarse(distinct: Features) -> bool:
    """Whether the columns take so few values that rows would often repeat."""
    entropy, count = 0.0, len(distinct)
    for column in distinct.columns():
        shares = np.unique(column, return_counts=True)[1] / count
        entropy -= float(np.dot(shares, np.log2(shares)))
        if len(shares) > max(count / 2, 20) or entropy > 2 * np.log2(count) + 2:
            return False
    return True
