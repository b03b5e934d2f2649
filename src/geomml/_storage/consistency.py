"""A file can hold parts that do not fit together. They are refused as it loads, and not when a row first meets them."""

from dataclasses import fields
from typing import Any

import numpy as np

from geomml._kernels.interface import DISTANCES
from geomml._storage.records import ESTIMATOR_STATE, ESTIMATORS, RECORDS, FromNewerRelease, class_at, tag_of


def check_parts(value: Any) -> None:
    """Raise an error unless every record and estimator within `value` agrees with itself."""
    tag = tag_of(value)
    if tag in RECORDS or tag in ESTIMATORS:
        check_parts([getattr(value, f.name) for f in fields(value)] if tag in RECORDS else [*vars(value).values()])
        if not (_record_agrees(tag, value) if tag in RECORDS else _estimator_agrees(value)):
            raise ValueError(tag)
    for item in value if isinstance(value, list | tuple) else ():
        if not isinstance(item, str):
            check_parts(item)


def _record_agrees(tag: str, it: Any) -> bool:
    match tag:
        case "metric":
            return it.linear_map.apply(it.variance[None]).ndim == 2
        case "class_statistics":
            squares = {scatter.shape for scatter in it.scatters.values()} | {it.origin.shape * 2}
            return len(squares) == 1 and it.means.shape == it.totals.shape + it.origin.shape
        case "stream":
            return len(it.classes) == len(it.statistics.totals)
        case "numbers":
            return it.mean.shape == it.unit.shape
        case "lookup" | "effects":
            return len(it.table) == len(it.keys) + 1
        case "row_names":
            return it.index is None or it.index.shape == it.ids.shape
        case "vocabulary":
            return len(it.terms) == len(it.rarity)
        case "text_effects":
            return it.vocabulary is None or len(it.vocabulary.terms) == len(it.coefficients)
        case "rank_map":
            return list(map(len, it.knots)) == list(map(len, it.values)) and all(map(len, it.knots))
        case "classes":
            return _are_below(it.labels, it.n_classes)
        case "features":
            others = [
                each.shape[0] for each in (it.categorical, *it.dates, *it.texts, it.cross_fitted) if each is not None
            ]
            return set(others) == {len(it.numeric)}
        case "intervals":
            has_pairs = it.sides.shape == it.drift.shape == (2,)
            return has_pairs and it.errors.shape == it.shares.shape and it.knots.shape == it.heights.shape
        case "forest":
            return _forest_agrees(it)
        case "calibration":
            return it.coefficients.shape == (3,)
        case "space" if it.distance not in DISTANCES:
            raise FromNewerRelease(it.distance)
        case "store":
            by_row = [it.target.labels, it.weights, it.copies, *filter(None, (it.names, it.originals))]
            return set(map(len, by_row)) == {len(it)} and _are_below(np.r_[it.point_of_row, it.repeats], len(it.points))
        case "model":
            members = getattr(getattr(it.rule, "linear", it.rule), "members", [])
            return _are_below(members, len(it.store.live)) and len(it.novelty.spacings) > 0
        case "kernel_rule":
            has_cells = len(it.means) == len(it.centres) == len(it.members)
            return has_cells and it.coefficients.shape == it.members.shape + it.means.shape[1:]
        case "encoding":
            return _encodes(it.encoder, it.schema)
        case "table_model":
            return _table_agrees(it)
    return True


def _forest_agrees(forest: Any) -> bool:
    leaves, columns, thresholds, outputs, credits = forest.splits
    has_shapes = leaves.shape == columns.shape == thresholds.shape == outputs.shape == credits.shape[:2]
    has_models = forest.slopes.shape == (len(forest.starts) - 1, forest.n_trends, len(forest.owners))
    is_within = _are_below(columns, len(forest.owners)) and _are_below(outputs, forest.n_contributions)
    knows_rows = forest.keys.shape == forest.folds.shape and _are_below(forest.folds, len(forest.bases))
    return has_shapes and has_models and is_within and knows_rows and forest.starts[-1] == len(leaves)


def _encodes(encoder: Any, schema: Any) -> bool:
    numbers, categories = encoder.steps[:2]
    sizes = zip(map(len, categories.shares), map(len, schema.categorical.values()), strict=True)
    has_columns = len(numbers.mean) == len(schema.numeric) and all(own in (0, size) for own, size in sizes)
    is_whole = encoder(schema.blank_row()).shape[1] == len(encoder.owners)
    return has_columns and is_whole and _are_below(encoder.owners, len(schema.feature_names))


def _table_agrees(table: Any) -> bool:
    row, maps = table.schema.blank_row(), [each for each in table.space.stages if hasattr(each, "n_inputs")]
    if not _encodes(table.space.encoder, table.schema) or table.space(row).ndim != 2:
        return False
    is_linear = maps and table.space.shares is None
    if is_linear and getattr(table.estimator, "n_features_in_", maps[-1].n_inputs) != maps[-1].n_inputs:
        return False
    return tag_of(table.fitted) != "model" or _holds(table.fitted, table.schema, len(table.classes), table.scoring)


def _holds(model: Any, schema: Any, n_classes: int, scoring: str) -> bool:
    """Whether the model's own rows have the schema's columns, and it can answer for another."""
    row = schema.blank_row()
    originals = model.store.originals or row
    if originals.numeric.shape[1] != row.numeric.shape[1] or originals.n_columns != row.n_columns:
        return False
    if originals.cross_fitted is not None and originals.cross_fitted.shape[1] != model.space.encoder.n_learned:
        return False
    return schema.knows_codes(originals.categorical) and _answers(model, row, n_classes, scoring)


def _estimator_agrees(estimator: Any) -> bool:
    metric, model, reading = (vars(estimator).get(ESTIMATOR_STATE[key]) for key in ("metric", "predictor", "reading"))
    space = vars(estimator).get(ESTIMATOR_STATE["space"]) if model is None else model.space
    if space is None:
        return metric is None or len(metric.variance) == estimator.n_features_in_
    n_classes, zeros = len(getattr(estimator, "classes_", ())), np.zeros((1, estimator.n_features_in_))
    if tag_of(reading) == "schema":
        is_read = _encodes(space.encoder, reading) and space(reading.blank_row()).ndim == 2
        return is_read and (model is None or _holds(model, reading, n_classes, "accuracy"))
    row = class_at("features").of_numbers(zeros) if reading is None else reading.features(zeros)
    return space(row).ndim == 2 if model is None else _answers(model, row, n_classes, "accuracy")


def _answers(model: Any, row: Any, n_classes: int, scoring: str) -> bool:
    """Whether the model can answer for a row, with the classes that it is meant to have."""
    queries, store, ranges = model.space(row), model.store, model.novelty.ranges
    if queries.shape[1] != store.points.shape[1] or store.target.n_classes != n_classes:
        return False
    model.answers(queries, scoring)
    return ranges is None or ranges.shape == (2, row.numeric.shape[1])


def _are_below(numbers: Any, limit: int) -> bool:
    return bool(np.min(numbers, initial=0) >= 0 and np.max(numbers, initial=-1) < limit)
