"""Find the columns that mark groups of related rows, such as a patient's visits."""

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
from geomml._files.values import has_entity_name
from geomml._model.targets.base import Target
from geomml._model.training_data import Cases, TrainingData
from geomml._tables.features import Features
from geomml._tables.schemas import Schema

# A column marks groups if it explains this share of what the other columns leave. An id needs only the smaller share.
LEAST_SHARE, LEAST_SHARE_OF_ID = 0.25, 0.05
LEAST_GROUPS, LEAST_EVENTS, STANDARD_ERRORS = 3, 10, 3
MOST_ROWS, MOST_COLUMNS, MOST_OUTCOMES, RIDGE, MOST_SCORE = 10_000, 100, 4, 30.0, 4


def group_columns(data: TrainingData, cases: Cases | None = None) -> list[str]:
    """Return the feature that the user named as the group, or else the one whose rows' residuals agree most.

    The candidates are ids, columns with a name such as "patient", categories with many values, and dates that rows
    share. A second id may follow, as a product's does a customer's.
    """
    schema, names = data.schema, data.schema.feature_names
    if data.groups is not None:
        return []
    ids = [
        name for name in (*schema.numeric, *schema.categorical) if name in schema.repeating_ids or has_entity_name(name)
    ]
    large = [name for name, values in schema.categorical.items() if len(values) > FEW_CATEGORIES and name not in ids]
    found = [schema.group_feature] if schema.group_feature else []
    if not (ids or large or schema.dates):
        return found
    cases = cases or Cases(data, merge=True)
    counts = {
        name: len(np.unique(each[cases.live_rows]))
        for name, each in zip(schema.dates, data.features.dates, strict=True)
    }
    events = [name for name, count in counts.items() if LEAST_EVENTS <= count <= len(cases.live_rows) / ROWS_AN_EVENT]
    if not (candidates := [*ids, *large, *events]):
        return found
    some = np.random.default_rng(0).permutation(len(cases.weights))[:MOST_ROWS]
    features = data.features[cases.rows[some]]
    residuals = _residuals(features, schema, cases.target[some], [names.index(name) for name in ids])
    shares = {name: _share_explained(group_codes(features, names.index(name)), residuals) for name in candidates}
    for name in sorted(shares, key=shares.__getitem__, reverse=True):
        if name not in found and shares[name] >= (
            LEAST_SHARE_OF_ID if name in ids else np.inf if found else LEAST_SHARE
        ):
            found.append(name)
    return found[:2]


def with_named_groups(data: TrainingData) -> TrainingData:
    """Keep the group that the user named together in every fold, for a fit that cannot treat new groups apart."""
    if data.groups is not None or (name := data.schema.group_feature) is None:
        return data
    return replace(data, groups=group_codes(data.features, data.schema.feature_names.index(name)))


def group_codes(features: Features, position: int) -> Ints:
    """Number the groups that a column marks. Each row with a missing value is a group of its own."""
    values = np.where(features.is_missing()[:, position], np.nan, features.column(position))
    return np.unique(values, return_inverse=True, equal_nan=False)[1]


def _residuals(features: Features, schema: Schema, target: Target, left_out: list[int]) -> Floats:
    """Return the residuals of a ridge regression on the numbers, the small categories and smooth functions of dates."""
    encoder, matrix = fit_encoder(TrainingRows(features, schema), (fit_numbers, fit_categories, fit_calendar))
    ones, columns = np.ones(len(features)), np.flatnonzero(~np.isin(encoder.owners, left_out))[:MOST_COLUMNS]
    matrix = np.hstack(
        [matrix[:, columns].clip(-MOST_SCORE, MOST_SCORE), *(smooth_terms(each, ones) for each in features.dates)]
    )
    matrix, outcomes = matrix - matrix.mean(axis=0), outcomes_of(target.labels, target.n_classes, ones, MOST_OUTCOMES)
    return outcomes - matrix @ np.linalg.solve(matrix.T @ matrix + RIDGE * np.eye(matrix.shape[1]), matrix.T @ outcomes)


def _share_explained(codes: Ints, residuals: Floats) -> float:
    """Return the intraclass correlation of the residuals, or 0 if chance could explain it."""
    sizes, squares = sums_by(codes, None), sums_by(codes, (residuals**2).sum(axis=1))
    if np.count_nonzero(is_shared := sizes > 1) < LEAST_GROUPS:
        return 0.0
    # This is the sum of the products of residuals over each group's ordered pairs of rows.
    products = np.sum([sums_by(codes, each) ** 2 for each in residuals.T], axis=0) - squares
    # A row that is alone in its group counts half, so that a few pairs among many such rows do not decide.
    total = squares[is_shared].sum() + squares[~is_shared].sum() / 2
    sizes, squares, products = sizes[is_shared], squares[is_shared], products[is_shared]
    explained, noise = (products / (sizes - 1)).sum(), np.sqrt((2 * squares**2 / (sizes * (sizes - 1))).sum())
    return float(explained / total) if explained > STANDARD_ERRORS * noise else 0.0
