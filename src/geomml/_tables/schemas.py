"""The columns of a table with their roles, and the step from cells to numbers and codes."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from geomml._core.parameters import check_count
from geomml._core.runtime.caching import cached_property
from geomml._files.options import CLASSES, FEW_CATEGORIES, UNLABELLED, option
from geomml._files.values import MISSING_TEXT, TRUTHS, class_key, tidy
from geomml._tables.features import FIRST_ADDED, MISSING, UNSEEN, Features
from geomml._tables.inference.dates import POSIX_LAST_YEAR, form_shown, seconds_of, written


class Coder:
    """Finds a value's position among known classes or categories, however it is spelled."""

    def __init__(self, known: Sequence[str], keep_case: bool, marks: Collection[str], added: Sequence[str]) -> None:
        self.keep_case, self.marks = keep_case, MISSING_TEXT.union(marks) if marks else MISSING_TEXT
        self.positions = {class_key(text, keep_case): code for code, text in enumerate(known)}
        self.exact = {text: code for code, text in enumerate(known)}
        # True, true and 1 are one boolean as three libraries write it.
        truths = [_truth(key) for key in self.positions]
        self.truths = {} if None in truths else dict(zip(truths, self.positions.values(), strict=True))
        self.positions |= {class_key(text, keep_case): FIRST_ADDED - place for place, text in enumerate(added) if text}

    def code(self, text: str) -> int:
        if (code := self.exact.get(text)) is not None:
            return code
        key = class_key(text, self.keep_case)
        if key in self.positions:
            return self.positions[key]
        return MISSING if tidy(text).lower() in self.marks else self.truths.get(_truth(key), UNSEEN)


def _truth(key: str) -> int | None:
    return int(key) if key in ("0", "1") else TRUTHS.get(key.lower())


@dataclass(frozen=True)
class Schema:
    """A table's columns, their roles, and how its cells were read."""

    columns: list[str]  # all of them, in the file's order, with a vector's entries one by one
    label: str  # empty where there is none
    numeric: list[str]
    categorical: dict[str, list[str]]  # each column's categories
    set_aside: dict[str, str]  # each column's reason
    identifier: str | None = None
    has_header: bool = True
    decimal: str = "."
    missing: list[str] | None = None  # the user's own marks, in lower case
    keep_case: bool = False
    task: str = CLASSES
    label_type: str = "str"  # or "int", "bool" or "float"
    # For a column that had outlying values: the lowest and highest that count. Others are missing.
    bounds: dict[str, list[float]] = field(default_factory=dict)
    spellings: dict[str, list[str]] = field(default_factory=dict)  # of categories in training, other than their names
    dates: dict[str, str] = field(default_factory=dict)  # each column's form
    text: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)  # of the numeric columns, and the label, that had one
    optional: list[str] = field(default_factory=list)  # features that a new table may lack
    with_gaps: list[str] = field(default_factory=list)  # features in which a missing value is nothing new
    time: str | None = None  # the column that the user named as ordering the rows in time
    last_time: float | None = None  # among a model's rows
    added: dict[str, list[str]] = field(default_factory=dict)  # categories that only added rows have; "" once removed
    constants: dict[str, str] = field(default_factory=dict)  # the one value of each column set aside as constant
    group: str | None = None  # the column that the user named as marking groups of related rows
    repeating_ids: list[str] = field(default_factory=list)  # the columns of ids that are used as categories
    zones: dict[str, str] = field(default_factory=dict)  # the zone of each date column's clock; UTC if it is not listed
    last_years: dict[str, int] = field(default_factory=dict)  # the latest year that a two-digit year can be, by column
    places: dict[str, list[str]] = field(default_factory=dict)  # each place's latitude and longitude, among `numeric`
    wordy: list[str] = field(default_factory=list)  # the numeric columns that had stray text in training
    ordered: list[str] = field(default_factory=list)  # the categorical columns that list their categories in order

    @classmethod
    def of_numbers(cls, width: int, names: Sequence[str] | None = None) -> "Schema":
        """Describe a matrix, whose columns are all numeric and may have no names."""
        columns = [f"column {i + 1}" for i in range(width)] if names is None else list(map(tidy, names))
        return cls(columns, "", columns, {}, {}, has_header=names is not None, task=UNLABELLED)

    def times_of(self, features: Features) -> np.ndarray | None:
        """The values of the time column, if that is a feature of numbers or dates."""
        if self.time in self.dates:
            return features.dates[list(self.dates).index(self.time)]
        return features.numeric[:, self.numeric.index(self.time)] if self.time in self.numeric else None

    def with_last_time(self, features: Features) -> "Schema":
        """For a model that holds these rows too."""
        if (times := self.times_of(features)) is None:
            return self
        last = np.fmax.reduce(times, initial=-np.inf if self.last_time is None else self.last_time)
        return replace(self, last_time=float(last))

    @cached_property
    def feature_names(self) -> list[str]:
        return [*self.numeric, *self.categorical, *self.dates, *self.text]

    @property
    def group_feature(self) -> str | None:
        """The group column that the user named, if it is a feature whose values can be told known or new."""
        return self.group if self.group in (*self.numeric, *self.categorical, *self.dates) else None

    @property
    def private_ids(self) -> list[str]:
        """The categorical columns whose values may identify someone, and so must not stand in an export."""
        return [name for name in self.repeating_ids if name in self.optional]

    @property
    def width(self) -> int:
        """About how many columns distances are measured on. Only the fitted steps know exactly."""
        n_indicators = sum(len(names) if len(names) <= FEW_CATEGORIES else 2 for names in self.categorical.values())
        return len(self.numeric) + n_indicators + 8 * (len(self.dates) + len(self.text) + len(self.places))

    @cached_property
    def is_plain(self) -> bool:
        """Whether every column is used, as the numbers that it holds."""
        return self.numeric == self.input_names and not (self.bounds or self.units or self.vectors or self.missing)

    @cached_property
    def input_names(self) -> list[str]:
        """The columns of X: all but the label, with each vector as one."""
        return self.as_given([name for name in self.columns if name != self.label])

    def has_changed(self, name: str, cell: str | None) -> bool:
        """Whether a cell of a column that was constant in training holds some other value."""
        if self.coder([self.constants[name]]).code(cell or "") != UNSEEN:
            return False
        with suppress(ValueError):
            return float(str(cell).replace(",", ".")) != float(self.constants[name].replace(",", "."))
        return True

    @property
    def has_effects(self) -> bool:
        """Whether a step may learn from the labels."""
        return bool(self.dates or self.text) or any(len(names) > FEW_CATEGORIES for names in self.categorical.values())

    @cached_property
    def coders(self) -> list[Coder]:
        return [self.coder(categories, self.added.get(name, ())) for name, categories in self.categorical.items()]

    @cached_property
    def vectors(self) -> dict[str, int]:
        """The length of each column of vectors that has a feature among its entries."""
        lengths: dict[str, int] = {}
        for name in self.columns:
            stem = name.rpartition("[")[0]
            if stem and name == f"{stem}[{lengths.get(stem, 0)}]":
                lengths[stem] = lengths.get(stem, 0) + 1
        used, whole = {name.rpartition("[")[0] for name in self.feature_names}, set(self.columns)
        return {stem: length for stem, length in lengths.items() if stem in used and stem not in whole}

    def as_given(self, names: Sequence[str]) -> list[str]:
        """With each vector's entries as one column again."""
        if not self.vectors:
            return list(names)
        return list(
            dict.fromkeys(stem if (stem := name.rpartition("[")[0]) in self.vectors else name for name in names)
        )

    @cached_property
    def place_positions(self) -> dict[str, list[int]]:
        return {name: list(map(self.numeric.index, pair)) for name, pair in self.places.items()}

    @cached_property
    def given_names(self) -> list[str]:
        """For each feature, the name that a user knows it by: its place's, its vector's, or its own."""
        places = {column: name for name, pair in self.places.items() for column in pair}
        return [places.get(name) or self.as_given([name])[0] for name in self.feature_names]

    @cached_property
    def given_positions(self) -> np.ndarray:
        """For each feature, the position of its name among the distinct `given_names`."""
        positions: dict[str, int] = {}
        return np.array([positions.setdefault(name, len(positions)) for name in self.given_names])

    def by_given_name(self, amounts: np.ndarray) -> dict[str, float]:
        """Add up an amount for each feature by `given_names`, and put the largest in size first."""
        names, totals = list(dict.fromkeys(self.given_names)), np.bincount(self.given_positions, amounts) + 0.0
        return {names[j]: float(totals[j]) for j in np.argsort(-np.abs(totals), stable=True)}

    def values_of(self, features: Features, position: int) -> list[Any]:
        """One feature as the user wrote it, with None for whatever counts as missing."""
        name, cells = self.feature_names[position], features.column(position).tolist()
        if name in self.categorical:
            known, added = self.categorical[name], self.added.get(name, [])
            return [known[c] if c >= 0 else added[FIRST_ADDED - c] if c <= FIRST_ADDED else None for c in cells]
        if name in self.dates:
            return list(map(written, cells))
        return [cell or None if isinstance(cell, str) else None if math.isnan(cell) else cell for cell in cells]

    def knows_codes(self, codes: np.ndarray) -> bool:
        lowest = [UNSEEN - len(self.added.get(name, ())) for name in self.categorical]
        return bool(((codes >= lowest) & (codes < list(map(len, self.categorical.values())))).all())

    def without_rare(self, counts: Sequence[np.ndarray], least: int) -> "Schema":
        """Without any mention of the categories whose counts are below `least`."""
        pairs = zip(self.categorical.items(), counts, strict=True)
        kept = {name: list(compress(values, sizes >= least)) for (name, values), sizes in pairs}
        return self._with_categories(kept)

    def without(self, gone: Features, left: Features) -> "Schema":
        """Without the categories and the time that only the rows that are gone had. The others keep their codes."""
        kept = {name: list(values) for name, values in self.categorical.items()}
        for values, own, others in zip(kept.values(), gone.categorical.T, left.categorical.T, strict=True):
            for code in np.setdiff1d(own[own >= 0], others).tolist():
                values[code] = f"(removed {code + 1})"
        return replace(self._with_categories(kept), added=self.added_among(left), last_time=None).with_last_time(left)

    def added_among(self, rows: Features | None) -> dict[str, list[str]]:
        """`added`, without the names that none of a model's rows has."""
        added = {}
        for name, codes in zip(self.categorical, rows.categorical.T, strict=True) if rows and self.added else ():
            if places := set((FIRST_ADDED - codes[codes <= FIRST_ADDED]).tolist()):
                added[name] = [self.added[name][place] * (place in places) for place in range(max(places) + 1)]
        return added

    def _with_categories(self, kept: dict[str, list[str]]) -> "Schema":
        coders = {name: self.coder(values) for name, values in kept.items()}
        spellings = {name: [t for t in texts if coders[name].code(t) >= 0] for name, texts in self.spellings.items()}
        return replace(self, categorical=kept, spellings=spellings)

    def coder(self, known: Sequence[str], added: Sequence[str] = ()) -> Coder:
        return Coder(known, self.keep_case, self.missing or (), added)

    def typed_labels(self, classes: Sequence[str]) -> np.ndarray:
        """The classes in the type that they were given in."""
        if self.label_type == "bool":
            return np.array([name.lower() == "true" for name in classes])
        if self.label_type == "int":
            whole = list(map(int, classes))
            kinds = (kind for kind in (np.int64, np.uint64) if np.iinfo(kind).min <= min(whole))
            return np.array(whole, dtype=next((kind for kind in kinds if max(whole) <= np.iinfo(kind).max), object))
        kind: Any = float if self.label_type == "float" else str
        return np.array(classes, dtype=kind)

    def typed(self, labels: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """Class codes as the labels that they stand for. Values stay as they are."""
        return self.typed_labels(classes)[labels] if classes else labels

    def check_outputs(self, n_components: int | None) -> None:
        """Refuse more outputs than there could be. A fit that has fewer columns than this keeps them all."""
        most = len(self.numeric) + sum(map(len, self.categorical.values())) + len(self.with_gaps)
        if (
            n_components is not None
            and check_count("n_components", n_components) > most
            and not (self.dates or self.text)
        ):
            raise ValueError(f"{option('n_components', n_components)} is too many: the table has only {most} columns.")

    def text_cell(self, cell: str | None) -> str:
        """Empty for a missing value."""
        text = tidy(cell or "")
        return "" if (key := text.lower()) in MISSING_TEXT or key in (self.missing or ()) else text

    def blank_row(self) -> Features:
        numeric, categorical = np.zeros((1, len(self.numeric))), np.full((1, len(self.categorical)), MISSING)
        return self.with_dates_and_text(numeric, categorical, {name: [None] for name in (*self.dates, *self.text)})

    def with_dates_and_text(
        self, numeric: np.ndarray, categorical: np.ndarray, cells: Mapping[str, list[Any]]
    ) -> Features:
        tidied = {cell: self.text_cell(cell) for cell in set().union(*cells.values())}
        texts = {name: list(map(tidied.__getitem__, column)) for name, column in cells.items()}
        dates = []
        for name, usual in self.dates.items():
            zone, last_year = self.zones.get(name, "UTC"), self.last_years.get(name, POSIX_LAST_YEAR)
            dates.append(seconds_of(texts[name], form_shown(texts[name], usual, name) or usual, zone, last_year))
        return Features(numeric, categorical, dates, [np.array(texts[name], object) for name in self.text])
