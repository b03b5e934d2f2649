"""From the columns that a user names in a flag or an argument to positions among a model's features."""

import math
from collections.abc import Mapping
from datetime import timedelta
from numbers import Integral
from typing import Any

from geomml._files.options import TableError, listed, option, quoted
from geomml._tables.inference.labels import find_column, named_columns
from geomml._tables.schemas import Schema


def chosen_columns(schema: Schema, given: Any, flag: str) -> list[str]:
    """`given` is None, a name, a position from 1 as text, names with commas between, or several of these."""
    names = [name for name in dict.fromkeys([*schema.as_given(schema.columns), *schema.places]) if name]
    entries = [] if given is None else [given] if isinstance(given, str | Integral) else list(given)
    if numbers := [each for each in entries if isinstance(each, Integral) and str(each) not in names]:
        raise TableError(
            f"{flag} takes columns by name, since {numbers[0]} could count from 0 or from 1. "
            f"They are {listed(names, 20)}."
        )
    return list(
        dict.fromkeys(names[find_column(names, each, flag)] for each in named_columns(map(str, entries), names))
    )


def features_of(schema: Schema, column: str, flag: str) -> list[int]:
    """Return one position, or one for each entry of a vector or coordinate of a place."""
    names = zip(schema.feature_names, schema.given_names, strict=True)
    if positions := [j for j, own in enumerate(names) if column in own]:
        return positions
    if column == schema.label:
        raise TableError(f"{flag} cannot take {quoted(column)}: it is the label.")
    reason = schema.set_aside.get(column, "unused")
    roles = ", ".join(map(option, ("numeric", "categorical", "dates")))
    way = (
        f"A model keeps nothing of its {option('group')} column, so fit with a copy of it under another name."
        if reason == "group"
        else f"Fit with that column under {roles} or {option('text')}."
    )
    raise TableError(f"{flag} needs {quoted(column)}, but the model set it aside ({reason}). {way}")


def amounts_by_column(schema: Schema, given: Any, flag: str) -> dict[str, Any]:
    """`given` is None, a dict, or texts such as area=5. Each amount is a number from 0, or a timedelta."""
    if isinstance(given, Mapping) or hasattr(given, "items"):
        pairs = list(given.items())
    else:
        entries = [] if given is None else [given] if isinstance(given, str) else list(map(str, given))
        parts = [part for entry in entries for part in (entry.split(",") if entry.count("=") > 1 else [entry])]
        pairs = [part.rpartition("=")[::2] if "=" in part else (part, "") for part in parts]
    return {
        column: _amount(amount, name, flag) for name, amount in pairs for column in chosen_columns(schema, [name], flag)
    }


def _amount(given: Any, name: Any, flag: str) -> float | timedelta:
    try:
        number = given.total_seconds() if isinstance(given, timedelta) else float(given)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise TableError(f"{flag} takes a column and a number from 0, such as {quoted(f'{name}=2')}.")
    return given if isinstance(given, timedelta) else number
