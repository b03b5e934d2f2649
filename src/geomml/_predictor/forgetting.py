"""Take rows out of a model, with every value, category and word that only they had."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geomml._core.arrays import Ints
from geomml._core.runtime.notices import warn
from geomml._core.runtime.threads import blas_for
from geomml._core.stats.distinct import repeated_rows
from geomml._neighbors.exact import ExactSearch
from geomml._predictor.model import NEAR_COPY, Model, Reweigh, as_they_are
from geomml._predictor.novelty import spacings_of
from geomml._predictor.recovery import rows_as_read
from geomml._predictor.rules.vote import PlainVote
from geomml._predictor.store import Store
from geomml._predictor.targets.small_classes import capped_weights
from geomml._tables.features import Features


class Forgotten(NamedTuple):
    model: Model
    lost_classes: Ints  # the codes, as they were, of those that have no row left
    rows: tuple[Features, Features] | None  # those that are gone and those that are left, if they are known


def forget(model: Model, positions: Ints, reweigh: Reweigh = as_they_are) -> Forgotten:
    """The metric, the rule's settings and its calibration stay."""
    old, left = model.store, np.delete(np.arange(len(model.store)), positions)
    least = max(model.rule.size if isinstance(model.rule, PlainVote) else 0, 2)
    if len(np.unique(old.point_of_row[left][old.weights[left] > 0])) < least:
        raise ValueError(f"That would leave the model fewer than {least} different rows. Delete it, or fit a new one.")
    target, lost = old.target.without(positions, old.weights > 0)
    used, point_of_row = np.unique(old.point_of_row[left], return_inverse=True)
    weights = capped_weights(target.outcomes[0], reweigh(target, old.weights[left]), old.copies[left])
    gone, remaining = rows_as_read(model, positions), rows_as_read(model, left)
    store = Store(
        old.points[used],
        point_of_row,
        target,
        weights,
        old.copies[left],
        old.distance,
        old.row_names[left],
        None if old.originals is None else remaining,
        _repeats_among(model, used),
    )
    space, rows = model.space, None if gone is None or remaining is None else (gone, remaining)
    novelty = replace(model.novelty, spacings=np.sort(spacings_of(store, None)), ranges=None, most_gaps=0)
    if rows is None:
        warn(
            "The rows are gone. But this model did not hold their own values, so it cannot tell which of its "
            "categories and ranks were only theirs. Fit again without them to remove those."
        )
    else:
        space = space.without(*rows)
        novelty = novelty if model.novelty.ranges is None else novelty.with_ranges_of(rows[1].numeric)
    # The threads that a fit would use, since a float32 solve rounds differently on others.
    with blas_for(min(store.points.shape)):
        rule = model.rule.without_classes(lost, old.target).refitted(store)
    return Forgotten(Model(space, store, rule, model.calibration, novelty), lost, rows)


def _repeats_among(model: Model, used: Ints) -> Ints:
    """A point is no longer a repeat once the point that it repeated is gone."""
    store = model.store
    is_repeat = np.isin(used, store.repeats)
    points = store.points[used[is_repeat]]
    is_still = repeated_rows(points) if len(points) else np.empty(0, bool)
    if len(points) and not is_repeat.all():
        distances = ExactSearch(store.points[used[~is_repeat]], store.distance).nearest(points, 1)[1][:, 0]
        is_still |= distances <= NEAR_COPY * np.median(model.novelty.spacings)
    return np.flatnonzero(is_repeat)[is_still]
