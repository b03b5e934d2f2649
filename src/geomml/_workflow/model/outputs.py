"""The columns that `transform`, `predict` and `neighbors` write."""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from geomml._tables.features import Features
from geomml._workflow.model.novelty import Strangers
from geomml._workflow.model.parts import ModelParts
from geomml._workflow.model.plain_vote import check_room


@dataclass
class Outputs:
    """For one run over a file, a batch at a time."""

    model: ModelParts
    strangers: Strangers = field(default_factory=Strangers)

    def places(self, features: Features) -> pl.DataFrame:
        rows = self.model.mapped(features)
        return pl.DataFrame(rows, [f"component_{i + 1}" for i in range(rows.shape[1])], orient="row")

    def predictions(
        self, features: Features, *, probabilities: bool, novelty: bool, interval: float | None
    ) -> pl.DataFrame:
        model, predictor = self.model, self.model.stored
        queries = model.mapped(features)
        columns: dict[str, object]
        if model.is_regression:
            columns = {"prediction": predictor.values(queries)}
        else:
            codes, confidence = model.decided(queries)
            columns = {"prediction": self._class_names.gather(codes), "confidence": confidence}
        if interval is not None:
            columns["lower"], columns["upper"] = predictor.intervals(queries, interval).T
        if probabilities:
            names = (f"probability_{name}" for name in model.classes)
            columns.update(zip(names, predictor.chances(queries).T, strict=True))
        self.strangers.note(unlike := model.familiar.unlike(features, queries))
        if novelty:
            columns["novelty"] = model.familiar.novelty(queries, unlike)
        return pl.DataFrame(columns)

    def neighbors(self, features: Features, k: int) -> pl.DataFrame:
        predictor = self.model.stored
        check_room(k, len(predictor.cases.places))
        found, distances = predictor.nearest(self.model.mapped(features), k)
        columns = {}
        for rank, targets in enumerate(predictor.cases.targets[found].T):
            columns[f"neighbor_{rank + 1}"] = self._ids.gather(found[:, rank])
            columns[f"distance_{rank + 1}"] = pl.Series(distances[:, rank])
            columns[f"label_{rank + 1}"] = (
                pl.Series(targets) if self.model.is_regression else self._class_names.gather(targets)
            )
        return pl.DataFrame(columns)

    # As enums, so that a .npy file knows the longest text before its first row is written.
    @cached_property
    def _class_names(self) -> pl.Series:
        return pl.Series(self.model.classes, dtype=pl.Enum(self.model.classes))

    @cached_property
    def _ids(self) -> pl.Series:
        ids = self.model.row_ids
        return ids.cast(pl.Enum(ids.unique())) if ids.dtype == pl.String else ids
