"""Choose the pairs that are most worth a person's time, and lay them out side by side."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from geomml._core.arrays import Ints
from geomml._files.options import UNLABELLED, ReadOptions, TableError
from geomml._jobs.linking.columns import pairing_name
from geomml._jobs.linking.linkage import Linkage
from geomml._tables.read import open_source

N_PAIRS = 50
MOST_CONSIDERED = 20_000
SPREAD = 0.5  # A pair this much farther from even log odds is e times less likely to be drawn.


def doubtful_pairs(linkage: Linkage, count: int) -> Ints:
    """Draw unanswered pairs near the threshold, favouring those that would join or split large groups.

    The draw spreads them over both sides of the threshold. No two are about the same rows or the same two groups.
    """
    odds, pairs = linkage.log_odds, linkage.pairs
    priorities = -np.abs(odds) / SPREAD + np.random.default_rng(0).gumbel(size=len(odds))
    if len(linkage.tables) == 1:
        groups = linkage.groups[0]
        sizes = np.bincount(groups)[groups[pairs]]
        priorities += np.log(np.where(linkage.is_matched, 1, sizes.prod(axis=0))) / 2
        topics = groups[pairs]
    else:
        # Where a row has a better partner, the answer would change nothing.
        best = np.full(len(linkage.copy_of), -np.inf)
        best[pairs[: 2 - linkage.many, linkage.taken]] = odds[linkage.taken]
        priorities -= np.nan_to_num(best[pairs].max(axis=0) - odds.clip(-99, 99), posinf=np.inf).clip(0)
        topics = pairs
    chosen, seen = [], {frozenset(each) for each in topics.T[odds == -np.inf].tolist()}
    for pair in np.argsort(-priorities)[: min(MOST_CONSIDERED, np.count_nonzero(np.isfinite(priorities)))].tolist():
        if not (marks := {frozenset(topics[:, pair].tolist()), *linkage.copy_of[pairs[:, pair]].tolist()}) & seen:
            chosen.append(pair)
            seen |= marks
        if len(chosen) == count:
            break
    return np.array(chosen, np.intp)[np.argsort(-odds[chosen], stable=True)]


def side_by_side(linkage: Linkage, pairs: Ints) -> dict[str, list[pl.Series | None]]:
    """Return each compared column's left and right cells for these pairs. It is None where a table lacks the column."""
    sides, cells = [linkage.side(number, pairs) for number in (0, 1)], {}
    for pairing in linkage.pairings:
        names = pairing[0], pairing[-1]
        cells[pairing_name(pairing)] = [
            table.texts(name, rows) if name else None for name, (table, rows) in zip(names, sides, strict=True)
        ]
    return cells


def review_table(linkage: Linkage) -> pl.DataFrame:
    pairs = doubtful_pairs(linkage, N_PAIRS)
    columns = linkage.ids(pairs) | {"same": pl.Series(dtype=pl.String).clear(len(pairs))}
    columns["probability"] = pl.Series(expit(linkage.log_odds[pairs]).round(3))
    for name, both in side_by_side(linkage, pairs).items():
        columns |= {
            f"{name} ({side})": cells for side, cells in zip(("left", "right"), both, strict=True) if cells is not None
        }
    return pl.DataFrame(columns)


def check_holds_no_answers(path: Path) -> None:
    """Refuse to write a review over one that a person has filled in."""
    try:
        raw = open_source(path, ReadOptions(task=UNLABELLED)) if path.is_file() else None
        places = [place for place, name in enumerate(raw.names if raw else ()) if name.casefold() == "same"]
        cells = [batch.columns[place].as_text() for place in places if raw for batch in raw.batches({place})]
    except TableError:
        return
    if any((each.str.strip_chars() != "").any() for each in cells):
        raise TableError(f"{path} holds answers, which a new review would overwrite. Choose another name.")
