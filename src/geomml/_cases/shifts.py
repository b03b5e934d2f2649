"""Measure how far each column of new rows has shifted from the training rows, and test whether that is significant."""

import zlib
from collections import Counter
from typing import Any

import numpy as np

from geomml._core.arrays import Floats, row_blocks
from geomml._core.runtime.caching import cached_property
from geomml._tables.features import Features

CUTS = np.linspace(0, 1, 41)  # Two distributions are compared at these quantiles of the training rows.
MOST_BINS = 12  # This many of the commonest categories are counted apart, and the others are pooled.
FALSE_ALARMS = 0.005  # This is the probability of any false alarm, over all columns together.
LEAST_SHIFT = 0.1
LEAST_OUTSIDE = 0.02  # A smaller shift counts too, if this share of the values lies outside the training range.


class TrainingSample:
    """Measures each column's *shift*: the share of new rows that would have to change to match these training rows.

    For numbers and dates that is the Kolmogorov-Smirnov distance, with missing values below all others. A column that
    is mostly one value, or mostly missing, is also compared on its other values alone, to catch a change of units. For
    categories it is the total variation distance, and for text the same on one word drawn from each row.
    """

    def __init__(self, rows: Features) -> None:
        self.rows = rows

    def shifts(self, new: Features, *, with_text: bool = True) -> tuple[Floats, np.ndarray]:
        """Return each column's shift, and whether it is both large and more than chance would give."""
        spread = np.sqrt(1 / len(self.rows) + 1 / len(new))
        margin = np.sqrt(np.log(2 * new.n_columns / FALSE_ALARMS) / 2)
        ordered = self._ordered_shifts(values := _ordered(new), margin)
        pairs = list(zip(self._categories, new.categorical.T.tolist(), strict=True))
        pairs += zip(self._words, map(_words, new.texts), strict=True) if with_text else ()
        varied = np.zeros((len(self._categories) + len(new.texts), 2))
        varied[: len(pairs)] = np.reshape([_variation(*pair) for pair in pairs], (-1, 2))
        varied[:, 1] = np.maximum(spread * (varied[:, 1] + margin), LEAST_SHIFT)
        # If nothing has changed, k given rows all lie beyond every training row with probability under (m / (n + m))^k.
        outside = self._all.n_outside(values)
        is_beyond = (outside * np.log1p(len(self.rows) / len(new)) > 2 * margin**2) & (
            outside >= LEAST_OUTSIDE * len(new)
        )
        ordered[:, 1] = np.where(is_beyond, 0, np.maximum(ordered[:, 1], LEAST_SHIFT))
        n_numeric, n_categorical = new.numeric.shape[1], len(self._categories)
        shifts, noise = np.vstack(
            [ordered[:n_numeric], varied[:n_categorical], ordered[n_numeric:], varied[n_categorical:]]
        ).T
        return shifts, shifts > noise

    def restored(self, new: Features, column: int, shift: float) -> Features:
        """Return the new rows with one column distributed as it was in training. Numbers and dates keep their order."""
        new = new[np.arange(len(new))]
        own, usual, rng = new.column(column), self.rows.column(column), np.random.default_rng(0)
        if own.dtype.kind == "f":
            order = np.lexsort([rng.random(len(own)), np.nan_to_num(own, nan=-np.inf)])
            usual = usual[np.argsort(np.nan_to_num(usual, nan=-np.inf))]
            own[order] = usual[((np.arange(len(own)) + 0.5) * len(usual) / len(own)).astype(int)]
        else:
            changed = rng.permutation(len(own))[: round(shift * len(own))]
            own[changed] = rng.choice(usual, len(changed))
        return new

    def _ordered_shifts(self, values: Floats, margin: float) -> Floats:
        """Return, for each column of numbers or dates, its shift and the largest shift that chance would give."""
        found, columns = self._all.distances(values, margin), self._all.dominated
        if len(columns):
            others = self._others.distances(self._all.other_values(values), margin)
            is_plainer = others[:, 0] > np.maximum(others[:, 1], found[columns, 0])
            found[columns[is_plainer]] = others[is_plainer]
        return found

    @cached_property
    def _all(self) -> "Distributions":
        return Distributions(_ordered(self.rows))

    @cached_property
    def _others(self) -> "Distributions":
        return Distributions(self._all.other_values(_ordered(self.rows)))

    @cached_property
    def _categories(self) -> list[Counter[Any]]:
        return list(map(Counter, self.rows.categorical.T.tolist()))

    @cached_property
    def _words(self) -> list[Counter[Any]]:
        return [Counter(_words(texts)) for texts in self.rows.texts]


class Distributions:
    """Each column's empirical CDF at its quantiles. NaN is ignored, so no column may be all NaN."""

    def __init__(self, values: Floats) -> None:
        self._counts = np.count_nonzero(~np.isnan(values), axis=0)
        quantiles = np.take_along_axis(np.sort(values, axis=0), (CUTS[:, None] * (self._counts - 1)).astype(int), 0)
        highest = np.where(quantiles[-1] > -np.inf, quantiles[-1], 0)
        lowest = np.where(values > -np.inf, values, highest).min(axis=0)
        slack = 1e-4 * (highest - lowest) + 1e-12 * np.abs(highest)
        self._range, self._has_missing = (lowest - slack, highest + slack), quantiles[0] == -np.inf
        # Cuts lie on both sides of each quantile, so rounding cannot split equal values. The last counts missing ones.
        self._cuts = np.vstack([quantiles - slack - 1e-300, quantiles + slack, np.full(len(slack), -np.inf)])
        self._shares = _counts_below(values, self._cuts) / self._counts
        medians = quantiles[len(CUTS) // 2]
        n_others = np.count_nonzero((values < medians - slack) | (values > medians + slack), axis=0)
        (self.dominated,) = np.nonzero((n_others > 0) & (2 * n_others < len(values)))  # mostly one value, or missing
        self._commonest = (medians - slack)[self.dominated], (medians + slack)[self.dominated]

    def distances(self, values: Floats, margin: float) -> Floats:
        """Return each column's Kolmogorov-Smirnov distance, and the threshold at which it is significant."""
        counts = np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
        distances = np.abs(_counts_below(values, self._cuts) / counts - self._shares).max(axis=0)
        return np.column_stack([distances, margin * np.sqrt(1 / self._counts + 1 / counts)])

    def n_outside(self, values: Floats) -> Floats:
        """Count each column's values below the training range or above it, whichever are more.

        Missing values count as below the range, unless the training rows had some too.
        """
        (low, high), is_excused = self._range, (values == -np.inf) & self._has_missing
        return np.maximum(((values < low) & ~is_excused).sum(axis=0), (values > high).sum(axis=0))

    def other_values(self, values: Floats) -> Floats:
        """Return the `dominated` columns, with NaN in place of the commonest value."""
        (low, high), values = self._commonest, values[:, self.dominated]
        return np.where((values < low) | (values > high), values, np.nan)


class RowSample:
    """A uniform sample of rows from a stream of batches of unknown length."""

    def __init__(self, most: int) -> None:
        self._most, self._keys, self.seen = most, np.empty(0), 0
        self._parts: list[Features] = []

    def note(self, features: Features) -> None:
        self._parts.append(features)
        self.seen += len(features)
        if self.seen > self._most:
            rows = self.rows
            keys = np.append(self._keys, np.random.default_rng(self.seen).random(len(rows) - len(self._keys)))
            kept = np.argpartition(keys, self._most)[: self._most]
            self._parts, self._keys = [rows[kept]], keys[kept]

    @property
    def rows(self) -> Features:
        return Features.stacked(self._parts)


def _ordered(features: Features) -> Floats:
    values = np.column_stack([features.numeric, *features.dates]).astype(float)
    return np.where(np.isnan(values), -np.inf, values)


def _counts_below(values: Floats, cuts: Floats) -> Floats:
    blocks = row_blocks(len(values), cuts.size + 1)
    return np.sum([np.count_nonzero(values[block, None] <= cuts, axis=0) for block in blocks], axis=0)


def _words(texts: np.ndarray) -> list[str]:
    """Pick one word from each text, by a hash of the text, so that the order of the rows plays no part."""
    words = (text.casefold().split() or [""] for text in texts)
    return [each[zlib.crc32(ascii(each).encode()) % len(each)] for each in words]


def _variation(usual: Counter[Any], values: list[Any]) -> tuple[float, float]:
    """Return the total variation distance, and its expected value without drift, in units of √(1/n + 1/m)."""
    new, total = Counter(values), usual.total()
    # Bins are chosen from both samples' counts, which catches a value that has become common and avoids bias.
    pooled_counts = Counter({value: count + new.get(value, 0) for value, count in usual.items()})
    common = [value for value, count in pooled_counts.most_common(MOST_BINS) if count > 1]
    before, after = (np.array([counts[value] for value in common]) / counts.total() for counts in (usual, new))
    before, after = np.append(before, max(1 - before.sum(), 0)), np.append(after, 1 - after.sum())
    pooled = (before * total + after * len(values)) / (total + len(values))
    # The expected share of unseen values is the share of training rows whose value occurs once (Good-Turing).
    unseen = sum(count for value, count in new.items() if value not in usual) / len(values)
    excess = unseen - list(usual.values()).count(1) / total
    return max(np.abs(after - before).sum() / 2, excess), np.sqrt(pooled * (1 - pooled) / (2 * np.pi)).sum()
