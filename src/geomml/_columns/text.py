"""Free text and wide sparse matrices: their effects, by ridge regression; or, with no labels, a random sketch."""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from geomml._columns.cross_fitting import effect_scale, outcomes_of, training_parts
from geomml._columns.step import ColumnStep, Fitted, TrainingRows
from geomml._columns.vocabulary import Vocabulary, terms_of
from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.runtime.deadline import check_deadline
from geomml._tables.features import Features

MOST_OUTCOMES, MOST_FOLDS = 160, 5
MOST_TERMS, MOST_COEFFICIENTS = 100_000, 1 << 23
RIDGE, ITERATIONS = 2.0, 15  # for rows of length 1
SKETCH_WIDTH, NARROW_SKETCH = 512, 64
INNER_MARKS = re.compile(r"(?<=\w)[-/_.](?=\w)")


@dataclass(frozen=True)
class TextEffects(ColumnStep):
    """A text's TF-IDF weights, or with no `vocabulary` a sparse matrix's row, times the `coefficients`."""

    owner: int
    column: int  # among the texts
    vocabulary: Vocabulary | None
    coefficients: Floats

    is_ranked = False
    learns_from_labels = True

    @property
    def owners(self) -> Ints:
        return np.full(self.coefficients.shape[1], self.owner)

    def transform(self, features: Features) -> Floats:
        if self.vocabulary is None:
            return np.asarray(features.texts[self.column] @ self.coefficients, float)
        return _for_each(features.texts[self.column], self._effects)

    def export(self) -> dict[str, np.ndarray]:
        assert self.vocabulary is not None
        return self.vocabulary.export(self.owner) | {f"table_{self.owner}": self.coefficients}

    def without(self, gone: Features, left: Features) -> Self:
        if self.vocabulary is None:
            return self
        vocabulary, kept = self.vocabulary.without(gone.texts[self.column], left.texts[self.column])
        return replace(self, vocabulary=vocabulary, coefficients=self.coefficients[kept])

    def _effects(self, text: str) -> Floats:
        assert self.vocabulary is not None
        found, weights = self.vocabulary.weighted(text)
        return weights @ self.coefficients.take(found, axis=0)


@dataclass(frozen=True)
class TextSketch(ColumnStep):
    """Each term's weight is added to one of `width` outputs, with a sign, as its CRC-32 says. Rows have length 1.

    That roughly keeps the distances between TF-IDF vectors. An unknown term weighs as the rarest one does.
    Marks inside a word are dropped, since one source writes KX-TS108 where another writes KXTS108.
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

        def sketch(text: str) -> Floats:
            terms = sorted(terms_of(text))
            keys = np.array([zlib.crc32(term.encode(errors="replace")) for term in terms], np.int64)
            weights = rarity[[self.vocabulary.positions.get(term, -1) for term in terms]]
            sums = sums_by(keys // 2 % self.width, weights * (keys % 2 * 2 - 1), self.width)
            return sums / (np.linalg.norm(sums) or 1)

        return _for_each(_unmarked(features.texts[self.column]), sketch)

    def export(self) -> dict[str, np.ndarray]:
        return self.vocabulary.export(self.owner) | {f"sketch_{self.owner}": np.array(self.width)}

    def without(self, gone: Features, left: Features) -> Self:
        texts = (_unmarked(rows.texts[self.column]) for rows in (gone, left))
        return replace(self, vocabulary=self.vocabulary.without(*texts)[0])


def _unmarked(texts: np.ndarray) -> np.ndarray:
    return np.array([INNER_MARKS.sub("", text) for text in texts.tolist()], object)


def _for_each(texts: np.ndarray, outputs: Callable[[str], Floats]) -> Floats:
    if len(texts) == 1:
        return outputs(texts[0])[None]
    found = {text: outputs(text) for text in set(texts.tolist())}
    return np.array([found[text] for text in texts.tolist()])


def _texts_of(rows: TrainingRows) -> list[tuple[int, int, Any]]:
    """Each column's position among the features and among the texts, and its cells."""
    first = len(rows.schema.feature_names) - len(rows.features.texts)
    return [(first + column, column, texts) for column, texts in enumerate(rows.features.texts)]


def fit_sketches(rows: TrainingRows, width: int = SKETCH_WIDTH) -> Fitted:
    for owner, column, texts in _texts_of(rows):
        step = TextSketch(
            owner, column, Vocabulary.of(_unmarked(texts), rows.weights, max(rows.least_rows, 2), MOST_TERMS), width
        )
        yield step, step.transform(rows.features)


def fit_narrow_sketches(rows: TrainingRows) -> Fitted:
    """Enough to tell near-copies from other texts."""
    return fit_sketches(rows, NARROW_SKETCH)


def fit_text_effects(rows: TrainingRows) -> Fitted:
    for owner, column, texts in _texts_of(rows):
        assert rows.target is not None
        outcomes = outcomes_of(rows.target.labels, rows.target.n_classes, rows.weights, MOST_OUTCOMES)
        if isinstance(texts, np.ndarray):
            most = min(MOST_TERMS, MOST_COEFFICIENTS // outcomes.shape[1])
            vocabulary = Vocabulary.of(texts, rows.weights, max(rows.least_rows, 2), most)
            matrix, units = _tf_idf(texts, vocabulary), np.ones_like(vocabulary.rarity)
        else:
            vocabulary, (matrix, units) = None, _scaled(texts, rows.weights)
        own = np.zeros(outcomes.shape)
        for left_out, weights in training_parts(rows, MOST_FOLDS):
            coefficients = _ridge(matrix, outcomes, weights)
            own[left_out] = matrix[left_out] @ coefficients
        scale = effect_scale(own, rows.weights)
        coefficients = coefficients * (scale * units[:, None])
        yield (
            TextEffects(owner, column, vocabulary, coefficients.astype(np.float32 if vocabulary else float)),
            own * scale,
        )


def _tf_idf(texts: np.ndarray, vocabulary: Vocabulary) -> Any:
    from scipy import sparse

    def compact(text: str) -> tuple[Ints, Floats]:
        check_deadline()
        found, weights = vocabulary.weighted(text)
        return found.astype(np.int32), weights.astype(np.float32)

    distinct, codes = np.unique(texts, return_inverse=True)
    found, weights = zip(*map(compact, distinct), strict=True)
    parts = np.concatenate(weights), np.concatenate(found), np.cumsum([0, *map(len, found)])
    return sparse.csr_array(parts, (len(distinct), len(vocabulary.terms)))[codes]


def _scaled(matrix: Any, weights: Floats) -> tuple[Any, Floats]:
    """A sparse matrix whose rows have a mean squared length of 1, and the factor that each column got."""
    # Counts and TF-IDF share a unit. A column of much larger values is in another, and would drown them.
    live = abs(matrix[np.flatnonzero(weights)])
    largest = live.max(axis=0).toarray().ravel()
    units = 1 / np.maximum(largest, np.quantile(largest[largest > 0], 0.99) if largest.any() else 1)
    units /= np.sqrt(np.average((live * units).power(2).sum(axis=1), weights=weights[weights > 0])) or 1
    return (matrix * units).tocsr().astype(np.float32), units


def _ridge(matrix: Any, outcomes: Floats, weights: Floats) -> Floats:
    """The coefficients after a few steps of conjugate gradients, for each outcome on its own."""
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
