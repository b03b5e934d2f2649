"""The lines that repeat a comparison, and the command to run after it."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from geomml._core.text import command_line
from geomml._tables.options import ReadOptions


def repeat_lines(
    file: str | None,
    dataset: str | None,
    options: ReadOptions,
    label: str,
    methods: list[str],
    settings: dict[str, Any],
) -> tuple[str, str]:
    """`settings` are keyword arguments of `geomml.compare`, each of which is also a flag."""
    if file is None:
        words, source = ["--dataset", str(dataset)], f"X, y = geomml.datasets.load({dataset!r})"
    else:
        words, reading = _reading(file, options, label)
        source = f"table = geomml.read_table({'FILE' if file == '-' else file!r}, {_arguments(reading)})"
    command = command_line("geomml", "compare", *words, "--methods", ",".join(methods), *_flags(settings))
    call = (
        f"print(geomml.compare({'X, y' if file is None else 'table'}, {_arguments({'methods': methods} | settings)}))"
    )
    return command, f"import geomml\n\n{source}\n{call}"


def fit_line(file: str, options: ReadOptions, label: str, method: str, settings: dict[str, Any]) -> str:
    model = f"{Path(file).name.partition('.')[0].strip('-*?') or 'table'}.model"
    return command_line(
        "geomml", "fit", *_reading(file, options, label)[0], "--method", method, *_flags(settings), "-o", model
    )


def _reading(file: str, options: ReadOptions, label: str) -> tuple[list[str], dict[str, Any]]:
    """The command's words that read the file, and the options that are not defaults."""
    options = options if options.label or options.labels else replace(options, label=label)
    reading = {f.name: value for f in fields(options) if (value := getattr(options, f.name)) != f.default}
    return ["FILE" if file == "-" else f"./{file}" if file.startswith("-") else file, *_flags(reading)], reading


def _flags(values: dict[str, Any]) -> list[str]:
    words = []
    for name, value in values.items():
        flag = "-k" if name == "k" else "--" + name.replace("_", "-")
        if isinstance(value, bool):
            words.append(flag if value else f"--no-{name}")
        else:
            words += [word for item in (value if isinstance(value, tuple) else [value]) for word in (flag, str(item))]
    return words


def _arguments(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())
