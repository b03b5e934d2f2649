"""The command's model, as Python sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
import polars as pl

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.notices import warn
from geomml._storage.pickling import PicklesAsRecord
from geomml._tables.features import Features
from geomml._tables.new_rows import NewRows
from geomml._workflow.model.novelty import Strangers
from geomml._workflow.model.outputs import Outputs
from geomml._workflow.model.parts import ModelParts

if TYPE_CHECKING:
    from geomml._tables.table import Table
    from geomml._workflow.model.explanation_text import Explanations


@dataclass(frozen=True, repr=False, eq=False)
class TableModel(PicklesAsRecord, ModelParts):
    """Made by `geomml fit`, `geomml compare --save` and `Comparison.fit_model`. scikit-learn takes it as fitted.

    X is a file's path, a data frame, a dict, a list of dicts or a Series, whose columns are matched by name; or an
    array of the training columns. Any number of threads may ask at once, but not during `add`.

    Attributes
    ----------
    method : str
    classes_ : array
        The classes in order, in the type that they were given in.
    classes : list of str
    estimator : a fitted geomml estimator, or None for a plain distance
        It is only the last step of `transform`, and does not take raw rows. `geomml export` writes all the steps.
    """

    def transform(self, X: Any) -> np.ndarray:
        """The rows in the learned space."""
        return np.concatenate(self._over(X, self.mapped))

    def predict(self, X: Any) -> np.ndarray:
        """Each row's value, or the class that serves the model's score best. Warns of rows unlike all it knows."""
        if self.is_regression:
            return self._answers(X, self.stored.values)
        return self._labels[self._answers(X, lambda queries: self.decided(queries)[0])]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's chance of each of `classes_`. Under a fixed k, these are shares of the vote."""
        if self.is_regression:
            raise ValueError("This model predicts a number, so it has no probabilities. Use predict_interval.")
        return self._answers(X, self.stored.chances)[:, self._order]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """For each row, two bounds that hold the true value for this share of rows."""
        if not self.is_regression:
            raise ValueError("This model predicts classes, so it has no intervals. Use predict_proba.")
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must be between 0 and 1, got {coverage!r}.")
        return self._answers(X, lambda queries: self.stored.intervals(queries, coverage))

    def novelty(self, X: Any) -> np.ndarray:
        """From 0 to 1: the share of training rows that lie nearer to their own neighbours than this row does."""

        def novelty(features: Features) -> Floats:
            queries = self.mapped(features)
            return self.familiar.novelty(queries, self.familiar.unlike(features, queries))

        return np.concatenate(self._over(X, novelty))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy, or R², as in scikit-learn. With no y, the labels are X's own label column."""
        from sklearn.metrics import accuracy_score, r2_score

        table = self._labelled(X, y)
        queries = self.mapped(table.features)
        if self.is_regression:
            return float(r2_score(table.targets, self.stored.values(queries), sample_weight=sample_weight))
        return float(accuracy_score(table.codes, self.decided(queries)[0], sample_weight=sample_weight))

    def neighbors(self, X: Any, k: int = 5) -> pl.DataFrame:
        """The columns that `geomml neighbors` writes: neighbor_1, distance_1, label_1 and so on."""
        from geomml._estimators.checks import check_count

        check_count("k", k)
        outputs = Outputs(self)
        frame = pl.concat(self._over(X, lambda features: outputs.neighbors(features, k)))
        return frame.with_columns(pl.col(pl.Enum).cast(pl.String))

    def explain(self, X: Any, k: int = 5) -> "Explanations":
        """For each row, a dict of its prediction, its k nearest cases, and the columns that make them near or far."""
        from geomml._estimators.checks import check_count
        from geomml._workflow.model.explaining import Explainer
        from geomml._workflow.model.explanation_text import Explanations

        explainer, rows, entries = Explainer(self, check_count("k", k)), NewRows(X, self.schema), Explanations()
        for features, ids in rows:
            entries += explainer(features, range(len(entries) + 1, len(entries) + len(ids) + 1), ids.to_list())
        for notice in rows.notices():
            warn(notice)
        return entries

    def add(self, X: Any, y: Any = None) -> Self:
        """Take in more rows, of known classes or new ones, under the same metric. A call that fails changes nothing.

        With no y, the labels are X's own label column.
        """
        from geomml._workflow.model.adding import with_rows

        # One assignment swaps every part, and drops all that was cached from the old ones.
        object.__setattr__(self, "__dict__", vars(with_rows(self, self._labelled(X, y))))
        return self

    def describe(self) -> dict[str, Any]:
        """What `geomml inspect MODEL --json` prints under "model"."""
        schema, estimator = self.schema, self.estimator
        shares = np.empty(0) if estimator is None else self.encoder.by_feature(estimator.feature_importances_)
        return {
            "method": self.method,
            "label": schema.label,
            "task": schema.task,
            "classes": list(self.classes),
            "numeric": list(schema.numeric),
            "categorical": list(schema.categorical),
            "identifier": schema.identifier,
            "outputs": self.embedding(np.zeros((1, schema.width))).shape[1],
            "k": self.k,
            "rule": self.rule,
            "scoring": self.scoring,
            "training_rows": self.training_rows,
            "stored_rows": 0 if self.predictor is None else len(self.row_ids),
            "importances": dict(zip(schema.feature_names, map(float, shares), strict=False)),
        }

    @property
    def classes_(self) -> np.ndarray:
        if self.is_regression:
            raise AttributeError("This model predicts a number, so it has no classes_.")
        return self._labels[self._order]

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        """Refuses. scikit-learn's tools for fitted models ask only that the method exists."""
        raise TypeError(
            "This model is fitted for good. Use `add` for more rows, geomml.compare(X, y).fit_model() for a new "
            "model, or make_pipeline(geomml.TableEncoder(), geomml.MetricClassifier()) for one that refits."
        )

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        return Tags(
            estimator_type="regressor" if self.is_regression else "classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=None if self.is_regression else ClassifierTags(),
            regressor_tags=RegressorTags() if self.is_regression else None,
            input_tags=InputTags(allow_nan=True, string=True, categorical=True, dict=True),
        )

    def __repr__(self) -> str:
        task = "regression" if self.is_regression else f"{len(self.classes):,} classes"
        return f"<TableModel {self.method}: {len(self.schema.feature_names):,} columns, {task}>"

    def _over(self, X: Any, apply: Callable[[Features], Any]) -> list[Any]:
        rows = NewRows(X, self.schema)
        results = [apply(features) for features in rows.features()]
        for notice in rows.notices():
            warn(notice)
        return results

    def _labelled(self, X: Any, y: Any) -> "Table":
        from geomml._tables.new_labelled import read_new_labelled

        table = read_new_labelled(X, y, self.schema, self.classes)
        for notice in table.notices:
            warn(notice)
        return table

    def _answers(self, X: Any, answer: Callable[[Floats], np.ndarray]) -> np.ndarray:
        strangers, familiar = Strangers(), self.familiar

        def watched(features: Features) -> np.ndarray:
            queries = self.mapped(features)
            strangers.note(familiar.unlike(features, queries))
            return answer(queries)

        answers = np.concatenate(self._over(X, watched))
        for notice in strangers.notices():
            warn(notice)
        return answers

    @cached_property
    def _labels(self) -> np.ndarray:
        return self.schema.typed_labels(self.classes)

    @cached_property
    def _order(self) -> Ints:
        """scikit-learn's scores take the columns of `predict_proba` to be those of sorted labels."""
        return np.argsort(self._labels, kind="stable")
