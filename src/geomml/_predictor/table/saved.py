"""An estimator or a Pipeline saved from Python, as the command's model."""

from dataclasses import replace
from typing import Any

import numpy as np

from geomml._columns.encoder import Encoder
from geomml._columns.numbers import Numbers
from geomml._core.arrays import Floats, Ints
from geomml._files.options import CLASSES, REGRESSION
from geomml._files.values import tidy
from geomml._predictor.model import Model
from geomml._predictor.recovery import needed_rows
from geomml._predictor.space import Space, Stage, Transformer, UnitLength
from geomml._predictor.table.table_model import TableModel
from geomml._storage.records import ESTIMATOR_STATE
from geomml._tables.features import Features
from geomml._tables.given_labels import class_names
from geomml._tables.schemas import Schema
from geomml._tables.table import Table


class GivenNumbers(Numbers):
    """The columns of an estimator that has no `TableEncoder` before it, which cannot fill in a gap."""

    def transform(self, features: Features) -> Floats:
        if np.isnan(features.numeric).any():
            raise ValueError("The file has missing values, which an estimator saved from Python cannot fill in.")
        return super().transform(features)

    def export(self) -> dict[str, np.ndarray]:
        return super().export() | {"fill": np.full(len(self.mean), np.nan)}


def as_table_model(saved: Any) -> TableModel:
    if isinstance(saved, TableModel):
        return saved
    method = " + ".join(type(step).__name__ for step in _steps_of(saved))
    schema, encoder, steps = _columns_of(saved)
    space = Space(encoder, [stage for step in steps for stage in _stages_of(step)], "euclidean")
    estimator = steps[0] if len(steps) == 1 else None
    if estimator is not None and (own := _space_of(estimator)) is not None:
        space = replace(space, shares=own.shares)
    if not steps or (model := _model_of(steps[-1])) is None:
        return TableModel(method, [], estimator, schema, space, 0, "accuracy", 0)
    classes, label_type = class_names(getattr(steps[-1], "classes_", np.empty(0)))
    schema = replace(schema, task=CLASSES if classes else REGRESSION, label_type=label_type)
    # The predictor's ranges are those of its own input, which is not in the table's units.
    arrays, ranges = encoder.export(), model.novelty.ranges if estimator is not None else None
    if ranges is not None and encoder is not model.space.encoder:
        ranges = arrays["mean"] + ranges[:, : len(schema.numeric)] / np.where(arrays["unit"] > 0, arrays["unit"], 1)
    space = replace(space, distance=model.space.distance)
    model = replace(model, space=space, novelty=replace(model.novelty, ranges=ranges))
    if len(_steps_of(saved)) > 1:
        model = replace(model, store=replace(model.store, originals=None))  # they too are the predictor's own input
    if estimator is not None and _reading_of(estimator) is not None:
        # Its own importances are by X's columns, and its learner's by the encoder's, as the command's model has them.
        estimator = None if isinstance(estimator.metric_, str) else estimator.metric_
    scoring = "accuracy" if classes else "r2"
    return TableModel(method, classes, estimator, schema, model, steps[-1].n_neighbors_, scoring, len(model.store))


def add_rows(saved: Any, table: Table, replaces: bool) -> None:
    """Put rows that were read for `as_table_model(saved)` into what was saved."""
    if isinstance(saved, TableModel):
        saved._take_in(table, replaces)
        return
    _, encoder, (*before, predictor) = _columns_of(saved)
    features, superseded = table.features, predictor._model.store.row_names.replaced_by(table.names, replace=replaces)
    if encoder is not predictor._model.space.encoder:
        space = Space(encoder, [stage for step in before for stage in _stages_of(step)], "euclidean")
        features = Features.of_numbers(space(features))
    predictor._extend(features, table.schema.typed(table.labels, table.classes), table.names)
    if added := table.schema.added_among(predictor._model.store.originals):
        predictor._reading = replace(predictor._reading, added=added)
    remove_rows(saved, superseded)


def remove_rows(saved: Any, positions: Ints) -> None:
    """Have every step of what was saved forget the stored rows at these positions."""
    from geomml._learners.base.estimator import forget_stream

    if not len(positions):
        return
    *before, last = _steps_of(saved)
    if before:
        view = as_table_model(saved)
        left = np.delete(np.arange(len(view.model.store)), positions)
        # Only these steps hold values of single rows.
        for step in (step for step in before if _space_of(step) or _has_words(step)):
            if step is not before[0] or _space_of(step):
                raise ValueError(f"The Pipeline's {type(step).__name__} cannot forget rows. Fit it again without them.")
            step._forget(*(needed_rows(view.model, rows, "forgetting them") for rows in (positions, left)))
    last._forget(positions)
    for step in before:
        forget_stream(step)


def _has_words(step: Any) -> bool:
    return hasattr(step, "encoding") and bool(step.encoding().schema.categorical or step.encoding().schema.text)


def _steps_of(saved: Any) -> list[Any]:
    return [step for _, step in getattr(saved, "steps", [("", saved)]) if step not in (None, "passthrough")]


def _columns_of(saved: Any) -> tuple[Schema, Encoder, list[Any]]:
    """How the table's columns are read and encoded, and the steps that follow."""
    first, *others = _steps_of(saved)
    if any(not getattr(_reading_of(step), "is_plain", True) for step in others):
        raise ValueError("A later step of this Pipeline changes its columns as a table's. Use the model from Python.")
    if hasattr(first, "encoding"):
        return first.encoding().schema, first.encoding().encoder, others
    if isinstance(schema := _reading_of(first), Schema):
        return schema, _space_of(first).encoder, [first, *others]
    if schema is not None:
        raise ValueError(
            "This model was fitted on a wide sparse matrix, and not a table. In Python, use predict or kneighbors."
        )
    width, names = first.n_features_in_, getattr(first, "feature_names_in_", None)
    columns = [f"column {i + 1}" for i in range(width)] if names is None else [tidy(name) for name in names]
    encoder = Encoder.of_numbers(width, GivenNumbers)
    return Schema([*columns, ""], "", columns, {}, {}, has_header=names is not None), encoder, [first, *others]


def _stages_of(step: Any) -> list[Stage]:
    if (space := _space_of(step)) is not None:
        return space.stages
    if not hasattr(step, "get_metric"):
        return [Transformer(step)]
    return [step.get_metric().linear_map, *[UnitLength()] * bool(getattr(step, "normalize", False))]


def _reading_of(estimator: Any) -> Any:
    return vars(estimator).get(ESTIMATOR_STATE["reading"])


def _model_of(estimator: Any) -> Model | None:
    return vars(estimator).get(ESTIMATOR_STATE["predictor"])


def _space_of(estimator: Any) -> Any:
    """That of a predictor or a `BoostedGMML`, or None."""
    model = _model_of(estimator)
    return vars(estimator).get(ESTIMATOR_STATE["space"]) if model is None else model.space
