"""Find the column that orders the rows in time, and make folds that train on the past and hold out what follows."""

import re

import numpy as np

from geomml._columns.calendar import range_of
from geomml._core.arrays import Floats, Ints
from geomml._tables.features import Features
from geomml._tables.schemas import Schema

CUTS, WINDOW = (0.6, 0.73, 0.86), 0.25  # A fold trains on one of these shares of the rows, and holds out the next 25%.
LEAST_KEPT = 10
NEW_SHARE = 0.25  # In a table with groups, about this share of the held-out rows or more belongs to unseen groups.
_BIRTH = re.compile(r"(?i)birth(?!s)|born|(^|[\W_])dob($|[\W_])")
_INCIDENTAL = re.compile(
    r"(?i)expir|due|valid|until|deadline|renew|matur|updat|modif|export|extract|load|sign.?up|join"
)
_PLAIN = re.compile(r"(?i)date|time|datetime|timestamp|day|ds|index")


def time_column(schema: Schema, features: Features) -> str | None:
    """Return the feature that the user named as the time, or else the likeliest date that most rows have.

    Names decide first. Then the shortest span wins, since a row's other dates scatter around the one at which it arose.
    """
    if schema.time is not None:
        return schema.time if schema.time in (*schema.dates, *schema.numeric) else None
    ranks = {}
    for name, times in zip(schema.dates, features.dates, strict=True):
        known = times[~np.isnan(times)]
        # A time of day has no date, and so falls on the first day of 1970.
        if 2 * len(known) > len(times) and np.ptp(known) and np.abs(known).max() > 86_400 and not _BIRTH.search(name):
            span = np.ptp(np.quantile(known, [0.05, 0.95]))
            ranks[name] = not _PLAIN.fullmatch(name), bool(_INCIDENTAL.search(name)), span or np.inf
    return min(ranks, key=ranks.__getitem__, default=None)


def usable_times(times: Floats) -> Floats:
    """Return the times with NaN in place of those far from all others, such as the placeholder 9999-12-31."""
    low, high = range_of(times, np.ones(len(times)))
    return np.where((times >= low) & (times <= high), times, np.nan)


def forward_folds(times: Floats, groups: list[Ints], rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each fold's masks of the kept cases and of the held-out ones. Cases with one time stay together.

    `groups` has each group column's codes, with -1 for none. If too few held-out cases are of unseen groups, random
    groups are dropped from training.
    """
    ordered, folds = np.sort(times[~np.isnan(times)]), []
    places = [int(share * len(ordered)) for share in CUTS] if len(ordered) else []
    for cut, place in {ordered[place]: place for place in places}.items():
        stop = ordered[min(place + int(WINDOW * len(ordered)), len(ordered) - 1)]
        kept, out = times < cut, (times >= cut) & (times <= stop)
        for codes in groups:
            if np.isin(codes[out], codes[kept]).mean() > 1 - NEW_SHARE:
                kept &= np.append(rng.random(codes.max() + 1) >= NEW_SHARE, True)[codes]
        if np.count_nonzero(kept) >= LEAST_KEPT:
            folds.append((kept, out))
    return folds
