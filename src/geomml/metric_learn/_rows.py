"""The estimators that learn from rows with no pairs drawn. For all but RCA, a negative label is one more class."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from geomml._core.arrays import Floats
from geomml._core.parameters import check_choice, check_count, check_number
from geomml._core.runtime.memory import check_fits
from geomml._core.runtime.notices import warn
from geomml._learners.base.checks import check_pairs_exist, checked_labels
from geomml._learners.estimators import lfda, lmnn, mlkr, rca
from geomml.metric_learn._base import FromRows, constraints_of
from geomml.metric_learn._matrices import start_named
from geomml.metric_learn._renamed import UNSET


class Covariance(FromRows):
    """The Mahalanobis distance of the rows' own covariance, or of its pseudo-inverse. It needs no y.

    Examples
    --------
    >>> from geomml.metric_learn import Covariance
    >>> Covariance().fit([[0], [2], [4]]).components_.round(6).tolist()
    [[0.5]]
    """

    preprocessor: Any = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """y is ignored."""
        return self._fit(X)

    def _learn(self, X: Floats) -> None:
        if len(X) < 2:
            raise ValueError("X has 1 sample, but a covariance needs at least 2.")
        # It is RCA on one chunk, whose covariance divides by n rather than n − 1.
        self.components_ = rca.RCA(standardize=False).fit(X, np.zeros(len(X))).components_ * (1 - 1 / len(X)) ** 0.5


class LFDA(FromRows):
    """`geomml.LFDA`, whose `n_neighbors` and `embedding` are `k` and `embedding_type` here.

    `k=None` is one less than the number of columns, from 1 to 7.

    Examples
    --------
    >>> from geomml import datasets, metric_learn
    >>> metric_learn.LFDA(n_components=2, k=5).fit_transform(*datasets.load("iris")).shape
    (150, 2)
    """

    n_components: int | None = None
    k: int | None = None
    embedding_type: str = "weighted"
    preprocessor: Any = None

    def _learn(self, X: Floats, y: Any) -> None:
        k = min(max(X.shape[1] - 1, 1), 7) if self.k is None else check_count("k", self.k)
        embedding = check_choice("embedding_type", self.embedding_type, ("weighted", "orthonormalized", "plain"))
        self._adopt(lfda.LFDA(k, embedding=embedding, **self._passed("n_components")).fit(X, y))


class LMNN(FromRows):
    """`geomml.LMNN`. `labels_` numbers the classes from 0, and `k` is the old name of `n_neighbors`.

    `init`, `min_iter`, `learn_rate`, `convergence_tol` and `random_state` have no effect: the solver finds its own
    steps, and the optimum does not depend on the start.

    Examples
    --------
    >>> from geomml import datasets, metric_learn
    >>> metric_learn.LMNN(n_neighbors=5, learn_rate=1e-6).fit_transform(*datasets.load("iris")).shape
    (150, 4)
    """

    _new_names: ClassVar = {"k": "n_neighbors"}

    init: Any = "auto"
    n_neighbors: int = 3
    min_iter: int = 50
    max_iter: int = 1000
    learn_rate: float = 1e-7
    regularization: float = 0.5
    convergence_tol: float = 1e-3
    verbose: bool = False
    preprocessor: Any = None
    n_components: int | None = None
    random_state: Any = None
    k: Any = UNSET

    def _learn(self, X: Floats, y: Any) -> None:
        settings = self._passed("n_neighbors", "max_iter", "n_components", "verbose")
        # metric-learn takes 0 and 1 too, at which the optimum is unbounded or puts all rows in one place.
        pull = check_number("regularization", self.regularization, 0, 1)
        self._adopt(lmnn.LMNN(regularization={0.0: 0.01, 1.0: 0.99}.get(pull, pull), **settings).fit(X, y))
        self.labels_ = np.arange(len(checked_labels(y, len(X))[0]))


class NCA(FromRows):
    """scikit-learn's `NeighborhoodComponentsAnalysis`, which describes the parameters. It needs n by n arrays.

    Examples
    --------
    >>> from geomml import datasets, metric_learn
    >>> metric_learn.NCA(n_components=2).fit_transform(*datasets.load("iris")).shape
    (150, 2)
    """

    init: Any = "auto"
    n_components: int | None = None
    max_iter: int = 100
    tol: float | None = None
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def _learn(self, X: Floats, y: Any) -> None:
        codes = checked_labels(y, len(X))[1]
        check_pairs_exist(np.bincount(codes))
        needed = 48 * len(X) ** 2 + 300 * X.shape[1] ** 2 * (self.n_components is None)
        check_fits(needed, f"NCA on {len(X):,} by {X.shape[1]:,} values", "Use fewer, or geomml.LocalGMML.")
        nca = NeighborhoodComponentsAnalysis(
            self.n_components,
            init=self.init if isinstance(self.init, str) else np.array(self.init, dtype=float),
            max_iter=self.max_iter,
            tol=1e-8 if self.tol is None else self.tol,
            verbose=int(self.verbose),
            random_state=self.random_state,
        )
        self._adopt(nca.fit(X, codes))
        if nca.n_iter_ >= self.max_iter:
            warn(ConvergenceWarning(f"NCA did not converge in max_iter={self.max_iter} iterations. Raise it or tol."))


class MLKR(FromRows):
    """`geomml.MLKR`, with every row scored. `init` is "auto", "pca", "identity", "random" or an L.

    Examples
    --------
    >>> from geomml import datasets, metric_learn
    >>> X, _ = datasets.load("iris")
    >>> metric_learn.MLKR().fit_transform(X[:, :3], X[:, 3]).shape
    (150, 3)
    """

    n_components: int | None = None
    init: Any = "auto"
    tol: float | None = None
    max_iter: int = 1000
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None

    def _learn(self, X: Floats, y: Any) -> None:
        n_outputs = X.shape[1] if self.n_components is None else check_count("n_components", self.n_components)
        start = start_named(self.init, X, n_outputs, self.random_state)
        settings = self._passed("n_components", "max_iter", "verbose", *["tol"] * (self.tol is not None))
        self._adopt(mlkr.MLKR(init=start, max_scored_rows=None, **settings).fit(X, y))


class RCA(FromRows):
    """`geomml.RCA`.

    Examples
    --------
    >>> from geomml.metric_learn import RCA
    >>> RCA().fit([[0], [4], [9], [13], [50]], chunks=[0, 0, 1, 1, -1]).components_.round(6).tolist()
    [[0.5]]
    """

    n_components: int | None = None
    preprocessor: Any = None

    def fit(self, X: Any, chunks: Any) -> Self:
        """`chunks` numbers each row's chunk, and is -1 for a row in none."""
        return self._fit(X, chunks)

    def _learn(self, X: Floats, chunks: Any) -> None:
        self._adopt(rca.RCA(**self._passed("n_components")).fit(X, chunks))


class RCA_Supervised(FromRows):
    """`RCA` on `n_chunks` chunks of `chunk_size` rows, drawn from classes. `num_chunks` is the old name of the first.

    Examples
    --------
    >>> from geomml import datasets, metric_learn
    >>> metric_learn.RCA_Supervised(n_chunks=30).fit_transform(*datasets.load("iris")).shape
    (150, 4)
    """

    n_components: int | None = None
    n_chunks: int = 100
    chunk_size: int = 2
    preprocessor: Any = None
    random_state: Any = None
    num_chunks: Any = UNSET

    def _learn(self, X: Floats, y: Any) -> None:
        size = check_count("chunk_size", self.chunk_size, low=2)
        chunks = constraints_of(y, len(X)).chunks(self.n_chunks, size, self.random_state)
        if self.n_chunks * (size - 1) < X.shape[1]:
            warn(f"These chunks vary in fewer directions than X's {X.shape[1]} columns. Raise n_chunks or chunk_size.")
        self._adopt(rca.RCA(**self._passed("n_components")).fit(X, chunks))
