"""Take as many shuffled validation folds as a member needs."""

from itertools import islice

import numpy as np

from geomml._core.arrays import Floats, sums_by
from geomml._core.runtime.notices import warn
from geomml._model.training_data import Cases
from geomml._model.validation.shuffled_folds import ShuffledFolds
from geomml._tables.features import Features

LEAST_ROWS = 30  # With fewer validation rows, a calibration means little.
ENOUGH_ROWS = 330  # By default, folds are taken until this many rows have been held out.
ENOUGH_RARE_ROWS, MOST_FOLDS = 80, 6  # Where events are rare, more folds are taken until this many are held out.
# Weighing members takes more validation rows. Each fold costs a metric, so they come in a few large folds.
WEIGHING_ROWS, LARGE_FOLD_ROWS, MOST_LARGE_FOLDS = 1500, 6000, 3


class Folds:
    """The folds of one fit. `take` gives the validation folds.

    `fold_of_row` is each row's random fold for target encoding, or -1 for a row with zero weight.
    """

    def __init__(self, cases: Cases, features: Features, rng: np.random.Generator) -> None:
        self._cases, self._folds = cases, ShuffledFolds(cases, cases.groups, features, rng)
        n_out = LEAST_ROWS if cases.groups is None else sum(map(np.count_nonzero, self.take()))
        if n_out < min(LEAST_ROWS, len(cases.weights) / 10):
            warn(
                f"The groups leave only {n_out} validation rows, since they are too few or each holds a whole class. "
                "Single rows were held out instead, so probabilities and intervals may be overconfident for a new "
                "group."
            )
            self._folds = ShuffledFolds(cases, None, features, rng)
        self.fold_of_row = np.append(self._folds.fold_of_case, -1)[cases.case_of_row]
        self.keeps_copies_together = cases.groups is None and self._folds.keeps_copies_together

    def take(self, for_weighing: bool = False) -> list[Floats]:
        """Return folds until enough cases are held out. Each fold is the share of every case that it holds out."""
        codes, is_rare, folds = self._cases.target.outcomes[0], self._cases.is_rare_event, iter(self._folds)
        enough, most = (WEIGHING_ROWS, MOST_LARGE_FOLDS) if for_weighing else (ENOUGH_ROWS, MOST_FOLDS)
        n_folds = self._folds.n_folds
        n_joined = max(min(n_folds // MOST_LARGE_FOLDS, round(LARGE_FOLD_ROWS * n_folds / len(codes))), 1)
        taken, count, is_out = [], 0, np.zeros(len(codes), bool)
        while joined := list(islice(folds, n_joined if for_weighing else 1)):
            # A class that was wholly held out could only be predicted wrongly, so it stays in.
            shares = joined[0] if len(joined) == 1 else np.sum(joined, axis=0).round(12)
            if (shares := shares * (sums_by(codes, 1 - shares) > 0)[codes]).any():
                taken.append(shares)
                count, is_out = count + int(np.count_nonzero(shares)), is_out | (shares > 0)
                lacks_events = is_rare.any() and (is_rare & is_out).sum() < ENOUGH_RARE_ROWS
                if (count >= enough and not lacks_events) or (len(taken) >= most and count >= ENOUGH_ROWS):
                    break
        return taken
