"""Cells read as numbers, many columns at once, so that a wide table costs no more than a long one."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from geomml._files.cells import Batch, Column
from geomml._files.number_text import parse_numbers
from geomml._files.values import MISSING_NUMBER, TRUTHS

BLOCK_CELLS = 1 << 17


@dataclass(frozen=True)
class Block:
    """Each array has a row for each column."""

    positions: list[int]
    present: np.ndarray  # neither empty nor a mark for a missing number
    point: np.ndarray  # the finite number under a decimal point, or NaN
    comma: np.ndarray
    text: pl.Series | None = None  # stripped, column after column


def blocks(batch: Batch, positions: Iterable[int], marks: Collection[str]) -> Iterator[Block]:
    """`marks` are the user's own marks for missing values."""
    by_text: tuple[list[int], list[int]] = [], []
    for position in positions:
        by_text[batch.columns[position].text is not None].append(position)
    step = max(1, BLOCK_CELLS // len(batch))
    for read, alike in zip((_of_numbers, _of_text), by_text, strict=True):
        for start in range(0, len(alike), step):
            part = alike[start : start + step]
            yield read(part, [batch.columns[position] for position in part], marks)


def _of_numbers(positions: list[int], columns: list[Column], marks: Collection[str]) -> Block:
    values = _without_marks(np.array([column.numbers for column in columns], dtype=np.float64), marks)
    present = np.isfinite(values)
    if not present.all():
        present = ~np.isnan(values)
        values[np.isinf(values)] = np.nan
    return Block(positions, present, values, values)


def _of_text(positions: list[int], columns: list[Column], marks: Collection[str]) -> Block:
    shape = (len(columns), -1)
    text = pl.concat([column.text for column in columns if column.text is not None])
    text = text.str.strip_chars().str.strip_chars("\0\u200b\ufeff")
    lower = text.str.to_lowercase()
    present = ~lower.is_in([*MISSING_NUMBER, *marks]).fill_null(True).to_numpy().reshape(shape)
    point, comma = (np.where(present, values.reshape(shape), np.nan) for values in parse_numbers(text).values())
    if (truths := lower.is_in(list(TRUTHS)).fill_null(False).to_numpy().reshape(shape) & present).any():
        # True and false are numbers only among their own kind.
        truths &= (truths | ~present | (point == 0) | (point == 1)).all(axis=1, keepdims=True)
        point[truths] = comma[truths] = (lower == "true").fill_null(False).to_numpy().reshape(shape)[truths]
    for row, column in enumerate(columns):
        if column.numbers is not None:
            typed = ~np.isnan(column.numbers)
            present[row] |= typed
            point[row, typed] = comma[row, typed] = np.where(np.isinf(column.numbers), np.nan, column.numbers)[typed]
    for values in (point, comma) if marks else ():
        present &= np.isnan(values) | ~np.isnan(_without_marks(values.copy(), marks))
    return Block(positions, present, np.where(present, point, np.nan), np.where(present, comma, np.nan), text)


def _without_marks(values: np.ndarray, marks: Collection[str]) -> np.ndarray:
    for mark in numeric_marks(marks):
        values[values == mark] = np.nan
    return values


def numeric_marks(marks: Collection[str]) -> list[float]:
    """Those of the user's marks that are numbers, such as -999 or inf."""
    numbers = []
    for mark in marks:
        with suppress(ValueError):
            numbers.append(float(mark))
    return numbers
