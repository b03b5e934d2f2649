"""The course of every fit, what every fitted metric offers, and its form for labelled rows."""

import inspect
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from geomml._core.arrays import Array, Ints, is_immutable, is_tensor, namespace, to_host, widened, widest_float
from geomml._core.matrices.linalg import NotPositiveDefinite
from geomml._core.matrices.linear_map import LinearMap
from geomml._core.runtime.notices import warn
from geomml._core.runtime.threads import blas_for
from geomml._core.stats.labels import by_first_appearance
from geomml._learners.base.checks import checked_classes
from geomml._learners.base.estimator import Estimator, fitting_afresh
from geomml._learners.base.inputs import check_finite, checked_rows, naming_bad_columns
from geomml._learners.base.settings import Check, checked_settings
from geomml._learners.supervision.base import Supervision
from geomml._learners.supervision.classes import Classes
from geomml._learners.supervision.pairs import PairSet
from geomml._storage.pickling import PicklesAsRecord


@dataclass(frozen=True)
class FittedMetric:
    """What a learner has fitted: its map L, and the variances that its importances need."""

    linear_map: LinearMap
    variance: Array  # of each training column


@dataclass(frozen=True)
class DistanceFunction(PicklesAsRecord):
    """The learned distance between two rows. A class rather than a closure, so that it pickles."""

    linear_map: LinearMap

    def __call__(self, u: Any, v: Any, squared: bool = False) -> float:
        first, second = (widened(to_host(row)).reshape(1, -1) for row in (u, v))
        if not first.size == second.size == self.linear_map.n_inputs:
            raise ValueError(
                f"u and v must each hold {self.linear_map.n_inputs} numbers, "
                f"but they hold {first.size} and {second.size}."
            )
        value = float(np.sum(self.linear_map.apply(first - second) ** 2))
        if not np.isfinite(value):
            check_finite(np.vstack([first, second]))
        return value if squared else value**0.5


class MetricLearner(ClassNamePrefixFeaturesOutMixin, Estimator):
    """A learned distance d(x, x′) = ‖L(x − x′)‖.

    A subclass for each kind of supervision gives `fit` its signature and supplies `_supervision`. A learner
    supplies `_solver`, which gets that supervision and the checked parameters by name.
    """

    n_components: int | None = None

    _solver: ClassVar[Any]
    _supervision: ClassVar[Any]
    _own_checks: ClassVar[dict[str, Check]] = {}  # for a parameter that means something else in other learners
    _native_arrays = False  # whether tensors and sparse matrices are taken as they are

    @property
    def components_(self) -> Array:
        """L, of shape (n_outputs, n_features). For wide data it is built on each request."""
        return self._fitted_metric().linear_map.matrix()

    @property
    def feature_importances_(self) -> Array:
        """Each column's A_jj · variance_j as a share of their sum, which no unit changes."""
        fitted = self._fitted_metric()
        weights = fitted.linear_map.column_weights() * fitted.variance
        return weights / namespace(weights).sum(weights)

    def transform(self, X: Any) -> Array:
        """X Lᵀ, with no centring: Euclidean distance there is the learned distance. float32 stays float32."""
        linear_map = self._fitted_metric().linear_map
        X = checked_rows(self, X, reset=False, native=self._native_arrays)
        if X.dtype != namespace(X).float32:
            X = namespace(X).astype(X, widest_float(X), copy=False) if is_tensor(X) else X.astype(float, copy=False)
        check_finite(X, self._column_names)
        return linear_map.apply(X)

    def get_mahalanobis_matrix(self) -> Array:
        """A = LᵀL, of shape (n_features, n_features)."""
        components = self.components_
        return components.T @ components

    def pair_distance(self, pairs: Any) -> Array:
        """The distance within each of `pairs`, of shape (n_pairs, 2, n_features)."""
        self._fitted_metric()
        pairs = pairs if is_tensor(pairs) else np.asarray(pairs)
        if pairs.ndim != 3 or tuple(pairs.shape[1:]) != (2, self.n_features_in_) or pairs.shape[0] == 0:
            raise ValueError(
                f"pairs must have shape (n_pairs, 2, {self.n_features_in_}) and not be empty, "
                f"but its shape is {tuple(pairs.shape)}."
            )
        points = namespace(pairs).reshape(pairs, (-1, pairs.shape[2]))
        points = points if points.dtype == namespace(points).float32 else widened(points)
        check_finite(points, self._column_names)
        return self._distances(points, np.arange(points.shape[0]).reshape(-1, 2))

    def get_metric(self) -> DistanceFunction:
        """A picklable `metric(u, v, squared=False)` that later refits do not change."""
        return DistanceFunction(self._fitted_metric().linear_map)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self._fitted_metric().linear_map.n_outputs

    @property
    def _may_use_span(self) -> bool:
        return isinstance(getattr(self, "prior", "identity"), str)

    def _fitted_metric(self) -> FittedMetric:
        check_is_fitted(self)
        return self._metric

    def _fit(self, X: Any, *targets: Any) -> Self:
        with fitting_afresh(self):
            X = self._training_input(X)
            with naming_bad_columns(X[0] if isinstance(X, tuple) else X, self._column_names):
                self._learn(X, checked_settings(self, self._own_checks), *targets)
        return self

    def _learn(self, X: Any, settings: dict[str, Any], *targets: Any) -> None:
        self._solve(self._supervision(X, *targets), settings)

    def _training_input(self, X: Any) -> Any:
        """Sets `n_features_in_`."""
        return checked_rows(self, X, reset=True, native=self._native_arrays)

    def _solve(self, supervision: Supervision, settings: dict[str, Any]) -> None:
        name, wanted = type(self).__name__, inspect.signature(self._solver).parameters
        try:
            with blas_for(supervision.rank):
                learned = self._solver(supervision, **{key: settings[key] for key in wanted if key in settings})
        except (np.linalg.LinAlgError, NotPositiveDefinite) as error:
            raise ValueError(
                f"X is too badly conditioned for {name} with these settings. "
                "Use standardize=True and the default prior, and look for extreme outliers."
            ) from error
        if learned.converged is not None and getattr(self, "verbose", False):
            outcome = "converged" if learned.converged else "stopped"
            print(f"[{name}] {outcome} after {learned.attributes['n_iter_']} iterations")
        if learned.converged is not None and not learned.converged:
            usual = f"did not converge in max_iter={settings['max_iter']} iterations. Raise max_iter or tol."
            warn(ConvergenceWarning(f"{name} {learned.obstacle or usual}"))
        warn(*learned.cautions)
        self.__dict__.update(learned.attributes)
        self._metric = FittedMetric(learned.linear_map, supervision.coordinates.variance)

    def _distances(self, points: Array, index: Ints) -> Array:
        if is_immutable(points):
            return namespace(points).asarray(self._distances(to_host(points), index))
        xp, linear_map = namespace(points), self._fitted_metric().linear_map
        blocks = PairSet(points, index, np.empty(0)).made_blocks()
        distances = xp.concat([xp.linalg.vector_norm(linear_map.apply(block), axis=1) for block, _ in blocks])
        return xp.astype(distances, xp.float32) if points.dtype == xp.float32 else distances


class IterativeLearner(MetricLearner):
    """Its solver gets these, with the learner's own `tol`, as one `stop`."""

    max_iter: int = 1000
    verbose: bool = False


class LabelLearner(MetricLearner):
    standardize: bool = True

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the metric from rows and their class labels."""
        return self._fit(X, y)

    def _supervision(self, X: Array, y: Any) -> Supervision:
        codes = checked_classes(y, X.shape[0])[1]
        return Classes.of_rows(X, by_first_appearance(codes), None, self.standardize, self._may_use_span)
