"""Which cells were missing. That often tells the label, and is all that a tick box tells."""

from dataclasses import dataclass

import numpy as np

from geomml._columns.step import ColumnStep, Fitted, TrainingRows
from geomml._core.arrays import Floats, Ints
from geomml._tables.features import Features

LEAST_SHARE, ENOUGH_GAPS = 0.01, (3, 20)  # a column needs this share of gaps, as a count within this range


@dataclass(frozen=True)
class Gaps(ColumnStep):
    """An indicator of 0 and 1 for each of some columns."""

    columns: Ints

    @property
    def owners(self) -> Ints:
        return self.columns

    def transform(self, features: Features) -> Floats:
        return features.gaps().take(self.columns, axis=1).astype(float)

    def export(self) -> dict[str, np.ndarray]:
        return {"gap_column": self.columns}


def fit_gaps(rows: TrainingRows) -> Fitted:
    gaps, total = rows.features.gaps()[rows.weights > 0], rows.weights.sum()
    candidates = np.flatnonzero(gaps.any(axis=0))
    counts = rows.weights[rows.weights > 0] @ gaps[:, candidates]
    candidates = candidates[(counts >= np.clip(LEAST_SHARE * total, *ENOUGH_GAPS)) & ~gaps[:, candidates].all(axis=0)]
    # Columns that are always missing together, as a vector's entries are, share one indicator.
    first = {gaps[:, column].tobytes(): column for column in candidates[::-1]}
    if first:
        step = Gaps(np.sort(list(first.values())))
        yield step, step.transform(rows.features)
