"""`geomml fit`."""

from pathlib import Path
from typing import Any

import click

from geomml._cli import flags
from geomml._cli.files import announce_size, read_and_announce, save_and_announce
from geomml._cli.messages import notices, progress_bar
from geomml._files.options import CLASSES, REGRESSION, ReadOptions
from geomml._files.paths import expanded


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("-o", "--output", type=flags.OUTPUT_FILE, metavar="MODEL", required=True, help="The file to write.")
@click.option("--method", help=f"One of {flags.METHOD_NAMES}.  [default: auto; gmml with --stream]")
@click.option("--components", "n_components", type=click.IntRange(1), help="Keep this many outputs.")
@click.option("--no-label", is_flag=True, help="Predict nothing: find neighbours, look-alikes and novel rows.")
@click.option("--weight", "weights", metavar="COL=2", multiple=True, help="With --no-label: count a column so often.")
@flags.metric_only_flag
@click.option("--stream", is_flag=True, help="Fit gmml or local-gmml a batch at a time, on files larger than memory.")
@flags.k_flag
@flags.scoring_flag
@flags.seed_flag
@flags.reading_flags(roles=True)
def fit(
    files: tuple[str, ...], output: Path, method: str | None, stream: bool, options: ReadOptions, **given: Any
) -> None:
    """Learn a distance from a table, and save it as a model.

    Several files, a folder of them or a quoted pattern are read as one table. The model holds the training
    rows, unless --metric-only is given.
    """
    weights, no_label, k, seed = (given.pop(name) for name in ("weights", "no_label", "k", "seed"))
    if weights and not no_label:
        raise click.UsageError("Here --weight is for --no-label. With a label, give it to `neighbors` or `explain`.")
    if no_label and (stream or k != "auto" or given["n_components"] or given["scoring"]):
        raise click.UsageError("--no-label does not go with --stream, -k, --components or --scoring.")
    if stream and options.task == REGRESSION:
        raise click.UsageError("--stream learns from classes only. For regression, leave it out.")
    method = _checked_method(method or ("gmml" if stream else "auto"), stream, given["n_components"])
    options, paths = flags.without_label(options) if no_label else options, expanded(files)
    flags.check_outputs([output], [*paths, options.labels])
    from geomml._api.fit import estimator_for, rule_parameters
    from geomml._tables.audit import audit

    given |= rule_parameters(None if k == "auto" else k) | {"random_state": seed}
    if stream:
        save_and_announce(_streamed(paths, options, estimator_for(CLASSES, options, method, **given)), output)
        return
    table = read_and_announce(paths, options)
    notices([] if no_label else audit(table), "Warning")
    given = {"metric_only": given["metric_only"]} if no_label else given
    with progress_bar("fitting"):
        model = estimator_for(table.schema.task, table.options, method, weights or None, **given).fit(table)
    save_and_announce(model, output)


def _checked_method(text: str, stream: bool, n_components: int | None) -> str:
    from geomml._api.methods import METHODS

    name, *others = flags.method_names(text, "--method")
    if others:
        raise click.BadParameter("Name one method, or auto.", param_hint="--method")
    if stream and name not in ("auto", "gmml", "local-gmml"):
        raise click.UsageError("Only gmml and local-gmml can be fitted with --stream. Name one, or leave out --stream.")
    if n_components and METHODS[name].learner is None:
        raise click.UsageError(f"--components needs a method that learns, such as gmml; {name} does not.")
    return name


def _streamed(paths: list[str], options: ReadOptions, estimator: Any) -> Any:
    from geomml._jobs.streaming import StreamedTable, fit_stream
    from geomml._tables.table import set_aside_notice

    with progress_bar() as progress:
        table = StreamedTable(paths, options, progress)
        survey, raw = table.survey, table.raw
        announce_size(raw.name, survey.schema, sum(survey.class_sizes), len(survey.classes), raw.details)
        notices([*set_aside_notice(survey.schema, options), *raw.notices])
        return fit_stream(table, estimator)
