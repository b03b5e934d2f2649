"""Fit a model: encode the columns, select the members, store the rows and calibrate. Every entry point calls this."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from geomml._core.runtime.threads import blas_for
from geomml._core.stats.distinct import repeated_rows
from geomml._model.member import Member
from geomml._model.members.base import Candidate
from geomml._model.members.selection import select_members
from geomml._model.metric_only import without_rare_categories, without_rows
from geomml._model.model import Model, Predictor
from geomml._model.novelty import Novelty
from geomml._model.rows import StoredRows
from geomml._model.situation_fit import fit_situations
from geomml._model.store import Store
from geomml._model.targets.scoring import checked_scoring
from geomml._model.training import Training
from geomml._model.training_data import FitSettings, TrainingData
from geomml._model.validation.calibration import Calibration, Probabilities, VoteShares
from geomml._model.validation.equal_rows import prior_rows
from geomml._model.validation.group_columns import with_named_groups
from geomml._model.validation.intervals import Intervals
from geomml._model.validation.scores import ValidationScores
from geomml._tables.features import Features

MOST_JUDGED_ROWS = 2000  # A plain vote's intervals are sized on a sample of this many rows.


class Fit(NamedTuple):
    model: Model
    learner: Any  # the linear member's fitted learner, or None if there is none
    features: Features | None = None  # the training rows in their given order, with their out-of-fold encodings


def fit_model(data: TrainingData, settings: FitSettings) -> Fit:
    scoring, n_rows = checked_scoring(settings.scoring, len(data.classes)), len(data.features)
    if settings.is_plain and (settings.n_neighbors or 0) > n_rows:
        raise ValueError(f"A vote of {settings.n_neighbors} is more than the table's {n_rows} rows. Use a smaller one.")
    has_situations = data.has_label and not (settings.is_plain or settings.metric_only or settings.prefitted)
    data = data if has_situations else with_named_groups(data)
    data = without_rare_categories(data, settings.least_rows) if settings.metric_only else data
    training = Training(data, settings, splits=has_situations)
    # NumPy's and SciPy's BLAS take turns here, and their two pools of threads would compete.
    with blas_for(min(n_rows, training.rows.shape[1])):
        chosen, scores = select_members(training)
        tree_folds = next((each.tree_folds for each in chosen if each.tree_folds is not None), None)
        predictor = _predictor(training, features := training.stored_features(tree_folds), chosen, scores)
    learner = next((each.learner for each in chosen if each.learner is not None), None)
    schema, size = data.schema.with_last_time(data.features), next(iter(chosen)).choice.n_neighbors
    model = Model(settings.method, schema, training.columns, data.classes, predictor, scoring, size, n_rows)
    # Any other method is a distance that the user chose, and a plain vote must show its voters.
    if has_situations and settings.method in ("auto", "boosted-gmml", "kernel-gmml"):
        model = replace(model, prefers_alike=bool(schema.places or schema.dates or schema.categorical))
    return Fit(without_rows(model, learner) if settings.metric_only else model, learner, features)


def _predictor(
    training: Training, features: Features, chosen: dict[Candidate, float], scores: ValidationScores | None
) -> Predictor:
    data, cases, settings = training.data, training.cases, training.settings
    validation_spacing = None if scores is None else scores.validation.spacing()
    if scores is not None:
        scores.validation.drop_searches()
    # Rows with zero weight were not mapped during training, so if there are any, all points are mapped again.
    is_mapped = len(cases.live_rows) == len(cases.first_row)
    points = [
        each.points
        if is_mapped
        else training.columns.followed_by(each.space)(features[cases.first_row], training.dtype)
        for each in chosen
    ]
    # A plain vote breaks ties by storage order. Shuffle the rows, or a file sorted by class would favour one class.
    order = settings.rng.permutation(len(features)) if settings.is_plain and data.has_label else slice(None)
    points = [each[order] for each in points]
    by_row = cases.point_of_row, data.target[order], cases.row_weights[order], cases.row_copies[order]
    repeats = np.flatnonzero(repeated_rows(points[0])) if settings.is_plain else np.empty(0, np.intp)
    rows = StoredRows(*by_row, repeats, ids=data.ids[order], features=features[order], n_fitted=len(features))
    stores = [Store(rows, own, each.space.searched_distance) for each, own in zip(chosen, points, strict=True)]
    rules = [each.choice.fit_rule(store) for each, store in zip(chosen, stores, strict=True)]

    choice = next(iter(chosen)).choice
    calibration = _unvalidated(stores[0], choice.n_neighbors, settings) if scores is None else scores.calibration
    if isinstance(calibration, Intervals) and scores is not None:
        # Averaging the folds' trees gains little once they are averaged with other members.
        known = [each.choice.knows_error_ratio and (each.tree_folds is None or len(chosen) == 1) for each in chosen]
        ratios = [
            rule.error_ratio(each.scores.validation.folds[0].store, store) if is_known else 1.0
            for each, rule, store, is_known in zip(chosen, rules, stores, known, strict=True)
        ]
        calibration = calibration.narrowed(float(np.dot([*chosen.values()], ratios)))
    novelty = replace(Novelty.of(stores[0], features, validation_spacing), uses_samples=not data.has_label)
    # `replace` drops the matrices that fitting has cached on a rule.
    members = [
        Member(each.name, weight, each.space, own, replace(rule), each.probability_map if len(chosen) > 1 else None)  # type: ignore[type-var]
        for (each, weight), own, rule in zip(chosen.items(), points, rules, strict=True)
    ]
    has_unused_copies = training.folds is not None and training.folds.keeps_copies_together
    n_prior_rows = prior_rows(scores) if scores is not None and has_unused_copies else None
    situations = fit_situations(training, next(iter(chosen)))
    return Predictor(rows, members, calibration, novelty, settings.class_weight, situations, n_prior_rows)


def _unvalidated(store: Store, k: int, settings: FitSettings) -> Calibration:
    """Make a calibration without validation rows. A plain vote's intervals come from leave-one-out errors."""
    if store.rows.target.n_classes:
        return VoteShares(k) if settings.is_plain else Probabilities()
    values, n_rows = store.rows.target.outcomes[1], len(store.rows)
    if k >= n_rows or not settings.is_plain:
        return Intervals.of(*np.empty((4, 0)))
    rows = np.arange(0, n_rows, -(-n_rows // MOST_JUDGED_ROWS))
    spans = np.tile([0, n_rows], (len(rows), 1))
    nearby = values[store.row_search.nearest_by_span(rows, spans, min(max(k, 10), n_rows - 1))[0][0]]
    return Intervals.of(nearby[:, :k].mean(axis=1), values[rows], nearby[:, :10].std(axis=1), np.ones(len(rows)))
