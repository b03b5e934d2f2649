"""Among cases that are about equally near in the learned space, prefer those that a person would call alike."""

import re

import numpy as np

from geomml._columns.projections import on_globe
from geomml._core.arrays import Floats, Ints
from geomml._model.model import Model
from geomml._tables.features import Features

EARTH_RADIUS = 6371.0088  # kilometres
# A cost of 1 counts about as much as a learned distance that is e times as long.
PLACE_COST, DATE_COST, CHOSEN_COST, KIND_FACTOR = 0.7, 1.0, 2.0, 8
_NAMES_A_KIND = re.compile(
    r"(?i)type|kind|categor|model|brand|species|neighbo|district|zon(e|ing)|region|city|town|county|country|zip|postc"
)


def kilometres(starts: Floats, ends: Floats) -> Floats:
    """Return the great-circle distances between points on the unit sphere."""
    return 2 * EARTH_RADIUS * np.arcsin(np.minimum(np.linalg.norm(starts - ends, axis=-1) / 2, 1))


def comparison_costs(
    model: Model, weights: dict[int, float], features: Features, found: Ints, distances: Floats
) -> Floats:
    """Return how poor a comparable each stored row in `found` is. `weights` are the user's, by feature position."""
    schema, costs = model.schema, _log_ratios(distances)
    places, stored = {pair[0]: pair for pair in schema.place_positions.values()}, model.rows.values("weights")
    for j, (name, given) in enumerate(zip(schema.feature_names, schema.given_names, strict=True)):
        is_kind = name in schema.categorical and _NAMES_A_KIND.search(name)
        usual = (KIND_FACTOR if is_kind else 1) / features.n_columns**0.5
        usual = PLACE_COST if j in places else DATE_COST / len(schema.dates) if name in schema.dates else usual
        usual *= model.prefers_alike and (j in places or (name == given and name not in schema.text))
        if not (weight := weights[j] * CHOSEN_COST if j in weights else usual):
            continue
        if j in places:
            lengths = kilometres(on_globe(features, places[j])[:, None], on_globe(stored, places[j], found))
            costs += weight * np.nan_to_num(_log_ratios(lengths), nan=3)
        else:
            costs += weight * _differences(model, j, features.column(j)[:, None], found)
    return costs


def _differences(model: Model, position: int, own: np.ndarray, found: Ints) -> Floats:
    """Return how much the found rows differ in one column: by the share of all rows that lie between, or by kind."""
    stored = model.rows.values("weights").column(position)
    if own.dtype.hasobject:
        return 1.0 * (own != stored[found])
    if (key := ("ranks", position)) not in model.cache:
        ordered = np.sort(stored)
        model.cache[key] = ordered, (ordered.searchsorted(stored) + ordered.searchsorted(stored, "right")) / len(stored)
    ordered, doubled_ranks = model.cache[key]
    below, above = (ordered.searchsorted(own, side) / len(ordered) for side in ("left", "right"))
    if own.dtype.kind == "i":
        # It says much if a case lacks the row's category, both when that is rare and when nearly all rows have it.
        return (own != stored[found]) * ((own >= 0) * -np.log((above - below) * (1 - above + below) + 0.02) / 2)
    return np.abs(doubled_ranks[found] - (below + above)) * ~np.isnan(own)


def _log_ratios(lengths: Floats) -> Floats:
    """Put each line's lengths on a log scale that levels off below a tenth of their mean."""
    means = np.nansum(lengths, axis=1, keepdims=True) / (lengths >= 0).sum(axis=1, keepdims=True).clip(1)
    return np.log1p(10 * lengths / (means + 1e-300))
