"""Give new rows their labels, to add them to a model or to score it on them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from geomml._core.runtime.notices import warn
from geomml._files.options import ReadOptions
from geomml._learners.base.checks import checked_labels, checked_values, flattened_column
from geomml._model.model import Model
from geomml._model.targets.classes import ClassTarget
from geomml._model.targets.values import ValueTarget
from geomml._model.training_data import TrainingData
from geomml._tables.classes import Classes
from geomml._tables.features import Features
from geomml._tables.row_ids import RowIds
from geomml._tables.schemas import Schema


def with_given_labels(features: Features, schema: Schema, ids: RowIds, y: Any, model: Model) -> TrainingData:
    if not model.has_label and y is not None:
        raise ValueError("This model has no label, so it takes no y.")
    if not len(model.classes):
        values = checked_values(flattened_column(y), len(features)) if model.has_label else np.zeros(len(features))
        return TrainingData(features, schema, ValueTarget(values), model.classes, ids)
    labels, codes = checked_labels(flattened_column(y), len(features))
    classes, code_of_label = model.classes.extended(labels, schema)
    schema = replace(schema, label_type=classes.label_type)
    return TrainingData(features, schema, ClassTarget(code_of_label[codes], len(classes)), classes, ids)


def labelled_from_column(
    X: Any,
    model: Model,
    options: ReadOptions,
    *,
    keeps_new: bool,
    tell: Callable[[list[str]], None] = lambda texts: warn(*texts),
) -> TrainingData:
    """Read a file or a table that holds its own labels."""
    from geomml._tables.new_rows import read_new_labelled

    table = read_new_labelled(X, None, model.schema, model.classes.names, options, keeps_new=keeps_new)
    tell(table.notices)
    data, known = TrainingData.of_table(table), model.classes.labels
    if len(data.classes) and table.schema.label_type == model.schema.label_type:
        # The known classes stay as they were given, even those, such as dates, that a file can hold only as text.
        new = data.classes.labels[len(known) :]
        return replace(data, classes=Classes(np.concatenate([known, new]) if len(new) else known, table.classes))
    return data
