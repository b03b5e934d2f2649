"""What the classifier and the regressor share."""

from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from geomml._core.arrays import Floats, Ints, is_sparse
from geomml._core.parameters import check_choice, check_count, check_flag, checked_generator
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.notices import warn
from geomml._kernels.interface import DISTANCES
from geomml._learners.base.estimator import all_or_nothing, fitting_afresh, forget_stream
from geomml._predictor.drift import drift_notices
from geomml._predictor.estimators.boosted_gmml import BoostedGMML
from geomml._predictor.estimators.inputs import TakesTables
from geomml._predictor.examples import Recipe
from geomml._predictor.fit import fit_model
from geomml._predictor.forgetting import forget
from geomml._predictor.model import Model
from geomml._predictor.targets.base import Target
from geomml._predictor.trends import importances, typical_rows
from geomml._tables.features import Features

if TYPE_CHECKING:
    import polars as pl

    from geomml._predictor.table.explanation_text import Explanations
    from geomml._predictor.table.table_model import TableModel

RULES = ("auto", "vote", "kernel", "adjusted")
TREES = {"auto": None, "local-gmml": False, "boosted-gmml": True}


class MetricPredictor(ClassNamePrefixFeaturesOutMixin, TakesTables):
    """A subclass checks y, in `_extend` and in `_target`, which also gives the weight of each row's class."""

    metric: Any = field(default="auto", kw_only=False)
    rule: str = "auto"
    n_neighbors: int | str = "auto"
    ranks: bool | str = "auto"
    random_state: Any = 0
    _extend: ClassVar[Any]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn the distance and the rule. A whole-number `sample_weight` stands for copies of its row.

        Rows that share a value of `groups`, such as one patient's, are left out together when the rule is judged.
        """
        with fitting_afresh(self):
            examples, keeps_numbers = self._examples(X, y, sample_weight, groups)
            recipe = replace(self._recipe(examples.target), keeps_numbers=keeps_numbers)
            self._model, learner, self.n_neighbors_ = fit_model(examples, recipe)
            is_weighted = examples.sample_weight is not None or examples.class_weight is not None
            if is_weighted and learner is not None and not has_fit_parameter(learner, "sample_weight"):
                warn(f"{type(learner).__name__} takes no weights, so they reach the rule but not the metric.")
            self.metric_, self.rule_ = recipe.distance if learner is None else learner, self._model.rule.name
            if self._model.store.originals is None and not hasattr(learner, "feature_importances_"):
                # The rows may not be had later.
                self.feature_importances_ = self._importances(examples.features[typical_rows(self._model)])
        return self

    @cached_property
    def feature_importances_(self) -> Floats:
        """Each column's share of what moves the predictions. It is worked out when it is first asked for."""
        return self._importances(None)

    def transform(self, X: Any) -> Floats:
        """The rows in the space where the predictor measures distances."""
        return self._fitted.space(self._checked(X, reset=False))

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Floats:
        """Fit, and give the training rows' own points, in which text and large categories are cross-fitted."""
        model = self.fit(X, y, sample_weight, groups=groups)._model
        own = model.store.originals
        return model.space(self._checked(X, reset=False) if own is None else own, cross_fitted=True)

    def kneighbors(self, X: Any = None, n_neighbors: int = 5) -> tuple[Floats, Ints]:
        """Distances to the nearest training rows, and their numbers. With no X, each training row's nearest others."""
        room = len(self._fitted.store) - (X is None)
        if check_count("n_neighbors", n_neighbors) > room:
            raise ValueError(f"n_neighbors={n_neighbors} is more than the {room:,} rows that there are to choose from.")
        queries = None if X is None else self._model.queries(self._checked(X, reset=False))
        found, distances = self._model.nearest(queries, int(n_neighbors))
        return distances, found

    def novelty(self, X: Any) -> Floats:
        """From 0 to 1: the share of training rows that lie nearer to their own neighbours than this row does."""
        model, features = self._fitted, self._checked(X, reset=False)
        return model.novelty_scores(features, model.queries(features))

    def neighbors(self, X: Any, k: int = 5, **filters: Any) -> "pl.DataFrame":
        """Each row's nearest training rows, with `same`, `earlier`, `within` and `show` as in `geomml.fit`'s model."""
        return self._as_table_model().neighbors(_dense(X), k, **filters)

    def explain(self, X: Any, k: int = 5, **filters: Any) -> "Explanations":
        """For each row, an account of its prediction and its k nearest cases, adjusted. `filters` as in `neighbors`."""
        return self._as_table_model().explain(_dense(X), k, **filters)

    def drift(self, X: Any) -> "pl.DataFrame":
        """How far each of X's columns has moved from the training rows, the most harmful first."""
        return self._as_table_model().drift(_dense(X))

    def add(self, X: Any, y: Any, *, replace: bool = False) -> Self:
        """Take in more rows, of known classes or new ones. The metric, the rule's size and its calibration stay.

        The rows are numbered after the old ones. With `replace`, each takes the place of any row with its identifier.
        A call that is refused changes nothing.
        """
        check_is_fitted(self)
        with all_or_nothing(self):
            features, names = self._added_rows(X, keeps_new=self._model.store.keeps_values)
            superseded = self._model.store.row_names.replaced_by(names, replace=replace)
            self._extend(features, y, names)
            self._forget(superseded)
        return self

    def remove(self, ids: Any) -> Self:
        """Forget rows by their identifiers or, where X had none, their numbers from 1, as `neighbors` gives them."""
        self._forget(self._fitted.store.row_names.positions_of(ids))
        return self

    def _forget(self, positions: Ints) -> None:
        if not len(positions):
            return
        self._model, lost, rows = forget(self._model, positions, self._rebalanced)
        forget_stream(self.metric_)
        if len(lost):
            self.classes_: np.ndarray = np.delete(self.classes_, lost)
        if rows is not None and self._schema is not None:
            self._reading = self._schema.without(*rows)

    def _rebalanced(self, target: Target, weights: Floats) -> Floats:
        """All rows' weights, once some have come or gone."""
        return weights

    def _as_table_model(self) -> "TableModel":
        from geomml._predictor.table.saved import as_table_model

        check_is_fitted(self)
        return as_table_model(self)

    @property
    def _n_features_out(self) -> int:
        return self._fitted.store.points.shape[1]

    @property
    def _fitted(self) -> Model:
        if not hasattr(self, "_model"):  # the full check is slow beside predicting one row
            check_is_fitted(self)
        return self._model

    @property
    def _takes_as_given(self) -> bool:
        is_cosine = isinstance(self.metric, str) and self.metric == "cosine"
        return is_cosine or not (_is_auto(self.ranks) or self.ranks)

    def _queries(self, X: Any) -> Floats:
        """The rows that are to be predicted, with a warning if a table's columns have plainly moved."""
        model, features = self._fitted, self._checked(X, reset=False)
        if (schema := self._schema) is not None:
            warn(*drift_notices(model, schema, features))
        return model.queries(features)

    def _importances(self, typical: Features | None) -> Floats:
        model, originals = self._fitted, self._fitted.store.originals
        n_columns = self.n_features_in_ if originals is None else originals.n_columns
        shares: Any = importances(model, self.metric_, n_columns, typical)
        return self._by_column_of_X(shares, originals, model.space)

    def _recipe(self, target: Target) -> Recipe:
        metric, rule = self.metric, check_choice("rule", self.rule, RULES)
        distance = metric if isinstance(metric, str) and metric in DISTANCES else "euclidean"
        if rule == "kernel" and distance == "chebyshev":
            raise ValueError("rule='kernel' has no valid kernel under Chebyshev distance. Use rule='vote'.")
        ranks = (False if distance == "cosine" else None) if _is_auto(self.ranks) else check_flag("ranks", self.ranks)
        k = None if _is_auto(self.n_neighbors) else check_count("n_neighbors", self.n_neighbors)
        recipe = Recipe(checked_generator(self.random_state), distance=distance, ranks=ranks, rule=rule, n_neighbors=k)
        if isinstance(metric, str) and metric in TREES:
            # What asks for a vote, a kernel or unranked columns speaks of the linear metric.
            is_linear = rule in ("vote", "kernel") or k is not None or ranks is False
            trees = (rule == "adjusted" or (False if is_linear else None)) if metric == "auto" else TREES[metric]
            recipe = recipe.with_default_learner(target, trees=trees)
        elif isinstance(metric, BoostedGMML):
            recipe = recipe.with_default_learner(target, metric.n_components, trees=True)
        if rule == "adjusted" and not recipe.trees:
            raise ValueError("rule='adjusted' needs the trees' trend. Use it with metric='boosted-gmml' or 'auto'.")
        if recipe.learner is not None or (isinstance(metric, str) and metric == distance):
            return recipe
        if isinstance(metric, str | type) or not (hasattr(metric, "fit") and hasattr(metric, "transform")):
            raise ValueError(
                f"metric must be one of {', '.join(map(repr, (*TREES, *DISTANCES)))}, or a learner such as "
                f"geomml.GMML(), got {metric!r}."
            )
        return replace(recipe, learner=metric)


def _dense(X: Any) -> Any:
    return X.toarray() if is_sparse(X) else X


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
