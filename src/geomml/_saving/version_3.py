"""Read format version 3, in which the command and the estimators had different models.

Records whose form has changed are first read as plain namespaces, and then put together as a `Model`.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from geomml._columns.encoder import Encoder
from geomml._columns.ranks import RankMap
from geomml._core.arrays import Floats, Ints
from geomml._core.matrices.linear_map import DenseMap
from geomml._files.options import CLASSES, REGRESSION, UNLABELLED
from geomml._model.member import Member
from geomml._model.model import Model, Predictor
from geomml._model.novelty import Novelty
from geomml._model.recovery import recovered
from geomml._model.rows import StoredRows
from geomml._model.rules.adjusted import AdjustedCases
from geomml._model.rules.vote import PlainVote
from geomml._model.space import Space
from geomml._model.store import Store
from geomml._model.validation.calibration import VoteShares
from geomml._storage.records import class_at
from geomml._tables.classes import Classes
from geomml._tables.features import Features
from geomml._tables.row_ids import IDENTIFIERS, POSITIONS, RowIds
from geomml._tables.schemas import Schema
from geomml._trees.forest import Forest


@dataclass(frozen=True)
class _HashingForest(Forest):
    """It knew each training row's fold by a hash of the row."""

    keys: Ints
    folds: Ints

    def folds_of(self, X: Floats) -> Ints:
        bits = (np.clip(X, -1e38, 1e38).astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)
        bits += np.arange(1, X.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)  # SplitMix64
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
        by_key = dict(zip(self.keys.tolist(), self.folds.tolist(), strict=True))
        keys = (bits ^ bits >> np.uint64(31)).sum(axis=1)
        return np.array([by_key.get(key, -1) for key in keys.view(np.int64).tolist()], np.int8)


def row_ids(ids: np.ndarray, index: np.ndarray | None = None, last_number: int = 0) -> RowIds:
    return RowIds(ids, IDENTIFIERS if ids.dtype.hasobject else POSITIONS, last_number + 1, index, counts_from_one=True)


def table_model(
    method: str, classes: list[str], estimator: Any, schema: Schema, fitted: Any, k: int, **rest: Any
) -> Any:
    """The command's model becomes the estimator for its task."""
    labels = Classes(schema.typed_labels(classes), classes)
    model = _model(Model(method, schema, fitted, labels, None, rest["scoring"], k), fitted, estimator)
    model = replace(model, training_rows=rest["training_rows"])
    if rest.get("importances_of_metric"):
        model = replace(model, importances=model.space.importances(estimator, len(schema.feature_names)))
    parameters: dict[str, Any] = {"metric_only": not model.members, "id": schema.identifier, "time": schema.time}
    parameters["ignore"] = [name for name, reason in schema.set_aside.items() if reason == "ignored"] or None
    parameters["group"] = next((name for name, reason in schema.set_aside.items() if reason == "group"), None)
    parameters |= {
        name: [*(getattr(schema, name) or ())] or None for name in ("categorical", "dates", "text", "missing")
    }
    if model.has_label:
        parameters |= {"scoring": model.scoring, "n_components": getattr(estimator, "n_components", None)}
        parameters |= (
            {"rule": "plain", "n_neighbors": k}
            if model.members and isinstance(model.members[0].rule, PlainVote)
            else {}
        )
    tag = {CLASSES: "MetricClassifier", REGRESSION: "MetricRegressor", UNLABELLED: "MetricNeighbors"}[schema.task]
    result, names = class_at(tag)(method, **parameters), schema.input_names
    vars(result).update(_model=model, n_features_in_=len(names))
    vars(result).update({"feature_names_in_": np.array(names, object)} if schema.has_header else {})
    vars(result).update({"metric_": model.metric_name if estimator is None else estimator} if model.has_label else {})
    return result


def upgraded_state(estimator: Any, state: dict[str, Any]) -> dict[str, Any]:
    """Join a predictor's or a BoostedGMML's separate parts into its `Model`."""
    if (fitted := state.get("predictor") or state.get("space")) is None:
        return state
    own, reading = vars(estimator), state.get("reading")
    schema = getattr(reading, "schema", reading) or Schema.of_numbers(
        estimator.n_features_in_, own.get("feature_names_in_")
    )
    classes = Classes.of(own.pop("classes_", None))
    metric = own.get("metric", "boosted-gmml")
    shares = own.pop("feature_importances_", None)
    task, scoring = (CLASSES, "accuracy") if len(classes) else (REGRESSION, "r2")
    schema = replace(schema, task=task, label_type=classes.label_type)
    sparse_columns = None if isinstance(reading, Schema) else reading
    method = metric if isinstance(metric, str) else type(metric).__name__
    size = own.pop("n_neighbors_", 0)
    own.pop("rule_", None)
    outline = Model(method, schema, fitted, classes, None, scoring, size, sparse_columns=sparse_columns)
    model = _model(outline, fitted, own.get("metric_"), own.get("class_weight"))
    # An array's stored importances are kept, since earlier releases computed them in other ways.
    if shares is not None and not isinstance(reading, Schema):
        model = replace(model, importances=shares)
    return {"model": model}


def _model(outline: Model, fitted: Any, learner: Any, class_weight: Any = None) -> Model:
    """Fill in the outline's columns and predictor, from an old model or from a space alone."""
    space, schema = getattr(fitted, "space", fitted), outline.schema
    if has_no_encoder := space.encoder is None:
        space = replace(space, encoder=Encoder.of_numbers(np.full(len(schema.numeric), np.nan)))
    forest = next((stage for stage in space.stages if isinstance(stage, _HashingForest)), None)
    plain = forest and Forest(*(getattr(forest, each.name) for each in fields(Forest)))
    space = replace(space, stages=[plain if stage is forest else stage for stage in space.stages])
    shares = space.importances(learner, len(schema.feature_names))
    if isinstance(fitted, Space):
        return replace(outline, columns=space, importances=shares)
    old, n_shared = fitted.store, int(bool(space.stages) and isinstance(space.stages[0], RankMap))
    features = old.originals or recovered(space, old.points[old.point_of_row])
    if features is not None and has_no_encoder:
        space = replace(space, encoder=Encoder.of_numbers(np.nan_to_num(features.numeric).mean(axis=0, dtype=float)))
    columns = Space(space.encoder, space.stages[:n_shared], "euclidean")
    own = replace(space, encoder=None, stages=space.stages[n_shared:])
    if features is not None and forest is not None:
        features = replace(features, folds=forest.folds_of(columns(features)))
    count = len(old.point_of_row)
    ids = old.names or row_ids(np.arange(count) + 1, None, count)
    by_row = old.point_of_row, old.target, old.weights, old.copies, old.repeats
    rows = StoredRows(*by_row, ids=ids, features=features, n_fitted=count, has_forgotten=ids.next_number > count + 1)
    members = _members(outline.method, own, old.points, fitted.rule)
    calibration = fitted.calibration or VoteShares(fitted.rule.size)
    novelty = fitted.novelty or Novelty.of(Store(rows, old.points, own.searched_distance), None)
    if novelty.ranges is not None and novelty.ranges.shape != (2, len(schema.numeric)):
        raise ValueError
    novelty = novelty if features is None else replace(novelty, ranges=None).with_ranges_of(features)
    predictor = Predictor(rows, members, calibration, novelty, class_weight)
    shares = shares if features is None else None
    return replace(outline, columns=columns, fitted_predictor=predictor, training_rows=count, importances=shares)


def _members(method: str, space: Space, points: Floats, rule: Any) -> list[Member]:
    """A blend's linear rule saw only the last coordinates, which were a linear map of the forest's input."""
    name = "boosted-gmml" if space.shares is not None else "local-gmml" if method == "auto" else method
    if not isinstance(rule, SimpleNamespace):
        return [Member(name, 1.0, space, points, rule)]
    forest, matrix = space.stages
    linear = Space(None, [DenseMap(matrix.components[-rule.n_linear :, -len(forest.owners) :].copy())], "euclidean")  # type: ignore[attr-defined]
    probability_map = rule.linear_calibration if hasattr(rule.linear_calibration, "of_scores") else None
    return [
        Member(name, 1 - rule.linear_share, space, points, rule.adjusted),
        Member(
            "local-gmml", rule.linear_share, linear, points[:, -rule.n_linear :].copy(), rule.linear, probability_map
        ),
    ]


# By tag: a function from a record's fields, already read, to the object that takes its place.
RECORDS: dict[str, Callable[..., Any]] = dict.fromkeys(["model", "store", "blend"], SimpleNamespace) | {
    "table_model": table_model,
    "forest": _HashingForest,
    "row_names": row_ids,
    "vote_shares": lambda: None,
    "features": lambda wild=None, **rest: Features(**rest),
    "novelty": lambda most_gaps, **rest: Novelty(most_missing=most_gaps, **rest),
    "adjusted_cases": lambda reach, doubt, trust, **rest: AdjustedCases(
        bandwidth=reach, ridge=doubt, step_size=trust, **rest
    ),
}
