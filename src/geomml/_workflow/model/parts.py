"""What the command's model is made of, and its answers for rows that have been read. It needs no scikit-learn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from geomml._core.arrays import BLOCK_CELLS, Floats, Ints, row_blocks
from geomml._core.matrices.linear_map import LinearMap
from geomml._kernels.interface import DISTANCES
from geomml._neighbors.predictor import Embedding, Predictor
from geomml._neighbors.rules.kernel import KernelRule
from geomml._storage.records import FromNewerRelease
from geomml._tables.columns.encode import Encoder
from geomml._tables.columns.schema import Schema
from geomml._tables.features import Features
from geomml._tables.options import REGRESSION
from geomml._workflow.decisions import REGRESSION_SCORES, TILTS, decided
from geomml._workflow.model.novelty import Familiar
from geomml._workflow.model.plain_vote import PlainPredictor


@dataclass(frozen=True, repr=False, eq=False)
class ModelParts:
    method: str
    classes: list[str]
    estimator: Any  # the fitted learner, or None
    schema: Schema
    encoder: Encoder
    embedding: Embedding  # from the encoder's matrix to the learned space
    distance: str
    k: int
    scoring: str
    training_rows: int
    predictor: Predictor | None = None
    ids: pl.Series | None = None  # of the predictor's rows
    originals: Features | None = None  # the same rows as they were read, where those are known

    def __post_init__(self) -> None:
        """A file can hold parts that do not fit together."""
        for name, known in ((self.distance, DISTANCES), (self.scoring, (*TILTS, *REGRESSION_SCORES))):
            if name not in known:
                raise FromNewerRelease(name)
        ranks, metric, widths = self.embedding.ranks, self.embedding.metric, {self.schema.width, self.encoder.width}
        if self.estimator is not None:
            widths.add(self.estimator.set_output(transform="default").n_features_in_)
        if isinstance(metric, LinearMap):
            widths.add(metric.n_inputs)
        if ranks is not None:
            widths |= {len(ranks.knots), len(ranks.values)}
        if len(widths) > 1:
            raise ValueError
        if self.predictor is not None:
            cases = self.predictor.cases
            by_row = (cases.places, cases.targets, cases.weights, self.row_ids, self.originals or cases.places)
            if len(set(map(len, by_row))) > 1 or cases.n_classes != len(self.classes):
                raise ValueError

    @property
    def is_regression(self) -> bool:
        return self.schema.task == REGRESSION

    @property
    def rule(self) -> str | None:
        if self.predictor is None:
            return None
        return "kernel" if isinstance(self.predictor.rule, KernelRule) else "vote"

    @property
    def stored(self) -> Predictor:
        if self.predictor is None:
            raise ValueError(
                "This model holds a metric but no rows to find neighbours among. "
                "Use transform, or make the model with `geomml fit` and without --metric-only."
            )
        return self.predictor

    @cached_property
    def row_ids(self) -> pl.Series:
        return pl.Series("row", np.arange(len(self.stored.cases.places)) + 1) if self.ids is None else self.ids

    @cached_property
    def familiar(self) -> Familiar:
        return Familiar(self.stored, self.originals)

    def mapped(self, features: Features) -> Floats:
        return map_features(features, self.encoder, self.embedding)

    def decided(self, queries: Floats) -> tuple[Ints, Floats]:
        """Each row's class, and the chance of that class."""
        predictor = self.stored
        if isinstance(predictor, PlainPredictor):
            return predictor.winners(queries)
        codes, confidence = np.empty(len(queries), np.intp), np.empty(len(queries))
        for block in row_blocks(len(queries), len(self.classes)):
            chances = predictor.chances(queries[block])
            codes[block] = decided(chances, self._shares, self.scoring)
            confidence[block] = chances[np.arange(len(chances)), codes[block]]
        return codes, confidence

    @cached_property
    def _shares(self) -> Floats:
        """An added class's few rows do not make it a rare one, for the score to favour."""
        shares, newcomers = (
            self.stored.cases.mean_outcome.copy(),
            list(getattr(self.stored.calibration, "newcomers", ())),
        )
        shares[newcomers] = np.maximum(shares[newcomers], np.median(np.delete(shares, newcomers)))
        return shares


def map_features(features: Features, encoder: Encoder, embedding: Embedding) -> Floats:
    if len(features) * encoder.width <= BLOCK_CELLS:
        return embedding(encoder(features))
    return np.concatenate([embedding(encoder(features[block])) for block in row_blocks(len(features), encoder.width)])
