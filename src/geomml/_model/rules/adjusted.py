"""The adjusted cases rule: the trees' raw prediction, corrected by the residuals of the nearest cases.

It works like a valuer who takes the prices of similar houses and adjusts each for how it differs. Nothing is solved in
advance, so an added row affects predictions at once.

Weights from kriging did no better than these, and cost a solve for each row.
"""

from dataclasses import dataclass

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._model.rules.trend import TrendRule
from geomml._model.rules.vote import vote_scores
from geomml._model.store import Queries, Store
from geomml._trees.losses import residuals_and_curvatures

# A new row gets the mean of all folds' trees, whose error is about this share of one fold's.
MEAN_MODELS_ERROR = 0.95
NEWCOMERS_VOTE = 5


@dataclass(frozen=True)
class AdjustedCases(TrendRule):
    """Moves the trees' trends by the residuals of the nearest cases.

    With w = exp(−distance / bandwidth) over the nearest cases, each trend moves by
    step_size · Σ w residual / (ridge + Σ w curvature). That is a damped Newton step on those cases' loss.
    """

    n_cases: int
    bandwidth: float = 1.0
    ridge: float = 1.0
    step_size: float = 0.0

    name = "adjusted"
    uses_cases = True

    def scores(self, queries: Queries) -> Floats:
        target, (residuals, curvatures) = queries.rows.target, self.weighted_sums(queries, self.bandwidth)
        trends = self.trends(queries.points, target) + self.step_size * residuals / (curvatures + self.ridge)
        scores = self._expected(trends, target)
        if not (newcomers := list(target.newcomers)):
            return scores
        # The trees know nothing of an added class. It gets its share of a vote, and the others split the rest.
        votes = vote_scores(queries, [NEWCOMERS_VOTE])[0]
        known = np.delete(np.arange(votes.shape[1]), newcomers)
        votes[:, known] = scores * (1 - 0.99 * votes[:, newcomers].sum(axis=1, keepdims=True))
        return votes

    def weighted_sums(self, queries: Queries, bandwidth: float) -> Floats:
        """Return Σ w residual and Σ w curvature over each query's cases, in shape (2, queries, trends)."""
        (found, distances), rows = queries.nearest(self.n_cases), queries.rows
        # With many queries, it is cheaper to compute every stored point's terms once than those of each case found.
        is_many = found.size > len(rows.live)
        points = np.arange(len(rows.live)) if is_many else found.ravel()
        outcomes = np.delete(rows.outcomes_at(points), rows.target.newcomers, axis=1)
        for position in self.lost:
            outcomes = np.insert(outcomes, position, 0, axis=1)
        trends = self.trends(queries.store.live_points[points, : outcomes.shape[1]], rows.target)
        terms = np.hstack(residuals_and_curvatures(trends, outcomes, self._n_known(rows.target)))
        terms *= rows.masses[points, None]
        terms = terms.take(found, axis=0) if is_many else terms.reshape(*found.shape, -1)
        return (np.exp(distances / -bandwidth)[:, None] @ terms).reshape(len(found), 2, -1).swapaxes(0, 1)

    def influence(self, queries: Queries, row: int) -> tuple[Ints, Floats]:
        """Return the nearest cases and their shares of the correction. The trees' own prediction is not attributed."""
        found, distances = (each[row] for each in queries.nearest(self.n_cases))
        weights = queries.rows.masses[found] * np.exp((distances[0] - distances) / self.bandwidth)
        return found, weights / weights.sum()

    def error_ratio(self, fold: Store, store: Store) -> float:
        return MEAN_MODELS_ERROR
