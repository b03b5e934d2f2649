"""Rows that are far nearer to one another than chance would put them, and rows that are near none."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from geomml._core.arrays import Floats, Ints
from geomml._core.stats.distinct import distinct_rows
from geomml._neighbors.exact import ExactSearch

NEIGHBORS = 12
NEAR = 0.2  # of the distance to the last of the neighbours, at most
BY_CHANCE = 0.5  # links in a whole table
GRADED = 0.1  # of a column's values lie between its ends, or it is as good as an indicator
LONELY = 1.5  # times the median spacing, at least, and one standard deviation


@dataclass(frozen=True)
class Duplicates:
    groups: Ints  # each row's; most hold one row
    reaches: Floats  # each group's longest link


def duplicates(rows: Floats) -> Duplicates:
    first, places = distinct_rows(rows)
    count, k = len(first), min(NEIGHBORS, len(first) - 1)
    if k < 4:
        return Duplicates(places, np.zeros(count))
    found, distances = ExactSearch(rows[first]).nearest(None, k)
    last = np.minimum(distances[:, -1], np.median(distances[:, -1]))
    # In m dimensions, a neighbour lies within a share r of the last one's distance with chance rᵐ. The outer two
    # thirds of the neighbours tell m, since their mean log ratio to the last is about 1 / 2m.
    outer = np.maximum(distances[:, k // 3 :], 1e-300)
    inverse_dimension = np.median(np.log(outer[:, -1:] / outer[:, :-1]).mean(axis=1)) * 2
    # Rows that share all their categories are spread over the other columns alone, and so lie closer by chance.
    if n_graded := np.count_nonzero(((rows > rows.min(axis=0)) & (rows < rows.max(axis=0))).mean(axis=0) > GRADED):
        inverse_dimension = max(inverse_dimension, 1 / n_graded)
    ratio = min(NEAR, (BY_CHANCE / (count * k)) ** inverse_dimension)
    starts, ranks = np.nonzero(distances < ratio * last[:, None])
    links = sparse.coo_array((np.ones(len(starts)), (starts, found[starts, ranks])), (count, count))
    n_groups, groups = connected_components(links, directed=False)
    reaches = np.zeros(n_groups)
    np.maximum.at(reaches, groups[starts], distances[starts, ranks])
    return Duplicates(groups[places], reaches)


def outliers(rows: Floats) -> tuple[Ints, Floats, Floats]:
    """The loneliest first: the rows, their spacing over the median, and their steps from their neighbours' median."""
    first, places = distinct_rows(rows)
    if len(first) < 8:
        return np.empty(0, np.intp), np.empty(0), rows[:0]
    found, distances = ExactSearch(rows[first]).nearest(None, 5)
    spacings = distances.mean(axis=1)
    low, usual, high = np.quantile(spacings, [0.25, 0.5, 0.75])
    (lonely,) = (spacings[places] > max(high + 3 * (high - low), LONELY * usual, 1)).nonzero()
    lonely = lonely[np.argsort(-spacings[places[lonely]], stable=True)]
    steps = rows[lonely] - np.median(rows[first[found[places[lonely]]]], axis=1)
    return lonely, spacings[places[lonely]] / usual, steps
