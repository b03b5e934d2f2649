"""Class statistics: all that GMML needs to cover every pair of rows, in a form that merges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from geomml._core.arrays import Array, Floats, Ints, diagonal, like, scatter_into, take, to_host, zeros


@dataclass(frozen=True)
class Moments:
    """What a learner needs to know of the pairs. v is the difference of a pair's two rows."""

    similar: Array  # S, the mean of vvᵀ over similar pairs
    dissimilar: Array  # D, the same over dissimilar pairs
    covariance: Array  # of the rows, unbiased
    variance: Array  # of each column, biased, as in StandardScaler
    mean: Array
    n_rows: float  # the effective number, where rows have weights


@dataclass(frozen=True)
class ClassStatistics:
    """A weight, a mean and a centred scatter W_k for each class k.

    `scatters` takes one of two forms. With `factors` None, it maps k to W_k. Where the final class weights
    n_k are known beforehand, it holds just Σ n_k W_k and Σ (n − n_k) W_k, and `factors` has those
    coefficients.
    """

    origin: Array  # means are measured from here, so that a large offset costs no digits
    totals: Floats
    means: Array
    scatters: dict[int, Array]
    factors: Floats | None
    squared_weight: float
    whole_weights: bool

    @property
    def n_classes(self) -> int:
        """Of those with weight."""
        return int(np.count_nonzero(self.totals))

    def merged(self, other: "ClassStatistics") -> "ClassStatistics":
        """The statistics of both sets of rows. Neither input changes."""
        totals = self.totals + other.totals
        share = np.divide(other.totals, totals, out=np.zeros_like(totals), where=totals > 0)
        gaps = other.means + (other.origin - self.origin) - self.means
        scatters = summed(self.scatters, other.scatters)
        add_rows(scatters, gaps, np.arange(len(totals)), self.totals * share, self.factors)
        return replace(
            self,
            totals=totals,
            means=self.means + like(share, gaps)[:, None] * gaps,
            scatters=scatters,
            squared_weight=self.squared_weight + other.squared_weight,
            whole_weights=self.whole_weights and other.whole_weights,
        )

    def measured_from_mean(self) -> "ClassStatistics":
        """Return the same statistics with the mean of all rows as their origin."""
        with np.errstate(invalid="ignore"):  # An infinite value is reported later, with the name of its column.
            shift = like(self.totals / self.totals.sum(), self.means) @ self.means
            # Shifting by a rounding error would change the last digits each time that a model is loaded.
            if (
                np.abs(to_host(shift)) <= 1e-14 * np.abs(to_host(self.origin)) + 1e-9 * np.ptp(to_host(self.means), 0)
            ).all():
                return self
            origin = self.origin + shift
            return replace(self, origin=origin, means=self.means - (origin - self.origin))

    def renumbered(self, codes: Ints, n_classes: int) -> "ClassStatistics":
        """Per-class statistics with class k renamed `codes[k]`, among `n_classes`."""
        totals = np.zeros(n_classes)
        totals[codes] = self.totals
        scatters = {int(codes[k]): scatter for k, scatter in self.scatters.items()}
        return replace(self, totals=totals, means=scatter_into(self.means, codes, n_classes), scatters=scatters)

    def pair_counts(self) -> tuple[float, float]:
        """The total weight of similar and of dissimilar pairs."""
        # A whole-number weight stands for copies of the row, and copies pair with each other.
        self_pairs = self.totals.sum() if self.whole_weights else self.squared_weight
        within, between = pair_factors(self.totals) @ self.totals
        return float(within - self_pairs) / 2, float(between) / 2

    def moments(self) -> Moments:
        if self.factors is None:
            factors = pair_factors(self.totals)
            similar, dissimilar = (zeros((self.means.shape[1],) * 2, self.means) for _ in range(2))
            for k, scatter in self.scatters.items():
                similar += float(factors[0, k]) * scatter
                dissimilar += float(factors[1, k]) * scatter
        else:
            similar, dissimilar = self.scatters[0], self.scatters[1]
        total = float(self.totals.sum())
        mean = like(self.totals / total, self.means) @ self.means
        dissimilar = dissimilar + weighted_gram(self.means - mean, total * self.totals)
        return self.moments_of((similar, dissimilar), self.pair_counts(), mean)

    def moments_of(self, sums: Sequence[Array], counts: Sequence[float], mean: Array) -> Moments:
        """From Σ vvᵀ over the similar and the dissimilar pairs, and their weights. `mean` is measured from `origin`."""
        S, D, both, total = sums[0] / counts[0], sums[1] / counts[1], sums[0] + sums[1], float(self.totals.sum())
        n_rows = total if self.whole_weights else total**2 / self.squared_weight
        return Moments(S, D, both / (2 * sum(counts)), diagonal(both) / total**2, self.origin + mean, n_rows)


def weight_summary(weights: Floats | None, n_rows: int) -> tuple[float, bool]:
    """`squared_weight` and `whole_weights`."""
    if weights is None:
        return float(n_rows), True
    return float(weights @ weights), bool((weights == np.rint(weights)).all())


def pair_factors(totals: Floats) -> Floats:
    """How often each class's scatter counts in the similar sum (n_k) and the dissimilar one (n − n_k)."""
    others = totals.sum() - totals
    # Subtracting would lose the light classes when one class has nearly all the weight.
    heaviest = totals.argmax()
    others[heaviest] = totals[:heaviest].sum() + totals[heaviest + 1 :].sum()
    return np.stack([totals, others])


def weighted_gram(rows: Array, weights: Floats) -> Array:
    """Σ w rowᵀ row, as one symmetric product."""
    scaled = rows * like(np.sqrt(weights), rows)[:, None]
    return scaled.T @ scaled


def summed(first: dict[int, Array], second: dict[int, Array]) -> dict[int, Array]:
    """Scatters added key by key. Neither input changes."""
    return first | {key: first[key] + scatter if key in first else scatter for key, scatter in second.items()}


def add_rows(scatters: dict[int, Array], rows: Array, codes: Ints, weights: Floats, factors: Floats | None) -> None:
    """Add w rowᵀ row to the scatter of each row's class. Arrays in `scatters` are replaced, not changed."""
    live = np.flatnonzero(weights)
    if factors is None:
        parts = [(int(k), live[codes[live] == k], weights) for k in np.unique(codes[live])]
    else:
        parts = [(key, live, weights * factors[key, codes]) for key in (0, 1) if len(live)]
    for key, index, scale in parts:
        scatters[key] = scatters[key] + weighted_gram(take(rows, index), scale[index])
