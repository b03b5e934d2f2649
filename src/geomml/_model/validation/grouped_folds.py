"""Folds that hold out whole groups of related rows."""

import numpy as np

from geomml._core.arrays import Ints

N_FOLDS, ENOUGH_ROWS = 3, 1000
ENOUGH_GROUPS = 150, 30  # This many groups are enough after the first fold, and after any later one.


def grouped_folds(groups: list[Ints], rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each fold's masks of the kept cases and of the held-out ones, until enough have been held out.

    `groups` has each column's codes. A case is held out if any of its groups is. A case whose first code is -1 is in
    neither mask, since it may belong to any group.
    """
    n_folds, has_group, folds = N_FOLDS + len(groups) - 1, groups[0] >= 0, []
    by_column = np.array([np.append(rng.permutation(codes.max() + 1) % n_folds, -1)[codes] for codes in groups])
    for fold in range(n_folds):
        is_out = (by_column == fold).any(axis=0)
        folds.append((~is_out & has_group, is_out & has_group))
        taken = groups[0][has_group & (by_column[0] <= fold)]
        if len(taken) >= ENOUGH_ROWS and len(np.unique(taken)) >= ENOUGH_GROUPS[min(fold, 1)]:
            break
    return folds
