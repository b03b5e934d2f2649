"""Read format version 2, by giving its records the form that they had in version 3."""

from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from geomml._columns.categories import Categories
from geomml._columns.encoder import Encoder
from geomml._columns.numbers import Numbers
from geomml._model.novelty import Novelty
from geomml._model.space import Space, Transformer, UnitLength
from geomml._model.targets.classes import ClassTarget
from geomml._model.targets.values import ValueTarget
from geomml._model.validation.calibration import Probabilities
from geomml._saving import version_3

upgraded_state = version_3.upgraded_state


def _embedding(ranks: Any, metric: Any, unit_length: bool) -> Space:
    metric = Transformer(metric) if hasattr(metric, "transform") else metric
    stages = [stage for stage in (ranks, metric, UnitLength() if unit_length else None) if stage is not None]
    return Space(None, stages, "cosine" if unit_length else "euclidean")


def cases(points: Any, places: Any, targets: Any, weights: Any, copies: Any, n_classes: int, distance: str) -> Any:
    store = SimpleNamespace(points=points, point_of_row=places, weights=weights, copies=copies, distance=distance)
    target = (ClassTarget if n_classes else ValueTarget)(targets, n_classes)
    return SimpleNamespace(**vars(store), target=target, names=None, originals=None, repeats=np.empty(0, np.intp))


def _predictor(embedding: Space, cases: Any, rule: Any, calibration: Any, spacings: Any, stretch: float) -> Any:
    space = embedding if embedding.distance == "cosine" else replace(embedding, distance=cases.distance)
    if isinstance(calibration, dict):
        cases.target = replace(cases.target, newcomers=calibration["newcomers"])
        calibration = Probabilities(calibration["coefficients"])
    return SimpleNamespace(
        space=space, store=cases, rule=rule, calibration=calibration, novelty=Novelty(spacings, stretch)
    )


def table_model(encoder: Encoder, embedding: Space, distance: str, predictor: Any = None, **rest: Any) -> Any:
    """The map, the rows' identifiers and their values stood beside the predictor, and not within it."""
    ids = rest.pop("ids", None)
    originals = rest.pop("originals", None)
    space = Space(encoder, embedding.stages, distance)
    if predictor is not None:
        ids = ids.to_numpy() if hasattr(ids, "to_numpy") else ids  # A pickle of version 1 holds a polars Series.
        last = 0 if ids is None else max(rest["training_rows"], len(ids) if ids.dtype.hasobject else int(ids.max()))
        predictor.space, predictor.store.originals = space, originals
        predictor.store.names = None if ids is None else version_3.row_ids(ids, None, last)
    return version_3.table_model(fitted=predictor or space, importances_of_metric=True, **rest)


RECORDS: dict[str, Callable[..., Any]] = {
    "encoder": lambda mean, unit, shares: Encoder([Numbers(mean, unit), Categories(shares, len(mean))]),
    "column": lambda name, values: np.array(values, object) if isinstance(values, list) else values,
    "embedding": _embedding,
    "cases": cases,
    "calibration": dict,
    "features": version_3.RECORDS["features"],
    "predictor": _predictor,
    "plain_predictor": _predictor,
    "table_model": table_model,
}
