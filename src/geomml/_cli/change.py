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
    from geomml._predictor.table.saved import add_rows, as_table_model
    from geomml._storage.model_file import load
    from geomml._tables.new_rows import read_new_labelled

    flags.check_outputs([output], [model, file, options.labels])
    old = as_table_model(saved := load(model))
    n_held, n_known = len(old.model.store), len(old.classes)
    table = read_new_labelled(file, None, old.schema, old.classes, options, keeps_new=old.model.store.keeps_values)
    notices(table.notices)
    with progress_bar("adding"):
        add_rows(saved, table, replace)
    n_replaced, new = n_held + len(table.codes) - as_table_model(saved).stored_rows, table.classes[n_known:]
    classes = f", with {counted(len(new), 'new class', 'new classes')}: {listed(new)}" if new else ""
    notice(f"{counted(len(table.codes), 'row')}{f' in place of {n_replaced:,}' * replace}{classes}.", "Added")
    save_and_announce(saved, output)


@click.command()
@click.argument("model")
@click.argument("file", required=False)
@flags.ids_flag
@_output_flag
@flags.reading_flags(roles=False)
def remove(model: str, file: str | None, ids: tuple[str, ...], output: Path, options: ReadOptions) -> None:
    """Forget rows, in a copy of a model.

    FILE is a list of ids, or a table with their column. Rows that had no identifier go by their numbers from 1.
    """
    flags.check_file_or_ids(file, ids)
    from geomml._predictor.table.saved import as_table_model, remove_rows
    from geomml._storage.model_file import load
    from geomml._tables.id_lists import read_ids, split_ids

    flags.check_outputs([output], [model, file])
    old = as_table_model(saved := load(model))
    names, classes = old.model.store.row_names, old.classes
    positions = names.positions_of(read_ids(file, old.schema, names, options) if file else split_ids(ids, names))
    with progress_bar("removing"):
        remove_rows(saved, positions)
    lost = [name for name in classes if name not in as_table_model(saved).classes]
    emptied = f", and with them {counted(len(lost), 'class', 'classes')}: {listed(lost)}" if lost else ""
    notice(f"{counted(len(positions), 'row')}{emptied}.", "Removed")
    save_and_announce(saved, output)
    notice(f"{model} still holds them. The metric was learned with them, and only a new fit undoes that.")
