"""The NeighborIndex estimator."""

from collections.abc import Set
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from geomml._core.arrays import Floats, Ints, is_tensor, to_host
from geomml._core.parameters import check_choice, check_count
from geomml._core.runtime.memory import check_fits
from geomml._kernels.interface import DISTANCES, Mask
from geomml._neighbors.changing import ChangingSearch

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
        The rows that it holds, without those removed.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.

    Notes
    -----
    Rows are screened in float32 or in 8 bits, and whole boxes of them are skipped where that pays. All that rounding
    could have misplaced are measured again in float64. Of rows at one distance, the earlier comes first. So a query's
    answer does not depend on `n_neighbors`, on the other queries, on the number of threads or on the processor.

    The index keeps its own copy of the rows (float32 stays float32), and one more for the screen. Several threads may
    call `kneighbors` at once.

    Examples
    --------
    >>> from geomml import NeighborIndex
    >>> index = NeighborIndex().fit([[0, 0], [3, 4], [6, 8]])
    >>> index.kneighbors([[0, 0]], n_neighbors=2)
    (array([[0., 5.]]), array([[0, 1]]))
    >>> index.add([[0, 1]]).kneighbors(n_neighbors=1)[1].ravel()
    array([3, 3, 1, 0])
    >>> index.remove([0]).kneighbors([[0, 0]], n_neighbors=2, among=[True, False, True, True])[1]
    array([[3, 2]])
    """

    def __init__(self, distance: str = "euclidean") -> None:
        self.distance = distance

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of X, in place of any earlier ones. `y` is ignored."""
        self._forget()
        distance = check_choice("distance", self.distance, DISTANCES)
        try:
            self._search = ChangingSearch(self._checked(X, reset=True, copy=True), distance)
        except BaseException:
            self._forget()
            raise
        self.n_samples_fit_ = self._search.n_alive
        return self

    def add(self, X: Any) -> Self:
        """Index more rows, numbered after all that it has held. On average the cost is in proportion to these rows."""
        if not hasattr(self, "_search"):
            return self.fit(X)
        self._search.add(self._checked(X, reset=False, copy=True))
        self.n_samples_fit_ = self._search.n_alive
        return self

    def remove(self, rows: Any) -> Self:
        """Take out the rows with these numbers. The others keep theirs, and no number is given again."""
        check_is_fitted(self)
        numbers = np.asarray(list(rows) if isinstance(rows, Set) else _on_host(rows))
        if numbers.size and numbers.dtype.kind not in "iu":
            raise ValueError(
                f"rows must be row numbers, not {numbers.dtype.name} values. For a mask, pass np.flatnonzero(mask)."
            )
        try:
            self._search.remove(np.unique(numbers).astype(np.int64))
        except KeyError as absent:
            raise ValueError(
                f"The index has no row {absent}: it was never added, or is already removed. Nothing was removed now."
            ) from None
        self.n_samples_fit_ = self._search.n_alive
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int = 5, return_distance: bool = True, *, among: Any = None
    ) -> tuple[Floats, Ints] | Ints:
        """`(distances, indices)` of each row's nearest indexed rows, nearest first.

        With no X, the queries are the indexed rows in order, and none is its own neighbour. `among` is a boolean mask
        of the rows that may be found, with a place for each row ever indexed, removed or not.
        """
        check_is_fitted(self)
        search, k = self._search, check_count("n_neighbors", n_neighbors)
        mask = None if among is None else self._mask(among)
        available = max(0, (search.n_alive if mask is None else search.count(mask)) - (X is None))
        if k > available:
            raise ValueError(
                f"n_neighbors={k} is more than the {available:,} {'other rows' if X is None else 'rows'} "
                f"{'in the index' if mask is None else 'that among allows'}. Ask for fewer."
            )
        queries = None if X is None else self._checked(X, reset=False)
        count = search.n_alive if queries is None else len(queries)
        check_fits(16 * count * k, f"Listing {k:,} neighbours of {count:,} rows", "Ask for fewer, or query in batches.")
        indices, distances = search.nearest(queries, k, mask)
        return (distances, indices) if return_distance else indices

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if search := state.pop("_search", None):
            rows, numbers = search.living()
            gaps = (numbers, search.n_numbered) if search.n_alive < search.n_numbered else ()
            state["indexed"] = rows, search.distance, *gaps
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        indexed = state.pop("indexed", None)
        super().__setstate__(state)
        if indexed is not None:
            self._search = ChangingSearch(*indexed)

    def _forget(self) -> None:
        for name in ("_search", "n_samples_fit_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)

    def _mask(self, among: Any) -> Mask:
        mask, count = np.asarray(_on_host(among)), self._search.n_numbered
        if mask.dtype != bool or mask.shape != (count,):
            raise ValueError(
                f"among must hold True or False for each of the {count:,} rows ever indexed, removed or not. "
                f"It holds {mask.dtype.name} values, in the shape {mask.shape}."
            )
        return mask

    def _checked(self, X: Any, *, reset: bool, copy: bool = False) -> Floats:
        types, X = [np.float64, np.float32], _on_host(X)
        plain = type(X) is np.ndarray and X.dtype in types and X.size and not hasattr(self, "feature_names_in_")
        if plain and not reset and X.shape[1:] == (self.n_features_in_,):
            # scikit-learn's checks would take longer than adding one row, or searching for one.
            rows = X.copy() if copy else X
        else:
            rows = validate_data(self, X, reset=reset, dtype=types, order="C", copy=copy, ensure_all_finite=False)
        if not (float(rows.min()) >= -LARGEST and float(rows.max()) <= LARGEST):
            sizes = np.maximum(-rows.min(axis=0), rows.max(axis=0)).astype(np.float64)
            column, names = int(np.argmin(sizes <= LARGEST)), getattr(self, "feature_names_in_", None)
            where = f"{column} (counting from 0)" if names is None else repr(str(names[column]))
            what = f"values beyond {LARGEST:g}" if np.isfinite(sizes[column]) else "NaN or infinity"
            raise ValueError(f"X contains {what} in column {where}. Mend those values or leave their rows out.")
        return rows


def _on_host(values: Any) -> Any:
    return to_host(values) if is_tensor(values) else values
