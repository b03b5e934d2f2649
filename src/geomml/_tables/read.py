"""From a file, or from a frame or an array in Python, to a `Table`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from itertools import accumulate, chain
from typing import Any

import numpy as np
import polars as pl

from geomml._core.runtime.forking import needs_polars
from geomml._files.cells import Batch, RawTable
from geomml._files.detect import open_files
from geomml._files.frames import column_names, has_names, is_pandas, is_path
from geomml._files.in_memory import as_matrix, open_in_memory, with_index_dates
from geomml._files.options import (
    CLASSES,
    MOST_CHARACTERS,
    REGRESSION,
    UNLABELLED,
    NoLabel,
    ReadOptions,
    TableError,
    option,
    quoted,
)
from geomml._files.values import DATE, IDENTIFIER, tidy
from geomml._files.vectors import find_vectors, with_entries
from geomml._tables.batches import batch_features, batch_numbers, category_codes, time_order, without_schema_units
from geomml._tables.features import Features
from geomml._tables.given_labels import with_given_labels, with_label_column, with_label_file
from geomml._tables.inference.labels import find_column, named_columns
from geomml._tables.inference.outlying import blank_outlying_values, bounds_by_name, missing_mark_notices
from geomml._tables.inference.survey import Survey, Surveyor
from geomml._tables.schemas import Schema
from geomml._tables.table import Table

_NAMING_ONE = ("label", "group", "id", "time")
_NAMING_MANY = ("numeric", "categorical", "date", "text", "ignore", "places")
_SYNONYMS = {"dates": "date", "place": "places"}


def read_table(path: Any, label: str | int | None = None, **options: Any) -> Table:
    """Read a file, a folder of files or a data frame as the command does, for `geomml.compare`.

    `label` is a column's name, or its position from 1. The keyword arguments are the command's reading
    flags: labels, group, id, numeric, categorical, date, text, place, ignore, missing, sep, decimal, encoding,
    header, skip_rows, sheet, keep_case, keep_footer, time and task. A table that cannot be used raises ValueError.
    """
    if not (is_path(path) or has_names(path)):
        raise TableError(f"read_table takes a path or a data frame, not a {type(path).__name__}.")
    return read_source(path, options_from({"label": label, **options}))


def options_from(arguments: dict[str, Any]) -> ReadOptions:
    """From Python's arguments, where a position may be a number and one name needs no list."""
    given = {_SYNONYMS.get(name, name): value for name, value in arguments.items() if value is not None}
    if unknown := given.keys() - {field.name for field in fields(ReadOptions)}:
        raise TypeError(f"There is no argument {min(unknown)!r}.")
    for field in fields(ReadOptions):
        value = given.get(field.name)
        if value is not None and field.default == ():
            is_many = hasattr(value, "__iter__") and not isinstance(value, str)
            given[field.name] = tuple(
                str(part) for each in (value if is_many else [value]) for part in np.ravel(each).tolist()
            )
        elif value is not None and field.name in (*_NAMING_ONE, "labels", "sheet"):
            given[field.name] = str(value)
    return ReadOptions(**given)


def open_source(source: Any, options: ReadOptions, *more_files: str, limited: bool = True) -> RawTable:
    """Open files, a frame, records or an array. `limited` refuses a file that is too large to hold in memory."""
    if options.decimal not in (None, ".", ","):
        raise TableError(f"{option('decimal')} must be '.' or ',', not {quoted(options.decimal)}.")
    if not is_path(source):
        return open_in_memory(with_index_dates(source) if options.has_outcome else source)
    expected = [options.label] if options.label and options.labels is None else []
    return open_files([os.fspath(source), *more_files], options, expected, limited=limited)


@needs_polars
def read_source(source: Any, options: ReadOptions, *more_files: str) -> Table:
    return read_raw(open_source(source, options, *more_files), options)


def read_raw(raw: RawTable, options: ReadOptions) -> Table:
    """Read all of a table, guessing whichever of the label, the task and the roles `options` leave open."""
    table, describe_row = _read_rows(surveyor_for(raw, options))
    return table if options.task == UNLABELLED else without_outlying_values(table, describe_row)


def table_from_arrays(
    X: Any, y: Any, names: Sequence[str] | None = None, name: str = "X", *, task: str | None = None, **options: Any
) -> Table:
    """Read a table whose labels are given apart. With no `task`, it is guessed from y."""
    table = with_given_labels(
        unlabelled_table(X, options_from(options | {"_labels_follow": True}), names, name), y, task
    )
    if table.classes:
        from geomml._learners.base.checks import checked_class_sizes

        checked_class_sizes(table.codes)
    return without_outlying_values(replace(table, schema=with_label_column(table.schema)))


def unlabelled_table(X: Any, options: ReadOptions, names: Sequence[str] | None = None, name: str = "X") -> Table:
    """Read X with no label. An array of finite numbers and NaN needs no survey, and is not copied."""
    options = replace(options, task=UNLABELLED)
    if is_pandas(X, 1):
        raise TableError("X is one Series. For a table of one column, pass X.to_frame().")
    matrix = None if is_path(X) or has_names(X) else as_matrix(X)
    has_roles = options.missing or any(getattr(options, flag) for flag in (*_NAMING_ONE, *_NAMING_MANY))
    if matrix is None or matrix.dtype.kind not in "biuf" or has_roles or np.isinf(matrix).any():
        return read_source(X, options)
    schema = Schema.of_numbers(matrix.shape[1], names)
    features = Features.of_numbers(matrix if matrix.dtype in (np.float32, np.float64) else matrix.astype(np.float64))
    ids = pl.Series("row", np.arange(len(matrix)) + 1)
    return Table(name, schema, features, np.zeros(len(matrix), np.intp), [], ids, options=options)


def input_attributes(X: Any, schema: Schema) -> dict[str, Any]:
    """scikit-learn's `n_features_in_` and, where all are text, `feature_names_in_`, for an X that was read so."""
    names = [name for name in column_names(X) or () if not schema.label or tidy(str(name)) != schema.label]
    names = names or schema.input_names
    is_named = schema.has_header and all(isinstance(name, str) for name in names)
    return {"n_features_in_": len(names)} | ({"feature_names_in_": np.array(names, object)} if is_named else {})


def without_outlying_values(table: Table, describe_row: Callable[[int], str] = lambda row: f"row {row + 1:,}") -> Table:
    """Treat outlying values as missing, and note where they stood. The user's own array is left as it is."""
    schema, numeric = table.schema, table.features.numeric
    if table.targets is not None:
        table = replace(table, notices=[*table.notices, *missing_mark_notices(table.targets, schema.label or "y")])
    bounds = bounds_by_name(numeric, table.codes, schema, table.options)
    if not bounds:
        return table
    schema = replace(schema, bounds=schema.bounds | bounds)
    numeric = numeric.copy(order="K") if table.in_memory else numeric
    notices = [*table.notices, *blank_outlying_values(numeric, schema, describe_row)]
    return replace(table, schema=schema, features=replace(table.features, numeric=numeric), notices=notices)


def labelled_rows(
    survey: Survey, batch: Batch, before: int, out: np.ndarray | None = None
) -> tuple[Features, np.ndarray, pl.Series]:
    """A batch's features, class codes or targets, and identifiers. `out` receives the numeric columns."""
    schema, positions, identifier = survey.schema, survey.positions, survey.schema.identifier or ""
    batch = without_schema_units(schema, batch, positions)
    if schema.task == CLASSES:
        labels = category_codes(survey.class_coder, batch.columns[positions[schema.label]])
    elif schema.task == REGRESSION:
        labels = batch_numbers(schema, batch, [positions[schema.label]], survey.decimals)[:, 0]
    else:
        labels = np.zeros(len(batch), np.intp)
    features = batch_features(schema, batch, positions, survey.decimals, out)
    blank_outlying_values(features.numeric, schema, str)
    return features, labels, batch.ids(positions.get(identifier), identifier, before)


def surveyor_for(table: RawTable, options: ReadOptions, kind: type[Surveyor] = Surveyor) -> Surveyor:
    """Prepare the first pass: join any file of labels to the table, and spread its vectors over columns."""
    if table.details["format"] == ".npy" and not (options.label or options.labels or options.task == UNLABELLED):
        raise NoLabel(
            f"{table.name} has no column names. Give a file of labels with {option('labels')}, or a position with "
            f"{option('label')}."
        )
    if options.task not in (None, CLASSES, REGRESSION, UNLABELLED):
        raise TableError(f"{option('task')} must be {CLASSES} or {REGRESSION}, not {quoted(options.task)}.")
    if options.labels is not None:
        table, options = with_label_file(table, options)
    if options.task == UNLABELLED and options.label is not None:
        options = replace(options, label=None, ignore=(*options.ignore, options.label))
    options = _by_name(options, table.names)
    named = {*(getattr(options, flag) for flag in _NAMING_ONE), *options.categorical, *options.text}
    named.update(named_columns(options.ignore, table.names))
    table.places = {table.names[find_column(table.names, name, option("places"))] for name in options.places}
    table = with_entries(table, find_vectors(table, {i for i, name in enumerate(table.names) if name in named}))
    return kind(table, options)


def _by_name(options: ReadOptions, names: list[str]) -> ReadOptions:
    """The options with each position of a column replaced by its name."""

    def named(part: str) -> str:
        return names[int(part) - 1] if part.isdecimal() and part not in names and 1 <= int(part) <= len(names) else part

    changes: dict[str, Any] = {flag: named(entry) for flag in _NAMING_ONE if (entry := getattr(options, flag))}
    changes |= {flag: tuple(map(named, named_columns(getattr(options, flag), names))) for flag in _NAMING_MANY}
    return replace(options, **changes)


def _read_rows(surveyor: Surveyor) -> tuple[Table, Callable[[int], str]]:
    """The table, and a function that says in which file and line one of its rows stood."""
    raw = surveyor.table
    batches = list(raw.batches(surveyor.text_columns()))
    survey = surveyor.survey(batches)
    schema, positions = survey.schema, survey.positions
    aside = [name for name, reason in schema.set_aside.items() if reason in (IDENTIFIER, DATE, "group")]
    aside = list(dict.fromkeys(aside + [name for name in (survey.group, survey.time) if name]))
    numeric = np.empty((survey.n_rows, len(schema.numeric)), order="F")
    starts = list(accumulate(map(len, batches), initial=0))[:-1]
    files, numbers = [batch.file for batch in batches], np.concatenate([batch.rows for batch in batches])
    waiting = dict(zip(starts, batches, strict=True))
    del batches

    def convert(start: int) -> tuple[Any, ...]:
        # Letting each batch go as it is converted halves the peak.
        batch = waiting.pop(start)
        features, labels, ids = labelled_rows(survey, batch, start, numeric[start : start + len(batch)])
        return (
            replace(features, numeric=features.numeric[:, :0]),
            labels,
            ids,
            *(batch.ids(positions[name], name, start) for name in aside),
        )

    parts, labels, ids, *texts = zip(*_each(convert, starts), strict=True)
    values = np.concatenate(labels)
    is_regression = schema.task == REGRESSION
    keep = np.flatnonzero(~np.isnan(values) if is_regression else values >= 0)
    table = Table(
        raw.name,
        schema,
        replace(Features.stacked(parts), numeric=numeric),
        np.zeros(len(values), np.intp) if is_regression else values.astype(np.intp),
        survey.classes,
        pl.concat(ids),
        unlabelled=len(values) - len(keep),
        details=raw.details,
        notices=raw.notices,
        options=surveyor.options,
        targets=values if is_regression else None,
        aside={name: pl.concat(parts) for name, parts in zip(aside, texts, strict=True)},
        index=raw.index,
    ).subset(keep)
    for name, texts in zip(schema.text, table.features.texts, strict=True):
        if max(map(len, texts), default=0) > MOST_CHARACTERS:
            raw.notice(f"Only the first {MOST_CHARACTERS:,} characters of each text in {quoted(name)} are used.")
    groups = _group_codes(table.aside[survey.group]) if survey.group else None
    times = time_order(table.aside[survey.time], survey.time) if survey.time else None

    def describe_row(row: int) -> str:
        file = files[np.searchsorted(starts, keep[row], side="right") - 1]
        return f"row {numbers[keep[row]]:,}" + f" of {file}" * (file != raw.name)

    return replace(table, groups=groups, times=times), describe_row


def _each(convert: Callable[[int], Any], starts: list[int]) -> list[Any]:
    if len(starts) == 1:
        return [convert(starts[0])]
    # This loads SciPy, which a small file can do without.
    from geomml._core.runtime.threads import share_out

    return list(chain.from_iterable(share_out(lambda run: list(map(convert, run)), starts)))


def _group_codes(groups: pl.Series) -> np.ndarray:
    if (groups == "").any():
        raise TableError(
            f"{(groups == '').sum():,} rows have no value in the group column {quoted(groups.name)}. Fill them in."
        )
    return groups.rank("dense").to_numpy().astype(np.intp) - 1
