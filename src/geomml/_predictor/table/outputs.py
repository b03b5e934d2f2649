"""The columns that `transform`, `predict` and `neighbors` write, and the notice of rows unlike all training rows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from geomml._core.arrays import Floats, Ints
from geomml._predictor.targets.flags import flagged, rarer_of_two
from geomml._tables.features import Features
from geomml._tables.options import counted

if TYPE_CHECKING:
    from geomml._predictor.table.table_model import TableModel

MOST_NAMED = 5


@dataclass
class UnlikeRows:
    """Counts such rows over batches, for one notice."""

    seen: int = 0
    count: int = 0
    first: list[int] = field(default_factory=list)

    def note(self, unlike: np.ndarray) -> None:
        (rows,) = unlike.nonzero()
        self.first += [self.seen + 1 + row for row in rows[: MOST_NAMED - len(self.first)].tolist()]
        self.seen, self.count = self.seen + len(unlike), self.count + len(rows)

    def notices(self) -> list[str]:
        if not self.count:
            return []
        rows = ", ".join(map(str, self.first)) + ", ..." * (self.count > MOST_NAMED)
        return [
            f"{counted(self.count, 'row is', 'rows are')} unlike all training rows (data row{'s' * (self.count > 1)} "
            f"{rows}). Whatever its confidence, the prediction for such a row is a guess."
        ]


@dataclass
class Outputs:
    """For one run over a file, a batch at a time."""

    table: "TableModel"
    unlike_rows: UnlikeRows = field(default_factory=UnlikeRows)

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
        self.unlike_rows.note(model.unlike(features, queries))
        columns["novelty"] = model.novelty_scores(features, queries) if novelty else None
        return pl.DataFrame({name: values for name, values in columns.items() if values is not None})

    def with_flags(self, frame: pl.DataFrame, probabilities: bool, **choice: Any) -> pl.DataFrame:
        """Predictions with their probabilities, changed to name the rarer of two classes as `flagged` chooses."""
        rare, names = rarer_of_two(self.table.model.store.target.labels), self._probability_names
        chances = frame.select(names).to_numpy()
        codes = np.where(flagged(chances[:, rare], **choice), rare, 1 - rare)
        confidence = pl.Series(chances[np.arange(len(codes)), codes])
        frame = frame.with_columns(prediction=_shown(codes, self._class_names), confidence=confidence)
        return frame if probabilities else frame.drop(names)

    def neighbors(self, features: Features, k: int) -> pl.DataFrame:
        model = self.table.model
        found, distances = model.nearest(model.queries(features), k)
        return neighbor_frame(found, distances, self._ids, model.store.target.labels, self._class_names)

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
    found: Ints, distances: Floats, ids: pl.Series, labels: np.ndarray, names: pl.Series
) -> pl.DataFrame:
    """`ids` and `labels` are those of all stored rows, and `names` those of the classes."""
    columns = {}
    for rank, rows in enumerate(found.T):
        columns[f"neighbor_{rank + 1}"] = ids.gather(rows)
        columns[f"distance_{rank + 1}"] = pl.Series(distances[:, rank])
        columns[f"label_{rank + 1}"] = _shown(labels[rows], names)
    return pl.DataFrame(columns)


def _shown(labels: np.ndarray, names: pl.Series) -> pl.Series:
    return names.gather(labels) if len(names) else pl.Series(labels)
