"""Turn comparisons into the log odds of a match, with no labels.

A first round judges the pairs by their cosine. Each later round learns a metric from the one before, and judges them
again. The coefficients are fixed: `python -m benchmarks.link_coefficients` fits them on tables with known matches.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from geomml._core.arrays import Floats
from geomml._jobs.linking.comparisons import Comparisons
from geomml._jobs.linking.evidence import Evidence
from geomml._jobs.linking.groups import best_by_row
from geomml._jobs.linking.metric import PairMetric

Coefficients = Mapping[str, float]  # by the name of a property of `Evidence`
# For the first round, for the later ones, and for small tables.
ONE_TABLE = (
    {
        "constant": -6.44,
        "cosine": 3.36,
        "excess": -7.51,
        "independent_odds": 1.45,
        "disagreement": -3.08,
        "drop_below": 9.51,
    },
    {
        "constant": -4.6,
        "similarity": 1.2,
        "independent_odds": 0.48,
        "disagreement": -0.92,
        "drop_below": 6.11,
        "drop_above": 1.9,
        "lead": 1.1,
        "shared_matches": 5.12,
        "table_matches": 0.54,
        "table_similarity": -2.17,
    },
    {
        "constant": -2.43,
        "cosine": 1.92,
        "agreement": 0.6,
        "disagreement": -1.6,
        "number_conflict": -0.62,
        "letter_conflict": -2.86,
        "drop_below": 8.83,
    },
)
TWO_TABLES = (
    {
        "constant": -9.42,
        "cosine": 15.26,
        "excess": -14.21,
        "disagreement": -1.88,
        "lead": 0.85,
        "unusual_lead": 1.13,
        "table_leads": 1.0,
    },
    {
        "constant": 2.42,
        "excess": 3.92,
        "agreement": 0.31,
        "number_conflict": -0.63,
        "drop_below": 2.3,
        "lead": 0.62,
        "unusual_lead": 0.74,
        "taken": -4.42,
        "table_matches": 1.42,
        "table_similarity": -6.66,
    },
    {
        "constant": 1.41,
        "cosine": 6.47,
        "disagreement": -0.97,
        "number_conflict": -0.3,
        "letter_conflict": -4.94,
        "behind": -3.53,
    },
)
N_ROUNDS = 2
COSINE_SHARE = 0.3  # This much of a later round's similarity stays the cosine, in case the metric was misled.
# The histogram of log odds is smoothed by the first. A valley in it is expected within about the second of 0.
BANDWIDTH, VALLEY_SPREAD = 0.7, 2.5
CLEAR_VALLEY = 3.0  # A valley settles the threshold if the peaks on both sides are this many times as high.


@dataclass(frozen=True)
class Scores:
    log_odds: Floats
    metric: PairMetric
    has_valley: bool  # whether few pairs lie between the matches and the rest


def scored(compared: Comparisons, many: bool) -> Scores:
    coefficients = TWO_TABLES if compared.n_left else ONE_TABLE
    evidence, metric = deque(rounds(compared, many, coefficients), 1).pop()
    assert metric is not None
    log_odds = log_odds_of(evidence, coefficients, N_ROUNDS)
    valley, depth = _valley(compared, log_odds)
    return Scores(np.minimum(log_odds - valley, evidence.ceiling), metric, depth >= CLEAR_VALLEY)


def rounds(
    compared: Comparisons, many: bool, coefficients: Sequence[Coefficients]
) -> Iterator[tuple[Evidence, PairMetric | None]]:
    """Yield each round's evidence, and the metric that it was measured with."""
    evidence = Evidence(compared, compared.cosines, 0.999 * compared.cosines**6, many)
    ranks = evidence.rankings.ranks.min(axis=0)
    yield evidence, None
    for number in range(N_ROUNDS):
        probabilities = expit(log_odds_of(evidence, coefficients, number))
        metric = PairMetric.of(compared, probabilities, ranks)
        learned = metric.similarities(compared, probabilities)
        evidence = Evidence(compared, learned + COSINE_SHARE * (compared.cosines - learned), probabilities, many)
        yield evidence, metric


def log_odds_of(evidence: Evidence, coefficients: Sequence[Coefficients], round_number: int) -> Floats:
    """Blend the round's regression with the one for small tables."""
    large, small = (
        sum(weight * np.float32(getattr(evidence, name)) for name, weight in each.items())
        for each in (coefficients[min(round_number, 1)], coefficients[2])
    )
    return np.minimum(large + evidence.smallness * (small - large), evidence.ceiling).astype(np.float32)


def _valley(compared: Comparisons, log_odds: Floats) -> tuple[float, float]:
    """Find the valley near 0 in the log odds of rows' best pairs, and how many times higher the peaks around it are."""
    best = best_by_row(compared.pairs, log_odds, compared.n_rows)
    grid, is_best = np.linspace(-10, 10, 81), (log_odds == best[compared.pairs]).any(axis=0)
    counts = np.bincount(np.round(4 * log_odds[is_best].clip(-10, 10)).astype(int) + 40, minlength=len(grid))
    # A height is about the number of pairs within a bandwidth. Two are added, so that a lone pair makes no peak.
    heights = gaussian_filter1d(counts * 1.0, 4 * BANDWIDTH) * 10 * BANDWIDTH + 2
    depths = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1]) / heights
    place = np.argmax(np.log(depths) - (grid / VALLEY_SPREAD) ** 2 / 2)
    return float(grid[place]), float(depths[place])
