"""Encode free text and wide sparse matrices: by ridge regression on the label, or without one by a random sketch."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from geomml._columns.cross_fitting import effect_scale, outcomes_of, training_parts
from geomml._columns.step import ColumnStep, Fitted, TrainingRows
from geomml._columns.vocabulary import Vocabulary, terms_of
from geomml._core.arrays import Floats, Ints, row_blocks, sums_by
from geomml._core.runtime.deadline import check_deadline
from geomml._tables.features import Features

MOST_OUTCOMES, MOST_FOLDS = 160, 5
MOST_TERMS, MOST_COEFFICIENTS = 100_000, 1 << 23
RIDGE, ITERATIONS = 2.0, 15  # The ridge penalty assumes that rows have a Euclidean norm of about 1.
TEXTS_AT_ONCE = 500
SKETCH_WIDTH = 512
INNER_MARKS = re.compile(r"(?<=\w)[-/_.](?=\w)")


@dataclass(frozen=True)
class TextEffects(ColumnStep):
    """Target-encodes a text as its TF-IDF vector times `coefficients`. With no `vocabulary`, the input is sparse."""

    owner: int
    column: int  # its position among the text columns
    vocabulary: Vocabulary | None
    coefficients: Floats

    is_ranked = False
    learns_from_labels = True

    @property
    def owners(self) -> Ints:
        return np.full(self.coefficients.shape[1], self.owner)

    def transform(self, features: Features) -> Floats:
        texts = features.texts[self.column]
        if self.vocabulary is not None and len(texts) == 1:  # One row is quicker without SciPy.
            weights, found, _ = self.vocabulary.tf_idf(texts)
            return (weights @ self.coefficients.take(found, axis=0))[None]
        return np.asarray(
            (texts if self.vocabulary is None else _tf_idf(texts, self.vocabulary)) @ self.coefficients, float
        )

    def export(self) -> dict[str, np.ndarray]:
        assert self.vocabulary is not None
        return self.vocabulary.export(self.owner, self.coefficients)

    def without(self, removed: Features, remaining: Features) -> Self:
        if self.vocabulary is None:
            return self
        vocabulary, kept = self.vocabulary.without(removed.texts[self.column], remaining.texts[self.column])
        return replace(self, vocabulary=vocabulary, coefficients=self.coefficients[kept])


@dataclass(frozen=True)
class TextSketch(ColumnStep):
    """Applies the hashing trick to TF-IDF weights: a term's CRC-32 picks its sign and one of `width` outputs.

    Rows are scaled to unit norm, which roughly preserves TF-IDF distances. An unknown term weighs as much as the
    rarest. Punctuation inside a word is dropped, since one source writes KX-TS108 where another writes KXTS108.
    """

    owner: int
    column: int
    vocabulary: Vocabulary
    width: int

    is_ranked = False

    @property
    def owners(self) -> Ints:
        return np.full(self.width, self.owner)

    def transform(self, features: Features) -> Floats:
        rarity = np.append(self.vocabulary.rarity, self.vocabulary.rarity.max(initial=1))

        @cache
        def sketch(text: str) -> Floats:
            terms = sorted(terms_of(text, self.vocabulary.most_characters))
            keys = np.array([zlib.crc32(term.encode(errors="replace")) for term in terms], np.int64)
            weights = rarity[[self.vocabulary.positions.get(term, -1) for term in terms]]
            sums = sums_by(keys // 2 % self.width, weights * (keys % 2 * 2 - 1), self.width)
            return sums / (np.linalg.norm(sums) or 1)

        return np.array(list(map(sketch, _unmarked(features.texts[self.column]))))

    def export(self) -> dict[str, np.ndarray]:
        return self.vocabulary.export(self.owner) | {f"sketch_{self.owner}": np.array(self.width)}

    def without(self, removed: Features, remaining: Features) -> Self:
        texts = (_unmarked(rows.texts[self.column]) for rows in (removed, remaining))
        return replace(self, vocabulary=self.vocabulary.without(*texts)[0])


def _unmarked(texts: np.ndarray) -> np.ndarray:
    return np.array([INNER_MARKS.sub("", text) for text in texts.tolist()], object)


def _texts_of(rows: TrainingRows) -> list[tuple[int, int, Any]]:
    """List each text column's position among all features, its position among the texts, and its cells."""
    first = len(rows.schema.feature_names) - len(rows.features.texts)
    return [(first + column, column, texts) for column, texts in enumerate(rows.features.texts)]


def fit_sketches(rows: TrainingRows) -> Fitted:
    for owner, column, texts in _texts_of(rows):
        step = TextSketch(
            owner,
            column,
            Vocabulary.of(_unmarked(texts), rows.weights, max(rows.least_rows, 2), MOST_TERMS),
            SKETCH_WIDTH,
        )
        yield step, step.transform(rows.features)


def fit_text_effects(rows: TrainingRows) -> Fitted:
    for owner, column, texts in _texts_of(rows):
        outcomes = outcomes_of(rows.labels, rows.n_classes, rows.weights, MOST_OUTCOMES)
        if isinstance(texts, np.ndarray):
            most = min(MOST_TERMS, MOST_COEFFICIENTS // outcomes.shape[1])
            vocabulary = Vocabulary.of(texts, rows.weights, max(rows.least_rows, 2), most)
            matrix, units = _tf_idf(texts, vocabulary, np.float32), np.ones_like(vocabulary.rarity)
        else:
            vocabulary, (matrix, units) = None, _scaled(texts, rows.weights)
        own = np.zeros((rows.n_encoded, outcomes.shape[1]))
        for held_out, places, weights in training_parts(rows, MOST_FOLDS):
            coefficients = _ridge(matrix, outcomes, weights)
            own[places] = matrix[held_out] @ coefficients
        scale = effect_scale(own, rows.weights)
        coefficients = coefficients * (scale * units[:, None])
        yield (
            TextEffects(owner, column, vocabulary, coefficients.astype(np.float32 if vocabulary else float)),
            own * scale,
        )


def _tf_idf(texts: np.ndarray, vocabulary: Vocabulary, dtype: type = np.float64) -> Any:
    """Return a sparse matrix with a row for each text. Equal texts are read only once."""
    from scipy import sparse

    places, parts = {text: place for place, text in enumerate(dict.fromkeys(texts.tolist()))}, []
    distinct = list(places)
    for block in row_blocks(len(distinct), 1, TEXTS_AT_ONCE):
        check_deadline()
        shape = block.stop - block.start, len(vocabulary.terms)
        parts.append(sparse.csr_array(vocabulary.tf_idf(distinct[block]), shape, dtype))
    return sparse.vstack(parts, "csr")[list(map(places.__getitem__, texts.tolist()))]


def _scaled(matrix: Any, weights: Floats) -> tuple[Any, Floats]:
    """Scale a sparse matrix so that its rows have a mean squared length of 1. Also return each column's factor."""
    # Most columns share a unit and get one factor. The largest 1% are shrunk further, or they would dominate.
    live = abs(matrix[np.flatnonzero(weights)])
    largest = live.max(axis=0).toarray().ravel()
    units = 1 / np.maximum(largest, np.quantile(largest[largest > 0], 0.99) if largest.any() else 1)
    units /= np.sqrt(np.average((live * units).power(2).sum(axis=1), weights=weights[weights > 0])) or 1
    return (matrix * units).tocsr().astype(np.float32), units


def _ridge(matrix: Any, outcomes: Floats, weights: Floats) -> Floats:
    """Return ridge coefficients for each outcome, after a fixed number of conjugate gradient steps."""
    from geomml._core.runtime.threads import share_out

    (kept,) = weights.nonzero()
    matrix, shares = matrix[kept], weights[kept, None].astype(np.float32)
    centred = (outcomes[kept] - weights @ outcomes / weights.sum()).astype(np.float32)

    def solve(columns: Sequence[int]) -> Floats:
        residual = matrix.T @ (shares * centred[:, list(columns)])
        solution, direction, size = np.zeros_like(residual), residual.copy(), _dots(residual, residual)
        for _ in range(ITERATIONS):
            check_deadline()
            image = matrix.T @ (shares * (matrix @ direction)) + RIDGE * direction
            step = size / _dots(direction, image)
            solution += step * direction
            residual -= step * image
            size, before = _dots(residual, residual), size
            direction = residual + size / before * direction
        return solution

    return np.hstack(share_out(solve, range(outcomes.shape[1]), parallel=outcomes.shape[1] > 16))


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->j", first, second) + np.float32(1e-20)
