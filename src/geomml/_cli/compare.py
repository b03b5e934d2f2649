"""`geomml compare`, with the lines that repeat a comparison and the command to run after it."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geomml._cli import flags
from geomml._cli.files import read_and_announce, save_and_announce, write_page
from geomml._cli.messages import fail, notices, progress_bar, say, say_json, say_table
from geomml._core.text import command_line, printable
from geomml._files.options import ReadOptions

if TYPE_CHECKING:
    from geomml._jobs.comparison.result import Comparison
    from geomml._tables.table import Table

REPEATED = ("k", "folds", "seed", "max_rows", "scoring", "test")  # the settings that a report spells out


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
        for item in value if isinstance(value, tuple) else [value]:
            words += (
                flags.spelled(name, str(item)).split()
                if isinstance(item, bool)
                else [flags.spelled(name, ""), str(item)]
            )
    return words


def _arguments(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())


@click.command()
@click.argument("file", required=False)
@click.option("--dataset", metavar="NAME", help="iris, wine, breast_cancer, digits, diabetes or voice.")
@click.option(
    "--methods", metavar="A,B", help=f"From {flags.METHOD_NAMES}; or all.  [default: auto,euclidean,gmml,local-gmml]"
)
@flags.k_flag
@flags.scoring_flag
@click.option("--test", metavar="FILE", help="Train on all of the table, and score this file's rows.")
@click.option(
    "--baselines/--no-baselines", default=True, help="Score a constant guess, a linear model and boosting too."
)
@flags.folds_flag
@flags.seed_flag
@click.option("--report", type=flags.OUTPUT_FILE, metavar="OUT.html", help="Write a page to read and forward.")
@click.option("--save", type=flags.OUTPUT_FILE, metavar="MODEL", help="Fit the recommended method and save it.")
@flags.metric_only_flag
@flags.json_flag
@flags.budget_flag
@flags.max_rows_flag
@flags.data_dir_flag
@flags.reading_flags(roles=True)
def compare(
    file: str | None,
    dataset: str | None,
    methods: str | None,
    report: Path | None,
    save: Path | None,
    metric_only: bool,
    as_json: bool,
    data_dir: str | None,
    options: ReadOptions,
    **settings: Any,
) -> None:
    """Show how well a table's label can be predicted, and by which distance.

    FILE is CSV, TSV, Excel, Parquet, Feather, JSON Lines, ARFF, LIBSVM or .npy, packed or not; a Parquet
    folder; a quoted pattern; or - for standard input.
    """
    if (file is None) == (dataset is None):
        raise click.UsageError("Give either a FILE or --dataset NAME.")
    if dataset is not None and options != ReadOptions():
        raise click.UsageError("--label and the other reading flags are for a FILE, not for --dataset.")
    if metric_only and save is None:
        raise click.UsageError("--metric-only needs --save MODEL.")
    names = None if methods is None else flags.method_names(methods, "--methods")
    flags.check_outputs([report, save], [file, options.labels, settings["test"]])
    from geomml._jobs.comparison.compare import compare as compare_methods

    table = _built_in(str(dataset), data_dir) if file is None else read_and_announce([file], options)
    with progress_bar() as progress:
        comparison = compare_methods(table, methods=names, progress=progress, **settings)
    notices(comparison.warnings, "Warning")
    origin = Origin(file, dataset, options, table.schema.label)
    next_command = _next_command(comparison, origin, save)
    # Files come first, so that a reader who closes the pipe early does not lose them.
    if report is not None:
        from geomml._report.page import render_page

        repeated = {name: settings[name] for name in REPEATED if settings[name] is not None}
        repeated |= {} if settings["baselines"] else {"baselines": False}
        page = render_page(comparison, *origin.repeat_lines([*comparison.diagnostics.methods], repeated), next_command)
        write_page(page, report)
    if save is not None and comparison.recommended is not None:
        save_and_announce(comparison.fit_model(metric_only=metric_only), save)
    if as_json:
        say_json(comparison.to_dict())
    else:
        show(comparison, next_command)
    if comparison.recommended is None:
        fail("No method finished.")


def show(comparison: "Comparison", next_command: str = "") -> None:
    say(comparison.verdict, bold=True)
    for sentence in comparison.details:
        say(sentence)
    for table in comparison.text_tables.tables():
        say()
        say(table.title)
        say_table([table.headings, *table.rows], None if table.chosen is None else 1 + table.chosen)
    for note in comparison.text_tables.notes():
        say(note)
    if next_command:
        click.echo(f"\nNext: {printable(next_command)}")


def predict_line(model: Path) -> str:
    return command_line("geomml", "predict", str(model), "NEW_ROWS.csv", "-o", "predictions.csv")


def _next_command(comparison: "Comparison", origin: Origin, saved: Path | None) -> str:
    if comparison.recommended is None:
        return ""
    settings = comparison.diagnostics.settings
    chosen = {"k": settings.k, "seed": settings.seed, "scoring": settings.asked_scoring}
    chosen = {name: value for name, value in chosen.items() if value}
    return origin.fit_line(comparison.recommended, chosen) if saved is None else predict_line(saved)


def _built_in(name: str, data_dir: str | None) -> "Table":
    from geomml._tables.read import table_from_arrays
    from geomml.datasets import checked_name, named_columns

    try:
        name = checked_name(name)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--dataset") from None
    return table_from_arrays(*named_columns(name, data_dir), name)
