"""`geomml drift`."""

import click

from geomml._cli import flags
from geomml._cli.files import open_model
from geomml._cli.messages import notices, progress_bar, say, say_json, say_table
from geomml._core.text import shortened
from geomml._files.options import ReadOptions, counted

MOST_SHOWN = 20


@click.command(short_help="Find the columns in which new rows have moved.")
@click.argument("model")
@click.argument("file")
@flags.json_flag
@flags.reading_flags(roles=False)
def drift(model: str, file: str, as_json: bool, options: ReadOptions) -> None:
    """Compare FILE with the training rows, and rank the columns that have moved by their effect on predictions."""
    from geomml._cases.drift import drift_report
    from geomml._cases.explanation_text import figure
    from geomml._tables.new_rows import NewRows

    loaded = open_model(model)
    rows = NewRows(file, loaded.schema, options)
    with progress_bar("comparing"):
        report = drift_report(loaded, rows.features())
    notices(rows.notices())
    if as_json:
        say_json(report)
        return
    moved, total = [each for each in report["columns"] if each["drifted"]], counted(len(report["columns"]), "column")
    say(f"{len(moved):,} of {total} drifted." if moved else f"None of {total} drifted.", bold=True)
    if moved:
        lines = [[shortened(each["name"], 40), f"{each['shift']:.0%}", figure(each["effect"], 3)] for each in moved]
        say_table([["column", "shift", "effect"], *lines[:MOST_SHOWN]])
        if len(moved) > MOST_SHOWN:
            say(f"and {len(moved) - MOST_SHOWN:,} more, which --json lists.")
        moves = "probabilities" if len(loaded.classes) else "predictions" if loaded.has_label else "rows' places"
        say("The shift is about the share of rows that would have to change for the column to look as it did.")
        say(f"The effect is how far {moves} would move on average if they did.")
    say(f"Mean novelty is {report['novelty']:.2f}. Rows like the training rows have about 0.5.")
