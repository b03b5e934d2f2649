"""The columns that `transform`, `predict` and `neighbors` write, and the warnings that come with predictions."""

from dataclasses import dataclass
from types import NoneType
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.caching import cached_property
from geomml._files.options import counted
from geomml._predictor.drift import LEAST_WATCHED, WATCHED_ROWS, drift_notices
from geomml._predictor.recovery import needed_rows
from geomml._predictor.shifts import RowSample
from geomml._predictor.table.filters import NO_CASE, CaseFinder
from geomml._predictor.targets.flags import flagged, rarer_of_two
from geomml._tables.features import Features

if TYPE_CHECKING:
    from geomml._predictor.table.table_model import TableModel

MOST_NAMED = 5
RESERVED = "neighbor", "distance", "label", "index"


class Surprises:
    """Rows unlike all training rows, and columns that have moved, noted over batches for one notice of each."""

    def __init__(self, table: "TableModel") -> None:
        self._table, self._sample = table, RowSample(WATCHED_ROWS)
        self.count, self.first = 0, list[int]()

    def note(self, features: Features, queries: Floats) -> None:
        (rows,) = self._table.model.unlike(features, queries).nonzero()
        self.first += [self._sample.seen + 1 + row for row in rows[: MOST_NAMED - len(self.first)].tolist()]
        self.count += len(rows)
        self._sample.note(features)

    def notices(self) -> list[str]:
        table, sample = self._table, self._sample
        moved = drift_notices(table.model, table.schema, sample.rows) if sample.seen >= LEAST_WATCHED else []
        if not self.count:
            return moved
        rows = ", ".join(map(str, self.first)) + ", ..." * (self.count > MOST_NAMED)
        return [
            f"{counted(self.count, 'row is', 'rows are')} unlike all training rows (data row{'s' * (self.count > 1)} "
            f"{rows}). Whatever its confidence, the prediction for such a row is a guess.",
            *moved,
        ]


@dataclass
class Outputs:
    """For one run over a file, a batch at a time."""

    table: "TableModel"

    @cached_property
    def surprises(self) -> Surprises:
        return Surprises(self.table)

    def components(self, features: Features) -> pl.DataFrame:
        rows = self.table.space(features)
        return pl.DataFrame(rows, [f"component_{i + 1}" for i in range(rows.shape[1])], orient="row")

    def predictions(
        self, features: Features, *, probabilities: bool, novelty: bool, interval: float | None
    ) -> pl.DataFrame:
        model, queries = self.table.model, self.table.model.queries(features)
        answers = model.answers(queries, self.table.scoring, with_chances=probabilities)
        columns = {"prediction": _shown(answers.predictions, self._class_names), "confidence": answers.confidence}
        if interval is not None:
            columns["lower"], columns["upper"] = model.intervals(queries, interval).T
        if answers.chances is not None:
            columns.update(zip(self._probability_names, answers.chances.T, strict=True))
        self.surprises.note(features, queries)
        columns["novelty"] = model.novelty_scores(features, queries) if novelty else None
        return pl.DataFrame({name: values for name, values in columns.items() if values is not None})

    def novelty(self, features: Features) -> pl.DataFrame:
        model = self.table.model
        return pl.DataFrame({"novelty": model.novelty_scores(features, model.queries(features))})

    def with_flags(self, frame: pl.DataFrame, probabilities: bool, **choice: Any) -> pl.DataFrame:
        """Predictions with their probabilities, changed to name the rarer of two classes as `flagged` chooses."""
        rare, names = rarer_of_two(self.table.model.store.target.labels), self._probability_names
        chances = frame.select(names).to_numpy()
        codes = np.where(flagged(chances[:, rare], **choice), rare, 1 - rare)
        confidence = pl.Series(chances[np.arange(len(codes)), codes])
        frame = frame.with_columns(prediction=_shown(codes, self._class_names), confidence=confidence)
        return frame if probabilities else frame.drop(names)

    def neighbors(self, features: Features, finder: CaseFinder) -> pl.DataFrame:
        found, distances = finder.nearest(features, self.table.model.queries(features))
        return neighbor_frame(self.table, found, distances, finder.shown, self._ids, self._class_names)

    @property
    def _probability_names(self) -> list[str]:
        return [f"probability_{name}" for name in self.table.classes]

    # As enums, so that a .npy file knows the longest text before its first row is written.
    @cached_property
    def _class_names(self) -> pl.Series:
        return pl.Series(self.table.classes, dtype=pl.Enum(self.table.classes))

    @cached_property
    def _ids(self) -> pl.Series:
        ids = self.table.row_ids
        return ids.cast(pl.Enum(ids.unique())) if ids.dtype == pl.String else ids


def neighbor_frame(
    table: "TableModel", found: Ints, distances: Floats, shown: list[int], ids: pl.Series, class_names: pl.Series
) -> pl.DataFrame:
    """`ids` are those of all stored rows, and `shown` the positions of features."""
    columns, schema, labels = dict[str, pl.Series](), table.schema, table.model.store.target.labels
    for rank, rows in enumerate(found.T, 1):
        known = np.maximum(rows, 0)
        own = {"neighbor": ids.gather(known), "distance": pl.Series(distances[:, rank - 1])}
        own |= {"label": _shown(labels[known], class_names)} if table.has_label else {}
        originals: Any = shown and needed_rows(table.model, known, "--show")
        for position in shown:
            name, values = schema.feature_names[position], schema.values_of(originals, position)
            own[name + "_value" * (name in RESERVED)] = pl.Series(
                values, dtype=pl.Float64 if name in schema.numeric else pl.String
            )
        columns |= {f"{name}_{rank}": _with_gaps(values, rows) for name, values in own.items()}
    return pl.DataFrame(columns)


def index_column(index: np.ndarray, rows: Ints) -> pl.Series:
    """These rows' labels in a pandas index."""
    labels = index[np.maximum(rows, 0)]
    if not labels.dtype.hasobject:
        return _with_gaps(pl.Series(labels), rows)
    labels[rows == NO_CASE] = None
    kinds = set(map(type, labels)) - {NoneType}
    return pl.Series(labels.tolist(), dtype=pl.Object if len(kinds) > 1 or tuple in kinds else None)


def _with_gaps(values: pl.Series, rows: Ints) -> pl.Series:
    if not (is_gap := rows == NO_CASE).any():
        return values
    return values.gather(pl.Series([None if gap else row for row, gap in enumerate(is_gap.tolist())], dtype=pl.Int64))


def _shown(labels: np.ndarray, names: pl.Series) -> pl.Series:
    return names.gather(labels) if len(names) else pl.Series(labels)
