"""What a fit is given: the recipe, the examples, and the distinct cases among them."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from geomml._columns.encoder import STEPS, STEPS_WITHOUT_LABELS, Encoder, Fitters
from geomml._columns.numbers import fit_unscaled_numbers
from geomml._core.arrays import Floats, Ints, equal_bins, sums_by
from geomml._core.stats.distinct import distinct_rows, merged_labels
from geomml._learners.estimators.local_gmml import LocalGMML
from geomml._predictor.targets.base import Target
from geomml._predictor.targets.classes import ClassTarget
from geomml._predictor.targets.small_classes import capped_weights
from geomml._predictor.targets.values import ValueTarget
from geomml._tables.features import Features
from geomml._tables.row_names import RowNames

if TYPE_CHECKING:
    from geomml._tables.schemas import Schema
    from geomml._tables.table import Table

TIME_STRETCHES = 12
COMMON = 0.9  # where one class has this share of the cases, the others are rare events


@dataclass(frozen=True)
class Recipe:
    rng: np.random.Generator
    learner: Any = None  # unfitted, or None for a plain distance
    distance: str = "euclidean"
    ranks: bool | None = False  # None ranks the columns unless the rows are embeddings
    rule: str = "auto"  # a rule's name settles the choice. "plain" is a plain vote, with nothing left out.
    n_neighbors: int | None = None  # None leaves the size of the vote to the left-out rows
    fold_settings: dict[str, Any] = field(default_factory=dict)  # parameters of the learner that save time in a fold
    fitted: tuple[Encoder, Any] | None = None  # the encoder and the learner, where a stream has fitted them already
    keeps_numbers: bool = False  # numeric columns are not standardised
    trees: bool | None = False  # whether the metric is the boosted one; None leaves that to the left-out rows
    least_rows: int = 1  # that must share a word or a day for the model to keep it
    column_weights: Floats | None = None  # for a table with no label: how much each of the user's columns counts

    @property
    def steps(self) -> Fitters:
        if not self.has_label:
            return STEPS_WITHOUT_LABELS
        return [fit_unscaled_numbers, *STEPS[1:]] if self.keeps_numbers else STEPS

    @property
    def has_label(self) -> bool:
        return self.column_weights is None

    @property
    def is_plain(self) -> bool:
        return self.rule == "plain"

    @classmethod
    def without_label(cls, column_weights: Floats) -> Self:
        return cls(np.random.default_rng(0), ranks=None, rule="plain", n_neighbors=1, column_weights=column_weights)

    def with_default_learner(self, target: Target, n_components: int | None = None, trees: bool | None = False) -> Self:
        settings = {"standardize": False, "n_components": n_components, "random_state": int(self.rng.integers(2**31))}
        learner = LocalGMML().set_params(**settings, **target.default_learner_settings)
        return replace(self, learner=learner, fold_settings={"n_rounds": learner.n_rounds - 1}, trees=trees)


@dataclass(frozen=True)
class Examples:
    features: Features
    target: Target
    schema: "Schema | None" = None  # None for an array, which needs no column steps
    names: RowNames | None = None
    groups: Ints | None = None  # rows of one group are left out together
    sample_weight: Floats | None = None  # whole numbers stand for copies of a row
    class_weight: Floats | None = None  # of each row's class
    times: Ints | None = None  # each row's rank in time, where new rows will be later still
    keeps_rows: bool = True  # False where they are only numbers, and can be worked back from their points
    # Fitted columns, by the folds that they were fitted on, since `compare` gives every method the same examples.
    encodings: dict[Any, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of_table(cls, table: "Table", rows: Ints | slice = slice(None)) -> Self:
        """Where the table has times and no groups, each stretch of time is a group."""
        target = ClassTarget(table.codes, len(table.classes)) if table.classes else ValueTarget(table.labels)
        groups = None if table.groups is None else table.groups[rows]
        times = None if table.times is None else table.times[rows]
        if groups is None and times is not None:
            groups = equal_bins(times, TIME_STRETCHES)
        return cls(table.features[rows], target[rows], table.schema, table.names[rows], groups, times=times)

    def with_target(self, target: Target) -> Self:
        """The same rows, which go on sharing their fitted columns."""
        examples = replace(self, target=target)
        object.__setattr__(examples, "encodings", self.encodings)
        return examples


class Cases:
    """The examples with equal rows merged. A *point* is a distinct row, and a *case* a point with one of its labels.

    They stand in an order of their own, so a fit is the same for rows in any order, and for weights as for copies.
    """

    def __init__(self, examples: Examples, *, merge: bool, batches: Ints | None = None) -> None:
        """Equal rows with different numbers in `batches` stay apart."""
        features, schema, labels = examples.features, examples.schema, examples.target.labels
        given = np.ones(len(labels)) if examples.sample_weight is None else examples.sample_weight
        weights = given if examples.class_weight is None else given * examples.class_weight
        copies = given if (given == np.rint(given)).all() and given.max() < 2**31 else 1.0 * (given > 0)
        sizes = list(map(len, schema.categorical.values())) if schema else []
        each_row: tuple[Ints, Ints] = np.arange(len(labels)), np.arange(len(labels))
        others = [*features.others_as_numbers(), *([] if batches is None else [batches])] if merge else []
        numbers = np.column_stack([features.numeric, *others]) if others else features.numeric
        self.first_row, self.point_of_row = (
            distinct_rows(numbers, weights > 0, features.categorical, sizes) if merge else each_row
        )
        chosen, self.case_of_row = merged_labels(self.point_of_row, labels, weights)
        self.copies = sums_by(self.case_of_row, copies)[: len(chosen)]
        # Were every row there twice, a vote would still be among as many different rows.
        self.common_factor = float(np.gcd.reduce(self.copies.astype(np.int64)))
        self.row_copies = copies / self.common_factor
        self.row_weights = capped_weights(examples.target.outcomes[0], weights, self.row_copies)
        self.row_weights_in_rows = self.row_weights * (self.row_copies.sum() / self.row_weights.sum())
        self.weights = sums_by(self.case_of_row, self.row_weights)[: len(chosen)]
        live, self.point_of_case = np.unique(self.point_of_row[chosen], return_inverse=True)
        self.live_rows = self.first_row[live]  # one for each point that has weight
        self.target, self.groups = examples.target[chosen], None if examples.groups is None else examples.groups[chosen]
        self.times = None if examples.times is None else examples.times[chosen]
        sizes_of_classes = sums_by(codes := self.target.outcomes[0], None)
        self.is_rare_event = (codes != sizes_of_classes.argmax()) & (sizes_of_classes.max() > COMMON * len(codes))
