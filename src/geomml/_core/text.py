"""Users' text, made safe to show."""

import html
import os
import re
import shlex
from collections.abc import Sequence

# Control characters, and the marks that reverse the direction of what follows.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object, keep: str = "") -> str:
    """With each character that a terminal would obey spelled out, except those in `keep`."""
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], str(text))


def escaped(text: object) -> str:
    return html.escape(printable(text))


def html_table(rows: Sequence[Sequence[object]]) -> str:
    """The first row is the heading."""
    head, *body = (
        f"<tr>{''.join(f'<{tag}>{escaped(cell)}</{tag}>' for cell in row)}</tr>"
        for tag, row in zip(["th", *["td"] * len(rows)], rows, strict=False)
    )
    return f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"


def notebook_html(content: str) -> str:
    """The classes keep MathJax away from dollar signs in users' text."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def command_line(*words: str) -> str:
    """The words as they would be typed in this system's shell. cmd.exe knows only double quotes."""
    if os.name != "nt":
        return shlex.join(words)
    return " ".join(
        word if re.fullmatch(r"[\w./:\\-]+", word) else '"' + word.replace('"', '""') + '"' for word in words
    )


def shortened(text: str, limit: int) -> str:
    """Cut a phrase after a whole word, and a name in the middle, since similar names tend to differ at one end."""
    text = printable(text)
    if len(text) > limit and text.count(" ") > 2 and (end := text.rfind(" ", limit // 2, limit)) > 0:
        return text[:end] + "…"
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[limit // 2 - limit + 1 :]}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines of a table whose first column holds names and the rest figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows]
