"""`geomml link` and `geomml dedupe`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geomml._cli import flags
from geomml._cli.files import check_table_output, write_page, write_table
from geomml._cli.messages import notice, notices, progress_bar
from geomml._files.options import UNLABELLED, ReadOptions, counted, listed

if TYPE_CHECKING:
    from geomml._jobs.linking.linkage import Linkage

_FLAGS = [
    click.option("--ignore", metavar="COLS", multiple=True, help="Do not compare these columns."),
    click.option("-o", "--output", type=flags.OUTPUT_FILE, help="A .csv, .tsv or .parquet file.  [default: print CSV]"),
    click.option(
        "--review", type=flags.OUTPUT_FILE, help="Write 50 doubtful pairs to this file, for you to answer yes or no."
    ),
    click.option("--known", metavar="FILE", multiple=True, help="A review file with your answers. It may be repeated."),
    click.option("--report", type=flags.OUTPUT_FILE, help="Write an HTML page on how the rows were matched."),
    flags.reading_flags(roles=False),
]


def _shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command


@click.command(short_help="Match the rows of two tables.")
@click.argument("left")
@click.argument("right")
@click.option("--on", metavar="COL[=COL],...", multiple=True, help="The columns to compare.  [default: paired by name]")
@click.option("--many", is_flag=True, help="Let several rows of LEFT share one row of RIGHT.")
@_shared_flags
def link(left: str, right: str, **given: Any) -> None:
    """List the pairs of rows of LEFT and RIGHT that are the same person, firm or product, with their probabilities.

    It needs no rules and no labels. A row that has no match is not listed.
    """
    _run([left, right], **given)


@click.command(short_help="Group a table's duplicate rows.")
@click.argument("file")
@click.option("--on", metavar="COLS", multiple=True, help="The columns to compare.  [default: all but the id]")
@_shared_flags
def dedupe(file: str, **given: Any) -> None:
    """Give each row of FILE a group, which it shares with the rows that are the same person, firm or product.

    It needs no rules and no labels. The probability says how sure it is that the row belongs in its group.
    """
    _run([file], many=False, **given)


def _run(
    files: list[str],
    on: tuple[str, ...],
    many: bool,
    output: Path | None,
    review: Path | None,
    known: tuple[str, ...],
    report: Path | None,
    options: ReadOptions,
) -> None:
    from geomml._jobs.linking.api import linkage_of, read_tables
    from geomml._jobs.linking.review import check_holds_no_answers, review_table
    from geomml._jobs.linking.wording import cautions, summary

    flags.check_outputs([output, review, report], [*files, *known])
    for path in (output, review):
        check_table_output(path)
    if review is not None:
        check_holds_no_answers(review)
    tables = read_tables(files, options := replace(options, task=UNLABELLED))
    for table in tables:
        ids = f"ids in {listed([table.id_column])}" if table.id_column else "numbered from 1"
        notice(f"{table.name}: {counted(len(table), 'row')}, {ids}.", "Read")
    with progress_bar("comparing"):
        linkage = linkage_of(tables, options, [*known] or None, many, on)
        result = linkage.result()
    notices(text for table in tables for text in table.notices)
    _announce_columns(linkage, is_chosen=bool(on))
    notice(summary(linkage), "Found")
    notices(cautions(linkage, "--review FILE"), "Warning")
    notices(write_table([result], output))
    if output is not None:
        notice(f"{output}: {counted(result.height, 'pair' if len(files) == 2 else 'row')}.", "Wrote")
    if review is not None:
        notices(write_table([pairs := review_table(linkage)], review))
        way = f" Put yes or no under 'same', and run again with --known {review}." * bool(pairs.height)
        notice(f"{review}: {counted(pairs.height, 'pair')} to review.{way}", "Wrote")
    if report is not None:
        from geomml._report.linkage import render_linkage

        write_page(render_linkage(linkage), report)


def _announce_columns(linkage: "Linkage", *, is_chosen: bool) -> None:
    from geomml._jobs.linking.columns import pairing_name
    from geomml._jobs.linking.linkage import MOST_FIELDS

    most = f"the {MOST_FIELDS} most varied of " * (len(linkage.pairings) > MOST_FIELDS)
    notice(f"Compared {most}{listed([pairing_name(each) for each in linkage.pairings], 12)}.")
    for side, table in enumerate(() if is_chosen else linkage.tables):
        paired = {each[side] for each in linkage.pairings if all(each)} | table.unused
        if alone := [name for name in table.cells if name not in paired]:
            notice(f"Only {table.name} has {listed(alone)}. --on pairs columns whose names differ.")
