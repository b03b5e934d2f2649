"""Encode places, the order of ordered categories, and the time between dates. Each is a linear map of a few inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from geomml._columns.calendar import DAY
from geomml._columns.step import ColumnStep, Fitted, TrainingRows, rounded_to
from geomml._core.arrays import Floats, Ints
from geomml._files.options import UNLABELLED
from geomml._tables.features import Features

DIRECTIONS, MOST_GAPS = 16, 15
SQUASH = 0.1  # With a label, outputs level off at 1 / SQUASH, so that a stray place or date does not dominate.


@dataclass(frozen=True)
class Projections(ColumnStep):
    """With x = `_inputs` · weights − offset, the output is x / (1 + squash |x|), or 0 if an input to it is missing."""

    places: Ints  # the positions of each place's latitude and longitude
    columns: Ints  # the positions of the ordered categories and the dates
    weights: Floats
    offset: Floats
    output_owners: Ints
    squash: float

    is_ranked = False

    @property
    def owners(self) -> Ints:
        return self.output_owners

    def transform(self, features: Features) -> Floats:
        outputs = _projected(_inputs(features, self.places, self.columns), self.weights) - self.offset
        return np.where(np.isnan(outputs), 0, outputs / (1 + self.squash * np.abs(outputs)))

    def export(self) -> dict[str, np.ndarray]:
        return {f"projection_{name}": np.asarray(value) for name, value in vars(self).items()}


def on_globe(features: Features, place: Ints | list[int], rows: Ints | slice = slice(None)) -> Floats:
    """Return each row's point on the unit sphere, given the positions of a latitude and a longitude."""
    north, east = (np.radians(features.numeric[rows, j], dtype=float) for j in place)
    return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1)


def _inputs(features: Features, places: Ints, columns: Ints) -> Floats:
    others = [np.where(x < 0, np.nan, x) if x.dtype.kind == "i" else x for x in map(features.column, columns)]
    return np.column_stack([features.numeric[:, :0], *(on_globe(features, place) for place in places), *others])


def _projected(inputs: Floats, weights: Floats) -> Floats:
    is_missing = np.isnan(inputs)
    return np.where(is_missing @ (weights != 0), np.nan, np.where(is_missing, 0, inputs) @ weights)


def fit_projections(rows: TrainingRows) -> Fitted:
    schema, parts = rows.schema, []
    dates = [*schema.dates] if schema.task != UNLABELLED and len(schema.dates) > 1 else []
    places = np.array(list(schema.place_positions.values()), np.intp).reshape(-1, 2)
    columns = np.array([schema.feature_names.index(name) for name in (*schema.ordered, *dates)], np.intp)
    inputs = _inputs(rows.features, places, columns)[rows.weights > 0]
    for weights, owners in _directions(inputs, places, columns, len(dates)):
        known = (outputs := _projected(inputs, weights))[~np.isnan(outputs).any(axis=1)]
        if len(known) and (radii := np.linalg.norm(known - (centre := np.median(known, axis=0)), axis=1)).any():
            spread = np.sqrt(np.mean(np.minimum(radii, np.quantile(radii[radii > 0], 0.95)) ** 2) / min(len(owners), 2))
            # These are rounded, so that they reveal no row.
            unit = 1 / rounded_to(spread, spread / 8)
            parts.append((weights * unit, rounded_to(centre * unit, 1 / 16), owners))
    if parts:
        weights, offset, owners = map(np.hstack, zip(*parts, strict=True))
        step = Projections(places, columns, weights, offset, owners, SQUASH * (schema.task != UNLABELLED))
        yield step, step.transform(rows.features)


def _directions(inputs: Floats, places: Ints, columns: Ints, n_dates: int) -> Iterator[tuple[Floats, Ints]]:
    """Yield the weights and the owners of each set of outputs that share one scale."""
    axes, angles = np.eye(inputs.shape[1]), np.arange(DIRECTIONS) * np.pi / DIRECTIONS
    for start, place in zip(range(0, inputs.shape[1], 3), places, strict=False):
        # Trees split on one output at a time, so they get many compass directions. The scaling preserves distances.
        x, y, z = np.nansum(inputs[:, start : start + 3], axis=0)
        north, east = np.round([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)], 2)
        up = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
        eastward = [-np.sin(east), np.cos(east), 0]
        compass = np.outer(np.cross(up, eastward), np.cos(angles)) + np.outer(eastward, np.sin(angles))
        weights = axes[:, start : start + 3] @ np.column_stack([compass * np.sqrt(2 / DIRECTIONS), up])
        yield weights, place[np.append(np.abs(np.sin(angles)) > 0.8, False) * 1]
    axes, n_ordered = axes[:, 3 * len(places) :], len(columns) - n_dates
    yield from ((axes[:, [j]], columns[[j]]) for j in range(n_ordered))
    is_clock = [not (np.abs(column) >= DAY).any() for column in inputs.T[3 * len(places) :]]
    pairs = ((i, j) for i, j in combinations(range(n_ordered, len(columns)), 2) if is_clock[i] == is_clock[j])
    yield from ((axes[:, [j]] - axes[:, [i]], columns[[j]]) for i, j in islice(pairs, MOST_GAPS))
