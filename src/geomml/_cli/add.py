"""`geomml add`."""

from pathlib import Path

import click

from geomml._cli import flags
from geomml._cli.files import save_and_announce
from geomml._cli.messages import notice, notices, progress_bar
from geomml._tables.options import ReadOptions, counted, listed


@click.command()
@click.argument("model")
@click.argument("file")
@click.option("-o", "--output", type=flags.OUTPUT_FILE, metavar="MODEL2", required=True, help="The file to write.")
@flags.reading_flags(roles=False, labels=True)
def add(model: str, file: str, output: Path, options: ReadOptions) -> None:
    """Put more labelled rows, or a new class, into a copy of a model.

    The metric is not fitted again, so `transform` gives what it gave.
    """
    from geomml._predictor.table.saved import as_table_model, with_rows
    from geomml._storage.model_file import load
    from geomml._tables.new_rows import read_new_labelled

    flags.check_outputs([output], [model, file, options.labels])
    old = as_table_model(saved := load(model))
    old.model  # noqa: B018  (refuses a model that holds no rows)
    table = read_new_labelled(file, None, old.schema, old.classes, options)
    notices(table.notices)
    with progress_bar("adding"):
        grown = with_rows(saved, table)
    new = table.classes[len(old.classes) :]
    classes = f", with {counted(len(new), 'new class', 'new classes')}: {listed(new)}" if new else ""
    notice(f"{counted(len(table.codes), 'row')}{classes}.", "Added")
    save_and_announce(grown, output)
