"""`geomml lookalikes`."""

from pathlib import Path

import click

from geomml._cli import flags
from geomml._cli.files import check_table_output, open_model, write_table
from geomml._cli.messages import notice, notices, progress_bar
from geomml._files.options import ReadOptions, counted, quoted

MOST_NAMED, LEAST_SHARE = 6, 0.03


@click.command(short_help="Rank a model's rows by likeness to a few.")
@click.argument("model")
@click.argument("file", required=False)
@flags.ids_flag
@click.option("-n", type=click.IntRange(1), default=100, show_default=True, help="Rows to list.")
@click.option("-o", "--output", type=flags.OUTPUT_FILE, help="A .csv, .tsv or .parquet file.  [default: print CSV]")
@flags.reading_flags(roles=False)
def lookalikes(
    model: str, file: str | None, ids: tuple[str, ...], n: int, output: Path | None, options: ReadOptions
) -> None:
    """Rank a model's rows by likeness to the rows of FILE, learning from those which columns matter.

    About ten rows are enough. The score only orders the rows.
    """
    flags.check_file_or_ids(file, ids)
    from geomml._cases.lookalikes import lookalike_frame
    from geomml._tables.id_lists import split_ids
    from geomml._tables.new_rows import NewRows

    flags.check_outputs([output], [model, file])
    check_table_output(output)
    loaded = open_model(model)
    rows, known = NewRows(file, loaded.schema, options) if file else None, loaded.rows.ids
    with progress_bar("ranking"):
        frame, shares = lookalike_frame(
            loaded, rows.with_ids() if rows else known.positions_of(split_ids(ids, known)), n
        )
    notices(rows.notices() if rows else [])
    if leading := [f"{quoted(name)} ({share:.0%})" for name, share in shares.items() if share >= LEAST_SHARE]:
        notice(f"What the given rows have in common lies most in {', '.join(leading[:MOST_NAMED])}.")
    else:
        notice("No single column stands out in what the given rows have in common.")
    notices(write_table([frame.select("id", "score")], output))
    if output is not None:
        notice(f"{output}: {counted(frame.height, 'row')}.", "Wrote")
