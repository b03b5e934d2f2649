"""Stratified folds that put up with classes smaller than the number of folds."""

from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

from geomml._core.arrays import Ints
from geomml._core.stats.labels import by_first_appearance, encode, label_array

MOST_GROUPS_TO_BALANCE = 2000  # StratifiedGroupKFold loops over groups in Python


def stratified_folds(codes: Ints, n_folds: int, groups: Any = None, seed: int | None = None) -> list[tuple[Ints, Ints]]:
    """scikit-learn's folds, shuffled if there is a seed. Fewer if there are too few rows or groups."""
    codes = by_first_appearance(codes)
    if groups is not None:
        return _group_folds(codes, n_folds, group_codes(groups, len(codes)), seed)
    sizes = np.bincount(codes)
    if sizes[sizes > 0].min() >= n_folds:
        return list(StratifiedKFold(n_folds, shuffle=seed is not None, random_state=seed).split(codes, codes))
    order = np.arange(len(codes)) if seed is None else np.random.default_rng(seed).permutation(len(codes))
    fold = dealt(codes, np.argsort(order), n_folds)
    return [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(min(n_folds, len(codes)))]


def dealt(strata: Ints, draws: np.ndarray, n_folds: int) -> Ints:
    """Each row's fold. Rows are dealt like cards, stratum by stratum, so that each spreads over the folds."""
    return np.argsort(np.lexsort((draws, strata))) % n_folds


def group_codes(groups: Any, n_rows: int) -> Ints:
    groups = label_array(groups)
    if groups.shape != (n_rows,):
        raise ValueError(f"groups must hold one value for each of {n_rows} rows, not shape {groups.shape}.")
    return encode(groups)[1]


def _group_folds(codes: Ints, n_folds: int, groups: Ints, seed: int | None) -> list[tuple[Ints, Ints]]:
    n_groups = int(groups.max()) + 1
    if n_groups < 2:
        raise ValueError("All rows are in one group, but folds need at least 2 groups.")
    n_folds = min(n_folds, n_groups)
    balance = n_groups <= MOST_GROUPS_TO_BALANCE and np.bincount(codes).min() >= n_folds
    splitter = (StratifiedGroupKFold if balance else GroupKFold)(n_folds, shuffle=seed is not None, random_state=seed)
    return [(train, test) for train, test in splitter.split(codes, codes, groups) if len(test)]
