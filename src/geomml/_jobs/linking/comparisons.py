"""Compare each candidate pair of rows: column by column, and as whole rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.caching import cached_property
from geomml._jobs.linking.candidates import candidate_pairs
from geomml._jobs.linking.fields import VIEWS, Field, row_products, row_vectors, view_vectors

LEAST_KNOWN = 0.005  # A difference is left out of the metric unless it is known for this share of the pairs.
WHOLE_ROW = "the whole row"
RANDOM_PAIRS = 40_000
UNSEEN_STRANGERS = 0.3  # So many strangers are expected to have a value that only the pair is seen to have.
SPARSE = 0.5  # A row is sparse if its filled columns have less than this share of the usual row's entropy.
# Agreement on a column is at one of six levels: below each of these cosines, above the last, or exact.
LEVEL_COSINES, EXACT, UNKNOWN = (0.15, 0.35, 0.55, 0.75), 5, 6
USUAL_LEVELS, USUAL_PAIRS = np.array([0.03, 0.04, 0.06, 0.07, 0.1, 0.7]), 60  # a prior for matches, and its weight


@dataclass(frozen=True)
class Comparisons:
    fields: Sequence[Field]
    n_left: int  # the number of the first table's rows, or 0 if there is only one table
    pairs: Ints  # of shape (2, pairs)
    cosines: Floats  # of the whole rows
    differences: Floats  # of shape (kinds, pairs), from 0 for equal to 1, or NaN where a value is missing
    owners: list[str]  # the column that each kind of difference is in
    levels: Ints  # of shape (fields, pairs)
    agreements: Floats  # the surprise of all the values that the rows share
    disagreements: Floats  # and of those that they do not
    conflicts: dict[str, Floats]  # for letters and numbers, the share of the shorter row's that the other lacks

    @staticmethod
    def of(fields: Sequence[Field], n_left: int) -> "Comparisons":
        vectors = row_vectors(fields)
        first, second = pairs = candidate_pairs(vectors, n_left)
        cosines, log_rows = row_products(vectors, first, second).clip(0, 1), np.log(vectors.shape[0] + 1)
        del vectors
        kinds, owners = [(1 - cosines).astype(np.float16)], [WHOLE_ROW]
        levels = np.empty((len(fields), len(first)), np.int8)
        agreements, disagreements = np.zeros((2, len(first)), np.float32)

        def add(owner: str, similarities: Floats) -> None:
            if np.count_nonzero(~np.isnan(similarities)) > LEAST_KNOWN * len(similarities):
                kinds.append((1 - similarities).astype(np.float16))
                owners.append(owner)

        for field, own_levels in zip(fields, levels, strict=True):
            codes = field.codes[pairs]
            cosine, containment = field.vectors.similarities(*codes)
            surprise, own_levels[:] = field.surprises[codes].min(axis=0), _levels(codes, cosine)
            agreements += np.nan_to_num(cosine**2) * surprise
            disagreements += np.nan_to_num(1 - containment) * surprise
            for each in [cosine, cosine**2 * np.minimum(surprise / log_rows, 1)] + [containment] * field.column.is_text:
                add(field.column.name, each)
        texts = [field for field in fields if field.column.is_text]
        conflicts = dict.fromkeys(("letters", "numbers"), 1 - cosines)
        for view in VIEWS if texts else ():
            for each in (both := view_vectors(texts, view).similarities(first, second)):
                add(WHOLE_ROW, each)
            if view in conflicts:
                conflicts[view] = np.nan_to_num(1 - both[1]).astype(np.float16)
        totals = agreements, disagreements, conflicts
        return Comparisons(fields, n_left, pairs, cosines, np.array(kinds), owners, levels, *totals)

    @property
    def n_rows(self) -> int:
        return len(self.fields[0].codes)

    def independent_log_odds(self, probabilities: Floats) -> Floats:
        """Return Fellegi and Sunter's log odds of a match within one table, which take the columns as independent.

        Each column adds log(m / u), where m is how often matches agree at the pair's level, and u how often strangers
        do. For an exact agreement, u is the share of the other rows that have the very value.
        """
        weights = probabilities**4
        odds = np.full(len(weights), np.log(2 * (probabilities.sum() + 1) / self.n_rows**2), np.float32)
        for field, levels, at_random in zip(self.fields, self.levels, self._levels_at_random, strict=True):
            # A level that is too rare to be drawn at random still shows among the candidates.
            in_strangers = 2 * (np.bincount(levels, 1 - probabilities, UNKNOWN + 1)[:UNKNOWN] + 1) / self.n_rows**2
            by_chance = np.maximum(at_random, in_strangers)
            in_matches = np.bincount(levels, weights, UNKNOWN + 1)[:UNKNOWN]
            in_matches = in_matches + USUAL_PAIRS * (0.85 * USUAL_LEVELS + 0.15 * by_chance)
            in_matches /= in_matches.sum()
            by_value = np.log(in_matches[EXACT] * (field.counts.sum() + 1) / _strangers(field))
            by_level = np.append(np.log(in_matches / by_chance), 0)
            odds += np.where(levels == EXACT, by_value[field.codes[self.pairs[0]]], by_level[levels])
        return odds

    @cached_property
    def sparse_ceilings(self) -> Floats:
        """The highest log odds that each pair's values can support if either row is sparse, and otherwise infinity.

        A row that holds only a town conflicts with no one who lives there, but is unlikely to be any one of them.
        """
        entropies, odds = np.zeros(self.n_rows), np.full(self.n_rows, -np.log(self.n_rows), np.float32)
        for field in self.fields:
            entropies += field.entropy * (field.codes >= 0)
            odds += np.append(np.log(self.n_rows / _strangers(field)), 0)[field.codes]
        usual = min(np.median(table) for table in np.split(entropies, [self.n_left]) if len(table))
        return np.where(entropies < SPARSE * usual, odds, np.inf)[self.pairs].min(axis=0)

    @cached_property
    def _levels_at_random(self) -> list[Floats]:
        pairs, shares = np.random.default_rng(0).integers(self.n_rows, size=(2, RANDOM_PAIRS)), []
        for field in self.fields:
            codes = field.codes[pairs[:, pairs[0] != pairs[1]]]
            counts = np.bincount(_levels(codes, field.vectors.similarities(*codes)[0]), minlength=UNKNOWN)[:UNKNOWN]
            shares.append(np.maximum(counts - 1, 0) / (counts.sum() + 1))
        return shares


def _levels(codes: Ints, cosines: Floats) -> Ints:
    return np.select(
        [np.isnan(cosines), codes[0] == codes[1]], [UNKNOWN, EXACT], np.searchsorted(LEVEL_COSINES, cosines)
    )


def _strangers(field: Field) -> Floats:
    """Return how many rows have each value, apart from a pair that agrees on it."""
    return np.maximum(field.counts - 2, 0) + UNSEEN_STRANGERS
