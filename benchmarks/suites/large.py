"""GMML and LocalGMML on data that is never in memory as a whole."""

import math
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import Figure, best_times, generated, in_fresh_process, peak_megabytes
from benchmarks.suites.command import cost_of, generated_frame
from geomml import GMML

CHUNK_ROWS = 250_000


def streamed(_: Path) -> Iterator[Figure]:
    (early, late), seconds = in_fresh_process(_stream, 100_000_000)
    (whole,) = best_times(partial(GMML().fit, *generated(10_000_000, 32)), repeats=3)
    yield Figure("`partial_fit` on 100,000,000 by 32: whole process", late, "{:,.0f} MB")
    yield Figure("Its growth after the first tenth of the rows", late - early, "{:,.0f} MB")
    yield Figure("Its rows a second", 100 / seconds, "{:.1f} million")
    yield Figure("As a share of `fit`'s on 10,000,000 rows", 100 * 10 * whole / seconds, "{:.0f}%")


def _stream(n_rows: int) -> tuple[list[float], float]:
    model, seconds, peaks = GMML(), 0.0, []
    for seed in range(n_rows // CHUNK_ROWS):
        seconds += best_times(partial(model.partial_fit, *generated(CHUNK_ROWS, 32, seed=seed)), repeats=1)[0]
        peaks.append(peak_megabytes())
    seconds += best_times(model.get_mahalanobis_matrix, repeats=1)[0]
    return [peaks[len(peaks) // 10], peak_megabytes()], seconds


def parquet(_: Path) -> Iterator[Figure]:
    import pyarrow.parquet

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "t.parquet")
        with pyarrow.parquet.ParquetWriter(
            path, generated_frame(10, 64).to_arrow().schema, use_dictionary=False
        ) as file:
            for seed in range(8):
                file.write_table(generated_frame(1_000_000, 64, seed).to_arrow())
        seconds, peak = cost_of("fit", path, "--stream", "-o", f"{scratch}/m")
        yield Figure(f"`fit --stream` on {path.stat().st_size / 1e9:.1f} GB of Parquet", peak, "{:,.0f} MB")
        yield Figure("Its time", seconds, "{:.0f} s")
        seconds, peak = cost_of("fit", path, "--stream", "--method", "local-gmml", "-o", f"{scratch}/local")
        yield Figure("The same with `--method local-gmml`", peak, "{:,.0f} MB")
        yield Figure("Its time", seconds, "{:.0f} s")
        _, peak = cost_of("transform", f"{scratch}/m", path, "-o", f"{scratch}/out.npy")
        yield Figure("`transform` of the same file", peak, "{:,.0f} MB")


def dask_workers(_: Path) -> Iterator[Figure]:
    import dask.array as da
    from distributed import LocalCluster, wait

    best = {1: math.inf, 2: math.inf}
    for count in (1, 2, 1, 2):
        settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=count, **settings) as cluster, cluster.get_client():
            rng = da.random.default_rng(0)
            X = rng.standard_normal((2_400_000, 256), chunks=(100_000, -1)).persist()
            y = rng.integers(10, size=2_400_000, chunks=100_000, dtype=np.int64).persist()
            wait([X, y])
            best[count] = min(best[count], *best_times(partial(GMML().fit, X, y), repeats=3))
    yield Figure("One Dask worker's time ÷ two workers', 2,400,000 by 256", best[1] / best[2], "{:.2f}x")
    yield Figure("One worker's rows a second", 2.4 / best[1], "{:.2f} million")


BENCHMARKS = [streamed, parquet, dask_workers]
