"""Score a search: how soon each query meets a right document, by cosine."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from geomml._core.arrays import Ints, is_sparse
from geomml._core.parameters import check_count
from geomml._learners.base.inputs import checked_vectors
from geomml._neighbors.ranking import blocks_of, query_scores

__all__ = ["scores"]


def scores(queries: Any, documents: Any, relevant: Any, ks: Iterable[int] = (1, 5, 10)) -> dict[str, float]:
    """Means over the queries, each from 0 to 1. Equal cosines go by row number. Memory is bounded.

    Parameters
    ----------
    queries, documents : arrays of shape (n_queries, d) and (n_documents, d)
    relevant : for each query, its right document's row number, or a collection of them
        Or a boolean or sparse matrix of shape (n_queries, n_documents). Every query needs one at least.
    ks : whole numbers

    Returns
    -------
    dict
        "recall@k": the share of queries with a right document among the first k.
        "mrr": the mean of 1 over the rank of the first right document, however deep it lies.
        "map@r": for a query with R right documents, the precision at each of the first R places that holds one,
        summed and divided by R.

    Examples
    --------
    >>> from geomml import retrieval
    >>> retrieval.scores([[1, 0], [0, 1]], [[1, 0.1], [1, 1], [0, 1]], [[0, 2], 1], ks=[1])
    {'recall@1': 0.5, 'mrr': 0.75, 'map@r': 0.25}
    """
    asked = checked_vectors("queries", queries)
    searched = checked_vectors("documents", documents, asked.shape[1])
    depths = [check_count("Each of ks", k) for k in (ks if isinstance(ks, Iterable) else [ks])]
    by_query = query_scores(asked, partial(blocks_of, searched), _links(relevant, len(asked), len(searched)), depths)
    return {name: float(values.mean()) for name, values in by_query.items()}


def _links(relevant: Any, n_queries: int, n_documents: int) -> Ints:
    if is_sparse(relevant) or getattr(relevant, "dtype", None) == np.dtype(bool):
        if relevant.shape != (n_queries, n_documents):
            raise ValueError(f"As a matrix, relevant must have shape {(n_queries, n_documents)}, not {relevant.shape}.")
        links = np.column_stack(relevant.nonzero()).astype(np.intp)
    else:
        entries = [relevant.get(i, ()) for i in range(n_queries)] if isinstance(relevant, Mapping) else list(relevant)
        if len(entries) != n_queries:
            raise ValueError(
                f"relevant must have an entry for each of {n_queries:,} queries, but it has {len(entries):,}."
            )
        rows = [np.ravel(list(entry) if isinstance(entry, set | frozenset) else entry) for entry in entries]
        found, are_whole = np.concatenate(rows), all(each.dtype.kind in "iu" for each in rows if len(each))
        if not are_whole or ((found < 0) | (found >= n_documents)).any():
            raise ValueError(f"relevant must hold documents' row numbers, from 0 to {n_documents - 1:,}.")
        links = np.column_stack([np.repeat(np.arange(n_queries), list(map(len, rows))), found.astype(np.intp)])
    if len(lacking := np.setdiff1d(np.arange(n_queries), links[:, 0])):
        raise ValueError(f"Query {lacking[0]} has no relevant document, so it has no score. Leave such queries out.")
    return np.unique(links, axis=0)
