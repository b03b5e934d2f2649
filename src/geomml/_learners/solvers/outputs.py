"""What every solver returns: from its factor to the finished map, with the most useful outputs first."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.linalg

from geomml._core.arrays import Array, Floats, like, to_host
from geomml._core.matrices.linalg import with_fixed_signs
from geomml._core.matrices.linear_map import DenseMap, LinearMap
from geomml._learners.supervision.base import Supervision


@dataclass(frozen=True)
class Learned:
    linear_map: LinearMap
    attributes: dict[str, Any] = field(default_factory=dict)  # the estimator's, such as n_iter_
    converged: bool | None = None  # None where there is no optimum to iterate to
    obstacle: str = ""  # what stopped the solver short, if not max_iter
    cautions: tuple[Warning, ...] = ()  # for the estimator to raise


def output_map(supervision: Supervision, factor: Array, rest: float, n_components: int | None) -> LinearMap:
    """From a square factor in the solver's coordinates. `rest` scales what lies outside the span of wide rows."""
    if n_components is None:
        return supervision.coordinates.lift(factor, rest)
    return supervision.coordinates.lift_outputs(leading_directions(factor, supervision, n_components) @ factor)


def reduced(supervision: Supervision, linear_map: LinearMap, n_components: int | None) -> LinearMap:
    """The same for a map in the input's units, which may lead out of the span of wide rows."""
    if n_components is None:
        return linear_map
    coordinates = supervision.coordinates
    image, factor = np.linalg.qr(linear_map.apply(coordinates.axes(supervision.rank)).T)
    components = linear_map.followed_by(leading_directions(factor, supervision, n_components) @ image.T).components
    return DenseMap(with_fixed_signs(components * coordinates.scales()) * coordinates.unit)


def is_collapsed(supervision: Supervision, linear_map: LinearMap) -> bool:
    """Whether the rows all but coincide, beside the spread that their columns would give one by one."""
    axes = linear_map.apply(supervision.coordinates.axes(supervision.rank))
    spread = np.vdot(supervision.moments.covariance @ axes, axes)
    return bool(spread <= 1e-3 * linear_map.column_weights() @ supervision.coordinates.variance)


def leading_directions(factor: Array, supervision: Supervision, count: int, *, trusted: bool = False) -> Array:
    """Orthonormal rows in the space that `factor` maps to, so that projecting keeps the learned distance.

    They are ranked by D against S, and past the separating rank by neighbours. Outputs past the rank of the data
    are zero. A ridge keeps directions that the metric all but ignores from ranking high; it grows with the
    columns, as ratios overfit. A `trusted` factor was learned from neighbours already, so it gets the largest.
    """
    L, n_columns, moments = to_host(factor), len(supervision.coordinates.kept), supervision.moments
    similar, dissimilar = (L @ to_host(part) @ L.T for part in (moments.similar, moments.dissimilar))
    ridge = 1.0 if trusted else min(max(n_columns / 400, 0.05), 1.0)
    ranked = _by_ratio(dissimilar, similar, ridge / n_columns)
    head, tail = np.split(ranked, [len(ranked) if trusted else supervision.separating_rank()])
    if count > len(head) and len(tail) and (scatters := supervision.neighbor_scatters(L)):
        # Where L has low rank, the tail holds rounding error alone, of either sign.
        floor = 1e-12 * np.trace(sum(scatters)) * np.eye(len(tail))
        own, other = (tail @ scatter @ tail.T + floor for scatter in scatters)
        ranked = np.vstack([head, _by_ratio(other, own, ridge / (n_columns - len(head))) @ tail])
    padding = np.zeros((max(count - len(ranked), 0), len(L)))
    return like(np.vstack([ranked[:count], padding]), factor)


def _by_ratio(between: Floats, within: Floats, share_of_trace: float) -> Floats:
    """Generalised eigenvectors by falling eigenvalue, made orthonormal in that order, as rows."""
    ridge = share_of_trace * np.trace(between + within) / 2 or 1.0
    _, vectors = scipy.linalg.eigh(between, within + ridge * np.eye(len(within)), check_finite=False)
    return np.linalg.qr(vectors[:, ::-1])[0].T
