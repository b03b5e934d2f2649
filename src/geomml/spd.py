"""Geometry of symmetric positive definite (SPD) matrices.

Each function takes two (d, d) matrices from NumPy or another array API library, and computes in that
library, on their device. Tolerances are relative, so units do not matter.
"""

import math
from typing import Any, Literal

from geomml._core import arrays
from geomml._core.matrices import geodesic_routes, linalg
from geomml._core.parameters import check_choice, check_number
from geomml._core.runtime import threads

__all__ = ["distance", "geodesic", "geometric_mean"]


def geodesic(A: Any, B: Any, t: float = 0.5, *, method: Literal["auto", "cholesky-schur", "newton"] = "auto") -> Any:
    """The point A #ₜ B = A^½ (A^-½ B A^-½)^t A^½ on the geodesic from A to B.

    Parameters
    ----------
    A, B : SPD matrices of shape (d, d)
    t : float in [0, 1]
        0 gives A and 1 gives B.
    method : {"auto", "cholesky-schur", "newton"}
        "auto" is pivoted Cholesky and SVD, which stays accurate when columns differ widely in scale.
        "cholesky-schur" is faster, but squares the condition number. "newton" gives t = ½ only.

    Returns
    -------
    SPD matrix of shape (d, d), float32 if both inputs are.
    """
    check_number("t", t, 0, 1)
    check_choice("method", method, ("auto", "cholesky-schur", "newton"))
    if method == "newton" and t != 0.5:
        raise ValueError(f"method='newton' gives only t=0.5, got t={t!r}. Use method='auto'.")
    start, end = _checked(A, B)
    try:
        with threads.blas_for(start.shape[0]):
            if method == "newton":
                point = geodesic_routes.newton_mean(start, end)
            elif method == "cholesky-schur":
                point = geodesic_routes.cholesky_schur_path(start, end).matrix(float(t))
            else:
                point = linalg.path_between(start, end).matrix(float(t))
    except geodesic_routes.RouteFailed:
        raise ValueError(f"A and B are too badly conditioned for method={method!r}. Use method='auto'.") from None
    xp = arrays.namespace(point)
    single = all(hasattr(given, "dtype") and given.dtype == xp.float32 for given in (A, B))
    return xp.astype(point, xp.float32) if single else point


def geometric_mean(A: Any, B: Any) -> Any:
    """The midpoint G = A #½ B: the SPD solution of G A⁻¹ G = B."""
    return geodesic(A, B, 0.5)


def distance(A: Any, B: Any) -> float:
    """The Riemannian distance ‖log(A^-½ B A^-½)‖_F, which no change of basis alters."""
    sigma = linalg.path_between(*_checked(A, B)).sigma
    xp = arrays.namespace(sigma)
    return 2 * math.sqrt(float(xp.sum(xp.log(sigma) ** 2)))


def _checked(A: Any, B: Any) -> tuple[arrays.Array, arrays.Array]:
    start, end = linalg.checked_symmetric(A, "A"), linalg.checked_symmetric(B, "B")
    if start.shape != end.shape:
        raise ValueError(f"A and B must have one shape, got {tuple(start.shape)} and {tuple(end.shape)}.")
    model = end if arrays.is_tensor(end) else start
    return arrays.like(start, model), arrays.like(end, model)
