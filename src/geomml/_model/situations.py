"""Predict rows that shuffled cross-validation does not represent: later rows, and rows of unseen groups.

A row may be *later* than all training rows, or belong to a *new group*, such as a patient who was not seen. Each such
*situation* has its own weights and calibration, found on validation rows that were as new. Its answer is a weighted
mean of the ordinary members' answer, the mean outcome, and *backups*: members that do without the columns that the
ordinary members may rely on too much.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._model.rows import StoredRows
from geomml._model.validation.intervals import Intervals
from geomml._tables.features import Features
from geomml._trees.forest import Forest
from geomml._trees.losses import expected

SHUFFLED, LATER, NEW_GROUPS = "shuffled", "later", "new_groups"
VARIANCE_GROWTH = 3.0  # As in a random walk, the errors' variance grows with the horizon: by this much in one span.
UNKNOWN_HORIZON = 0.125  # If the time is no feature, every row is taken to come this share of a span later.


@dataclass(frozen=True)
class Backup:
    """A linear model, with or without boosted trees, on some of the encoded columns. It uses no stored cases."""

    name: str
    columns: Ints
    forest: Forest
    base: float
    unit: float  # raw prediction = base + unit · the forest's trend
    classes: Ints  # the model's code for each class that the forest knows, or -1 once that class is removed

    def answers(self, matrix: Floats, ordinary: Floats) -> Floats:
        """Return values, or probabilities. A class that was added later keeps its probability in `ordinary`."""
        trends = self.forest.apply(matrix[:, self.columns])[:, : self.forest.n_trends]
        own = expected(self.base + self.unit * trends, len(self.classes))
        if not len(self.classes):
            return own
        own, codes, answers = own[:, self.classes >= 0] + 1e-300, self.classes[self.classes >= 0], ordinary.copy()
        answers[:, codes] = own * (ordinary[:, codes].sum(axis=1) / own.sum(axis=1))[:, None]
        return answers


@dataclass(frozen=True)
class Situation:
    """How to answer for rows that are later than the training rows, or of new groups, or both."""

    is_later: bool
    new_groups: int  # Bit i is set if the row's value in the i-th group column is new.
    weights: Floats  # of the ordinary members together, of the mean outcome, and then of each backup
    intervals: Intervals | None = None  # for a value's errors, once they are divided by `widening`
    slope: float = 0.0  # what the ordinary members' value gains in one time span of the training rows
    typical_error: float = 1.0  # the validation rows' mean absolute error
    usual_lead: float | None = None  # for later values, the typical size of `leads` on the validation rows

    @property
    def name(self) -> str:
        return "_".join([LATER] * self.is_later + [NEW_GROUPS] * bool(self.new_groups))

    def blended(self, answers: Floats) -> Floats:
        """Return the weighted mean of the members' `answers`, which have the shape (members, rows, outcomes).

        Where the ordinary members and the backups differ by more than `usual_lead`, it moves towards the backups.
        """
        mean = np.tensordot(self.weights, answers, 1)
        if self.usual_lead is None or not len(leads := self.leads(answers)):
            return mean
        excess = leads - np.clip(leads, -self.usual_lead, self.usual_lead)
        return mean - self.weights[0] * self.weights[2:].sum() * excess

    def leads(self, answers: Floats) -> Floats:
        """Return how far the ordinary members' answers lie above the backups', or nothing if no backup has weight."""
        if not (total := self.weights[2:].sum()):
            return answers[0, :0]
        return answers[0] - np.tensordot(self.weights[2:] / total, answers[2:], 1)

    def widening(self, answers: Floats, horizons: Floats) -> Floats:
        """Return the factor by which each interval widens, with the horizon and with the members' disagreement.

        The mean outcome takes no part in that, since it ignores the row.
        """
        steps = (answers - np.tensordot(self.weights, answers, 1))[:, :, 0] / self.typical_error
        disagreement = np.sqrt(np.delete(self.weights, 1) @ np.delete(steps, 1, axis=0) ** 2)
        return np.sqrt(1 + VARIANCE_GROWTH * horizons * self.is_later) * (1 + disagreement)


def damped(horizons: Floats) -> Floats:
    """Return how far a trend is followed. That is never further than the span of time that it was measured on."""
    return np.tanh(horizons)


@dataclass(frozen=True)
class Situations:
    """`time` and `groups` are positions in `Schema.feature_names`. The training rows cover `span`, up to `end`."""

    time: int | None
    end: float
    span: float
    groups: list[int]
    backups: list[Backup]
    situations: list[Situation]
    shift: float = 0.0  # a bias correction for later values, estimated from rows that were added

    def new_columns(self, situation: Situation) -> list[int]:
        """Return the positions of the features whose values are new in a situation."""
        time = [self.time] if situation.is_later and self.time is not None else []
        return [*time, *(each for bit, each in enumerate(self.groups) if situation.new_groups >> bit & 1)]

    def horizons(self, features: Features) -> Floats:
        """Return how long after the training rows each row comes, as a share of their span. It is 0 for other rows."""
        if self.time is None:
            return np.full(len(features), UNKNOWN_HORIZON * any(each.is_later for each in self.situations))
        return np.fmax(features.column(self.time) - self.end, 0) / self.span

    def among(self, features: Features, rows: StoredRows) -> Iterator[tuple[Situation, Ints]]:
        """Yield each situation that any of these rows is in, with those rows' numbers."""
        is_later = self.horizons(features) > 0
        kinds = is_later.astype(np.intp)
        for bit, position in enumerate(self.groups, 1):
            is_new = ~rows.was_fitted_on(features, position)
            kinds += (is_new & ~is_later if position == self.time else is_new) << bit
        for kind in set(kinds.tolist()) - {0}:
            if (situation := self._nearest(bool(kind & 1), kind >> 1)) is not None:
                yield situation, np.flatnonzero(kinds == kind)

    def _nearest(self, is_later: bool, new_groups: int) -> Situation | None:
        """Return the row's own situation. If that had too few validation rows, return the one that is most like it."""
        return max(
            (
                each
                for each in self.situations
                if each.is_later <= is_later and (each.new_groups & new_groups or not each.new_groups)
            ),
            key=lambda each: ((each.new_groups & new_groups).bit_count(), each.is_later, -each.new_groups),
            default=None,
        )

    def answers(self, situation: Situation, matrix: Floats, ordinary: Floats, mean: Floats, horizons: Floats) -> Floats:
        """Return each member's answers, in the order of `Situation.weights`. A backup without weight is not asked."""
        pairs = zip(self.backups, situation.weights[2:], strict=True)
        backups = [each.answers(matrix, ordinary) if weight else ordinary for each, weight in pairs]
        trending = ordinary + situation.slope * damped(horizons)[:, None]
        return np.array([trending, np.broadcast_to(mean, ordinary.shape), *backups]) + self.shift * situation.is_later

    def without(self, lost: Ints, remaining: Features) -> Self:
        """Return a copy for use once the classes `lost` are gone. It keeps no time that only a removed row had."""
        backups = []
        for each in self.backups:
            codes = each.classes - np.sort(lost).searchsorted(each.classes)
            backups.append(replace(each, classes=np.where(np.isin(each.classes, lost), -1, codes)))
        times = np.empty(0) if self.time is None else remaining.column(self.time)
        end = float(times[times <= self.end].max()) if (times <= self.end).any() else self.end // self.span * self.span
        return replace(self, backups=backups, end=end)
