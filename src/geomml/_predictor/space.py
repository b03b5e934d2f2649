"""The map from a table's rows to the space that distances are measured in."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from geomml._columns.encoder import Encoder
from geomml._columns.ranks import RankMap
from geomml._core.arrays import BLOCK_CELLS, Floats, row_blocks, unit_rows
from geomml._core.matrices.linear_map import DenseMap, LinearMap
from geomml._tables.features import Features
from geomml._trees.forest import Forest


class Stage(Protocol):
    """A map from one matrix to the next, such as a `RankMap` or a `LinearMap`."""

    def apply(self, X: Floats) -> Floats: ...


@dataclass(frozen=True)
class UnitLength:
    """Euclidean distance orders unit rows as the cosine does."""

    def apply(self, X: Floats) -> Floats:
        return unit_rows(X)


@dataclass(frozen=True)
class Transformer:
    """A fitted transformer from another library. A pickle can hold it, and a model file cannot."""

    estimator: Any

    def apply(self, X: Floats) -> Floats:
        return np.asarray(self.estimator.transform(X))

    def slopes_at(self, row: Floats, steps: Floats) -> Floats:
        """Inputs by outputs, from a step in each input."""
        moved = self.apply(np.vstack([row, row + np.diag(steps)]))
        return (moved[1:] - moved[0]) / steps[:, None]


@dataclass(frozen=True)
class Space:
    encoder: Encoder | None  # None for an array, whose columns are taken as they are
    stages: list[Stage]
    distance: str
    shares: Floats | None = None  # for a boosted metric: how much each of the encoded columns matters

    def __call__(self, features: Features, dtype: type = np.float64, *, cross_fitted: bool = False) -> Floats:
        """With `cross_fitted`, a row that trees were grown on is mapped by those that did not see it."""
        width = features.numeric.shape[1] if self.encoder is None else len(self.encoder.owners)
        width += sum(stage.n_contributions for stage in self.stages if isinstance(stage, Forest))
        if len(features) * width <= BLOCK_CELLS:
            return self.by_stage(features, cross_fitted)[-1].astype(dtype, copy=False)
        parts = (self.by_stage(features[block], cross_fitted)[-1] for block in row_blocks(len(features), width))
        return np.concatenate([part.astype(dtype, copy=False) for part in parts])

    def by_stage(self, features: Features, cross_fitted: bool = False) -> list[Floats]:
        """The encoded rows, and then the rows as each stage leaves them."""
        matrices = [np.array(features.numeric, np.float64) if self.encoder is None else self.encoder(features)]
        for stage in self.stages:
            apply = stage.cross_fitted if cross_fitted and isinstance(stage, Forest) else stage.apply
            matrices.append(apply(matrices[-1]))
        return matrices

    def by_column(self, amounts: Floats, n_columns: int) -> Floats:
        """Sum each row's amounts for the encoded columns into those for the table's."""
        if self.encoder is None:
            return amounts
        return np.array([self.encoder.by_feature(each, n_columns) for each in amounts])

    def parts(self, starts: list[Floats], ends: list[Floats], slopes: Floats) -> Floats:
        """Split slopes · (end − start) among the encoded columns, for pairs of rows that are given `by_stage`.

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

    def without(self, gone: Features, left: Features) -> Self:
        """The same map for the rows that are left, holding nothing that only those that are gone had."""
        stages = list(self.stages)
        for place, stage in enumerate(stages):
            before = replace(self, stages=self.stages[:place])
            if isinstance(stage, RankMap):
                stages[place] = stage.without(*(before(rows)[:, : rows.numeric.shape[1]] for rows in (gone, left)))
            elif isinstance(stage, Forest):
                stages[place] = stage.without(before(gone), before(left))
        return replace(self, encoder=self.encoder and self.encoder.without(gone, left), stages=stages)

    def reported(self, distances: Floats) -> Floats:
        """From distances between mapped rows to those that the user asked for."""
        return distances**2 / 2 if self.distance == "cosine" else distances

    def importances(self, learner: Any, n_features: int) -> Floats | None:
        """The trees' shares or else the learner's, if it has them, summed for each of the table's columns."""
        shares = getattr(learner, "feature_importances_", None) if self.shares is None else self.shares
        if shares is None or self.encoder is None:
            return self.shares
        if len(shares) > (width := len(self.encoder.owners)):
            # The trend's share goes to the columns that make it.
            slopes = (
                next(stage for stage in self.stages if isinstance(stage, DenseMap)).components[width:] ** 2 + 1e-300
            )
            shares = shares[:width] + shares[width:] @ (slopes / slopes.sum(axis=1, keepdims=True))
        return self.encoder.by_feature(shares, n_features)

    @property
    def searched_distance(self) -> str:
        """Between mapped rows, which under the cosine have unit length."""
        return self.distance.replace("cosine", "euclidean")
