"""Which new rows are unlike all of a model's training rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from geomml._core.arrays import Floats, squared_norms
from geomml._neighbors.exact import ExactSearch
from geomml._neighbors.predictor import SPACING_NEIGHBORS, Predictor
from geomml._neighbors.rules.kernel_cell import mean_distance
from geomml._tables.features import UNSEEN, Features
from geomml._tables.options import counted

FARTHER = 1.5  # times the spacing of the loneliest training row
RANGES = 5  # past either end of a column's training values
LANDMARKS = 64
MOST_NAMED = 5


class Familiar:
    """Ranks draw far values in, and wild or unseen ones count as missing, so distance alone would miss strange rows."""

    def __init__(self, predictor: Predictor, originals: Features | None) -> None:
        self._predictor = predictor
        self._reach = max(FARTHER * predictor.spacings[-1], mean_distance(predictor.cases) / predictor.stretch)
        points = predictor.cases.rows
        self._landmarks = ExactSearch(points[:: len(points) // LANDMARKS or 1], predictor.cases.distance)
        self._low, self._high, self._most_gaps = -np.inf, np.inf, 0
        if originals is not None:
            low, high = np.fmin.reduce(originals.numeric, axis=0), np.fmax.reduce(originals.numeric, axis=0)
            # A constant column has no range to measure by, and counts for nothing in a prediction.
            margin = np.where(high > low, RANGES * (high - low), np.inf)
            self._low, self._high = low - margin, high + margin
            self._most_gaps = int(np.isnan(originals.numeric).sum(axis=1).max())

    def unlike(self, features: Features, queries: Floats) -> np.ndarray:
        """Whether each row is unlike all training rows."""
        numeric, categorical, predictor = features.numeric, features.categorical, self._predictor
        unlike: Any = ((numeric < self._low) | (numeric > self._high)).any(axis=1)
        if np.count_nonzero(unseen := categorical == UNSEEN):
            unlike |= unseen.sum(axis=1) > (numeric.shape[1] + categorical.shape[1]) / 2
        if features.wild is not None:
            unlike |= features.wild > self._most_gaps
        # Most rows are within reach of a few landmarks, which spares them the search.
        (unsure,) = (~self._near_landmarks(queries)).nonzero()
        if len(unsure):
            unlike[unsure] |= ~(predictor.remoteness(queries[unsure]) <= self._reach)
        return unlike

    def novelty(self, queries: Floats, unlike: np.ndarray) -> Floats:
        return np.where(unlike, 1.0, self._predictor.novelty(queries))

    def _near_landmarks(self, queries: Floats) -> np.ndarray:
        reach = self._reach * self._predictor.stretch
        if len(queries) == 1 and self._landmarks.distance == "euclidean":
            within = squared_norms(self._landmarks.rows - queries) <= reach**2
            return np.array([np.count_nonzero(within) >= SPACING_NEIGHBORS])
        return self._landmarks.nearest(queries, SPACING_NEIGHBORS)[1][:, -1] <= reach


@dataclass
class Strangers:
    """Keeps count over batches, for one notice."""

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
