"""Keep an added row's label from leaking into its coordinates, even if the model was once trained on that row."""

from dataclasses import replace

import numpy as np

from geomml._columns.step import TrainingRows
from geomml._core.arrays import Floats, Ints
from geomml._core.stats.distinct import row_keys
from geomml._model.model import Model
from geomml._model.targets.base import Target
from geomml._tables.features import Features

N_FOLDS = 5


def as_stored(model: Model, new: Features, target: Target, replaced: Ints, predecessors: Ints) -> Features:
    """Give new rows the `folds` and `cross_fitted` encodings that stored rows carry.

    `target` covers the stored rows and then the new ones. `replaced` are the stored rows about to be removed, and
    `predecessors` holds for each new row the stored row whose place it takes, or -1.
    """
    old, new = model.rows.features, replace(new, n_outlying=None, changed=None)
    if old is None or (old.folds is None and old.cross_fitted is None):
        return new
    old_cells, new_cells = old.comparable(), new.comparable()
    sources = np.where(predecessors >= 0, predecessors, _equal_rows(old_cells, new_cells))
    new = replace(
        new, folds=None if old.folds is None else np.where(sources >= 0, old.folds[sources], -1).astype(np.int8)
    )
    if old.cross_fitted is None or (encoder := model.columns.encoder) is None:
        return new
    # NaN tells the encoder to use its ordinary encodings, which is safe for a row that it was not fitted on.
    inherited = np.where(sources[:, None] >= 0, old.cross_fitted[sources], np.nan)
    encoded = np.unique(encoder.owners[-encoder.n_learned :])
    is_changed = (old_cells[sources][:, encoded] != new_cells[:, encoded]).any(axis=1)
    # A label may still leak if an edited row shares words with its old version, or if a removed row is added again.
    is_doubtful = np.where(sources >= 0, is_changed & ~np.isnan(inherited[:, 0]), model.rows.has_forgotten)
    if is_doubtful.any():
        inherited[is_doubtful] = _refitted(model, Features.stacked([old, new]), target, replaced, is_doubtful)
    return replace(new, cross_fitted=inherited)


def _equal_rows(old: Floats, new: Floats) -> Ints:
    """Return for each new row the number of an equal old row, or -1."""
    keys, first = np.unique(row_keys(old), return_index=True)
    places = np.minimum(keys.searchsorted(wanted := row_keys(new)), len(keys) - 1)
    return np.where(keys[places] == wanted, first[places], -1)


def _refitted(model: Model, features: Features, target: Target, replaced: Ints, is_doubtful: np.ndarray) -> Floats:
    """Encode the new rows whose labels may leak (`is_doubtful`), using target encoders refitted without them."""
    assert model.columns.encoder is not None
    weights = np.append(model.rows.copies * (model.rows.weights > 0), np.ones(len(is_doubtful)))
    weights[replaced], folds = 0, np.full(len(features), -1)
    doubtful = len(model.rows) + np.flatnonzero(is_doubtful)
    # A few rows can all be held out at once. A row's fold depends on its values, so that duplicates share one.
    n_folds = 1 if N_FOLDS * len(doubtful) <= np.count_nonzero(weights) else N_FOLDS
    folds[doubtful] = (
        np.unique(np.column_stack(features[doubtful].columns()), return_inverse=True, axis=0)[1].ravel() % n_folds
    )
    rows = TrainingRows(features, model.schema, weights, target.labels, target.n_classes, folds)
    return model.columns.encoder.refitted_encodings(rows)[doubtful]
