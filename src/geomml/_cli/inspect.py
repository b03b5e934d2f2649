"""`geomml inspect`."""

from dataclasses import replace
from functools import partial
from typing import Any

import click

from geomml._cli import flags
from geomml._cli.files import holdings, method_of, open_model
from geomml._cli.messages import say, say_json
from geomml._files.options import ReadOptions

MOST_LISTED = 100

_line = partial(say, indent=14)


@click.command()
@click.argument("path", metavar="FILE_OR_MODEL")
@flags.json_flag
@flags.reading_flags(roles=True)
def inspect(path: str, as_json: bool, options: ReadOptions) -> None:
    """Show how a table is read, or what a model holds."""
    from geomml._saving.container import looks_like_model

    if looks_like_model(path):
        _inspect_model(path, as_json)
        return
    from geomml._model.training_data import TrainingData
    from geomml._model.validation.splits import time_and_group
    from geomml._tables.audit import audit
    from geomml._tables.read import read_source

    table = read_source(path, options)
    data, warnings = table.describe(), audit(replace(table, announced=True))
    time, group = time_and_group(TrainingData.of_table(table))
    guesses = {"time": table.schema.time or time, "group": table.schema.group or group}
    if as_json:
        say_json({"data": data, **guesses, "warnings": warnings})
        return
    for key, value in {"file": table.name, **data["read_as"], "rows": f"{data['rows']:,}"}.items():
        _line(value, label=key)
    _line(data["label"], label="label")
    if table.classes:
        _list("classes", [f"{name} ({size:,})" for name, size in data["class_sizes"].items()])
    else:
        _line(table.schema.task, label="task")
    _list("numeric", data["numeric"])
    _list("categorical", [f"{name} ({len(values):,} values)" for name, values in table.schema.categorical.items()])
    for key in filter(data.get, ("dates", "text", "places")):
        _list(key, data[key])
    _list("set aside", [f"{name} ({reason})" for name, reason in data["set_aside_reasons"].items()])
    _list("missing", [f"{name} ({count:,})" for name, count in data["missing"].items()])
    _line(data["identifier"] or "none: rows are numbered from 1", label="identifier")
    _time_and_group(guesses)
    for label, texts in (("note", data["notices"]), ("warning", warnings)):
        for text in texts:
            _line(text, label=label)
    say()
    say("Each guess has a flag that overrides it: see `geomml inspect --help`.")


def _inspect_model(path: str, as_json: bool) -> None:
    from geomml._cases.description import describe

    about = describe(model := open_model(path))
    if as_json:
        say_json({"model": about})
        return
    _line(method_of(model), label="method")
    for key in ("outputs", "label", *("task", "rule", "k", "scoring") * bool(about["rule"])):
        if about[key] and (key != "k" or about["rule"] == "vote"):
            _line(str(about[key]), label=key)
    kinds = "classes", "numeric", "categorical", "dates", "text", "places"
    for key in (kind for kind in kinds if about[kind] or kind in ("numeric", "categorical")):
        _list(key, about[key])
    _time_and_group(about)
    leading: list[tuple[str, Any]] = sorted(about["importances"].items(), key=lambda item: -item[1])[:10]
    if model.has_label:
        _list("relies on", [f"{name} ({share:.0%})" for name, share in leading])
    _line(holdings(model), label="rows")


def _time_and_group(about: dict[str, Any]) -> None:
    for key, role in {"time": "orders the rows", "group": "marks related rows"}.items():
        if about[key] is not None:
            _line(f"{about[key]}, which {role}", label=key)


def _list(label: str, items: list[str]) -> None:
    more = f", and {len(items) - MOST_LISTED:,} more that --json lists" if len(items) > MOST_LISTED else ""
    _line(f"{len(items):,}: {', '.join(items[:MOST_LISTED])}{more}" if items else "none", label=label)
