"""The prior metric A0 in the solver's coordinates."""

from dataclasses import dataclass

from geomml._core.arrays import Array, diagonal, epsilon, identity, namespace
from geomml._core.matrices.linalg import cholesky, inverse
from geomml._learners.supervision.base import Supervision


@dataclass(frozen=True)
class Prior:
    matrix: Array
    inverse: Array

    def factor(self) -> Array:
        """An L with LᵀL = A0."""
        return cholesky(self.matrix, "prior").T


def prior_for(prior: str | Array, supervision: Supervision) -> Prior:
    """`prior` is "identity", "covariance" (whose inverse is the metric) or a checked matrix."""
    if not isinstance(prior, str):
        matrix = supervision.coordinates.metric(prior)
        return Prior(matrix, inverse(matrix, "prior"))
    if prior == "identity":
        eye = identity(supervision.rank, supervision.moments.similar)
        return Prior(eye, eye)
    covariance = _completed(supervision.moments.covariance)
    return Prior(inverse(covariance, "prior"), covariance)


def _completed(covariance: Array) -> Array:
    """Directions in which the rows never vary get variance 1, as under the identity prior."""
    xp = namespace(covariance)
    scale = xp.sqrt(diagonal(covariance))
    values, vectors = xp.linalg.eigh(covariance / scale[:, None] / scale)
    n_flat = int(xp.count_nonzero(values < values[-1] * epsilon(covariance) ** 0.75))
    if n_flat == 0:
        return covariance
    flat, _ = xp.linalg.qr(vectors[:, :n_flat] / scale[:, None])
    return covariance + flat @ flat.T
