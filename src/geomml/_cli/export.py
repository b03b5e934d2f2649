"""`geomml export`."""

from pathlib import Path

import click

from geomml._cli import flags
from geomml._cli.files import check_table_output, open_model, write_table
from geomml._cli.messages import notice, notices


@click.command(short_help="Write a model's map, to run without geomml.")
@click.argument("model")
@click.option(
    "-o", "--output", type=flags.OUTPUT_FILE, metavar="OUT.npz|OUT.onnx", required=True, help="The file to write."
)
@click.option("--points", is_flag=True, help="Write the stored rows' ids and points instead, as .csv or .parquet.")
def export(model: str, output: Path, points: bool) -> None:
    """Write the whole map from raw columns to the learned space, to run without geomml."""
    from geomml._cases.outputs import stored_points
    from geomml._jobs.export.arrays import write_export

    flags.check_outputs([output], [model])
    distance = (loaded := open_model(model)).space.searched_distance
    if points:
        check_table_output(output)
        notices(write_table([stored_points(loaded)], output))
        notice(f"{output}: {len(loaded.rows):,} stored points. Search them by {distance} distance.", "Wrote")
        return
    write_export(loaded, output)
    way = "Its `code` holds a NumPy function that applies it." if output.suffix.lower() == ".npz" else ""
    notice(f"{output}: what `transform` does, for {distance} distance. {way}".strip(), "Wrote")
