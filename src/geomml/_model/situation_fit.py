"""Weigh and calibrate the members for later rows and for new groups, on the folds that hold out such rows.

On each fold the held-out rows' target encodings are fitted again, and one quickly trained booster stands in for the
boosted member. There are few folds, so the weights are drawn towards a prior that favours the ordinary members. If the
history holds a year but the folds do not, the season cannot be tested. Its member is then weighed by how well the
latest level agrees with that of a year before. Probabilities are calibrated by the weight of the mean.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.runtime.threads import share_out
from geomml._model.members.backups import RECENT, TIMELESS, UNGROUPED, Backups
from geomml._model.members.base import Candidate
from geomml._model.members.selection import can_grow_trees
from geomml._model.situations import UNKNOWN_HORIZON, Situation, Situations, damped
from geomml._model.training import Training
from geomml._model.validation.intervals import Intervals
from geomml._model.validation.splits import Split
from geomml._model.validation.weights import member_weights

ORDINARY, TRENDING, MEAN = "ordinary", "ordinary plus the trend", "mean"
PRIOR = {ORDINARY: 3, TRENDING: 3, MEAN: 0.3, RECENT: 1, TIMELESS: 1, UNGROUPED: 4}  # The weights are drawn to these.
LEAST_ROWS = 12  # A situation needs this many validation rows. Even so few say more of it than shuffled rows do.
LEAST_ORDINARY = 0.25  # The ordinary members keep this weight for later rows, since only they see rows that are added.
LEAST_BACKUP = 0.08  # With a smaller weight, a backup is not worth fitting.
UNTESTED_SEASON = 0.4  # If the folds are too short to test the season, its backup gets up to this weight.
# Forward folds use a quicker model than the final one, so its errors are reduced by up to this share.
STAND_IN_EXCESS = 0.05
# `usual_lead` is this share of the root mean square gap between the ordinary members and the backups.
USUAL_LEAD = 0.8
PRIOR_STRENGTH = 0.03
OPTIMISM = 1.05  # The validation rows also chose the weights, so new rows' errors are larger by about this factor.
Weights = dict[str, float]


@dataclass(frozen=True)
class HeldOut:
    """Validation cases from one or more folds, with each member's answers for them."""

    answers: dict[str, Floats]
    cases: Ints
    new_groups: Ints
    horizons: Floats
    is_seasonal: np.ndarray  # whether the case's fold was trained on nearly a year, or more

    @classmethod
    def of(cls, split: Split, rows: Floats, leader: Candidate, backups: Backups, names: list[str]) -> Self:
        """`rows` are the split's held-out rows, and `backups` fits the members `names` on its kept ones."""
        (cases, times), count = (backups.training.cases, backups.training.splits.times), len(rows)
        (columns, amounts), weights = cases.target.outcomes, cases.weights * split.kept
        mean = sums_by(columns, weights / weights.sum() * amounts, cases.target.n_classes)
        answers = {ORDINARY: leader.answers_on(split, rows), MEAN: np.tile(mean, (count, 1))}
        answers |= {name: backups.fit(name).answers(rows, answers[ORDINARY]) for name in names}
        if not split.is_later or times is None:
            return cls(answers, split.out, split.new_groups, np.zeros(count), np.zeros(count, bool))
        horizons = (times[split.out] - backups.history.end) / backups.history.span
        answers[TRENDING] = answers[ORDINARY] + backups.history.trend(horizons)[:, None]
        return cls(answers, split.out, split.new_groups, horizons, np.full(count, backups.history.n_years > 0))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        answers = {name: np.concatenate([part.answers[name] for part in parts]) for name in parts[0].answers}
        return cls(answers, *map(np.concatenate, zip(*([*vars(part).values()][1:] for part in parts), strict=True)))

    def __getitem__(self, rows: np.ndarray) -> Self:
        answers = {name: each[rows] for name, each in self.answers.items()}
        return type(self)(answers, *(each[rows] for each in [*vars(self).values()][1:]))


def fit_situations(training: Training, leader: Candidate) -> Situations | None:
    """`leader` is the model's first member, whose answers on a fold stand for those of all its ordinary members."""
    splits, fitted = training.splits, list[tuple[Situation, Weights]]()
    has_trees = bool(splits.folds) and can_grow_trees(training)
    final = Backups(training, np.ones(len(training.cases.weights), bool), has_trees, is_final=True)
    folds = list(zip(splits.folds, training.split_rows, strict=True))
    has_new_groups = {split.is_later for split in splits.folds if split.new_groups.any()}

    def held_out(fold: tuple[Split, Floats]) -> HeldOut:
        names = final.names(fold[0].is_later, fold[0].is_later in has_new_groups)
        return HeldOut.of(*fold, leader, Backups(training, fold[0].kept, has_trees), names)

    parts = _mapped(held_out, folds, has_trees)
    for is_later in sorted({split.is_later for split in splits.folds}):
        pairs = zip(parts, splits.folds, strict=True)
        held = HeldOut.joined([part for part, split in pairs if split.is_later == is_later])
        # Rows of known groups are a situation only if they are later. If they are too few, all later rows serve.
        for new_groups in sorted({*held.new_groups.tolist(), 0} - ({0} if not is_later else set())):
            rows = held[held.new_groups == new_groups]
            rows = held if not new_groups and len(rows.cases) < LEAST_ROWS else rows
            if len(rows.cases) >= LEAST_ROWS:
                fitted.append(_fitted(final, rows, is_later, new_groups))
    if not fitted:
        return None
    used = [name for name in (RECENT, TIMELESS, UNGROUPED) if any(weights.get(name) for _, weights in fitted)]
    situations = [
        replace(each, weights=np.array([weights.get(name, 0) for name in (ORDINARY, MEAN, *used)]))
        for each, weights in fitted
    ]
    has_later = any(each.is_later for each in situations)
    time = (splits.time, final.history.end, final.history.span) if has_later else (None, 0.0, 1.0)
    return Situations(*time, splits.groups, _mapped(final.fit, used, has_trees), situations)


def _mapped(work: Callable[[Any], Any], tasks: list[Any], grows_trees: bool) -> list[Any]:
    """Trees are grown on all cores, and on new threads, since LightGBM's log level persists in a thread."""
    runs = share_out(lambda run: [*map(work, run)], tasks, parallel=False, on_new_threads=grows_trees and bool(tasks))
    return [each for run in runs for each in run]


def _fitted(final: Backups, held: HeldOut, is_later: bool, new_groups: int) -> tuple[Situation, Weights]:
    """Fit one situation to its validation cases. The caller fills in its weights, which are returned by name."""
    cases, splits = final.training.cases, final.training.splits
    row_weights = cases.weights[held.cases] * (splits.group_weights(held.cases, new_groups) if new_groups else 1)
    weights = _validated_weights(final, held, row_weights, is_later, new_groups)
    # The trend becomes part of the ordinary members' answer, in the share that it was weighed at.
    trending, ordinary = weights.pop(TRENDING, 0.0), held.answers[ORDINARY]
    weights[ORDINARY] += trending
    situation = Situation(is_later, new_groups, np.array([*weights.values()]))
    if trending:
        share, horizon = trending / weights[ORDINARY], np.array(UNKNOWN_HORIZON)
        ordinary = ordinary + share * (held.answers[TRENDING] - ordinary)
        situation = replace(situation, slope=share * float(final.history.trend(horizon) / damped(horizon)))
    # Probabilities are only shrunk towards the class shares. A fuller calibration would overfit a short period.
    if not cases.target.n_classes:
        answers = np.array([ordinary, *(held.answers[name] for name in [*weights][1:])])
        situation = _with_intervals(
            situation, answers, cases.target.outcomes[1][held.cases], row_weights, held.horizons
        )
    if TIMELESS in weights and final.history.n_years and held.is_seasonal.mean() < 0.5:
        weights = _raised(weights, [TIMELESS], UNTESTED_SEASON * final.history.season_repeats)
    return situation, weights


def _validated_weights(final: Backups, held: HeldOut, row_weights: Floats, is_later: bool, new_groups: int) -> Weights:
    cases, backups = final.training.cases, final.names(is_later, bool(new_groups))
    names, outcomes = [ORDINARY, MEAN, *backups, *[TRENDING] * is_later], cases.target[held.cases].dense_outcomes
    own, guessed = (np.abs(held.answers[name] - outcomes).mean() for name in (ORDINARY, MEAN))
    explained = max(1 - (own / guessed) ** 2, 0) if is_later and guessed else 0
    factors = dict.fromkeys([ORDINARY, TRENDING], 1 - STAND_IN_EXCESS * explained)
    answers = [outcomes + factors.get(name, 1) * (held.answers[name] - outcomes) for name in names]
    least, prior = [LEAST_BACKUP * (name in backups) for name in names], np.array([PRIOR[name] for name in names])
    found = member_weights(outcomes, row_weights, answers, least, prior / prior.sum(), PRIOR_STRENGTH)
    weights = dict(zip(names, found.tolist(), strict=True))
    return _raised(weights, [ORDINARY, TRENDING], LEAST_ORDINARY) if is_later and not new_groups else weights


def _with_intervals(
    situation: Situation, answers: Floats, values: Floats, row_weights: Floats, horizons: Floats
) -> Situation:
    if situation.is_later and len(leads := situation.leads(answers)):
        size = np.abs(leads).max() or 1
        situation = replace(situation, usual_lead=USUAL_LEAD * float(size * np.sqrt(np.mean((leads / size) ** 2))))
    predictions = situation.blended(answers)[:, 0]
    error = float(np.average(np.abs(values - predictions), weights=row_weights))
    situation = replace(situation, typical_error=error or 1.0)
    widening = situation.widening(answers, horizons) / OPTIMISM
    return replace(situation, intervals=Intervals.of(predictions, values, 0 * values, row_weights, widening))


def _raised(weights: Weights, names: list[str], least: float) -> Weights:
    """Move weight from all members to those named, until these have at least `least` of it."""
    own = sum(weights[name] for name in names)
    moved = (least - own) / (1 - own) if own < least else 0
    return {name: weight * (1 - moved) + moved * (name in names) / len(names) for name, weight in weights.items()}
