"""The GMML estimator, and what its `partial_fit` remembers between chunks."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from geomml._core.arrays import Array, Floats, Ints, detached, diagonal, is_dask, is_tensor, namespace, to_host
from geomml._core.parameters import number_or_auto
from geomml._core.runtime.memory import SOLVE_MATRICES, check_fits
from geomml._core.runtime.notices import warn
from geomml._core.stats.coordinates import NonFinite
from geomml._core.stats.moments import ClassStatistics
from geomml._core.stats.summarise import summarise
from geomml._core.stats.summary import Summary
from geomml._learners.base.checks import checked_labels, checked_weights, warn_if_measurements
from geomml._learners.base.estimator import fitting_afresh
from geomml._learners.base.inputs import checked_rows, naming_bad_columns
from geomml._learners.base.learner import FittedMetric
from geomml._learners.base.scalable_learner import ScalableLearner
from geomml._learners.base.settings import checked_settings
from geomml._learners.solvers.gmml import learn_gmml
from geomml._learners.supervision.classes import Classes


@dataclass(frozen=True)
class ClosedForm:
    """GMML's checked settings, as they were at the last chunk."""

    t: float
    regularization: float | str
    prior: Any
    n_components: int | None


@dataclass(frozen=True)
class ClassStream:
    """What `partial_fit` carries from one chunk to the next."""

    classes: list[Any]
    statistics: ClassStatistics

    def __post_init__(self) -> None:
        # The sums are first measured from one of the rows, which a saved model must not hold.
        object.__setattr__(self, "statistics", self.statistics.measured_from_mean())

    def merged(self, chunk: "ClassStream") -> "ClassStream":
        classes = list(dict.fromkeys([*self.classes, *chunk.classes]))
        position = {label: code for code, label in enumerate(classes)}
        before, after = (
            part.statistics.renumbered(np.array([position[label] for label in part.classes]), len(classes))
            for part in (self, chunk)
        )
        return ClassStream(classes, before.merged(after))


def is_cheap_to_keep(n_classes: int, n_features: int) -> bool:
    """Whether `fit` keeps a scatter for each class, so that `partial_fit` can follow it."""
    return n_classes <= 128 and n_classes * n_features**2 * 8 <= 1 << 24


def extended(stream: ClassStream | None, X: Array, y: Any, sample_weight: Any) -> ClassStream | None:
    """The stream with one more chunk. A chunk needs two matrices for each of its classes: its own, and the merged."""
    (classes, codes), width = checked_labels(y, X.shape[0]), X.shape[1]
    weights = checked_weights(sample_weight, len(codes), may_vanish=True)
    if weights is not None and not weights.any():
        return stream
    n_classes = len({*classes.tolist(), *(stream.classes if stream else [])})
    check_fits(
        (2 * len(classes) + SOLVE_MATRICES) * width**2 * 8,
        f"partial_fit keeps a {width:,} by {width:,} matrix for each of {n_classes:,} classes. This chunk",
        "Use fit on a memory map or a Dask collection, or `geomml fit --stream`: these keep two matrices in all.",
    )
    chunk = ClassStream(classes.tolist(), summarise(X, codes, len(classes), weights, None))
    sums = sum(diagonal(scatter) for scatter in chunk.statistics.scatters.values())
    finite = np.isfinite(to_host(sums)) & np.isfinite(to_host(chunk.statistics.means)).all(axis=0)
    if not finite.all():
        raise NonFinite(np.flatnonzero(~finite))
    return chunk if stream is None else stream.merged(chunk)


class GMML(ScalableLearner):
    """Geometric Mean Metric Learning: a closed form over every pair of rows.

    Parameters
    ----------
    t : float in [0, 1], default=0.5
        The place on the geodesic. 0 only shrinks similar pairs; 1 only spreads dissimilar ones.
    regularization : float >= 0 or "auto", default=1e-6
        λ, the pull towards the prior. "auto" grows with the columns for each row, and sets `regularization_`. Use it
        where the rows are fewer than twice the columns.
    prior : "identity", "covariance" or array of shape (n_features, n_features), default="identity"
        A0. "covariance" is the inverse of the rows' covariance. A matrix is in the input's units.
    target : {"classes", "continuous"}, default="classes"
        What y holds. It is never guessed. With "continuous", pairs are the more similar the closer their values.
    standardize : bool, default=True
        Solve on columns of unit variance and fold the scales back in, so that no unit changes a neighbour.
    n_components : int or None, default=None
        Keep this many outputs, the most useful first.

    Attributes
    ----------
    components_ : array of shape (n_outputs, n_features)
    feature_importances_ : array of shape (n_features,)

    Notes
    -----
    With S and D the means of (x − x′)(x − x′)ᵀ over all same-class and all different-class pairs,

        A = (S + λ A0⁻¹)⁻¹ #ₜ (D + λ A0).

    S and D come from class statistics in O(n d²). X may be a memory map, a sparse matrix, a Dask
    collection or a tensor of any array API library.

    References
    ----------
    Zadeh, Hosseini and Sra, "Geometric Mean Metric Learning", ICML 2016, PMLR 48:2464-2471.

    Examples
    --------
    >>> from geomml import GMML, datasets
    >>> X, y = datasets.load("wine")
    >>> model = GMML().fit(X, y)
    >>> model.components_.shape
    (13, 13)
    >>> first, same_class, other_class = X[0], X[1], X[-1]
    >>> distance = model.get_metric()
    >>> distance(first, same_class) < distance(first, other_class)
    True
    """

    _solver = staticmethod(learn_gmml)

    _stream: ClassStream = field(init=False)  # present when `partial_fit` can carry on
    _pending: tuple[ClosedForm, bool] = field(init=False)  # settings, and `standardize`, yet to be solved with
    _native_arrays = True
    _own_checks: ClassVar = {"regularization": number_or_auto}

    t: float = field(default=0.5, kw_only=False)
    regularization: float | str = 1e-6
    prior: Any = "identity"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the metric afresh. A pair weighs the product of its rows' `sample_weight`."""
        return self._fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. Any split and order of the rows gives the metric of `fit` on all of them.

        It keeps a d by d matrix for each class, and solves when the metric is next used. After `fit` it
        carries on where `fit` kept those matrices (few classes, and more rows than columns); otherwise it
        raises ValueError. A chunk that is refused changes nothing.
        """
        if self.target == "continuous":
            raise ValueError("partial_fit cannot rank a continuous target that comes in chunks. Use fit, or bin y.")
        if is_dask(X):
            raise ValueError("partial_fit takes rows that are in memory. Pass a Dask collection to fit.")
        if getattr(X, "shape", (1,))[:1] == (0,) and y is not None and len(y) == 0:
            return self
        stream = getattr(self, "_stream", None)
        started = stream is not None or hasattr(self, "_metric")
        with nullcontext() if started else fitting_afresh(self):
            X = checked_rows(self, X, reset=not started, native=True)
            if started and stream is None:
                raise ValueError(
                    "partial_fit cannot carry on from this fit, which kept no matrix for each class (the data had "
                    "many classes, were wide, or were not in memory). Pass every chunk to partial_fit on a new GMML."
                )
            settings = checked_settings(self, self._own_checks)
            with naming_bad_columns(X, self._column_names):
                stream = extended(stream, detached(X), y, sample_weight)
        if stream is not None:
            self._stream = stream
            self._pending = ClosedForm(*(settings[each.name] for each in fields(ClosedForm))), self.standardize
            self.__dict__.pop("_metric", None)
        return self

    def transform(self, X: Any) -> Array:
        """X Lᵀ, with no centring. float32 stays float32, a tensor stays on its device, and Dask stays lazy."""
        # scikit-learn's own rule, for users who turn its dispatch on.
        learned = self._fitted_metric().variance
        if get_config()["array_api_dispatch"] and is_tensor(learned) and namespace(X) is not namespace(learned):
            raise ValueError("With array_api_dispatch, GMML.transform() must use the same namespace as fit.")
        return super().transform(X)

    def __sklearn_is_fitted__(self) -> bool:
        with suppress(NotFittedError):
            self._solve_pending()
        return hasattr(self, "_metric")

    def _unsaved_state(self) -> tuple[str, ...]:
        """After `fit`, a file omits the class statistics if a class has so few rows that they would show them."""
        is_from_fit = hasattr(self, "_stream") and not hasattr(self, "_pending")
        return ("stream",) if is_from_fit and np.isin(self._stream.statistics.totals, (1, 2)).any() else ()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = True
        return tags

    def _fitted_metric(self) -> FittedMetric:
        self._solve_pending()
        return super()._fitted_metric()

    def _solve_pending(self) -> None:
        if hasattr(self, "_pending") and not hasattr(self, "_metric"):
            closed_form, standardize = self._pending
            try:
                classes = self._summarised(self._stream.statistics, standardize, closed_form.n_components)
                warn_if_measurements(self._stream.classes, self._stream.statistics.totals)
                self._solve(classes, vars(closed_form))
            except ValueError as error:
                raise NotFittedError(f"The rows given to partial_fit make no metric yet: {error}") from None

    def _of_summary(self, summary: Summary) -> Classes:
        return self._summarised(summary.statistics, self.standardize, self.n_components)

    def _of_rows(self, X: Array, classes: Any, codes: Ints, weights: Floats | None) -> Classes:
        if X.shape[1] > X.shape[0] or not is_cheap_to_keep(len(classes), X.shape[1]):
            return Classes.of_rows(X, codes, weights, self.standardize, self._may_use_span)
        self._stream = ClassStream(classes.tolist(), summarise(X, codes, len(classes), weights, None))
        return Classes.of_statistics(self._stream.statistics, self.standardize, X, codes, weights)

    def _summarised(self, statistics: ClassStatistics, standardize: bool, n_components: int | None) -> Classes:
        classes = self._classes_from(statistics, standardize)
        if n_components and n_components > (n_fixed := classes.separating_rank()):
            warn(
                f"{n_components} outputs were asked for, but the class means fix only {n_fixed}. The rows "
                "are not in memory, so the rest are chosen by spread, not by neighbours as fit would."
            )
        return classes
