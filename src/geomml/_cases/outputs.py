"""The tables that `transform`, `predict` and `neighbors` write."""

from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from geomml._cases.filters import NO_CASE, CaseFinder
from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.caching import cached_property
from geomml._model.batch import Batch
from geomml._model.model import Model
from geomml._model.targets.scoring import flagged, rarer_of_two

RESERVED = "neighbor", "distance", "label", "index"


def component_frame(points: Floats) -> pl.DataFrame:
    return pl.DataFrame(points, [f"component_{i + 1}" for i in range(points.shape[1])], orient="row")


def stored_points(model: Model) -> pl.DataFrame:
    """Return each stored row's id, and the point at which `neighbors` finds it."""
    points = model.predictor.members[0].points[model.rows.point_of_row]
    return component_frame(points).insert_column(0, pl.Series("id", model.rows.ids.ids.tolist()))


class Outputs:
    """Builds the output frames. `as_enums` types text as enums, so a .npy writer knows the longest string up front."""

    def __init__(self, model: Model, *, as_enums: bool = False) -> None:
        self._model, self._as_enums, names = model, as_enums, model.classes.names
        self._class_names = pl.Series(names, dtype=pl.Enum(names) if as_enums else pl.String)
        self._probability_names = [f"probability_{name}" for name in names]

    def predictions(self, batch: Batch, *, probabilities: bool, novelty: bool, interval: float | None) -> pl.DataFrame:
        columns: dict[str, Any] = {}
        if self._model.has_label:
            answers = batch.answers
            columns = {"prediction": self._shown(answers.predictions), "confidence": answers.confidence}
            if interval is not None:
                columns["lower"], columns["upper"] = batch.intervals(interval).T
            if probabilities and answers.probabilities is not None:
                columns.update(zip(self._probability_names, answers.probabilities.T, strict=True))
        columns["novelty"] = batch.novelty if novelty else None
        return pl.DataFrame({name: values for name, values in columns.items() if values is not None})

    def with_flags(self, frame: pl.DataFrame, keeps_probabilities: bool, **choice: Any) -> pl.DataFrame:
        """Redo binary predictions: the rows that `flagged` chooses get the rarer class, and all others the commoner."""
        rare, probabilities = rarer_of_two(self._model.rows.target.labels), frame[self._probability_names].to_numpy()
        codes = np.where(flagged(probabilities[:, rare], **choice), rare, 1 - rare)
        confidence = pl.Series(probabilities[np.arange(len(codes)), codes])
        frame = frame.with_columns(prediction=self._shown(codes), confidence=confidence)
        return frame if keeps_probabilities else frame.drop(self._probability_names)

    def neighbors(self, found: Ints, distances: Floats, finder: CaseFinder) -> pl.DataFrame:
        model, schema, columns = self._model, self._model.schema, dict[str, pl.Series]()
        for rank, rows in enumerate(found.T, 1):
            known = np.maximum(rows, 0)
            own = {"neighbor": self._ids.gather(known), "distance": pl.Series(distances[:, rank - 1])}
            own |= {"label": self._shown(model.rows.target.labels[known])} if model.has_label else {}
            cases: Any = finder.shown and model.rows.values("showing the cases")[known]
            for position in finder.shown:
                dtype = pl.Float64 if (name := schema.feature_names[position]) in schema.numeric else pl.String
                own[name + "_value" * (name in RESERVED)] = pl.Series(schema.values_of(cases, position), dtype=dtype)
            columns |= {f"{name}_{rank}": _with_nulls(values, rows) for name, values in own.items()}
        return pl.DataFrame(columns)

    @cached_property
    def _ids(self) -> pl.Series:
        ids = self._model.rows.ids.ids
        series = pl.Series(ids.tolist() if ids.dtype.hasobject else ids)
        return series.cast(pl.Enum(series.unique())) if self._as_enums and ids.dtype.hasobject else series

    def _shown(self, labels: np.ndarray) -> pl.Series:
        return self._class_names.gather(labels) if len(self._class_names) else pl.Series(labels)


def index_column(index: np.ndarray, rows: Ints) -> pl.Series:
    """Return these stored rows' labels in their pandas index."""
    labels = index[np.maximum(rows, 0)]
    if not labels.dtype.hasobject:
        return _with_nulls(pl.Series(labels), rows)
    labels[rows == NO_CASE] = None
    kinds = set(map(type, labels)) - {NoneType}
    return pl.Series(labels.tolist(), dtype=pl.Object if len(kinds) > 1 or tuple in kinds else None)


def _with_nulls(values: pl.Series, rows: Ints) -> pl.Series:
    if not (is_absent := rows == NO_CASE).any():
        return values
    return values.gather(
        pl.Series([None if absent else row for row, absent in enumerate(is_absent.tolist())], dtype=pl.Int64)
    )
