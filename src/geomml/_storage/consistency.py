"""A file can hold parts that do not fit together. They are refused as it loads, and not when a row first meets them."""

from dataclasses import fields
from typing import Any

import numpy as np

from geomml._kernels.interface import DISTANCES
from geomml._storage.records import ESTIMATOR_STATE, ESTIMATORS, RECORDS, FromNewerRelease, built, class_at, tag_of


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
        case "rank_map":
            return list(map(len, it.knots)) == list(map(len, it.values)) and all(map(len, it.knots))
        case "classes":
            return _are_below(it.labels, it.n_classes)
        case "features":
            return len(it.numeric) == len(it.categorical)
        case "intervals":
            return it.errors.shape == it.shares.shape
        case "calibration":
            return it.coefficients.shape == (3,)
        case "space" if it.distance not in DISTANCES:
            raise FromNewerRelease(it.distance)
        case "store":
            by_row = [it.target.labels, it.weights, it.copies, *(x for x in (it.ids, it.originals) if x is not None)]
            return set(map(len, by_row)) == {len(it)} and _are_below(np.r_[it.point_of_row, it.repeats], len(it.points))
        case "model":
            return _are_below(getattr(it.rule, "members", []), len(it.store.live)) and len(it.novelty.spacings) > 0
        case "kernel_rule":
            has_cells = len(it.means) == len(it.centres) == len(it.members)
            return has_cells and it.coefficients.shape == it.members.shape + it.means.shape[1:]
        case "encoding" | "table_model":
            schema, encoder = it.schema, it.encoder if tag == "encoding" else it.space.encoder
            widths = [1] * len(schema.numeric) + list(map(len, schema.categorical.values()))
            return np.bincount(encoder.owners).tolist() == widths and (tag == "encoding" or _table_agrees(it))
    return True


def _table_agrees(table: Any) -> bool:
    shape = [(1, len(names)) for names in (table.schema.numeric, table.schema.categorical)]
    row, width = built("features", np.zeros(shape[0]), np.zeros(shape[1], int)), table.schema.width
    if table.space(row).ndim != 2 or getattr(table.estimator, "n_features_in_", width) != width:
        return False
    if tag_of(table.fitted) != "model":
        return True
    originals = table.fitted.store.originals or row
    if [(1, originals.numeric.shape[1]), (1, originals.categorical.shape[1])] != shape:
        return False
    sizes = list(map(len, table.schema.categorical.values()))
    return (originals.categorical < sizes).all() and _answers(table.fitted, row, len(table.classes), table.scoring)


def _estimator_agrees(estimator: Any) -> bool:
    metric, model = (vars(estimator).get(ESTIMATOR_STATE[key]) for key in ("metric", "predictor"))
    if model is None:
        return metric is None or len(metric.variance) == estimator.n_features_in_
    row = class_at("features").of_numbers(np.zeros((1, estimator.n_features_in_)))
    return _answers(model, row, len(getattr(estimator, "classes_", ())), "accuracy")


def _answers(model: Any, row: Any, n_classes: int, scoring: str) -> bool:
    """Whether the model can answer for a row, with the classes that it is meant to have."""
    queries, store, ranges = model.space(row), model.store, model.novelty.ranges
    if queries.shape[1] != store.points.shape[1] or store.target.n_classes != n_classes:
        return False
    model.answers(queries, scoring)
    return ranges is None or ranges.shape == (2, row.numeric.shape[1])


def _are_below(numbers: Any, limit: int) -> bool:
    return bool(np.min(numbers, initial=0) >= 0 and np.max(numbers, initial=-1) < limit)
