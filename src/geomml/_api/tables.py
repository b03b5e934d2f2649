"""Read the training data where X is a file or a table. Arrays never load this module, or polars with it."""

from dataclasses import replace
from typing import Any

from geomml._core.runtime.notices import warn
from geomml._files.frames import is_path
from geomml._files.options import UNLABELLED
from geomml._model.training_data import TrainingData
from geomml._tables.read import options_from, read_source, unlabelled_table, without_outlying_values
from geomml._tables.table import Table, set_aside_notice


def training_table(X: Any, label: str | None, task: str, column_options: dict[str, Any]) -> Table:
    """Read X, with its label if that is one of its columns. A `Table` has been read already."""
    if not isinstance(X, Table):
        if label is None:
            return unlabelled_table(X, options_from(column_options | {"_labels_follow": task != UNLABELLED}))
        return read_source(X, options_from(column_options | {"label": label, "task": task}))
    given = {name: value for name, value in vars(options_from(column_options)).items() if value}
    if label is not None or any(value != vars(X.options)[name] for name, value in given.items()):
        raise ValueError("A table from read_table has been read already. Give its label and its roles to read_table.")
    if X.schema.task not in (task, UNLABELLED):
        raise ValueError(f"This table was read for the task {X.schema.task!r}. Pass task={task!r} to read_table.")
    return X


def with_notices(table: Table, data: TrainingData, source: Any) -> TrainingData:
    """Treat outlying values as missing, unless they set a class apart, and warn of all that the reader guessed."""
    if table.schema.task == UNLABELLED and data.has_label:
        labels: Any = {"codes" if data.target.n_classes else "targets": data.target.labels}
        table = without_outlying_values(replace(table, schema=data.schema, **labels))
        data = replace(data, features=table.features, schema=table.schema)
    if not table.announced:
        warn(*set_aside_notice(table.schema, table.options), *table.notices)
    # The reader does not copy an array of numbers, which its owner may go on to change.
    is_shared = not (table.details or is_path(source))
    return replace(data, features=replace(data.features, numeric=data.features.numeric.copy())) if is_shared else data
