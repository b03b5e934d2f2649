"""GMML's closed form: A = (S + λ A0⁻¹)⁻¹ #ₜ (D + λ A0)."""

from geomml._core.arrays import Array, diagonal, to_host
from geomml._core.matrices.linalg import GeodesicPath, NotPositiveDefinite, path_from_inverse
from geomml._learners.solvers.outputs import Learned, output_map
from geomml._learners.solvers.prior import Prior, prior_for
from geomml._learners.supervision.base import Supervision


def learn_gmml(
    supervision: Supervision, t: float, regularization: float | str, prior: str | Array, n_components: int | None
) -> Learned:
    n_columns, spare_rows, attributes = len(supervision.coordinates.kept), supervision.spare_rows(), {}
    try:
        A0 = prior_for(prior, supervision)
        if isinstance(regularization, str):
            regularization = attributes["regularization_"] = automatic_regularization(supervision, A0)
        path = gmml_path(supervision, regularization, A0)
    except NotPositiveDefinite:
        raise ValueError(
            f"regularization={regularization!r} is too small for these data, whose scatter is singular: "
            "a column is constant within classes or depends on others, or there are too few rows. "
            "Raise regularization, or set standardize=True if the columns are far from unit scale."
        ) from None
    # Where the rows do not vary, both matrices are λI.
    rest = 1.0 if supervision.coordinates.basis is None else float(regularization ** (t - 0.5))
    # With far fewer rows still, the noise of S averages out again.
    overfits = not attributes and regularization <= 1e-4 and n_columns >= 48 and 1 / 8 < spare_rows / n_columns < 2
    caution = UserWarning(
        f"There are few rows for {n_columns:,} columns, so this metric may fit their noise and do worse than plain "
        "distance. Use LocalGMML, or pass regularization='auto'."
    )
    return Learned(
        output_map(supervision, path.factor(t), rest, n_components), attributes, cautions=(caution,) * overfits
    )


def automatic_regularization(supervision: Supervision, prior: Prior) -> float:
    """The mean of S's eigenvalues beside the prior's, times the columns for each row that S is estimated from."""
    moments, n_columns = supervision.moments, len(supervision.coordinates.kept)
    similar, whole, unit = (
        float(to_host(diagonal(each)).sum()) for each in (moments.similar, moments.covariance, prior.inverse)
    )
    level = max(similar, 1e-6 * whole) / unit * supervision.rank / n_columns
    return level * min(n_columns / max(supervision.spare_rows(), 1), 10)


def gmml_path(supervision: Supervision, regularization: float, prior: Prior) -> GeodesicPath:
    """The solution for every t, from one factorisation."""
    if regularization == 0 and supervision.rank < supervision.coordinates.n_features:
        raise NotPositiveDefinite("S")
    S, D = supervision.moments.similar, supervision.moments.dissimilar
    return path_from_inverse(S + regularization * prior.inverse, D + regularization * prior.matrix)
