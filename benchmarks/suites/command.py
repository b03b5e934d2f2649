"""The command, from its start to its exit."""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import Figure, Unavailable, best_times, generated, in_fresh_process, peak_megabytes, time_ratio
from benchmarks.r_tables import raw_path


def cost_of(*words: object) -> tuple[float, float]:
    """The seconds and peak megabytes of one run of the command, in a process of its own."""
    start = time.perf_counter()
    peak = in_fresh_process(_run, list(map(str, words)))
    return time.perf_counter() - start, peak


def _run(words: list[str]) -> float:
    from geomml._cli import commands

    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        try:
            commands(words, standalone_mode=False)
        except SystemExit:
            raise RuntimeError(errors.getvalue()) from None
    return peak_megabytes()


def generated_frame(n: int, d: int, seed: int = 0) -> pl.DataFrame:
    X, y = generated(n, d, seed=seed)
    return pl.DataFrame(X).with_columns(label=y)


def start_up(_: Path) -> Iterator[Figure]:
    (seconds,) = best_times(partial(subprocess.run, [sys.executable, "-m", "geomml", "--help"], capture_output=True))
    yield Figure("`geomml --help`", seconds, "{:.2f} s")


def on_voice(data: Path) -> Iterator[Figure]:
    if not (data / "data/voice.csv").is_file():
        raise Unavailable("It needs `data/voice.csv` in the folder that --data names.")
    with tempfile.TemporaryDirectory() as scratch:
        seconds, _ = cost_of("compare", data / "data/voice.csv", "--label", "label", "--report", f"{scratch}/r.html")
        yield Figure("`compare --report` on Voice", seconds, "{:.0f} s")
        yield Figure("`geomml study`", cost_of("study", "--data-dir", data / "data", "--out", scratch)[0], "{:.0f} s")


def large_report(_: Path) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        generated_frame(200_000, 50).write_csv(f"{scratch}/t.csv", float_precision=6)
        seconds, peak = cost_of("compare", f"{scratch}/t.csv", "--report", f"{scratch}/r.html")
    yield Figure("`compare --report` on 200,000 by 50", seconds, "{:.0f} s")
    yield Figure("Its memory", peak, "{:,.0f} MB")


def time_budget(_: Path) -> Iterator[Figure]:
    from geomml import compare

    diagnostics = compare(*generated(5000, 2000), time_budget=5).diagnostics
    longest = max(trial.seconds for trial in (*diagnostics.trials.values(), *diagnostics.baselines.values()))
    yield Figure("The slowest method's time ÷ a budget of 5 s, on 5,000 by 2,000", longest / 5, "{:.2f}x")


def reading(_: Path) -> Iterator[Figure]:
    from geomml import read_table

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "t.csv")
        generated_frame(1_060_000, 50).write_csv(path, float_precision=6)
        ratio = time_ratio(partial(read_table, path, "label"), partial(pl.read_csv, path), 3)
        yield Figure(f"Reading a CSV of {path.stat().st_size / 1e6:.0f} MB ÷ `polars.read_csv`", ratio, "{:.1f}x")


def reading_wide(_: Path) -> Iterator[Figure]:
    from geomml import read_table

    with tempfile.TemporaryDirectory() as scratch:
        path, cells = Path(scratch, "t.csv"), np.random.default_rng(0).integers(100, size=(20, 99_999))
        header = ",".join(f"g{i}" for i in range(cells.shape[1])) + ",label"
        np.savetxt(path, np.column_stack([cells, np.arange(20) % 2]), "%d", ",", header=header, comments="")
        ratio = time_ratio(partial(read_table, path, "label"), partial(pl.read_csv, path), 3)
        yield Figure("Reading 20 rows by 99,999 columns ÷ `polars.read_csv`", ratio, "{:.1f}x")


def encoding_a_record(_: Path) -> Iterator[Figure]:
    from geomml._api.table_encoder import TableEncoder

    rng = np.random.default_rng(0)
    numbers = {f"number {i}": rng.normal(size=1000) for i in range(4)}
    frame = pl.DataFrame(numbers | {f"choice {i}": rng.choice(["yes", "no", "unsure"], 1000) for i in range(15)})
    encoder, records = TableEncoder().fit(frame), frame.to_dicts()
    (seconds,) = best_times(lambda: list(map(encoder.transform, records)))
    yield Figure("Encoding one record of 4 numbers and 15 categories", 1000 * seconds / len(records), "{:.2f} ms")


def intervals_and_novelty(_: Path) -> Iterator[Figure]:
    ratios = []
    for name in ("houses", "hotel", "diamonds"):
        with tempfile.TemporaryDirectory() as scratch:
            cost_of("fit", raw_path(name), "--label", "target", "-o", f"{scratch}/m")
            plain = partial(cost_of, "predict", f"{scratch}/m", raw_path(name), "-o", f"{scratch}/out.csv")
            ratios.append(time_ratio(partial(plain, "--interval", 0.9, "--novelty"), plain, 3))
    yield Figure("`predict --interval --novelty` ÷ a plain `predict`, the highest of 3 tables", max(ratios), "{:.2f}x")


def auditing(_: Path) -> Iterator[Figure]:
    from sklearn.datasets import load_digits

    (X, y), shares = load_digits(return_X_y=True), []
    for seed in range(5):
        rng, labels = np.random.default_rng(seed), y.copy()
        changed = rng.choice(len(y), round(0.05 * len(y)), replace=False)
        labels[changed] = (y[changed] + rng.integers(1, 10, len(changed))) % 10
        with tempfile.TemporaryDirectory() as scratch:
            pl.DataFrame(X).with_columns(label=labels).write_csv(f"{scratch}/t.csv")
            _run(["audit", f"{scratch}/t.csv", "--label", "label", "-o", f"{scratch}/found.csv"])
            suspects = pl.read_csv(f"{scratch}/found.csv").filter(finding="suspect")["row"].to_numpy() - 1
        shares.append(np.isin(changed, suspects[: len(changed)]).mean())
    what = "`audit` on digits with 5% of labels changed: those among as many top suspects, worst of 5 draws"
    yield Figure(what, min(shares), "{:.1%}")


def adding_a_class(_: Path) -> Iterator[Figure]:
    from sklearn.datasets import load_digits

    from geomml import compare

    (X, y), right, lost = load_digits(return_X_y=True), [], []
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(len(y))
        (train, test), (shown, rest) = np.split(order[y[order] < 9], [1100]), np.split(order[y[order] == 9], [20])
        model = compare(X[train], y[train], ["local-gmml"], folds=2).fit_model()
        before = model.score(X[test], y[test])
        right.append(model.add(X[shown], y[shown]).score(X[rest], y[rest]))
        lost.append(100 * (before - model.score(X[test], y[test])))
    yield Figure("Digits 0 to 8, then `add` with 20 nines: other nines right, worst of 5 draws", min(right), "{:.1%}")
    yield Figure("The points that the other classes lose, worst of 5 draws", max(lost), "{:.1f}")


BENCHMARKS = [
    start_up,
    on_voice,
    large_report,
    time_budget,
    reading,
    reading_wide,
    encoding_a_record,
    intervals_and_novelty,
    auditing,
    adding_a_class,
]
