"""LocalGMML's speed, and its accuracy on large tables, images and embeddings."""

import gzip
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from benchmarks import measure
from benchmarks.measure import Figure, Unavailable, generated, in_fresh_process, on_one_thread_and_all, time_ratio
from benchmarks.protocol import Split, load_table, score, splits, standardised, table_names
from geomml import GMML, LocalGMML

FASHION = Path("/usr/share/datasets/fashion-mnist")


def against_nca(data: Path) -> Iterator[Figure]:
    folds = [next(splits(*load_table(data / "data", name)))[:2] for name in table_names(data / "data")]

    def ratio(X: np.ndarray, y: np.ndarray) -> float:
        jobs = partial(NeighborhoodComponentsAnalysis().fit, X, y), partial(LocalGMML().fit, X, y)
        return time_ratio(*jobs, 3 if len(X) < 1000 else 2)

    what = "NCA's fit time ÷ `LocalGMML`'s, geometric mean"
    yield from on_one_thread_and_all(what, lambda: measure.geometric_mean(ratio(*fold) for fold in folds))


def letter(data: Path) -> Iterator[Figure]:
    X, y = load_table(data / "data", "letter", None)
    split = standardised(X, y, np.arange(16_000), np.arange(16_000, len(y)))
    yield Figure("Letter, 16,000 rows to fit: Euclidean", score(None, split))
    yield Figure("Letter: `LocalGMML`", score(LocalGMML(), split))


def fashion(_: Path) -> Iterator[Figure]:
    split = fashion_split()
    X, y = split[:2]
    yield Figure("Fashion-MNIST: Euclidean", score(None, split))
    yield Figure("Fashion-MNIST: `LocalGMML`", score(LocalGMML(), split))
    yield Figure("Fashion-MNIST: 32 outputs", score(LocalGMML(n_components=32), split))
    ratio = partial(time_ratio, partial(LocalGMML().fit, X, y), partial(np.matmul, X.T, X), 2)
    yield from on_one_thread_and_all("Fashion-MNIST: fit ÷ `X.T @ X`", ratio)
    yield Figure("Fashion-MNIST: memory beyond X", in_fresh_process(_fashion_memory), "{:,.0f} MB")


def fashion_split() -> Split:
    if not FASHION.is_dir():
        raise Unavailable("Install Debian's dataset-fashion-mnist.")

    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)

    train, test = (read(f"{part}-images-idx3", 16).reshape(-1, 784) / 255 for part in ("train", "t10k"))
    return train, read("train-labels-idx1", 8), test, read("t10k-labels-idx1", 8)


def _fashion_memory() -> float:
    return measure.extra_megabytes(partial(LocalGMML().fit, *fashion_split()[:2]))


def banking(_: Path) -> Iterator[Figure]:
    path = measure.CACHE / "banking77.npz"
    if not path.is_file():
        raise Unavailable("Run examples/banking77.py with --keep benchmarks/.cache/banking77.npz.")
    with np.load(path) as kept:
        split = tuple(kept[name] for name in ("train", "y_train", "test", "y_test"))
    yield Figure("Banking77: Euclidean", score(None, split))
    yield Figure("Banking77: `LocalGMML`", score(LocalGMML(), split))
    yield Figure("Banking77: 64 outputs", score(LocalGMML(n_components=64), split))
    yield Figure(
        "Banking77: one fit", measure.best_times(partial(LocalGMML().fit, *split[:2]), repeats=2)[0], "{:.1f} s"
    )


def growth(_: Path) -> Iterator[Figure]:
    X, y = generated(1_000_000, 32)
    ratio = time_ratio(partial(LocalGMML().fit, X, y), partial(LocalGMML().fit, X[:100_000], y[:100_000]), 3)
    yield Figure("Time for 1,000,000 rows ÷ 100,000, by 32", ratio, "{:.1f}x")


def wide(_: Path) -> Iterator[Figure]:
    for kind in (GMML, LocalGMML):
        peak = in_fresh_process(_wide_peak, kind)
        yield Figure(f"`{kind.__name__}` on 200 by 20,000: whole process", peak, "{:,.0f} MB")


def _wide_peak(kind: type) -> float:
    kind().fit_transform(*generated(200, 20_000))
    return measure.peak_megabytes()


BENCHMARKS = [against_nca, letter, fashion, banking, growth, wide]
