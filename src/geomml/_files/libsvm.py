"""LIBSVM and SVMlight text: a label, then index:value pairs. A feature that a row leaves out is zero.

scikit-learn's reader takes no labels that are words and no unsorted indices, and names no line in its errors.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from geomml._files.cells import Column, RawTable, check_width, typed_table
from geomml._files.decode import text_lines
from geomml._files.options import TableError, batch_rows, quoted
from geomml._files.source import Source
from geomml._files.values import CATEGORICAL, ENTRY, NUMERIC

_PAIR = r"\d+:[-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf)"
_ROW = re.compile(rf"(?i)(?:[^\s:]+\s+)?(?:qid:\d+\s+)?{_PAIR}(?:\s+{_PAIR})*\s*")
_FEATURE = re.compile(r"feature (\d{1,9})")


def is_libsvm(source: Source, encoding: str) -> bool:
    """A row of zeros is its label alone, but a header is never a number."""
    lines = [
        line[:2000].rsplit(None, 1)[0] if len(line) > 2000 else line for _, line in islice(_lines(source, encoding), 20)
    ]
    paired = [line for line in lines if not re.fullmatch(r"[-+]?[\d.]+(\s+qid:\d+)?", line)]
    return bool(paired) and all(map(_ROW.fullmatch, paired[:3]))


def open_libsvm(source: Source, encoding: str, expected: Sequence[str]) -> RawTable:
    """The features run from index 1, or from 0 if it is used, to the last that is used or `expected`."""
    known = [int(found[1]) for name in expected if (found := _FEATURE.fullmatch(name))]
    first, last, n_rows, has_queries = min([1, *known]), max([0, *known]), 0, False
    is_multilabel = False
    for labels, queries, _, indices, _ in _parsed(source, encoding, batch_rows(1000)):
        first, last = min(first, int(indices.min(initial=1))), max(last, int(indices.max(initial=0)))
        n_rows, has_queries = n_rows + len(labels), has_queries or queries.count() > 0
        is_multilabel |= labels.str.contains(",").any()
        check_width(last - first + 2, source.name)
        source.check_size(n_rows * (last - first + 2) * 8)

    def batches() -> Iterator[list[Column]]:
        for labels, queries, rows, indices, values in _parsed(source, encoding, batch_rows(last)):
            dense = np.zeros((last - first + 1, len(labels)))
            dense[indices - first, rows] = values
            numbers = labels.cast(pl.Float64, strict=False)
            # As numbers, +1 and 1.0 are one class.
            label = Column(numbers.to_numpy()) if numbers.count() == labels.count() else Column(text=labels)
            yield [label, *[Column(text=queries)] * has_queries, *map(Column, dense)]

    features = [f"feature {index}" for index in range(first, last + 1)]
    header = ["label", *["query id"] * has_queries, *features]
    table = typed_table(source.name, "LIBSVM", header, [NUMERIC] * (1 + has_queries) + [ENTRY] * len(features), batches)
    table.may_hold_vectors, table.not_features = False, {"query id": "names a group"}
    if is_multilabel:
        table.declared[0] = CATEGORICAL
        table.notice(f"Rows of {source.name} have several labels, such as 1,2. Each set of labels counts as one label.")
    return table


def _lines(source: Source, encoding: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text_lines(source, encoding), 1):
        if line := line.partition("#")[0].strip():
            yield number, line


def _parsed(
    source: Source, encoding: str, size: int
) -> Iterator[tuple[pl.Series, pl.Series, np.ndarray, np.ndarray, np.ndarray]]:
    """For each batch of rows: their labels and query numbers, and each pair's row, index and value."""
    lines = _lines(source, encoding)
    while batch := list(islice(lines, size)):
        numbers, texts = zip(*batch, strict=True)
        parts = pl.Series(texts).str.extract_groups(r"^(?:([^\s:]+)(?:\s+|$))?(?:qid:(\d+)\s*)?(.*)$").struct.unnest()
        labels, queries, rest = parts.get_columns()
        words = rest.str.extract_all(r"\S+")
        rows = np.repeat(np.arange(len(batch)), words.list.len().to_numpy())
        pairs = words.filter(words.list.len() > 0).explode()
        left, right = pairs.str.splitn(":", 2).struct.unnest().get_columns()
        indices, values = left.cast(pl.UInt32, strict=False), right.cast(pl.Float64, strict=False)
        if len(bad := (indices.is_null() | values.is_null()).arg_true()):
            raise TableError(
                f"Line {numbers[rows[bad[0]]]:,} of {source.name} has {quoted(pairs[bad[0]])} where LIBSVM text has "
                "index:value. Mend it."
            )
        yield labels, queries, rows, indices.to_numpy().astype(np.int64), values.to_numpy()
