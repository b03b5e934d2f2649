"""The `geomml` command. Only this layer prints.

Commands import the numerical libraries when they run, so that `--help` and usage errors are instant.
"""

import os
import signal
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from geomml import _kernels
from geomml._cli import (
    adapt,
    apply,
    audit,
    change,
    compare,
    drift,
    explain,
    export,
    fit,
    flags,
    inspect,
    link,
    lookalikes,
    study,
)
from geomml._cli.messages import fail, notice
from geomml._files.options import option_spelling


class Guarded(click.Group):
    """Turns whatever stops a command into one message and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        spelling = option_spelling.set(flags.spelled)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: notice(str(message), "Warning")
                result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            fail("Interrupted.", 128 + signal.SIGINT)
        except BrokenPipeError:
            # Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except Exception as error:
            if os.environ.get("GEOMML_DEBUG"):
                raise
            fail(_explained(error))
        finally:
            option_spelling.reset(spelling)


def _explained(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Ran out of memory. Use fewer rows or columns, or `geomml fit --stream`."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    if isinstance(error, ValueError | OSError):
        return str(error)
    return f"geomml failed with {type(error).__name__}: {error}. Set GEOMML_DEBUG=1 to see where."


def _show_version(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if not wanted or context.resilient_parsing:
        return
    try:
        click.echo(f"geomml, version {import_module('geomml').__version__}\n{_kernels.description()}")
    except ValueError as error:
        fail(str(error))
    context.exit()


@click.group(
    cls=Guarded,
    commands=[
        compare.compare,
        fit.fit,
        apply.transform,
        apply.predict,
        apply.neighbors,
        explain.explain,
        lookalikes.lookalikes,
        change.add,
        change.remove,
        drift.drift,
        audit.audit,
        link.link,
        link.dedupe,
        export.export,
        adapt.adapt,
        inspect.inspect,
        study.study,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and the kernels in use.",
)
def commands() -> None:
    """Find a distance under which nearest neighbours are right, and use it.

    \b
    geomml compare --dataset wine
    geomml compare table.csv --label species --report report.html --save table.model
    geomml predict table.model new.csv -o predictions.csv
    """


def main() -> None:
    # An exit, unlike the default action, removes files that are half written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    commands(prog_name="geomml")
