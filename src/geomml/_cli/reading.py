"""Read a labelled table, and say briefly what was guessed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from geomml._cli.messages import notice, notices
from geomml._tables.options import ReadOptions, counted, listed, quoted

if TYPE_CHECKING:
    from geomml._tables.columns.schema import Schema
    from geomml._tables.table import Table

_USUAL = {"format": "text", "encoding": "utf-8", "separator": "comma", "header": "row 1", "decimal mark": "point"}


def read_and_announce(files: Sequence[str], options: ReadOptions, *, label_optional: bool = False) -> "Table":
    from geomml._tables.read import read_source

    table = read_source(files[0], options, *files[1:], label_optional=label_optional)
    announce_size(table.name, table.schema, len(table.codes), len(table.classes), table.details)
    notices(table.remarks())
    return replace(table, announced=True)


def announce_size(name: str, schema: "Schema", n_rows: int, n_classes: int, details: dict[str, str]) -> None:
    unusual = ", ".join(f"{key}: {value}" for key, value in details.items() if _USUAL.get(key) != value)
    categories = f" ({listed(list(schema.categorical), 4)})" if schema.categorical else ""
    target = f"{n_classes:,} classes" if n_classes else "numbers to predict"
    label = f"{target} in {quoted(schema.label)}" if schema.label else "no label"
    notice(
        f"{name}{unusual and f' ({unusual})'}: {counted(n_rows, 'row')}, {label}, {len(schema.numeric):,} numeric "
        f"and {len(schema.categorical):,} categorical columns{categories}.",
        "Read",
    )
