"""ITML, SDML and MMC: on given pairs, and on pairs drawn from the rows whose label is not negative."""

from typing import Any, Self

import numpy as np

from geomml._core.arrays import Floats
from geomml._core.parameters import check_number
from geomml._core.runtime.notices import warn
from geomml._learners.estimators import mmc
from geomml._learners.solvers.sdml import Unbounded, with_exact_zeros
from geomml.metric_learn._base import FromRows, Mahalanobis, drawn_pairs
from geomml.metric_learn._matrices import metric_named
from geomml.metric_learn._pair_classifier import FromPairs
from geomml.metric_learn._renamed import UNSET
from geomml.metric_learn.constraints import wrap_pairs
from geomml.pairs import PairITML, PairMMC, PairSDML

HARD_GAMMA = 1e6  # stands for infinity
DEFAULT_BALANCE = 0.5


class _FromDrawnPairs(FromRows):
    def _learn(self, X: Floats, y: Any, **extras: Any) -> None:
        pairs, signs = wrap_pairs(X, drawn_pairs(y, len(X), self.n_constraints, self.random_state))
        # The user did not choose these pairs, so needs no word of those that join equal rows.
        usable = (signs == 1) | (pairs[:, 0] != pairs[:, 1]).any(axis=1)
        self._learn_pairs(pairs[usable], signs[usable] == 1, **extras)


class _ITML(Mahalanobis):
    gamma: float = 1.0
    max_iter: int = 1000
    tol: float = 1e-3

    def _learn_pairs(self, pairs: Floats, similar: np.ndarray, bounds: Any) -> None:
        learner = PairITML(
            gamma=HARD_GAMMA if self.gamma == np.inf else self.gamma,
            bounds=None if bounds is None else [bound or 1e-9 for bound in np.ravel(bounds).tolist()],  # type: ignore[arg-type]
            prior=metric_named("prior", self.prior, pairs, self.random_state),
            **self._passed("max_iter", "verbose"),
        )
        self._adopt(learner.fit(pairs, similar))
        self.bounds_ = np.array(learner.bounds_)


class _SDML(Mahalanobis):
    balance_param: float | None = DEFAULT_BALANCE
    sparsity_param: float = 0.01
    prior: Any = "identity"

    def _learn_pairs(self, pairs: Floats, similar: np.ndarray) -> None:
        prior = metric_named("prior", self.prior, pairs, self.random_state)
        learner = PairSDML(prior=prior, **self._passed("balance_param", "sparsity_param", "verbose"))
        # Here balance_param weighs sums over pairs, and there means. Stretching each pair makes up for that.
        halves = (pairs[:, :1] - pairs[:, 1:]) / 2
        counts = np.where(similar, similar.sum(), np.sum(~similar & halves.any(axis=(1, 2))))
        stretched = pairs + halves * (np.sqrt(counts)[:, None, None] - 1) * [[1], [-1]]
        try:
            learner.fit(stretched, similar)
        except Unbounded:
            if self.balance_param != DEFAULT_BALANCE:
                raise
            learner.set_params(balance_param=None).fit(stretched, similar)
            warn(
                f"With balance_param={DEFAULT_BALANCE} the objective can be unbounded on these pairs, so "
                f"{learner.balance_param_:.4g} was used. Pass that value or None to be rid of this warning."
            )
        self.components_ = learner.components_

    def get_mahalanobis_matrix(self) -> Floats:
        """LᵀL, with the penalty's zeros exact."""
        return with_exact_zeros(super().get_mahalanobis_matrix())


class _MMC(Mahalanobis):
    max_iter: int = 100
    max_proj: int = 10000

    _shrinkage = 0.0

    def _learn_pairs(self, pairs: Floats, similar: np.ndarray) -> None:
        start = metric_named("init", self.init, pairs, self.random_state, definite=False)
        learner = PairMMC(shrinkage=self._shrinkage, **self._passed("diagonal", "max_iter", "tol", "verbose"))
        self._adopt(learner.fit(pairs, similar))
        # Only the scale is left to set. In full, the similar pairs' squares sum to a hundredth of what init gives.
        steps = pairs[similar, 0] - pairs[similar, 1]
        budget = np.vdot(steps if isinstance(start, str) else steps @ start, steps) / 100
        scale = check_number("diagonal_c", self.diagonal_c, strict=True) if self.diagonal else budget or 1.0
        self.components_ = self.components_ * scale**0.5
        self.A_, self.converged_ = self.get_mahalanobis_matrix(), learner.n_iter_ < self.max_iter


class ITML(_ITML, FromPairs):
    """`geomml.pairs.PairITML`. `tol`, once `convergence_threshold`, has no effect: the solver has its own test.

    Examples
    --------
    >>> from geomml.metric_learn import ITML
    >>> pairs = [[[0, 0], [0, 3]], [[1, 1], [1, 5]], [[0, 0], [2, 0]], [[1, 4], [4, 4]]]
    >>> ITML().fit(pairs, [1, 1, -1, -1], bounds=(1, 9)).predict(pairs).tolist()
    [1, 1, -1, -1]
    """

    prior: Any = "identity"
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None
    convergence_threshold: Any = UNSET

    def fit(self, pairs: Any, y: Any, bounds: Any = None, calibration_params: Any = None) -> Self:  # type: ignore[override]
        """`bounds` are the squared distances that similar pairs should stay under, and dissimilar pairs above."""
        return self._fit(pairs, y, calibration_params, bounds=bounds)


class ITML_Supervised(_ITML, _FromDrawnPairs):
    """`ITML` on pairs drawn from classes. `tol`, once `convergence_threshold`, has no effect.

    Examples
    --------
    >>> from geomml import datasets, metric_learn
    >>> metric_learn.ITML_Supervised(n_constraints=200).fit_transform(*datasets.load("iris")).shape
    (150, 4)
    """

    n_constraints: int | None = None
    prior: Any = "identity"
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None
    num_constraints: Any = UNSET
    convergence_threshold: Any = UNSET

    def fit(self, X: Any, y: Any, bounds: Any = None) -> Self:
        """`bounds` are the squared distances that similar pairs should stay under, and dissimilar pairs above."""
        return self._fit(X, y, bounds=bounds)


class SDML(_SDML, FromPairs):
    """`geomml.pairs.PairSDML`, with `balance_param` weighing the sum over pairs rather than their means.

    Where the default of 0.5 is too large for a minimum to be sure, it warns and takes one that is not. So does None,
    in silence. Any other value that is too large is refused.

    Examples
    --------
    >>> from geomml.metric_learn import SDML
    >>> pairs = [[[0, 0], [0, 3]], [[1, 1], [1, 5]], [[0, 0], [2, 0]], [[1, 4], [4, 4]]]
    >>> SDML(balance_param=0.05).fit(pairs, [1, 1, -1, -1]).predict(pairs).tolist()
    [1, 1, -1, -1]
    """

    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None


class SDML_Supervised(_SDML, _FromDrawnPairs):
    """`SDML` on pairs drawn from classes.

    Examples
    --------
    >>> from geomml import datasets, metric_learn
    >>> metric_learn.SDML_Supervised(balance_param=1e-5).fit_transform(*datasets.load("iris")).shape
    (150, 4)
    """

    n_constraints: int | None = None
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None
    num_constraints: Any = UNSET


class MMC(_MMC, FromPairs):
    """`geomml.pairs.PairMMC`. `init`, or with `diagonal` `diagonal_c`, sets only the scale. `max_proj` has no effect.

    Examples
    --------
    >>> from geomml.metric_learn import MMC
    >>> pairs = [[[0, 0], [1, 3]], [[1, 1], [1, 5]], [[0, 0], [2, 0]], [[1, 4], [4, 4]]]
    >>> MMC().fit(pairs, [1, 1, -1, -1]).predict(pairs).tolist()
    [1, 1, -1, -1]
    """

    tol: float = 1e-3
    init: Any = "identity"
    diagonal: bool = False
    diagonal_c: float = 1.0
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None
    convergence_threshold: Any = UNSET


class MMC_Supervised(_MMC, _FromDrawnPairs):
    """`MMC` on pairs drawn from classes, with `geomml.MMC`'s trace of plain distance. `max_proj` has no effect.

    Examples
    --------
    >>> from geomml import datasets, metric_learn
    >>> metric_learn.MMC_Supervised(n_constraints=200).fit_transform(*datasets.load("iris")).shape
    (150, 4)
    """

    _shrinkage = mmc.MMC.shrinkage

    tol: float = 1e-6
    n_constraints: int | None = None
    init: Any = "identity"
    diagonal: bool = False
    diagonal_c: float = 1.0
    verbose: bool = False
    preprocessor: Any = None
    random_state: Any = None
    num_constraints: Any = UNSET
    convergence_threshold: Any = UNSET
