"""A table's findings, as `geomml audit --json` prints them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from geomml._files.cells import RawTable
from geomml._files.options import UNLABELLED, NoColumns, NoLabel, ReadOptions, option
from geomml._jobs.audit.duplicates import Duplicates, duplicates, joined
from geomml._jobs.audit.labels import suspects
from geomml._jobs.audit.outliers import outliers
from geomml._jobs.linking.records import read_records
from geomml._tables.read import read_raw
from geomml._tables.table import Table

Findings = dict[str, list[dict[str, Any]]]


def read_for_audit(raw: RawTable, options: ReadOptions) -> Table:
    """Read a table even if it has no obvious label, or holds only names and ids, since it can still have duplicates."""
    try:
        return read_raw(raw, options)
    except NoLabel:
        if options.task is not None:
            raise
        raw.notice(f"No column is clearly the label. {option('label')} names one.")
        return read_for_audit(raw, replace(options, task=UNLABELLED))
    except NoColumns:
        if options.task != UNLABELLED:
            raise
        records = read_records(raw, options)
        return read_raw(raw, replace(options, text=tuple(name for name in records.cells if name not in records.unused)))


def findings_of(raw: RawTable, table: Table, seed: int, progress: Callable[[str, int, int], None]) -> Findings:
    """`table` was read from `raw`."""
    progress("finding duplicates", 0, 0)
    alike = duplicates(raw, table)
    if table.schema.task == UNLABELLED:
        odd = [{**each, **_named(table, each["row"])} for each in outliers(table)]
        return {"suspects": [], "duplicates": _duplicates(table, alike), "outliers": odd}
    suspect_rows, likely, probabilities = suspects(table, joined(alike.groups, table.groups), seed, progress)
    suspicions = zip(
        suspect_rows.tolist(),
        _labels(table, table.labels[suspect_rows]),
        _labels(table, likely),
        probabilities,
        strict=True,
    )
    found = [{**_named(table, row), "label": own, "likely": new, "chance": float(p)} for row, own, new, p in suspicions]
    return {"suspects": found, "duplicates": _duplicates(table, alike)}


def as_frame(findings: Findings) -> pl.DataFrame:
    """A line for each suspect, each row among duplicates, and each outlier."""
    lines = [{"finding": "suspect", **each} for each in findings["suspects"]]
    for number, group in enumerate(findings["duplicates"], 1):
        lines += [
            {"finding": "duplicate", "row": row, "group": number, "distance": group["distance"]}
            | {key: group[f"{key}s"][place] for key in ("id", "label") if f"{key}s" in group}
            for place, row in enumerate(group["rows"])
        ]
    lines += [{"finding": "outlier", **each} for each in findings.get("outliers", ())]
    names = ["row", *["id"] * any("id" in line for line in lines), "finding"]
    names += ["remoteness", "column"] if "outliers" in findings else ["label", "likely", "chance"]
    return pl.DataFrame({name: [line.get(name) for line in lines] for name in [*names, "group", "distance"]})


def _named(table: Table, row: int) -> dict[str, Any]:
    return {"row": int(table.row_numbers[row])} | ({"id": table.ids[row]} if table.schema.identifier else {})


def _labels(table: Table, targets: np.ndarray) -> list[Any]:
    return table.schema.typed(targets, table.classes).tolist()


def _duplicates(table: Table, alike: Duplicates) -> list[dict[str, Any]]:
    (rows,) = (np.bincount(alike.groups)[alike.groups] > 1).nonzero()
    columns = {"rows": table.row_numbers[rows].tolist()}
    if table.schema.identifier:
        columns["ids"] = table.ids.gather(rows).to_list()
    if table.schema.task != UNLABELLED:
        columns["labels"] = _labels(table, table.labels[rows])
    groups: dict[int, dict[str, Any]] = {}
    for place, group in enumerate(alike.groups[rows].tolist()):
        entry = groups.setdefault(group, {key: [] for key in columns} | {"distance": float(alike.distances[group])})
        for key, values in columns.items():
            entry[key].append(values[place])
    return sorted(groups.values(), key=lambda entry: entry["distance"])
