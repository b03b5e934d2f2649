"""Prepare the training data for every member: merge equal rows, assign the folds, and encode the columns."""

from copy import copy
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from geomml._columns.categories import Categories
from geomml._columns.encoder import STEPS, STEPS_WITHOUT_LABELS, Encoder, Fitters, fit_encoder
from geomml._columns.numbers import fit_unscaled_numbers
from geomml._columns.ranks import RankMap
from geomml._columns.step import TrainingRows
from geomml._columns.target_encoding import Effects
from geomml._core.arrays import Floats, Ints, squared_norms, sums_by
from geomml._core.runtime.notices import warn
from geomml._model.space import Space
from geomml._model.targets.base import Target
from geomml._model.training_data import Cases, FitSettings, TrainingData
from geomml._model.validation.folds import Folds
from geomml._model.validation.shuffled_folds import merged_cases
from geomml._model.validation.splits import Split, Splits
from geomml._tables.features import Features

FLOAT64_CELLS = 1 << 23  # A matrix of more numbers than this is held in float32.
LEAST_VARIANCE = 0.25  # This floor keeps a nearly constant column from being scaled up until its rare values dominate.


class Training:
    """The training data, encoded and split into folds.

    `columns` maps a table's rows to the matrix that members learn from. `rows` is that matrix for the live points,
    which are the distinct rows with positive weight.
    """

    def __init__(
        self, data: TrainingData, settings: FitSettings, *, scales_all: bool = False, splits: bool = False
    ) -> None:
        """With `scales_all`, the encoder standardises the numbers even where the rank map makes that unnecessary.

        With `splits`, there are also folds for later rows and new groups. `split_rows` has their held-out rows.
        """
        has_weight = np.ones(len(data.features), bool) if data.sample_weight is None else data.sample_weight > 0
        self.data, self.settings = (data := replace(data, target=data.target.clipped(has_weight))), settings
        self.cases = Cases(data, merge=False) if settings.is_plain else merged_cases(data)
        self.folds = None if settings.is_plain else Folds(self.cases, data.features, settings.rng)
        self.splits = Splits.of(data, self.cases) if splits else Splits()
        self.has_embeddings = settings.ranks is None and are_embeddings(data.features)
        self.is_ranked = settings.ranks or (settings.ranks is None and not (self.has_embeddings or settings.is_plain))
        self.encoder, rows = self._encoded(STEPS if scales_all else self._steps())
        ends = np.cumsum([len(data.features), *(len(each.out) for each in self.splits.folds)])
        rows, *held_out = np.split(rows, ends[:-1])
        n_learned, self._without_labels = self.encoder.n_learned, dict[bytes, Training]()
        self._cross_fitted = rows[:, -n_learned:].copy() if n_learned else None
        self.dtype: type = np.float32 if rows.size > FLOAT64_CELLS else np.float64
        ranks = None if data.has_label else self._weighted_ranks(rows)
        rows = rows if settings.is_plain and len(rows) == len(self.cases.live_rows) else rows[self.cases.live_rows]
        if ranks is None and self.is_ranked:
            ranks = RankMap.of(rows, self.encoder.n_ranked)
        if ranks is None and self.dtype is np.float32 and (settings.is_plain or not _suit_float32(rows)):
            self.dtype = np.float64
        self.columns = Space(self.encoder, [ranks] if ranks else [], "euclidean")
        self.rows = ranks.apply(rows, self.dtype) if ranks else rows
        self.split_rows = [self._as_new(*pair, ranks) for pair in zip(self.splits.folds, held_out, strict=True)]
        if isinstance(wanted := getattr(settings.learner, "n_components", None), int) and wanted > (
            width := rows.shape[1]
        ):
            data.schema.check_outputs(wanted)
            warn(f"The encoded table has only {width} columns, so the metric has as many outputs, not {wanted}.")
            self.settings = replace(settings, learner=clone(settings.learner).set_params(n_components=width))

    def stored_features(self, tree_folds: Ints | None) -> Features:
        """Return the training rows with their out-of-fold target encodings and, if there are trees, their folds."""
        by_point = np.full(len(self.cases.first_row), -1, np.int8)
        by_point[self.cases.live_points] = -1 if tree_folds is None else tree_folds
        folds = None if tree_folds is None else by_point[self.cases.point_of_row]
        return replace(self.data.features, cross_fitted=self._cross_fitted, folds=folds)

    def held_out(self, for_weighing: bool = False) -> list[Floats]:
        """Return the validation folds, as `Folds.take` does. A plain vote has none."""
        return [] if self.folds is None else self.folds.take(for_weighing)

    def without_labels_of(self, out: Floats) -> "Training":
        """Return a copy whose target encodings know nothing of the cases that a fold holds out.

        Ordinarily a held-out row's label is part of its neighbours' encodings. A kernel can read it back from those,
        and then scores better on the fold than it will on new rows.
        """
        has_effects = any(isinstance(step, Effects) for step in self.encoder.steps)
        if self.folds is None or self.settings.prefitted or not has_effects:
            return self
        if (key := out.tobytes()) not in self._without_labels:
            cases, target, nested = self.cases, self.cases.target, copy(self)
            nested._without_labels = {}
            first = np.unique(cases.point_of_case, return_index=True)[1]
            folds = self.folds.fold_of_row[cases.rows[first]][cases.point_of_case]
            weights = cases.weights * (1 - out) * (cases.row_weights_in_rows.sum() / cases.weights.sum())
            given = self.data.features[cases.rows], self.data.schema, weights, target.labels, target.n_classes, folds
            by_case = self.encoder.with_refitted_effects(TrainingRows(*given), self.rows[cases.point_of_case])
            nested.rows = by_case[first]
            self._without_labels[key] = nested
        return self._without_labels[key]

    def learner_input(self, kept: Floats | None = None) -> tuple[Floats, Target, Floats, Ints | None]:
        """Return the rows, target, weights and groups for a learner, given the share of each case that it may see."""
        cases, kept = self.cases, np.ones(len(self.cases.weights)) if kept is None else kept
        (used,) = kept.nonzero()
        rows = self.rows if len(used) == len(self.rows) == len(kept) else self.rows[cases.point_of_case[used]]
        return (
            rows,
            cases.target[used],
            (cases.weights * kept)[used],
            None if cases.groups is None else cases.groups[used],
        )

    def points(self, space: Space, tree_folds: Ints | None = None) -> Floats:
        """Map `rows` into a member's space."""
        return space(Features.of_numbers(self.rows, tree_folds), self.dtype)

    def _as_new(self, split: Split, rows: Floats, ranks: RankMap | None) -> Floats:
        """Finish encoding a split's held-out rows, as a model that was fitted on its kept cases would encode them."""
        rows, owners = ranks.apply(rows) if ranks else rows.astype(float), self.encoder.owners
        kept = self.rows[self.cases.point_of_case[split.kept]]
        # The indicators of an unseen category take their means, and a later date counts as the last one.
        is_indicator = np.concatenate(
            [np.full(len(step.owners), isinstance(step, Categories)) for step in self.encoder.steps]
        )
        for bit, position in enumerate(self.splits.groups):
            columns = is_indicator & (owners == position)
            rows[np.ix_(split.new_groups >> bit & 1 > 0, columns)] = kept[:, columns].mean(axis=0)
        is_date = np.isin(self.data.schema.feature_names, [*self.data.schema.dates])[owners]
        rows[:, is_date] = np.clip(rows[:, is_date], kept[:, is_date].min(axis=0), kept[:, is_date].max(axis=0))
        return rows

    def _steps(self) -> Fitters:
        """Choose the column steps. An all-numeric table skips standardising if it will be ranked, or used as given."""
        settings, schema = self.settings, self.data.schema
        steps = STEPS if self.data.has_label else STEPS_WITHOUT_LABELS
        if self.has_embeddings:
            is_unscaled = not (settings.is_plain and self.data.has_label)
        elif settings.ranks is False:
            is_unscaled = not settings.trees  # Trees use float32, which is too coarse for some unscaled columns.
        else:
            is_unscaled = self.is_ranked and not settings.metric_only  # `pooled_ranks` needs standard scores.
        is_numbers = schema.feature_names == schema.numeric and not (schema.units or schema.places)
        return [fit_unscaled_numbers, *steps[1:]] if is_numbers and is_unscaled else steps

    def _encoded(self, steps: Fitters) -> tuple[Encoder, Floats]:
        data, cases, least_rows = self.data, self.cases, self.settings.least_rows
        if self.settings.prefitted:
            return self.settings.prefitted[0], self.settings.prefitted[0](data.features)
        splits = tuple(
            (cases.rows[each.out], np.append(each.kept, False)[cases.case_of_row]) for each in self.splits.folds
        )
        rows = TrainingRows(data.features, data.schema, cases.row_weights_in_rows, least_rows=least_rows, splits=splits)
        if not (data.schema.has_effects and data.has_label):
            return fit_encoder(rows, steps)
        # A plain vote has no validation folds, but target encoding needs folds all the same.
        cases = cases if self.folds else merged_cases(data)
        fold_of_row = (self.folds or Folds(cases, data.features, np.random.default_rng(0))).fold_of_row
        # Equal rows become one point, so they must share a fold, or their labels would leak into its encoding.
        fold_of_point = np.full(len(cases.first_row), -1)
        np.maximum.at(fold_of_point, cases.point_of_row, fold_of_row)
        folds, target = fold_of_point[cases.point_of_row], data.target
        if (key := (folds.tobytes(), tuple(steps), least_rows, len(splits))) not in data.cache:
            rows = replace(rows, labels=target.labels, n_classes=target.n_classes, folds=folds)
            data.cache[key] = fit_encoder(rows, steps)
        return data.cache[key]

    def _weighted_ranks(self, rows: Floats) -> RankMap:
        """Fit the rank map for unlabelled data, scaled so that each original column's variance equals its weight."""
        positions, weights = self.data.schema.given_positions, self.settings.column_weights
        is_as_given, copies = self.has_embeddings or self.settings.ranks is False, self.cases.row_copies
        if (copies != 1).any():
            # A weight stands for copies of its row. Very large weights are scaled down, to bound the memory.
            rows = np.repeat(rows, np.ceil(copies * min(1, max(len(rows), 10_000) / copies.sum())).astype(int), axis=0)
        ranks, columns = RankMap.of(rows, 0 if is_as_given else self.encoder.n_ranked), positions[self.encoder.owners]
        variances = sums_by(columns, ranks.apply(rows[:: len(rows) // 5000 or 1]).var(axis=0), positions.max() + 1)
        variances = np.ones(len(variances)) if self.settings.ranks is False else np.maximum(variances, LEAST_VARIANCE)
        factors = np.sqrt((1 if weights is None else weights) / variances)[columns]
        return replace(ranks, values=[values * factor for values, factor in zip(ranks.values, factors, strict=True)])


def _suit_float32(rows: Floats) -> bool:
    """Whether float32 would keep four digits of each column's spread, and could hold the squares."""
    low, middle, high = np.quantile(rows[:: len(rows) // 200 or 1].astype(np.float64), [0.1, 0.5, 0.9], axis=0)
    spreads, size = np.where(high > low, high - low, (high - low).max()), max(rows.max(), -rows.min())
    return bool((np.abs(middle) <= 1000 * spreads).all() and 1e-12 < size < 1e12)


def are_embeddings(features: Features) -> bool:
    """Whether the rows are unit-norm vectors of at least 32 numbers, whose columns share one scale already."""
    numeric = features.numeric
    if numeric.shape[1] < 32 or features.n_columns > numeric.shape[1]:
        return False
    is_unit = np.abs(squared_norms(numeric[:: len(numeric) // 200 or 1]) - 1).max() < 0.02
    return bool(is_unit and not np.isnan(numeric.min()))
