"""The map from a table's rows to the space that distances are measured in."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from geomml._columns.encoder import Encoder
from geomml._core.arrays import BLOCK_CELLS, Floats, row_blocks, unit_rows
from geomml._core.matrices.linear_map import DenseMap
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
