"""Checks of X. They copy nothing that need not be copied, and name the column at fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from geomml._core.arrays import Array, detached, is_immutable, is_tensor, namespace, row_blocks, to_host
from geomml._core.parameters import as_floats
from geomml._core.runtime.forking import fork_safe_lock
from geomml._core.stats.coordinates import NonFinite

# scikit-learn's conversion swaps the process's warning filters, and two threads doing so can leave them swapped.
_CONVERTING = fork_safe_lock()


def checked_rows(estimator: Any, X: Any, *, reset: bool, native: bool = False, named: bool = True) -> Array:
    """A two-dimensional array of numbers. `native` keeps tensors and sparse matrices as they are.

    Finiteness is left to the caller, since fitting sees it in the sums for free. `named` is false for an X that
    could not have carried column names.
    """
    if is_tensor(X) and (not native or (reset and is_immutable(X))):
        X = to_host(X)
    if not (named or reset):
        if X.shape[1] != estimator.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(estimator).__name__} is expecting "
                f"{estimator.n_features_in_} features as input."
            )
        estimator = BaseEstimator()  # which knows of no names to miss
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub"
    if not (is_plain or is_tensor(X) or isinstance(X, np.memmap)):
        with _CONVERTING:
            sparse_form = "csr" if native or get_tags(estimator).input_tags.sparse else False
            return validate_data(estimator, X, reset=reset, accept_sparse=sparse_form, ensure_all_finite=False)
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be two-dimensional and not empty, but its shape is {tuple(X.shape)}.")
    if not namespace(X).isdtype(X.dtype, ("bool", "integral", "real floating")):
        raise ValueError(f"X must hold real numbers, but its type is {X.dtype}.")
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return detached(X) if reset else X


def checked_vectors(name: str, values: Any, width: int | None = None) -> np.ndarray:
    """Finite rows of floats, with no copy of an array that has them."""
    rows = as_floats(values, f"{name} must hold vectors of real numbers.")
    if rows.ndim != 2 or 0 in rows.shape or rows.shape[1] != (width or rows.shape[1]):
        wanted = "" if width is None else f", of {width:,} numbers as the queries have"
        raise ValueError(f"{name} must hold one vector a row{wanted}, but its shape is {rows.shape}.")
    for block in row_blocks(*rows.shape):
        if not (fine := np.abs(rows[block]).max(axis=1) < np.float64(1e37)).all():
            raise ValueError(f"{name} has NaN, infinity or a huge value in row {block.start + fine.argmin()} (from 0).")
    return rows


def check_squarable(X: np.ndarray, names: Any) -> None:
    """Refuse infinite and huge values. NaN is allowed."""
    sizes = np.maximum(np.fmax.reduce(X, axis=0), -np.fmin.reduce(X, axis=0)).astype(np.float64)
    if len(columns := np.flatnonzero(sizes >= 1e150)):
        raise ValueError(
            f"X contains infinity or values too large to square in {_describe(columns, names)}. Mend or rescale them."
        )


def non_finite_columns(X: Array) -> np.ndarray:
    if sparse.issparse(X):
        return np.unique(X.indices[~np.isfinite(X.data)])
    xp, bad = namespace(X), np.zeros(X.shape[1], dtype=bool)
    for block in row_blocks(*X.shape):
        finite = xp.isfinite(X[block, :])
        if not xp.all(finite):
            bad |= ~to_host(xp.all(finite, axis=0))
    return np.flatnonzero(bad)


def check_finite(X: Array, names: Any = None) -> None:
    columns = non_finite_columns(X)
    if len(columns):
        raise ValueError(
            f"X contains NaN or infinity in {_describe(columns, names)}. "
            "Impute those values (sklearn.impute.SimpleImputer) or leave their rows out."
        ) from None


@contextmanager
def naming_bad_columns(X: Array, names: Any) -> Iterator[None]:
    """Turn a failure in the sums into an error about X, which is None if its rows are out of reach."""
    try:
        yield
    except NonFinite as error:
        if X is not None:
            check_finite(X, names)
        what = "NaN, infinity or values" if X is None else "values"
        raise ValueError(
            f"X contains {what} too large or too small to square in {_describe(error.args[0], names)}. "
            "Mend or rescale them."
        ) from None


def _describe(columns: np.ndarray, names: Any) -> str:
    shown = [str(column) if names is None else repr(str(names[column])) for column in columns[:5]]
    more = f" and {len(columns) - 5} more" if len(columns) > 5 else ""
    counting = " (counting from 0)" if names is None else ""
    return f"column{'s' if len(columns) > 1 else ''} {', '.join(shown)}{more}{counting}"
