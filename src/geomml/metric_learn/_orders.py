"""SCML and LSML: on given tuples, and on tuples drawn from the rows whose label is not negative."""

from typing import Any, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.matrices.linear_map import dense_span
from geomml._core.parameters import check_choice, check_count, checked_generator
from geomml._learners.base.checks import check_pairs_exist, weights_or_ones
from geomml._learners.base.tuple_learner import sides_of
from geomml._learners.solvers.scml import local_discriminants
from geomml.metric_learn._base import FromRows, Mahalanobis, constraints_of, drawn_pairs
from geomml.metric_learn._matrices import metric_named
from geomml.metric_learn._renamed import UNSET
from geomml.pairs import QuadrupletLSML, TripletSCML


class _FromOrders(Mahalanobis):
    classes_ = np.array([0, 1])  # as in metric-learn, where it lets scikit-learn's scorers work

    def _margins(self, tuples: Any) -> Floats:
        self._map()
        near, far = sides_of(self._read(tuples, self._size))
        return self.pair_distance(far) - self.pair_distance(near)


class _NearestCounts(Mahalanobis):
    k_genuine: int = 3
    k_impostor: int = 10


class _SCML(Mahalanobis):
    beta: float = 1e-5
    basis: Any = "triplet_diffs"
    n_basis: int | None = None
    gamma: float = 5e-3
    max_iter: int = 10000
    output_iter: int = 500
    batch_size: int = 10
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def _learn_triplets(self, triplets: np.ndarray, points: Floats | None, basis: Any) -> None:
        if isinstance(basis, str):
            check_choice("basis", basis, ("lda", "triplet_diffs"))
            if basis == "lda":
                raise ValueError("basis='lda' needs classes. Use SCML_Supervised, or basis='triplet_diffs'.")
        settings = self._passed("beta", "n_basis", "max_iter", "verbose", "random_state")
        learner = TripletSCML(basis=None if isinstance(basis, str) else basis, **settings)
        self._adopt(learner.fit(triplets, points=points))


class _LSML(Mahalanobis):
    tol: float = 1e-3
    max_iter: int = 1000
    prior: Any = "identity"

    def _learn_quadruplets(self, quadruplets: Floats, weights: Any) -> None:
        weights = weights_or_ones(weights, len(quadruplets))
        prior = metric_named("prior", self.prior, quadruplets, self.random_state)
        learner = QuadrupletLSML(prior=prior, **self._passed("tol", "max_iter", "verbose"))
        self._adopt(learner.fit(quadruplets, sample_weight=weights))
        self.w_ = weights / weights.sum()


class SCML(_SCML, _FromOrders):
    """`geomml.pairs.TripletSCML`. `basis` is "triplet_diffs" or an array with one direction a row.

    `gamma`, `output_iter` and `batch_size` have no effect: the solver uses every triplet at each step.

    Examples
    --------
    >>> from geomml.metric_learn import SCML
    >>> triplets = [[[0, 0], [0, 3], [2, 0]], [[1, 1], [1, 5], [4, 1]]]
    >>> SCML(random_state=0).fit(triplets).score(triplets)
    1.0
    """

    _size = 3

    def fit(self, triplets: Any, y: Any = None) -> Self:
        """In each (a, b, c), b should be nearer to a than c is. y is ignored."""
        return self._fit(triplets)

    def decision_function(self, triplets: Any) -> Floats:
        """d(a, c) − d(a, b), which is positive where the order holds."""
        return self._margins(triplets)

    def predict(self, triplets: Any) -> Ints:
        """+1 where the order holds, and otherwise -1."""
        return np.where(self._margins(triplets) > 0, 1, -1)

    def score(self, triplets: Any, y: Any = None) -> float:
        """The share of triplets whose order holds. y is ignored."""
        return float(np.mean(self._margins(triplets) > 0))

    def _learn(self, triplets: Floats) -> None:
        self._learn_triplets(triplets, None, self.basis)


class SCML_Supervised(_SCML, _NearestCounts, FromRows):
    """`SCML` on each row's `k_genuine` nearest in its class and `k_impostor` nearest outside it.

    `basis="lda"` takes Fisher's discriminants in small regions. `gamma`, `output_iter` and `batch_size` have no effect.

    Examples
    --------
    >>> from geomml import datasets, metric_learn
    >>> metric_learn.SCML_Supervised(random_state=0).fit_transform(*datasets.load("iris")).shape
    (150, 4)
    """

    basis: Any = "lda"

    def _learn(self, X: Floats, y: Any) -> None:
        constraints, basis = constraints_of(y, len(X)), self.basis
        known = constraints.partial_labels >= 0
        codes = constraints.partial_labels[known]
        check_pairs_exist(np.bincount(codes))
        triplets, span = constraints.generate_knntriplets(X, self.k_genuine, self.k_impostor), None
        if isinstance(basis, str) and basis == "lda":
            if X.shape[1] > len(codes):
                # Each region costs a d by d solve, so wide rows are taken in their span.
                span = dense_span(X[known])[0]
                X = span.project(X)
            count = None if self.n_basis is None else check_count("n_basis", self.n_basis)
            basis = local_discriminants(X[known], codes, count, checked_generator(self.random_state))
        self._learn_triplets(triplets, X, basis)
        if span is not None:
            self.components_ = span.expand(self.components_)


class LSML(_LSML, _FromOrders):
    """`geomml.pairs.QuadrupletLSML`. `w_` is the weights' shares.

    Examples
    --------
    >>> from geomml.metric_learn import LSML
    >>> quadruplets = [[[0, 0], [0, 1], [0, 0], [3, 0]], [[1, 1], [1, 9], [1, 1], [9, 9]]]
    >>> LSML().fit(quadruplets, weights=[3, 1]).w_.tolist()
    [0.75, 0.25]
    """

    _size = 4

    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def fit(self, quadruplets: Any, weights: Any = None) -> Self:
        """In each (a, b, c, d), a and b should be nearer than c and d are."""
        return self._fit(quadruplets, weights)

    def decision_function(self, quadruplets: Any) -> Floats:
        """d(c, d) − d(a, b), which is positive where the order holds."""
        return self._margins(quadruplets)

    def predict(self, quadruplets: Any) -> Ints:
        """+1 where the order holds, and otherwise -1."""
        return np.where(self._margins(quadruplets) > 0, 1, -1)

    def score(self, quadruplets: Any, y: Any = None) -> float:
        """The share of quadruplets whose order holds. y is ignored."""
        return float(np.mean(self._margins(quadruplets) > 0))

    _learn = _LSML._learn_quadruplets


class LSML_Supervised(_LSML, FromRows):
    """`LSML` on quadruplets of a similar and a dissimilar pair, with one of `weights` each.

    Examples
    --------
    >>> from geomml import datasets, metric_learn
    >>> metric_learn.LSML_Supervised(n_constraints=200).fit_transform(*datasets.load("iris")).shape
    (150, 4)
    """

    n_constraints: int | None = None
    weights: Any = None
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None
    num_constraints: Any = UNSET

    def _learn(self, X: Floats, y: Any) -> None:
        index = drawn_pairs(y, len(X), self.n_constraints, self.random_state, same_length=True)
        self._learn_quadruplets(X[np.column_stack(index)], self.weights)
