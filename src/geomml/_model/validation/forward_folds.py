"""Find the column that orders the rows in time, and make folds that train on the past and hold out what follows."""

import re

import numpy as np

from geomml._columns.calendar import range_of
from geomml._core.arrays import Floats, Ints
from geomml._tables.features import Features
from geomml._tables.schemas import Schema

CUTS, WINDOW = (0.6, 0.73, 0.86), 0.25  # A fold trains on one of these shares of the rows, and holds out the next 25%.
LEAST_KEPT = 30
NEW_SHARE = 0.25  # In a table with groups, about this share of the held-out rows or more belongs to unseen groups.
_BIRTH = re.compile(r"(?i)birth(?!s)|born|(^|[\W_])dob($|[\W_])")


def time_column(schema: Schema, features: Features) -> str | None:
    """Return the feature that the user named as the time, or else the latest date that most rows have.

    A row's other dates, such as when a customer signed up, usually come before the one at which it is predicted.
    """
    if schema.time is not None:
        return schema.time if schema.time in (*schema.dates, *schema.numeric) else None
    medians = {}
    for name, times in zip(schema.dates, features.dates, strict=True):
        known = times[~np.isnan(times)]
        # A time of day has no date, and so falls on the first day of 1970.
        if 2 * len(known) > len(times) and np.ptp(known) and np.abs(known).max() > 86_400 and not _BIRTH.search(name):
            medians[name] = np.median(known)
    return max(medians, key=medians.__getitem__, default=None)


def usable_times(times: Floats) -> Floats:
    """Return the times with NaN in place of those far from all others, such as the placeholder 9999-12-31."""
    low, high = range_of(np.unique(times[~np.isnan(times)]))
    return np.where((times >= low) & (times <= high), times, np.nan)


def forward_folds(times: Floats, groups: Ints | None, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each fold's masks of the kept cases and of the held-out ones. Cases with one time stay together."""
    ordered, folds = np.sort(times[~np.isnan(times)]), []
    places = [int(share * len(ordered)) for share in CUTS] if len(ordered) else []
    for cut, place in {ordered[place]: place for place in places}.items():
        stop = ordered[min(place + int(WINDOW * len(ordered)), len(ordered) - 1)]
        kept, out = times < cut, (times >= cut) & (times <= stop)
        if groups is not None and np.isin(groups[out], groups[kept]).mean() > 1 - NEW_SHARE:
            kept &= (rng.random(groups.max() + 1) >= NEW_SHARE)[groups]
        if np.count_nonzero(kept) >= LEAST_KEPT:
            folds.append((kept, out))
    return folds
