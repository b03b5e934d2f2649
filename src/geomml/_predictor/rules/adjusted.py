"""Adjusted cases: the trend, corrected by how far the nearest cases lay from their own trends.

A valuer does the same, who takes the prices of like houses and adjusts each for how it differs. Nothing is solved in
advance, so a new row counts at once.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._predictor.rules.base import Rule
from geomml._predictor.rules.vote import vote_scores
from geomml._predictor.store import Store
from geomml._predictor.targets.base import Target
from geomml._trees.losses import expected, losses, n_trends_for, residuals_and_curvatures

if TYPE_CHECKING:
    from geomml._predictor.rule_choice import LeftOut

# By the rows past which it holds. Among many rows the trend leaves little to far cases, and searching costs most.
CASES = {100_000: 8, 20_000: 16, 0: 48}
REACHES = (0.15, 0.5, 1.5)  # in typical distances to the tenth nearest case, or the last
DOUBTS = (0.02, 0.1, 0.5, 3.0)  # in the typical weight of a row's cases
TRUSTS = (0.03, 0.2, 0.5, 1.0, 1.7)
CAUTION = 0.5  # standard errors that are taken off a candidate's gain
MEAN_MODELS_ERROR = 0.95  # as a share of the one model's that a left-out row gets
NEWCOMERS_VOTE = 5


class _Near(NamedTuple):
    """Each query's nearest cases."""

    distances: Floats
    terms: Floats  # their residuals and their curvatures, times their masses: 2 by queries by cases by trends

    def sums(self, reach: float) -> Floats:
        return np.einsum("qc,sqct->sqt", np.exp(-self.distances / reach), self.terms)


@dataclass(frozen=True)
class AdjustedCases(Rule):
    """A point's first coordinates hold its trends. With w = exp(−distance / reach) over the nearest cases, each trend
    moves by trust · Σ w residual / (doubt + Σ w curvature): a damped Newton step on those cases' loss.
    """

    base: float
    unit: float  # trend = base + unit · coordinate
    n_cases: int
    reach: float = 1.0
    doubt: float = 1.0
    trust: float = TRUSTS[0]
    lost: tuple[int, ...] = ()  # among the classes that the trees know, those whose rows were all removed

    name = "adjusted"

    @classmethod
    def untuned(cls, base: float, unit: float, n_rows: int) -> Self:
        return cls(base, unit, next(count for least, count in CASES.items() if n_rows > least))

    def tuned(self, left_out: "LeftOut") -> tuple[Self, Floats]:
        """The rule whose steps lower the left-out rows' loss most, and its scores of those rows."""
        n_classes, weights, outcomes = left_out.target.n_classes, left_out.weights, left_out.outcomes
        near = [self._cases(fold.store, fold.queries) for fold in left_out.folds]
        trends = np.concatenate([self._trends(fold.queries, n_classes) for fold in left_out.folds])
        spacing = float(np.median(np.concatenate([cases.distances[:, :10].max(axis=1) for cases in near]))) or 1.0
        unit = 1 if n_classes else self.unit  # so that squares stay in range
        before, best = losses(trends / unit, outcomes / unit, n_classes), (-np.inf, self, trends)
        for reach in (spacing * each for each in REACHES):
            pulls, evidence = np.concatenate([cases.sums(reach) for cases in near], axis=1)
            for share, trust in product(DOUBTS, TRUSTS):
                doubt = share * (float(evidence.mean()) or 1.0)
                moved = trends + trust * pulls / (evidence + doubt)
                gains = weights * (before - losses(moved / unit, outcomes / unit, n_classes))
                # Of many candidates, a bold one may win by luck.
                if (gain := gains.sum() - CAUTION * np.linalg.norm(gains)) > best[0]:
                    best = gain, replace(self, reach=reach, doubt=doubt, trust=trust), moved
        return best[1], expected(best[2], n_classes)

    def scores(self, store: Store, queries: Floats) -> Floats:
        newcomers = list(store.target.newcomers)
        n_known, parts = self._n_known(store.target), []
        for block in row_blocks(len(queries), self.n_cases * n_trends_for(n_known), 1 << 20):
            pulls, evidence = self._cases(store, queries[block]).sums(self.reach)
            trends = self._trends(queries[block], n_known) + self.trust * pulls / (evidence + self.doubt)
            parts.append(expected(trends, n_known))
        if self.lost:
            chances = np.delete(np.concatenate(parts), self.lost, axis=1) + 1e-300
            parts = [chances / chances.sum(axis=1, keepdims=True)]
        if not newcomers:
            return np.concatenate(parts)
        # The trees know nothing of a class that was added, so its share of a vote comes first.
        scores = vote_scores(store, queries, [NEWCOMERS_VOTE])[0]
        known = np.delete(np.arange(scores.shape[1]), newcomers)
        scores[:, known] = np.concatenate(parts) * (1 - 0.99 * scores[:, newcomers].sum(axis=1, keepdims=True))
        return scores

    def influence(self, store: Store, query: Floats) -> tuple[Ints, Floats]:
        """The cases' shares of the correction. The trend is not among them."""
        (found,), (distances,) = store.search.nearest(query[None], min(self.n_cases, len(store.live)))
        weights = store.masses[found] * np.exp((distances[0] - distances) / self.reach)
        return found, weights / weights.sum()

    def without_classes(self, codes: Ints, target: Target) -> Self:
        is_lost = np.isin(np.delete(np.arange(target.n_classes), target.newcomers), codes)
        lost = np.delete(np.arange(self._n_known(target)), self.lost)[is_lost]
        return replace(self, lost=tuple(sorted([*self.lost, *lost.tolist()])))

    def error_ratio(self, fold: Store, store: Store) -> float:
        return MEAN_MODELS_ERROR

    def _n_known(self, target: Target) -> int:
        """How many classes the trees know."""
        return target.n_classes - len(target.newcomers) + len(self.lost)

    def _trends(self, points: Floats, n_classes: int) -> Floats:
        return self.base + self.unit * points[..., : n_trends_for(n_classes)].astype(np.float64)

    def _cases(self, store: Store, queries: Floats) -> _Near:
        found, distances = store.search.nearest(queries, min(self.n_cases, len(store.live)))
        outcomes = np.delete(store.outcomes_at(found.ravel()), store.target.newcomers, axis=1).reshape(*found.shape, -1)
        n_known = self._n_known(store.target)
        for position in self.lost:
            outcomes = np.insert(outcomes, position, 0, axis=2)
        trends = self._trends(store.live_points[found, : n_trends_for(n_known)], n_known)
        parts = residuals_and_curvatures(trends, outcomes, n_known)
        return _Near(distances, np.array(parts) * store.masses[found][:, :, None])
