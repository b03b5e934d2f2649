"""Turn a rule's scores into regression predictions, and into intervals whose width adapts to each row."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from geomml._core.arrays import Floats
from geomml._core.parameters import check_number
from geomml._model.store import Queries
from geomml._model.targets.scoring import Answers
from geomml._model.validation.calibration import Calibration

NARROWING_POWER = 0.6  # More rows shrink the largest errors less than the mean error, by about this power.
LEAST_SIZED_ROWS = 60  # With fewer validation rows, an error's expected size depends only on the nearby spread.
SPREAD_FLOOR, ERROR_FLOOR = 0.25, 0.002  # These are shares of the mean spread and of the mean error.
QUANTILE, SOFTNESS = 0.85, 0.3  # The error size is fitted to this quantile, by a pinball loss smoothed this much.
KNOTS = (0.0, 0.2, 0.5, 0.8, 1.0)  # The error size's piecewise linear function has knots at these score quantiles.
SPREAD_RIDGE, LEVEL_RIDGE, BEND_RIDGE = 4.0, 0.5, 1.5
SIDE_ROWS = 100  # With this many rows, the measured asymmetry of the errors is shrunk by half.


@dataclass(frozen=True)
class Intervals(Calibration):
    """Split conformal intervals, on errors that are divided by their expected size.

    That size is (spread + typical_spread)^power times a function of the score, where the spread is the standard
    deviation of the nearby cases' values. The function's logarithm is piecewise linear in log(score − origin), so it
    can follow a power law exactly.
    """

    errors: Floats  # the validation rows' errors over their expected sizes, sorted
    shares: Floats  # the coverage of an interval that extends to each of those errors
    typical_spread: float
    power: float = 1.0
    origin: float = 0.0
    knots: Floats = field(default_factory=lambda: np.ones(1))  # scores less the origin
    heights: Floats = field(default_factory=lambda: np.zeros(1))
    sides: Floats = field(default_factory=lambda: np.ones(2))  # factors of the size, for the lower and the upper bound
    # An older model multiplies its scores by the first of these, and adds the second.
    drift: Floats = field(default_factory=lambda: np.array([1.0, 0.0]))
    keeps_sign: bool = False  # whether results are kept from going negative when no stored value is

    @classmethod
    def of(cls, scores: Floats, values: Floats, spreads: Floats, weights: Floats, widening: Floats | float = 1) -> Self:
        """Fit to out-of-fold scores. Each error is first divided by its `widening`, which `margins` leaves out."""
        typical = float(spreads.mean()) or 1.0 if len(spreads) else 1.0
        fitted = cls(np.empty(0), np.empty(0), typical, keeps_sign=True)
        errors = (values - fitted._predictions(scores, bool(values.min(initial=0) >= 0))) / widening
        # Exact predictions, common for zero counts, are excluded, or the other rows would be covered too rarely.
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

    def answers(self, scores: Floats, queries: Queries, scoring: str) -> Answers:
        return Answers(self._predictions(scores[:, 0], queries.rows.has_no_negatives))

    def narrowed(self, error_ratio: float) -> Self:
        """Narrow the intervals for the final model, which has more rows and so `error_ratio` times a fold's error."""
        return replace(self, errors=self.errors * float(np.clip(error_ratio, 0.7, 1)) ** NARROWING_POWER)

    def margins(self, scores: Floats, spreads: Floats, coverage: float) -> Floats:
        """Return what is added to each prediction for its lower and its upper bound."""
        if check_number("coverage", coverage, 0, 1, strict=True) > self.highest_coverage + 1e-12:
            raise ValueError(
                f"There are too few validation rows for a coverage of {coverage:g}. "
                f"Ask for at most {int(1000 * self.highest_coverage) / 1000:g}, or fit on more rows."
            )
        error = self.errors[min(int(np.searchsorted(self.shares, coverage - 1e-12)), len(self.errors) - 1)]
        return error * self._sizes(scores[:, 0], spreads) * [-1, 1]

    def _predictions(self, scores: Floats, has_no_negatives: bool) -> Floats:
        predictions = scores * self.drift[0] + self.drift[1]
        return np.maximum(predictions, 0) if self.keeps_sign and has_no_negatives else predictions

    def _sizes(self, scores: Floats, spreads: Floats) -> Floats:
        """Return the expected size of each row's error, below and above its prediction."""
        levels = np.interp(np.log(np.maximum(scores - self.origin, self.knots[0])), np.log(self.knots), self.heights)
        sizes = self.typical_spread * (1 + spreads / self.typical_spread) ** self.power * np.exp(levels)
        return sizes[:, None] * self.sides

    def _sized(self, scores: Floats, errors: Floats, spreads: Floats, weights: Floats) -> Self:
        """Return a copy whose expected size is fitted to a high quantile of these errors."""
        low, typical = float(scores.min()), SPREAD_FLOOR * self.typical_spread
        origin = low - (float(np.median(scores[scores > low])) - low) / 10
        places = np.log(np.maximum(scores - origin, 1e-300))
        knots = np.unique(np.quantile(places, KNOTS))
        centre, unit = places.mean(), places.std() or 1

        def terms_at(places: Floats) -> Floats:
            bends = np.maximum(places[:, None] - knots[1:-1], 0)
            return np.column_stack([np.ones(len(places)), (places - centre) / unit, bends / unit])

        terms = np.column_stack([np.log1p(spreads / typical), terms_at(places)])
        ridges = np.array([SPREAD_RIDGE, 1e-6, LEVEL_RIDGE, *[BEND_RIDGE] * len(knots[1:-1])])
        slopes = _quantile_fit(terms, np.log(np.abs(errors) / typical), weights / weights.mean(), ridges)
        sized = replace(self, typical_spread=typical, power=float(slopes[0]), origin=origin, knots=np.exp(knots))
        sized = replace(sized, heights=terms_at(knots) @ slopes[1:])
        below, above = np.quantile(errors / sized._sizes(scores, spreads)[:, 0], [0.05, 0.95]) * [-1, 1]
        lean = np.clip((above - below) / (above + below or 1), -0.7, 0.7) * len(errors) / (len(errors) + SIDE_ROWS)
        return replace(sized, sides=np.array([1 - lean, 1 + lean]))


def _quantile_fit(terms: Floats, values: Floats, weights: Floats, ridges: Floats) -> Floats:
    """Fit a smoothed quantile regression. The first coefficient is shrunk towards ½, and the second is the constant."""
    from scipy.optimize import minimize

    prior = np.zeros(len(ridges))
    prior[:2] = 0.5, np.quantile(values - 0.5 * terms[:, 0], QUANTILE)
    # In these coordinates the loss curves about equally in all directions, so the optimiser needs few steps.
    basis = np.linalg.inv(np.linalg.cholesky((terms.T * weights) @ terms + np.diag(ridges))).T

    def loss_and_gradient(at: Floats) -> tuple[Floats, Floats]:
        residuals = values - terms @ (prior + (change := basis @ at))
        losses = SOFTNESS * np.logaddexp(0, residuals / SOFTNESS) - (1 - QUANTILE) * residuals
        slopes = (1 + np.tanh(residuals / (2 * SOFTNESS))) / 2 - (1 - QUANTILE)
        return weights @ losses + ridges @ change**2 / 2, (ridges * change - (weights * slopes) @ terms) @ basis

    return prior + basis @ minimize(loss_and_gradient, 0 * prior, jac=True, method="L-BFGS-B").x
