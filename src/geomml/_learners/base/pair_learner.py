"""What the pair estimators share: fitting from pairs, and deciding whether a pair matches."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.metadata_routing import UNUSED

from geomml._core.arrays import Array, Floats, Ints, namespace, to_host
from geomml._core.parameters import check_number
from geomml._core.runtime.notices import warn
from geomml._learners.base.checks import weights_or_ones
from geomml._learners.base.tuple_learner import TupleLearner, checked_signs
from geomml._learners.supervision.pairs import Pairs, PairSet


class PairLearner(TupleLearner):
    """Pairs are an array of shape (m, 2, d), or row numbers of shape (m, 2) into `points`."""

    _size = 2
    __metadata_request__fit: ClassVar = {"points": True, "pairs": UNUSED}
    __metadata_request__score: ClassVar = {"points": True, "pairs": UNUSED}

    def fit(self, pairs: Any, y: Any, sample_weight: Any = None, *, points: Any = None) -> Self:
        """Learn the metric, and set `threshold_` for the best accuracy on these pairs.

        y is +1/-1, 1/0 or True/False for similar/dissimilar. `sample_weight` weighs each pair.
        """
        return self._fit_tuples(pairs, y, sample_weight, points)

    def fit_transform(self, pairs: Any, y: Any = None, sample_weight: Any = None, *, points: Any = None) -> Array:
        """Fit on row numbers into `points`, and return those points transformed."""
        return self._fit_and_transform(pairs, y, sample_weight, points)

    def __sklearn_tags__(self) -> Tags:
        # As a classifier it gets stratified folds, which pairs listed by kind need.
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_class=False)
        return tags

    def _learn(self, X: Any, settings: dict[str, Any], *targets: Any) -> None:
        (points, index), (y, sample_weight) = X, targets
        classes, similar = checked_signs(y, len(index))
        weights = weights_or_ones(sample_weight, len(index))
        usable = (weights > 0) & ~_dissimilar_but_equal(points, index, ~similar & (weights > 0))
        sets = []
        for kind, name in ((similar & usable, "similar"), (~similar & usable, "dissimilar")):
            if not kind.any():
                raise ValueError(f"There are no usable {name} pairs, but both similar and dissimilar ones are needed.")
            sets.append(PairSet(points, index[kind], weights[kind]))
        pairs = Pairs.of(sets[0], sets[1], self.standardize, self._may_use_span)
        self._solve(pairs, settings)
        self.classes_ = classes
        distances = to_host(self._distances(points, index))
        self.threshold_ = best_threshold(distances[usable], similar[usable], weights[usable], "accuracy", 0)

    def decision_function(self, pairs: Any, *, points: Any = None) -> Array:
        """Minus the distance, so that larger means more alike."""
        return -self.pair_distance(pairs, points=points)

    def predict(self, pairs: Any, *, points: Any = None) -> Array:
        """Similar where the distance is at most `threshold_`, in the coding of the y given to `fit`."""
        distances = self.pair_distance(pairs, points=points)
        predicted = self.classes_[(to_host(distances).astype(float) <= self.threshold_).astype(np.intp)]
        return namespace(distances).asarray(predicted, device=distances.device)

    def score(self, pairs: Any, y: Any, sample_weight: Any = None, *, points: Any = None) -> float:
        """The area under the ROC curve, which does not depend on the threshold."""
        distances, similar, weights = self._scored(pairs, y, sample_weight, points)
        return float(roc_auc_score(similar, -tie_ranks(distances), sample_weight=weights))

    def calibrate_threshold(
        self,
        pairs: Any,
        y: Any,
        strategy: str = "accuracy",
        *,
        min_rate: float | None = None,
        beta: float = 1.0,
        sample_weight: Any = None,
        points: Any = None,
    ) -> Self:
        """Set `threshold_` on these pairs, which are best held out from `fit`.

        `strategy` is "accuracy", "f_beta", "max_tpr" (the most matches found with a true negative rate of
        at least `min_rate`) or "max_tnr" (the reverse).
        """
        setting = checked_strategy(strategy, min_rate, beta)
        self.threshold_ = best_threshold(*self._scored(pairs, y, sample_weight, points), strategy, setting)
        return self

    def _scored(self, pairs: Any, y: Any, sample_weight: Any, points: Any) -> tuple[Floats, np.ndarray, Floats]:
        distances = to_host(self.pair_distance(pairs, points=points))
        similar, weights = checked_signs(y, len(distances))[1], weights_or_ones(sample_weight, len(distances))
        if not (weights[similar].any() and weights[~similar].any()):
            raise ValueError("Scoring or calibrating needs both similar and dissimilar pairs, but y has one kind.")
        return distances, similar, weights


def checked_strategy(strategy: str, min_rate: float | None, beta: float) -> float:
    """The one of the two numbers that this strategy uses."""
    if strategy in ("max_tpr", "max_tnr"):
        check_number("min_rate", min_rate, 0, 1)
    elif strategy not in ("accuracy", "f_beta"):
        raise ValueError(f"strategy must be 'accuracy', 'f_beta', 'max_tpr' or 'max_tnr', got {strategy!r}.")
    check_number("beta", beta, strict=True)
    return beta if strategy == "f_beta" else min_rate or 0


def _dissimilar_but_equal(points: Array, index: Ints, dissimilar: np.ndarray) -> np.ndarray:
    xp, equal = namespace(points), np.zeros(len(index), dtype=bool)
    if dissimilar.any():
        blocks = PairSet(points, index[dissimilar], np.empty(0)).made_blocks()
        equal[dissimilar] = np.concatenate([to_host(xp.all(block == 0, axis=1)) for block, _ in blocks])
    if equal.any():
        warn(f"Skipped {equal.sum()} dissimilar pair(s) of equal points, which no distance can separate.")
    return equal


def tie_ranks(distances: Floats) -> Ints:
    """Ranks from 0 without gaps. Distances that differ only by rounding share one."""
    order = np.argsort(distances)
    ordered = distances[order]
    ranks = np.zeros(len(order), np.intp)
    ranks[order[1:]] = np.cumsum(np.diff(ordered) > 1e-9 * ordered[1:])
    return ranks


def best_threshold(distances: Floats, similar: np.ndarray, weights: Floats, strategy: str, setting: float) -> float:
    """Halfway between two neighbouring distances, so that equal distances are never split.

    `setting` is β for "f_beta", and the least rate allowed for "max_tpr" and "max_tnr".
    """
    ranks = tie_ranks(distances)
    # Entry i accepts the first i ranks.
    hits, false_hits = (np.append(0, np.bincount(ranks, weights * kind).cumsum()) for kind in (similar, ~similar))
    true_positive, true_negative = hits / hits[-1], 1 - false_hits / false_hits[-1]
    if strategy == "accuracy":
        merit = hits - false_hits
    elif strategy == "f_beta":
        merit = hits / (setting**2 * hits[-1] + hits + false_hits)
    elif strategy == "max_tpr":
        merit = np.where(true_negative >= setting - 1e-12, true_positive, -1)
    else:
        merit = np.where(true_positive >= setting - 1e-12, true_negative, -1)
    best = np.flatnonzero(merit >= merit.max() - 1e-12 * abs(merit.max()))
    accepted = int(best[-1] if strategy == "max_tnr" else best[0])
    if accepted == 0:
        return float(distances.min()) / 2 or -1.0
    below = float(distances[ranks < accepted].max())
    return (below + float(distances[ranks >= accepted].min())) / 2 if accepted <= ranks.max() else below * (1 + 1e-6)
