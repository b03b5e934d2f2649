"""List the odd rows of a table with no label."""

from typing import Any

import numpy as np

from geomml._api.neighbors import MetricNeighbors
from geomml._core.runtime.notices import silenced
from geomml._tables.table import Table

LEAST_ROWS, NEIGHBORS = 8, 5
# An outlier lies this many interquartile ranges above the upper quartile, and this many times as far out as the median.
FENCE, LEAST_RATIO = 3.0, 1.5
# Each of its three distances also has a least size, in standard deviations, or any thin tail would count.
LEAST_DISTANCES = 2.5, 3.5, 1.0


def outliers(table: Table) -> list[dict[str, Any]]:
    """Return the most remote rows first: each one's position, its remoteness, and the column that is most to blame."""
    if len(table.codes) < LEAST_ROWS:
        return []
    with silenced():
        model = MetricNeighbors().fit(table)._fitted
    scores, points, names = model.outliers, model.members[0].points, table.schema.feature_names
    distances, (low, usual, high) = scores.distances(points), np.quantile(scores.usual, [0.25, 0.5, 0.75], axis=0)
    fences = np.maximum(high + FENCE * (high - low), np.maximum(LEAST_RATIO * usual, LEAST_DISTANCES))
    (rows,) = (distances > fences).any(axis=1).nonzero()
    if not len(rows):
        return []
    usual = np.where(usual > 0, usual, distances.mean(axis=0) + 1e-300)
    ratios = ((distances / usual) * (distances > fences))[rows].max(axis=1)
    placed = scores.placed(points[rows])
    # A clump's own rows are its neighbours, so a row that is close to those is compared with the whole table.
    centres = np.median(scores.search.rows[scores.search.nearest(placed, NEIGHBORS + 1)[0][:, 1:]], axis=1)
    centres[distances[rows, 2] <= fences[2]] = np.median(scores.search.rows, axis=0)
    columns = model.space.by_column((placed - centres) ** 2, len(names)).argmax(axis=1)
    return [
        {"row": int(rows[place]), "remoteness": float(ratios[place]), "column": names[columns[place]]}
        for place in np.lexsort((-ratios, -scores.novelty(distances[rows]))).tolist()
    ]
