"""An exact search whose rows come and go, at a cost in proportion to the rows changed.

The rows lie in a few segments, each with its own search and each several times the size of the next. New rows make a
new segment, and segments of like size are merged, so a row is copied a logarithmic number of times. A removed row is
masked until half its segment has gone.
"""

from dataclasses import dataclass

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.forking import fork_safe_lock
from geomml._kernels.interface import Mask
from geomml._neighbors.exact import ExactSearch

SIZE_RATIO = 8
FREE_CELLS = 1 << 14  # merging this many costs no more than a search of one more segment
ROWS_PER_QUERY = 16  # nor does merging this many rows for each query

_changing = fork_safe_lock()


@dataclass
class Segment:
    search: ExactSearch
    numbers: Ints
    alive: Mask
    n_alive: int

    @classmethod
    def of(cls, parts: list[tuple[Floats, Ints]], distance: str) -> "Segment":
        rows, numbers = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return cls(ExactSearch(rows, distance), numbers, np.ones(len(rows), bool), len(rows))

    def living(self) -> tuple[Floats, Ints]:
        if self.n_alive == len(self.alive):
            return self.search.rows, self.numbers
        return self.search.rows[self.alive], self.numbers[self.alive]

    def allowed(self, among: Mask | None) -> Mask | None:
        if among is not None:
            return among.take(self.numbers) & self.alive
        return None if self.n_alive == len(self.alive) else self.alive


class ChangingSearch:
    """A row keeps its number for good, and no number is given twice. It keeps the arrays that it is given."""

    def __init__(self, rows: Floats, distance: str, numbers: Ints | None = None, n_numbered: int | None = None) -> None:
        self.distance, self.n_alive, self.n_numbered = distance, len(rows), n_numbered or len(rows)
        self._none = rows[:0].copy(), np.empty(0, np.int64)
        self._added: list[Floats] = []
        numbers = np.arange(len(rows)) if numbers is None else numbers
        self._segments = [Segment.of([(rows, numbers)], distance)] if len(rows) else []

    def add(self, rows: Floats) -> None:
        with _changing:
            self._added.append(rows)
            self.n_alive, self.n_numbered = self.n_alive + len(rows), self.n_numbered + len(rows)

    def remove(self, numbers: Ints) -> None:
        """`numbers` are sorted and distinct. If one is absent, nothing is removed."""
        with _changing:
            segments, present, places = self._settled(0), np.zeros(len(numbers), bool), []
            for segment in segments:
                at = np.minimum(segment.numbers.searchsorted(numbers), len(segment.numbers) - 1)
                held = (segment.numbers[at] == numbers) & segment.alive[at]
                present |= held
                places.append(at[held])
            if not present.all():
                raise KeyError(int(numbers[present.argmin()]))
            for segment, at in zip(segments, places, strict=True):
                segment.alive[at] = False
                segment.n_alive -= len(at)
            self.n_alive -= len(numbers)
            self._segments = [
                segment if 2 * segment.n_alive >= len(segment.alive) else Segment.of([segment.living()], self.distance)
                for segment in segments
                if segment.n_alive
            ]

    def living(self) -> tuple[Floats, Ints]:
        """The rows, and their numbers."""
        with _changing:
            parts = [segment.living() for segment in self._settled(0)] or [self._none]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([rows for rows, _ in parts]), np.concatenate([numbers for _, numbers in parts])

    def count(self, among: Mask) -> int:
        with _changing:
            segments = self._settled(0)
        return sum(int(np.count_nonzero(among.take(segment.numbers) & segment.alive)) for segment in segments)

    def nearest(self, queries: Floats | None, k: int, among: Mask | None = None) -> tuple[Ints, Floats]:
        """As `ExactSearch.nearest`, where there are at least k rows to find. `among` has a place for every number."""
        with _changing:
            segments = self._settled(self.n_numbered if queries is None else len(queries))
            if queries is None and segments[0].n_alive < len(segments[0].alive):
                segments = self._segments = [Segment.of([segments[0].living()], self.distance)]
        first, *others = segments
        found, distances = first.search.nearest(queries, k, among=first.allowed(among))
        if first.numbers[-1] >= len(first.numbers):
            found = first.numbers.take(found)
        for segment in others:
            more, lengths = segment.search.nearest(queries, k, among=segment.allowed(among), radii=distances[:, -1])
            changed = np.flatnonzero(lengths[:, 0] < distances[:, -1])
            numbers = np.hstack([found[changed], segment.numbers.take(more[changed])])
            lengths = np.hstack([distances[changed], lengths[changed]])
            # Later segments hold higher numbers, so a stable sort leaves ties with the earlier row.
            best = np.arange(len(changed))[:, None], lengths.argsort(axis=1, kind="stable")[:, :k]
            found[changed], distances[changed] = numbers[best], lengths[best]
        return found, distances

    def _settled(self, n_queries: int) -> list[Segment]:
        """The segments, with the added rows taken in, and merged as far as suits a search of this many queries."""
        kept, size = list(self._segments), sum(map(len, self._added))
        parts: list[tuple[Floats, Ints]] = []
        merged: list[Segment] = []
        if size:
            parts = [(np.concatenate(self._added), np.arange(self.n_numbered - size, self.n_numbered))]
        free = FREE_CELLS // self._none[0].shape[1] + ROWS_PER_QUERY * n_queries
        while kept and (not size or kept[-1].n_alive <= SIZE_RATIO * size + free):
            merged.insert(0, kept.pop())
            size += merged[0].n_alive
        if parts or len(merged) > 1:
            parts = [segment.living() for segment in merged] + parts
            self._segments, self._added = [*kept, Segment.of(parts, self.distance)], []
        return self._segments
