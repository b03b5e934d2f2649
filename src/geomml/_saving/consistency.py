"""A file can hold parts that do not fit together. They are refused as it loads, and not when a row first meets them."""

from dataclasses import fields
from typing import Any

import numpy as np

from geomml._kernels.interface import DISTANCES
from geomml._model.batch import Batch
from geomml._model.model import Model
from geomml._model.targets.scoring import CLASS_SCORES, REGRESSION_SCORES
from geomml._storage.records import ESTIMATORS, RECORDS, FromNewerRelease, tag_of
from geomml._trees.losses import n_trends_for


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
        case "row_ids":
            return it.index is None or it.index.shape == it.ids.shape
        case "class_labels":
            return len(it.labels) == len(it.names)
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
                each.shape[0]
                for each in (it.categorical, *it.dates, *it.texts, it.cross_fitted, it.folds)
                if each is not None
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
        case "model" if it.scoring not in (*CLASS_SCORES, *REGRESSION_SCORES):
            raise FromNewerRelease(it.scoring)
        case "rows":
            by_row = [it.target.labels, it.weights, it.copies, it.ids, *filter(None, [it.features])]
            return set(map(len, by_row)) == {len(it)} and _are_below(np.r_[it.point_of_row, it.repeats], it.n_points)
        case "predictor":
            has_points = all(len(each.points) == it.rows.n_points for each in it.members)
            are_live = all(_are_below(getattr(each.rule, "members", []), len(it.rows.live)) for each in it.members)
            return has_points and are_live and len(it.novelty.spacings) > 0
        case "situations":
            return it.span > 0 and all(each.weights.shape == (2 + len(it.backups),) for each in it.situations)
        case "backup":
            return it.columns.shape == it.forest.owners.shape and it.forest.n_trends == n_trends_for(len(it.classes))
        case "kernel_rule":
            has_cells = len(it.means) == len(it.centres) == len(it.members)
            return has_cells and it.coefficients.shape == it.members.shape + it.means.shape[1:]
        case "gaussian_process":
            has_cells = it.members.shape == it.noises.shape and len(it.centres) == len(it.members)
            return has_cells and it.coefficients.shape == it.members.shape + it.base.shape
        case "encoding":
            return _encodes(it.encoder, it.schema)
        case "model":
            return it.sparse_columns is not None or _model_agrees(it, it.schema.blank_row())
    return True


def _forest_agrees(forest: Any) -> bool:
    leaves, columns, thresholds, outputs, credits = forest.splits
    has_shapes = leaves.shape == columns.shape == thresholds.shape == outputs.shape == credits.shape[:2]
    has_models = forest.slopes.shape == (len(forest.starts) - 1, forest.n_trends, len(forest.owners))
    is_within = _are_below(columns, len(forest.owners)) and _are_below(outputs, forest.n_contributions)
    return has_shapes and has_models and is_within and forest.starts[-1] == len(leaves)


def _encodes(encoder: Any, schema: Any) -> bool:
    numbers, categories = encoder.steps[:2]
    sizes = zip(map(len, categories.shares), map(len, schema.categorical.values()), strict=True)
    has_columns = len(numbers.mean) == len(schema.numeric) and all(own in (0, size) for own, size in sizes)
    is_whole = encoder(schema.blank_row()).shape[1] == len(encoder.owners)
    return has_columns and is_whole and _are_below(encoder.owners, len(schema.feature_names))


def _model_agrees(model: Model, row: Any) -> bool:
    """Whether the model's own rows have its schema's columns, and it can answer for another row."""
    encoder: Any = model.columns.encoder
    if not (model.sparse_columns or _encodes(encoder, model.schema)) or model.space(row).ndim != 2:
        return False
    if model.importances is not None and len(model.importances) != row.n_columns and model.sparse_columns is None:
        return False
    if not model.members:
        return True
    own, batch, ranges = model.rows.features or row, Batch(model, row), model.predictor.novelty.ranges
    has_columns = (own.numeric.shape[1], own.n_columns) == (row.numeric.shape[1], row.n_columns)
    has_encodings = own.cross_fitted is None or own.cross_fitted.shape[1] == encoder.n_learned
    has_widths = all(each.points.shape[1] == each.store.points.shape[1] for each in batch.member_queries)
    has_ranges = ranges is None or ranges.shape == (2, row.numeric.shape[1] + len(row.dates))
    has_classes = model.rows.target.n_classes == len(model.classes)
    agreements = (
        has_columns,
        has_encodings,
        has_widths,
        has_ranges,
        has_classes,
        model.schema.knows_codes(own.categorical),
    )
    return all(agreements) and _situations_agree(model, row) and len(batch.answers.predictions) == 1


def _situations_agree(model: Model, row: Any) -> bool:
    if (fitted := model.predictor.situations) is None:
        return True
    width, n_classes = model.columns(row).shape[1], len(model.classes)
    are_within = all(
        _are_below(each.columns, width) and _are_below(each.classes + 1, n_classes + 1) for each in fitted.backups
    )
    has_intervals = all((each.intervals is None) == bool(n_classes) for each in fitted.situations)
    positions = [each for each in (fitted.time, *fitted.groups) if each is not None]
    return are_within and has_intervals and _are_below(positions, row.n_columns - len(row.texts))


def _estimator_agrees(estimator: Any) -> bool:
    metric, model = vars(estimator).get("_metric"), vars(estimator).get("_model")
    if model is None:
        return metric is None or len(metric.variance) == estimator.n_features_in_
    if model.sparse_columns is not None:
        return _model_agrees(model, model.sparse_columns.features(np.zeros((1, estimator.n_features_in_))))
    maps = [stage for member in model.members[-1:] for stage in member.space.stages if hasattr(stage, "n_inputs")]
    width = getattr(getattr(estimator, "metric_", None), "n_features_in_", None)
    return not (maps and width and len(model.members) == 1 and model.space.shares is None) or width == maps[-1].n_inputs


def _are_below(numbers: Any, limit: int) -> bool:
    return bool(np.min(numbers, initial=0) >= 0 and np.max(numbers, initial=-1) < limit)
