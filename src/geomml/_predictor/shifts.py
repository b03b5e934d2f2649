"""How far each column of some new rows has moved from the training rows, and whether chance could explain it."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from geomml._core.arrays import Floats, row_blocks
from geomml._tables.features import Features

CUTS = np.linspace(0, 1, 41)  # the training quantiles at which two distributions are compared
MOST_BINS = 12  # values that are counted apart; the others are pooled
FALSE_ALARMS = 0.005  # the chance of one, over all columns
LEAST_SHIFT = 0.1


class Usual:
    """A sample of the training rows. A column's *shift* is the share of new rows that would have to change to match it.

    For numbers and dates that is the Kolmogorov-Smirnov distance, with gaps below all values. For categories it is the
    total variation distance, and for text the same on one word drawn from each row.
    """

    def __init__(self, rows: Features) -> None:
        self.rows = rows

    def shifts(self, new: Features, *, with_text: bool = True) -> tuple[Floats, np.ndarray]:
        """Each column's shift, and whether it is both large and beyond chance."""
        spread = np.sqrt(1 / len(self.rows) + 1 / len(new))
        ordered = np.abs(_shares_below(_ordered(new), self._cuts) - self._shares).max(axis=0)
        pairs = list(zip(self._categories, new.categorical.T.tolist(), strict=True))
        pairs += zip(self._words, map(_words, new.texts), strict=True) if with_text else ()
        varied = np.zeros((len(self._categories) + len(new.texts), 2))
        varied[: len(pairs)] = np.reshape([_variation(*pair) for pair in pairs], (-1, 2))
        both, n_numeric, n_categorical = (
            np.column_stack([ordered, 0 * ordered]),
            new.numeric.shape[1],
            len(self._categories),
        )
        shifts, by_chance = np.vstack(
            [both[:n_numeric], varied[:n_categorical], both[n_numeric:], varied[n_categorical:]]
        ).T
        noise = spread * (by_chance + np.sqrt(np.log(2 * len(shifts) / FALSE_ALARMS) / 2))
        return shifts, shifts > np.maximum(noise, LEAST_SHIFT)

    def restored(self, new: Features, column: int, shift: float) -> Features:
        """The new rows with one column spread as it was in training. Numbers and dates keep their order."""
        new = replace(new[np.arange(len(new))], wild=None)
        own, usual, rng = new.column(column), self.rows.column(column), np.random.default_rng(0)
        if own.dtype.kind == "f":
            order = np.lexsort([rng.random(len(own)), np.nan_to_num(own, nan=-np.inf)])
            usual = usual[np.argsort(np.nan_to_num(usual, nan=-np.inf))]
            own[order] = usual[((np.arange(len(own)) + 0.5) * len(usual) / len(own)).astype(int)]
        else:
            changed = rng.permutation(len(own))[: round(shift * len(own))]
            own[changed] = rng.choice(usual, len(changed))
        return new

    @cached_property
    def _cuts(self) -> Floats:
        """Just below and just above each quantile, so that rounding cannot part equal values; and above the gaps."""
        values = np.sort(_ordered(self.rows), axis=0)
        quantiles = values[(CUTS * (len(values) - 1)).astype(int)]
        highest = np.where(values[-1] > -np.inf, values[-1], 0)
        slack = 1e-4 * (highest - np.where(values > -np.inf, values, highest).min(axis=0)) + 1e-12 * np.abs(highest)
        return np.vstack([quantiles - slack - 1e-300, quantiles + slack, np.full(len(slack), -np.inf)])

    @cached_property
    def _shares(self) -> Floats:
        return _shares_below(_ordered(self.rows), self._cuts)

    @cached_property
    def _categories(self) -> list[Counter[Any]]:
        return list(map(Counter, self.rows.categorical.T.tolist()))

    @cached_property
    def _words(self) -> list[Counter[Any]]:
        return [Counter(_words(texts)) for texts in self.rows.texts]


class RowSample:
    """An even draw of rows from batches that pass by, whose number is not known."""

    def __init__(self, most: int) -> None:
        self._most, self._keys, self.seen = most, np.empty(0), 0
        self._parts: list[Features] = []

    def note(self, features: Features) -> None:
        self._parts.append(features)
        self.seen += len(features)
        if self.seen > self._most:
            rows = self.rows
            keys = np.append(self._keys, np.random.default_rng(self.seen).random(len(rows) - len(self._keys)))
            kept = np.argsort(keys)[: self._most]
            self._parts, self._keys = [rows[kept]], keys[kept]

    @property
    def rows(self) -> Features:
        return Features.stacked(self._parts)


def _ordered(features: Features) -> Floats:
    values = np.column_stack([features.numeric, *features.dates]).astype(float)
    return np.where(np.isnan(values), -np.inf, values)


def _shares_below(values: Floats, cuts: Floats) -> Floats:
    blocks = row_blocks(len(values), cuts.size + 1)
    return np.sum([np.count_nonzero(values[block, None] <= cuts, axis=0) for block in blocks], axis=0) / len(values)


def _words(texts: np.ndarray) -> list[str]:
    draws = np.random.default_rng(0).random(len(texts))
    words = (text.casefold().split() or [""] for text in texts)
    return [each[int(draw * len(each))] for each, draw in zip(words, draws, strict=True)]


def _variation(usual: Counter[Any], values: list[Any]) -> tuple[float, float]:
    """The shift, and what chance gives on average, in units of √(1/n + 1/m)."""
    new, total = Counter(values), usual.total()
    common = [value for value, count in usual.most_common(MOST_BINS) if count > 1]
    before, after = (np.array([counts[value] for value in common]) / counts.total() for counts in (usual, new))
    before, after = np.append(before, max(1 - before.sum(), 0)), np.append(after, 1 - after.sum())
    # As many new rows may have an unseen value as training rows had a value of their own (Good and Turing).
    unseen = sum(count for value, count in new.items() if value not in usual) / len(values)
    excess = unseen - list(usual.values()).count(1) / total
    return max(np.abs(after - before).sum() / 2, excess), np.sqrt(before * (1 - before) / (2 * np.pi)).sum()
