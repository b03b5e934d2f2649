"""Labels that come in a file of their own, as beside `.npy` features."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from geomml._tables.cells import Column, RawTable
from geomml._tables.columns.labels import find_column
from geomml._tables.formats.decode import find_encoding, line_chunks
from geomml._tables.formats.detect import open_file
from geomml._tables.formats.source import Source
from geomml._tables.options import ReadOptions, TableError


def with_label_file(table: RawTable, options: ReadOptions) -> tuple[RawTable, ReadOptions]:
    """The table with the labels as one more column, and options that name it."""
    assert options.labels is not None
    labels, declared = _read_labels(options.labels, options.label)
    # Only the count can tell a header from a first label.
    n_rows = sum(len(batch) for batch in table.batches(set()))
    if len(labels) == n_rows + 1 and (labels == labels[0]).sum() == 1:
        table.notice(f"The first line of {options.labels} was taken as a header.")
        labels = labels.slice(1)
    if len(labels) != n_rows:
        raise TableError(
            f"{table.name} has {n_rows:,} rows but {options.labels} has {len(labels):,} labels; they must match."
        )
    name = unused_name(table.names)
    labelled = table.with_columns([name], lambda count, done: [Column(text=labels.slice(done, count))])
    labelled.declared = table.declared | ({len(table.names): declared} if declared else {})
    return labelled, replace(options, label=name, labels=None)


def unused_name(names: Collection[str]) -> str:
    """For labels that came without one."""
    name = "label"
    while name in names:
        name += "_"
    return name


def _read_labels(path: str, column: str | None) -> tuple[pl.Series, str | None]:
    """One label a line, or a column of a table with its declared kind."""
    source = Source(path, limited=True) if column is None else None
    if source is not None and source.format == "text":
        lines = b"".join(line_chunks(source, find_encoding(source, None))).decode().rstrip("\n").split("\n")
        return pl.Series([line.strip().strip('"') for line in lines], dtype=pl.String), None
    table = open_file(path, ReadOptions(), [column] if column else [], limited=True)
    if column is None and len(table.names) > 1:
        raise TableError(f"{path} has {len(table.names)} columns. Say which holds the labels with --label.")
    position = 0 if column is None else find_column(table.names, column, "--label")
    parts = [batch.columns[position].as_text() for batch in table.batches({position})]
    return pl.concat([pl.Series(dtype=pl.String), *parts]), table.declared.get(position)
