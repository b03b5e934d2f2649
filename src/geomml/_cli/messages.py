"""Notices, errors and progress on standard error, and results on standard output."""

import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from geomml._core.text import aligned, printable


def notice(text: str, kind: str = "Note") -> None:
    colour = {"Warning": "yellow", "Error": "red"}.get(kind)
    # Not click.echo(err=True): this stream is the one that a progress bar keeps clear of itself.
    click.echo(f"{click.style(kind + ':', fg=colour, bold=True)} {printable(text)}", file=sys.stderr)


def notices(texts: Iterable[str], kind: str = "Note") -> None:
    for text in texts:
        notice(text, kind)


def fail(text: str, status: int = 1) -> NoReturn:
    notice(" ".join(text.splitlines()), "Error")
    sys.exit(status)


def say(text: str = "", *, bold: bool = False, label: str = "", indent: int = 0) -> None:
    """Wrapped at a terminal, and one line otherwise. `label` stands in the indent."""
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else sys.maxsize
    lines = textwrap.fill(
        printable(text),
        width,
        initial_indent=label.ljust(indent),
        subsequent_indent=" " * indent,
        break_on_hyphens=False,
    )
    click.secho(lines, bold=bold or None)


def say_table(rows: Sequence[Sequence[str]], highlight: int | None = None) -> None:
    """The first row is the heading. Rows are never wrapped or cut."""
    for number, line in enumerate(aligned(rows)):
        click.secho(line, bold=number in (0, highlight) or None, fg="green" if number == highlight else None)


def say_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


@contextmanager
def progress_bar(title: str = "", *, hidden: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """Yields a callback for the task, the steps done and the steps in all, which is 0 if unknown."""
    if hidden or not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda text, done, total: bar.update(
            task, description=text, completed=done, total=total or None, refresh=True
        )
