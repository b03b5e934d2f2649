"""The command's model, as Python sees it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
import polars as pl

from geomml._core.arrays import Floats, Ints
from geomml._core.parameters import check_count
from geomml._core.runtime.forking import needs_polars
from geomml._core.runtime.notices import warn
from geomml._predictor.model import Model
from geomml._predictor.space import Space
from geomml._predictor.table.explaining import Explainer
from geomml._predictor.table.explanation_text import Explanations
from geomml._predictor.table.outputs import UnlikeRows, neighbor_frame
from geomml._predictor.targets.scoring import REGRESSION_SCORES, TILTS
from geomml._storage.pickling import PicklesAsRecord
from geomml._storage.records import FromNewerRelease
from geomml._tables.columns.schema import Schema
from geomml._tables.features import Features
from geomml._tables.new_rows import NewRows, read_new_labelled
from geomml._tables.options import REGRESSION
from geomml._tables.table import Table


@dataclass(frozen=True, repr=False, eq=False)
class TableModel(PicklesAsRecord):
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
        For boosted-gmml it is the linear learner that was tried beside the trees.
    """

    method: str
    classes: list[str]
    estimator: Any
    schema: Schema
    fitted: Model | Space  # the map alone, where no rows are held
    k: int
    scoring: str
    training_rows: int

    def __post_init__(self) -> None:
        if self.scoring not in (*TILTS, *REGRESSION_SCORES):
            raise FromNewerRelease(self.scoring)

    def transform(self, X: Any) -> np.ndarray:
        """The rows in the learned space."""
        return np.concatenate(self._over(X, self.space))

    def predict(self, X: Any) -> np.ndarray:
        """Each row's value, or the class that serves the model's score best. Warns of rows unlike all it knows."""
        predictions = self._answers(X, lambda queries: self.model.answers(queries, self.scoring).predictions)
        return self._labels[predictions] if self.classes else predictions

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`. Under a fixed k, these are shares of the vote."""
        if self.is_regression:
            raise ValueError("This model predicts a number, so it has no probabilities. Use predict_interval.")
        return self._answers(X, self.model.chances)[:, self._order]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """For each row, two bounds that hold the true value for this share of rows."""
        if not self.is_regression:
            raise ValueError("This model predicts classes, so it has no intervals. Use predict_proba.")
        return self._answers(X, lambda queries: self.model.intervals(queries, coverage))

    def novelty(self, X: Any) -> np.ndarray:
        """From 0 to 1: the share of training rows that lie nearer to their own neighbours than this row does."""
        return np.concatenate(self._over(X, lambda rows: self.model.novelty_scores(rows, self.model.queries(rows))))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy, or R², as in scikit-learn. With no y, the labels are X's own label column."""
        from sklearn.metrics import accuracy_score, r2_score

        table, measure = self._labelled(X, y), r2_score if self.is_regression else accuracy_score
        predictions = self.model.answers(self.model.queries(table.features), self.scoring).predictions
        return float(measure(table.labels, predictions, sample_weight=sample_weight))

    def neighbors(self, X: Any, k: int = 5) -> pl.DataFrame:
        """The columns that `geomml neighbors` writes: neighbor_1, distance_1, label_1 and so on."""
        parts = self._over(X, lambda rows: self.model.nearest(self.model.queries(rows), check_count("k", k)))
        found, distances = map(np.concatenate, zip(*parts, strict=True))
        return neighbor_frame(found, distances, self.row_ids, self.model.store.target.labels, pl.Series(self.classes))

    def explain(self, X: Any, k: int = 5) -> Explanations:
        """For each row, a dict of its prediction, its k nearest cases, and the columns that make them near or far."""
        entries = Explainer(self, check_count("k", k)).of_rows(rows := NewRows(X, self.schema), np.ones_like)[0]
        warn(*rows.notices())
        return entries

    def add(self, X: Any, y: Any = None) -> Self:
        """Take in more rows, of known classes or new ones, under the same metric. A call that fails changes nothing.

        With no y, the labels are X's own label column.
        """
        # One assignment swaps every part, and drops all that was cached from the old ones.
        object.__setattr__(self, "__dict__", vars(self.with_rows(self._labelled(X, y))))
        return self

    def with_rows(self, table: Table) -> Self:
        """A copy with the rows of a table from `read_new_labelled`, in which the known classes keep their codes."""
        ids = _joined_ids(self.row_ids, table.ids, self.training_rows)
        model = self.model.added(table.features, table.labels, ids=ids)
        schema, n_rows = replace(self.schema, label_type=table.schema.label_type), self.training_rows + len(table.ids)
        return replace(
            self,
            classes=table.classes,
            schema=schema.with_last_time(table.features),
            fitted=model,
            training_rows=n_rows,
        )

    def describe(self) -> dict[str, Any]:
        """What `geomml inspect MODEL --json` prints under "model"."""
        schema, shares = self.schema, self.space.importances(self.estimator, len(self.schema.feature_names))
        model = self.fitted if isinstance(self.fitted, Model) else None
        return {
            "method": self.method,
            "label": schema.label,
            "task": schema.task,
            "classes": list(self.classes),
            "numeric": list(schema.numeric),
            "categorical": list(schema.categorical),
            "dates": list(schema.dates),
            "text": list(schema.text),
            "identifier": schema.identifier,
            "outputs": self.space(schema.blank_row()).shape[1],
            "k": self.k,
            "rule": model and model.rule.name,
            "scoring": self.scoring,
            "training_rows": self.training_rows,
            "stored_rows": len(model.store) if model else 0,
            "importances": {} if shares is None else dict(zip(schema.feature_names, shares.tolist(), strict=True)),
        }

    @property
    def space(self) -> Space:
        return self.fitted.space if isinstance(self.fitted, Model) else self.fitted

    @property
    def model(self) -> Model:
        if not isinstance(self.fitted, Model):
            raise ValueError(
                "This model holds a metric but no rows to find neighbours among. "
                "Use transform, or make the model with `geomml fit` and without --metric-only."
            )
        return self.fitted

    @property
    def distance(self) -> str:
        return self.space.searched_distance

    @property
    def is_regression(self) -> bool:
        return self.schema.task == REGRESSION

    @cached_property
    def row_ids(self) -> pl.Series:
        store = self.model.store
        return pl.Series("row", np.arange(len(store)) + 1) if store.ids is None else store.ids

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
        warn(*rows.notices())
        return results

    def _labelled(self, X: Any, y: Any) -> Table:
        table = read_new_labelled(X, y, self.schema, self.classes)
        warn(*table.notices)
        return table

    def _answers(self, X: Any, answer: Callable[[Floats], np.ndarray]) -> np.ndarray:
        """Apply `answer` to X's rows in the learned space, and warn of those unlike all training rows."""
        unlike_rows, model = UnlikeRows(), self.model

        def watched(features: Features) -> np.ndarray:
            queries = model.queries(features)
            unlike_rows.note(model.unlike(features, queries))
            return answer(queries)

        answers = np.concatenate(self._over(X, watched))
        warn(*unlike_rows.notices())
        return answers

    @cached_property
    def _labels(self) -> np.ndarray:
        return self.schema.typed_labels(self.classes)

    @cached_property
    def _order(self) -> Ints:
        """scikit-learn's scores take the columns of `predict_proba` to be those of sorted labels."""
        return np.argsort(self._labels, kind="stable")


@needs_polars
def _joined_ids(old: pl.Series, new: pl.Series, n_rows: int) -> pl.Series:
    """The stored rows' identifiers, and then the new. Rows that have none are numbered on from the model's `n_rows`."""
    if new.dtype.is_integer():
        last = max(n_rows, int(old.to_numpy().max()) if old.dtype.is_integer() else 0)
        new = new + last if old.dtype.is_integer() else "row " + (new + last).cast(pl.String)
    return pl.concat([old, new] if old.dtype == new.dtype else [old.cast(pl.String), new.cast(pl.String)])
