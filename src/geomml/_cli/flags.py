"""Flags that several commands share."""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click

from geomml._files.options import CLASSES, REGRESSION, UNLABELLED, ReadOptions
from geomml._files.paths import expanded

Command = Callable[..., None]

OUTPUT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
METHOD_NAMES = (
    "auto, euclidean, manhattan, chebyshev, cosine, gmml, gmml-cv, local-gmml, kernel-gmml, boosted-gmml, "
    "lmnn, itml, sdml, mmc, nca, lfda, mlkr"
)
_FLAG_NAMES = {
    "dates": "date",
    "places": "place",
    "n_components": "components",
    "weights": "weight",
    "metric": "method",
}


def spelled(name: str, value: str) -> str:
    """Return the flag, with its value, that stands for an argument of the Python interface."""
    flag = "-k" if name == "k" else "--" + "no-" * (value == "False") + _FLAG_NAMES.get(name, name).replace("_", "-")
    return flag if value in ("", "True", "False") else f"{flag} {value}"


class _AutoOrCount(click.ParamType):
    name = "auto or a number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | str:
        if str(value).lower() == "auto":
            return "auto"
        try:
            return click.IntRange(1).convert(value, param, ctx)
        except click.BadParameter:
            self.fail(f"{value!r} is neither auto nor a whole number from 1.", param, ctx)


json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
seed_flag = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True, help="Seeds all that is drawn."
)
k_flag = click.option(
    "-k",
    type=_AutoOrCount(),
    metavar="auto|N",
    default="auto",
    show_default=True,
    help="auto chooses the rule on validation rows; a number is a plain vote of that many neighbours.",
)
scoring_flag = click.option(
    "--scoring",
    type=click.Choice(["accuracy", "balanced_accuracy", "roc_auc", "log_loss", "f1", "r2", "mae"]),
    help="The score that predictions are to serve. Without it, a model gives the most probable class, and compare "
    "ranks by accuracy, balanced_accuracy for imbalanced classes, or r2.",
)
folds_flag = click.option("--folds", type=click.IntRange(2), default=5, show_default=True, help="Stratified folds.")
budget_flag = click.option(
    "--time-budget",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    default=120.0,
    show_default=True,
    help="The most that one method may take over all folds.",
)
max_rows_flag = click.option(
    "--max-rows", type=click.IntRange(10), help="Compare on a sample of this size.  [default: up to 20,000]"
)
metric_only_flag = click.option(
    "--metric-only", is_flag=True, help="Keep no training rows in the model. It can then only transform."
)
ids_flag = click.option("--ids", metavar="A,B", multiple=True, help="The ids of training rows, in place of FILE.")
data_dir_flag = click.option("--data-dir", metavar="DIR", help="The folder that holds voice.csv.")

_LABEL_FLAGS = [
    click.option("--label", metavar="COL", help="The column to predict: its name, or its position from 1."),
    click.option("--labels", metavar="FILE", help="Take the classes from this file, as for .npy features."),
]
_ROLE_FLAGS = [
    click.option(
        "--group", metavar="COL", help="The column that marks related rows, such as a patient's, if the guess is wrong."
    ),
    click.option("--time", metavar="COL", help="The column that orders the rows in time, if the guess is wrong."),
    click.option(
        "--task", type=click.Choice([CLASSES, REGRESSION]), help="What the label holds.  [default: guessed from it]"
    ),
    click.option("--numeric", metavar="COLS", multiple=True, help="Read these columns as numbers."),
    click.option("--categorical", metavar="COLS", multiple=True, help="Read these columns as categories."),
    click.option("--date", metavar="COLS", multiple=True, help="Read these columns as dates or times of day."),
    click.option("--text", metavar="COLS", multiple=True, help="Read these columns as free text."),
    click.option("--place", "places", metavar="LAT,LON", multiple=True, help="Read two columns, or one, as a place."),
    click.option("--ignore", metavar="COLS", multiple=True, help="Set these columns aside."),
    click.option("--keep-case", is_flag=True, help="Tell apart classes that differ only by letter case."),
]
_FILE_FLAGS = [
    click.option("--id", metavar="COL", help="The column that identifies rows."),
    click.option("--missing", metavar="TEXT", multiple=True, help="One more mark for a missing value."),
    click.option("--sep", metavar="CHAR", help="The separator: a character, tab or whitespace."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", metavar="NAME", help="The text encoding."),
    click.option("--header/--no-header", default=None, help="Whether the first row names the columns."),
    click.option("--skip-rows", type=click.IntRange(0), help="Rows above the table."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--keep-footer", is_flag=True, help="Keep last rows that look like totals or notes."),
]


def filter_flags(command: Command) -> Command:
    """They reach the command under the names that `CaseFinder` takes."""
    for name, value, text in [
        ("show", "COLS", "Show each case's values in these columns."),
        ("within", "COL=5", "Only cases within this amount of the row's value; days for a date, km for a place."),
        ("weights", "COL=3", "Prefer cases that are like the row in this column, this strongly."),
        ("earlier", "COL", "Only cases whose date or number is before the row's."),
        ("same", "COLS", "Only cases that share the row's values in these columns."),
    ]:
        command = click.option(spelled(name, ""), name, metavar=value, multiple=True, help=text)(command)
    return command


def reading_flags(*, roles: bool, labels: bool = False) -> Callable[[Command], Command]:
    """Adds the flags that override the reader, and hands them to the command as one `options`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(**given: Any) -> None:
            chosen = {field.name: given.pop(field.name) for field in fields(ReadOptions) if field.name in given}
            command(options=ReadOptions(**chosen), **given)

        decorated: Command = gathered
        for flag in reversed(_LABEL_FLAGS * (roles or labels) + _ROLE_FLAGS * roles + _FILE_FLAGS):
            decorated = flag(decorated)
        return decorated

    return decorate


def method_names(text: str, flag: str) -> list[str]:
    from geomml._jobs.comparison.methods import checked_methods

    try:
        return checked_methods(text)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint=flag) from None


def without_label(options: ReadOptions) -> ReadOptions:
    if options.label or options.labels or options.task:
        raise click.UsageError("--no-label does not go with --label, --labels or --task. --ignore leaves a column out.")
    return replace(options, task=UNLABELLED)


def check_file_or_ids(file: str | None, ids: tuple[str, ...]) -> None:
    if bool(file) == bool(ids):
        raise click.UsageError("Give either FILE or --ids.")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | None]) -> None:
    """Before any work is done: each output can be written, and replaces no input or other output."""
    taken = {_identity(name) for name in expanded(filter(None, inputs))}
    for path in filter(None, outputs):
        if path.exists() and not path.is_file():
            continue
        if _identity(path) in taken:
            raise ValueError(f"Writing {path} would overwrite a file that this command uses. Choose another name.")
        taken.add(_identity(path))
        folder = path.resolve().parent
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise ValueError(f"Cannot write {path}: the folder {folder} is missing or read-only.")


def _identity(name: str | Path) -> object:
    """The same for every name of one file, links and standard input included."""
    try:
        status = os.fstat(0) if name == "-" else os.stat(name)
    except OSError:
        return os.path.realpath(name)
    return status.st_dev, status.st_ino
