"""Choose a rule and its size, and calibrate it, by its scores on left-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from geomml._core.arrays import Floats, sums_by
from geomml._core.runtime.caching import cached_property
from geomml._predictor.examples import Cases, Recipe
from geomml._predictor.novelty import spacings_of
from geomml._predictor.rules.adjusted import AdjustedCases
from geomml._predictor.rules.base import Rule
from geomml._predictor.rules.cells import ROUGH, SMOOTH
from geomml._predictor.rules.kernel import HEAVY_RIDGE, SMALL_CELL_ROWS, KernelRule, KernelTrial, Setting
from geomml._predictor.rules.vote import SIZES, PlainVote, Vote, vote_scores
from geomml._predictor.store import Store
from geomml._predictor.targets.base import Calibration, Target

# Two kernels are tried first, and then those that the better of them leads to.
FIRST_KERNELS = {
    (ROUGH, 0.1): ((ROUGH, 0.01), (SMOOTH, 0.001), (SMOOTH, 0.04)),
    (ROUGH, 0.6): ((ROUGH, 3.0), (SMOOTH, 0.1)),
}
TRIAL_ROWS = 2000  # past this many, a sample ranks the settings, and the best alone is solved in cells
SIZING_ROWS = 500  # that size a vote which is only reported
MOST_COEFFICIENTS = 1 << 25  # rows times classes, past which the kernel rule is not tried unless it is asked for


@dataclass(frozen=True)
class Fold:
    """The cases that one fold keeps and those that it leaves out, under a metric fitted on the first alone."""

    store: Store
    queries: Floats
    target: Target
    weights: Floats

    @classmethod
    def of(cls, cases: Cases, points: Floats, distance: str, out: Floats) -> Self:
        """`out` is the share of each case that is left out."""
        kept = 1 - out
        weights, copies = cases.weights * kept, cases.copies * kept / cases.common_factor
        store = Store(points, cases.point_of_case, cases.target, weights, copies, distance)
        return cls(store, points[cases.point_of_case[out > 0]], cases.target[out > 0], (cases.weights * out)[out > 0])


class LeftOut:
    """The left-out rows of all folds, end to end."""

    def __init__(self, folds: list[Fold], cases: Cases) -> None:
        self.folds, (columns, amounts) = folds, cases.target.outcomes
        self.target = replace(cases.target, labels=np.concatenate([fold.target.labels for fold in folds]))
        self.weights = np.concatenate([fold.weights for fold in folds])
        self.weights /= self.weights.sum()
        self.mean_outcome = sums_by(columns, cases.weights * amounts, cases.target.n_classes) / cases.weights.sum()
        self.are_latest = cases.times is not None and len(folds) == 1

    @cached_property
    def outcomes(self) -> Floats:
        columns, amounts = self.target.outcomes
        return (columns[:, None] == np.arange(self.target.n_classes or 1)) * np.reshape(amounts, (-1, 1))

    @cached_property
    def spreads(self) -> Floats:
        return np.concatenate([fold.store.spreads(fold.queries) for fold in self.folds])

    def spacing(self) -> float | None:
        """Their median spacing as a share of the mean distance, or None unless it clearly exceeds the kept rows'."""
        wider, shares = [np.zeros(1, bool)], []
        for fold in self.folds:
            spacings = spacings_of(fold.store, fold.queries[:500])
            wider.append(spacings > np.median(spacings_of(fold.store, None, 300)))
            shares.append(spacings / fold.store.mean_distance)
        pooled = np.concatenate(wider)
        return float(np.median(np.concatenate(shares))) if pooled.mean() > 0.5 + 2 / len(pooled) ** 0.5 else None


@dataclass(frozen=True)
class Verdict:
    """A rule's scores on the left-out rows. They are calibrated only if that is asked for."""

    left_out: LeftOut
    scores: Floats
    are_probabilities: bool = False

    @cached_property
    def calibration(self) -> Calibration:
        return self.left_out.target.calibrated(self.scores, self.left_out, self.are_probabilities)

    @cached_property
    def expected(self) -> Floats:
        return self.calibration.of_scores(self.scores, self.left_out.mean_outcome)

    @cached_property
    def losses(self) -> Floats:
        """Each row's, times its weight."""
        return self.left_out.target.losses(self) * self.left_out.weights


@dataclass(frozen=True)
class Choice:
    fit_rule: Callable[[Store], Any]
    calibration: Calibration | None  # None for a plain vote
    vote_size: int
    left_out_spacing: float | None = None
    small_fold: Store | None = None  # the kept rows of one fold, if the rule can cheaply tell what it gains from more
    scores: Floats = field(default_factory=lambda: np.empty((0, 1)))  # of the left-out rows, calibrated

    def fitted_on(self, store: Store) -> tuple[Any, Calibration]:
        rule: Rule = self.fit_rule(store)
        calibration = self.calibration or store.target.plain_calibration(store, self.vote_size)
        return rule, calibration.for_all_rows(rule, self.small_fold, store) if self.small_fold else calibration


def choose_rule(folds: list[Fold], cases: Cases, recipe: Recipe) -> Choice:
    sizes, n_points = [recipe.n_neighbors] if recipe.n_neighbors else SIZES, len(cases.live_rows)
    if recipe.is_plain:
        return Choice(lambda _: PlainVote(sizes[0]), None, sizes[0])
    if not folds:
        vote = Choice(lambda _: Vote(sizes[0]), cases.target.uncalibrated(), sizes[0])
        kernel = partial(KernelRule.of, setting=next(iter(FIRST_KERNELS)))
        return replace(vote, fit_rule=kernel) if recipe.rule == "kernel" else vote
    left_out = LeftOut(folds, cases)
    size, votes = _best_vote(left_out, sizes)
    small_fold = folds[0].store if n_points <= 2 * SMALL_CELL_ROWS else None
    fit_rule, verdict = _vote_or_kernel(size, Verdict(left_out, votes), cases, recipe)
    return Choice(fit_rule, verdict.calibration, size, left_out.spacing(), small_fold, verdict.expected)


def choose_adjusted(left_out: LeftOut, untuned: AdjustedCases, recipe: Recipe, cases: Cases) -> Choice:
    rule, scores = untuned.tuned(left_out)
    first = LeftOut([_thinned(left_out.folds[0])], cases)
    size = recipe.n_neighbors or _best_vote(first, SIZES)[0]
    calibration = Verdict(left_out, scores, are_probabilities=True).calibration
    return Choice(lambda _: rule, calibration, size, first.spacing(), first.folds[0].store, scores)


def rough_scores(left_out: LeftOut) -> Floats:
    """A cheap stand-in for the chosen rule's scores: the mean of a vote's, and a kernel rule's on a sample."""
    trials = [KernelTrial(_sampled(fold.store), fold.queries, TRIAL_ROWS) for fold in left_out.folds]
    kernels = np.concatenate([trial.scores(list(FIRST_KERNELS)) for trial in trials], axis=1)
    best = (left_out.target.squared_errors(kernels) @ left_out.weights).argmin()
    return Verdict(left_out, (kernels[best] + _best_vote(left_out, SIZES[2:-1])[1]) / 2).expected


def _vote_or_kernel(size: int, vote: Verdict, cases: Cases, recipe: Recipe) -> tuple[Callable[[Store], Any], Verdict]:
    is_too_large = recipe.rule == "auto" and len(cases.live_rows) * cases.target.n_classes > MOST_COEFFICIENTS
    if recipe.rule == "vote" or recipe.distance == "chebyshev" or is_too_large:
        return lambda _: Vote(size), vote
    setting, kernel = _best_kernel(vote.left_out)
    # The kernel rule is the better on most tables, so a vote must win by more than chance would give it.
    # Where events are rare, a few rows make all of that lead, and the vote cannot rank the rows far from them.
    lead, margin = kernel.losses - vote.losses, 3 if cases.is_rare_event.any() else 1
    if recipe.rule == "auto" and lead.sum() > margin * np.linalg.norm(lead - lead.sum() * vote.left_out.weights):
        return lambda _: Vote(size), vote
    return partial(KernelRule.of, setting=setting), kernel


def _thinned(fold: Fold) -> Fold:
    some = slice(None, None, -(-len(fold.queries) // SIZING_ROWS))
    return Fold(fold.store, fold.queries[some], fold.target[some], fold.weights[some])


def _best_vote(left_out: LeftOut, sizes: Sequence[int]) -> tuple[int, Floats]:
    votes = np.concatenate([vote_scores(fold.store, fold.queries, sizes) for fold in left_out.folds], axis=1)
    best = int((left_out.target.squared_errors(votes) @ left_out.weights).argmin())
    return sizes[best], votes[best]


def _best_kernel(left_out: LeftOut) -> tuple[Setting, Verdict]:
    folds, verdicts = left_out.folds, dict[Setting, Verdict]()
    is_large = len(folds[0].store.live) > TRIAL_ROWS
    trials = [KernelTrial(_sampled(fold.store) if is_large else fold.store, fold.queries, TRIAL_ROWS) for fold in folds]

    def best_after(settings: list[Setting]) -> Setting:
        scores = np.concatenate([trial.scores(settings) for trial in trials], axis=1)
        verdicts.update(zip(settings, (Verdict(left_out, each) for each in scores), strict=True))
        return min(verdicts, key=lambda setting: float(verdicts[setting].losses.sum()))

    following = FIRST_KERNELS[best_after(list(FIRST_KERNELS))]
    best = best_after([each for each in following if each[0] == ROUGH or folds[0].store.distance == "euclidean"])
    # Under a heavy ridge, more rows would change the scores' scale too little to matter.
    if is_large and best[1] < HEAVY_RIDGE:
        trials = [KernelTrial(fold.store, fold.queries, SMALL_CELL_ROWS) for fold in folds]
        best_after([best])
    return best, verdicts[best]


def _sampled(store: Store) -> Store:
    kept = np.zeros(len(store.points))
    kept[np.random.default_rng(0).permutation(store.live)[:SMALL_CELL_ROWS]] = 1
    return replace(store, weights=store.weights * kept[store.point_of_row])
