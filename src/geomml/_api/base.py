"""What the three models share: neighbours, explanations, novelty, drift, and adding and removing rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from geomml._api.inputs import new_rows
from geomml._api.labels import labelled_from_column, with_given_labels
from geomml._api.table_estimator import ReadsTables, SeriesAsRow
from geomml._cases.description import describe
from geomml._cases.drift import drift_report
from geomml._core.arrays import Floats, Ints
from geomml._core.parameters import check_count
from geomml._core.runtime.forking import fork_safe_lock
from geomml._core.runtime.notices import warn
from geomml._files.options import ReadOptions
from geomml._model.batch import Batch, batches
from geomml._model.changes import added, forget_rows, removed
from geomml._model.fit import Fit
from geomml._model.model import Model
from geomml._model.rules.vote import PlainVote
from geomml._model.training_data import TrainingData

if TYPE_CHECKING:
    import polars as pl

    from geomml._cases.explanation_text import Explanations

_SWAPPING = fork_safe_lock()


class MetricModel(SeriesAsRow, ReadsTables):
    """The methods that return a table import polars when they are called, so that arrays can do without it."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn the distance, and store the rows. X may be a file's path, and y the name of one of its columns.

        A whole-number `sample_weight` stands for copies of its row. Rows that share a value of `groups`, such as one
        patient's, always share a validation fold.
        """
        self._learn(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Floats:
        """Fit, and return the training rows' own points. No row's label has a part in its own point."""
        model, _, features = self._learn(X, y, sample_weight, groups)
        if features is None or len(features) < getattr(X, "shape", [0])[0]:
            raise ValueError("Some rows have no label, and so no point. Drop them first, or use fit and points().")
        return model.space(features)

    @property
    def members_(self) -> dict[str, float]:
        """The weight of each member that has a part in the answers. The weights add up to 1."""
        return {member.name: member.weight for member in self._fitted.members}

    def describe(self) -> dict[str, Any]:
        """Return what `geomml inspect MODEL --json` prints under "model"."""
        return describe(self._fitted)

    def kneighbors(self, X: Any = None, n_neighbors: int = 5) -> tuple[Floats, Ints]:
        """Return distances to the nearest stored rows, and their positions. With no X, each row's nearest others."""
        model = self._fitted
        if (k := check_count("n_neighbors", n_neighbors)) > (room := len(model.rows) - (X is None)):
            raise ValueError(f"n_neighbors={k} is more than the {room:,} rows that there are to choose from.")
        if model.has_label and isinstance(model.members[0].rule, PlainVote):
            raise ValueError("A plain vote stores its rows shuffled, so positions would mislead. Use neighbors.")
        if X is None:
            found, distances = model.predictor.stores[0].row_search.nearest(None, k)
        else:
            parts = self._for_batches(X, model, lambda batch: batch.queries.nearest_rows(k), k)
            found, distances = map(np.concatenate, zip(*parts, strict=True))
        return model.space.reported(distances), found

    def novelty(self, X: Any) -> Floats:
        """Return, from 0 to 1, the share of training rows that are less remote from the others than each row is.

        A model with no label also ranks the odd rows of the very table that it was fitted on.
        """
        return np.concatenate(self._for_batches(X, self._fitted, lambda batch: batch.novelty))

    def neighbors(
        self,
        X: Any,
        k: int = 5,
        *,
        same: Any = None,
        earlier: Any = None,
        within: Any = None,
        show: Any = None,
        weights: Any = None,
    ) -> "pl.DataFrame":
        """Return the columns that `geomml neighbors` writes: neighbor_1, which is an id, distance_1, label_1 and so on.

        Among near cases, a default model prefers those that are plainly like the row, unlike `kneighbors`.
        A case must share the row's values in the columns `same`, lie before it in `earlier`, and differ from it by no
        more than the amounts in the dict `within`, which are days for a date and kilometres for a place. The dict
        `weights` favours cases that are like the row in some columns. `show` adds the cases' own values.
        A model of a pandas frame also gives the cases' index labels, as index_1 and so on.
        """
        from geomml._cases.filters import CaseFinder
        from geomml._cases.outputs import Outputs, index_column

        model, k = self._of_table(), check_count("k", k)
        finder = CaseFinder(model, k, same=same, earlier=earlier, within=within, show=show, weights=weights)
        found, distances = map(
            np.concatenate, zip(*self._for_batches(X, model, finder.nearest, finder.n_candidates), strict=True)
        )
        frame, index = Outputs(model).neighbors(found, distances, finder), model.rows.ids.index
        ranks = () if index is None else enumerate(found.T, 1)
        return frame.hstack([index_column(index, rows).alias(f"index_{rank}") for rank, rows in ranks])  # type: ignore[arg-type]

    def explain(
        self,
        X: Any,
        k: int = 5,
        *,
        same: Any = None,
        earlier: Any = None,
        within: Any = None,
        show: Any = None,
        weights: Any = None,
    ) -> "Explanations":
        """Return a dict for each row: each column's part in its prediction, and its k nearest cases, adjusted to it.

        The other arguments are those of `neighbors`. They choose the cases that are shown, and change no prediction.
        """
        from geomml._cases.explaining import Explainer

        model, k = self._of_table(), check_count("k", k)
        explainer = Explainer(model, k, same=same, earlier=earlier, within=within, show=show, weights=weights)
        features, ids = (rows := new_rows(X, model, self)).with_ids()
        warn(*rows.notices(routine=False))
        return explainer.explain(features, range(1, len(ids) + 1), model.rows.ids.of_new_rows(ids).ids.tolist())

    def lookalikes(self, X: Any = None, *, ids: Any = None, n: int = 100, return_columns: bool = False) -> Any:
        """Return the `id` and `score` of the n stored rows that are most like the rows X, or like those with these ids.

        With `return_columns`, also return a dict of each column's share in what the given rows have in common.
        """
        from geomml._cases.lookalikes import lookalike_frame

        if (X is None) == (ids is None):
            raise ValueError("Give the rows to look like, or else their ids=.")
        model = self._of_table()
        rows = None if X is None else new_rows(X, model, self)
        given = model.rows.ids.positions_of(ids) if rows is None else rows.with_ids()
        frame, shares = lookalike_frame(model, given, check_count("n", n))
        warn(*() if rows is None else rows.notices(routine=False))
        return (frame, shares) if return_columns else frame

    def drift(self, X: Any) -> "pl.DataFrame":
        """Return each column's `name`, whether it `drifted`, its `shift` and its `effect`, the most harmful first."""
        import polars as pl

        rows = new_rows(X, model := self._of_table(), self)
        report = drift_report(model, rows.features())
        warn(*rows.notices(routine=False))
        return pl.DataFrame(report["columns"])

    def points(self) -> "pl.DataFrame":
        """Return each stored row's `id` and its point, as component_1 and so on, to fill a vector index with.

        Searching these with the `transform` of a new row finds the cases that `kneighbors` gives.
        """
        from geomml._cases.outputs import stored_points

        return stored_points(self._fitted)

    def add(self, X: Any, y: Any = None, *, replace: bool = False) -> Self:
        """Store more rows, of known classes or new ones. The metric, the rule's settings and the calibration stay.

        With no y, the labels are X's own label column. With `replace`, each row takes the place of any with its id.
        A call that is refused changes nothing.
        """
        return self._change(lambda model: added(model, self._labelled(X, y, model, keeps_new=True), replaces=replace))

    def remove(self, ids: Any) -> Self:
        """Forget rows by their ids: their identifiers, or else their pandas index labels, or else their positions."""
        ids = ids if isinstance(ids, str) or not hasattr(ids, "__next__") else list(ids)
        return self._change(lambda model: removed(model, model.rows.ids.positions_of(ids)))

    def _learn(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Fit:
        raise NotImplementedError

    def _change(self, change: Callable[[Model], Model]) -> Self:
        """Swap in a changed copy of the model. If another thread's change came first, apply this one to its result."""
        while True:
            new = change(old := self._fitted)
            with _SWAPPING:
                if self._model is old:
                    self._model = new
                    break
        if new.rows.n_fitted < old.rows.n_fitted:
            forget_rows(vars(self).get("metric_"), len(new.rows))
        return self

    def _labelled(self, X: Any, y: Any, model: Model, *, keeps_new: bool = False) -> TrainingData:
        """Read new rows with their labels, in which the model's classes keep their codes."""
        if model.has_label and (y is None or isinstance(y, str)):
            return labelled_from_column(X, model, ReadOptions(label=y), keeps_new=keeps_new)
        rows = new_rows(X, model, self, keeps_new=keeps_new)
        features, ids = rows.with_ids()
        warn(*rows.notices(routine=False))
        return with_given_labels(features, rows.schema, ids, y, model)

    def _for_batches(
        self, X: Any, model: Model, ask: Callable[[Batch], Any], n_nearest: int = 0, *, in_order: bool = False
    ) -> list[Any]:
        rows = new_rows(X, model, self, in_order=in_order)
        results = [ask(batch) for batch in batches(model, rows.features(), n_nearest)]
        warn(*rows.notices(routine=False))
        return results

    def _of_table(self) -> Model:
        """Return the model, for a method that names its columns."""
        if (model := self._fitted).sparse_columns is not None:
            raise ValueError(
                "This model was fitted on a wide sparse matrix, and not a table. Use predict or kneighbors."
            )
        return model
