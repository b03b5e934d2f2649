"""`geomml explain`."""

import re
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geomml._cli import flags
from geomml._cli.files import open_model, write_page
from geomml._cli.messages import notice, notices, progress_bar, say, say_json
from geomml._files.options import ReadOptions, counted

if TYPE_CHECKING:
    from geomml._cases.explanation_text import Explanations

FIRST_ROWS = 10  # for a person, unless --rows is given
Spans = list[tuple[int, int]]


def _spans(_: click.Context, __: click.Parameter, text: str | None) -> Spans | None:
    if text is None:
        return None
    if text.strip().lower() == "all":
        return [(1, sys.maxsize)]
    found = [re.fullmatch(r"\s*([0-9]{1,15})(?:-([0-9]{1,15}))?\s*", part) for part in text.split(",")]
    spans = [(int(each[1]), int(each[2] or each[1])) for each in found if each]
    if len(spans) < len(found) or not all(1 <= first <= last for first, last in spans):
        raise click.BadParameter("Give rows' numbers from 1, such as 1,5,10-12; or all.")
    return spans


@click.command(short_help="Show the training cases behind each prediction.")
@click.argument("model")
@click.argument("file")
@click.option(
    "--rows",
    "spans",
    callback=_spans,
    metavar="1,5",
    help=f"Data rows from 1, ranges such as 10-12, or all.  [default: the first {FIRST_ROWS}; all with --json]",
)
@click.option("-k", type=click.IntRange(1), default=5, show_default=True, help="Cases to show for each row.")
@click.option("--report", type=flags.OUTPUT_FILE, metavar="OUT.html", help="Write a page to read and forward.")
@flags.filter_flags
@flags.json_flag
@flags.reading_flags(roles=False)
def explain(
    model: str, file: str, spans: Spans | None, report: Path | None, as_json: bool, options: ReadOptions, **search: Any
) -> None:
    """Show what each column adds to each prediction, and the nearest cases, each adjusted for how it differs."""
    import numpy as np

    from geomml._cases.explaining import Explainer
    from geomml._tables.new_rows import NewRows

    flags.check_outputs([report], [model, file])
    loaded, chosen = open_model(model), spans or [(1, sys.maxsize if as_json else FIRST_ROWS)]
    explainer, rows = Explainer(loaded, **search), NewRows(file, loaded.schema, options)
    entries, n_rows = explainer.entries, 0
    with progress_bar("explaining"):
        for features, ids in rows:
            numbers, n_rows = n_rows + 1 + np.arange(len(ids)), n_rows + len(ids)
            if len(some := np.flatnonzero(sum((first <= numbers) & (numbers <= last) for first, last in chosen))):
                explainer.explain(features[some], numbers[some].tolist(), ids.gather(some).to_list())
    notices(rows.notices())
    if beyond := [last for _, last in spans or () if n_rows < last < sys.maxsize]:
        raise ValueError(f"--rows asks for row {beyond[0]:,}, but {file} has {counted(n_rows, 'data row')}.")
    if not entries:
        raise ValueError(f"--rows picks none of the {counted(n_rows, 'data row')} of {file}.")
    if spans is None and len(entries) < n_rows:
        notice(f"These are the first {len(entries)} of {n_rows:,} rows. --rows picks others.")
    if report is not None:
        from geomml._report.templates import render_explanations

        page = render_explanations(entries, Path(file).name, Path(model).name, loaded.schema.label)
        write_page(page, report, ". It shows training rows, so share it as you would the data.")
    if as_json:
        say_json({"rows": entries})
    else:
        _show(entries)


def _show(entries: "Explanations") -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 120
    for number, told in enumerate(entries._wordings()):
        if number:
            say()
        say(told.title, bold=True)
        for sentence in filter(None, [told.warning, *told.remarks]):
            say(sentence)
        click.echo("\n".join(told.lines(width)))
