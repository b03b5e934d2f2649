"""NeighborIndex beside its rivals. Our time includes checking the rows and building the index."""

import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_info

from benchmarks.mapped_rows import large_tables, mapped_flights
from benchmarks.measure import CACHE, Figure, Unavailable, best_times, on_one_thread_and_all, time_ratio
from geomml._core.runtime.threads import single_threaded_blas
from geomml._neighbors.index import NeighborIndex

K = 10
TREE_QUERIES = 200  # a k-d tree is so slow here that its time is scaled up from this many
NORMAL = [(100_000, 32, 5000), (100_000, 128, 2000), (50_000, 384, 2000), (30_000, 768, 2000)]
LINKS, RECALL, MOST_CANDIDATES = 32, 0.99, 4096  # of HNSW


def tables_against_rivals(_: Path) -> Iterator[Figure]:
    def tree(rows: np.ndarray, queries: np.ndarray) -> object:
        with single_threaded_blas() as cores:
            return KDTree(rows).query(queries, K, workers=cores)

    _faiss()  # a limit on threads reaches only the libraries that are loaded
    for name, (rows, queries) in large_tables().items():
        singles = (part.astype(np.float32) for part in (rows, queries))
        peers = [(partial(_flat, *singles), 1), (partial(tree, rows, queries), 1)]
        ratio = partial(_fastest_over_ours, rows, queries, "euclidean", peers)
        yield from on_one_thread_and_all(f"The faster of faiss and SciPy's k-d tree ÷ ours, {name}", ratio)


def flights(_: Path) -> Iterator[Figure]:
    rows, queries = mapped_flights()
    growth = partial(time_ratio, partial(_ours, rows, queries), partial(_ours, rows[:25_000], queries), 3)
    yield from on_one_thread_and_all("Time among 250,000 flights ÷ among 25,000", growth)


def normal_rows(_: Path) -> Iterator[Figure]:
    for n, d, m in [(16_000, 16, 10_000), *NORMAL]:
        yield from _against_flat(f"{m:,} queries among {n:,} by {d}", *_rows(n, d, m))


def banking(_: Path) -> Iterator[Figure]:
    yield from _against_flat("Banking77's vectors", *_banking_vectors())


def changes(_: Path) -> Iterator[Figure]:
    rows, more = _rows(100_000, 32, 1000)

    def add(index: NeighborIndex) -> None:
        for row in more[:, None]:
            index.add(row)
        index.kneighbors(more[:1], K)  # which takes the new rows in

    def remove(index: NeighborIndex) -> None:
        for number in range(len(more)):
            index.remove([number])

    def share(change: Callable[[NeighborIndex], None]) -> float:
        fresh = [NeighborIndex().fit(rows) for _ in range(5)]
        return time_ratio(partial(NeighborIndex().fit, rows), lambda: change(fresh.pop())) * len(more)

    for change in (add, remove):
        what = f"Building an index of 100,000 by 32 ÷ `{change.__name__}` of one row"
        yield from on_one_thread_and_all(what, partial(share, change))


def against_hnsw(_: Path) -> Iterator[Figure]:
    """On all threads. It is given its best number of candidates for free."""
    work = {"diamonds": large_tables()["diamonds"], "all flights": mapped_flights()}
    work |= {"Banking77": _banking_vectors(), "100,000 by 128": _rows(*NORMAL[1])}
    for name, both in work.items():
        rows, queries = (part.astype(np.float32) for part in both)
        graph, exact = _faiss().IndexHNSWFlat(rows.shape[1], LINKS), NeighborIndex().fit(rows)
        building, reach = best_times(partial(graph.add, rows), repeats=1)[0], exact.kneighbors(queries, K)[0][:, -1:]
        for graph.hnsw.efSearch in np.geomspace(16, MOST_CANDIDATES, 17).astype(int).tolist():
            lengths = np.linalg.norm(rows[graph.search(queries, K)[1]] - queries[:, None].astype(float), axis=2)
            if (recall := np.mean(lengths <= reach * (1 + 1e-6))) >= RECALL:
                break
        jobs = partial(graph.search, queries, K), partial(exact.kneighbors, queries, K), partial(_ours, rows, queries)
        theirs, asking, whole = best_times(*jobs, repeats=2)
        what = f"faiss's HNSW at {recall:.1%} recall ÷ ours, {name}"
        yield Figure(f"{what}, with building", (building + theirs) / whole, "{:.1f}x")
        yield Figure(f"{what}, queries alone", theirs / asking, "{:.2f}x")


def against_scikit_learn(_: Path) -> Iterator[Figure]:
    for distance, n, d, m in [
        ("euclidean", 16_000, 16, 10_000),
        ("euclidean", 100_000, 32, 5000),
        ("manhattan", 16_000, 16, 4000),
        ("manhattan", 100_000, 32, 1000),
        ("chebyshev", 16_000, 16, 4000),
        ("chebyshev", 100_000, 32, 1000),
    ]:
        rows, queries = _rows(n, d, m)
        brute = NearestNeighbors(n_neighbors=K, metric=distance, algorithm="brute").fit(rows)
        tree = NearestNeighbors(n_neighbors=K, metric=distance, algorithm="kd_tree").fit(rows)
        # The tree is given its building for free, and its queries are taken to share out perfectly.
        peers = [(partial(brute.kneighbors, queries), 1), (partial(tree.kneighbors, queries[:TREE_QUERIES]), None)]
        what = f"scikit-learn's faster search ÷ ours, {distance}, {m:,} queries among {n:,} by {d}"
        yield from on_one_thread_and_all(what, partial(_fastest_over_ours, rows, queries, distance, peers))


def _rows(n: int, d: int, m: int) -> list[np.ndarray]:
    return np.split(np.random.default_rng(0).standard_normal((n + m, d), np.float32), [n])


def _banking_vectors() -> list[np.ndarray]:
    if not (path := CACHE / "banking77.npz").is_file():
        raise Unavailable("Run examples/banking77.py with --keep benchmarks/.cache/banking77.npz.")
    with np.load(path) as kept:
        return [kept["train"], kept["test"]]


@cache
def _faiss() -> ModuleType:
    """faiss brings an old OpenBLAS, which takes a newer processor for one of 2004 unless it is told NumPy's choice."""
    if not find_spec("faiss"):
        raise Unavailable("Install faiss-cpu.")
    for kernel in _blas_kernels():
        os.environ["OPENBLAS_CORETYPE"] = kernel
    faiss = import_module("faiss")
    if len(kernels := _blas_kernels()) > 1:
        raise Unavailable(f"faiss and NumPy run different BLAS kernels: {sorted(kernels)}. Set OPENBLAS_CORETYPE.")
    return faiss


def _blas_kernels() -> set[str]:
    return {each["architecture"] for each in threadpool_info() if each["internal_api"] == "openblas"}


def _flat(rows: np.ndarray, queries: np.ndarray) -> np.ndarray:
    index = _faiss().IndexFlatL2(rows.shape[1])
    index.add(rows)
    return index.search(queries, K)[1]


def _against_flat(what: str, rows: np.ndarray, queries: np.ndarray) -> Iterator[Figure]:
    # With fewer queries faiss leaves BLAS for a loop that is several times as slow.
    assert queries.size >= _faiss().cvar.distance_compute_blas_threshold
    assert np.mean(_flat(rows, queries[:100]) == _ours(rows, queries[:100])) > 0.99
    ratio = partial(_fastest_over_ours, rows, queries, "euclidean", [(partial(_flat, rows, queries), 1)])
    yield from on_one_thread_and_all(f"faiss's flat index ÷ ours, {what}", ratio)


def _ours(rows: np.ndarray, queries: np.ndarray, distance: str = "euclidean") -> np.ndarray:
    return NeighborIndex(distance).fit(rows).kneighbors(queries, K)[1]


def _fastest_over_ours(
    rows: np.ndarray, queries: np.ndarray, distance: str, peers: list[tuple[Callable, int | None]]
) -> float:
    """Each peer comes with what to multiply its time by, or None for the tree."""
    with single_threaded_blas() as cores:
        factors = [factor or len(queries) / TREE_QUERIES / cores for _, factor in peers]
    ours, *theirs = best_times(partial(_ours, rows, queries, distance), *(job for job, _ in peers), repeats=3)
    return min(np.multiply(theirs, factors)) / ours


BENCHMARKS = [
    tables_against_rivals,
    flights,
    normal_rows,
    banking,
    changes,
    against_hnsw,
    against_scikit_learn,
]
