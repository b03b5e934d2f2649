"""Turn text into TF-IDF weights. Its *terms* are words, word pairs, character n-grams and the whole text.

Character n-grams work in any language, so they cope with misspellings, product codes and Chinese.
"""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, pairwise, repeat
from typing import Self

import numpy as np

from geomml._core.arrays import Floats, Ints, sums_by
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.deadline import check_deadline
from geomml._files.options import MOST_CHARACTERS

MOST_JUDGED_TEXTS = 20_000  # Terms are counted in a sample of this many distinct texts.
MOST_CACHED_WORDS, LONGEST_CACHED_WORD = 20_000, 100
PUNCTUATION = ".,;:!?\"'()[]{}。、“”‘’«»"
UNKNOWN = -1  # None would order a set, and so round its sums, differently in each process.
WHOLE = "\t"  # This marks the term that stands for a whole text.


def terms_of(text: str, most_characters: int = MOST_CHARACTERS) -> set[str]:
    words = _words(text[:most_characters])
    return {*chain.from_iterable(map(_terms_of_word, words)), *_phrases(words)}


def _phrases(words: list[str]) -> list[str]:
    return [f" {first} {second} "[:100] for first, second in pairwise(words)] + [_whole(words)] if words else []


def _words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", text).casefold()
    return [word.strip(PUNCTUATION) or word for word in plain.split()]


def _whole(words: list[str]) -> str:
    return WHOLE + " ".join(words)[:100]


def _terms_of_word(word: str) -> tuple[str, ...]:
    # In a script without spaces a whole text is one word, which would be too large to cache.
    return _cached_terms(word) if len(word) <= LONGEST_CACHED_WORD else _cached_terms.__wrapped__(word)


@lru_cache(maxsize=1 << 14)
def _cached_terms(word: str) -> tuple[str, ...]:
    padded = f" {word} "
    runs = [padded[start : start + size] for size in (2, 3, 4) for start in range(len(padded) - size + 1)]
    # In Chinese and Japanese one character can be a word.
    return padded[:100], *runs, *(() if word.isascii() else (character for character in word if character >= "\u2e80"))


@dataclass(frozen=True)
class Vocabulary:
    """The terms of a text column that TF-IDF weighs."""

    terms: list[str]
    rarity: Floats  # each term's inverse document frequency
    most_characters: int = 2000  # how much of each text is read; the default is for older model files

    @classmethod
    def of(cls, texts: np.ndarray, weights: Floats, least: int, most: int) -> Self:
        """Keep the `most` commonest terms that occur in at least `least` distinct texts, or rows for a whole text."""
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
        return cls(
            terms, 1 + np.log((1 + len(judged)) / (1 + np.array([counts[term] for term in terms]))), MOST_CHARACTERS
        )

    def without(self, removed: np.ndarray, remaining: np.ndarray) -> tuple[Self, Ints]:
        """Drop the terms that only the removed texts had. Also return the old positions of the terms that stay."""
        lost = self.positions.keys() & set(chain.from_iterable(map(terms_of, set(removed))))
        for text in set(remaining):
            if not lost:
                break
            lost -= terms_of(text)
        kept = np.flatnonzero([term not in lost for term in self.terms])
        return replace(self, terms=[self.terms[position] for position in kept], rarity=self.rarity[kept]), kept

    @cached_property
    def positions(self) -> dict[str, int]:
        return {term: position for position, term in enumerate(self.terms)}

    def tf_idf(self, texts: Sequence[str]) -> tuple[Floats, Ints, Ints]:
        """Return the weights, term positions and row starts of a CSR matrix, with a unit-norm row for each text."""
        positions, known, rows = self.positions, self._known_words, []
        for text in texts:
            words = _words(text[: self.most_characters])
            row = set(map(positions.get, _phrases(words), repeat(UNKNOWN)))
            row.update(*[known.get(word) or self._of_word(word) for word in words])
            row.discard(UNKNOWN)
            rows.append(row)
        sizes = np.fromiter(map(len, rows), np.intp, len(rows))
        found = np.fromiter(chain.from_iterable(rows), np.int32, sizes.sum())
        owners = np.arange(len(rows)).repeat(sizes)
        weights = self.rarity.take(found)
        return weights / np.sqrt(sums_by(owners, weights**2))[owners], found, np.append(0, sizes.cumsum())

    @cached_property
    def _known_words(self) -> dict[str, frozenset[int]]:
        """A cache of the positions of each word's terms, which stops growing at `MOST_CACHED_WORDS`."""
        return {}

    def _of_word(self, word: str) -> frozenset[int]:
        found = frozenset(map(self.positions.get, _terms_of_word(word), repeat(UNKNOWN)))
        has_room = len(self._known_words) < MOST_CACHED_WORDS and len(word) <= LONGEST_CACHED_WORD
        return self._known_words.setdefault(word, found) if has_room else found

    def export(self, owner: int, table: Floats | None = None) -> dict[str, np.ndarray]:
        """Export the terms as hashes, since word pairs and whole texts would reveal the content of training rows."""
        hashes = b"".join(blake2b(term.encode(errors="replace"), digest_size=8).digest() for term in self.terms)
        order = np.argsort(keys := np.frombuffer(hashes, "<u8"))
        arrays = {"terms": keys, "rarity": self.rarity} | ({} if table is None else {"table": table})
        arrays = {name: array[order] for name, array in arrays.items()} | {"characters": np.array(self.most_characters)}
        return {f"{name}_{owner}": array for name, array in arrays.items()}
