"""Choose between a vote and a kernel rule, and choose their settings, by their scores on the validation rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from geomml._core.arrays import Floats
from geomml._model.members.base import RuleChoice
from geomml._model.rules.cells import ROUGH, SMOOTH
from geomml._model.rules.kernel import HEAVY_RIDGE, SMALL_CELL_ROWS, KernelRule, KernelTrial, Setting
from geomml._model.rules.vote import SIZES, PlainVote, Vote, vote_scores
from geomml._model.store import Store
from geomml._model.training_data import FitSettings
from geomml._model.validation.scores import Validation, ValidationScores

# The two keys are tried first, and then the settings that are listed under the better one.
FIRST_KERNELS = {
    (ROUGH, 0.1): ((ROUGH, 0.01), (SMOOTH, 0.001), (SMOOTH, 0.04)),
    (ROUGH, 0.6): ((ROUGH, 3.0), (SMOOTH, 0.1)),
}
TRIAL_ROWS = 2000  # With more rows, the settings are ranked on a sample, and only the best is solved on all.
RANKING_ROWS = 500  # This many validation rows are enough to rank the settings.
MOST_COEFFICIENTS = 1 << 25  # With more rows times classes, the kernel rule is tried only if it is asked for.


def choose_rule(validation: Validation | None, settings: FitSettings) -> RuleChoice:
    sizes = [settings.n_neighbors] if settings.n_neighbors else SIZES
    if validation is None:
        if settings.rule == "kernel":
            return RuleChoice(partial(KernelRule.of, setting=next(iter(FIRST_KERNELS))), sizes[0])
        return RuleChoice(lambda _: (PlainVote if settings.is_plain else Vote)(sizes[0]), sizes[0])
    cases, (size, votes) = validation.cases, _best_vote(validation, sizes)
    vote = RuleChoice(lambda _: Vote(size), size, voted := ValidationScores(validation, votes))
    is_too_large = settings.rule == "auto" and len(cases.live_rows) * cases.target.n_classes > MOST_COEFFICIENTS
    if settings.rule == "vote" or settings.distance == "chebyshev" or is_too_large:
        return vote
    setting, kernel = _best_kernel(validation)
    # The kernel rule is better on most tables, so a vote must win by one standard error. With rare events it must win
    # by three, since its lead then rests on a few rows, and it gives the same score to all rows far from any event.
    lead, margin = kernel.losses - voted.losses, 3 if cases.is_rare_event.any() else 1
    if settings.rule == "auto" and lead.sum() > margin * np.linalg.norm(lead - lead.sum() * validation.weights):
        return vote
    is_one_cell = len(cases.live_rows) <= 2 * SMALL_CELL_ROWS
    return RuleChoice(partial(KernelRule.of, setting=setting), size, kernel, knows_error_ratio=is_one_cell)


def rough_answers(validation: Validation) -> Floats:
    """Estimate the chosen rule's out-of-fold answers cheaply, from a vote and from a kernel rule on a sample."""
    trials = [KernelTrial(_sampled(fold.store), fold.points, TRIAL_ROWS) for fold in validation.folds]
    kernels = np.concatenate([trial.scores(list(FIRST_KERNELS)) for trial in trials], axis=1)
    best = (validation.target.squared_errors(kernels) @ validation.weights).argmin()
    return ValidationScores(validation, (kernels[best] + _best_vote(validation, SIZES[2:-1])[1]) / 2).expected


def _best_vote(validation: Validation, sizes: Sequence[int]) -> tuple[int, Floats]:
    votes = np.concatenate([vote_scores(fold, sizes) for fold in validation.folds], axis=1)
    best = int((validation.target.squared_errors(votes) @ validation.weights).argmin())
    return sizes[best], votes[best]


def _best_kernel(validation: Validation) -> tuple[Setting, ValidationScores]:
    """Rank the settings on the first folds, and score the best one on all."""
    enough = int(np.searchsorted(np.cumsum([len(fold) for fold in validation.folds]), RANKING_ROWS)) + 1
    ranking = validation if validation.cases.is_rare_event.any() else validation.first(enough)
    folds, tried = ranking.folds, dict[Setting, ValidationScores]()
    is_large = len(folds[0].rows.live) > TRIAL_ROWS
    trials = [KernelTrial(_sampled(fold.store) if is_large else fold.store, fold.points, TRIAL_ROWS) for fold in folds]

    def best_after(settings: list[Setting]) -> Setting:
        scores = np.concatenate([trial.scores(settings) for trial in trials], axis=1)
        tried.update(zip(settings, (ValidationScores(ranking, each) for each in scores), strict=True))
        return min(tried, key=lambda setting: float(tried[setting].losses.sum()))

    following = FIRST_KERNELS[best_after(list(FIRST_KERNELS))]
    best = best_after([each for each in following if each[0] == ROUGH or folds[0].store.distance == "euclidean"])
    # Calibration needs scores from a rule fitted on all rows. With a large ridge, the sample's scores are close enough.
    is_sampled = is_large and best[1] >= HEAVY_RIDGE
    known, rest = [tried[best].scores], validation.folds[len(folds) :]
    if is_large and not is_sampled:
        known, rest = [], validation.folds
    stores = [(_sampled(fold.store) if is_sampled else fold.store, fold.points) for fold in rest]
    size = SMALL_CELL_ROWS if is_large else TRIAL_ROWS
    others = [KernelTrial(*each, size).scores([best])[0] for each in stores]
    return best, ValidationScores(validation, np.concatenate(known + others))


def _sampled(store: Store) -> Store:
    """Return the store with weight on only a random sample of its points."""
    rows, is_kept = store.rows, np.zeros(len(store.points))
    is_kept[np.random.default_rng(0).permutation(rows.live)[:SMALL_CELL_ROWS]] = 1
    return replace(store, rows=replace(rows, weights=rows.weights * is_kept[rows.point_of_row]))
