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
# For the first round, and for the later ones.
ONE_TABLE = (
    {
        "constant": -6.65,
        "cosine": 3.34,
        "excess": -6.14,
        "independent_odds": 1.22,
        "disagreement": -3.1,
        "drop_below": 10.4,
    },
    {
        "constant": -6.04,
        "similarity": 3.24,
        "independent_odds": 0.42,
        "drop_below": 6.13,
        "drop_above": 1.82,
        "lead": 1.03,
        "shared_matches": 4.63,
        "table_matches": 0.62,
        "table_similarity": -2.99,
        "smallness": 2.9,
    },
)
TWO_TABLES = (
    {
        "constant": -10.77,
        "cosine": 14.46,
        "excess": -12.64,
        "disagreement": -1.82,
        "lead": 0.87,
        "unusual_lead": 1.09,
        "table_leads": 1.9,
    },
    {
        "constant": 1.51,
        "cosine": 0.9,
        "excess": 4.63,
        "drop_below": 2.96,
        "lead": 0.52,
        "unusual_lead": 0.75,
        "taken": -4.3,
        "table_matches": 1.36,
        "table_similarity": -7.07,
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


def scored(compared: Comparisons, many: bool, coefficients: Sequence[Coefficients] = ()) -> Scores:
    coefficients = coefficients or (TWO_TABLES if compared.n_left else ONE_TABLE)
    evidence, metric = deque(rounds(compared, many, coefficients), 1).pop()
    assert metric is not None
    log_odds = log_odds_of(evidence, coefficients[1])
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
        probabilities = expit(log_odds_of(evidence, coefficients[min(number, 1)]))
        metric = PairMetric.of(compared, probabilities, ranks)
        learned = metric.similarities(compared, probabilities)
        evidence = Evidence(compared, learned + COSINE_SHARE * (compared.cosines - learned), probabilities, many)
        yield evidence, metric


def log_odds_of(evidence: Evidence, coefficients: Coefficients) -> Floats:
    log_odds = sum(weight * getattr(evidence, name) for name, weight in coefficients.items())
    return np.minimum(log_odds, evidence.ceiling).astype(np.float32)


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
