"""Rows that are equal in every compared column. Only one of them is searched for, and the others follow it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.stats.distinct import row_keys
from geomml._jobs.linking.columns import CodedColumn
from geomml._jobs.linking.fields import Field

UNSEEN_COUNT = 0.01  # A value that no other row has is taken to be as common as this share of a row.


@dataclass(frozen=True)
class Copies:
    """Sets of equal rows of one table, in the order of their first rows. Empty rows are in none."""

    rows: Ints  # set after set
    starts: Ints  # in `rows`
    sizes: Ints

    @staticmethod
    def of(columns: Sequence[CodedColumn], n_left: int) -> "Copies":
        codes = np.column_stack([column.codes for column in columns])
        filled = np.flatnonzero((codes >= 0).any(axis=1))
        keys = row_keys(np.column_stack([codes[filled], filled < n_left]))
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        sizes = np.bincount(places)[np.argsort(first)]
        return Copies(filled[np.argsort(first[places], stable=True)], np.cumsum(sizes) - sizes, sizes)

    @property
    def firsts(self) -> Ints:
        return self.rows[self.starts]

    def chains(self) -> tuple[Ints, Ints]:
        """Return pairs that join each row to the next one of its set, and each pair's set."""
        sets = np.repeat(np.arange(len(self.sizes)), self.sizes)
        (places,) = (sets[1:] == sets[:-1]).nonzero()
        return self.rows[[places, places + 1]], sets[places]

    def log_odds(self, fields: Sequence[Field]) -> Floats:
        """Return the log odds that each set's rows are the same thing, and do not share common values by chance."""
        odds = np.full(len(self.sizes), -np.log(len(self.rows)))
        for field in fields:
            odds += np.append(np.log(field.counts.sum() / (field.counts - 1 + UNSEEN_COUNT)), 0).clip(0)[field.codes]
        return odds

    def across(self, pairs: Ints, many: bool) -> tuple[Ints, Ints]:
        """Turn pairs of a left and a right set into pairs of rows, and give the number of the pair behind each."""
        counts = self.sizes[pairs[0]] if many else self.sizes[pairs].min(axis=0)
        sources = np.repeat(np.arange(len(counts)), counts)
        steps = np.arange(len(sources)) - (np.cumsum(counts) - counts)[sources]
        return self.rows[self.starts[pairs[:, sources]] + [steps, steps * (not many)]], sources
