"""The speed and the error of each route to the geodesic."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.exact import exact_geodesic, hard_tables, scaled_error, scatters
from benchmarks.measure import Figure, best_times, generated
from geomml import GMML
from geomml.spd import geodesic

ROUTES = ["auto", "cholesky-schur", "newton"]


def errors(_: Path) -> Iterator[Figure]:
    for name, (X, y) in hard_tables().items():
        S, D = scatters(X, y)
        learned = GMML(regularization=0, standardize=False).fit(X, y).get_mahalanobis_matrix()
        error = scaled_error(learned, exact_geodesic(S, D, 0.5, invert_first=True))
        yield Figure(f"Error of `GMML`, {name}", error, "{:.0e}", is_wrong=error > 1e-10)
        start = np.linalg.inv(S)
        exact = exact_geodesic(start, D, 0.5)
        for route in ROUTES:
            try:
                error, form = scaled_error(geodesic(start, D, method=route), exact), "{:.0e}"
            except ValueError:
                error, form = math.inf, "refuses"
            yield Figure(f"Error of `{route}`, {name}", error, form, is_wrong=route == "auto" and error > 1e-10)


def speed(_: Path) -> Iterator[Figure]:
    for d in (30, 500):
        S, D = scatters(*generated(4 * d, d))
        default, *others = best_times(*(partial(geodesic, S, D, method=route) for route in ROUTES))
        for route, seconds in zip(ROUTES[1:], others, strict=True):
            yield Figure(f"Time of `{route}` ÷ `auto`, d = {d}", seconds / default, "{:.1f}x")


BENCHMARKS = [errors, speed]
