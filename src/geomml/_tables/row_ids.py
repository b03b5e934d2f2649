"""The ids by which users name a model's rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from geomml._core.arrays import Ints
from geomml._core.runtime.notices import warn
from geomml._files.frames import column_names, plain_label
from geomml._files.options import TableError, counted, listed, option

# Where ids come from, in order of preference. The texts appear in messages.
IDENTIFIERS, INDEX_LABELS, POSITIONS = "identifiers", "index labels", "positions"


@dataclass(frozen=True)
class RowIds:
    """The rows' ids, and which kind of `source` they came from."""

    ids: np.ndarray  # whole numbers or texts
    source: str
    next_number: int  # for an added row that has no id. It only rises, so that no number is given twice.
    index: np.ndarray | None = None  # the labels of a pandas frame's rows, in their own type
    counts_from_one: bool = False  # A model from format 3 or earlier numbers all rows that lack an identifier from 1.

    @classmethod
    def of(cls, ids: np.ndarray, index: np.ndarray | None = None) -> Self:
        """Make ids from an identifier column's texts, or else from a pandas index, or else from the rows' positions."""
        if ids.dtype.hasobject:
            return cls(ids, IDENTIFIERS, len(ids) + 1, index)
        if index is None:
            return cls(ids, POSITIONS, int(ids.max()) + 1)
        if index.dtype.kind in "iu" and int(index.max()) < 2**62:
            return cls(index.astype(np.int64), INDEX_LABELS, max(int(index.max()) + 1, 0), index)
        return cls(np.array(list(map(_text, index)), object), INDEX_LABELS, len(index), index)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return replace(self, ids=self.ids[rows], index=None if self.index is None else self.index[rows])

    def texts(self) -> list[str]:
        return list(map(str, self.ids.tolist()))

    def positions_of(self, ids: Any) -> Ints:
        """Find every row that has one of these ids. An id that no row has is an error."""
        if column_names(ids) is not None:
            raise TableError("Give the ids alone, such as one column of this table.")
        wanted = dict.fromkeys(map(_text, [ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else ids))
        positions = self.holding(wanted)
        held = set(self[positions].texts())
        if unknown := [name for name in wanted if name not in held]:
            raise TableError(
                f"The model holds no row with the id {listed(unknown, 5)}. "
                f"Its rows go by their {self.source}, such as {listed(self.texts()[:1])}."
            )
        return positions

    def holding(self, ids: Iterable[str]) -> Ints:
        """Find the rows that have any of these ids. An empty id names no row."""
        wanted = set(ids) - {""}
        return np.flatnonzero([name in wanted for name in self.texts()])

    def of_new_rows(self, new: "RowIds") -> "RowIds":
        """Return the ids that this model knows some new rows by."""
        is_numbered = self.counts_from_one and new.source != IDENTIFIERS
        return replace(new, ids=np.arange(len(new)) + 1, source=POSITIONS) if is_numbered else new

    def extended(self, new: "RowIds", *, replaces: bool) -> tuple[Self, Ints]:
        """Return the ids with the new rows' after them, and the positions of any old rows that those replace."""
        new = self.of_new_rows(new)
        if replaces and self.source == POSITIONS:
            raise TableError("The model's rows have only numbers, so none can be replaced. Use remove, and then add.")
        if replaces and new.source != self.source:
            raise TableError(f"The new rows have no {self.source}, by which the model's rows go, so they replace none.")
        if not replaces and self._are_only_positions(new):
            return self._followed_by(self._numbered_on(new)), np.empty(0, np.intp)
        if repeated := [name for name, count in Counter(new.texts()).items() if name and count > 1]:
            warn(f"The new rows repeat {counted(len(repeated), 'id')}, such as {listed(repeated[:3])}. All are kept.")
        if len(held := self.holding(new.texts())) and not replaces:
            shared = list(dict.fromkeys(self[held].texts()))
            way = (
                "Give the new rows other ids" if new.source != self.source else f"{option('replace', True)} updates it"
            )
            warn(
                f"The model already holds {counted(len(shared), 'id')} of the new rows, such as {listed(shared[:3])}, "
                f"and now has both the old row and the new. {way} instead."
            )
        return self._followed_by(new), held if replaces else held[:0]

    def _are_only_positions(self, new: "RowIds") -> bool:
        """Whether the new rows lack ids that can be compared with this model's."""
        if new.source != INDEX_LABELS:
            return new.source == POSITIONS
        if self.source == POSITIONS:
            return not new.ids.dtype.hasobject and int(new.ids.min()) < self.next_number
        is_default = np.array_equal(new.ids, np.arange(len(new)))
        return self.source == IDENTIFIERS or (is_default and len(self.holding(new.texts())) > 0)

    def _numbered_on(self, new: "RowIds") -> "RowIds":
        ids = (new.ids - new.ids[0] if new.source == POSITIONS else np.arange(len(new))) + self.next_number
        if new.source == INDEX_LABELS and self.source != IDENTIFIERS:
            warn(
                f"The new rows' index labels clash with ids that the model has given out, so their ids are {ids[0]} "
                f"to {ids[-1]}. To keep its labels, give the frame an index that is not in use."
            )
        texts = np.array([f"row {number}" for number in ids.tolist()], object) if self.ids.dtype.hasobject else ids
        return replace(new, ids=texts, next_number=int(ids[-1]) + 1)

    def _followed_by(self, new: "RowIds") -> Self:
        are_alike, index = self.ids.dtype.hasobject == new.ids.dtype.hasobject, self.index
        ids = np.concatenate([self.ids, new.ids]) if are_alike else np.array([*self.texts(), *new.texts()], object)
        if index is not None:
            both = index, np.full(len(new), None) if new.index is None else new.index
            index = np.concatenate(both if both[0].dtype == both[1].dtype else list(map(_objects, both)))
        return replace(self, ids=ids, index=index, next_number=max(self.next_number + len(new), new.next_number))


def _objects(labels: np.ndarray) -> np.ndarray:
    """Convert to Python objects. NumPy alone would turn times in nanoseconds into whole numbers."""
    return (labels.astype(f"{labels.dtype.kind}8[us]") if labels.dtype.kind in "mM" else labels).astype(object)


def _text(label: Any) -> str:
    """Spell an id in one way, whichever type it is given in."""
    if hasattr(label, "to_timedelta64"):
        label = label.to_timedelta64()
    label = plain_label(_objects(np.array([label]))[0] if isinstance(label, np.datetime64 | np.timedelta64) else label)
    is_whole = isinstance(label, float) and label.is_integer()
    return str(int(label)) if is_whole else str(label).strip().removesuffix(" 00:00:00")
