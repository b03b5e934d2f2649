"""Each part of linking, against a slow and plain answer."""

import itertools
from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import log_expit

from benchmarks.people import people
from geomml._jobs.linking import candidates, groups
from geomml._jobs.linking.answers import correction
from geomml._jobs.linking.columns import CodedColumn
from geomml._jobs.linking.evidence import Rankings
from geomml._jobs.linking.fields import LEAST_WEIGHT, Field, TokenVectors, row_vectors
from geomml._jobs.linking.tokens import N_SCALES, bins, normalised, trigrams, words

TEXTS = ["ann lee", "lee ann", "anna leeds", "", "a", "東京 タワー", "ab ba", "x1 x1 x1"]


def random_pairs(n_rows, count, seed):
    rng = np.random.default_rng(seed)
    return rng.permutation(list(itertools.combinations(range(n_rows), 2)))[:count].T, rng


def test_case_accents_and_punctuation_go():
    given = pl.Series(["O'Brien, José", " LC-200 ", "ＡＢＣ\u200b", "415/989-2589", "--"])
    assert normalised(given).to_list() == ["obrien jose", "lc200", "abc", "4159892589", ""]


@pytest.mark.parametrize(
    ("tokens", "plainly"),
    [
        (words, lambda text: set(text.split())),
        (trigrams, lambda text: {f" {word} "[at : at + 3] for word in text.split() for at in range(len(word))}),
    ],
)
def test_similarities_are_those_of_weighted_sets(tokens, plainly):
    sets = list(map(plainly, TEXTS))
    counts = Counter(token for each in sets for token in each)

    def weight(some):
        return sum((np.log((len(sets) + 1) / counts[token]) + LEAST_WEIGHT) ** 2 for token in some) or np.nan

    first, second = np.array(list(itertools.product(range(len(sets)), repeat=2))).T
    shared = np.nan_to_num([weight(sets[a] & sets[b]) for a, b in zip(first, second, strict=True)])
    own = np.array(list(map(weight, sets)))[[first, second]]
    found = TokenVectors(tokens(pl.Series(TEXTS))).similarities(first, second)
    np.testing.assert_allclose(found, [shared / np.sqrt(own.prod(axis=0)), shared / own.min(axis=0)], atol=1e-6)


def test_closer_numbers_share_more_bins():
    gaps = np.array([0, 1e-3, 1e-2, 1e-1, 1.5])
    tokens = [bins(np.append(0.3, 0.3 + gaps), seed) for seed in range(50)]
    shared = np.mean([(each[1:] @ each[[0]].T).toarray()[:, 0] for each in tokens], axis=0)
    expected = np.maximum(1 - gaps[:, None] * 2.0 ** np.arange(N_SCALES), 0).sum(axis=1)
    np.testing.assert_allclose(shared, expected, atol=0.3)


@pytest.mark.parametrize("seed", range(5))
def test_rankings_are_those_of_each_rows_own_list(seed):
    pairs, rng = random_pairs(9, 22, seed)
    similarities = rng.uniform(0, 0.9, pairs.shape[1])
    found = Rankings.of(pairs, similarities)
    for side, pair in np.ndindex(pairs.shape):
        own = np.sort(similarities[(pairs == pairs[side, pair]).any(axis=0)])[::-1]
        rank, steps = int((own > similarities[pair]).sum()), np.append(-np.diff(own), own[0] * (len(own) == 1))
        lead = own[rank] - own[0] if rank else steps[0]
        expected = rank, steps[rank], steps[rank:].max(), steps[:rank].max(initial=0), lead
        assert [part[side, pair] for part in vars(found).values()] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_groups_are_those_of_merging_one_pair_at_a_time(seed):
    pairs, rng = random_pairs(10, 45, seed)
    odds = rng.uniform(-1.5, 1.7, 45)
    odds[:3] = np.inf, -np.inf, -np.inf
    by_pair = {frozenset(pair): each for pair, each in zip(pairs.T.tolist(), odds, strict=True)}
    sets = [set(pairs[:, 0]), *({row} for row in range(10) if row not in pairs[:, 0])]

    def mean(both):
        return np.mean([by_pair[frozenset(pair)] for pair in itertools.product(*both)])

    while len(sets) > 1 and mean(best := max(itertools.combinations(sets, 2), key=mean)) > 0:
        sets = [each for each in sets if each not in best] + [best[0] | best[1]]
    found = groups.merged_groups(pairs, odds, 10, 0.0)[0]
    assert {frozenset(np.flatnonzero(found == each)) for each in found} == set(map(frozenset, sets))


def test_the_correction_is_the_posterior_mode():
    rng = np.random.default_rng(0)
    features, start, signs = rng.normal(size=(40, 4)), rng.normal(size=40), rng.choice([-1, 1], 40)
    best = minimize(lambda w: w @ w / 2 - log_expit(signs * (start + features @ w)).sum(), np.zeros(4)).x
    np.testing.assert_allclose(correction(features, start, signs > 0), best, atol=1e-4)


@pytest.mark.parametrize("n_left", [0, 1200])
def test_a_search_in_blocks_finds_the_matches(n_left, monkeypatch):
    rows, entities = people(3000, 1)
    columns = [CodedColumn.of(name, normalised(pl.from_pandas(rows[name]))) for name in rows]
    vectors = row_vectors([Field.of(column, np.arange(3000), 0) for column in columns])
    monkeypatch.setattr(candidates, "MOST_SEARCHED_PAIRS", 0)
    monkeypatch.setattr(candidates, "BLOCK_ROWS", 100)
    first, second = candidates.candidate_pairs(vectors, n_left)
    is_wanted = np.triu(entities[:, None] == entities, 1)
    assert (first < second).all() and (not n_left or first.max() < n_left <= second.min())
    assert is_wanted[first, second].sum() >= 0.995 * is_wanted[: n_left or None, n_left:].sum()
