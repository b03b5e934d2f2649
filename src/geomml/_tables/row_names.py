"""What a user calls a model's rows: their identifiers or numbers, and their labels in a pandas index."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from geomml._core.arrays import Ints
from geomml._core.runtime.notices import warn
from geomml._files.options import TableError, counted, listed, option


@dataclass(frozen=True)
class RowNames:
    ids: np.ndarray  # texts, or else numbers from 1
    index: np.ndarray | None = None
    last_number: int = 0  # of all rows that were ever named, so that no number is given twice

    @classmethod
    def of(cls, ids: np.ndarray, index: np.ndarray | None = None, n_rows: int = 0) -> Self:
        """`n_rows` counts all rows, where these are a sample."""
        return cls(ids, index, max(n_rows, len(ids) if ids.dtype.hasobject else int(ids.max())))

    @classmethod
    def numbered(cls, count: int, index: np.ndarray | None = None) -> Self:
        return cls.of(np.arange(count) + 1, index)

    @property
    def are_numbers(self) -> bool:
        return not self.ids.dtype.hasobject

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return replace(self, ids=self.ids[rows], index=None if self.index is None else self.index[rows])

    def followed_by(self, new: "RowNames") -> Self:
        """New rows that have no identifiers are numbered on."""
        ids = new.ids + self.last_number if new.are_numbers else new.ids
        if self.are_numbers == new.are_numbers:
            ids = np.concatenate([self.ids, ids])
        else:
            ids = np.array([*self.texts(), *(f"row {each}" if new.are_numbers else each for each in ids)], object)
        index = self.index
        if index is not None:
            labels = np.full(len(new), None) if new.index is None else new.index
            index = np.concatenate(
                [index, labels] if index.dtype == labels.dtype else [*map(_objects, (index, labels))]
            )
        return type(self)(ids, index, self.last_number + new.last_number)

    def texts(self) -> list[str]:
        return list(map(str, self.ids.tolist())) if self.are_numbers else self.ids.tolist()

    def positions_of(self, ids: Any) -> Ints:
        """Of every row that has one of these identifiers. One that no row has is an error."""
        if hasattr(ids, "columns"):
            raise TableError("Give the ids alone, such as one column of this table.")
        wanted = dict.fromkeys(map(_text, [ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else ids))
        positions = self.holding(wanted)
        held = set(self[positions].texts())
        if unknown := [name for name in wanted if name not in held]:
            kind = "their numbers from 1" if self.are_numbers else f"identifiers such as {listed(self.texts()[:1])}"
            raise TableError(f"The model holds no row with the id {listed(unknown, 5)}. Its rows go by {kind}.")
        return positions

    def shared_with(self, new: "RowNames") -> Ints:
        """The positions of the rows that have a new row's identifier. Numbers that were counted off are none."""
        return np.empty(0, np.intp) if new.are_numbers else self.holding(new.texts())

    def replaced_by(self, new: "RowNames", *, replace: bool) -> Ints:
        """The rows that are to make way for new ones. Without `replace` none does, and a shared id gets a warning."""
        if new.are_numbers and replace:
            raise TableError(
                f"The new rows have no identifiers, so they can replace none. Name their column with {option('id')}."
            )
        if self.are_numbers and replace:
            raise TableError("The model's rows have only numbers, so none is replaced. Use remove, and then add.")
        if repeated := [name for name, count in Counter(new.texts()).items() if name and count > 1]:
            warn(f"The new rows repeat {counted(len(repeated), 'id')}, such as {listed(repeated[:3])}. All are kept.")
        held = self.shared_with(new)
        if len(held) and not replace:
            shared = list(dict.fromkeys(self[held].texts()))
            way = (
                "The old rows go by their numbers, so give the new ones other ids or none."
                if self.are_numbers
                else f"{option('replace', True)} updates it instead."
            )
            warn(
                f"The model already holds {counted(len(shared), 'id')} of the new rows, such as {listed(shared[:3])}, "
                f"and now has both the old row and the new. {way}"
            )
        return held if replace else held[:0]

    def holding(self, ids: Iterable[str]) -> Ints:
        """The positions of the rows that have any of these identifiers. An empty one names no row."""
        wanted = set(ids) - {""}
        return np.flatnonzero([name in wanted for name in self.texts()])


def _objects(labels: np.ndarray) -> np.ndarray:
    """NumPy would turn times in nanoseconds into whole numbers."""
    return (labels.astype(f"{labels.dtype.kind}8[us]") if labels.dtype.kind in "mM" else labels).astype(object)


def _text(name: Any) -> str:
    return str(int(name)) if isinstance(name, float) and name.is_integer() else str(name).strip()
