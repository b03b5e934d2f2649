"""Turn each value into a set of hashed tokens, so that similar values share many of them."""

import numpy as np
import polars as pl
from scipy import sparse

from geomml._core.arrays import Floats, Ints

TOKEN_BITS = 21
N_SCALES = 12  # A number falls in one bin at each of this many widths, each half of the one before.


def normalised(texts: pl.Series) -> pl.Series:
    """Drop case, accents and punctuation, so that "O'Brien, José" becomes "obrien jose" and "LC-200" "lc200"."""
    texts = texts.str.normalize("NFKD").str.to_lowercase()
    texts = texts.str.replace_all(r"[\u0300-\u036f\p{Cf}]", "").str.replace_all(r"\b[-/.'’]\b", "")
    return texts.str.replace_all(r"[\W_]+", " ").str.strip_chars()


def trigrams(texts: pl.Series) -> sparse.csr_array:
    """Return each normalised text's runs of three characters within a word, with a space at either end of it."""
    letters, owners = _letters(texts)
    keys = letters[:-2] << np.uint64(42) | letters[1:-1] << np.uint64(21) | letters[2:]
    is_inside = letters[1:-1] != ord(" ")
    return _token_sets(owners[1:-1][is_inside], keys[is_inside], len(texts))


def words(texts: pl.Series) -> sparse.csr_array:
    """Return each normalised text's words."""
    letters, owners = _letters(texts)
    is_letter, places = letters != ord(" "), np.arange(len(letters), dtype=np.uint64)
    starts = np.flatnonzero(is_letter[1:] & ~is_letter[:-1]) + 1
    offsets = places - np.maximum.accumulate(places * ~is_letter)
    parts = _mixed(_mixed(letters | offsets << np.uint64(21))) * is_letter
    return _token_sets(owners[starts], np.add.reduceat(parts, starts), len(texts))


def bins(positions: Floats, seed: int) -> sparse.csr_array:
    """Return the bins that hold each number. The closer two numbers are, the more bins they share."""
    rng = np.random.default_rng(seed)
    numbers = np.floor(positions[:, None] * 2.0 ** np.arange(N_SCALES) + rng.random(N_SCALES)).astype(np.int64)
    keys = (numbers + rng.integers(1 << 62, size=N_SCALES)).view(np.uint64)
    return _token_sets(np.repeat(np.arange(len(positions)), N_SCALES), keys.ravel(), len(positions))


def _letters(texts: pl.Series) -> tuple[np.ndarray, Ints]:
    """Return the code points of all the texts, with spaces around each, and the number of the text that each is in."""
    letters = np.frombuffer(f" {texts.str.join(' ').item()} ".encode("utf-32-le"), np.uint32).astype(np.uint64)
    return letters, np.append(0, np.repeat(np.arange(len(texts)), texts.str.len_chars().to_numpy() + 1))


def _mixed(keys: np.ndarray) -> np.ndarray:
    return (keys ^ keys >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)


def _token_sets(owners: Ints, keys: np.ndarray, n_values: int) -> sparse.csr_array:
    tokens = (_mixed(_mixed(keys)) >> np.uint64(64 - TOKEN_BITS)).astype(np.int32)
    sets = sparse.csr_array((np.ones(len(keys), bool), (owners.astype(np.int32), tokens)), (n_values, 1 << TOKEN_BITS))
    return sets.astype(np.float32)
