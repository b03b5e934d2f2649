"""Warnings about a table on which accuracy would flatter."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.forking import needs_polars
from geomml._core.stats.sampling import stratified_sample
from geomml._files.options import counted, listed, option
from geomml._tables.table import Table

SAMPLE_ROWS = 10_000
MOST_SLIPS = 0.1  # A column leaks the label if rows with equal values disagree this often or less, relative to chance.


@needs_polars
def audit(table: Table) -> list[str]:
    """The warnings, and then whatever the user has not yet been told of how the table was read."""
    columns = table.features.columns()
    prints = pl.DataFrame({str(i): column for i, column in enumerate(columns)}).hash_rows()
    warnings = []
    # Among copies of a row, every column would seem to tell the label.
    distinct = pl.DataFrame({"row": prints, "class": table.codes}).hash_rows().arg_unique().to_numpy()
    if table.classes and (leaks := leaking_columns(table, distinct)):
        warnings.append(
            f"{listed(leaks, 4)}{', each' * (len(leaks) > 1)} alone gives the label away. If a column would not be "
            f"known at prediction time, leave it out with {option('ignore')}."
        )
    apart = len(prints) if table.groups is None else pl.DataFrame({"row": prints, "group": table.groups}).n_unique()
    if repeats := apart - prints.n_unique():
        warnings.append(
            f"Duplicate rows: {repeats:,} of {len(table.codes):,} repeat an earlier row, so copies would sit on both "
            f"sides of a fold and can flatter accuracy. Remove them, or keep them together with {option('group')}."
        )
    if lone := [name for name, size in zip(table.classes, table.class_sizes, strict=True) if size == 1]:
        warnings.append(
            f"{counted(len(lone), 'class', 'classes')} of a single row, which no fold can get right: {listed(lone)}."
        )
    return warnings + ([] if table.announced else table.remarks())


def leaking_columns(table: Table, rows: Ints) -> list[str]:
    """Columns from which, alone, the next row's label can all but always be told."""
    sample = rows[stratified_sample(table.codes[rows], SAMPLE_ROWS, np.random.default_rng(0))]
    # Shuffled, or equal values in a file sorted by class would seem to tell the label.
    sample = np.random.default_rng(0).permutation(sample)
    features, codes = table.features[sample], table.codes[sample]
    # Without its digits, a name such as cat_017.jpg is one of a few.
    letters = [np.array([re.sub(r"\d+", "", text) for text in texts], object) for texts in features.texts]
    columns = replace(features, texts=letters).columns()
    # A group's rows are expected to share their label, and `compare` scores new groups for that.
    pairs = zip(table.schema.feature_names, columns, strict=True)
    return [name for name, values in pairs if name != table.schema.group and _tells(values, codes)]


def _tells(values: Floats | Ints, codes: Ints) -> bool:
    ordered = codes[np.argsort(values, kind="stable")]
    shares = np.bincount(codes) / len(codes)
    by_chance, unavoidable = (1 - shares @ shares) * len(codes), np.count_nonzero(shares) - 1
    changes = np.count_nonzero(ordered[1:] != ordered[:-1])
    # A measurement may well part the classes, so it gets less room for slips than a code does.
    if by_chance >= unavoidable + 8 and changes - unavoidable <= MOST_SLIPS / 2 * by_chance:
        return True
    # Several values may map to each class, in any order.
    same = np.diff(np.sort(values)) == 0
    return bool(
        same.mean() > 0.8 and by_chance >= 8 and (ordered[1:] != ordered[:-1])[same].sum() <= MOST_SLIPS * by_chance
    )
