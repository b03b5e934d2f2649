"""Score the likely pairs of one table or two, take a person's answers into account, and decide."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.memory import check_fits
from geomml._files.options import TableError, listed, option
from geomml._jobs.linking.answers import Answers, correction
from geomml._jobs.linking.columns import Pairing, coded_columns
from geomml._jobs.linking.comparisons import Comparisons
from geomml._jobs.linking.copies import Copies
from geomml._jobs.linking.fields import Field
from geomml._jobs.linking.groups import best_by_row, merged_groups, partners
from geomml._jobs.linking.probabilities import Scores, scored
from geomml._jobs.linking.records import Records

MOST_FIELDS = 40  # Of more columns, those whose values vary most are compared.
BYTES_PER_ROW, BYTES_PER_CELL = 2000, 200
DOUBTFUL = np.log(4)  # A row whose best pair has log odds within this of 0 is in doubt.
# The threshold is settled if the rows in doubt, for each matched row, are fewer than the first. The second is a cap.
LITTLE_DOUBT, MOST_DOUBT = 0.15, 1.5
# The prior standard deviations of what answers add to the log odds: a constant, and two kinds of slope.
OFFSET_SPREAD, SLOPE_SPREAD, DIFFERENCE_SPREAD = 1.0, 0.15, 1.2


@dataclass(frozen=True)
class Linkage:
    """Rows are numbered through both tables, the left one's first."""

    tables: Sequence[Records]
    pairings: Sequence[Pairing]
    many: bool
    pairs: Ints  # of shape (2, pairs)
    log_odds: Floats  # A person's answers are infinite.
    copy_of: Ints  # the first row that is equal to each in all compared columns
    shares: dict[str, float]  # each column's part in telling matches from other pairs
    doubt: float  # the rows in doubt for each matched row, or 0 if the data settle the threshold

    @staticmethod
    def of(
        tables: Sequence[Records], pairings: Sequence[Pairing], answers: Answers, many: bool, decimal: str | None
    ) -> "Linkage":
        copies, fields, n_left = distinct_rows(tables, pairings, decimal)
        pairs: Ints = np.empty((2, 0), np.intp)
        log_odds: Floats = np.empty(0)
        shares, doubt = dict[str, float](), 0.0
        set_of = np.full(sum(map(len, tables)), -1)
        set_of[copies.rows] = np.repeat(np.arange(len(copies.sizes)), copies.sizes)
        if len(copies.sizes) > 1:
            scores = scored(compared := Comparisons.of(fields, n_left), many)
            pairs, log_odds = compared.pairs, _corrected(compared, scores, answers, set_of)
            best = best_by_row(pairs, log_odds, compared.n_rows)[: n_left or None]
            doubt = min(float((np.abs(best) < DOUBTFUL).sum() / ((best > 0).sum() + 3)), MOST_DOUBT)
            doubt *= doubt > LITTLE_DOUBT and not scores.has_valley
            # In one table, much doubt goes with confident mistakes, so a match's log odds are drawn towards 0.
            log_odds = log_odds if n_left else np.minimum(log_odds, log_odds / (1 + doubt))
            for owner, share in zip(compared.owners, scores.metric.shares.tolist(), strict=True):
                shares[owner] = shares.get(owner, 0) + share
        if len(tables) == 2:
            pairs, sources = copies.across(pairs, many)
            log_odds = log_odds[sources]
        else:
            (chains, sets), own = copies.chains(), copies.log_odds(fields)
            # A row that may equal another by chance cannot be matched any more surely with a third.
            log_odds = np.minimum(log_odds, np.where(copies.sizes > 1, own, np.inf)[pairs].min(axis=0))
            pairs, log_odds = np.hstack([copies.firsts[pairs], chains]), np.append(log_odds, own[sets])
        is_open = ~np.isin(_keys(pairs), _keys(answers.pairs))
        pairs = np.hstack([pairs[:, is_open], answers.pairs])
        log_odds = np.append(log_odds[is_open], np.where(answers.are_same, np.inf, -np.inf))
        copy_of = np.where(set_of < 0, np.arange(len(set_of)), copies.firsts[set_of])
        return Linkage(tables, pairings, many, pairs, log_odds, copy_of, shares, doubt)

    @property
    def threshold(self) -> float:
        """The log odds above which rows are matched. A wrong merge loses data, so in one table doubt raises it."""
        return self.doubt / (2 + 2 * self.doubt) if len(self.tables) == 1 else 0.0

    @cached_property
    def best(self) -> Floats:
        """The log odds of each row's likeliest pair."""
        return best_by_row(self.pairs, self.log_odds, len(self.copy_of))

    @cached_property
    def taken(self) -> Ints:
        """The numbers of the matched pairs of two tables."""
        return partners(self.pairs, self.log_odds, self.many)

    @cached_property
    def groups(self) -> tuple[Ints, Floats]:
        """For one table: each row's group, numbered from 0 in order, and the probability that the row belongs there."""
        n_rows = len(self.copy_of)
        groups, weakest = merged_groups(self.pairs, self.log_odds, n_rows, self.threshold)
        _, first, groups, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
        # The rows at a group's core are as sure as their best pair.
        odds = np.where(sizes[groups] > 1, np.minimum(weakest, self.best), -self.best)
        return np.argsort(np.argsort(first))[groups], expit(odds)

    @cached_property
    def is_matched(self) -> np.ndarray:
        """Whether each pair's rows end up together."""
        if len(self.tables) == 1:
            return self.groups[0][self.pairs[0]] == self.groups[0][self.pairs[1]]
        return np.bincount(self.taken, minlength=len(self.log_odds)) > 0

    def side(self, number: int, pairs: Ints) -> tuple[Records, Ints]:
        """Return the table of some pairs' left or right rows, and those rows' positions in it."""
        table = min(number, len(self.tables) - 1)
        return self.tables[table], self.pairs[number, pairs] - table * len(self.tables[0])

    def ids(self, pairs: Ints) -> dict[str, pl.Series]:
        sides = {"left": self.side(0, pairs), "right": self.side(1, pairs)}
        return {name: table.ids.gather(rows) for name, (table, rows) in sides.items()}

    def result(self) -> pl.DataFrame:
        """Return the table that `link` or `dedupe` gives."""
        if len(self.tables) == 1:
            return pl.DataFrame({"id": self.tables[0].ids, "group": self.groups[0] + 1, "probability": self.groups[1]})
        taken = self.taken[np.argsort(self.pairs[0, self.taken], stable=True)]
        return pl.DataFrame(self.ids(taken) | {"probability": expit(self.log_odds[taken])})


def distinct_rows(
    tables: Sequence[Records], pairings: Sequence[Pairing], decimal: str | None
) -> tuple[Copies, list[Field], int]:
    """Return the sets of equal rows, the fields over one row of each, and how many of those are left rows."""
    n_rows, n_left = sum(map(len, tables)), len(tables[0]) * (len(tables) - 1)
    needed = n_rows * (BYTES_PER_ROW + BYTES_PER_CELL * min(len(pairings), MOST_FIELDS))
    check_fits(needed, f"Comparing {n_rows:,} rows", f"Choose fewer columns with {option('on')}, or split the table.")
    columns = coded_columns(tables, pairings, decimal)
    is_filled = sum((column.codes >= 0 for column in columns), np.zeros(n_rows, int)) > 0
    for table, own in zip(tables, np.split(is_filled, [len(tables[0])]), strict=False):
        if not own.any():
            names = listed(list(table.cells))
            raise TableError(f"{table.name} has no values to compare. Choose among {names} with {option('on')}.")
    copies = Copies.of(columns, n_left)
    fields = [Field.of(column, copies.firsts, seed) for seed, column in enumerate(columns)]
    kept = np.sort(np.argsort([-field.entropy for field in fields], stable=True)[:MOST_FIELDS])
    return copies, [fields[place] for place in kept], int(np.count_nonzero(copies.firsts < n_left))


def _keys(pairs: Ints) -> Ints:
    return pairs.min(axis=0).astype(np.int64) << 32 | pairs.max(axis=0)


def _corrected(compared: Comparisons, scores: Scores, answers: Answers, set_of: Ints) -> Floats:
    """Move every pair's log odds by what the answers show about pairs like it."""
    keys, asked = _keys(compared.pairs), _keys(set_of[answers.pairs])
    places = np.searchsorted(keys, asked).clip(max=len(keys) - 1)
    places, are_same = places[keys[places] == asked], answers.are_same[keys[places] == asked]
    if not len(places):
        return scores.log_odds
    centre = scores.metric.filled(compared.differences[:, places]).mean(axis=0)

    def features(pairs: Ints | slice) -> Floats:
        odds, differences = scores.log_odds[pairs], scores.metric.filled(compared.differences[:, pairs])
        parts = (
            np.full(len(odds), OFFSET_SPREAD),
            SLOPE_SPREAD * odds.clip(-4, 4),
            DIFFERENCE_SPREAD * (differences - centre),
        )
        return np.column_stack(parts)

    coefficients = correction(features(places), scores.log_odds[places], are_same)
    changes = [features(block) @ coefficients for block in row_blocks(*compared.differences.T.shape)]
    return scores.log_odds + np.concatenate(changes)
