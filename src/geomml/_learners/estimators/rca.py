"""The RCA estimator."""

from typing import Any

import numpy as np

from geomml._core.arrays import Array
from geomml._core.stats.labels import encode
from geomml._learners.base.checks import checked_labels
from geomml._learners.base.inputs import check_finite
from geomml._learners.base.learner import LabelLearner
from geomml._learners.solvers.discriminants import learn_rca
from geomml._learners.supervision.classes import Classes


class RCA(LabelLearner):
    """Relevant Component Analysis: shrink the directions in which rows that are known to be alike differ.

    In `fit(X, y)`, y names each row's chunk: a group of rows that are alike. Different chunks may be alike too.
    A negative number marks a row that is in no chunk, and that row is left out.

    Parameters
    ----------
    standardize : bool, default=True
        As in `GMML`. It changes the distance only where the columns depend on each other.
    n_components : int or None, default=None
        Keep the directions that vary least within chunks, beside their whole variance.

    References
    ----------
    Shental et al., "Adjustment Learning and Relevant Component Analysis", ECCV 2002.

    Examples
    --------
    >>> from geomml import RCA, datasets
    >>> X, _ = datasets.load("iris")
    >>> chunks = [row // 5 if row % 5 < 3 else -1 for row in range(150)]
    >>> RCA(n_components=2).fit(X, chunks).transform(X).shape
    (150, 2)
    """

    _solver = staticmethod(learn_rca)

    def _supervision(self, X: Array, y: Any) -> Classes:
        names, codes = checked_labels(y, X.shape[0])
        chunked = np.array([not (isinstance(name, int | float) and name < 0) for name in names.tolist()])[codes]
        if np.bincount(codes[chunked], minlength=1).max() < 2:
            raise ValueError(
                f"Each of the {chunked.sum()} sample(s) in a chunk is in a chunk of its own, but at least one chunk "
                "needs 2 rows. A negative number in y marks a row that is in no chunk."
            )
        check_finite(X, self._column_names)
        rows = X if chunked.all() else X[chunked]
        return Classes.of_rows(rows, encode(codes[chunked])[1], None, self.standardize, span=True)
