"""`geomml add` and `geomml remove`."""

from pathlib import Path

import click

from geomml._cli import flags
from geomml._cli.files import save_and_announce
from geomml._cli.messages import notice, notices, progress_bar
from geomml._files.options import ReadOptions, counted, listed

_output_flag = click.option(
    "-o", "--output", type=flags.OUTPUT_FILE, metavar="MODEL2", required=True, help="The file to write."
)


@click.command()
@click.argument("model")
@click.argument("file")
@click.option("--replace", is_flag=True, help="Let each new row take the place of any row with its identifier.")
@_output_flag
@flags.reading_flags(roles=False, labels=True)
def add(model: str, file: str, replace: bool, output: Path, options: ReadOptions) -> None:
    """Put more rows, or a new class, into a copy of a model.

    The metric is not fitted again, so `transform` gives what it gave.
    """
    from geomml._api.labels import labelled_from_column
    from geomml._api.pipelines import add_rows, model_of
    from geomml._saving.model_file import load

    flags.check_outputs([output], [model, file, options.labels])
    old = model_of(saved := load(model))
    n_held, data = len(old.rows), labelled_from_column(file, old, options, keeps_new=True, tell=notices)
    with progress_bar("adding"):
        add_rows(saved, data, replace)
    n_replaced, new = n_held + len(data.ids) - len(model_of(saved).rows), data.classes.names[len(old.classes) :]
    classes = f", with {counted(len(new), 'new class', 'new classes')}: {listed(new)}" if new else ""
    notice(f"{counted(len(data.ids), 'row')}{f' in place of {n_replaced:,}' * replace}{classes}.", "Added")
    save_and_announce(saved, output)


@click.command()
@click.argument("model")
@click.argument("file", required=False)
@flags.ids_flag
@_output_flag
@flags.reading_flags(roles=False)
def remove(model: str, file: str | None, ids: tuple[str, ...], output: Path, options: ReadOptions) -> None:
    """Forget rows, in a copy of a model.

    FILE is a list of ids, or a table with their column. Rows of a file that had no identifier go by their
    numbers from 1.
    """
    flags.check_file_or_ids(file, ids)
    from geomml._api.pipelines import model_of, remove_rows
    from geomml._saving.model_file import load
    from geomml._tables.id_lists import read_ids, split_ids

    flags.check_outputs([output], [model, file])
    old = model_of(saved := load(model))
    names, classes = old.rows.ids, old.classes.names
    positions = names.positions_of(read_ids(file, old.schema, names, options) if file else split_ids(ids, names))
    with progress_bar("removing"):
        remove_rows(saved, positions)
    lost = [name for name in classes if name not in model_of(saved).classes.names]
    emptied = f", and with them {counted(len(lost), 'class', 'classes')}: {listed(lost)}" if lost else ""
    notice(f"{counted(len(positions), 'row')}{emptied}.", "Removed")
    save_and_announce(saved, output)
    notice(f"{model} still holds them. The metric was learned with them, and only a new fit undoes that.")
