"""Labels that come apart from their table: in a file of their own, or as y in Python, where they are never text."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from geomml._files.cells import Column, RawTable
from geomml._files.decode import find_encoding, line_chunks
from geomml._files.detect import open_file
from geomml._files.options import CLASSES, REGRESSION, ReadOptions, TableError, option
from geomml._files.source import Source
from geomml._tables.classes import Classes
from geomml._tables.inference.labels import find_column, is_measurement
from geomml._tables.inference.survey import regression_notice
from geomml._tables.schemas import Schema
from geomml._tables.table import Table


def with_given_labels(table: Table, y: Any, task: str | None) -> Table:
    """With no `task`, it is guessed."""
    from geomml._learners.base.checks import checked_labels, checked_values

    if task not in (None, CLASSES, REGRESSION):
        raise TableError(f"task must be {CLASSES!r} or {REGRESSION!r}, got {task!r}.")
    if task is None and is_continuous(y):
        task, table = REGRESSION, replace(table, notices=[*table.notices, regression_notice("y")])
    if task == REGRESSION:
        schema = replace(table.schema, task=REGRESSION, label_type="float")
        return replace(table, schema=schema, targets=checked_values(np.asarray(y, object), len(table.codes)))
    labels, codes = checked_labels(y, len(table.codes))
    classes = Classes.of(labels)
    schema = replace(table.schema, task=CLASSES, label_type=classes.label_type)
    return replace(table, schema=schema, codes=codes, classes=classes.names)


def is_continuous(y: Any) -> bool:
    """Guess whether y holds measurements rather than classes."""
    values = np.asarray(y) if hasattr(y, "__array__") else np.array(y, dtype=object)
    if values.ndim != 1 or any(word in str(getattr(y, "dtype", "")).lower() for word in ("categor", "enum")):
        return False
    if values.dtype.hasobject and all(isinstance(value, int | float | np.number) for value in values):
        values = values.astype(float)
    if values.dtype.kind not in "iuf":
        return False
    distinct, counts = np.unique(values, return_counts=True)
    has_fractions = bool((distinct[np.isfinite(distinct)] % 1).any())
    return has_fractions or is_measurement(dict(zip(map(str, distinct.tolist()), counts.tolist(), strict=True)), set())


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


def with_label_column(schema: Schema) -> Schema:
    """Give a name to labels that came without one."""
    label = unused_name(schema.columns)
    return replace(schema, columns=[*schema.columns, label], label=label)


def unused_name(names: Collection[str]) -> str:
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
        raise TableError(f"{path} has {len(table.names)} columns. Say which holds the labels with {option('label')}.")
    position = 0 if column is None else find_column(table.names, column, option("label"))
    parts = [batch.columns[position].as_text() for batch in table.batches({position})]
    return pl.concat([pl.Series(dtype=pl.String), *parts]), table.declared.get(position)
