"""`geomml fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geomml._cli import flags
from geomml._cli.compare import predict_line, run_comparison, show
from geomml._cli.files import announce_size, read_and_announce, save_and_announce
from geomml._cli.messages import notices, progress_bar
from geomml._files.options import REGRESSION, ReadOptions
from geomml._files.paths import expanded

if TYPE_CHECKING:
    from geomml._jobs.fitting import FitSettings
    from geomml._predictor.table.table_model import TableModel


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("-o", "--output", type=flags.OUTPUT_FILE, metavar="MODEL", required=True, help="The file to write.")
@click.option(
    "--method", default="auto", show_default=True, help=f"auto picks by cross-validation; or {flags.METHOD_NAMES}."
)
@click.option("--components", "n_components", type=click.IntRange(1), help="Keep this many outputs.")
@click.option("--no-label", is_flag=True, help="Predict nothing: find neighbours, look-alikes and novel rows.")
@click.option("--weight", "weights", metavar="COL=2", multiple=True, help="With --no-label: count a column so often.")
@flags.metric_only_flag
@click.option("--stream", is_flag=True, help="Fit gmml or local-gmml a batch at a time, on files larger than memory.")
@flags.k_flag
@flags.scoring_flag
@flags.folds_flag
@flags.seed_flag
@flags.budget_flag
@flags.max_rows_flag
@flags.reading_flags(roles=True)
def fit(files: tuple[str, ...], output: Path, method: str, stream: bool, options: ReadOptions, **given: Any) -> None:
    """Learn a distance from a table, and save it as a model.

    Several files, a folder of them or a quoted pattern are read as one table. The model holds the training
    rows, unless --metric-only is given.
    """
    metric_only, k = given.pop("metric_only"), given["k"]
    weights, no_label = given.pop("weights") or None, given.pop("no_label")
    if weights and not no_label:
        raise click.UsageError("--weight is for --no-label. With a label, the metric learns each column's weight.")
    if no_label:
        if stream or k != "auto" or given["n_components"] or given["scoring"]:
            raise click.UsageError("--no-label does not go with --stream, -k, --components or --scoring.")
        method, options = "euclidean" if method.lower() == "auto" else method, flags.without_label(options)
    names = _candidates(method, stream, given["n_components"], metric_only)
    paths = expanded(files)
    flags.check_outputs([output], [*paths, options.labels])
    if stream and options.task == REGRESSION:
        raise click.UsageError("--stream learns from classes only. For regression, leave it out.")
    from geomml._jobs.fitting import FitSettings, fit_table
    from geomml._jobs.methods import defaults_for
    from geomml._tables.audit import audit

    shared = {name: given[name] for name in ("seed", "n_components", "scoring")}
    settings = FitSettings(None if k == "auto" else k, metric_only=metric_only, weights=weights, **shared)
    if stream:
        save_and_announce(_streamed(paths, names[0], options, settings), output)
        return
    table = read_and_announce(paths, options)
    if len(names) > 1:
        comparison = run_comparison(table, [name for name in defaults_for(table) if name in names], **given)
        with progress_bar(f"fitting {comparison.recommended}"):
            model = comparison.fit_model(metric_only=metric_only)
        save_and_announce(model, output)
        show(comparison, "" if metric_only else predict_line(output))
        return
    if not no_label:
        notices(audit(table), "Warning")
        _announce_score(table.class_sizes, settings)
    with progress_bar(f"fitting {names[0]}"):
        model = fit_table(table, names[0], settings)
    save_and_announce(model, output)


def _candidates(method: str, stream: bool, n_components: int | None, metric_only: bool) -> list[str]:
    from geomml._jobs.methods import BOOSTED, DEFAULTS, METHODS

    if method.lower() == "auto":
        names = ["gmml"] if stream else list(DEFAULTS)
        # Without its rows, a model is used through Euclidean distance between its outputs.
        names = [
            name for name in names if not metric_only or (METHODS[name].distance == "euclidean" and name != BOOSTED)
        ]
    elif len(names := flags.method_names(method, "--method")) > 1:
        raise click.BadParameter("Name one method, or auto.", param_hint="--method")
    if stream and names[0] not in ("gmml", "local-gmml"):
        raise click.UsageError("Only gmml and local-gmml can be fitted with --stream. Name one, or leave out --stream.")
    names = [name for name in names if METHODS[name].learner or n_components is None]
    if not names:
        raise click.UsageError(f"--components needs a method that learns, such as gmml; {method} does not.")
    return names


def _announce_score(class_sizes: list[int], settings: "FitSettings") -> None:
    from geomml._predictor.targets.scoring import checked_scoring

    if not settings.metric_only:
        notices(checked_scoring(settings.scoring, class_sizes, settings.k)[1])


def _streamed(paths: list[str], method: str, options: ReadOptions, settings: "FitSettings") -> "TableModel":
    from geomml._jobs.streaming import StreamedTable, fit_stream
    from geomml._tables.table import set_aside_notice

    with progress_bar() as progress:
        table = StreamedTable(paths, options, progress)
        survey, raw = table.survey, table.raw
        announce_size(raw.name, survey.schema, sum(survey.class_sizes), len(survey.classes), raw.details)
        notices([*set_aside_notice(survey.schema), *raw.notices])
        _announce_score(survey.class_sizes, settings)
        return fit_stream(table, method, settings)
