"""From a rule's scores to predicted values, and to intervals that hold for large values as for small."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from geomml._core.arrays import Floats
from geomml._core.parameters import check_number
from geomml._predictor.targets.base import Answers, Calibration

if TYPE_CHECKING:
    from geomml._predictor.rules.base import Rule
    from geomml._predictor.store import Store

TRUST_IN_NARROWING = 0.6  # the rule's gain is in its mean error, and the largest errors shrink less
LEAST_SIZED_ROWS = 60  # with fewer, only the spread of the nearby values sizes an error
SPREAD_FLOOR, ERROR_FLOOR = 0.25, 0.002  # as shares of the mean spread and the mean error
QUANTILE, SOFTNESS = 0.85, 0.3  # that the size is fitted to, and how far its kink is rounded in the logarithm
KNOTS = (0.0, 0.2, 0.5, 0.8, 1.0)  # quantiles of the scores
SPREAD_PULL, LEVEL_PULL, BEND_PULL = 4.0, 0.5, 1.5
SIDE_ROWS = 100  # at which the two sides are half trusted to differ
CLEAR_DRIFT = 2  # standard errors


@dataclass(frozen=True)
class Intervals(Calibration):
    """Split conformal intervals, on errors that are divided by their expected size.

    That size is (spread + typical_spread)^power times a function of the score, where the spread is that of the nearby
    cases' values. The function's logarithm is piecewise linear in log(score − origin), so a power law is a line.
    """

    errors: Floats  # of the left-out rows, rising
    shares: Floats  # of those rows, and one more, with an error up to each
    typical_spread: float
    power: float = 1.0
    origin: float = 0.0
    knots: Floats = field(default_factory=lambda: np.ones(1))  # scores less the origin
    heights: Floats = field(default_factory=lambda: np.zeros(1))
    sides: Floats = field(default_factory=lambda: np.ones(2))  # factors of the size, below and above
    drift: Floats = field(default_factory=lambda: np.array([1.0, 0.0]))  # a prediction is score · first + second
    keeps_sign: bool = False  # whether nothing is below zero where no stored value is

    @classmethod
    def of(cls, scores: Floats, values: Floats, spreads: Floats, weights: Floats, are_latest: bool = False) -> Self:
        """From left-out rows. If they are the latest, the way in which they differ is carried over to new rows."""
        drift = _drift(scores, values, weights) if are_latest else np.array([1.0, 0.0])
        typical = float(spreads.mean()) or 1.0 if len(spreads) else 1.0
        fitted = cls(np.empty(0), np.empty(0), typical, drift=drift, keeps_sign=True)
        errors = values - fitted._predictions(scores, bool(values.min(initial=0) >= 0))
        # Rows that are got exactly right, as a count's zeros often are, would use up the coverage of the others.
        is_off = np.abs(errors) > ERROR_FLOOR * np.abs(errors).sum() / max(len(errors), 1)
        if np.count_nonzero(is_off) >= LEAST_SIZED_ROWS and np.ptp(scores[is_off]):
            fitted = fitted._sized(scores[is_off], errors[is_off], spreads[is_off], weights[is_off])
            weights = weights * is_off
        sizes = fitted._sizes(scores, spreads)
        relative = np.maximum(-errors / sizes[:, 0], errors / sizes[:, 1])
        order = np.argsort(relative)
        shares = np.cumsum(weights[order]) / (weights.sum() * (1 + 1 / max(len(order), 1)))
        return replace(fitted, errors=relative[order], shares=shares)

    @property
    def highest_coverage(self) -> float:
        return float(self.shares.max(initial=0))

    def answers(self, rule: "Rule", store: "Store", queries: Floats, scoring: str, with_chances: bool) -> Answers:
        return Answers(self._predictions(rule.scores(store, queries)[:, 0], store.has_no_negatives))

    def for_all_rows(self, rule: "Rule", fold: "Store", store: "Store") -> Self:
        ratio = float(np.clip(rule.error_ratio(fold, store), 0.7, 1))
        return replace(self, errors=self.errors * ratio**TRUST_IN_NARROWING)

    def bounds(self, rule: "Rule", store: "Store", queries: Floats, coverage: float) -> Floats:
        """Each query's lower and upper bound."""
        if check_number("coverage", coverage, 0, 1, strict=True) > self.highest_coverage + 1e-12:
            raise ValueError(
                f"Too few rows could be left out to vouch for a coverage of {coverage:g}. "
                f"Ask for at most {int(1000 * self.highest_coverage) / 1000:g}, or fit on more rows."
            )
        error = self.errors[min(int(np.searchsorted(self.shares, coverage - 1e-12)), len(self.errors) - 1)]
        scores = rule.scores(store, queries)[:, 0]
        reaches = error * self._sizes(scores, store.spreads(queries)) * [-1, 1]
        bounds = self._predictions(scores, store.has_no_negatives)[:, None] + reaches
        return np.maximum(bounds, 0) if self.keeps_sign and store.has_no_negatives else bounds

    def _predictions(self, scores: Floats, has_no_negatives: bool) -> Floats:
        predictions = scores * self.drift[0] + self.drift[1]
        return np.maximum(predictions, 0) if self.keeps_sign and has_no_negatives else predictions

    def _sizes(self, scores: Floats, spreads: Floats) -> Floats:
        """Below and above."""
        levels = np.interp(np.log(np.maximum(scores - self.origin, self.knots[0])), np.log(self.knots), self.heights)
        sizes = self.typical_spread * (1 + spreads / self.typical_spread) ** self.power * np.exp(levels)
        return sizes[:, None] * self.sides

    def _sized(self, scores: Floats, errors: Floats, spreads: Floats, weights: Floats) -> Self:
        """With the size fitted to a high quantile of these errors."""
        low, typical = float(scores.min()), SPREAD_FLOOR * self.typical_spread
        origin = low - (float(np.median(scores[scores > low])) - low) / 10
        places = np.log(np.maximum(scores - origin, 1e-300))
        knots = np.unique(np.quantile(places, KNOTS))
        centre, unit = places.mean(), places.std() or 1

        def terms_at(places: Floats) -> Floats:
            bends = np.maximum(places[:, None] - knots[1:-1], 0)
            return np.column_stack([np.ones(len(places)), (places - centre) / unit, bends / unit])

        terms = np.column_stack([np.log1p(spreads / typical), terms_at(places)])
        pulls = np.array([SPREAD_PULL, 1e-6, LEVEL_PULL, *[BEND_PULL] * len(knots[1:-1])])
        slopes = _quantile_fit(terms, np.log(np.abs(errors) / typical), weights / weights.mean(), pulls)
        sized = replace(self, typical_spread=typical, power=float(slopes[0]), origin=origin, knots=np.exp(knots))
        sized = replace(sized, heights=terms_at(knots) @ slopes[1:])
        below, above = np.quantile(errors / sized._sizes(scores, spreads)[:, 0], [0.05, 0.95]) * [-1, 1]
        lean = np.clip((above - below) / (above + below or 1), -0.7, 0.7) * len(errors) / (len(errors) + SIDE_ROWS)
        return replace(sized, sides=np.array([1 - lean, 1 + lean]))


def _quantile_fit(terms: Floats, values: Floats, weights: Floats, pulls: Floats) -> Floats:
    """Quantile regression under a ridge, which draws the first slope to ½. The second term is the constant."""
    start = np.zeros(len(pulls))
    start[:2] = 0.5, np.quantile(values - 0.5 * terms[:, 0], QUANTILE)
    # The rounded loss never curves more than this, so no step can overshoot.
    inverse, slopes = np.linalg.inv((terms.T * weights) @ terms / (4 * SOFTNESS) + np.diag(pulls)), start
    for _ in range(40):
        is_above = (1 + np.tanh((values - terms @ slopes) / (2 * SOFTNESS))) / 2
        slopes = slopes + inverse @ ((weights * (is_above - 1 + QUANTILE)) @ terms - pulls * (slopes - start))
    return slopes


def _drift(scores: Floats, values: Floats, weights: Floats) -> Floats:
    """A factor for positive values and a shift for others, if the scores are clearly off."""
    weights, unit = weights / weights.sum(), np.abs(values - scores).max() or 1
    shift = float(weights @ (values - scores))
    if abs(shift) / unit <= CLEAR_DRIFT * np.linalg.norm(weights * (values - scores - shift) / unit):
        return np.array([1.0, 0.0])
    is_positive = values.min() >= 0 and weights @ scores > abs(shift)
    return np.array([1 + shift / (weights @ scores), 0] if is_positive else [1, shift])
