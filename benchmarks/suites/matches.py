"""MatchGMML beside a linear adapter that is trained by gradient descent."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import measure
from benchmarks.matching import Matches, adapter
from benchmarks.measure import Figure, Unavailable, best_times, in_fresh_process
from geomml.pairs import MatchGMML

ADAPTERS = (64, 1e-3), (256, 3e-3)  # the batch size and the learning rate


def _matrix(queries: np.ndarray, documents: np.ndarray, corpus: np.ndarray | None = None) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return MatchGMML().fit(queries, documents, corpus=corpus).components_


def products(_: Path) -> Iterator[Figure]:
    for name in ("abt-buy", "amazon-google"):
        if not (path := measure.CACHE / f"{name}.npz").is_file():
            raise Unavailable(f"Run examples/product_search.py with --keep benchmarks/.cache/{name}.npz.")
        matches, rng, runs, rivals = Matches(**np.load(path)), np.random.default_rng(0), [], []
        for train, test in (fold for seed in range(2) for fold in matches.folds(seed)):
            queries, documents = matches.pairs(train)
            L, score = _matrix(queries, documents), partial(matches.first_right, links=test)
            few = [score(_matrix(*matches.pairs(rng.permutation(train)[:50]))) for _ in range(3)]
            others = (
                np.eye(len(L)),
                L,
                L[:96],
                _matrix(queries, documents, matches.documents),
                _matrix(queries, rng.permutation(documents)),
            )
            runs.append([*map(score, others), np.mean(few)])
            rivals.append([score(W) for settings in ADAPTERS for W in adapter(queries, documents, *settings)])
        (raw, ours, short, with_corpus, shuffled, from_few), best = np.mean(runs, axis=0), np.mean(rivals, axis=0).max()
        yield Figure(f"{name}: raw vectors", raw, "{:.1f}")
        yield Figure("The best adapter", best, "{:.1f}")
        yield Figure("`MatchGMML`", ours, "{:.1f}")
        yield Figure("With all documents as its corpus", with_corpus, "{:.1f}")
        yield Figure("With 96 outputs", short, "{:.1f}")
        yield Figure("From 50 matches", from_few, "{:.1f}")
        yield Figure("From matches paired at random", shuffled, "{:.1f}")
        jobs = [partial(adapter, queries, documents, *settings) for settings in ADAPTERS]
        own, *theirs = best_times(partial(_matrix, queries, documents), *jobs, repeats=2)
        for (batch, _), seconds in zip(ADAPTERS, theirs, strict=True):
            yield Figure(f"Fit time ÷ the adapter's 80 epochs, in batches of {batch}", own / seconds, "{:.2f}x")


def growth(_: Path) -> Iterator[Figure]:
    (small, _), (large, extra) = (in_fresh_process(_cost, count) for count in (10_000, 100_000))
    yield Figure("100,000 matches and 1,000,000 documents by 384: memory beyond them", extra, "{:,.0f} MB")
    yield Figure("Its time", large, "{:.0f} s")
    yield Figure("÷ the time for a tenth of the data", large / small, "{:.1f}x")


def _cost(count: int) -> tuple[float, float]:
    rng, style = np.random.default_rng(0), np.geomspace(6, 0.5, 384, dtype=np.float32)
    corpus = rng.standard_normal((10 * count, 384), np.float32)
    job = partial(
        _matrix, corpus[:count] + style * rng.standard_normal((count, 384), np.float32), corpus[:count], corpus
    )
    seconds: list[float] = []
    extra = measure.extra_megabytes(lambda: seconds.extend(best_times(job, repeats=1)))
    return seconds[0], extra


BENCHMARKS = [products, growth]
