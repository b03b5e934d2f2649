"""`geomml audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geomml._cli import flags
from geomml._cli.files import announced, check_table_output, write_table
from geomml._cli.messages import notice, notices, progress_bar, say, say_json, say_table
from geomml._core.text import shortened
from geomml._files.options import ReadOptions, counted

if TYPE_CHECKING:
    from geomml._jobs.audit.findings import Findings

MOST_SHOWN = 15
HARD_TO_TELL = 0.1  # the share of rows in doubt, past which overlapping classes explain more than slips do


@click.command(short_help="Find wrong labels, near-duplicates and outliers.")
@click.argument("file")
@click.option("-o", "--output", type=flags.OUTPUT_FILE, help="Write every finding to a .csv, .tsv or .parquet file.")
@click.option("--no-label", is_flag=True, help="Take no column as the label, and list duplicates and outliers.")
@flags.json_flag
@flags.seed_flag
@flags.reading_flags(roles=True)
def audit(file: str, output: Path | None, no_label: bool, as_json: bool, seed: int, options: ReadOptions) -> None:
    """Rank rows whose label is probably wrong, and list near-duplicates.

    Each label is judged by a model that saw neither its row nor that row's duplicates. With no label, it lists
    duplicates and outliers.
    """
    from geomml._jobs.audit.findings import as_frame, findings_of, read_for_audit
    from geomml._tables.read import open_source

    options = flags.without_label(options) if no_label else options
    flags.check_outputs([output], [file, options.labels])
    check_table_output(output)
    table = announced(read_for_audit(raw := open_source(file, options), options))
    with progress_bar() as progress:
        findings = findings_of(raw, table, seed, progress)
    if output is not None:
        frame = as_frame(findings)
        notices(write_table([frame], output))
        notice(f"{output}: {counted(frame.height, 'finding')}.", "Wrote")
    if len(findings["suspects"]) > HARD_TO_TELL * len(table.codes):
        notice(
            f"The model disagrees with {len(findings['suspects']) / len(table.codes):.0%} of the labels. Where the "
            "columns do not settle the label, most suspects are only unusual rows: check from the top."
        )
    if as_json:
        say_json(findings)
    else:
        _show(findings, len(table.codes))


def _show(findings: "Findings", n_rows: int) -> None:
    from geomml._cases.explanation_text import cell, figure, percent

    def named(found: dict[str, Any]) -> str:
        row, name = str(found["row"]), str(found.get("id", found["row"]))
        return row if name == row else f"{row} ({name})"

    def some(items: list[Any]) -> str:
        return ", ".join(map(cell, items[:6])) + (f" and {len(items) - 6:,} more" if len(items) > 6 else "")

    if "outliers" in findings:
        lines = [[named(each), f"{each['remoteness']:.1f}x", each["column"]] for each in findings["outliers"]]
        title = f"{counted(len(lines), 'outlier')} among {counted(n_rows, 'row')}"
        _section(title, ["row", "remoteness", "mostly in"], lines)
    else:
        lines = [[named(s), cell(s["label"]), cell(s["likely"], 4), percent(s["chance"])] for s in findings["suspects"]]
        title = f"{counted(len(lines), 'suspect label')} among {counted(n_rows, 'row')}"
        _section(title, ["row", "label", "likelier", "chance"], lines)
    say()
    groups, heading = findings["duplicates"], ["rows", "distance", *["labels"] * ("outliers" not in findings)]
    labels = [[some(list(dict.fromkeys(each["labels"])))] if "labels" in each else [] for each in groups]
    lines = [[some(one["rows"]), figure(one["distance"], 2), *more] for one, more in zip(groups, labels, strict=True)]
    mixed = sum(len(set(each.get("labels", ()))) > 1 for each in groups)
    title = f"{counted(len(groups), 'group')} of duplicates or near-duplicates"
    _section(title + f", {mixed:,} with labels that differ" * bool(mixed), heading, lines)


def _section(title: str, heading: list[str], lines: list[list[str]]) -> None:
    say(f"{title}{':' if lines else '.'}", bold=True)
    if lines:
        say_table([heading, *([shortened(text, 50) for text in line] for line in lines[:MOST_SHOWN])])
    if len(lines) > MOST_SHOWN:
        say(f"and {len(lines) - MOST_SHOWN:,} more, which -o and --json list.")
