"""Open one file or several, by what they hold rather than by what they are called."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from geomml._files.arff import open_arff
from geomml._files.cells import Batch, Column, RawTable
from geomml._files.decode import find_encoding, text_lines
from geomml._files.delimited import open_delimited
from geomml._files.excel import open_excel
from geomml._files.in_memory import open_npy
from geomml._files.json_lines import is_json, open_json
from geomml._files.libsvm import is_libsvm, open_libsvm
from geomml._files.options import ReadOptions, TableError, listed, option, quoted
from geomml._files.paths import expanded, partition, versioned_table
from geomml._files.source import Source
from geomml._files.values import MISSING_TEXT, TEXT


def open_files(names: Sequence[str], options: ReadOptions, expected: Sequence[str] = (), *, limited: bool) -> RawTable:
    """The rows of files, folders and patterns, one after another. All must have the same columns, in any order.

    `expected` are names that the header is likely to hold.
    """
    paths = expanded(names)
    if os.path.isdir(paths[0]):
        raise TableError(f"{paths[0]} is a folder with no files in it.")
    if (len(paths) > 1 or paths != list(names)) and (folder := versioned_table(paths[0])):
        raise TableError(
            f"{folder} is a Delta, Hudi or Iceberg table, and its folder may hold files that the table has dropped. "
            "Save the table's current rows as plain Parquet."
        )
    first = open_file(paths[0], options, expected, limited=limited)
    is_dataset = first.details["format"] in ("Parquet", "Feather") or partition(paths[0])
    if os.path.isdir(names[0]) and not is_dataset:
        # Any folder holds text files, and they are seldom parts of one table.
        pattern = quoted(os.path.join(names[0], "*" + os.path.splitext(paths[0])[1]), 1000)
        raise TableError(f"{names[0]} is a folder. Name a file in it, or several with a pattern such as {pattern}.")
    tables = [first, *(open_file(path, options, first.names, limited=limited) for path in paths[1:])]
    if first.details["format"] == "LIBSVM":
        # Each file names only the features that it uses.
        every = list(dict.fromkeys(name for table in tables for name in table.names))
        tables = [
            table if len(table.names) == len(every) else open_file(path, options, every, limited=limited)
            for path, table in zip(paths, tables, strict=True)
        ]
    if {table.details["format"] for table in tables} == {"JSON Lines"}:
        every = list(dict.fromkeys(name for table in tables for name in table.names))
        tables = [table.with_gaps([name for name in every if name not in table.names]) for table in tables]
    if len(paths) > 1 or paths != list(names) or set(expected) & set(partition(paths[0])):
        tables = [_with_partition(table, path) for table, path in zip(tables, paths, strict=True)]
    if len(tables) == 1:
        return tables[0]
    return _joined(tables, names[0] if len(names) == 1 else f"{first.name} and {len(paths) - 1:,} more")


def open_file(path: str, options: ReadOptions, expected: Sequence[str] = (), *, limited: bool) -> RawTable:
    source = Source(path, limited=limited)
    if source.format in ("parquet", "feather"):
        # pyarrow is slow to import.
        from geomml._files.arrow import open_arrow_file

        return open_arrow_file(source)
    if source.format == "npy":
        return open_npy(source)
    if source.format in ("xlsx", "xls"):
        return open_excel(source, options, expected)
    encoding = find_encoding(source, options.encoding)
    first = next((line for line in text_lines(source, encoding) if line and not line.startswith(("%", "#"))), "")
    if first[:9].lower() == "@relation":
        table = open_arff(source, encoding)
    elif options.sep is None and is_json(first, source, encoding):
        table = open_json(source, encoding)
    elif options.sep is None and is_libsvm(source, encoding):
        table = open_libsvm(source, encoding, expected)
    else:
        table = open_delimited(source, encoding, options, expected)
    if encoding == "cp1252" and options.encoding is None:
        table.notice(
            f"{source.name} is not UTF-8, so it was read as cp1252. If text looks wrong, set {option('encoding')}."
        )
    return table


def _with_partition(table: RawTable, path: str) -> RawTable:
    values = {key: value for key, value in partition(path).items() if key not in table.names}
    texts = [pl.Series([value], dtype=pl.String) for value in values.values()]
    # A partition has its own mark for a missing value, so NA is a value.
    literal = [
        len(table.names) + i for i, value in enumerate(values.values()) if (value or "").lower() in MISSING_TEXT - {""}
    ]
    table = replace(table, declared=table.declared | dict.fromkeys(literal, TEXT))
    return table.with_columns(list(values), lambda count, _: [Column(text=t.new_from_index(0, count)) for t in texts])


def _joined(tables: list[RawTable], name: str) -> RawTable:
    first = tables[0]
    declared: dict[int, str] = {}
    orders = []
    for table in tables:
        if odd := sorted(set(table.names) ^ set(first.names)):
            raise TableError(
                f"{table.name} and {first.name} must have the same columns, but only one has {listed(odd)}."
            )
        position = {column: i for i, column in enumerate(table.names)}
        orders.append([position[column] for column in first.names])
        declared = {i: table.declared[own] for i, own in enumerate(orders[-1]) if own in table.declared} | declared

    def batches(as_text: set[int]) -> Iterator[Batch]:
        for table, order in zip(tables, orders, strict=True):
            for batch in table.batches({order[i] for i in as_text}):
                yield replace(batch, columns=[batch.columns[i] for i in order])
            for notice in table.notices:
                joined.notice(notice)
            joined.missing_marks.update(table.missing_marks)

    vectors = any(table.may_hold_vectors for table in tables)
    joined = replace(first, name=name, batches=batches, notices=[], declared=declared, may_hold_vectors=vectors)
    return joined
