"""`geomml transform`, `predict` and `neighbors`. They read and write a batch at a time."""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geomml._cli import flags
from geomml._cli.files import open_model, write_table
from geomml._cli.messages import notice, notices, progress_bar
from geomml._files.options import ReadOptions, counted

if TYPE_CHECKING:
    import polars as pl

    from geomml._predictor.table.outputs import Outputs
    from geomml._tables.features import Features

Apply = Callable[["Features"], "pl.DataFrame"]
Frames = Iterator["pl.DataFrame"]
BATCH_ROWS = 20_000  # between updates of the progress bar


def _model_command(function: flags.Command) -> click.Command:
    function = flags.reading_flags(roles=False)(function)
    function = click.option(
        "-o", "--output", type=flags.OUTPUT_FILE, help="A .csv, .tsv, .parquet or .npy file.  [default: print CSV]"
    )(function)
    return click.command()(click.argument("model")(click.argument("file")(function)))


@_model_command
def transform(model: str, file: str, output: Path | None, options: ReadOptions) -> None:
    """Write each row's place in the learned space."""
    outputs = _outputs(model, file, output)
    if (distance := outputs.table.distance) != "euclidean":
        notice(f"This model only scales the columns. Measure {distance} distance between its outputs.")
    _run(outputs, outputs.components, file, output, options)


@_model_command
@click.option("--probabilities", is_flag=True, help="Add each class's chance.")
@click.option("--novelty", is_flag=True, help="Add how unusual each row is, from 0 to 1.")
@click.option(
    "--interval",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="COVERAGE",
    help="For regression: add bounds that hold this share of true values, such as 0.9.",
)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="For two classes: name the rarer wherever its probability is at least P.",
)
@click.option(
    "--top",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SHARE",
    help="For two classes: name the rarer for this share of the rows, such as 0.05, the likeliest first.",
)
def predict(model: str, file: str, output: Path | None, options: ReadOptions, **extras: Any) -> None:
    """Predict each row's class or value.

    A class comes with a confidence: its chance or, under a fixed -k, the share of the neighbours that agree.
    """
    choice = {name: value for name in ("threshold", "top") if (value := extras.pop(name)) is not None}
    if len(choice) > 1:
        raise click.UsageError("--threshold and --top each say which rows to flag. Give one of them.")
    if any(map(math.isnan, choice.values())):
        raise click.UsageError(f"--{next(iter(choice))} takes a number from 0 to 1.")
    outputs = _outputs(model, file, output)
    if extras["novelty"] and not (outputs.table.has_label or choice or extras["probabilities"] or extras["interval"]):
        _run(outputs, outputs.novelty, file, output, options)
        return
    if not outputs.table.has_label:
        raise ValueError("This model has no label, so it predicts nothing. Use --novelty alone, or `geomml neighbors`.")
    if choice and outputs.table.model.store.target.n_classes != 2:
        has = "predicts a number" if outputs.table.is_regression else f"has {len(outputs.table.classes):,}"
        way = "--interval 0.9" if outputs.table.is_regression else "--probabilities"
        raise ValueError(f"--{next(iter(choice))} is for two classes, but this model {has}. Use {way}.")
    if extras["probabilities"] and outputs.table.is_regression:
        raise ValueError("This model predicts a number, so it has no --probabilities. Use --interval 0.9.")
    if extras["interval"] is not None and not outputs.table.is_regression:
        raise ValueError("This model predicts classes, so it has no --interval. Use --probabilities.")
    if not choice:
        _run(outputs, partial(outputs.predictions, **extras), file, output, options)
        return

    def with_flags(frames: Frames) -> Frames:
        import polars as pl

        # The likeliest rows are known only once all have been scored.
        for frame in [pl.concat(frames)] if "top" in choice else frames:
            yield outputs.with_flags(frame, extras["probabilities"], **choice)

    predictions = partial(outputs.predictions, probabilities=True, novelty=extras["novelty"], interval=None)
    _run(outputs, predictions, file, output, options, with_flags)


@_model_command
@click.option("-k", type=click.IntRange(1), default=5, show_default=True, help="Neighbours for each row.")
@flags.filter_flags
def neighbors(model: str, file: str, output: Path | None, options: ReadOptions, **search: Any) -> None:
    """List each row's nearest training rows. Where too few pass the filters, the last are left empty."""
    from geomml._predictor.table.filters import CaseFinder

    outputs = _outputs(model, file, output)
    finder = CaseFinder(outputs.table, **search)
    if (finder.is_filtered or finder.shown) and output is not None and output.suffix.lower() == ".npy":
        raise ValueError("A filter or --show can leave gaps, which a .npy file cannot hold. Write .csv or .parquet.")
    _run(outputs, partial(outputs.neighbors, finder=finder), file, output, options)


def _outputs(model: str, file: str, output: Path | None) -> "Outputs":
    from geomml._files.write import output_kind
    from geomml._predictor.table.outputs import Outputs

    flags.check_outputs([output], [model, file])
    if output is not None:
        output_kind(output)
    return Outputs(open_model(model))


def _run(
    outputs: "Outputs",
    apply: Apply,
    file: str,
    output: Path | None,
    options: ReadOptions,
    finish: Callable[[Frames], Frames] = iter,
) -> None:
    from geomml._core.arrays import row_blocks
    from geomml._tables.new_rows import NewRows

    model = outputs.table
    rows, done = NewRows(file, model.schema, options), 0

    def frames() -> Frames:
        nonlocal done
        for features, ids in rows:
            for block in row_blocks(len(ids), max(model.schema.width, 200), 200 * BATCH_ROWS):
                frame = apply(features[block])
                yield frame.insert_column(0, ids[block].alias(ids.name + "_id" * (ids.name in frame.columns)))
                done += frame.height
                progress(f"{done:,} rows", 0, 0)

    with progress_bar(hidden=output is None and sys.stdout.isatty()) as progress:
        written = write_table(finish(frames()), output)
    notices([*rows.notices(), *written])
    notices(outputs.surprises.notices(), "Warning")
    if output is not None:
        order = " It holds no identifiers; its rows are in the input's order." * (output.suffix.lower() == ".npy")
        notice(f"{output}: {counted(done, 'row')}.{order}", "Wrote")
