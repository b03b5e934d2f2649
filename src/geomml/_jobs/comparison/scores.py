"""A method's score, with each tested row's part in it, from which differences get their intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata
from scipy.stats import t as student

from geomml._core.arrays import Floats, Ints, sums_by
from geomml._model.targets.scoring import Answers

_WORDS = {  # each score's title, and how a sentence gives its value
    "accuracy": ("accuracy", "gets {} of rows right"),
    "balanced_accuracy": ("balanced accuracy", "gets {} of each class right on average"),
    "roc_auc": ("ROC AUC", "has a ROC AUC of {}"),
    "log_loss": ("log loss", "has a log loss of {}"),
    "f1": ("F1", "has an F1 of {}"),
    "r2": ("R²", "has an R² of {}"),
    "mae": ("mean error", "is off by {} on average"),
}
TITLES, PHRASES = ({name: words[part] for name, words in _WORDS.items()} for part in (0, 1))
LOSSES = ("log_loss", "mae")  # lower is better
SHARES = ("accuracy", "balanced_accuracy")  # shown in per cent
NEED_PROBABILITIES = ("roc_auc", "log_loss")
LEAST_FOLD_ROWS = 10  # for a fold's own ROC AUC or R² to mean something


@dataclass(frozen=True)
class Score:
    name: str
    value: float
    by_fold: list[float]
    parts: Floats  # to first order, the value moves as their mean does

    def lead_over(self, other: "Score") -> float:
        """Positive where this is the better."""
        return (other.value - self.value) if self.name in LOSSES else (self.value - other.value)

    def margin(self, other: "Score", clusters: Ints) -> float:
        """Half the 95% interval of the lead, paired by row."""
        return paired_margin(self.parts - other.parts, clusters)

    def beats(self, other: "Score", clusters: Ints) -> bool:
        return self.lead_over(other) > self.margin(other, clusters) + 1e-12

    @property
    def spread(self) -> float:
        return float(np.std(self.by_fold, ddof=1)) if len(self.by_fold) > 1 else 0.0


def paired_margin(differences: Floats, clusters: Ints) -> float:
    """Half the 95% interval of their mean. The rows of a cluster count as one observation."""
    residuals = sums_by(np.unique(clusters, return_inverse=True)[1], differences - differences.mean())
    count = max(len(residuals), 2)
    return float(student.ppf(0.975, count - 1) * np.sqrt(residuals @ residuals * count / (count - 1)) / len(clusters))


def score_of(name: str, answers: Answers, truth: np.ndarray, sizes: list[int], rare: int | None = None) -> Score:
    """`sizes` are the folds'. `rare` is the class that F1 is about, or None for the mean over classes."""
    folds = np.split(np.arange(len(truth)), np.cumsum(sizes)[:-1])
    scored = [_scored(name, answers[rows], truth[rows], rare) for rows in folds]
    # Where folds differ in level, pooling their rows would count that as skill, or as a fault.
    is_per_fold = name in ("roc_auc", "r2") and all(
        len(rows) >= LEAST_FOLD_ROWS and np.ptp(truth[rows]) for rows in folds
    )
    by_fold = [value for value, _ in scored]
    if name == "accuracy" or is_per_fold:
        return Score(name, float(np.mean(by_fold)), by_fold, np.concatenate([parts for _, parts in scored]))
    value, parts = _scored(name, answers, truth, rare)
    return Score(name, value, by_fold, parts)


def shown(name: str, value: float, sign: str = "") -> str:
    """With `sign` "+", a difference."""
    if name in SHARES:
        return f"{100 * value:+z.1f}" if sign else f"{value:.1%}"
    if name == "mae":
        return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}z.4g}"
    return f"{value:{sign}z.3f}"


def _scored(name: str, answers: Answers, truth: np.ndarray, rare: int | None) -> tuple[float, Floats]:
    predictions = answers.predictions
    if name == "mae":
        parts = np.abs(predictions - truth)
    elif name == "r2":
        parts = 1 - (predictions - truth) ** 2 / (truth.var() or max(np.mean((predictions - truth) ** 2), 1e-300))
    elif name == "accuracy":
        parts = 1.0 * (predictions == truth)
    elif name == "balanced_accuracy":
        sizes, right = np.bincount(truth), predictions == truth
        recalls = sums_by(truth, right) / np.maximum(sizes, 1)
        weights = len(truth) / np.count_nonzero(sizes) / sizes[truth]
        return float(recalls[sizes > 0].mean()), (right - recalls[truth]) * weights
    elif name == "f1":
        return _f1(predictions, truth, rare)
    else:
        assert answers.probabilities is not None
        if name == "roc_auc":
            return _roc_auc(answers.probabilities, truth)
        parts = -np.log(np.maximum(answers.probabilities[np.arange(len(truth)), truth], 1e-15), dtype=float)
    return float(parts.mean()), parts


def _f1(predictions: Ints, truth: Ints, rare: int | None) -> tuple[float, Floats]:
    size, right = int(max(predictions.max(), truth.max(), rare or 0)) + 1, predictions == truth
    totals = sums_by(truth, None, size) + sums_by(predictions, None, size)
    each = 2 * sums_by(truth, right, size) / np.maximum(totals, 1)
    counted = totals > 0 if rare is None else np.arange(size) == rare
    weights = counted / counted.sum() * len(truth) / np.maximum(totals, 1)
    parts = (2 * right - each[truth]) * weights[truth] - each[predictions] * weights[predictions]
    return float(each[counted].mean()), parts


def _roc_auc(probabilities: Floats, truth: Ints) -> tuple[float, Floats]:
    """The mean over classes of one against the rest. A row's part is DeLong's: the share of the other side it beats."""
    present, values, parts = np.unique(truth), [], np.zeros(len(truth))
    for code in present[int(len(present) <= 2) :]:
        ranks, is_own = rankdata(probabilities[:, code]), truth == code
        own = (ranks[is_own] - rankdata(ranks[is_own])) / np.count_nonzero(~is_own)
        rest = 1 - (ranks[~is_own] - rankdata(ranks[~is_own])) / len(own)
        values.append(own.mean())
        parts[is_own] += (own - own.mean()) * len(truth) / len(own)
        parts[~is_own] += (rest - own.mean()) * len(truth) / len(rest)
    return float(np.mean(values or [0.5])), parts / max(len(values), 1)
