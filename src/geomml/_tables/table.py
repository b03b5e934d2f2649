"""A table in memory, with its columns' roles."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from geomml._core.runtime.caching import cached_property
from geomml._files.options import ARRAY, CLASSES, IN_MEMORY, ReadOptions, counted, listed, option, quoted
from geomml._tables.features import Features
from geomml._tables.row_ids import RowIds
from geomml._tables.schemas import Schema


@dataclass(frozen=True, repr=False)
class Table:
    """What `read_table` returns and `compare` takes. Only `describe` is public."""

    name: str
    schema: Schema
    features: Features
    codes: np.ndarray  # each row's class; zeros where the task has none
    classes: list[str]
    ids: pl.Series  # the identifier column, or each row's number among the data rows from 1
    groups: np.ndarray | None = None
    unlabelled: int = 0
    details: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    options: ReadOptions = field(default_factory=ReadOptions)
    targets: np.ndarray | None = None  # for regression
    times: np.ndarray | None = None  # each row's rank in time
    aside: dict[str, pl.Series] = field(default_factory=dict)  # identifiers, unused dates, groups and times, as text
    announced: bool = False  # the user has seen the remarks
    kept: np.ndarray | None = None  # in a subset, the rows' places among all that were read
    index: np.ndarray | None = None  # of a pandas frame

    @property
    def in_memory(self) -> bool:
        """Whether it came from Python, and not from a file."""
        return self.details.get("format", ARRAY) in IN_MEMORY

    @property
    def labels(self) -> np.ndarray:
        """What is to be predicted: each row's class code, or its value."""
        return self.codes if self.targets is None else self.targets

    @property
    def class_sizes(self) -> list[int]:
        return np.bincount(self.codes, minlength=len(self.classes)).tolist() if self.classes else []

    @cached_property
    def row_ids(self) -> RowIds:
        return row_ids_of(self.ids, self.index, in_memory=self.in_memory)

    @cached_property
    def row_numbers(self) -> np.ndarray:
        """Among the data rows, from 1."""
        return 1 + (np.arange(len(self.codes)) if self.kept is None else self.kept)

    def describe(self) -> dict[str, Any]:
        """How the table was read: the `data` of `geomml inspect --json`."""
        schema = self.schema
        return {
            "rows": len(self.codes),
            "classes": len(self.classes),
            "label": schema.label,
            "numeric": list(schema.numeric),
            "categorical": list(schema.categorical),
            "dates": list(schema.dates),
            "text": list(schema.text),
            "places": list(schema.places),
            "set_aside": list(schema.set_aside),
            "set_aside_reasons": dict(schema.set_aside),
            "identifier": schema.identifier,
            "class_sizes": dict(zip(self.classes, self.class_sizes, strict=True)),
            "unlabelled_rows": self.unlabelled,
            "missing": self._missing_counts(),
            "read_as": dict(self.details),
            "notices": list(self.notices),
        }

    def remarks(self) -> list[str]:
        """All that a user should be told of how the table was read."""
        told = [*set_aside_notice(self.schema, self.options), *self.notices]
        if missing := self._missing_counts():
            told.append(
                f"{counted(sum(missing.values()), 'missing value')} in {listed(list(missing), 4)}: the mean fills in, "
                "and a column with many also notes which rows had them."
            )
        return told

    def subset(self, rows: np.ndarray) -> "Table":
        """`rows` are in order, each at most once."""
        if len(rows) == len(self.codes):
            return self
        by_row = "features", "codes", "ids", "groups", "targets", "times", "index"
        kept = {name: values[rows] for name in by_row if (values := getattr(self, name)) is not None}
        kept["kept"] = self.row_numbers[rows] - 1
        return replace(self, **kept, aside={name: values[rows] for name, values in self.aside.items()})

    def _missing_counts(self) -> dict[str, int]:
        counts = self.features.is_missing().sum(axis=0)
        return {name: count for name, count in zip(self.schema.feature_names, counts.tolist(), strict=True) if count}

    def __repr__(self) -> str:
        kind = f"{len(self.classes):,} classes" if self.schema.task == CLASSES else self.schema.task
        return f"<Table {self.name!r}: {len(self.codes):,} rows, {kind}>"


def row_ids_of(ids: pl.Series, index: np.ndarray | None, *, in_memory: bool) -> RowIds:
    """The reader numbers rows from 1, as in a file. Python's own tables count from 0."""
    return RowIds.of(ids.to_numpy() - in_memory if ids.dtype.is_integer() else ids.to_numpy(), index)


def set_aside_notice(schema: Schema, options: ReadOptions) -> list[str]:
    """Return a notice that lists the columns which were set aside without being asked for, if there are any."""
    chosen = ("ignored", "group", "time", "not streamed")
    guessed = {name: reason for name, reason in schema.set_aside.items() if reason not in chosen}
    aside = [
        f"{quoted(name)} ({why})" for name, why in guessed.items() if not (options.id and name == schema.identifier)
    ]
    more = f" and {len(aside) - 6:,} more" if len(aside) > 6 else ""
    way = f"{option('numeric')}, {option('categorical')} or {option('text')}"
    return [f"Set aside {', '.join(aside[:6])}{more}. {way} keeps one."] if aside else []
