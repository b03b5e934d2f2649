"""`geomml transform`, `predict` and `neighbors`. They read and write a batch at a time."""

import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geomml._cli import flags
from geomml._cli.files import open_model, write_table
from geomml._cli.messages import notice, notices, progress_bar
from geomml._files.options import ReadOptions, counted

if TYPE_CHECKING:
    import polars as pl

    from geomml._model.model import Model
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
    from geomml._cases.outputs import component_frame

    loaded = _opened(model, file, output)
    if (distance := loaded.space.searched_distance) != "euclidean":
        notice(f"This model only scales the columns. Measure {distance} distance between its outputs.")
    _run(loaded, lambda features: component_frame(loaded.space(features)), file, output, options)


@_model_command
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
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

    A class comes with a confidence: its probability or, under a fixed -k, the share of the neighbours that agree.
    """
    choice = {name: value for name in ("threshold", "top") if (value := extras.pop(name)) is not None}
    if len(choice) > 1:
        raise click.UsageError("--threshold and --top each say which rows to flag. Give one of them.")
    if any(map(math.isnan, choice.values())):
        raise click.UsageError(f"--{next(iter(choice))} takes a number from 0 to 1.")
    import polars as pl

    from geomml._cases.monitor import Monitor
    from geomml._cases.outputs import Outputs
    from geomml._model.batch import Batch

    _check_extras(loaded := _opened(model, file, output), next(iter(choice), None), **extras)
    outputs, monitor = Outputs(loaded, as_enums=True), Monitor(loaded)

    def predictions(features: "Features") -> "pl.DataFrame":
        batch = Batch(loaded, features, n_nearest=int(extras["novelty"] or extras["interval"] is not None))
        frame = outputs.predictions(batch, **extras | ({"probabilities": True} if choice else {}))
        monitor.note(batch)
        return frame

    def with_flags(frames: Frames) -> Frames:
        # The likeliest rows are known only once all have been scored.
        for frame in [pl.concat(frames)] if "top" in choice else frames:
            yield outputs.with_flags(frame, extras["probabilities"], **choice)

    _run(
        loaded,
        predictions,
        file,
        output,
        options,
        with_flags if choice else iter,
        monitor.warnings if loaded.has_label else list,
    )


def _check_extras(
    model: "Model", choice: str | None, probabilities: bool, novelty: bool, interval: float | None
) -> None:
    n_classes = model.rows.target.n_classes
    if not model.has_label and (choice or probabilities or interval or not novelty):
        raise ValueError("This model has no label, so it predicts nothing. Use --novelty alone, or `geomml neighbors`.")
    if choice and n_classes != 2:
        has, way = (f"has {n_classes:,}", "--probabilities") if n_classes else ("predicts a number", "--interval 0.9")
        raise ValueError(f"--{choice} is for two classes, but this model {has}. Use {way}.")
    if probabilities and not n_classes:
        raise ValueError("This model predicts a number, so it has no --probabilities. Use --interval 0.9.")
    if interval is not None and n_classes:
        raise ValueError("This model predicts classes, so it has no --interval. Use --probabilities.")


@_model_command
@click.option("-k", type=click.IntRange(1), default=5, show_default=True, help="Neighbours for each row.")
@flags.filter_flags
def neighbors(model: str, file: str, output: Path | None, options: ReadOptions, **search: Any) -> None:
    """List each row's nearest training rows. Where too few pass the filters, the last are left empty."""
    from geomml._cases.filters import CaseFinder
    from geomml._cases.outputs import Outputs
    from geomml._model.batch import Batch

    finder, outputs = CaseFinder(loaded := _opened(model, file, output), **search), Outputs(loaded, as_enums=True)
    if (finder.is_filtered or finder.shown) and output is not None and output.suffix.lower() == ".npy":
        raise ValueError(
            "A filter or --show can leave empty cells, which a .npy file cannot hold. Write .csv or .parquet."
        )
    _run(loaded, lambda rows: outputs.neighbors(*finder.nearest(Batch(loaded, rows)), finder), file, output, options)


def _opened(model: str, file: str, output: Path | None) -> "Model":
    from geomml._files.write import output_kind

    flags.check_outputs([output], [model, file])
    if output is not None:
        output_kind(output)
    return open_model(model)


def _run(
    model: "Model",
    apply: Apply,
    file: str,
    output: Path | None,
    options: ReadOptions,
    finish: Callable[[Frames], Frames] = iter,
    warnings: Callable[[], list[str]] = list,
) -> None:
    from geomml._core.arrays import row_blocks
    from geomml._tables.new_rows import NewRows

    rows, done = NewRows(file, model.schema, options), 0

    def frames() -> Frames:
        nonlocal done
        for features, ids in rows:
            for block in row_blocks(len(ids), max(model.schema.width, len(model.classes), 200), 200 * BATCH_ROWS):
                frame = apply(features[block])
                yield frame.insert_column(0, ids[block].alias(ids.name + "_id" * (ids.name in frame.columns)))
                done += frame.height
                progress(f"{done:,} rows", 0, 0)

    with progress_bar(hidden=output is None and sys.stdout.isatty()) as progress:
        written = write_table(finish(frames()), output)
    notices([*rows.notices(), *written])
    notices(warnings(), "Warning")
    if output is not None:
        order = " It holds no identifiers; its rows are in the input's order." * (output.suffix.lower() == ".npy")
        notice(f"{output}: {counted(done, 'row')}.{order}", "Wrote")
