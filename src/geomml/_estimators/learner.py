"""The course of every fit, and what every fitted metric offers."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from geomml._core.arrays import Array, is_tensor, namespace, row_blocks, widened, widest_float
from geomml._core.matrices.linalg import NotPositiveDefinite
from geomml._core.matrices.linear_map import LinearMap
from geomml._core.runtime.notices import warn
from geomml._core.runtime.threads import blas_for
from geomml._estimators.fitted_state import fitting_afresh
from geomml._estimators.inputs import check_finite, checked_rows, output_names
from geomml._estimators.metric import DistanceFunction, FittedMetric
from geomml._estimators.settings import Check, checked_settings
from geomml._solvers.learned import Learned
from geomml._storage.pickling import PicklesAsEstimator
from geomml._supervision.base import Supervision


class MetricLearner(PicklesAsEstimator, TransformerMixin, BaseEstimator):
    """A learned distance d(x, x′) = ‖L(x − x′)‖.

    A subclass for each kind of supervision gives `fit` its signature and supplies `_supervision`. A learner
    supplies `_solver`, which gets that supervision and the checked parameters by name.
    """

    standardize: bool
    _metric: FittedMetric
    _solver: Callable[..., Learned]
    _supervision: Callable[..., Supervision]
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
        X = checked_rows(self, X, reset=False, native=self._takes_as_it_is(X))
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
        linear_map = self._fitted_metric().linear_map
        pairs = pairs if is_tensor(pairs) else np.asarray(pairs)
        if pairs.ndim != 3 or tuple(pairs.shape[1:]) != (2, self.n_features_in_) or pairs.shape[0] == 0:
            raise ValueError(
                f"pairs must have shape (n_pairs, 2, {self.n_features_in_}) and not be empty, "
                f"but its shape is {tuple(pairs.shape)}."
            )
        xp = namespace(pairs)
        distances = xp.concat(
            [
                self._lengths(linear_map, widened(pairs[block, 0, :]), widened(pairs[block, 1, :]))
                for block in row_blocks(pairs.shape[0], pairs.shape[2])
            ]
        )
        return xp.astype(distances, xp.float32) if pairs.dtype == xp.float32 else distances

    def get_metric(self) -> DistanceFunction:
        """A picklable `metric(u, v, squared=False)` that later refits do not change."""
        return DistanceFunction(self._fitted_metric().linear_map)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """One name an output: the class's name in lower case, and a number."""
        return output_names(self, self._fitted_metric().linear_map.n_outputs, input_features)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_metric")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _column_names(self) -> np.ndarray | None:
        return getattr(self, "feature_names_in_", None)

    @property
    def _may_use_span(self) -> bool:
        return isinstance(getattr(self, "prior", "identity"), str)

    def _takes_as_it_is(self, X: Any) -> bool:
        return self._native_arrays

    def _fitted_metric(self) -> FittedMetric:
        check_is_fitted(self)
        return self._metric

    def _fit(self, X: Any, *targets: Any) -> Self:
        with fitting_afresh(self):
            X = self._training_input(X)
            self._learn(X, checked_settings(self, self._own_checks), *targets)
        return self

    def _learn(self, X: Any, settings: dict[str, Any], *targets: Any) -> None:
        self._solve(self._supervision(X, *targets), settings)

    def _training_input(self, X: Any) -> Any:
        """Sets `n_features_in_`."""
        return checked_rows(self, X, reset=True, native=self._takes_as_it_is(X))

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

    def _lengths(self, linear_map: LinearMap, first: Array, second: Array) -> Array:
        check_finite(first, self._column_names)
        check_finite(second, self._column_names)
        return namespace(first).linalg.vector_norm(linear_map.apply(first - second), axis=1)
