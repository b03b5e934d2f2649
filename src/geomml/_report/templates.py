"""The pages' templates, in which users' text stays text, and the page of `geomml explain`."""

import jinja2
from markupsafe import Markup

from geomml._cases.explanation_text import Explanations
from geomml._core.text import printable

MOST_SHOWN, MOST_FOLDED = 10, 300  # of a row's columns


def templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("geomml._report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value, keep="\n"),
    )


def render_explanations(entries: Explanations, file: str, model: str, label: str) -> str:
    page, has_label = templates().get_template("explanation.html"), "prediction" in entries[0]
    names = {"file": file, "model": model, "label": label}
    return page.render(wordings=entries._wordings(), has_label=has_label, shown=MOST_SHOWN, most=MOST_FOLDED, **names)
