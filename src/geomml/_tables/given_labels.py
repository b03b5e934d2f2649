"""Labels given beside a table in Python. They are taken as they are, and never pass through text."""

from dataclasses import replace
from typing import Any

import numpy as np

from geomml._tables.columns.labels import is_measurement
from geomml._tables.columns.survey import regression_notice
from geomml._tables.formats.python_values import text_of
from geomml._tables.options import CLASSES, REGRESSION, TableError
from geomml._tables.table import Table


def with_given_labels(table: Table, y: Any, task: str | None) -> Table:
    """With no `task`, it is guessed."""
    from geomml._estimators.checks import checked_labels, checked_values

    if task not in (None, CLASSES, REGRESSION):
        raise TableError(f"task must be {CLASSES!r} or {REGRESSION!r}, got {task!r}.")
    if task is None and _is_measurement(y):
        task, table = REGRESSION, replace(table, notices=[*table.notices, regression_notice("y")])
    if task == REGRESSION:
        schema = replace(table.schema, task=REGRESSION, label_type="float")
        return replace(table, schema=schema, targets=checked_values(np.asarray(y, object), len(table.codes)))
    classes, codes = checked_labels(y, len(table.codes))
    names, label_type = class_names(classes)
    return replace(table, schema=replace(table.schema, task=CLASSES, label_type=label_type), codes=codes, classes=names)


def class_names(classes: np.ndarray) -> tuple[list[str], str]:
    """The classes as distinct texts, and the name of the type that they came in."""
    values = [label.item() if isinstance(label, np.generic) else label for label in classes.tolist()]
    kinds = {type(label).__name__ for label in values}
    label_type = kinds.pop() if kinds in ({"int"}, {"bool"}, {"float"}) else "str"
    names = [text_of(value) if isinstance(value, bytes) else str(value) for value in values]
    return names if len(set(names)) == len(names) else list(map(repr, values)), label_type


def _is_measurement(y: Any) -> bool:
    values = np.asarray(y) if hasattr(y, "__array__") else np.array(y, dtype=object)
    if values.ndim != 1 or any(word in str(getattr(y, "dtype", "")).lower() for word in ("categor", "enum")):
        return False
    if values.dtype.hasobject and all(isinstance(value, int | float | np.number) for value in values):
        values = values.astype(float)
    if values.dtype.kind not in "iuf":
        return False
    distinct, counts = np.unique(values, return_counts=True)
    has_fractions = bool((distinct[np.isfinite(distinct)] % 1).any())
    return has_fractions or is_measurement(dict(zip(map(str, distinct.tolist()), counts.tolist(), strict=True)), set())
