"""Say in words what a linkage found, and what it left open."""

import numpy as np
from scipy.special import expit

from geomml._files.options import counted, option
from geomml._jobs.linking.evidence import SMALL_TABLE
from geomml._jobs.linking.linkage import DOUBTFUL, Linkage

SURE = np.log(19)  # A small table gets a caution unless all its matches have at least these log odds.


def summary(linkage: Linkage) -> str:
    """Say in a sentence or two what was found."""
    n_answers = int(np.isinf(linkage.log_odds).sum())
    honoured = f" That includes your {counted(n_answers, 'answer')}." * bool(n_answers)
    if len(linkage.tables) == 2:
        lone = [
            counted(len(table) - len(np.unique(rows)), "row")
            for table, rows in (linkage.side(n, linkage.taken) for n in (0, 1))
        ]
        found = counted(len(linkage.taken), "match", "matches")
        return f"{found}, which leaves {lone[0]} on the left and {lone[1]} on the right without one.{honoured}"
    sizes = np.bincount(linkage.groups[0])
    groups, rows = counted(int((sizes > 1).sum()), "group"), counted(int(sizes[sizes > 1].sum()), "row")
    left = f"One row of each group would leave {len(sizes):,} of the {len(linkage.copy_of):,}."
    return (f"{groups} of duplicates, with {rows}. {left}" if sizes.max() > 1 else "No duplicates.") + honoured


def cautions(linkage: Linkage, review: str) -> list[str]:
    """Say what the data left open. `review` is how the caller asks for pairs to review."""
    best = linkage.best[: len(linkage.tables[0])]
    told, n_doubtful = [], int((np.abs(best) < DOUBTFUL).sum())
    if linkage.doubt and n_doubtful:
        told.append(
            f"The data do not settle the threshold, and {counted(n_doubtful, 'row')} could go either way. "
            f"Only pairs with a probability over {expit(linkage.threshold):.0%} were matched. To settle more, answer "
            f"the pairs from {review}, and give them to {option('known')}."
        )
    if len(linkage.copy_of) <= SMALL_TABLE and (linkage.log_odds[linkage.is_matched] < SURE).any() and not told:
        told.append(f"So few rows can hardly show which values are rare. Check the matches, or use {review}.")
    # Equal rows that a person parted need no word.
    is_parted = (linkage.log_odds > -np.inf) & ~linkage.is_matched & np.equal(*linkage.copy_of[linkage.pairs])
    if apart := int(np.count_nonzero(is_parted & (linkage.log_odds <= linkage.threshold))):
        told.append(
            f"Left {counted(apart, 'row')} apart from an equal row, since such common values can agree by chance."
        )
    return told
