"""New rows with labels, read under a model's columns: to test it on, or to add to it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from geomml._core.runtime.forking import needs_polars
from geomml._tables.cells import Column
from geomml._tables.columns.labels import find_column, label_type
from geomml._tables.columns.roles import is_literal
from geomml._tables.columns.schema import Schema
from geomml._tables.features import MISSING, UNSEEN, Features
from geomml._tables.given_labels import with_given_labels
from geomml._tables.new_rows import NewRows
from geomml._tables.options import REGRESSION, ReadOptions, TableError, counted, quoted
from geomml._tables.table import Table
from geomml._tables.values import NUMERIC, class_key, tidy


@needs_polars
def read_new_labelled(
    X: Any, y: Any, schema: Schema, classes: Sequence[str], options: ReadOptions | None = None
) -> Table:
    """The labels are y, or else X's own label column. New classes follow `classes`, which keep their codes."""
    rows = NewRows(X, schema, options or ReadOptions())
    (raw, positions), schema, label = rows.opened, rows.schema, None
    if y is None:
        label = positions.get(schema.label)
        if rows.options.label is not None and rows.options.labels is None:
            label = find_column(raw.names, rows.options.label, "--label")
        elif label is None and not schema.label and len(spare := {*range(len(raw.names))} - {*positions.values()}) == 1:
            # A model saved from Python never saw its label column's name.
            raw.notice(f"Took {quoted(raw.names[label := spare.pop()])} as the label. --label picks another column.")
        if label is None:
            known = f" {quoted(schema.label)}" if schema.label else ""
            raise TableError(f"{raw.name} lacks the label column{known}. Name one with --label.")
    parts, ids, labels = zip(*rows.batches(label), strict=True)
    features, notices = Features.stacked(parts), rows.notices(filled=False)
    zeros = np.zeros(len(features), np.intp)
    table = Table(raw.name, schema, features, zeros, [], pl.concat(ids), details=raw.details, notices=notices)
    if label is None:
        given = with_given_labels(table, y, schema.task)
        if schema.task == REGRESSION:
            return given
        return _with_classes(table, pl.Series(given.classes).gather(given.codes), classes, literal=True)
    if schema.task == REGRESSION:
        targets = np.concatenate(labels)
        return _with_label_only(replace(table, targets=targets), ~np.isnan(targets))
    return _with_classes(table, pl.concat(labels), classes, literal=is_literal(raw, label))


def _with_classes(table: Table, labels: pl.Series, known: Sequence[str], *, literal: bool) -> Table:
    schema, coder, new = table.schema, table.schema.coder(known), dict[str, str]()
    gaps = {"", *(schema.missing or ())}
    for text in labels.drop_nulls().unique().sort():
        code = coder.code(text)
        if code == UNSEEN or (code == MISSING and literal and tidy(text).lower() not in gaps):
            new.setdefault(class_key(text, schema.keep_case), tidy(text))
    classes, codes = [*known, *new.values()], coder.codes(Column(text=labels))
    if new:
        codes = np.where(codes < 0, schema.coder(classes).codes(Column(text=labels)), codes)
        # The labels keep their type unless a new class cannot have it.
        if schema.label_type not in ("str", found := label_type(classes, NUMERIC)):
            schema = replace(schema, label_type="float" if found in ("int", "float") else "str")
    return _with_label_only(replace(table, schema=schema, codes=codes.astype(np.intp), classes=classes), codes >= 0)


def _with_label_only(table: Table, has_label: np.ndarray) -> Table:
    if not has_label.any():
        raise TableError(f"No row of {table.name} has a label.")
    if n_without := int((~has_label).sum()):
        table.notices.append(f"Left out {counted(n_without, 'row')} with no label.")
    return replace(table.subset(np.flatnonzero(has_label)), unlabelled=n_without)
