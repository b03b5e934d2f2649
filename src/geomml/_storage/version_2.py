"""All that reads format version 2: its records whose form has since changed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from geomml._storage.records import built, class_at


def _encoder(mean: Any, unit: Any, shares: Any) -> Any:
    return built("encoder", [built("numbers", mean, unit), built("categories", shares, len(mean))])


def _column(name: str, values: Any) -> Any:
    """The rows' identifiers: a list of texts, or an array of numbers."""
    import numpy as np

    return np.array(values, object) if isinstance(values, list) else values


def _embedding(ranks: Any, metric: Any, unit_length: bool) -> Any:
    metric = built("transformer", metric) if hasattr(metric, "transform") else metric
    stages = [stage for stage in (ranks, metric, built("unit_length") if unit_length else None) if stage is not None]
    return built("space", None, stages, "cosine" if unit_length else "euclidean")


def _cases(points: Any, places: Any, targets: Any, weights: Any, copies: Any, n_classes: int, distance: str) -> Any:
    target = built("classes" if n_classes else "values", targets, n_classes)
    return built("store", points, places, target, weights, copies, distance)


def _predictor(embedding: Any, cases: Any, rule: Any, calibration: Any, spacings: Any, stretch: float) -> Any:
    space = embedding if embedding.distance == "cosine" else replace(embedding, distance=cases.distance)
    if isinstance(calibration, dict):
        cases = replace(cases, target=replace(cases.target, newcomers=calibration["newcomers"]))
        calibration = built("calibration", calibration["coefficients"])
    return built("model", space, cases, rule, calibration or built("vote_shares"), built("novelty", spacings, stretch))


def table_model(encoder: Any, embedding: Any, distance: str, predictor: Any = None, **rest: Any) -> Any:
    """The map, the rows' identifiers and their values stood beside the predictor, and are now within the model."""
    ids, originals = rest.pop("ids", None), rest.pop("originals", None)
    ids = ids.to_numpy() if hasattr(ids, "to_numpy") else ids  # a pickle of version 1 holds a polars Series
    fitted = built("space", encoder, embedding.stages, distance)
    if predictor is not None:
        names = None if ids is None else class_at("row_names").of(ids, n_rows=rest["training_rows"])
        store, novelty = replace(predictor.store, names=names, originals=originals), predictor.novelty
        novelty = novelty if originals is None else novelty.with_ranges_of(originals.numeric)
        fitted = replace(predictor, space=fitted, store=store, novelty=novelty)
    return built("table_model", fitted=fitted, importances_of_metric=True, **rest)


# By tag: from a record's fields, already read, to today's object.
RECORDS: dict[str, Callable[..., Any]] = {
    "encoder": _encoder,
    "column": _column,
    "embedding": _embedding,
    "cases": _cases,
    "calibration": dict,
    "predictor": _predictor,
    "plain_predictor": _predictor,
    "table_model": table_model,
}
