"""Find the nearest cases among those that share a value with a row, came before it, or lie close to it in a column."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np

from geomml._cases.comparables import comparison_costs, kilometres
from geomml._columns.calendar import DAY
from geomml._columns.projections import on_globe
from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._core.runtime.caching import cached_property
from geomml._files.options import TableError, option, quoted
from geomml._model.batch import Batch
from geomml._model.model import Model
from geomml._neighbors.exact import ExactSearch
from geomml._tables.choosing import amounts_by_column, chosen_columns, features_of
from geomml._tables.features import Features

NO_CASE = -1
WIDENINGS = 8, 64  # Search these multiples of k neighbours in turn, before falling back on one search for each row.
# Comparable cases are chosen among this many of the nearest, and at most this share of all. Weights widen both.
CANDIDATES, CANDIDATE_SHARE, WEIGHTED_FACTOR = 400, 0.2, 4
SLACK = 1e-12  # Without this, rounding would put 0.4 more than 0.1 from 0.3.


class CaseFinder:
    """Finds the k nearest cases that pass the filters. A missing value or an unseen category passes no filter."""

    def __init__(self, model: Model, k: int, *, same: Any, earlier: Any, within: Any, show: Any, weights: Any) -> None:
        self._model, self._schema, self.k = model, model.schema, k
        self.shown = self._features(show, option("show"))
        self._same, self._earlier = self._features(same, option("same")), self._ordered(earlier, option("earlier"))
        amounts, places = amounts_by_column(self._schema, within, option("within")), self._schema.place_positions
        self._radii = [(places[name], amounts.pop(name)) for name in places if name in amounts]
        self._within = {
            position: self._in_units(amount, position)
            for column, amount in amounts.items()
            for position in self._ordered([column], option("within"))
        }
        self._weights: dict[int, float] = {}
        for name, weight in amounts_by_column(self._schema, weights, option("weights")).items():
            own = places.get(name, [])[:1] or self._features([name], option("weights"))
            self._weights |= dict.fromkeys(own, weight / len(own))
        pool = min(CANDIDATES, CANDIDATE_SHARE * len(model.rows))
        self.n_candidates = max(k, int(pool * (WEIGHTED_FACTOR if self._weights else model.prefers_alike)))

    @property
    def is_filtered(self) -> bool:
        return bool(self._same or self._earlier or self._within or self._radii)

    def nearest(self, batch: Batch) -> tuple[Ints, Floats]:
        """Return row numbers and distances. Where too few rows pass, the last places hold `NO_CASE` and NaN."""
        found, distances = self._passing(batch) if self.is_filtered else batch.queries.nearest_rows(self.n_candidates)
        if self.n_candidates > self.k:
            costs = comparison_costs(self._model, self._weights, batch.features, found, distances)
            best = np.arange(len(found))[:, None], np.sort(np.argsort(costs, axis=1, stable=True)[:, : self.k])
            found, distances = found[best], distances[best]
        return found, self._model.space.reported(distances)

    def _passing(self, batch: Batch) -> tuple[Ints, Floats]:
        features, queries = batch.features, batch.queries.points
        found, distances = (np.full((len(queries), self.n_candidates), blank) for blank in (NO_CASE, np.nan))
        for key, members in self._groups(features).items():
            if key not in self._stored_groups:
                continue
            for asking, rows, lengths in self._among(self._stored_groups[key], members, features, queries):
                is_found = lengths < np.inf
                found[asking, : rows.shape[1]] = np.where(is_found, rows, NO_CASE)
                distances[asking, : rows.shape[1]] = np.where(is_found, lengths, np.nan)
        return found, distances

    def _among(
        self, rows: Ints, waiting: Ints, features: Features, queries: Floats
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Yield batches of the `waiting` queries, with their nearest cases among `rows` and the distances to them."""
        store, k = self._model.predictor.stores[0], min(self.n_candidates, len(rows))
        search = ExactSearch(store.points[store.rows.point_of_row[rows]], store.distance)
        for factor in WIDENINGS if self._earlier or self._within or self._radii else (1,):
            width, unfinished = min(factor * k, len(rows)), [waiting[:0]]
            for asking in (waiting[block] for block in row_blocks(len(waiting), width)):
                near, lengths = search.nearest(queries[asking], width)
                passes = self._passes(features, asking, rows[near])
                is_done = (passes.sum(axis=1) >= k) | (width == len(rows))
                first = np.arange(len(asking))[:, None], np.argsort(~passes, axis=1, stable=True)[:, :k]
                yield asking[is_done], rows[near[first]][is_done], np.where(passes, lengths, np.inf)[first][is_done]
                unfinished.append(asking[~is_done])
            waiting = np.concatenate(unfinished)
        for asking in waiting[:, None]:
            if (passes := self._passes(features, asking, rows[None])[0]).any():
                near, lengths = search.nearest(queries[asking], k, among=passes)
                yield asking, rows[near], lengths

    def _passes(self, features: Features, asking: Ints, rows: Ints) -> np.ndarray:
        """Mark, for each query in `asking`, which of its candidate rows pass the `earlier` and `within` filters."""
        passes = np.ones(rows.shape, bool)
        for j in self._earlier:
            passes &= self._stored.column(j)[rows] < features.column(j)[asking, None]
        for j, amount in self._within.items():
            own = features.column(j)[asking, None]
            passes &= np.abs(self._stored.column(j)[rows] - own) <= amount + SLACK * (amount + np.abs(own))
        for place, radius in self._radii:
            passes &= (
                kilometres(on_globe(features, place, asking[:, None]), on_globe(self._stored, place, rows)) <= radius
            )
        return passes

    def _groups(self, features: Features) -> dict[tuple[Any, ...], Ints]:
        """Group the rows by their values in the `same` columns."""
        if not self._same:
            return {(): np.arange(len(features))}
        groups = defaultdict(list)
        for row, key in enumerate(zip(*(self._schema.values_of(features, j) for j in self._same), strict=True)):
            groups[key].append(row)
        return {key: np.array(rows) for key, rows in groups.items() if None not in key}

    @property
    def _stored(self) -> Features:
        return self._model.rows.values("a filter")

    @cached_property
    def _stored_groups(self) -> dict[tuple[Any, ...], Ints]:
        return self._groups(self._stored)

    def _features(self, given: Any, flag: str) -> list[int]:
        schema = self._schema
        # Each case shows its label and its identifier anyway.
        always = (schema.label, schema.identifier) if flag == option("show") else ()
        columns = [name for name in chosen_columns(schema, given, flag) if name not in always]
        return [position for name in columns for position in features_of(schema, name, flag)]

    def _ordered(self, given: Any, flag: str) -> list[int]:
        schema, positions = self._schema, self._features(given, flag)
        for name in (schema.feature_names[j] for j in positions):
            if name in schema.categorical or name in schema.text:
                raise TableError(
                    f"{flag} needs numbers or dates, which {quoted(name)} does not hold. Use {option('same')}."
                )
        return positions

    def _in_units(self, amount: float | timedelta, position: int) -> float:
        if isinstance(amount, timedelta):
            return amount.total_seconds()
        return amount * DAY if self._schema.feature_names[position] in self._schema.dates else amount
