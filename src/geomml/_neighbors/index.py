"""The NeighborIndex estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from geomml._core.arrays import Floats, Ints, is_tensor, to_host
from geomml._core.parameters import check_choice, check_count
from geomml._core.runtime.memory import check_fits
from geomml._kernels.interface import DISTANCES
from geomml._neighbors.exact import ExactSearch

LARGEST = 1e300  # beyond this, a distance itself may overflow


class NeighborIndex(BaseEstimator):
    """Exact nearest neighbours.

    Parameters
    ----------
    distance : {"euclidean", "manhattan", "chebyshev", "cosine"}, default="euclidean"
        Cosine distance is 1 less the cosine. A row of zeros lies at 1 from every row.

    Attributes
    ----------
    n_samples_fit_ : int
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.

    Notes
    -----
    Every row is screened in float32, and all that rounding could have misplaced are measured again in float64. Of rows
    at one distance, the earlier comes first. So a query's answer does not depend on `n_neighbors`, on the other
    queries, on the number of threads or on the processor.

    The index keeps its own copy of the rows (float32 stays float32), and one more in float32 for the screen. Several
    threads may call `kneighbors` at once.

    Examples
    --------
    >>> from geomml import NeighborIndex
    >>> index = NeighborIndex().fit([[0, 0], [3, 4], [6, 8]])
    >>> index.kneighbors([[0, 0]], n_neighbors=2)
    (array([[0., 5.]]), array([[0, 1]]))
    >>> index.add([[0, 1]]).kneighbors(n_neighbors=1)[1].ravel()
    array([3, 3, 1, 0])
    """

    def __init__(self, distance: str = "euclidean") -> None:
        self.distance = distance

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of X, in place of any earlier ones. `y` is ignored."""
        self._forget()
        distance = check_choice("distance", self.distance, DISTANCES)
        try:
            self._search = ExactSearch(self._checked(X, reset=True, copy=True), distance)
        except BaseException:
            self._forget()
            raise
        self.n_samples_fit_ = len(self._search.rows)
        return self

    def add(self, X: Any) -> Self:
        """Index more rows, numbered after the others. Each call copies the index, so add many rows at a time."""
        if not hasattr(self, "_search"):
            return self.fit(X)
        rows = np.concatenate([self._search.rows, self._checked(X, reset=False)])
        self._search, self.n_samples_fit_ = ExactSearch(rows, self._search.distance), len(rows)
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int = 5, return_distance: bool = True
    ) -> tuple[Floats, Ints] | Ints:
        """`(distances, indices)` of each row's nearest indexed rows, nearest first.

        With no X, the queries are the indexed rows, and none is its own neighbour.
        """
        check_is_fitted(self)
        search = self._search
        k, available = check_count("n_neighbors", n_neighbors), len(search.rows) - (X is None)
        if k > available:
            raise ValueError(
                f"n_neighbors={k} is more than the {available:,} {'other rows' if X is None else 'rows'} in the index. "
                "Ask for fewer."
            )
        queries = None if X is None else self._checked(X, reset=False)
        count = len(search.rows if queries is None else queries)
        check_fits(16 * count * k, f"Listing {k:,} neighbours of {count:,} rows", "Ask for fewer, or query in batches.")
        indices, distances = search.nearest(queries, k)
        return (distances, indices) if return_distance else indices

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if search := state.pop("_search", None):
            state["indexed"] = search.rows, search.distance
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        indexed = state.pop("indexed", None)
        super().__setstate__(state)
        if indexed is not None:
            self._search = ExactSearch(*indexed)

    def _forget(self) -> None:
        for name in ("_search", "n_samples_fit_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)

    def _checked(self, X: Any, *, reset: bool, copy: bool = False) -> Floats:
        X = to_host(X) if is_tensor(X) else X
        types = [np.float64, np.float32]
        rows = validate_data(self, X, reset=reset, dtype=types, order="C", copy=copy, ensure_all_finite=False)
        if not (float(rows.min()) >= -LARGEST and float(rows.max()) <= LARGEST):
            sizes = np.maximum(-rows.min(axis=0), rows.max(axis=0)).astype(np.float64)
            column, names = int(np.argmin(sizes <= LARGEST)), getattr(self, "feature_names_in_", None)
            where = f"{column} (counting from 0)" if names is None else repr(str(names[column]))
            what = f"values beyond {LARGEST:g}" if np.isfinite(sizes[column]) else "NaN or infinity"
            raise ValueError(f"X contains {what} in column {where}. Mend those values or leave their rows out.")
        return rows
