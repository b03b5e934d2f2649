"""The page of `geomml link` and `geomml dedupe`."""

from difflib import SequenceMatcher
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from geomml._core.arrays import Ints
from geomml._core.text import shortened
from geomml._jobs.linking.linkage import Linkage
from geomml._jobs.linking.review import side_by_side
from geomml._jobs.linking.wording import cautions, summary
from geomml._report.templates import templates

N_BINS, N_PAIRS, MOST_COLUMNS, MOST_LINES, MOST_CHARACTERS = 20, 10, 15, 10, 120
Marked = list[tuple[str, bool]]  # the pieces of a text, and whether each differs from the other text


def render_linkage(linkage: Linkage) -> str:
    odds, is_matched, best = linkage.log_odds, linkage.is_matched, linkage.best
    bins = (expit(best[: len(linkage.tables[0])]) * N_BINS).astype(int).clip(max=N_BINS - 1)
    # A pair that is not its rows' best says more about its rivals than about the threshold.
    (shown,) = (np.isfinite(odds) & (odds == best[linkage.pairs]).all(axis=0)).nonzero()
    shown = shown[np.argsort(odds[shown], stable=True)]
    return (
        templates()
        .get_template("linkage.html")
        .render(
            names=[Path(table.name).name for table in linkage.tables],
            summary=summary(linkage),
            cautions=cautions(linkage, "--review FILE"),
            shares=sorted(linkage.shares.items(), key=lambda item: -item[1])[:MOST_COLUMNS],
            counts=np.bincount(bins, minlength=N_BINS).tolist(),
            threshold=float(expit(linkage.threshold)),
            matched=_pairs(linkage, shown[is_matched[shown]][:N_PAIRS]),
            unmatched=_pairs(linkage, shown[~is_matched[shown]][::-1][:N_PAIRS]),
            version=version("geomml"),
        )
    )


def _pairs(linkage: Linkage, pairs: Ints) -> list[dict[str, Any]]:
    ids, cells, entries = linkage.ids(pairs), side_by_side(linkage, pairs), []
    names = sorted(cells, key=lambda name: -linkage.shares.get(name, 0))
    for place, pair in enumerate(pairs.tolist()):
        texts = {name: ["" if each is None else each[place] or "" for each in cells[name]] for name in names}
        lines = [
            (name, *_marked(*both))
            for name, both in sorted(texts.items(), key=lambda item: not all(item[1]))
            if any(both)
        ][:MOST_LINES]
        probability = float(expit(linkage.log_odds[pair]))
        entries.append({"ids": [each[place] for each in ids.values()], "probability": probability, "lines": lines})
    return entries


def _marked(left: str, right: str) -> tuple[Marked, Marked]:
    """Mark what each text has and the other lacks, whatever its case. Nothing differs from a missing value."""
    left, right = (shortened(" ".join(text.split()), MOST_CHARACTERS) for text in (left, right))
    matcher, sides = SequenceMatcher(None, [*map(str.lower, left)], [*map(str.lower, right)], autojunk=False), ([], [])  # type: ignore[var-annotated]
    for kind, start, stop, other_start, other_stop in matcher.get_opcodes():
        # Unrelated texts share a few letters by chance, and leaving those unmarked would only confuse.
        differs = bool(left and right) and (kind != "equal" or (stop - start < 5 and matcher.ratio() < 0.6))
        sides[0].append((left[start:stop], differs))
        sides[1].append((right[other_start:other_stop], differs))
    return sides
