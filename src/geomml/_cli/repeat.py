"""The lines that repeat a comparison, and the command to run after it."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from geomml._core.text import command_line
from geomml._tables.options import ReadOptions


@dataclass(frozen=True)
class Origin:
    """Where a compared table came from. `settings` are keywords of `geomml.compare`, each of which is also a flag."""

    file: str | None
    dataset: str | None
    options: ReadOptions
    label: str

    def repeat_lines(self, methods: list[str], settings: dict[str, Any]) -> tuple[str, str]:
        """As a command, and in Python."""
        if self.file is None:
            words, name, source = ["--dataset", str(self.dataset)], "X, y", f"datasets.load({self.dataset!r})"
        else:
            words, reading = self._reading(self.file)
            name, source = "table", f"read_table({'FILE' if self.file == '-' else self.file!r}, {_arguments(reading)})"
        command = command_line("geomml", "compare", *words, "--methods", ",".join(methods), *_flags(settings))
        call = f"geomml.compare({name}, {_arguments({'methods': methods} | settings)})"
        return command, f"import geomml\n\n{name} = geomml.{source}\nprint({call})"

    def fit_line(self, method: str, settings: dict[str, Any]) -> str:
        if self.file is None:
            return f"geomml compare --dataset {self.dataset} --report report.html --save {self.dataset}.model"
        model, words = Path(self.file).name.partition(".")[0].strip("-*?") or "table", self._reading(self.file)[0]
        return command_line("geomml", "fit", *words, "--method", method, *_flags(settings), "-o", f"{model}.model")

    def _reading(self, file: str) -> tuple[list[str], dict[str, Any]]:
        """The command's words that read the file, and the options that are not defaults."""
        options = self.options if self.options.label or self.options.labels else replace(self.options, label=self.label)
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
