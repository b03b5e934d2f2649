"""Indicators of missing values. They often predict the label, and a column that is ticked or blank has nothing else."""

from dataclasses import dataclass

import numpy as np

from geomml._columns.step import ColumnStep, Fitted, TrainingRows
from geomml._core.arrays import Floats, Ints
from geomml._tables.features import Features

# A column gets an indicator if at least this share of its values is missing. The count needed is clipped to this range.
LEAST_SHARE, COUNT_RANGE = 0.01, (3, 20)


@dataclass(frozen=True)
class MissingIndicators(ColumnStep):
    """Outputs 1 where a cell of one of these columns is missing, and otherwise 0."""

    columns: Ints

    @property
    def owners(self) -> Ints:
        return self.columns

    def transform(self, features: Features) -> Floats:
        return features.is_missing().take(self.columns, axis=1).astype(float)

    def export(self) -> dict[str, np.ndarray]:
        return {"gap_column": self.columns}


def fit_missing_indicators(rows: TrainingRows) -> Fitted:
    missing, total = rows.features.is_missing()[rows.weights > 0], rows.weights.sum()
    candidates = np.flatnonzero(missing.any(axis=0))
    counts = rows.weights[rows.weights > 0] @ missing[:, candidates]
    candidates = candidates[
        (counts >= np.clip(LEAST_SHARE * total, *COUNT_RANGE)) & ~missing[:, candidates].all(axis=0)
    ]
    # Columns that are always missing together, such as the entries of an embedding, share one indicator.
    first = {missing[:, column].tobytes(): column for column in candidates[::-1]}
    if first:
        step = MissingIndicators(np.sort(list(first.values())))
        yield step, step.transform(rows.features)
