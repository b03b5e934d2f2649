"""L-BFGS over a matrix, and the record that iterative solvers return."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from geomml._core.arrays import Floats
from geomml._core.runtime.deadline import check_deadline

Objective = Callable[[Floats], tuple[float, Floats]]  # the value and the gradient
Observer = Callable[[float], None]  # is told the objective after each iteration


@dataclass(frozen=True)
class Solution:
    factor: Floats
    objective: float
    n_iter: int
    converged: bool
    rest: float = 1.0  # L's scale outside the span of wide rows


@dataclass(frozen=True)
class Stopping:
    """When an iterative solver stops, and whom it tells of each iteration."""

    max_iter: int
    tol: float
    observe: Observer = lambda _: None


def minimise(objective: Objective, start: Floats, stop: Stopping) -> Solution:
    """Stops when five iterations together lower the objective by less than `stop.tol` times its size."""
    history: list[float] = []
    settled = False

    def flat(values: Floats) -> tuple[float, Floats]:
        value, gradient = objective(values.reshape(start.shape))
        return value, gradient.ravel()

    def after_iteration(intermediate_result: OptimizeResult) -> None:
        nonlocal settled
        check_deadline()
        history.append(float(intermediate_result.fun))
        stop.observe(history[-1])
        settled = len(history) > 5 and history[-6] - history[-1] <= stop.tol * abs(history[-1])
        if settled:
            raise StopIteration

    # SciPy's own tests are partly absolute, so they are left to catch only what rounding has stalled.
    options = {"maxiter": stop.max_iter, "maxfun": 50 * stop.max_iter + 50, "maxls": 50, "ftol": 1e-15, "gtol": 0}
    result = minimize(flat, start.ravel(), jac=True, method="L-BFGS-B", callback=after_iteration, options=options)
    converged = settled or len(history) < stop.max_iter
    return Solution(result.x.reshape(start.shape), float(result.fun), len(history), converged)


def inverse_root(matrix: Floats) -> Floats:
    """A P with P · matrix · Pᵀ = I, to precondition with."""
    return np.linalg.inv(np.linalg.cholesky(matrix))
