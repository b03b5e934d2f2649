"""The comparison as one self-contained page."""

import io
import re
import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

from geomml import plot
from geomml._api.methods import METHODS
from geomml._files.options import counted
from geomml._jobs.comparison.result import Comparison
from geomml._report.templates import templates
from geomml.plot._points import MOST_NAMED

WIDTH_INCHES = 4.3  # narrow enough for its text to be read on a phone


def render_page(comparison: Comparison, command: str, python: str, next_command: str) -> str:
    """`command` and `python` are the lines that repeat the comparison."""
    summary, diagnostics = comparison.to_dict(), comparison.diagnostics
    data, draw = summary["data"], partial(_svg, comparison)
    by_method = 0.7 + 0.3 * len(comparison.methods)
    n_named = min(data["classes"], MOST_NAMED)
    figures = {
        "accuracy": draw(plot.accuracy, by_method),
        "time": draw(plot.fit_time, by_method),
        "before": draw(partial(plot.projection, learned=False), 3.4 + 0.06 * n_named),
        "after": draw(plot.projection, 3.4 + 0.06 * n_named),
        "importances": draw(plot.importances, 0.6 + 0.22 * min(12, diagnostics.table.features.n_columns)),
        "errors": draw(plot.errors, 3.2),
        "calibration": draw(plot.calibration, 3.2),
    }
    if n_named:
        figures |= {"tuning": draw(plot.tuning, 3.2), "confusion": draw(plot.confusion, 2.0 + 0.19 * n_named)}
    environment = templates()
    environment.filters["counted"] = counted
    names = comparison.diagnostics.table.classes
    return environment.get_template("page.html").render(
        summary,
        name=Path(comparison.diagnostics.table.name).name,
        tables=comparison.text_tables,
        summaries={
            name: METHODS[name].summary if name in METHODS else "your estimator" for name in diagnostics.methods
        },
        figures=figures,
        learner=diagnostics.learner,
        judged=diagnostics.judged.name,
        most_named=MOST_NAMED,
        mistakes=[
            (names[true], names[taken], count) for true, taken, count in (diagnostics.mistakes()[:8] if names else ())
        ],
        next_command=next_command,
        command=command,
        python=python,
        version=version("geomml"),
    )


def _svg(comparison: Comparison, draw: Callable[..., object], height: float) -> Markup:
    # Text is left to the browser, which has fonts for scripts that matplotlib's lack.
    style = {"svg.fonttype": "none", "svg.hashsalt": repr(draw), "font.size": 9.5}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, buffer = Figure((WIDTH_INCHES, height), layout="constrained"), io.StringIO()
        try:
            draw(comparison, figure.subplots())
        except ValueError as error:
            return Markup('<p class="absent">This figure could not be made from these rows. {}</p>').format(error)
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    # The opening tag's fixed size and addresses, and the ids of groups, have no use inside a page.
    svg = re.sub(r'(?s)^.*?<svg [^>]*?(viewBox="[^"]*")[^>]*>', r"<svg \1>", buffer.getvalue(), count=1)
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg))
