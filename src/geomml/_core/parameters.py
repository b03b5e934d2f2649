"""Checks of parameters. Each error names what was found and what is needed."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from geomml._core.arrays import to_host


def check_number(name: str, value: Any, low: float = 0, high: float = math.inf, *, strict: bool = False) -> float:
    """`strict` leaves out the ends of the range."""
    is_real = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if is_real and (low < value < high if strict else low <= value <= high):
        return float(value)
    if high == math.inf:
        needed = f"above {low}" if strict else f"of at least {low}"
    else:
        needed = f"strictly between {low} and {high}" if strict else f"from {low} to {high}"
    raise ValueError(f"{name} must be a finite number {needed}, got {value!r}.")


def number_or_auto(name: str, value: Any) -> float | str:
    return value if isinstance(value, str) and value == "auto" else check_number(name, value)


def check_count(name: str, value: Any, low: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < low:
        raise ValueError(f"{name} must be a whole number of at least {low}, got {value!r}.")
    return int(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def check_choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be {', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}, got {value!r}.")
    return value


def checked_generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            f"random_state must be a whole number of at least 0, a generator or None, got {random_state!r}."
        ) from None


def checked_grid(name: str, values: Any, high: float = math.inf) -> list[float]:
    if not isinstance(values, Sequence | np.ndarray) or np.ndim(values) != 1 or len(values) == 0:
        raise ValueError(f"{name} must be a list of one or more numbers, got {values!r}.")
    return [check_number(f"Each value in {name}", value, 0, high) for value in values]


def as_floats(values: Any, complaint: str) -> np.ndarray:
    """Real numbers as floats, with no copy of an array that holds floats already. Text is refused."""
    try:
        given = to_host(values)
        casting: Any = "unsafe" if given.dtype == object else "same_kind"
        return given if given.dtype.kind == "f" else given.astype(np.float64, casting=casting)
    except (TypeError, ValueError):
        raise ValueError(complaint) from None
