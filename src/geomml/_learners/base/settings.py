"""From an estimator's parameters to its solver's arguments. A name means the same in every learner."""

import itertools
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from geomml._core.arrays import Floats
from geomml._core.matrices.optimise import Observer, Stopping
from geomml._core.parameters import (
    as_floats,
    check_choice,
    check_count,
    check_flag,
    check_number,
    checked_generator,
    checked_grid,
    number_or_auto,
)
from geomml._learners.base.checks import checked_prior

Check = Callable[[str, Any], Any]  # takes a name and a value, and returns the value that the solver gets


def optional(check: Check) -> Check:
    return lambda name, value: None if value is None else check(name, value)


def _checked_bounds(name: str, value: Any) -> tuple[float, ...]:
    bounds = checked_grid(name, value)
    if len(bounds) != 2 or min(bounds) == 0:
        raise ValueError(f"bounds must be two positive squared distances, got {value!r}.")
    return tuple(bounds)


CHECKS: dict[str, Check] = {
    **dict.fromkeys(["standardize", "diagonal"], check_flag),
    **dict.fromkeys(["max_iter", "n_neighbors", "n_rounds"], check_count),
    **dict.fromkeys(["n_components", "n_constraints", "n_anchors", "n_basis"], optional(check_count)),
    **dict.fromkeys(["tol", "regularization", "sparsity_param", "beta"], check_number),
    **dict.fromkeys(["t", "shrinkage", "power"], partial(check_number, high=1)),
    "balance_param": optional(check_number),
    "bounds": optional(_checked_bounds),
    "embedding": partial(check_choice, choices=("weighted", "orthonormalized", "plain")),
    "gamma": partial(check_number, strict=True),
    "max_scored_rows": optional(partial(check_count, low=10)),
    "regularizations": checked_grid,
    "ridge": number_or_auto,
    "target": partial(check_choice, choices=("classes", "continuous")),
    "ts": partial(checked_grid, high=1),
}


def checked_directions(name: str, value: Any, width: int) -> Floats:
    matrix = as_floats(value, f"{name} must be a matrix of real numbers, got {value!r}.").astype(np.float64)
    if matrix.ndim != 2 or matrix.shape[1] != width:
        raise ValueError(f"{name} must be a matrix with X's {width} columns, but its shape is {matrix.shape}.")
    if not (np.isfinite(matrix).all() and matrix.any()):
        raise ValueError(f"{name} must be finite, and not all zero.")
    return matrix


def checked_settings(estimator: Any, own_checks: Mapping[str, Check]) -> dict[str, Any]:
    """Call it once `n_features_in_` is set. The solver gets `rng` and `observe`, and `stop` if it has `max_iter`."""
    checks, width = {**CHECKS, **own_checks}, estimator.n_features_in_
    given = estimator.get_params(deep=False)
    settings = {name: checks[name](name, value) if name in checks else value for name, value in given.items()}
    if (settings.get("n_components") or 0) > width:
        raise ValueError(
            f"n_components={settings['n_components']} is more than X's columns (n_features={width}). "
            "Ask for at most that many."
        )
    if "prior" in settings:
        settings["prior"] = checked_prior(settings["prior"], width)
    for name in ("init", "basis"):
        if settings.get(name) is not None:
            settings[name] = checked_directions(name, settings[name], width)
    if settings.get("init") is not None and len(settings["init"]) != (settings["n_components"] or width):
        raise ValueError(f"init has {len(settings['init'])} rows, but needs one for each output. Set n_components.")
    if "random_state" in settings:
        settings["rng"] = checked_generator(settings.pop("random_state"))
    if "verbose" in settings:
        progress = _progress_printer(type(estimator).__name__, iterates="max_iter" in settings)
        settings["observe"] = progress if settings.pop("verbose") else lambda _: None
    if "max_iter" in settings:
        settings["stop"] = Stopping(settings["max_iter"], settings["tol"], settings["observe"])
    return settings


def _progress_printer(name: str, iterates: bool) -> Observer:
    step, quantity, every = ("iteration", "objective", 10) if iterates else ("round", "loss", 1)
    steps = itertools.count(1)

    def observe(value: float) -> None:
        if (number := next(steps)) == 1 or number % every == 0:
            print(f"[{name}] {step} {number}: {quantity} {value:.6g}", flush=True)

    return observe
