"""A weighted mean of two rules that err differently: adjusted cases, and a rule under the linear metric."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.runtime.caching import cached_property
from geomml._predictor.rules.base import Rule
from geomml._predictor.store import Store
from geomml._predictor.targets.base import Calibration, Target


@dataclass(frozen=True)
class Blend(Rule):
    """A point's last `n_linear` coordinates are its place under the linear metric, which is all that `linear` sees."""

    adjusted: Rule
    linear: Rule
    linear_calibration: Calibration
    n_linear: int
    linear_share: float

    name = "blend"

    def scores(self, store: Store, queries: Floats) -> Floats:
        linear = self.linear.scores(self._view_of(store), np.ascontiguousarray(queries[:, -self.n_linear :]))
        linear = self.linear_calibration.of_scores(linear, store.mean_outcome)
        return blended(self.adjusted.scores(store, queries), linear, self.linear_share)

    def influence(self, store: Store, query: Floats) -> tuple[Ints, Floats]:
        near, weights = self.adjusted.influence(store, query)
        others, amounts = self.linear.influence(self._view_of(store), query[-self.n_linear :])
        points, places = np.unique(np.concatenate([near, others]), return_inverse=True)
        return points, sums_by(places, np.concatenate([weights * (1 - self.linear_share), amounts * self.linear_share]))

    def refitted(self, store: Store) -> Self:
        return replace(self, linear=self.linear.refitted(linear_view(store, self.n_linear)))

    def without_classes(self, codes: Ints, target: Target) -> Self:
        return replace(self, adjusted=self.adjusted.without_classes(codes, target))

    def quickest_order(self, queries: Floats) -> Ints:
        return self.linear.quickest_order(np.ascontiguousarray(queries[:, -self.n_linear :]))

    def _view_of(self, store: Store) -> Store:
        if (kept := self._last_view.get("pair")) is None or kept[0] is not store:
            kept = self._last_view["pair"] = store, linear_view(store, self.n_linear)
        return kept[1]

    @cached_property
    def _last_view(self) -> dict[str, tuple[Store, Store]]:
        return {}


def linear_view(store: Store, n_linear: int) -> Store:
    return replace(store, points=np.ascontiguousarray(store.points[:, -n_linear:]))


def blended(adjusted: Floats, linear: Floats, linear_share: float) -> Floats:
    return (1 - linear_share) * adjusted + linear_share * linear
