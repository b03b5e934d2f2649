"""The MatchGMML estimator."""

from typing import Any, ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, to_host, unit_rows
from geomml._core.parameters import check_flag
from geomml._core.runtime.threads import blas_for
from geomml._learners.base.inputs import checked_vectors
from geomml._learners.base.learner import MetricLearner
from geomml._learners.solvers.match_gmml import learn_match_gmml
from geomml._learners.supervision.matches import Matches


class MatchGMML(MetricLearner):
    """Adapt frozen embeddings so that each query's right document comes first by cosine, from matches alone.

    This is geomml's extension, not a published method.

    Parameters
    ----------
    n_components : int or None, default=None
        Keep this many outputs. The most useful come first.
    normalize : bool, default=True
        Scale each output of `transform` to unit length, for an inner-product or Euclidean index.
    random_state : int or None, default=0

    Attributes
    ----------
    components_ : array of shape (n_outputs, n_features)
        Serving needs only this: the cosine of `X @ components_.T` is the learned likeness. `pair_distance` and
        `get_metric` measure those products before they are scaled.
    n_iter_ : int
        Steps that helped held-out queries. If none did it is 0, there is a warning, and the map is the identity.

    Notes
    -----
    A query may have several rows, one for each right document, and a document several queries. Equal vectors
    are one record, and no record that is linked to a query is taken as wrong for it. Past about 20,000 rows
    by 384, the matches, the negatives and the corpus are each sampled.

    Examples
    --------
    >>> import numpy as np
    >>> from geomml import retrieval
    >>> from geomml.pairs import MatchGMML
    >>> rng = np.random.default_rng(0)
    >>> meaning, style = rng.normal(size=(600, 20)), np.r_[np.full(4, 3.0), np.full(16, 0.2)]
    >>> queries, documents = (meaning + style * rng.normal(size=(600, 20)) for _ in range(2))
    >>> model = MatchGMML().fit(queries[:400], documents[:400])
    >>> before = retrieval.scores(queries[400:], documents, range(400, 600))
    >>> after = retrieval.scores(model.transform(queries[400:]), model.transform(documents), range(400, 600))
    >>> before["recall@1"] < 0.5 < 0.9 < after["recall@1"]
    True
    """

    _solver = staticmethod(learn_match_gmml)
    _own_checks: ClassVar = {"normalize": check_flag}

    normalize: bool = True
    random_state: Any = 0

    def fit(self, queries: Any, documents: Any, *, corpus: Any = None, negatives: Any = None) -> Self:
        """Row i of `queries` matches row i of `documents`.

        `corpus` holds other documents that will be searched; it may repeat these. `negatives` are documents
        that are known to be hard and wrong, of shape (n, n_features) or (n_matches, k, n_features).
        """
        return self._fit(queries, documents, corpus, negatives)

    def transform(self, X: Any) -> Floats:
        """X Lᵀ with each row scaled to unit length, unless `normalize` is false. float32 stays float32."""
        mapped = np.asarray(super().transform(X))
        return unit_rows(mapped, mapped.dtype.type) if self.normalize else mapped

    def _learn(self, X: Any, settings: dict[str, Any], *targets: Any) -> None:
        (documents, corpus, negatives), queries = targets, checked_vectors("queries", X)
        width = queries.shape[1]
        if len(documents := checked_vectors("documents", documents, width)) != len(queries):
            raise ValueError(
                f"There are {len(queries):,} queries and {len(documents):,} documents, but row i of each must be a "
                "match. Pass other documents as corpus."
            )
        if negatives is not None and (negatives := to_host(negatives)).ndim == 3:
            negatives = negatives.reshape(-1, negatives.shape[2])
        negatives, corpus = (
            queries[:0] if rows is None or len(rows) == 0 else checked_vectors(name, rows, width)
            for name, rows in (("negatives", negatives), ("corpus", corpus))
        )
        # NumPy's and SciPy's BLAS take turns here, so their threads pay only on larger matrices than usual.
        with blas_for(width // 4):
            self._solve(Matches.of(queries, documents, negatives, corpus, settings["rng"]), settings)
