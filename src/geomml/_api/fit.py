"""`geomml.fit`, which reads a table and fits the estimator that suits its label."""

from dataclasses import replace
from typing import Any

import numpy as np

from geomml._api.classifier import MetricClassifier
from geomml._api.neighbors import MetricNeighbors
from geomml._api.regressor import MetricRegressor
from geomml._api.table_estimator import COLUMN_OPTIONS
from geomml._core.runtime.notices import warn
from geomml._files.options import CLASSES, REGRESSION, UNLABELLED, ReadOptions, option
from geomml._tables.given_labels import is_continuous, with_label_column
from geomml._tables.inference.survey import regression_notice
from geomml._tables.read import options_from, read_source, unlabelled_table
from geomml._tables.table import Table

PARAMETERS = {*MetricClassifier().get_params()} - {*COLUMN_OPTIONS, "metric"}


def fit(X: Any, y: Any = None, *, method: Any = "auto", weights: Any = None, **options: Any) -> Any:
    """Read X as the command does, and return a fitted `MetricClassifier`, `MetricRegressor` or `MetricNeighbors`.

    Parameters
    ----------
    X : a path, a data frame, records, an array, or a table from `read_table`
    y : values, a column's name, or None
        The task is guessed from the values, unless `task` names it. With None the model has no label.
    method : the estimator's `metric`
    weights : dict
        With no label, how much some columns count. 2 is as if the column stood twice, and the others have 1.
    **options
        The arguments of `read_table`, such as `id`, `ignore` and `task`, and the estimator's other parameters.

    Examples
    --------
    >>> import geomml
    >>> geomml.fit(*geomml.datasets.load("wine"))
    MetricClassifier()
    """
    options = {
        name.replace("date", "dates", name == "date"): value for name, value in options.items() if value is not None
    }
    parameters = {name: options.pop(name) for name in PARAMETERS & {*options}}
    if isinstance(X, Table) and (y is not None or options):
        raise ValueError("A table from read_table has been read, with its label. Leave out y and the reading.")
    if isinstance(y, str | int):
        options["label"], y = y, None
    if y is None and {"label", "labels", "task"} & {*options}:
        X = read_source(X, options_from(options))
    elif {*options} - {*COLUMN_OPTIONS, "task"}:
        X = unlabelled_table(X, options_from(options | {"_labels_follow": y is not None}))
    if y is None:
        task = X.schema.task if isinstance(X, Table) else UNLABELLED
    elif (task := options.get("task") or (REGRESSION if is_continuous(y) else CLASSES)) == REGRESSION:
        warn(*() if "task" in options else [regression_notice("y")])
        y = y.astype(object) if isinstance(y, np.ndarray) and y.dtype.kind == "U" else y
    estimator = estimator_for(task, X.options if isinstance(X, Table) else options, method, weights, **parameters)
    model = estimator.fit(X, y)._model
    # As in a file, the label gets a column's name, and new rows' columns are then matched by name in any order.
    estimator._model = model if y is None else replace(model, schema=with_label_column(model.schema))
    return estimator


def estimator_for(
    task: str, roles: ReadOptions | dict[str, Any], method: Any, weights: Any = None, **parameters: Any
) -> Any:
    """Return an unfitted estimator, with the column options that are given or that a table was read with."""
    if isinstance(roles, ReadOptions):
        roles = vars(roles) | {"dates": roles.date}
    parameters |= {name: roles[name] for name in COLUMN_OPTIONS if roles.get(name) is not None and np.size(roles[name])}
    if task == UNLABELLED:
        return MetricNeighbors("euclidean" if method == "auto" else method, weights=weights, **parameters)
    if task not in (CLASSES, REGRESSION):
        raise ValueError(f"{option('task')} must be {CLASSES!r} or {REGRESSION!r}, got {task!r}.")
    if weights is not None:
        raise ValueError("A fit takes weights only with no label. With one, give them to `neighbors` or `explain`.")
    return (MetricClassifier if task == CLASSES else MetricRegressor)(method, **parameters)


def rule_parameters(k: int | None) -> dict[str, Any]:
    """Return the parameters that the command's `-k` and `compare`'s `k` stand for."""
    return {"rule": "plain", "n_neighbors": k} if k else {}
