"""metric-learn's names for a prior metric or a starting map, as matrices."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from geomml._core.arrays import Floats
from geomml._core.parameters import check_choice, checked_generator
from geomml._learners.base.settings import checked_directions
from geomml.metric_learn.exceptions import NonPSDError


def metric_named(name: str, value: Any, tuples: Floats, random_state: Any, *, definite: bool = True) -> Any:
    """A matrix, or "identity", which spares wide data a d by d array."""
    width = tuples.shape[2]
    if not isinstance(value, str):
        matrix = checked_directions(name, value, width)
        if matrix.shape != (width, width) or not np.allclose(matrix, matrix.T):
            raise ValueError(f"{name} must be a symmetric matrix of {width} by {width}, to match the columns.")
        return _checked_spectrum(name, matrix, definite)
    if check_choice(name, value, ("identity", "covariance", "random")) == "identity":
        return value
    if value == "random":
        factor = checked_generator(random_state).normal(size=(width, 2 * width))
        return factor @ factor.T / (2 * width)
    covariance = np.atleast_2d(np.cov(np.unique(tuples.reshape(-1, width), axis=0), rowvar=False))
    _checked_spectrum(f"The covariance behind {name}='covariance'", covariance, definite)
    inverse = np.linalg.inv(covariance) if definite else np.linalg.pinv(covariance, hermitian=True)
    return (inverse + inverse.T) / 2


def _checked_spectrum(name: str, matrix: Floats, definite: bool) -> Floats:
    scale = np.sqrt(np.abs(np.diag(matrix)))
    scale[scale == 0] = 1
    values = np.linalg.eigvalsh(matrix / scale[:, None] / scale)
    if values[0] < -1e-10 * np.abs(values).max():
        raise NonPSDError(f"{name} has a negative eigenvalue, so it is not a metric.")
    if definite and values[0] <= 1e-13 * values[-1]:
        raise np.linalg.LinAlgError(f"{name} is singular, but must be positive definite. Try 'identity'.")
    return matrix


def start_named(init: Any, X: Floats, n_outputs: int, random_state: Any) -> Any:
    """An L, or None to leave the start to the learner."""
    if not isinstance(init, str):
        return init
    if check_choice("init", init, ("auto", "pca", "identity", "random")) == "auto":
        return None
    if init == "pca":
        return PCA(n_outputs, random_state=0).fit(X).components_
    shape = n_outputs, X.shape[1]
    return np.eye(*shape) if init == "identity" else checked_generator(random_state).normal(size=shape)
