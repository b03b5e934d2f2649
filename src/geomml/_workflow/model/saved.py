"""An estimator or a Pipeline saved from Python, as a model that the command can apply to a file."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geomml._core.arrays import Floats
from geomml._neighbors.predictor import Embedding, Predictor
from geomml._storage.records import ESTIMATOR_STATE
from geomml._tables.columns.encode import Encoder
from geomml._tables.columns.schema import Schema
from geomml._tables.features import Features
from geomml._tables.options import CLASSES, REGRESSION
from geomml._tables.values import tidy
from geomml._workflow.model.table_model import TableModel


@dataclass(frozen=True)
class Steps:
    """Fitted estimators, each applied through its own `transform`."""

    estimators: list[Any]

    def transform(self, rows: Floats) -> Floats:
        for estimator in self.estimators:
            if (names := getattr(estimator, "feature_names_in_", None)) is not None:
                import polars as pl

                rows = pl.DataFrame(rows, list(names), orient="row")  # type: ignore[assignment]
            rows = np.asarray(estimator.transform(rows))
        return rows

    def embeddings(self) -> list[Embedding]:
        """What each step does, as plain data."""
        return [
            predictor.embedding
            if (predictor := _predictor_of(step))
            else Embedding(None, step.get_metric().linear_map, bool(getattr(step, "normalize", False)))
            for step in self.estimators
        ]


class Unchanged(Encoder):
    """For an estimator that has no `TableEncoder` before it."""

    def __call__(self, features: Features) -> np.ndarray:
        if np.isnan(features.numeric).any():
            raise ValueError("The file has missing values, which an estimator saved from Python cannot fill in.")
        return super().__call__(features)


def as_table_model(model: Any) -> TableModel:
    if isinstance(model, TableModel):
        return model
    steps = [step for _, step in getattr(model, "steps", [("", model)]) if step not in (None, "passthrough")]
    method, last = " + ".join(type(step).__name__ for step in steps), steps[-1]
    if hasattr(steps[0], "encoding"):
        encoding = steps.pop(0).encoding()
        schema, encoder = encoding.schema, encoding.encoder
    else:
        width, names = steps[0].n_features_in_, getattr(steps[0], "feature_names_in_", None)
        columns = [f"column {i + 1}" for i in range(width)] if names is None else [tidy(name) for name in names]
        schema = Schema([*columns, ""], "", columns, {}, {}, has_header=names is not None)
        encoder = Unchanged(np.zeros(width), np.ones(width), [])
    embedding, estimator = Embedding(None, Steps(steps), False), steps[0] if len(steps) == 1 else None
    if (predictor := _predictor_of(last)) is None:
        return TableModel(method, [], estimator, schema, encoder, embedding, "euclidean", 0, "accuracy", 0)
    classes = [str(label) for label in getattr(last, "classes_", [])]
    schema, scoring = replace(schema, task=CLASSES if classes else REGRESSION), "accuracy" if classes else "r2"
    settings = predictor.cases.distance, last.n_neighbors_, scoring, len(predictor.cases.places)
    return TableModel(method, classes, estimator, schema, encoder, embedding, *settings, predictor)


def _predictor_of(estimator: Any) -> Predictor | None:
    return vars(estimator).get(ESTIMATOR_STATE["predictor"])
