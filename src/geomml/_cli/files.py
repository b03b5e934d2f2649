"""Read or write a table, open a model or save one, and say briefly what was found."""

import io
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from geomml._cli.messages import notice, notices
from geomml._core.runtime.atomic import atomic_write, errors_naming
from geomml._core.text import printable
from geomml._files.options import ReadOptions, counted, listed, quoted

if TYPE_CHECKING:
    import polars as pl

    from geomml._model.model import Model
    from geomml._tables.schemas import Schema
    from geomml._tables.table import Table

_USUAL = {"format": "text", "encoding": "utf-8", "separator": "comma", "header": "row 1", "decimal mark": "point"}


def read_and_announce(files: Sequence[str], options: ReadOptions) -> "Table":
    from geomml._tables.read import read_source

    return announced(read_source(files[0], options, *files[1:]))


def announced(table: "Table") -> "Table":
    announce_size(table.name, table.schema, len(table.codes), len(table.classes), table.details)
    notices(table.remarks())
    return replace(table, announced=True)


def announce_size(name: str, schema: "Schema", n_rows: int, n_classes: int, details: dict[str, str]) -> None:
    unusual = ", ".join(f"{key}: {value}" for key, value in details.items() if _USUAL.get(key) != value)
    categories = f" ({listed(list(schema.categorical), 4)})" if schema.categorical else ""
    kinds = {"dates": list(schema.dates), "text": schema.text, "places": list(schema.places)}
    others = "".join(f"; {kind} in {listed(names, 4)}" for kind, names in kinds.items() if names)
    target = f"{n_classes:,} classes" if n_classes else "numbers to predict"
    label = f"{target} in {quoted(schema.label)}" if schema.label else "no label"
    notice(
        f"{name}{unusual and f' ({unusual})'}: {counted(n_rows, 'row')}, {label}, {len(schema.numeric):,} numeric "
        f"and {len(schema.categorical):,} categorical columns{categories}{others}.",
        "Read",
    )


def check_table_output(output: Path | None) -> None:
    """For a result that would mean nothing without its text."""
    from geomml._files.write import output_kind

    if output is not None and output_kind(output) == "npy":
        raise ValueError(f"The result is a table with text. Write .csv, .tsv or .parquet, not {output.name}.")


def write_table(frames: Iterable["pl.DataFrame"], output: Path | None) -> list[str]:
    """To a file, or with none as CSV to standard output. Returns notices."""
    from geomml._files.write import write_csv, write_file

    if output is not None:
        return write_file(frames, output)
    with errors_naming("standard output"):
        written = write_csv(frames, _Screen() if sys.stdout.isatty() else sys.stdout.buffer)
        sys.stdout.flush()
    return written


def write_page(page: str, path: Path, remark: str = "") -> None:
    with atomic_write(path) as file:
        file.write(page.encode())
    notice(f"{path}{remark}", "Wrote")


class _Screen(io.BytesIO):
    """Standard output at a terminal, which would obey control characters in users' text."""

    def write(self, content: bytes) -> int:  # type: ignore[override]
        return sys.stdout.write(printable(content.decode(), keep="\n"))


def open_model(path: str) -> "Model":
    """Open a model to apply it to rows, and not to save it again."""
    from geomml._api.pipelines import model_of
    from geomml._saving.model_file import read_model

    return model_of(read_model(path, with_estimator=False))


def save_and_announce(saved: object, path: Path) -> None:
    from geomml._api.pipelines import model_of
    from geomml._saving.model_file import save

    save(saved, path)
    model = model_of(saved)
    notice(f"{path}: {method_of(model)}. {holdings(model)}", "Saved")


def method_of(model: "Model") -> str:
    """Name the method, with its members if they are not just that method."""
    names = [member.name + f" {member.weight:.0%}" * (member.weight < 1) for member in model.members]
    return model.method + f" ({', '.join(names)})" * (model.method == "auto" or len(names) > 1) * bool(names)


def holdings(model: "Model") -> str:
    if not model.members:
        return "It holds no training rows, so it can only transform."
    stored, total = len(model.rows), model.training_rows
    which = f"all {total:,}" if stored == total else f"a sample of {stored:,} of the {total:,}"
    return f"It holds {which} training rows, so share it as you would the data. A fit with --metric-only holds none."
