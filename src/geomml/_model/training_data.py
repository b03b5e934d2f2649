"""What a fit is given: its settings, its data, and the distinct cases in that data."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from geomml._columns.encoder import Encoder
from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.stats.distinct import distinct_rows, merged_labels
from geomml._files.options import UNLABELLED
from geomml._model.targets.base import Target
from geomml._model.targets.classes import ClassTarget
from geomml._model.targets.small_classes import capped_weights
from geomml._model.targets.values import ValueTarget
from geomml._tables.classes import Classes
from geomml._tables.features import Features
from geomml._tables.row_ids import RowIds
from geomml._tables.schemas import Schema

COMMON = 0.9  # Where one class has this share of the cases, the other classes are rare events.


@dataclass(frozen=True)
class KernelSettings:
    n_components: int | None = None
    seed: int = 0
    n_rounds: int = 15


@dataclass(frozen=True)
class FitSettings:
    method: str  # the name that the user gave, such as "auto"
    rng: np.random.Generator
    learner: Any = None  # an unfitted metric learner, or None for a plain distance
    distance: str = "euclidean"
    ranks: bool | None = None  # None ranks the columns, unless the rows are embeddings or the rule is a plain vote
    rule: str = "auto"  # "auto" lets the validation rows choose. "plain" is an unweighted vote, with no validation.
    n_neighbors: int | None = None  # None lets the validation rows choose the size of the vote
    trees: bool | None = False  # whether the boosted member is used; None lets the validation rows weigh all members
    kernel: KernelSettings = field(default_factory=KernelSettings)
    scoring: str | None = None
    class_weight: Any = None
    metric_only: bool = False  # whether to keep no rows, and nothing that could identify one
    column_weights: Floats | None = None  # for a table with no label: how much each of the user's columns counts
    fold_settings: dict[str, Any] = field(default_factory=dict)  # parameters of the learner that save time in a fold
    prefitted: tuple[Encoder, Any] | None = None  # the encoder and the learner, where a stream has fitted them

    @property
    def is_plain(self) -> bool:
        return self.rule == "plain"

    @property
    def least_rows(self) -> int:
        """The model keeps a category, a word or a day only if this many rows share it."""
        return 5 if self.metric_only else 1


@dataclass(frozen=True)
class TrainingData:
    features: Features
    schema: Schema
    target: Target  # all zeros where there is no label
    classes: Classes
    ids: RowIds
    groups: Ints | None = None  # rows of one group always share a fold
    times: Ints | None = None  # each row's rank in time, if the user named a time that is no feature
    sample_weight: Floats | None = None  # a whole number stands for that many copies of the row
    class_weight: Floats | None = None  # the weight of each row's class
    # `compare` fits several methods on the same data, and they share the column steps that were fitted here.
    cache: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of_table(cls, table: Any, rows: Ints | slice = slice(None)) -> Self:
        """Take some rows of a `Table`.

        If its group or time column is not a feature, new rows do not carry it. All of them are then treated as being of
        a new group, or as later.
        """
        target = ClassTarget(table.codes, len(table.classes)) if table.classes else ValueTarget(table.labels)
        classes = Classes(table.schema.typed_labels(table.classes), table.classes)
        schema, ids = table.schema, table.row_ids[rows]
        groups = None if table.groups is None or schema.group_feature else table.groups[rows]
        times = (
            None if table.times is None or schema.time in (*schema.numeric, *schema.dates, None) else table.times[rows]
        )
        return cls(table.features[rows], schema, target[rows], classes, ids, groups, times)

    @property
    def has_label(self) -> bool:
        return self.schema.task != UNLABELLED

    def with_sorted_classes(self) -> Self:
        """Renumber the classes in sorted order, so that a fit does not depend on how its labels were read."""
        if not len(self.classes):
            return self
        target = replace(self.target, labels=np.argsort(self.classes.order)[self.target.labels])
        return replace(self, target=target, classes=self.classes[self.classes.order])


class Cases:
    """The training data with equal rows merged. A *point* is a distinct row, and a *case* is a point with a label.

    Their order depends only on their values, so a fit is the same for rows in any order, and for weights as for copies.
    """

    def __init__(self, data: TrainingData, *, merge: bool, batches: Ints | None = None) -> None:
        """Equal rows are not merged if they have different numbers in `batches`."""
        features, labels = data.features, data.target.labels
        given = np.ones(len(labels)) if data.sample_weight is None else data.sample_weight
        weights = given if data.class_weight is None else given * data.class_weight
        copies = given if (given == np.rint(given)).all() and given.max() < 2**31 else 1.0 * (given > 0)
        self.has_batches = batches is not None
        self.first_row: Ints = np.arange(len(labels))
        self.point_of_row: Ints = self.first_row
        if merge:
            others = [*features.others_as_numbers(), *([] if batches is None else [batches])]
            numbers = np.column_stack([features.numeric, *others]) if others else features.numeric
            sizes = list(map(len, data.schema.categorical.values()))
            self.first_row, self.point_of_row = distinct_rows(numbers, weights > 0, features.categorical, sizes)
        chosen, self.case_of_row = merged_labels(self.point_of_row, labels, weights)
        self.copies = sums_by(self.case_of_row, copies)[: len(chosen)]
        # Divide out any common factor, so that duplicating the whole table does not change which rows are in a vote.
        self.common_factor = float(np.gcd.reduce(self.copies.astype(np.int64)))
        self.row_copies = copies / self.common_factor
        self.row_weights = capped_weights(data.target.outcomes[0], weights, self.row_copies)
        self.row_weights_in_rows = self.row_weights * (self.row_copies.sum() / self.row_weights.sum())
        self.weights = sums_by(self.case_of_row, self.row_weights)[: len(chosen)]
        self.live_points, self.point_of_case = np.unique(self.point_of_row[chosen], return_inverse=True)
        self.live_rows = self.first_row[self.live_points]  # one row for each point that has weight
        self.rows, self.target = chosen, data.target[chosen]  # `rows` has one row's number for each case.
        self.groups = None if data.groups is None else data.groups[chosen]
        sizes_of_classes = sums_by(codes := self.target.outcomes[0], None)
        self.is_rare_event = (codes != sizes_of_classes.argmax()) & (sizes_of_classes.max() > COMMON * len(codes))
