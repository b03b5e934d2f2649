"""New rows, matched to a model's columns by name: to apply it to or, with labels, to test it on or add to it."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.forking import Fork, needs_polars
from geomml._files.cells import Batch, Column, RawTable
from geomml._files.detect import open_files
from geomml._files.frames import index_of, is_path
from geomml._files.in_memory import open_in_memory, open_records, records_of, with_index_dates
from geomml._files.options import REGRESSION, UNLABELLED, ReadOptions, TableError, counted, option, quoted
from geomml._files.python_values import is_missing_value
from geomml._files.values import NUMERIC, class_key, has_identifier_name, tidy
from geomml._tables.batches import (
    batch_features,
    batch_numbers,
    category_codes,
    with_new_categories,
    without_schema_units,
)
from geomml._tables.features import MISSING, UNSEEN, Features
from geomml._tables.given_labels import with_given_labels, with_label_file
from geomml._tables.inference.labels import find_column, label_type
from geomml._tables.inference.profile import Profile, add_batch
from geomml._tables.inference.roles import decimal_marks, is_literal, report_strays
from geomml._tables.matching import ABSENT, expected_names, matched
from geomml._tables.oddities import Oddities
from geomml._tables.records import frame_records, plain_features
from geomml._tables.row_ids import RowIds
from geomml._tables.schemas import Schema
from geomml._tables.table import Table, row_ids_of

_DEFAULTS = ReadOptions()


class NewRows:
    """X is a path, a frame, a dict, a list of dicts, a Series, or an array of the training table's columns.

    With `keeps_new`, for rows that a model is to hold, `schema` gains their new categories as batches are read.
    """

    def __init__(self, X: Any, schema: Schema, options: ReadOptions = _DEFAULTS, *, keeps_new: bool = False) -> None:
        if options.missing:
            marks = {*(schema.missing or ()), *(mark.strip().lower() for mark in options.missing)}
            schema = replace(schema, missing=sorted(marks))
        X = with_index_dates(X, schema.dates)
        self.schema, self.options, self._source, self._keeps_new = schema, options, X, keeps_new
        self._records = records_of(X, schema.vectors)
        self._seen = Oddities(schema)

    @cached_property
    def opened(self) -> tuple[RawTable, dict[str, int]]:
        """The table, and the position in it of each training column. Plain records are read without it."""
        X = self._source
        if is_path(X):
            options = replace(self.options, _is_value=self._is_value)
            table = open_files([os.fspath(X)], options, expected_names(self.schema), limited=False)
        elif self._records is not None:
            table = open_records(self._records)
        else:
            table = open_in_memory(X)
        table, positions = matched(table, self.schema)
        if self.options.labels is not None:
            table, named = with_label_file(table, self.options)
            positions[self.schema.label] = table.names.index(str(named.label))
        return table, positions

    def features(self) -> Iterator[Features]:
        records = self._records or frame_records(self._source, self.schema)
        if not records or (plain := plain_features(records, self.schema)) is None:
            return (features for features, _ in self)

        def cell(name: str, row: int) -> str:
            return "" if is_missing_value(value := records[row].get(name)) else str(value)

        plain = self._with_changes(plain, lambda name: [cell(name, row) for row in range(len(records))])
        return iter([self._seen.noted(plain, range(1, len(plain) + 1), cell)])

    def __iter__(self) -> Iterator[tuple[Features, pl.Series]]:
        """Features and identifiers."""
        if Fork.stalls_polars:
            parts, self._seen, self.schema = self._read_whole()
            return iter(parts)
        return ((features, ids) for features, ids, _ in self.batches())

    def with_ids(self) -> tuple[Features, RowIds]:
        """Read all the rows at once."""
        parts, ids = zip(*self, strict=True)
        ids_of_all = pl.Series(np.concatenate([each.to_numpy() for each in ids]).tolist())
        return Features.stacked(parts), row_ids_of(
            ids_of_all, index_of(self._source), in_memory=not is_path(self._source)
        )

    def notices(self, *, filled: bool = True, routine: bool = True) -> list[str]:
        """Of the rows read so far. `filled` includes missing values, and `routine` what training rows had too."""
        return self._seen.notices(filled, routine)

    def batches(self, label: int | None = None) -> Iterator[tuple[Features, pl.Series, Any]]:
        """Features, identifiers, and the cells of the `label` column: as text, or as numbers for regression."""
        (table, positions), schema = self.opened, self.schema
        identifier = self._identifier(table, positions)
        target = [label] if label is not None and schema.task == REGRESSION else []
        as_text = {*(positions[name] for name in (*schema.categorical, *schema.text)), identifier, label} - {
            None,
            *target,
        }
        seen, usual, strays = 0, schema.decimal, dict[int, Profile]()
        for batch in table.batches({position for position in as_text if position is not None}):
            batch = without_schema_units(schema, batch, positions)
            if self._keeps_new:
                self.schema = schema = with_new_categories(schema, batch, positions)
            profiles = {position: Profile() for position in [*(positions[name] for name in schema.numeric), *target]}
            add_batch(profiles, batch, schema.missing or ())
            decimals = decimal_marks(
                table, profiles, self.options.decimal, usual, [*map(positions.__getitem__, schema.wordy)]
            )
            for position, own in ((i, each) for i, each in profiles.items() if each.words):
                total = strays.setdefault(position, Profile(first_word=own.first_word))
                total.words, total.bounded = total.words + own.words, total.bounded + own.bounded
            usual = "," if "," in decimals.values() else "."
            features = self._with_changes(
                batch_features(schema, batch, positions, decimals), _cells_of(batch, positions)
            )
            features = self._seen.noted(features, batch.rows, _cell_of(batch, positions))
            ids = batch.ids(identifier, "" if identifier is None else table.names[identifier], seen)
            if target:
                yield features, ids, batch_numbers(schema, batch, target, decimals)[:, 0]
            else:
                yield features, ids, None if label is None else batch.columns[label].as_text()
            seen += len(batch)
        for position, total in strays.items():
            report_strays(table, position, total)
        self._seen.of_reader = table.notices
        if seen == 0:
            raise TableError(f"{table.name} has no data rows.")

    def _with_changes(self, features: Features, cells_of: Callable[[str], list[Any]]) -> Features:
        """Mark the cells that differ from a column's one training value. Such a column is no feature."""
        changed = np.zeros((len(features), len(self.schema.constants)), bool)
        for column, name in zip(changed.T, self.schema.constants, strict=True):
            cells = cells_of(name)
            if others := {cell for cell in set(cells) if self.schema.has_changed(name, cell)}:
                column[:] = [cell in others for cell in cells]
        return replace(features, changed=changed) if changed.size else features

    @needs_polars
    def _read_whole(self) -> tuple[list[tuple[Features, pl.Series]], Oddities, Schema]:
        return list(self), self._seen, self.schema

    def _identifier(self, table: RawTable, positions: dict[str, int]) -> int | None:
        if self.options.id is not None:
            return find_column(table.names, self.options.id, option("id"))
        if self.schema.identifier in positions and table.not_features.get(self.schema.identifier) != ABSENT:
            return positions[self.schema.identifier]
        used = {positions[name] for name in self.schema.feature_names}
        return next((i for i, name in enumerate(table.names) if i not in used and has_identifier_name(name)), None)

    def _is_value(self, column: str, text: str) -> bool:
        """Whether a last row with this text in this column is data, though it looks like a total or a note."""
        coders = dict(zip(self.schema.categorical, self.schema.coders, strict=True))
        return column in self.schema.text or (column in coders and coders[column].code(text) >= 0)


def _cells_of(batch: Batch, positions: dict[str, int]) -> Callable[[str], list[Any]]:
    return lambda name: batch.columns[positions[name]].as_text().to_list() if name in positions else []


def _cell_of(batch: Batch, positions: dict[str, int]) -> Callable[[str, int], str]:
    return lambda name, row: batch.columns[positions[name]].cell(row)


@needs_polars
def read_new_labelled(
    X: Any,
    y: Any,
    schema: Schema,
    classes: Sequence[str],
    options: ReadOptions | None = None,
    *,
    keeps_new: bool = False,
) -> Table:
    """The labels are y, or else X's own label column. New classes follow `classes`, which keep their codes."""
    rows = NewRows(X, schema, options or ReadOptions(), keeps_new=keeps_new)
    (raw, positions), schema, label = rows.opened, rows.schema, None
    if schema.task == UNLABELLED and y is not None:
        raise TableError("This model has no label, so it takes no y.")
    if y is None and schema.task != UNLABELLED:
        label = positions.get(schema.label)
        if rows.options.label is not None and rows.options.labels is None:
            label = find_column(raw.names, rows.options.label, option("label"))
        elif label is None and not schema.label and len(spare := {*range(len(raw.names))} - {*positions.values()}) == 1:
            # A model saved from Python never saw its label column's name.
            raw.notice(
                f"Took {quoted(raw.names[label := spare.pop()])} as the label. {option('label')} picks another column."
            )
        if label is None:
            known = f" {quoted(schema.label)}" if schema.label else ""
            raise TableError(f"{raw.name} lacks the label column{known}. Name one with {option('label')}.")
    if label is not None:
        positions[schema.label] = label
    parts, ids, labels = zip(*rows.batches(label), strict=True)
    features, notices = Features.stacked(parts), rows.notices(filled=False)
    zeros = np.zeros(len(features), np.intp)
    table = Table(raw.name, rows.schema, features, zeros, [], pl.concat(ids), details=raw.details, notices=notices)
    table = replace(table, index=raw.index)
    if schema.task == UNLABELLED:
        return table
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
    missing = {"", *(schema.missing or ())}
    for text in labels.drop_nulls().unique().sort():
        code = coder.code(text)
        if code == UNSEEN or (code == MISSING and literal and tidy(text).lower() not in missing):
            new.setdefault(class_key(text, schema.keep_case), tidy(text))
    classes, codes = [*known, *new.values()], category_codes(coder, Column(text=labels))
    if new:
        codes = np.where(codes < 0, category_codes(schema.coder(classes), Column(text=labels)), codes)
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
