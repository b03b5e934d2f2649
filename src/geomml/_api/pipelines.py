"""Present a saved learner, encoder or Pipeline as a `Model`, so that the command can use it on a file."""

from dataclasses import replace
from typing import Any

import numpy as np

from geomml._columns.encoder import Encoder
from geomml._core.arrays import Ints
from geomml._model.changes import added, forget_rows, removed
from geomml._model.model import Model
from geomml._model.recovery import recovered
from geomml._model.space import Space, Stage, Transformer, UnitLength
from geomml._model.training_data import TrainingData
from geomml._tables.features import Features
from geomml._tables.schemas import Schema


def model_of(saved: Any) -> Model:
    """Return an estimator's own model, or else one whose columns pass through all the steps before the last."""
    steps = _steps_of(saved)
    if len(steps) == 1 and (own := _own_model(steps[0])) is not None:
        return _checked(own)
    method, last = " + ".join(type(step).__name__ for step in steps), _own_model(steps[-1])
    if last is None or not last.members:
        schema, space = _map_of(steps)
        learner = steps[0] if len(steps) == 1 else None
        return Model(method, schema, space, importances=space.importances(learner, len(schema.feature_names)))
    schema, before = _map_of(steps[:-1])
    schema = replace(schema, task=last.schema.task, label_type=last.schema.label_type)
    # The predictor's rows and ranges are in the units of its own input, so they are worked back to the table's.
    features = last.rows.features and recovered(before, last.rows.features.numeric)
    features = features and replace(features, folds=None if before.shares is not None else last.rows.features.folds)  # type: ignore[union-attr]
    novelty = replace(last.predictor.novelty, ranges=None).with_ranges_of(features)
    predictor = replace(last.predictor, rows=replace(last.rows, features=features), novelty=novelty, situations=None)
    columns = replace(before, stages=[*before.stages, *_later(last).columns.stages], shares=None)
    return replace(last, method=method, schema=schema, columns=columns, fitted_predictor=predictor, importances=None)


def add_rows(saved: Any, new: TrainingData, replaces: bool) -> None:
    """Add rows that were read for `model_of(saved)` to what was saved."""
    *before, last = _steps_of(saved)
    if before:
        _forget(saved, model_of(saved).rows.ids.holding(new.ids.texts() if replaces else ()))
        features = Features.of_numbers(_map_of(before)[1](new.features))
        new = replace(new, features=features, schema=replace(last._model.schema, label_type=new.schema.label_type))
    last._change(lambda model: added(model, new, replaces=replaces))


def remove_rows(saved: Any, positions: Ints) -> None:
    """Have every step of what was saved forget the stored rows at these positions."""
    _forget(saved, positions)
    _steps_of(saved)[-1]._change(lambda model: removed(model, positions))


def _forget(saved: Any, positions: Ints) -> None:
    """Erase from the steps before the predictor whatever they hold of these rows."""
    before = _steps_of(saved)[:-1] if len(positions) else []
    for step in before:
        has_words = hasattr(step, "encoding") and (step.categories_ or step.encoding().schema.text)
        if _own_model(step) is not None or (has_words and step is not before[0]):
            raise ValueError(f"The Pipeline's {type(step).__name__} cannot forget rows. Fit it again without them.")
        if has_words:
            rows = model_of(saved).rows.values("remove")
            step._forget(rows[positions], rows[np.delete(np.arange(len(rows)), positions)])
    for step in before:
        forget_rows(step, len(_steps_of(saved)[-1]._model.rows))


def _steps_of(saved: Any) -> list[Any]:
    return [step for _, step in getattr(saved, "steps", [("", saved)]) if step not in (None, "passthrough")]


def _map_of(steps: list[Any]) -> tuple[Schema, Space]:
    """Return how these steps read a table, and what they make of it."""
    first, *others = steps
    if hasattr(first, "encoding"):
        schema, space = first.encoding().schema, Space(first.encoding().encoder, [], "euclidean")
    elif (own := _own_model(first)) is not None:
        schema, space = _checked(own).schema, own.space
    else:
        schema = Schema.of_numbers(first.n_features_in_, getattr(first, "feature_names_in_", None))
        space, others = Space(Encoder.of_numbers(np.full(first.n_features_in_, np.nan)), [], "euclidean"), steps
    return schema, replace(space, stages=[*space.stages, *(stage for step in others for stage in _stages_of(step))])


def _stages_of(step: Any) -> list[Stage]:
    if (own := _own_model(step)) is not None:
        return _later(own).space.stages
    if not hasattr(step, "get_metric"):
        return [Transformer(step)]
    return [step.get_metric().linear_map, *[UnitLength()] * bool(getattr(step, "normalize", False))]


def _later(model: Model) -> Model:
    """Return the model of a later step, with its own scaling of the numbers as a first stage."""
    encoder: Any = _checked(model).columns.encoder
    if not model.schema.is_plain or len(encoder.owners) > len(model.schema.numeric):
        raise ValueError("A later step of this Pipeline changes its columns as a table's. Use the model from Python.")
    first = [] if encoder.steps[0].fill is not None else [encoder.steps[0]]
    return replace(model, columns=replace(model.columns, stages=[*first, *model.columns.stages]))


def _own_model(step: Any) -> Model | None:
    return step if isinstance(step, Model) else vars(step).get("_model")


def _checked(model: Model) -> Model:
    if model.sparse_columns is not None:
        raise ValueError("This model was fitted on a wide sparse matrix, and not a table. Use it from Python.")
    return model
