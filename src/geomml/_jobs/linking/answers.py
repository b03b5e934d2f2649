"""A person's answers to whether pairs are the same: read them, and learn from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from geomml._core.arrays import Floats, Ints
from geomml._core.stats.labels import components
from geomml._files.cells import RawTable
from geomml._files.frames import has_names, is_path
from geomml._files.options import UNLABELLED, ReadOptions, TableError, listed, option, quoted
from geomml._jobs.linking.records import Records
from geomml._tables.inference.labels import find_column
from geomml._tables.read import open_source

ANSWERS = dict.fromkeys(("yes", "y", "true", "1", "same"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
NO_ANSWER = ("", "?", "maybe", "unsure", "na", "nan")


@dataclass(frozen=True)
class Answers:
    pairs: Ints  # of shape (2, pairs), the lower row number first. The right table's rows follow the left one's.
    are_same: np.ndarray

    def __len__(self) -> int:
        return len(self.are_same)


def read_answers(known: Any, tables: Sequence[Records]) -> Answers:
    """`known` is None, a table with the columns left, right and same, its path, or a list of those."""
    is_several = isinstance(known, list | tuple) and all(is_path(each) or _is_frame(each) for each in known)
    answers: dict[tuple[int, int], bool] = {}
    names = [name for table in tables for name in table.ids.cast(pl.String)] if known is not None else []
    for source in () if known is None else known if is_several else [known]:
        raw = open_source(source, ReadOptions(task=UNLABELLED))
        for pair, is_same in _answers_in(raw, tables):
            if answers.setdefault(pair, is_same) != is_same:
                raise TableError(
                    f"The pair {listed([names[row] for row in pair])} has both yes and no. Keep one answer."
                )
    read = Answers(np.array([*answers], np.intp).reshape(-1, 2).T, np.array([*answers.values()], bool))
    if len(tables) == 1 and len(read):
        first, second = components(read.pairs[:, read.are_same], len(tables[0]))[read.pairs]
        for pair in read.pairs.T[(first == second) & ~read.are_same][:1]:
            raise TableError(
                f"The pair {listed([names[row] for row in pair])} is answered no, but answers of yes join those rows "
                "through others. Change one of the answers."
            )
    return read


def correction(features: Floats, log_odds: Floats, are_same: np.ndarray) -> Floats:
    """Fit a logistic regression that is added to the log odds. Each coefficient has a standard normal prior."""
    coefficients = np.zeros(features.shape[1])
    for _ in range(30):
        probabilities = expit(log_odds + features @ coefficients)
        # The floor keeps Newton's steps short where the log odds are confidently wrong.
        curvature = features.T * np.maximum(probabilities * (1 - probabilities), 0.1) @ features
        gradient = (are_same - probabilities) @ features - coefficients
        coefficients += np.linalg.solve(curvature + np.eye(len(coefficients)), gradient)
    return coefficients


def _is_frame(source: Any) -> bool:
    return has_names(source) and not isinstance(source, dict)


def _answers_in(raw: RawTable, tables: Sequence[Records]) -> list[tuple[tuple[int, int], bool]]:
    places = [find_column(raw.names, name, option("known")) for name in ("left", "right", "same")]
    finders, answers = [_RowFinder(table) for table in tables], []
    for batch in raw.batches(set(places)):
        for row, number in enumerate(batch.rows.tolist()):
            left, right, word = (batch.columns[place].cell(row) for place in places)
            where, word = f"Row {number:,} of {raw.name}", word.lower().removesuffix(".0")
            if word in NO_ANSWER:
                continue
            if word not in ANSWERS:
                raise TableError(f"{where} has {quoted(word)} under 'same'. Write yes or no, or leave it empty.")
            first = finders[0].row(left, where)
            second = finders[-1].row(right, where) + len(tables[0]) * (len(tables) - 1)
            if first != second:
                answers.append(((min(first, second), max(first, second)), ANSWERS[word]))
    return answers


class _RowFinder:
    """Finds a row by its id, also after a spreadsheet has dropped leading zeros or kept a protective apostrophe."""

    def __init__(self, table: Records) -> None:
        self._name, self._ids = table.name, table.ids.cast(pl.String)
        self._rows = {name: row for row, name in enumerate(self._ids)}

    def row(self, name: str, where: str) -> int:
        if name in self._rows:
            return self._rows[name]
        bare = name.removeprefix("'").removesuffix(".0").lstrip("0")
        if name and len(found := (self._ids.str.strip_chars_start("0") == bare).arg_true()) == 1:
            return int(found[0])
        raise TableError(
            f"{where} names {quoted(name)}, but no row of {self._name} has that id. Its ids are like "
            f"{quoted(self._ids[0])}. Use the same tables, in the same order, as for the review."
        )
