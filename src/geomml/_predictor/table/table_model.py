"""The command's model, as Python sees it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np
import polars as pl

from geomml._core.arrays import Floats, Ints
from geomml._core.parameters import check_count
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.notices import warn
from geomml._files.options import REGRESSION, UNLABELLED
from geomml._predictor.drift import drift_report
from geomml._predictor.forgetting import forget
from geomml._predictor.model import Model
from geomml._predictor.space import Space
from geomml._predictor.table.explaining import Explainer
from geomml._predictor.table.explanation_text import Explanations
from geomml._predictor.table.filters import CaseFinder
from geomml._predictor.table.outputs import Surprises, index_column, neighbor_frame
from geomml._predictor.targets.scoring import REGRESSION_SCORES, TILTS
from geomml._predictor.trends import importances
from geomml._storage.pickling import PicklesAsRecord
from geomml._storage.records import FromNewerRelease
from geomml._tables.features import Features
from geomml._tables.new_rows import NewRows, read_new_labelled
from geomml._tables.schemas import Schema
from geomml._tables.table import Table


@dataclass(frozen=True, repr=False, eq=False)
class TableModel(PicklesAsRecord):
    """What `geomml.fit` and `Comparison.fit_model` return, and the command saves. scikit-learn takes it as fitted.

    X is a file's path, a data frame, a dict, a list of dicts or a Series, whose columns are matched by name; or an
    array of the training columns. Any number of threads may ask at once, but not during `add` or `remove`.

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
    importances_of_metric: bool = False  # rather than of the trend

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
        if self.classes:
            raise ValueError("This model predicts classes, so it has no intervals. Use predict_proba.")
        return self._answers(X, lambda queries: self.model.intervals(queries, coverage))

    def novelty(self, X: Any) -> np.ndarray:
        """From 0 to 1: the share of training rows that lie nearer to their own neighbours than this row does."""
        return np.concatenate(self._over(X, lambda rows: self.model.novelty_scores(rows, self.model.queries(rows))))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy, or R², as in scikit-learn. With no y, the labels are X's own label column."""
        from sklearn.metrics import accuracy_score, r2_score

        self.check_label()
        table, measure = self._labelled(X, y), r2_score if self.is_regression else accuracy_score
        predictions = self.model.answers(self.model.queries(table.features), self.scoring).predictions
        return float(measure(table.labels, predictions, sample_weight=sample_weight))

    def neighbors(
        self, X: Any, k: int = 5, *, same: Any = None, earlier: Any = None, within: Any = None, show: Any = None
    ) -> pl.DataFrame:
        """The columns that `geomml neighbors` writes: neighbor_1, distance_1, label_1 and so on.

        A case must share the row's values in the columns `same`, lie before it in `earlier`, and differ from it by no
        more than the amounts in the dict `within`, which for dates are days. `show` adds the cases' own values.
        A model of a pandas frame also gives index_1 and so on, which `.loc` takes.
        """
        finder = CaseFinder(self, check_count("k", k), same, earlier, within, show)
        parts = self._over(X, lambda rows: finder.nearest(rows, self.model.queries(rows)))
        found, distances = map(np.concatenate, zip(*parts, strict=True))
        frame = neighbor_frame(self, found, distances, finder.shown, self.row_ids, pl.Series(self.classes))
        if (index := self.model.store.row_names.index) is None:
            return frame
        return frame.hstack([index_column(index, rows).alias(f"index_{rank}") for rank, rows in enumerate(found.T, 1)])

    def explain(
        self, X: Any, k: int = 5, *, same: Any = None, earlier: Any = None, within: Any = None, show: Any = None
    ) -> Explanations:
        """For each row, a dict: an account of its prediction by column, and its k nearest cases, each adjusted to it.

        The other arguments are those of `neighbors`. They choose the cases that are shown, and change no prediction.
        """
        explainer = Explainer(self, check_count("k", k), same=same, earlier=earlier, within=within, show=show)
        entries = explainer.of_rows(rows := NewRows(X, self.schema), np.ones_like)[0]
        warn(*rows.notices())
        return entries

    def lookalikes(self, X: Any = None, *, ids: Any = None, n: int = 100, return_columns: bool = False) -> Any:
        """The n stored rows most like the rows X, or like those with these ids: `id` and `score`, best first.

        With `return_columns`, also a dict of the share that each column had in what the given rows have in common.
        """
        if (X is None) == (ids is None):
            raise ValueError("Give the rows to look like, or else their ids=.")
        from geomml._predictor.table.lookalikes import lookalike_frame

        given = self.model.store.row_names.positions_of(ids) if X is None else NewRows(X, self.schema)
        frame, shares = lookalike_frame(self, given, check_count("n", n))
        warn(*given.notices() if isinstance(given, NewRows) else ())
        return (frame, shares) if return_columns else frame

    def drift(self, X: Any) -> pl.DataFrame:
        """For each column, the most harmful first: its `name`, whether it `drifted`, its `shift` and its `effect`."""
        report = drift_report(self.model, self.schema, (rows := NewRows(X, self.schema)).features())
        warn(*rows.notices())
        return pl.DataFrame(report["columns"])

    def add(self, X: Any, y: Any = None, *, replace: bool = False) -> Self:
        """Take in more rows, of known classes or new ones, under the same metric. A call that fails changes nothing.

        With no y, the labels are X's own label column. With `replace`, a row takes the place of any with its id.
        """
        self._take_in(self._labelled(X, y, keeps_new=self.model.store.keeps_values), replace)
        return self

    def remove(self, ids: Any) -> Self:
        """Forget rows by their identifiers or, where they have none, their numbers from 1. The metric stays."""
        self._forget(self.model.store.row_names.positions_of(ids))
        return self

    def _take_in(self, table: Table, replaces: bool) -> None:
        """The table is from `read_new_labelled`, so the known classes keep their codes in it."""
        superseded = self.model.store.row_names.replaced_by(table.names, replace=replaces)
        model = self.model.added(table.features, table.labels, table.names)
        added = table.schema.added_among(model.store.originals)  # rows with no label were read, but left out
        schema = replace(self.schema, label_type=table.schema.label_type, added=added)
        grown = replace(
            self,
            classes=table.classes,
            schema=schema.with_last_time(table.features),
            fitted=model,
            training_rows=self.training_rows + len(table.ids),
        )
        grown._forget(superseded)
        self._become(grown)

    def _forget(self, positions: Ints) -> None:
        if not len(positions):
            return
        from geomml._learners.base.estimator import forget_stream

        model, lost, rows = forget(self.model, positions)
        schema = self.schema if rows is None else self.schema.without(*rows)
        classes = [name for code, name in enumerate(self.classes) if code not in lost]
        n_rows = self.training_rows - len(positions)
        forget_stream(self.estimator)
        self._become(replace(self, classes=classes, schema=schema, fitted=model, training_rows=n_rows))

    def _become(self, other: Self) -> None:
        """One assignment swaps every part, and drops all that was cached from the old ones."""
        object.__setattr__(self, "__dict__", vars(other))

    def describe(self) -> dict[str, Any]:
        """What `geomml inspect MODEL --json` prints under "model"."""
        schema, model = self.schema, self.fitted if isinstance(self.fitted, Model) else None
        if model and self.has_label and not self.importances_of_metric:
            shares = importances(model, self.estimator, len(schema.feature_names))
        else:
            shares = self.space.importances(self.estimator, len(schema.feature_names))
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
            "rule": model.rule.name if model and self.has_label else None,
            "scoring": self.scoring,
            "training_rows": self.training_rows,
            "stored_rows": self.stored_rows,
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
    def stored_rows(self) -> int:
        return len(self.fitted.store) if isinstance(self.fitted, Model) else 0

    @property
    def distance(self) -> str:
        return self.space.searched_distance

    @property
    def has_label(self) -> bool:
        return self.schema.task != UNLABELLED

    def check_label(self) -> None:
        if not self.has_label:
            raise ValueError(
                "This model has no label, so it predicts nothing. It finds neighbors, lookalikes, novelty and drift."
            )

    @property
    def is_regression(self) -> bool:
        return self.schema.task == REGRESSION

    @cached_property
    def row_ids(self) -> pl.Series:
        names = self.model.store.row_names
        return pl.Series("row", names.ids if names.are_numbers else names.texts())

    @property
    def classes_(self) -> np.ndarray:
        if self.is_regression or not self.has_label:
            raise AttributeError("This model predicts no classes, so it has no classes_.")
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
        task = task if self.has_label else "no label"
        return f"<TableModel {self.method}: {len(self.schema.feature_names):,} columns, {task}>"

    def _over(self, X: Any, apply: Callable[[Features], Any]) -> list[Any]:
        rows = NewRows(X, self.schema)
        results = [apply(features) for features in rows.features()]
        warn(*rows.notices())
        return results

    def _labelled(self, X: Any, y: Any, *, keeps_new: bool = False) -> Table:
        table = read_new_labelled(X, y, self.schema, self.classes, keeps_new=keeps_new)
        warn(*table.notices)
        return table

    def _answers(self, X: Any, answer: Callable[[Floats], np.ndarray]) -> np.ndarray:
        """Apply `answer` to X's rows in the learned space, and warn of what is unlike the training rows."""
        self.check_label()
        surprises, model = Surprises(self), self.model

        def watched(features: Features) -> np.ndarray:
            queries = model.queries(features)
            surprises.note(features, queries)
            return answer(queries)

        answers = np.concatenate(self._over(X, watched))
        warn(*surprises.notices())
        return answers

    @cached_property
    def _labels(self) -> np.ndarray:
        return self.schema.typed_labels(self.classes)

    @cached_property
    def _order(self) -> Ints:
        """scikit-learn's scores take the columns of `predict_proba` to be those of sorted labels."""
        return np.argsort(self._labels, kind="stable")
