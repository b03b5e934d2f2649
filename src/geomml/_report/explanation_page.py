"""`geomml explain` as one self-contained page."""

from typing import Any

from geomml._predictor.table.explanation_text import Wording, percent
from geomml._report.templates import templates

MOST_SHOWN, MOST_FOLDED = 12, 300  # of a row's columns


def render_explanations(entries: list[dict[str, Any]], file: str, model: str, label: str) -> str:
    environment = templates()
    environment.filters["percent"] = percent
    return environment.get_template("explanation.html").render(
        wordings=list(map(Wording, entries)), file=file, model=model, label=label, shown=MOST_SHOWN, most=MOST_FOLDED
    )
