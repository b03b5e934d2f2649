"""Pair the columns of two tables, and spell their values in one way, whichever way each file wrote them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from geomml._core.arrays import Floats, Ints
from geomml._files.number_text import matches, parse_numbers
from geomml._files.options import FEW_CATEGORIES, TableError, listed, option, quoted
from geomml._files.values import DATE_PATTERN
from geomml._jobs.linking.records import Records
from geomml._jobs.linking.tokens import normalised
from geomml._tables.inference.dates import DAY_FIRST, form_shown, seconds_of, written
from geomml._tables.inference.labels import find_column, named_columns

LEAST_SHARED_WORDS = 0.3  # An unpaired column is used if this share of its words occurs in the other table.
NAME_LENGTH = 7  # Values that are this long on average are taken for names, however few they are.
Pairing = tuple[str | None, ...]  # a column's name in each table, or None where that table lacks it


@dataclass(frozen=True)
class CodedColumn:
    """One column of all the tables' rows. Its values are either normalised texts or amounts."""

    name: str
    values: pl.Series  # the distinct ones, in order
    codes: Ints  # each row's position in `values`, or -1 if its value is missing

    @staticmethod
    def of(name: str, cells: pl.Series) -> "CodedColumn":
        codes = (cells.rank("dense").cast(pl.Int32) - 1).fill_null(-1).to_numpy()
        return CodedColumn(name, cells.drop_nulls().unique().sort(), codes)

    @property
    def is_text(self) -> bool:
        return self.values.dtype == pl.String

    @property
    def has_names(self) -> bool:
        """Whether it holds names, codes or other free text, rather than amounts or a few short categories."""
        is_varied = len(self.values) > FEW_CATEGORIES
        return self.is_text and (is_varied or self.values.str.len_chars().to_numpy().mean() >= NAME_LENGTH)


def paired_columns(tables: Sequence[Records], on: Sequence[str]) -> list[Pairing]:
    """Follow `on`, or else pair the columns whose names differ at most in case, spaces and punctuation."""
    if on:
        entries = named_columns(on, tables[0].cells)
        return list(dict.fromkeys(_chosen_pairing(tables, entry) for entry in entries))
    usable = [[name for name in table.cells if name not in table.unused] for table in tables]
    if len(tables) == 1:
        return [(name,) for name in usable[0]]
    (left, right), pairings = usable, list[Pairing]()
    for spelled in (str, lambda name: re.sub(r"[\W_]", "", name).casefold()):
        waiting = {spelled(name): name for name in right}
        pairings += [(name, waiting.pop(spelled(name))) for name in left if spelled(name) in waiting]
        left, right = (
            [name for name in usable[side] if name not in {each[side] for each in pairings}] for side in (0, 1)
        )
    if not pairings:
        raise TableError(
            f"No column has the same name in both tables. {tables[0].name} has {listed(left)}, and {tables[1].name} "
            f"has {listed(right)}. Say which belong together, as in {option('on', 'name=title,phone=tel')}."
        )
    # A full name in one table may be a first name and a surname in the other. Such columns meet in the whole row.
    pairings += [(name, None) for name in left if _shares_words(tables[0].cells[name], tables[1], usable[1])]
    return pairings + [(None, name) for name in right if _shares_words(tables[1].cells[name], tables[0], usable[0])]


def pairing_name(pairing: Pairing) -> str:
    return "=".join(dict.fromkeys(filter(None, pairing)))


def coded_columns(tables: Sequence[Records], pairings: Sequence[Pairing], decimal: str | None) -> list[CodedColumn]:
    """Stack the tables' rows, and leave out the columns that are empty."""
    coded = []
    for pairing in pairings:
        parts = [_parsed(table, name, decimal) for table, name in zip(tables, pairing, strict=True)]
        numbers, words = np.concatenate([part[0] for part in parts]), pl.concat([part[1] for part in parts])
        is_number = ~np.isnan(numbers)
        cells = pl.Series(numbers, nan_to_null=True)
        if is_number.sum() <= 9 * words.filter(~is_number).count() or _are_codes(numbers[is_number]):
            cells = normalised(cells.cast(pl.String).str.strip_suffix(".0").fill_null(words)).replace("", None)
        coded.append(CodedColumn.of(pairing_name(pairing), cells))
    return [column for column in coded if len(column.values)]


def _chosen_pairing(tables: Sequence[Records], entry: str) -> Pairing:
    names = [entry] if entry in tables[0].cells else entry.split("=", len(tables) - 1)
    sides = zip(tables, names * len(tables), strict=False)
    return tuple([*table.cells][find_column([*table.cells], name, option("on"))] for table, name in sides)


def _shares_words(cells: pl.Series, other: Records, names: list[str]) -> bool:
    def words_of(column: pl.Series) -> pl.Series:
        return normalised(column.cast(pl.String).unique()).str.join(" ").str.extract_all(r"\w{3,}")[0]

    own = words_of(cells).unique()
    shared = own.is_in(pl.concat([words_of(other.cells[name]) for name in names]).unique().implode())
    return int(shared.sum()) > LEAST_SHARED_WORDS * len(own)


def _parsed(table: Records, name: str | None, decimal: str | None) -> tuple[Floats, pl.Series]:
    """Return the cells as numbers, with NaN for those that are none, and as texts, with dates as 2024-01-31."""
    cells = table.cells[name] if name else pl.Series(dtype=pl.Float64).clear(len(table))
    if cells.dtype != pl.String:
        numbers = cells.to_numpy()
        return np.where(np.isfinite(numbers), numbers, np.nan), pl.Series(dtype=pl.String).clear(len(cells))
    column = CodedColumn.of("", cells)
    texts, readings = column.values, parse_numbers(column.values)
    numbers = readings[decimal] if decimal else max(readings.values(), key=lambda each: np.isfinite(each).sum())
    numbers[(np.abs(numbers) >= 1e15) & matches(texts, r"^\d+$")] = np.nan  # A float would round a long code.
    if np.isfinite(numbers).sum() < len(texts) / 2:
        numbers[:] = np.nan
    if (matches(texts, DATE_PATTERN) & ~matches(texts, r"^\d{4}-\d\d-\d\d$")).sum() > len(texts) / 10:
        seconds = seconds_of(texts.to_list(), form_shown(texts.to_list()))
        if (np.isnan(seconds) & ~np.isnan(seconds_of(texts.to_list(), DAY_FIRST))).any():
            table.notices.append(
                f"{quoted(name)} in {table.name} does not settle whether the day or the month comes first, so some of "
                "its dates were compared as they are written. Write them as 2024-01-31 to compare them as dates."
            )
        texts = pl.Series(list(map(written, seconds.tolist())), dtype=pl.String).fill_null(texts)
    places = column.codes % (len(texts) + 1)
    return np.append(numbers, np.nan)[places], texts.extend_constant(None, 1).gather(places).alias("")


def _are_codes(numbers: Floats) -> bool:
    """Whole numbers of one length, such as phone numbers and years, are mistyped rather than measured with error."""
    lengths = np.floor(np.log10(np.abs(numbers) + 0.5)) + 1
    usual = np.median(lengths)
    return bool((numbers % 1 == 0).all() and usual >= 4 and (lengths == usual).mean() > 0.7)
