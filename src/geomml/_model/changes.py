"""Add rows to a model, or remove them. Both return a new model, with the same metric, rule settings and weights."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from geomml._columns.step import rounded_to
from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.runtime.notices import warn
from geomml._core.runtime.threads import blas_for
from geomml._core.stats.distinct import distinct_rows, repeated_rows
from geomml._model.level import followed, forgotten
from geomml._model.model import Model, class_weights
from geomml._model.out_of_fold import as_stored
from geomml._model.rows import StoredRows
from geomml._model.rules.vote import PlainVote
from geomml._model.space import ROUNDING_ROWS
from geomml._model.store import Store
from geomml._model.targets.base import Target
from geomml._model.targets.small_classes import capped_weights
from geomml._model.training_data import TrainingData
from geomml._neighbors.exact import ExactSearch
from geomml._tables.features import Features

NEAR_COPY = 0.1  # An added point repeats a stored one if it lies within this share of the median spacing.
MANY_POINTS = 20_000  # A larger model recomputes its spacings only once for each 1% that it grows.


def added(model: Model, new: TrainingData, *, replaces: bool = False) -> Model:
    """Put more rows after the stored ones. `new.classes` and `new.schema` extend the model's own."""
    before, old, predictor, count = model, model.rows, model.predictor, len(new.features)
    (ids, replaced), target = old.ids.extended(new.ids, replaces=replaces), old.target.extended(new.target.labels)
    by_id = dict(zip(old.ids[replaced].texts(), replaced.tolist(), strict=True))
    features = as_stored(
        model, new.features, target, replaced, np.array([by_id.get(each, -1) for each in new.ids.texts()])
    )
    points = _points(model, features)
    merges = model.members[0].rule.merges_equal_rows
    first, point_of_row = distinct_rows(points[0]) if merges else (np.arange(count), np.arange(count))
    points = [each[first] for each in points]
    is_repeat = predictor.stores[0].search.nearest(points[0], 1)[1][:, 0] <= _near_copy(model)
    model, copies = replace(model, classes=new.classes), np.append(old.copies, np.ones(count))
    rows = replace(
        old,
        point_of_row=np.append(old.point_of_row, point_of_row + old.n_points),
        target=target,
        weights=_reweighted(model, target, _extended_weights(model, target), copies),
        copies=copies,
        repeats=np.append(old.repeats, old.n_points + np.flatnonzero(is_repeat | repeated_rows(points[0]))),
        ids=ids,
        features=old.features and Features.stacked([old.features, features]),
    )
    # New categories' names are kept only if the rows' values are stored, since `removed` needs those to erase them.
    schema = replace(new.schema, added=new.schema.added_among(rows.features), missing=model.schema.missing)
    novelty = predictor.novelty.with_ranges_of(None if predictor.novelty.ranges is None else features)
    model = replace(model, schema=schema.with_last_time(features), training_rows=model.training_rows + count)
    model = replace(model, fitted_predictor=replace(predictor, novelty=novelty))
    is_noticeable = old.n_points <= MANY_POINTS or int(100 * np.log(old.n_points)) != int(100 * np.log(rows.n_points))
    points = [np.concatenate([member.points, each]) for member, each in zip(model.members, points, strict=True)]
    model = _with_rows(model, rows, points, measures_spacings=is_noticeable, first_added=len(old.live))
    model = followed(before, model, new.features)
    return removed(model, replaced, have_successors=True)


def removed(model: Model, positions: Ints, *, have_successors: bool = False) -> Model:
    """Take rows out, with every value, class, category and word that only they had."""
    if not len(positions):
        return model
    old, predictor, rule = model.rows, model.predictor, model.members[0].rule
    kept, least = np.delete(np.arange(len(old)), positions), max(rule.size if isinstance(rule, PlainVote) else 0, 2)
    if len(np.unique(old.point_of_row[kept][old.weights[kept] > 0])) < least:
        raise ValueError(f"That would leave the model fewer than {least} different rows. Delete it, or fit a new one.")
    target, lost = old.target.without(positions, old.weights > 0)
    used, first, point_of_row = np.unique(old.point_of_row[kept], return_index=True, return_inverse=True)
    points, n_fitted = [member.points[used] for member in model.members], int((kept < old.n_fitted).sum())
    members = [replace(each, rule=each.rule.without_classes(lost, old.target)) for each in model.members]
    novelty = replace(predictor.novelty, ranges=None, most_missing=0, lone_range=0.0)
    repeats = _repeats_among(model, used)
    model = replace(model, classes=model.classes[np.delete(np.arange(len(model.classes)), lost)])
    weights = _reweighted(model, target, old.weights[kept], old.copies[kept])
    rows = StoredRows(
        *(point_of_row, target, weights, old.copies[kept], repeats),
        ids=old.ids[kept],
        features=old.features and old.features[kept],
        n_fitted=n_fitted,
        has_forgotten=old.has_forgotten or (not have_successors and _were_encoded(old, positions)),
    )
    if old.features is None or rows.features is None:
        warn(
            "The rows are gone. But this model did not hold their own values, so it cannot tell which "
            "categories and rank knots came from those rows alone. Fit again without them to remove those."
        )
    else:
        before, gone, were_fitted = model.columns, old.features[positions], n_fitted < old.n_fitted
        columns = before.without(gone, rows.features, were_fitted=were_fitted)
        model = replace(model, columns=columns, schema=model.schema.without(gone, rows.features))
        # Rounding the means changes some points slightly. Recompute those, or they would reveal the exact means.
        distinct = rows.features[first]
        if were_fitted and (has_moved := (np.abs(columns(distinct) - before(distinct)) > 1e-9).any(axis=1)).any():
            for own, moved in zip(points, _points(model, distinct[np.flatnonzero(has_moved)]), strict=True):
                own[has_moved] = moved
    if predictor.situations is not None and rows.features is not None:
        predictor = replace(predictor, situations=forgotten(predictor.situations.without(lost, rows.features), rows))
    predictor = replace(predictor, members=members, novelty=novelty.with_ranges_of(rows.features))
    model = replace(model, fitted_predictor=predictor, training_rows=model.training_rows - len(positions))
    return _with_rows(model, rows, points, measures_spacings=True)


def forget_rows(learner: Any, n_remaining: int) -> None:
    """Drop a fitted learner's class statistics and round its variances, from which a removed row could be computed."""
    from geomml._learners.base.estimator import forget_stream  # This loads scikit-learn, which `predict` can spare.

    forget_stream(learner)
    if (metric := getattr(learner, "_metric", None)) is not None:
        variance = np.asarray(metric.variance)
        learner._metric = replace(metric, variance=rounded_to(variance, variance * ROUNDING_ROWS / max(n_remaining, 8)))


def _points(model: Model, features: Features) -> list[Floats]:
    """Map rows that are to be stored into each member's space."""
    matrix = Features.of_numbers(model.columns(features), features.folds)
    return [member.space(matrix, member.points.dtype.type) for member in model.members]


def _with_rows(
    model: Model, rows: StoredRows, points: list[Floats], *, measures_spacings: bool, first_added: int | None = None
) -> Model:
    stores = [
        Store(rows, own, member.space.searched_distance) for member, own in zip(model.members, points, strict=True)
    ]
    # Use the threads that a fit would, since the rounding in a float32 solve depends on their number.
    with blas_for(min(points[0].shape)):
        rules = [
            each.rule.refitted(store) if first_added is None else each.rule.extended(store, first_added)
            for each, store in zip(model.members, stores, strict=True)
        ]
    members = [
        replace(each, points=own, rule=replace(rule))  # type: ignore[type-var]  # The copy drops cached matrices.
        for each, own, rule in zip(model.members, points, rules, strict=True)
    ]
    novelty = model.predictor.novelty
    novelty = replace(novelty, spacings=stores[0].own_spacings()) if measures_spacings else novelty
    return replace(model, fitted_predictor=replace(model.predictor, rows=rows, members=members, novelty=novelty))


def _extended_weights(model: Model, target: Target) -> Floats:
    """Append the new rows' weights: their class's mean, or for a new class the overall mean or its `class_weight`."""
    weights, size, class_weight = model.rows.weights, target.n_classes or 1, model.predictor.class_weight
    known, new = np.split(target.outcomes[0], [len(weights)])
    totals, sizes = sums_by(known, weights, size), sums_by(known, weights > 0, size)
    for_new_class = np.full(size, totals.sum() / sizes.sum())
    if isinstance(class_weight, Mapping):
        factors = class_weights(class_weight, model.classes, totals)
        for_new_class = factors * np.median(weights[weights > 0] / factors[known[weights > 0]])
    return np.append(weights, np.divide(totals, sizes, out=for_new_class, where=sizes > 0)[new])


def _reweighted(model: Model, target: Target, weights: Floats, copies: Floats) -> Floats:
    """Balance the classes again if the user asked for that, and cap the weights of tiny classes."""
    if isinstance(model.predictor.class_weight, str):
        weights = weights * class_weights("balanced", model.classes, sums_by(target.labels, weights))[target.labels]
    return capped_weights(target.outcomes[0], weights, copies)


def _were_encoded(rows: StoredRows, positions: Ints) -> bool:
    """Whether the target encodings may hold the label of any of these rows."""
    encodings = None if rows.features is None else rows.features.cross_fitted
    return encodings is not None and not np.isnan(encodings[positions, 0]).all()


def _near_copy(model: Model) -> float:
    return NEAR_COPY * float(np.median(model.predictor.novelty.spacings))


def _repeats_among(model: Model, used: Ints) -> Ints:
    """Return the remaining points that are still near-duplicates, now that the points they duplicated may be gone."""
    store = model.predictor.stores[0]
    is_repeat = np.isin(used, store.rows.repeats)
    points = store.points[used[is_repeat]]
    is_still = repeated_rows(points) if len(points) else np.empty(0, bool)
    if len(points) and not is_repeat.all():
        distances = ExactSearch(store.points[used[~is_repeat]], store.distance).nearest(points, 1)[1][:, 0]
        is_still |= distances <= _near_copy(model)
    return np.flatnonzero(is_repeat)[is_still]
