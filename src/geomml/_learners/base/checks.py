"""Checks of labels, weights and priors. Each error names what was found and what is needed."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from geomml._core.arrays import Array, Floats, Ints
from geomml._core.matrices.linalg import checked_symmetric, cholesky
from geomml._core.parameters import as_floats
from geomml._core.runtime.notices import warn
from geomml._core.stats.labels import encode, is_missing, label_array


def checked_prior(prior: Any, n_features: int) -> str | Array:
    if isinstance(prior, str):
        if prior not in ("identity", "covariance"):
            raise ValueError(f"prior must be 'identity', 'covariance' or a matrix, got {prior!r}.")
        return prior
    matrix = checked_symmetric(prior, "prior")
    if matrix.shape[0] != n_features:
        raise ValueError(
            f"prior must be {n_features} by {n_features}, to match the columns of X, "
            f"but its shape is {tuple(matrix.shape)}."
        )
    cholesky(matrix, "prior")
    return matrix


def check_has_labels(y: Any) -> None:
    if y is None:
        raise ValueError("Learning a metric requires y to be passed, but the target y is None.")


def checked_labels(y: Any, n_rows: int) -> tuple[np.ndarray, Ints]:
    """The classes, and each row's code."""
    check_has_labels(y)
    labels = label_array(y)
    if labels.ndim != 1:
        raise ValueError(
            f"y must be one-dimensional, with one class label a row, but its shape is {labels.shape}. "
            "For a single column, pass y.ravel()."
        )
    if len(labels) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(labels)} labels; they must match.")
    try:
        classes, codes = encode(labels)
    except TypeError as error:
        raise ValueError(f"y must hold hashable class labels ({error}).") from None
    for label in () if classes.dtype.kind in "iubUS" else classes.tolist():
        if is_missing(label):
            raise ValueError("y has missing labels (None or NaN). Leave those rows out, or label them.")
        if isinstance(label, complex) or (isinstance(label, float | np.floating) and not float(label).is_integer()):
            raise ValueError(
                f"y holds continuous values such as {label!r}, but class labels are needed. "
                "Use target='continuous' or MetricRegressor, or pass them as strings if they do name classes."
            )
    return classes, codes


def checked_classes(y: Any, n_rows: int, sample_weight: Any = None) -> tuple[np.ndarray, Ints, Floats | None]:
    """The classes, and each row's code and weight, for labels that a metric can be learned from."""
    (classes, codes), weights = checked_labels(y, n_rows), checked_weights(sample_weight, n_rows)
    warn_if_measurements(classes, checked_class_sizes(codes, weights))
    return classes, codes, weights


def checked_values(y: Any, n_rows: int) -> Floats:
    """A continuous target."""
    check_has_labels(y)
    values = as_floats(y, "A continuous y must hold real numbers. For class labels, use a classifier.").astype(float)
    if values.shape != (n_rows,):
        raise ValueError(
            f"y must be one-dimensional, with a value for each of {n_rows} rows, not of shape {values.shape}."
        )
    if not (np.abs(values) < 1e150).all():
        raise ValueError("Input y contains NaN, infinity or values too large to square. Leave those rows out.")
    return values


def flattened_column(y: Any) -> Any:
    """scikit-learn's predictors take y as one column, with a warning in these words."""
    if y is None or (column := label_array(y)).shape[1:] != (1,):
        return y
    warn(DataConversionWarning("A column-vector y was passed when a 1d array was expected. Pass y.ravel()."))
    return column[:, 0]


def warn_if_measurements(classes: Any, sizes: np.ndarray) -> None:
    """Prices and counts are whole numbers too. Unlike class numbers they leave gaps, and seldom repeat."""
    count = len(classes)
    if count <= 20 or not all(isinstance(label, Real) for label in classes):
        return
    low, span = float(min(classes)), float(max(classes)) - float(min(classes)) + 1
    is_numbering = span == count and low in (-1, 0, 1)
    if not is_numbering and (2 * count > sizes.sum() or (span > 2 * count and 4 * np.sum(sizes == 1) >= count)):
        warn(
            f"y has {count:,} different whole numbers in {sizes.sum():,.0f} rows, and each is taken as a class. If "
            "they are measurements such as prices, use target='continuous' or MetricRegressor. "
            "If they do name classes, pass them as strings."
        )


def check_pairs_exist(rows_per_class: np.ndarray) -> None:
    """There must be two rows in different classes, and two in one class."""
    present = rows_per_class[rows_per_class > 0]
    if len(present) < 2:
        raise ValueError("y has only 1 class (among rows with weight), but at least 2 classes are needed.")
    if present.max() < 2:
        raise ValueError(
            f"Each of the {len(present)} rows is in a class of its own, but at least one class needs 2 rows. "
            "Is y an identifier or a measurement rather than a class?"
        )


def checked_class_sizes(codes: Ints, weights: Floats | None = None) -> np.ndarray:
    """How many rows each class has. A whole-number weight counts as that many."""
    if weights is None:
        sizes = np.bincount(codes)
    else:
        sizes = np.bincount(codes, weights if (weights == np.rint(weights)).all() else weights > 0)
    check_pairs_exist(sizes)
    return sizes


def checked_weights(sample_weight: Any, count: int, *, may_vanish: bool = False) -> Floats | None:
    return None if sample_weight is None else weights_or_ones(sample_weight, count, may_vanish)


def weights_or_ones(sample_weight: Any, count: int, may_vanish: bool = False) -> Floats:
    given = as_floats(1 if sample_weight is None else sample_weight, "sample_weight must hold numbers.")
    weights = np.full(count, given, np.float64) if given.ndim == 0 else given.astype(np.float64, copy=False)
    if weights.shape != (count,):
        raise ValueError(f"sample_weight must have shape ({count},), but its shape is {weights.shape}.")
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise ValueError("sample_weight must be finite and not negative.")
    if not may_vanish and not weights.any():
        raise ValueError("Every sample_weight is zero; at least some must be above zero.")
    return weights
