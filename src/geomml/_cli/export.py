"""`geomml export`."""

from pathlib import Path

import click

from geomml._cli import flags
from geomml._cli.files import open_model
from geomml._cli.messages import notice


@click.command(short_help="Write a model's map, to run without geomml.")
@click.argument("model")
@click.option(
    "-o", "--output", type=flags.OUTPUT_FILE, metavar="OUT.npz|OUT.onnx", required=True, help="The file to write."
)
def export(model: str, output: Path) -> None:
    """Write the whole map from raw columns to the learned space, to run without geomml."""
    from geomml._jobs.export.arrays import write_export

    flags.check_outputs([output], [model])
    loaded = open_model(model)
    write_export(loaded, output)
    way = "Its `code` holds a NumPy function that applies it." if output.suffix.lower() == ".npz" else ""
    notice(f"{output}: what `transform` does, for {loaded.distance} distance. {way}".strip(), "Wrote")
