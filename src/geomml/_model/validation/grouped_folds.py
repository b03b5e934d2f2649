"""Find a column that marks groups of related rows, such as a patient's visits, and make folds of whole groups."""

import re
from dataclasses import replace

import numpy as np

from geomml._columns.calendar import fit_calendar
from geomml._columns.categories import fit_categories
from geomml._columns.cross_fitting import outcomes_of
from geomml._columns.encoder import fit_encoder
from geomml._columns.numbers import fit_numbers
from geomml._columns.step import TrainingRows
from geomml._columns.target_encoding import ROWS_AN_EVENT, smooth_terms
from geomml._core.arrays import Floats, Ints, sums_by
from geomml._files.options import FEW_CATEGORIES
from geomml._model.training_data import Cases, TrainingData
from geomml._tables.features import Features

# A column marks groups if it explains this share of what the other columns leave. An id needs only the smaller share.
LEAST_SHARE, LEAST_SHARE_OF_ID = 0.25, 0.05
LEAST_GROUPS, STANDARD_ERRORS = 6, 3
MOST_ROWS, MOST_COLUMNS, MOST_OUTCOMES, RIDGE = 10_000, 100, 4, 30.0
_ENTITY = re.compile(r"(?i)patient|subject|participant|person|user|customer|client|student|store|shop|site|firm|device")
N_FOLDS, ENOUGH_ROWS, ENOUGH_GROUPS = 3, 1000, 150


def group_column(data: TrainingData, cases: Cases | None = None) -> str | None:
    """Return the feature that the user named as the group, or else the one whose rows' residuals agree most.

    The candidates are ids, categories with many values, numbers with a name such as "patient", and dates that rows
    share. The residuals come from a linear fit on the other columns.
    """
    schema, names = data.schema, data.schema.feature_names
    if data.groups is not None or schema.group is not None:
        return schema.group if data.groups is None and schema.group in names else None
    ids = schema.repeating_ids
    candidates = [name for name, values in schema.categorical.items() if len(values) > FEW_CATEGORIES or name in ids]
    candidates += filter(_ENTITY.fullmatch, schema.numeric)
    if not (candidates or schema.dates):
        return None
    cases = cases or Cases(data, merge=True)
    for name, times in zip(schema.dates, data.features.dates, strict=True):
        if FEW_CATEGORIES < len(np.unique(times[cases.live_rows])) <= len(cases.live_rows) / ROWS_AN_EVENT:
            candidates.append(name)
    if not candidates:
        return None
    # Cases stand in an order that depends on their values, so the sample must be drawn at random.
    some = np.random.default_rng(0).permutation(len(cases.weights))[:MOST_ROWS]
    features, target = data.features[cases.rows[some]], cases.target[some]
    encoder, matrix = fit_encoder(TrainingRows(features, schema), (fit_numbers, fit_categories, fit_calendar))
    matrix = np.clip(
        matrix[:, ~np.isin(encoder.owners, [names.index(name) for name in {*ids, *candidates} - {*schema.dates}])][
            :, :MOST_COLUMNS
        ],
        -4,
        4,
    )
    ones = np.ones(len(some))
    matrix = np.hstack([matrix, *(smooth_terms(times, ones) for times in features.dates)])
    matrix, outcomes = matrix - matrix.mean(axis=0), outcomes_of(target.labels, target.n_classes, ones, MOST_OUTCOMES)
    slopes = np.linalg.solve(matrix.T @ matrix + RIDGE * np.eye(matrix.shape[1]), matrix.T @ outcomes)
    shares = {
        name: _share_explained(group_codes(features, names.index(name)), outcomes - matrix @ slopes)
        for name in candidates
    }
    shares = {
        name: share for name, share in shares.items() if share >= (LEAST_SHARE_OF_ID if name in ids else LEAST_SHARE)
    }
    return max(shares, key=shares.__getitem__, default=None)


def with_named_groups(data: TrainingData) -> TrainingData:
    """Keep the group that the user named together in every fold, for a fit that cannot treat new groups apart."""
    if data.groups is not None or data.schema.group not in (names := data.schema.feature_names):
        return data
    return replace(data, groups=group_codes(data.features, names.index(data.schema.group)))


def group_codes(features: Features, position: int) -> Ints:
    """Number the groups that a column marks. Each row with a missing value is a group of its own."""
    values = np.where(features.is_missing()[:, position], np.nan, features.column(position))
    return np.unique(values, return_inverse=True, equal_nan=False)[1]


def _share_explained(codes: Ints, residuals: Floats) -> float:
    """Return the intraclass correlation of the residuals, or 0 if chance could explain it."""
    sizes, squares = sums_by(codes, None), sums_by(codes, (residuals**2).sum(axis=1))
    # Twice the sum of the products over each group's pairs of rows.
    products = np.sum([sums_by(codes, each) ** 2 for each in residuals.T], axis=0) - squares
    if np.count_nonzero(is_shared := sizes > 1) < LEAST_GROUPS or not squares[is_shared].any():
        return 0.0
    sizes, squares, products = sizes[is_shared], squares[is_shared], products[is_shared]
    # Under chance, the variance of a group's products is at most about twice its squares squared.
    share, noise = (products / (sizes - 1)).sum(), np.sqrt((2 * squares**2 / (sizes * (sizes - 1))).sum())
    return float(share / (squares.sum() + (residuals[~is_shared[codes]] ** 2).sum() / 2)) * (
        share > STANDARD_ERRORS * noise
    )


def grouped_folds(groups: Ints, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each fold's masks of the kept cases and of the held-out ones, until enough have been held out."""
    fold_of_case, folds = (rng.permutation(groups.max() + 1) % N_FOLDS)[groups], []
    for fold in np.unique(fold_of_case) if groups.max() else ():
        folds.append((fold_of_case != fold, fold_of_case == fold))
        taken = groups[fold_of_case <= fold]
        if len(taken) >= ENOUGH_ROWS and (fold or len(np.unique(taken)) >= ENOUGH_GROUPS):
            break
    return folds
