"""`geomml.fit`."""

from dataclasses import replace
from typing import Any

from geomml._core.runtime.notices import warn
from geomml._files.options import UNLABELLED
from geomml._jobs.comparison.compare import compare
from geomml._jobs.fitting import FitSettings, fit_table
from geomml._jobs.methods import checked_methods
from geomml._predictor.table.table_model import TableModel
from geomml._tables.audit import audit
from geomml._tables.read import options_from, read_source, table_from_arrays, unlabelled_table
from geomml._tables.table import Table, set_aside_notice


def fit(X: Any, y: Any = None, *, method: str = "auto", weights: Any = None, **reading: Any) -> TableModel:
    """The model that `geomml fit` saves. It predicts, explains, and finds neighbours, look-alikes and drift.

    Parameters
    ----------
    X : a path, a data frame, records, an array, or a table from `read_table`
    y : values, a column's name, or None
        With None the model has no label: each column counts alike, and it predicts nothing.
    method : str
        "auto" compares the default methods and takes the simplest good one. Or a name, as in `compare`.
    weights : dict
        With no label, how much some columns count. 2 is as if the column stood twice, and the others have 1.
    **reading
        As in `read_table`, such as `id`, `ignore` and `text`.

    Examples
    --------
    >>> import geomml
    >>> homes = [{"rooms": 1 + n % 5, "area": 30 + 2 * n, "town": "AB"[n % 2]} for n in range(40)]
    >>> geomml.fit(homes).neighbors({"rooms": 3, "area": 54, "town": "A"}, k=1)["neighbor_1"].to_list()
    [13]
    """
    table, is_auto = _table_of(X, y, reading), isinstance(method, str) and method.lower() == "auto"
    name, *others = ["euclidean"] if is_auto else checked_methods(method)
    if others:
        raise ValueError("Name one method, or 'auto'.")
    warn(*set_aside_notice(table.schema), *table.notices)
    table = replace(table, announced=True)
    has_label = table.schema.task != UNLABELLED
    if has_label and is_auto and weights is None:
        comparison = compare(table, baselines=False)
        warn(*comparison.warnings)
        return comparison.fit_model()
    warn(*audit(table) if has_label else ())
    return fit_table(table, name, FitSettings(weights=weights))


def _table_of(X: Any, y: Any, reading: dict[str, Any]) -> Table:
    if isinstance(X, Table):
        if y is not None or reading:
            raise ValueError("A table from read_table has been read, with its label. Leave out y and the reading.")
        return X
    if y is None and not {"label", "labels", "task"} & {name for name, value in reading.items() if value is not None}:
        return unlabelled_table(X, options_from(reading))
    if y is None or isinstance(y, str | int):
        return read_source(X, options_from(reading | ({} if y is None else {"label": y})))
    return table_from_arrays(X, y, **reading)
