"""The signs that a pair is a match, in units that mean the same in any table.

How similar two rows must be differs from table to table. How far they stand out from their other candidates differs
much less. Each property of `Evidence` is one input to the logistic regressions in `probabilities`.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.runtime.caching import cached_property
from geomml._jobs.linking.comparisons import Comparisons
from geomml._jobs.linking.groups import best_by_row

SMALL_TABLE = 60  # rows


@dataclass(frozen=True)
class Rankings:
    """Each row's candidates, from the most similar down. An array has the shape (2, pairs), for a pair's two rows."""

    ranks: Ints
    steps: Floats  # the drop in similarity to the next candidate
    drops_below: Floats  # the largest step from this candidate down
    drops_above: Floats  # the largest step on the way to it
    leads: Floats  # over the best other candidate, which is negative unless this is the first

    @staticmethod
    def of(pairs: Ints, similarities: Floats) -> "Rankings":
        # Adding a multiple of `span` for each row lets one sort and one running maximum serve all rows.
        span, values = float(np.ptp(similarities)) + 1, np.tile(similarities, 2)
        order = np.argsort(pairs.ravel() * span - values, stable=True)
        rows, values = pairs.ravel()[order], values[order]
        is_first, places, offsets = np.diff(rows, prepend=-1) > 0, np.arange(len(rows)), rows * span
        firsts, is_last = np.maximum.accumulate(places * is_first), np.roll(is_first, -1)
        # A row with one candidate has no rival, and its step is down to no similarity at all.
        steps = np.where(is_last, is_first * values.clip(0, 0.99), values - np.roll(values, -1))
        below = np.maximum.accumulate((steps - offsets)[::-1])[::-1] + offsets
        above = np.maximum.accumulate(np.roll(steps, 1) * ~is_first + offsets) - offsets
        parts = np.empty((5, len(rows)), np.float32)
        leads = np.where(is_first, steps, values - values[firsts])
        for part, ordered in zip(parts, (places - firsts, steps, below.clip(0), above.clip(0), leads), strict=True):
            part[order] = ordered
        return Rankings(*parts.reshape(5, 2, -1))


class Evidence:
    """`similarities` are at most 1. `earlier` holds the probabilities that the round before gave.

    With `many`, a right row may have several partners, so only a left row's candidates compete.
    """

    constant = 1.0

    def __init__(self, compared: Comparisons, similarities: Floats, earlier: Floats, many: bool) -> None:
        self.similarity = similarities
        self.cosine = compared.cosines
        self.rankings = Rankings.of(compared.pairs, similarities)
        self._compared, self._pairs, self._earlier = compared, compared.pairs, earlier
        n_left, n_rows = compared.n_left, compared.n_rows
        self._sides = [0] if many else [0, 1]
        # The rows that could all have a partner: those of the smaller table, or of the only one.
        self._side = int(n_left > n_rows / 2 and not many)
        self._rows = slice(None) if not n_left else slice(n_left, None) if self._side else slice(n_left)

    @property
    def drop_below(self) -> Floats:
        """A group of duplicates ends where the similarity falls sharply."""
        return np.sqrt(self.rankings.drops_below).mean(axis=0)

    @property
    def drop_above(self) -> Floats:
        """A sharp fall before the pair is reached."""
        return np.sqrt(self.rankings.drops_above).max(axis=0)

    @property
    def lead(self) -> Floats:
        """The lead over the best other candidate, relative to the pair's own distance."""
        return np.arcsinh(3 * self.rankings.leads[self._sides] / (1.05 - self.similarity)).mean(axis=0)

    @property
    def behind(self) -> Floats:
        """1 if either row has another candidate that is at least as similar."""
        return 1.0 * (self.rankings.leads[self._sides].min(axis=0) <= 1e-3)

    @property
    def unusual_lead(self) -> Floats:
        """The lesser of the two rows' leads, relative to the usual lead of a second candidate over a third."""
        return np.arcsinh(self.rankings.leads[self._sides].min(axis=0) / self._usual_step(1))

    @property
    def table_leads(self) -> float:
        """The more rows have a partner, the further first candidates lead compared with second ones."""
        return float(np.log(self._usual_step(0) / self._usual_step(1)))

    @property
    def excess(self) -> Floats:
        """The similarity above that of the usual row's best wrong candidate."""
        is_wrong = self._earlier < 0.5
        best = best_by_row(self._pairs[:, is_wrong], self.similarity[is_wrong], self._compared.n_rows)
        known = best[self._rows][np.isfinite(best[self._rows])]
        return self.similarity - (known.sum() + 0.3) / (len(known) + 1)

    @property
    def disagreement(self) -> Floats:
        """How much information lies in the values that the rows do not share."""
        return np.log1p(self._compared.disagreements / np.log(self._compared.n_rows + 1))

    @property
    def independent_odds(self) -> Floats:
        """These log odds are compressed, since related columns make them too extreme."""
        return np.arcsinh(self._independent_log_odds / 3)

    @property
    def agreement(self) -> Floats:
        """How much information lies in the values that the rows share."""
        return np.log(0.1 + self._compared.agreements / np.log(self._compared.n_rows + 1))

    @property
    def number_conflict(self) -> Floats:
        """Rows that each have a number which the other lacks are often two models of one product."""
        return np.sqrt(self._compared.conflicts["numbers"])

    @property
    def letter_conflict(self) -> Floats:
        """The share of the shorter row's text that the other lacks, in any column."""
        return self._compared.conflicts["letters"]

    @property
    def smallness(self) -> float:
        """From 1 for a few rows, where standing out from the others means little, to 0 for many."""
        return 1 / (1 + (self._compared.n_rows / SMALL_TABLE) ** 2)

    @property
    def table_matches(self) -> float:
        """The log odds that a row has a match at all."""
        has_match = self._degrees[self._rows].clip(0, 1)
        return float(np.log((has_match.sum() + 3) / (1.1 * len(has_match) - has_match.sum() + 3)))

    @property
    def table_similarity(self) -> float:
        """How similar this table's matches usually are."""
        weights = self._earlier**3
        return float((weights @ self.similarity + 0.7) / (weights.sum() + 1))

    @property
    def taken(self) -> Floats:
        """How many of the two rows probably have another partner."""
        return (self._degrees[self._pairs[self._sides]] - self._earlier).clip(0, 1).mean(axis=0)

    @property
    def shared_matches(self) -> Floats:
        """The share of one row's other matches that also match the other row."""
        likely = self._earlier * (self._earlier > 0.02)
        graph = sparse.csr_array((likely[likely > 0], self._pairs[:, likely > 0]), (self._compared.n_rows,) * 2)
        graph += graph.T
        others = graph.sum(axis=1)[self._pairs].min(axis=0) - likely
        return (graph @ graph).sorted_indices()[*self._pairs] / (others + 0.5)

    @property
    def ceiling(self) -> Floats:
        """The highest log odds to believe. Among numbers and categories alone, some rows stand out by pure chance."""
        has_ceiling = not (self._compared.n_left or any(field.column.has_names for field in self._compared.fields))
        return np.minimum(self._compared.sparse_ceilings, self._independent_log_odds if has_ceiling else np.inf)

    @cached_property
    def _independent_log_odds(self) -> Floats:
        return self._compared.independent_log_odds(self._earlier)

    @cached_property
    def _degrees(self) -> Floats:
        return sums_by(self._pairs.ravel(), np.tile(self._earlier, 2), self._compared.n_rows)

    def _usual_step(self, rank: int) -> float:
        steps = self.rankings.steps[self._side][self.rankings.ranks[self._side] == rank]
        return float((steps.sum() + 0.1) / (len(steps) + 1))
