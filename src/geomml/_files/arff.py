"""Weka's ARFF: declared columns, then dense or sparse rows. Only an unquoted ? is missing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import polars as pl

from geomml._files.cells import Batch, Column, RawTable, column_names
from geomml._files.decode import text_lines
from geomml._files.options import TableError, batch_rows, quoted
from geomml._files.source import Source
from geomml._files.values import CATEGORICAL, DATE, NESTED, NUMERIC, TEXT

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*|[a-z]+)")
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}},]|[^\s{{}},%]+")
_NEEDS_CARE = re.compile(r"""['"%{]""")
_KINDS = {"numeric": NUMERIC, "real": NUMERIC, "integer": NUMERIC, "date": DATE, "string": TEXT, "relational": NESTED}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}

Cells = list[str | None]


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str
    values: tuple[str | None, ...] = ()

    @property
    def zero(self) -> str | None:
        """What a sparse row means by leaving it out."""
        return "0" if self.kind == NUMERIC else next(iter(self.values), None)


def open_arff(source: Source, encoding: str) -> RawTable:
    attributes, start = _header(source, encoding)
    names, unnamed, notices = column_names([attribute.name for attribute in attributes], source.name)

    def batches(as_text: set[int]) -> Iterator[Batch]:
        rows = _rows(islice(enumerate(text_lines(source, encoding), 1), start, None), attributes, table)
        while batch := list(islice(rows, max(batch_rows(len(names)) // 8, 50))):
            numbers, cells = zip(*batch, strict=True)
            flat = pl.Series(list(chain.from_iterable(zip(*cells, strict=True))), dtype=pl.String)
            values = flat.cast(pl.Float64, strict=False).to_numpy().reshape(len(names), -1)
            plain = ((np.abs(values) < 1e15) | flat.is_null().to_numpy().reshape(values.shape)).all(axis=1)
            columns = [
                Column(values[i])
                if attribute.kind == NUMERIC and plain[i] and i not in as_text
                else Column(text=flat.slice(i * len(batch), len(batch)))
                for i, attribute in enumerate(attributes)
            ]
            for attribute, column in zip(attributes, columns, strict=True):
                if attribute.values and (odd := {*column.as_text().unique(), None} - {*attribute.values, None}):
                    table.notice(
                        f"{quoted(attribute.name)} holds {quoted(min(map(str, odd)))}, which it does not declare."
                    )
            yield Batch(columns, np.array(numbers), source.name)

    declared = {position: attribute.kind for position, attribute in enumerate(attributes)}
    details = {"format": "ARFF", "encoding": encoding}
    table = RawTable(source.name, names, batches, details, notices, unnamed, declared=declared, separator=",")
    table.may_hold_vectors = TEXT in declared.values()
    if source.limit is not None:
        # A few bytes of a sparse row stand for all its cells.
        rows = (line for line in islice(text_lines(source, encoding), start, None) if line.startswith("{"))
        source.check_size(8 * len(names) * sum(1 for _ in rows))
    return table


def _header(source: Source, encoding: str) -> tuple[list[Attribute], int]:
    """The attributes, and the number of the @data line."""
    attributes: list[Attribute] = []
    depth = 0
    for number, line in enumerate(text_lines(source, encoding), 1):
        keyword = line[:10].lower()
        if keyword.startswith("@data") and attributes:
            return attributes, number
        depth -= keyword.startswith("@end")
        if keyword != "@attribute":
            continue
        match = _ATTRIBUTE.match(line)
        if match is None:
            raise TableError(f"Line {number} of {source.name} must give an attribute's name and type.")
        name, kind = _unquoted(match[1]) or "?", _KINDS.get(match[2].lower(), TEXT)
        if depth == 0 and match[2].startswith("{"):
            tokens = _tokens(match[2])
            values = _values(tokens[1 : tokens.index("}") if "}" in tokens else None])
            attributes.append(Attribute(name, CATEGORICAL, tuple(values)))
        elif depth == 0:
            attributes.append(Attribute(name, kind))
        depth += kind == NESTED
    raise TableError(f"{source.name} is an ARFF file without @attribute lines, or without rows after @data.")


def _rows(
    lines: Iterator[tuple[int, str]], attributes: list[Attribute], table: RawTable
) -> Iterator[tuple[int, Cells]]:
    width, zeros = len(attributes), [attribute.zero for attribute in attributes]
    for number, line in lines:
        cells: Cells
        if "," in line and not _NEEDS_CARE.search(line):
            cells = [None if cell in ("?", "") else cell for cell in map(str.strip, line.split(","))]
        elif not (tokens := _tokens(line)):
            continue
        else:
            if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
                table.notice("The rows' weights were not used: each row counts once.")
                del tokens[-4 if tokens[-4] == "," else -3 :]
            if any(token[0] in "'\"" and (len(token) < 2 or token[-1] != token[0]) for token in tokens):
                raise TableError(f"Row {number:,} of {table.name} has a quote that is not closed. Close it.")
            cells = _sparse(tokens, zeros, number, table.name) if tokens[0] == "{" else _values(tokens)
        if len(cells) < width or any(cells[width:]):
            cells = _values([token for token in _tokens(line) if token != ","]) if len(cells) < width else cells
            if len(cells) != width:
                raise TableError(
                    f"Row {number:,} of {table.name} has {len(cells)} fields, but {width} attributes are declared. "
                    "Mend the row, and quote any value that holds a comma or %."
                )
        yield number, cells[:width]


def _sparse(tokens: list[str], zeros: Cells, number: int, source: str) -> Cells:
    cells, words = list(zeros), [token for token in tokens[1:-1] if token != ","]
    indices = [int(word) if word.isdecimal() and len(word) < 10 else len(zeros) for word in words[::2]]
    if tokens[-1] != "}" or len(words) % 2 or max(indices, default=0) >= len(zeros):
        raise TableError(
            f"Row {number:,} of {source} must be {{index value, ...}}, with indices from 0 to {len(zeros) - 1}."
        )
    for index, word in zip(indices, words[1::2], strict=True):
        cells[index] = _unquoted(word)
    return cells


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _values(tokens: list[str]) -> Cells:
    """Commas separate them, or else spaces do. Weka would refuse spaces in a bare value, but people write them."""
    if "," not in tokens:
        return list(map(_unquoted, tokens))
    groups: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            groups.append([])
        else:
            groups[-1].append(token)
    return [_unquoted(" ".join(group)) if group else None for group in groups]


def _unquoted(token: str) -> str | None:
    if token[0] in "'\"" and token[-1] == token[0]:
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
    return None if token == "?" else token
