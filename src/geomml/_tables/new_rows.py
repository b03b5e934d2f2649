"""Rows to apply a model to, matched to its columns by name and read a batch at a time."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from geomml._core.runtime.forking import Fork, needs_polars
from geomml._tables.cells import Batch, RawTable
from geomml._tables.columns.label_file import with_label_file
from geomml._tables.columns.labels import find_column
from geomml._tables.columns.matching import expected_names, matched
from geomml._tables.columns.profile import Profile, add_batch
from geomml._tables.columns.roles import decimal_marks, has_identifier_name
from geomml._tables.columns.schema import Schema
from geomml._tables.columns.wild import leave_out_wild
from geomml._tables.features import UNSEEN, Features
from geomml._tables.formats.detect import open_files
from geomml._tables.formats.in_memory import open_in_memory, open_records, records_of
from geomml._tables.options import REGRESSION, ReadOptions, TableError, counted, quoted
from geomml._tables.records import frame_records, plain_features

_DEFAULTS = ReadOptions()


class NewRows:
    """X is a path, a frame, a dict, a list of dicts, a Series, or an array of the training table's columns."""

    def __init__(self, X: Any, schema: Schema, options: ReadOptions = _DEFAULTS) -> None:
        if options.missing:
            marks = {*(schema.missing or ()), *(mark.strip().lower() for mark in options.missing)}
            schema = replace(schema, missing=sorted(marks))
        self.schema, self.options, self._source = schema, options, X
        self._records = records_of(X, schema.vectors)
        self._unseen: dict[str, tuple[int, str]] = {}
        self._wild: list[str] = []
        self._of_reader: list[str] = []
        self._n_filled = 0

    @cached_property
    def opened(self) -> tuple[RawTable, dict[str, int]]:
        """The table, and the position in it of each training column. Plain records are read without it."""
        X = self._source
        if isinstance(X, str | os.PathLike):
            table = open_files([os.fspath(X)], self.options, expected_names(self.schema), limited=False)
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
        return iter([self._noted(plain, range(1, len(plain) + 1), lambda name, row: str(records[row][name]))])

    def __iter__(self) -> Iterator[tuple[Features, pl.Series]]:
        """Features and identifiers."""
        if Fork.stalls_polars:
            parts, (self._of_reader, self._wild, self._unseen, self._n_filled) = self._read_whole()
            return iter(parts)
        return ((features, ids) for features, ids, _ in self.batches())

    def notices(self, *, filled: bool = True) -> list[str]:
        """Of the rows read so far. `filled` includes the count of missing numbers."""
        told = [*self._of_reader, *self._wild]
        for name, (count, example) in self._unseen.items():
            told.append(
                f"{counted(count, 'row')} with a category of {quoted(name)} unseen in training, such as "
                f"{quoted(example)}: treated as missing."
            )
        if filled and self._n_filled:
            told.append(f"Filled in {counted(self._n_filled, 'missing number')} with the training mean.")
        return told

    def batches(self, label: int | None = None) -> Iterator[tuple[Features, pl.Series, Any]]:
        """Features, identifiers, and the cells of the `label` column: as text, or as numbers for regression."""
        (table, positions), schema = self.opened, self.schema
        identifier = self._identifier(table, positions)
        target = [label] if label is not None and schema.task == REGRESSION else []
        as_text = {*(positions[name] for name in schema.categorical), identifier, label} - {None, *target}
        seen, usual = 0, schema.decimal
        for batch in table.batches({position for position in as_text if position is not None}):
            profiles = {position: Profile() for position in [*(positions[name] for name in schema.numeric), *target]}
            add_batch(profiles, batch, schema.missing or ())
            decimals = decimal_marks(table, profiles, self.options.decimal, usual)
            usual = "," if "," in decimals.values() else "."
            features = self._noted(schema.features(batch, positions, decimals), batch.rows, _cell_of(batch, positions))
            ids = batch.ids(identifier, "" if identifier is None else table.names[identifier], seen)
            if target:
                yield features, ids, schema.numbers(batch, target, decimals)[:, 0]
            else:
                yield features, ids, None if label is None else batch.columns[label].as_text()
            seen += len(batch)
        self._of_reader = table.notices
        if seen == 0:
            raise TableError(f"{table.name} has no data rows.")

    @needs_polars
    def _read_whole(self) -> tuple[list[tuple[Features, pl.Series]], Any]:
        return list(self), (self._of_reader, self._wild, self._unseen, self._n_filled)

    def _identifier(self, table: RawTable, positions: dict[str, int]) -> int | None:
        if self.options.id is not None:
            return find_column(table.names, self.options.id, "--id")
        if self.schema.identifier in positions:
            return positions[self.schema.identifier]
        used = {positions[name] for name in self.schema.feature_names}
        return next((i for i, name in enumerate(table.names) if i not in used and has_identifier_name(name)), None)

    def _noted(self, features: Features, rows: Any, cell: Callable[[str, int], str]) -> Features:
        """Keeps count of the values that count as missing."""
        gaps = np.isnan(features.numeric)
        self._n_filled += int(np.count_nonzero(gaps))
        wild = leave_out_wild(features.numeric, self.schema, lambda row: f"row {rows[row]:,}")
        self._wild = (self._wild + wild)[:5]
        if np.count_nonzero(unseen := features.categorical == UNSEEN):
            for name, is_new in zip(self.schema.categorical, unseen.T, strict=True):
                if is_new.any():
                    count, example = self._unseen.get(name) or (0, cell(name, int(is_new.argmax())))
                    self._unseen[name] = count + int(is_new.sum()), example
        return replace(features, wild=(np.isnan(features.numeric) & ~gaps).sum(axis=1)) if wild else features


def _cell_of(batch: Batch, positions: dict[str, int]) -> Callable[[str, int], str]:
    return lambda name, row: batch.columns[positions[name]].cell(row)
