"""The pages' templates, in which users' text stays text, and the page of `geomml explain`."""

from typing import Any

import jinja2
from markupsafe import Markup

from geomml._core.text import printable
from geomml._predictor.table.explanation_text import Wording, percent

MOST_SHOWN, MOST_FOLDED = 12, 300  # of a row's columns


def templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("geomml._report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value, keep="\n"),
    )


def render_explanations(entries: list[dict[str, Any]], file: str, model: str, label: str) -> str:
    environment = templates()
    environment.filters["percent"] = percent
    return environment.get_template("explanation.html").render(
        wordings=list(map(Wording, entries)), file=file, model=model, label=label, shown=MOST_SHOWN, most=MOST_FOLDED
    )
