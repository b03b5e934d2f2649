"""The map from a table's rows to the space that distances are measured in."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, cast

import numpy as np

from geomml._columns.encoder import Encoder
from geomml._columns.numbers import Numbers
from geomml._columns.ranks import RankMap
from geomml._core.arrays import BLOCK_CELLS, Floats, row_blocks, unit_rows
from geomml._core.matrices.linear_map import DenseMap, LinearMap
from geomml._tables.features import Features
from geomml._trees.forest import Forest

# After a removal, means are rounded to this many rows' worth of influence, which hides any single row's value.
ROUNDING_ROWS = 4


class Stage(Protocol):
    """One step from a matrix to the next, such as a `RankMap` or a `LinearMap`."""

    def apply(self, X: Floats) -> Floats: ...


@dataclass(frozen=True)
class UnitLength:
    """Scales rows to length 1, after which Euclidean distance orders them as the cosine does."""

    def apply(self, X: Floats) -> Floats:
        return unit_rows(X)


@dataclass(frozen=True)
class Transformer:
    """A fitted transformer from another library. A pickle can hold it, and a model file cannot."""

    estimator: Any

    def apply(self, X: Floats) -> Floats:
        return np.asarray(self.estimator.transform(X))

    def slopes_at(self, row: Floats, steps: Floats) -> Floats:
        """Estimate the Jacobian, of shape (inputs, outputs), by taking one step in each input."""
        moved = self.apply(np.vstack([row, row + np.diag(steps)]))
        return (moved[1:] - moved[0]) / steps[:, None]


@dataclass(frozen=True)
class Space:
    """A map from rows to points: the `encoder`, and then the `stages` in order."""

    encoder: Encoder | None  # None for a member's own space, whose input is a matrix already
    stages: list[Stage]
    distance: str
    shares: Floats | None = None  # the importance of each encoded column, for a boosted metric

    def __call__(self, features: Features, dtype: type = np.float64) -> Floats:
        """Map rows to points. Stored rows carry their folds, and are mapped out-of-fold so their labels do not leak."""
        if len(features) <= 1 or len(features) * (width := self._width(features)) <= BLOCK_CELLS:
            return self.by_stage(features)[-1].astype(dtype, copy=False)
        points: Floats = np.empty(0)
        for block in row_blocks(len(features), width):
            part = self.by_stage(features[block])[-1]
            points = points if block.start else np.empty((len(features), part.shape[1]), dtype)
            points[block] = part
        return points

    def _width(self, features: Features) -> int:
        """Estimate how many numbers a row takes on its way through the stages."""
        width = features.numeric.shape[1] if self.encoder is None else len(self.encoder.owners)
        width = max([width, *(stage.n_outputs for stage in self.stages if isinstance(stage, DenseMap))])
        return width + sum(stage.n_contributions for stage in self.stages if isinstance(stage, Forest))

    def by_stage(self, features: Features) -> list[Floats]:
        """Return the encoded rows, followed by the output of each stage."""
        matrices = [np.asarray(features.numeric, np.float64) if self.encoder is None else self.encoder(features)]
        for stage in self.stages:
            last = matrices[-1]
            matrices.append(stage.apply(last, features.folds) if isinstance(stage, Forest) else stage.apply(last))
        return matrices

    def followed_by(self, other: "Space") -> "Space":
        return Space(self.encoder, [*self.stages, *other.stages], other.distance, other.shares)

    def by_column(self, amounts: Floats, n_columns: int) -> Floats:
        """Given each row's amounts for the encoded columns, return its totals for the table's columns."""
        assert self.encoder is not None
        return np.array([self.encoder.by_feature(each, n_columns) for each in amounts])

    def parts(self, starts: list[Floats], ends: list[Floats], slopes: Floats) -> Floats:
        """Split slopes · (end − start) among the encoded columns, for pairs of rows as `by_stage` gives them.

        This is the chain rule, with the slope of each column's ranks taken between the two rows.
        """
        steps = [end - start for start, end in zip(starts, ends, strict=True)]
        for stage, start, before, after in reversed(list(zip(self.stages, starts, steps, steps[1:], strict=False))):
            if isinstance(stage, LinearMap):
                slopes = stage.followed_by(slopes).components
            elif isinstance(stage, Forest):
                slopes = stage.pulled_back(slopes, before, after)
            elif isinstance(stage, Transformer):
                slopes = slopes @ stage.slopes_at(start.mean(axis=0), np.abs(before).mean(axis=0) + 1e-6).T
            else:
                slopes = slopes * np.divide(after, before, out=np.zeros(before.shape), where=before != 0)
        return steps[0] * slopes

    def without(self, removed: Features, remaining: Features, *, were_fitted: bool) -> Self:
        """Return the map without the categories, words and knots that only the removed rows had.

        If the map was fitted on any of them, its means and scales are rounded too, so they cannot be solved for.
        """
        assert self.encoder is not None
        encoder, stages = self.encoder.without(removed, remaining), list(self.stages)
        if were_fitted:
            encoder = Encoder([step.rounded(remaining, ROUNDING_ROWS / len(remaining)) for step in encoder.steps])
        if stages and isinstance(stages[0], RankMap):
            old, new = (cast(Numbers, each.steps[0]) for each in (self.encoder, encoder))
            ranks = stages[0].without(old.transform(removed), old.transform(remaining))
            # The knots move with the means and scales, so the ranks of the remaining values stay the same.
            knots = list(ranks.knots)
            for j in np.flatnonzero((old.unit > 0) & ((old.mean != new.mean) | (old.unit != new.unit))):
                knots[j] = (knots[j] / old.unit[j] + (old.mean[j] - new.mean[j])) * new.unit[j]
            stages[0] = replace(ranks, knots=knots)
        return replace(self, encoder=encoder, stages=stages)

    def reported(self, distances: Floats) -> Floats:
        """Convert distances between points into the distance that the user asked for."""
        return distances**2 / 2 if self.distance == "cosine" else distances

    def importances(self, learner: Any, n_features: int) -> Floats | None:
        """Return each table column's importance, from the trees or else the learner, or None if neither has any."""
        shares = getattr(learner, "feature_importances_", None) if self.shares is None else self.shares
        if shares is None or self.encoder is None:
            return self.shares
        if len(shares) > (width := len(self.encoder.owners)):
            # The learner had extra inputs, which are sums of the columns. Their shares go back to those columns.
            slopes = (
                next(stage for stage in self.stages if isinstance(stage, DenseMap)).components[width:] ** 2 + 1e-300
            )
            shares = shares[:width] + shares[width:] @ (slopes / slopes.sum(axis=1, keepdims=True))
        return self.encoder.by_feature(shares, n_features)

    @property
    def searched_distance(self) -> str:
        """The distance to search the points by. Under the cosine they have length 1, so Euclidean distance serves."""
        return self.distance.replace("cosine", "euclidean")
