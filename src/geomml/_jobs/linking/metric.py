"""Learn which differences matter, by GMML on the pairs that are probably matches and on their nearest rivals."""

from dataclasses import dataclass

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks, squared_norms, sums_by
from geomml._core.runtime.notices import silenced
from geomml._jobs.linking.comparisons import Comparisons
from geomml.pairs import PairGMML

MOST_PAIRS = 10_000  # of each kind, to learn from
RIDGE = 0.05
# As a prior, this many matches differ as the rivals do, but scaled down. That steadies a metric with few matches.
PRIOR_MATCHES, PRIOR_SCALE = 60.0, 0.55
MISSING_AT = 0.4  # A missing difference lies this far from the matches' mean towards the rivals'.


@dataclass(frozen=True)
class PairMetric:
    """A distance on a pair's differences."""

    components: Floats
    neutral: Floats  # what stands in for each missing difference
    shares: Floats  # each difference's part in separating matches from rivals

    @staticmethod
    def of(compared: Comparisons, probabilities: Floats, ranks: Ints) -> "PairMetric":
        """`ranks` gives each pair's place among its rows' candidates, from 0."""
        degrees = sums_by(compared.pairs.ravel(), np.tile(probabilities, 2))[compared.pairs].mean(axis=0)
        # A large group has very many pairs, which would drown the others.
        matches, match_weights = _sample(compared, probabilities**3 / np.sqrt(np.maximum(degrees, 1)))
        rivals, rival_weights = _sample(compared, (1 - probabilities) ** 3 / (1 + ranks) ** 1.5)
        far = _mean(rivals, rival_weights, 0.8)
        near = _mean(matches, match_weights, far / 2)
        neutral, known = near + MISSING_AT * (far - near), match_weights @ ~np.isnan(matches)
        matches, rivals = (np.where(np.isnan(each), neutral, each) for each in (matches, rivals))
        # One pair that differs in everything keeps a tiny table from having no rival.
        rivals, rival_weights = np.vstack([rivals, np.ones(len(far))]), np.append(rival_weights, 1)
        points = np.vstack([np.zeros(len(far)), matches, PRIOR_SCALE * rivals, rivals])
        weights = np.concatenate([match_weights, PRIOR_MATCHES * rival_weights / rival_weights.sum(), rival_weights])
        numbers = np.arange(1, len(points))
        with silenced():
            learner = PairGMML(regularization=RIDGE, standardize=False).set_output(transform="default")
            learner.fit(
                np.column_stack([0 * numbers, numbers]), numbers < len(points) - len(rivals), weights, points=points
            )
        shares = np.maximum(known * (far - near) * (learner.get_mahalanobis_matrix() @ (far + near)), 0) + 1e-12
        return PairMetric(learner.components_, neutral, shares / shares.sum())

    def filled(self, differences: Floats) -> Floats:
        """Return an array of shape (pairs, kinds), with no value missing."""
        differences = differences.T.astype(np.float32)
        return np.where(np.isnan(differences), self.neutral.astype(np.float32), differences)

    def similarities(self, compared: Comparisons, probabilities: Floats) -> Floats:
        """Return 1 less each pair's squared distance, as a share of the mean among pairs that do not match."""
        blocks, components = row_blocks(*compared.differences.T.shape), self.components.T.astype(np.float32)
        squares = np.concatenate(
            [squared_norms(self.filled(compared.differences[:, each]) @ components) for each in blocks]
        )
        weights, unlike = 1 - probabilities, (components.sum(axis=0) ** 2).sum() / 2
        return (1 - squares * (weights.sum() + 1) / (squares @ weights + unlike)).astype(np.float32)


def _sample(compared: Comparisons, weights: Floats) -> tuple[Floats, Floats]:
    """Draw pairs with a probability that follows their weight, and return their differences and new weights."""
    chances = np.minimum(weights * (MOST_PAIRS / (weights.sum() + 1e-30)), 1)
    (drawn,) = (np.random.default_rng(0).random(len(weights)) < chances).nonzero()
    return compared.differences[:, drawn].T.astype(float), (weights[drawn] / chances[drawn]).astype(float)


def _mean(differences: Floats, weights: Floats, prior: Floats | float) -> Floats:
    return (weights @ np.nan_to_num(differences) + 2 * prior) / (weights @ ~np.isnan(differences) + 2)
