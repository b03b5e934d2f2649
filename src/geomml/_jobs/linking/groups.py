"""Decide which pairs are taken: partners in two tables, or groups within one."""

import numpy as np

from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.stats.labels import components

# When groups are merged, a pair's log odds are clipped to this range, since two true duplicates can differ much.
LOG_ODDS_RANGE = -1.5, 8.0
# True groups have many candidate pairs between them. Each one that is lacking counts a little against a merge.
EXPECTED_PAIRS, LACKING_WEIGHT, LACKING_LOG_ODDS = 12, 0.05, -2.0


def best_by_row(pairs: Ints, values: Floats, n_rows: int) -> Floats:
    """Return the largest value among each row's pairs, or minus infinity if it has none."""
    best = np.full(n_rows, -np.inf, values.dtype)
    np.maximum.at(best, pairs.ravel(), np.tile(values, len(pairs)))
    return best


def partners(pairs: Ints, log_odds: Floats, many: bool) -> Ints:
    """Return the numbers of the pairs taken, the likeliest first, so that no row has two unless a person said so.

    Infinite log odds are a person's answers. With `many`, a right row may be taken any number of times.
    """
    taken, used = [], set[int]()
    order = np.argsort(-log_odds, stable=True)[: np.count_nonzero(log_odds > 0)]
    for number, left, right, odds in zip(
        order.tolist(), *pairs[:, order].tolist(), log_odds[order].tolist(), strict=True
    ):
        if odds == np.inf or not (left in used or right in used):
            taken.append(number)
            used.update((left,) if many else (left, right))
    return np.array(taken, np.intp)


def merged_groups(pairs: Ints, log_odds: Floats, n_rows: int, threshold: float) -> tuple[Ints, Floats]:
    """Merge two groups while the mean log odds of their pairs exceeds the threshold, the likeliest first.

    Rows with log odds of infinity start in one group, and those with minus infinity never meet. Returns each row's
    group, and the log odds of the weakest merge that joined the row to the larger part of it.
    """
    groups, weakest = components(pairs[:, log_odds == np.inf], n_rows), np.full(n_rows, np.inf)
    sums = np.where(log_odds == -np.inf, -np.inf, log_odds.clip(*LOG_ODDS_RANGE))
    counts: Floats = np.ones(len(sums))
    ends, rng = groups[pairs].astype(np.int64), np.random.default_rng(0)
    is_open = np.zeros(n_rows, bool)
    is_open[ends[:, sums > threshold]] = True
    while True:
        # A mean hardly exceeds its parts, so a group with no link above the threshold is finished.
        is_kept = is_open[ends].all(axis=0) & (ends[0] != ends[1])
        keys, places = np.unique((ends.min(axis=0) * n_rows + ends.max(axis=0))[is_kept], return_inverse=True)
        ends = np.array(np.divmod(keys, n_rows))
        sums = sums_by(places, sums[is_kept])
        counts = sums_by(places, counts[is_kept])
        sizes = np.bincount(groups, minlength=n_rows)[ends]
        lacking = LACKING_WEIGHT * (sizes.min(axis=0) * sizes.max(axis=0).clip(max=EXPECTED_PAIRS) - counts).clip(0)
        means = (sums + LACKING_LOG_ODDS * lacking) / (counts + lacking)
        (links,) = (means > threshold).nonzero()
        if not len(links):
            return groups, weakest
        # Every two groups that are each other's best merge at once. Ties are broken at random, which keeps rounds few.
        links = rng.permutation(links)
        links, ranks = links[np.argsort(means[links], stable=True)], np.arange(len(links), dtype=float)
        best = best_by_row(ends[:, links], ranks, n_rows)
        links = links[(best[ends[:, links]] == ranks).all(axis=0)]
        merging, odds, renamed = ends[:, links], np.full(n_rows, np.inf), np.arange(n_rows)
        sizes = sizes[:, links]
        odds[merging] = np.where(sizes <= sizes[::-1], means[links], np.inf)
        renamed[merging[1]] = merging[0]
        weakest, groups, ends, is_open = np.minimum(weakest, odds[groups]), renamed[groups], renamed[ends], best >= 0
