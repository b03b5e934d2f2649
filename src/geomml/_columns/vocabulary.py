"""Text as TF-IDF weights of its terms: words, pairs of words, runs of a few characters, and the whole.

Runs of characters need no language, so they serve for misspellings, for product codes, and for Chinese.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise
from typing import Self

import numpy as np

from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.deadline import check_deadline

MOST_CHARACTERS = 2000  # of a text that are read
MOST_JUDGED_TEXTS = 20_000  # that the terms are counted in
PUNCTUATION = ".,;:!?\"'()[]{}。、“”‘’«»"
WHOLE = "\t"  # starts the term for a whole text


def terms_of(text: str) -> set[str]:
    words = _words(text)
    return {*chain.from_iterable(map(_terms_of_word, words)), *_phrases(words)}


def _phrases(words: list[str]) -> list[str]:
    return [*(f" {first} {second} "[:100] for first, second in pairwise(words)), _whole(words)] if words else []


def _words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", text[:MOST_CHARACTERS]).casefold()
    return [word.strip(PUNCTUATION) or word for word in plain.split()]


def _whole(words: list[str]) -> str:
    return WHOLE + " ".join(words)[:100]


@lru_cache(maxsize=1 << 14)
def _terms_of_word(word: str) -> tuple[str, ...]:
    padded = f" {word} "
    runs = (padded[start : start + size] for size in (2, 3, 4) for start in range(len(padded) - size + 1))
    # In Chinese and Japanese one character can be a word.
    return padded[:100], *runs, *(character for character in word if character >= "\u2e80")


@dataclass(frozen=True)
class Vocabulary:
    terms: list[str]
    rarity: Floats  # each term's inverse document frequency

    @classmethod
    def of(cls, texts: np.ndarray, weights: Floats, least: int, most: int) -> Self:
        """The `most` commonest terms that stand in at least `least` different texts, or are that many rows' whole."""
        distinct, codes = np.unique(texts[weights > 0], return_inverse=True)
        judged, counts, wholes = distinct[:: -(-len(distinct) // MOST_JUDGED_TEXTS)], Counter[str](), Counter[str]()
        for text in judged:
            check_deadline()
            counts.update(terms_of(text))
        for text, size in zip(distinct, sums_by(codes, weights[weights > 0]).tolist(), strict=True):
            if size >= least and text:
                wholes[_whole(_words(text))] += int(size)
        common = [(-count, term) for term, count in (counts | wholes).items() if count >= least]
        terms = sorted(term for _, term in sorted(common)[:most])
        return cls(terms, 1 + np.log((1 + len(judged)) / (1 + np.array([counts[term] for term in terms]))))

    def without(self, gone: np.ndarray, left: np.ndarray) -> tuple[Self, Ints]:
        """Without the terms that only the texts that are gone had. Also gives the positions of those that stay."""
        lost = self.positions.keys() & set(chain.from_iterable(map(terms_of, set(gone))))
        for text in set(left):
            if not lost:
                break
            lost -= terms_of(text)
        kept = np.flatnonzero([term not in lost for term in self.terms])
        return type(self)([self.terms[position] for position in kept], self.rarity[kept]), kept

    @cached_property
    def positions(self) -> dict[str, int]:
        return {term: position for position, term in enumerate(self.terms)}

    @cached_property
    def _known_words(self) -> dict[str, frozenset[int]]:
        """The positions of a word's terms, kept for the words of the vocabulary as they are met."""
        return {}

    def weighted(self, text: str) -> tuple[Ints, Floats]:
        """The positions of a text's known terms, and their weights, whose squares add up to 1."""
        words, known = _words(text), self._known_words
        positions = set(self._found(_phrases(words)))
        positions.update(*[known.get(word) or self._of_word(word) for word in words])
        found = np.fromiter(positions, np.intp, len(positions))
        weights = self.rarity.take(found)
        return found, weights / (weights @ weights or 1) ** 0.5

    def _of_word(self, word: str) -> frozenset[int]:
        found = frozenset(self._found(_terms_of_word(word)))
        return self._known_words.setdefault(word, found) if f" {word} " in self.positions else found

    def _found(self, terms: Iterable[str]) -> list[int]:
        return [position for position in map(self.positions.get, terms) if position is not None]

    def export(self, owner: int) -> dict[str, np.ndarray]:
        # An array of strings would pad each to the longest.
        return {f"terms_{owner}": np.array("\n".join(self.terms) + "\n"), f"rarity_{owner}": self.rarity}
