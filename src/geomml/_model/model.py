"""The fitted model, as immutable plain data. It needs neither scikit-learn nor a data frame library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from geomml._columns.encoder import Encoder
from geomml._core.arrays import Floats
from geomml._core.matrices.linear_map import LinearMap
from geomml._core.parameters import check_number
from geomml._core.runtime.caching import cached_property
from geomml._files.options import UNLABELLED, option
from geomml._model.member import Member
from geomml._model.novelty import Novelty
from geomml._model.outliers import Outliers
from geomml._model.rows import StoredRows
from geomml._model.situations import Situations
from geomml._model.space import Space
from geomml._model.store import Store
from geomml._model.validation.calibration import Calibration
from geomml._tables.classes import Classes
from geomml._tables.schemas import Schema
from geomml._tables.sparse_columns import SparseColumns


@dataclass(frozen=True)
class Predictor:
    """The parts of a model that hold its rows, or need them."""

    rows: StoredRows
    members: list[Member]
    calibration: Calibration  # applied to the weighted mean of the members' scores
    novelty: Novelty
    class_weight: Any = None  # as the user gave it, for rows that are added or removed later
    situations: Situations | None = None  # None if the table has neither a time nor groups
    # If set, a query that equals n stored rows gets their mean outcome with the weight n / (n + prior_rows).
    prior_rows: float | None = None

    @cached_property
    def stores(self) -> list[Store]:
        """One store for each member. Neighbours, intervals and novelty use the first."""
        return [Store(self.rows, member.points, member.space.searched_distance) for member in self.members]


@dataclass(frozen=True)
class Model:
    """A fitted model of a table. `n_neighbors` is the size of the first member's vote, or its number of cases."""

    method: str
    schema: Schema
    columns: Space  # maps rows to the matrix that the members start from; without a predictor, to the final points
    classes: Classes = field(default_factory=Classes.of)
    fitted_predictor: Predictor | None = None  # None if the model holds only its metric
    scoring: str = "accuracy"
    n_neighbors: int = 0
    training_rows: int = 0  # A model that was fitted on a stream stores only a sample of these rows.
    importances: Floats | None = None  # feature importances, kept only if stored rows cannot supply them
    sparse_columns: SparseColumns | None = None  # how a wide sparse matrix is read
    prefers_alike: bool = False  # whether the cases that are shown also favour plain likeness

    @property
    def predictor(self) -> Predictor:
        if self.fitted_predictor is None:
            raise ValueError(
                "This model holds a metric but no rows to find neighbours among. "
                f"Use transform, or fit a predictor without {option('metric_only', True)}."
            )
        return self.fitted_predictor

    @property
    def rows(self) -> StoredRows:
        return self.predictor.rows

    @property
    def members(self) -> list[Member]:
        return [] if self.fitted_predictor is None else self.fitted_predictor.members

    @cached_property
    def space(self) -> Space:
        """The whole map from a table's rows to the points that `transform` gives, which are the first member's."""
        return self.columns.followed_by(self.members[0].space) if self.members else self.columns

    @property
    def n_outputs(self) -> int:
        if self.members:
            return int(self.members[0].points.shape[1])
        if self.sparse_columns is None:
            return int(self.space(self.schema.blank_row()).shape[1])
        maps = [stage for stage in self.space.stages if isinstance(stage, LinearMap)]
        return maps[-1].n_outputs if maps else len(cast(Encoder, self.space.encoder).owners)

    @property
    def has_label(self) -> bool:
        return self.schema.task != UNLABELLED

    @property
    def metric_name(self) -> str:
        """The name of the first member's metric, for a model that has no fitted learner to show."""
        return self.members[0].name if self.space.shares is not None and self.members else self.space.distance

    @property
    def rule_name(self) -> str | None:
        if not (self.members and self.has_label):
            return None
        return "blend" if len(self.members) > 1 else self.members[0].rule.name

    @cached_property
    def outliers(self) -> Outliers:
        return Outliers(self.predictor.stores[0], self.space)

    @cached_property
    def cache(self) -> dict[Any, Any]:
        """Results that explanations and drift warnings have computed from the stored rows. They are not saved."""
        return {}


def class_weights(class_weight: Any, classes: Classes, totals: Floats) -> Floats:
    """Return each class's weight under "balanced" or a dict, given the total weight of each class's rows."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None, got {class_weight!r}.")
    return np.array(
        [check_number("Each class_weight", class_weight.get(label, 1)) for label in classes.labels.tolist()]
    )
