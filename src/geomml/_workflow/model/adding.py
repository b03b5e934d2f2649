"""More labelled rows for a model, under the metric that it has."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from geomml._core.arrays import Floats, sums_by
from geomml._neighbors.cases import Cases
from geomml._tables.features import Features
from geomml._tables.table import Table
from geomml._workflow.model.parts import ModelParts

Model = TypeVar("Model", bound=ModelParts)


def with_rows(model: Model, table: Table) -> Model:
    """`table` comes from `read_labelled`, so the model's classes keep their codes."""
    old, rows = model.stored, model.encoder(table.features)
    if table.targets is None:
        weights = _class_weights(old.cases, len(table.classes))[table.codes]
        predictor = old.added(rows, table.codes, weights, np.arange(len(model.classes)))
    else:
        predictor = old.added(rows, table.targets, np.ones(len(rows)))
    return replace(
        model,
        classes=table.classes,
        schema=replace(model.schema, label_type=table.schema.label_type),
        training_rows=model.training_rows + len(rows),
        predictor=predictor,
        ids=_joined_ids(model, table),
        originals=None if model.originals is None else Features.stacked([model.originals, table.features]),
    )


def _class_weights(cases: Cases, n_classes: int) -> Floats:
    """A stream's stored rows each stand for many. A new row weighs what they do, or it would never be heard."""
    totals, sizes = (sums_by(cases.targets, amounts, n_classes) for amounts in (cases.weights, None))
    return np.divide(totals, sizes, out=np.full(n_classes, cases.weights.mean()), where=sizes > 0)


def _joined_ids(model: ModelParts, table: Table) -> pl.Series:
    """Rows without identifiers are numbered on from the model's."""
    old, new = model.row_ids, table.ids
    if new.dtype.is_integer():
        last = max(model.training_rows, int(old.to_numpy().max()) if old.dtype.is_integer() else 0)
        new = new + last if old.dtype.is_integer() else "row " + (new + last).cast(pl.String)
    return pl.concat([old, new] if old.dtype == new.dtype else [old.cast(pl.String), new.cast(pl.String)])
