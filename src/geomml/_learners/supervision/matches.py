"""Queries with their right documents, and no negatives: a query's rivals are the wrong documents nearest to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from geomml._core.arrays import Floats, Ints, sums_by, unit_rows
from geomml._core.runtime.caching import cached_property
from geomml._core.stats.coordinates import Coordinates
from geomml._core.stats.distinct import row_keys
from geomml._core.stats.labels import components
from geomml._core.stats.moments import Moments
from geomml._learners.supervision.base import Supervision, solves_in_span
from geomml._neighbors.exact import ExactSearch

MOST_CELLS = 1 << 23  # in a sample of the queries, of the negatives or of the corpus
N_RIVALS, SHARPNESS = 5, 20.0
# Taken off a rival's cosine. Rows of a query's own kind lie nearer for that alone. A row of the corpus is never seen
# as a match, so at full weight the metric would learn that rows like it are wrong.
HANDICAP = 0.1
SAME = 1 - 1e-5  # a cosine above this is a copy of the right answer


def linked(queries: Floats, documents: Floats) -> tuple[Ints, Ints, Ints, Ints]:
    """A row for each distinct query and each distinct document, the links between those, and each link's family."""
    (first_queries, left), (first_documents, right) = (
        np.unique(row_keys(rows, np.float32), return_index=True, return_inverse=True)[1:]
        for rows in (queries, documents)
    )
    links = np.unique(np.column_stack([left, right]), axis=0)
    families = components(np.add(links, [0, len(first_queries)]).T, len(first_queries) + len(first_documents))
    return first_queries, first_documents, links, families[links[:, 0]]


@dataclass(frozen=True)
class Matches(Supervision):
    """`source` holds unit rows in float32: queries, then documents, then negatives, then a corpus."""

    links: Ints  # a query's row, and its document's
    families: Ints  # links that share a query or a document, at any remove, share a family
    n_queries: int
    corpus_start: int

    @classmethod
    def of(
        cls, queries: Floats, documents: Floats, negatives: Floats, corpus: Floats, rng: np.random.Generator
    ) -> Self:
        width = queries.shape[1]
        solves_in_span(len(queries), width, allowed=False)
        room, (query_rows, document_rows, links, families) = max(MOST_CELLS // width, 4000), linked(queries, documents)
        # Whole families are drawn, so that none of a query's right documents is lost and then taken for wrong.
        kept = np.sort(np.argsort(rng.permutation(families.max() + 1)[families], kind="stable")[:room])
        (asked, left), (answers, right) = (np.unique(links[kept, side], return_inverse=True) for side in (0, 1))
        parts, seen = [queries[query_rows[asked]], documents[document_rows[answers]]], row_keys(documents, np.float32)
        for others in (negatives, corpus):
            rows = others[np.sort(rng.permutation(len(others))[:room])]
            keys, first = np.unique(row_keys(rows, np.float32), return_index=True)
            parts.append(rows[first[~np.isin(keys, seen)]])
            seen = np.concatenate([seen, keys])
        source = np.concatenate([unit_rows(part, np.float32) for part in parts])
        links = np.column_stack([left, right + len(asked)])

        mean, steps = source.mean(axis=0, dtype=float), source[links[:, 0]] - source[links[:, 1]]
        covariance = source.T @ source / len(source) - np.outer(mean, mean)
        variance = np.abs(np.diag(covariance))
        moments = Moments(steps.T @ steps / len(steps), 2 * covariance, covariance, variance, mean, len(links))
        # A cosine depends on the origin, so the rows are neither centred nor scaled.
        coordinates = Coordinates(np.zeros(width), variance, np.ones(width), np.arange(width))
        return cls(coordinates, moments, source, links, families[kept], len(asked), len(source) - len(parts[-1]))

    def are_linked(self, first: Ints, second: Ints) -> np.ndarray:
        """Whether two rows are one, match, or are in one family."""
        return (self.row_families[first] == self.row_families[second]) | (first == second)

    @cached_property
    def row_families(self) -> Ints:
        families = -1 - np.arange(len(self.source))
        families[self.links] = self.families[:, None]
        return families

    def rival_scatters(self, rows: Floats, anchors: Ints, hidden: Ints) -> tuple[Floats, Floats] | None:
        """S and D for the `anchors` links, among mapped unit `rows` but the `hidden`. None if none has a rival.

        D − S is the gradient of a softmax loss over each match and its rivals. So besides its vvᵀ, each pair adds
        to the other side what stretching its two rows would cost.
        """
        shown, (asked, answers) = np.setdiff1d(np.arange(len(rows)), hidden), anchors.T
        queries, documents = np.split(shown, [np.searchsorted(shown, self.n_queries)])
        among_queries, among_documents = ExactSearch(rows[queries]), ExactSearch(rows[documents])
        cosines = np.einsum("ij,ij->i", rows[asked], rows[answers])
        spare = min(int(np.bincount(self.families).max()) + 1, 4 * N_RIVALS)
        near, far = [], []
        for own, partners, search, candidates, handicap in (
            (asked, answers, among_documents, documents, 0),
            (asked, answers, among_queries, queries, HANDICAP),
            (answers, asked, among_documents, documents, HANDICAP),
        ):
            found, distances = search.nearest(rows[own], min(N_RIVALS + spare, len(candidates)))
            rivals, closeness = candidates[found], 1 - distances**2 / 2
            # A copy of the match lies exactly as near as the match does.
            is_wrong = (
                ~self.are_linked(own[:, None], rivals)
                & (closeness < SAME)
                & (np.abs(closeness - cosines[:, None]) > 1e-6)
            )
            lead = closeness - cosines[:, None] - np.maximum(handicap, HANDICAP * (rivals >= self.corpus_start))
            odds = np.exp(SHARPNESS * lead) * (is_wrong & (np.cumsum(is_wrong, axis=1) <= N_RIVALS))
            odds /= 1 + odds.sum(axis=1, keepdims=True)
            near.append((own, partners, odds.sum(axis=1), cosines))
            far.append((np.repeat(own, found.shape[1]), rivals.ravel(), odds.ravel(), closeness.ravel()))
        similar, dissimilar = ([np.concatenate(part) for part in zip(*side, strict=True)] for side in (near, far))
        if not dissimilar[2].sum() > 1e-12:
            return None
        return _scatter(rows, similar, dissimilar), _scatter(rows, dissimilar, similar)


def _scatter(rows: Floats, own: list[np.ndarray], other: list[np.ndarray]) -> Floats:
    """Σ w vvᵀ over `own` pairs, plus Σ w (1 − cosine)(xxᵀ + x′x′ᵀ) over the `other` side's."""
    (first, second, weights, _), size = (part[own[2] > 0] for part in own), len(rows)
    stretch = other[2] * (1 - other[3])
    degrees = sum(
        sums_by(ends, amounts, size)
        for ends, amounts in ((first, weights), (second, weights), (other[0], stretch), (other[1], stretch))
    )
    graph = sparse.csr_array((weights, (first, second)), (size, size))
    touched, scale = np.flatnonzero(degrees), weights.sum()
    form = (sparse.diags_array(degrees) - graph - graph.T).tocsr()[touched] / scale
    product = rows[touched].T @ (form.astype(rows.dtype) @ rows)
    return (product + product.T) / 2
