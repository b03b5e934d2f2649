"""A table's findings, as `geomml audit --json` prints them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from geomml._columns.encoder import AUDIT_STEPS, Encoder, fit_encoder
from geomml._columns.ranks import RankMap, pooled_ranks
from geomml._columns.step import TrainingRows
from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.memory import check_fits
from geomml._files.options import UNLABELLED, option
from geomml._jobs.audit.duplicates import Duplicates, duplicates, outliers
from geomml._jobs.audit.labels import suspects
from geomml._tables.table import Table

Findings = dict[str, list[dict[str, Any]]]


def findings_of(table: Table, seed: int, progress: Callable[[str, int, int], None]) -> Findings:
    n_rows, width = len(table.codes), table.schema.width
    check_fits(
        4 * 8 * n_rows * width, f"Auditing {n_rows:,} rows by {width:,}", f"Leave columns out with {option('ignore')}."
    )
    encoder, rows = fit_encoder(TrainingRows(table.features, table.schema), AUDIT_STEPS)
    progress("finding duplicates", 0, 0)
    # With ranks, one huge value does not make all the others look alike. Unpooled, they would part near-copies.
    ranks = pooled_ranks(RankMap.of(rows, encoder.n_ranked), rows, len(table.schema.numeric))
    alike = duplicates(ranks.apply(rows))
    if table.schema.task == UNLABELLED:
        return {"suspects": [], "duplicates": _duplicates(table, alike), "outliers": _outliers(table, encoder, rows)}
    suspect_rows, likely, probabilities = suspects(table, _merged(alike.groups, table.groups), seed, progress)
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
        entry = groups.setdefault(group, {key: [] for key in columns} | {"distance": float(alike.reaches[group])})
        for key, values in columns.items():
            entry[key].append(values[place])
    return sorted(groups.values(), key=lambda entry: entry["distance"])


def _outliers(table: Table, encoder: Encoder, rows: Floats) -> list[dict[str, Any]]:
    names = table.schema.feature_names
    return [
        {
            **_named(table, int(row)),
            "remoteness": float(ratio),
            "column": names[encoder.by_feature(step**2, len(names)).argmax()],
        }
        for row, ratio, step in zip(*outliers(rows), strict=True)
    ]


def _merged(first: Ints, second: Ints | None) -> Ints:
    """The smallest groups that split neither kind."""
    if second is None:
        return first
    start, size = first.max() + 1, first.max() + second.max() + 2
    links = sparse.coo_array((np.ones(len(first)), (first, start + second)), (size, size))
    return np.unique(connected_components(links, directed=False)[1][first], return_inverse=True)[1]
