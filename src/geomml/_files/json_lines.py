"""JSON Lines: one object a line. A JSON array of objects is read too, if it is no longer than a line may be.

polars' reader refuses the NaN that Python writes and a key whose type changes, and names no line in its errors.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from geomml._files.cells import Column, RawTable, check_width, typed_table
from geomml._files.decode import text_lines
from geomml._files.options import MOST_RECORD_BYTES, TableError
from geomml._files.python_values import column_of, kind_of_all
from geomml._files.source import Source


def is_json(first_line: str, source: Source, encoding: str) -> bool:
    start = "".join(islice(text_lines(source, encoding), 5)) if first_line in ("[", "{", "[{") else first_line
    return re.match(r'\[?\s*\{\s*("(?:[^"\\]|\\.)*"\s*:|\})', start) is not None


def open_json(source: Source, encoding: str) -> RawTable:
    types: dict[str, set[type]] = defaultdict(set)
    n_rows = 0
    for record, _ in _records(source, encoding):
        n_rows += 1
        for key, value in record.items():
            types[key].add(type(value))
        check_width(len(types), source.name)
        source.check_size(n_rows * len(types) * 8)
    if n_rows == 1 and (
        all(kinds == {dict} for kinds in types.values()) or ({"columns", "schema"} & {*types} and "data" in types)
    ):
        raise TableError(
            f"{source.name} holds the whole table in one JSON object. Save one object a row, as pandas does with "
            'to_json(orient="records", lines=True).'
        )

    def batches() -> Iterator[list[Column]]:
        records, size = [], 0
        for number, (record, length) in enumerate(_records(source, encoding), 1):
            records.append(record)
            size += max(length, 8 * len(types))
            if size >= source.chunk_bytes // 2 or number == n_rows:
                yield [column_of([record.get(key) for record in records]) for key in types]
                records, size = [], 0

    table = typed_table(source.name, "JSON Lines", list(types), list(map(kind_of_all, types.values())), batches)
    table.details["encoding"] = encoding
    return table


def _records(source: Source, encoding: str) -> Iterator[tuple[dict[str, Any], int]]:
    """Each object, and about the length of its text."""
    lines = text_lines(source, encoding)
    for number, line in enumerate(lines, 1):
        if not line:
            continue
        is_array = line.startswith("[") and number == 1
        text = _rest(line, lines, source) if is_array else line
        try:
            value = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise TableError(
                f"Line {number + getattr(error, 'lineno', 1) - 1:,} of {source.name} is not valid JSON "
                f"({getattr(error, 'msg', 'too deep, or too many digits')}). Each line must hold one whole object."
            ) from None
        for record in value if is_array else [value]:
            if not isinstance(record, dict):
                raise TableError(
                    f"Line {number:,} of {source.name} must hold a JSON object, with a key for each column."
                )
            yield record, 0 if is_array else len(line)


def _rest(first: str, lines: Iterator[str], source: Source) -> str:
    parts, size = [first], len(first)
    for line in lines:
        parts.append(line)
        if (size := size + len(line) + 1) > MOST_RECORD_BYTES:
            raise TableError(
                f"{source.name} is one JSON array of over {MOST_RECORD_BYTES >> 20} MB. Save it with one object a line."
            )
    return "\n".join(parts)
