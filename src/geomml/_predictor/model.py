"""A fitted model, as plain data. It takes finite rows on trust, and needs no scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.stats.distinct import distinct_rows, repeated_rows
from geomml._predictor.novelty import Novelty, is_noticeable, spacings_of, within_dates
from geomml._predictor.rules.base import Rule
from geomml._predictor.space import Space
from geomml._predictor.store import Store
from geomml._predictor.targets.base import Answers, Calibration, Target
from geomml._predictor.targets.intervals import Intervals
from geomml._predictor.targets.small_classes import capped_weights
from geomml._tables.features import Features
from geomml._tables.row_names import RowNames

NEAR_COPY = 0.1  # an added row repeats a stored one within this share of the median spacing
Reweigh = Callable[[Target, Floats], Floats]


def as_they_are(_: Target, weights: Floats) -> Floats:
    return weights


@dataclass(frozen=True)
class Model:
    """Queries are rows in the learned space."""

    space: Space
    store: Store
    rule: Rule
    calibration: Calibration
    novelty: Novelty

    def queries(self, features: Features) -> Floats:
        return self.space(self.store.recognised(features), cross_fitted=True)

    def answers(self, queries: Floats, scoring: str = "accuracy", *, with_chances: bool = False) -> Answers:
        return self.calibration.answers(self.rule, self.store, queries, scoring, with_chances)

    def chances(self, queries: Floats) -> Any:
        return self.answers(queries, with_chances=True).chances

    def intervals(self, queries: Floats, coverage: float) -> Floats:
        assert isinstance(self.calibration, Intervals)
        return self.calibration.bounds(self.rule, self.store, queries, coverage)

    def unlike(self, features: Features, queries: Floats) -> np.ndarray:
        """Whether each row is unlike all training rows."""
        unlike = self.novelty.unlike(self.store, features, queries)
        if features.dates and unlike.any():
            unlike &= self.novelty.unlike(self.store, features, self.queries(within_dates(features, self.store)))
        return unlike

    def novelty_scores(self, features: Features, queries: Floats) -> Floats:
        judged = self.queries(within_dates(features, self.store)) if features.dates else queries
        return self.novelty.scores(self.store, judged, self.unlike(features, queries))

    def nearest(self, queries: Floats | None, k: int) -> tuple[Ints, Floats]:
        """Row numbers and distances. With no queries, each training row's nearest others."""
        found, distances = self.store.nearest_rows(queries, k)
        return found, self.space.reported(distances)

    def added(
        self,
        features: Features,
        labels: np.ndarray,
        names: RowNames,
        *,
        codes: Ints | None = None,
        reweigh: Reweigh = as_they_are,
    ) -> Self:
        """A copy with more rows after the old ones, under the same metric and calibration.

        `codes` renumbers the known classes, and `reweigh` may change all their weights.
        """
        old, features = self.store, self.store.recognised(features)
        codes = np.arange(old.target.n_classes) if codes is None else codes
        target = old.target.extended(labels, codes)
        points = self.space(features, old.points.dtype.type, cross_fitted=True)
        first, point_of_row = distinct_rows(points) if self.rule.merges_equal_rows else [np.arange(len(points))] * 2
        points, copies = points[first], np.concatenate([old.copies, np.ones(len(features))])
        repeats = old.search.nearest(points, 1)[1][:, 0] <= NEAR_COPY * np.median(self.novelty.spacings)
        store = Store(
            np.concatenate([old.points, points]),
            np.concatenate([old.point_of_row, point_of_row + len(old.points)]),
            target,
            capped_weights(target.outcomes[0], reweigh(target, _extended_weights(old.weights, target)), copies),
            copies,
            old.distance,
            old.row_names.followed_by(names),
            None if old.originals is None else Features.stacked([old.originals, features]),
            np.concatenate([old.repeats, len(old.points) + np.flatnonzero(repeats | repeated_rows(points))]),
        ).recognising_as(old)
        novelty = self.novelty if self.novelty.ranges is None else self.novelty.with_ranges_of(features.numeric)
        if is_noticeable(len(old.points), len(store.points)):
            novelty = replace(novelty, spacings=np.sort(spacings_of(store, None)))
        return replace(self, store=store, rule=self.rule.refitted(store), novelty=novelty)


def _extended_weights(weights: Floats, target: Target) -> Floats:
    """A new row weighs what the rows of its class do on average, and one of a new class what any row does."""
    (known, new), size = np.split(target.outcomes[0], [len(weights)]), target.n_classes or 1
    totals, sizes = sums_by(known, weights, size), sums_by(known, weights > 0, size)
    by_class = np.divide(totals, sizes, out=np.full(size, totals.sum() / sizes.sum()), where=sizes > 0)
    return np.concatenate([weights, by_class[new]])
