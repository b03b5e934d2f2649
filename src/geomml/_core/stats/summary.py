"""What one pass keeps of rows that are never in memory together: the statistics of all, and a sample."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from geomml._core.arrays import Floats, Ints, take, to_host
from geomml._core.stats.moments import ClassStatistics
from geomml._core.stats.summarise import summarise

LEAST_OF_A_CLASS = 10


class Sampled(NamedTuple):
    rows: Floats
    codes: Ints
    weights: Floats


@dataclass(frozen=True)
class Summary:
    statistics: ClassStatistics
    samples: list[Sampled]  # one for each chunk, in order

    @staticmethod
    def of_chunk(
        X: Floats,
        codes: Ints,
        weights: Floats | None,
        factors: Floats,
        rates: Floats,
        rng: np.random.Generator,
        dtype: Any = None,
    ) -> "Summary":
        """`rates` gives the share of each class's rows that is sampled. The sample takes `dtype`, or else X's."""
        statistics = summarise(X, codes, len(rates), weights, factors)
        if not rates.any():
            return Summary(statistics, [])
        row_weights = np.ones(len(codes)) if weights is None else weights
        chosen = np.flatnonzero((rng.random(len(codes)) < rates[codes]) & (row_weights > 0))
        rows = take(X, chosen)
        rows = np.asarray(rows.toarray() if sparse.issparse(rows) else to_host(rows), dtype)
        return Summary(statistics, [Sampled(rows, codes[chosen], row_weights[chosen])])

    @staticmethod
    def of_parts(parts: Iterable["Summary"]) -> "Summary":
        """Takes the parts one at a time. There must be one at least."""
        with np.errstate(invalid="ignore", over="ignore"):
            return reduce(lambda a, b: Summary(a.statistics.merged(b.statistics), a.samples + b.samples), parts)

    def take_sample(self) -> Sampled:
        """The chunks' samples as one. They are let go, so that the rows are not held twice."""
        fields, self.samples[:] = list(self.samples), []
        return Sampled(*map(np.concatenate, zip(*fields, strict=True)))


def sampling_rates(sizes: Floats, room: int) -> Floats:
    """For about `room` rows, in which classes keep their shares and small ones keep a few rows."""
    return np.maximum(room / sizes.sum(), min(LEAST_OF_A_CLASS, room / len(sizes)) / np.maximum(sizes, 1))
