"""Find the groups that `dedupe` would, and join rows that are equal even if they may be so by chance."""

from dataclasses import dataclass, replace

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.stats.labels import components
from geomml._files.cells import RawTable
from geomml._jobs.linking.api import linkage_of
from geomml._jobs.linking.records import read_records
from geomml._tables.table import Table


@dataclass(frozen=True)
class Duplicates:
    groups: Ints  # each row's; most hold one row
    distances: Floats  # for each group: 0 if its rows are equal, and else 1 less the probability of its least sure row


def duplicates(raw: RawTable, table: Table) -> Duplicates:
    """`table` was read from `raw`. Its label is not compared, so that copies with different labels are found."""
    unused = [table.schema.label, table.options.id or "", *table.options.ignore]
    records = read_records(raw, replace(table.options, id=None, ignore=()), unused=unused)
    linkage = linkage_of([records], table.options, None, False, ())
    (found, probabilities), rows = linkage.groups, table.row_numbers - 1
    groups = np.unique(joined(found, linkage.copy_of)[rows], return_inverse=True)[1]
    distances, copy_of = np.zeros(groups.max() + 1), linkage.copy_of[rows]
    np.maximum.at(distances, groups, 1 - probabilities[rows])
    is_unequal = copy_of != copy_of[np.unique(groups, return_index=True)[1]][groups]
    return Duplicates(groups, distances * (np.bincount(groups, is_unequal) > 0))


def joined(first: Ints, second: Ints | None) -> Ints:
    """Return the smallest groups that split no group of either kind."""
    if second is None:
        return first
    start = first.max() + 1
    groups = components(np.array([first, start + second]), start + second.max() + 1)
    return np.unique(groups[first], return_inverse=True)[1]
