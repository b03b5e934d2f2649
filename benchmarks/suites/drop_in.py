"""`geomml.metric_learn` beside metric-learn, by CPU time on one thread.

The peer is slow, so each table trains on 250 rows. `GEOMML_PEER_ROWS=1600` takes more, and some hours.
"""

import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.preprocessing import scale

from benchmarks import measure
from benchmarks.drop_in_worker import fitted
from benchmarks.measure import Figure, geometric_mean
from benchmarks.objectives import lsml_value, mlkr_value
from benchmarks.predictor_protocol import folder_tables
from benchmarks.protocol import Split, accuracy, load_table, standardised, table_names
from benchmarks.suites.peer import peer_python
from geomml import metric_learn

ROOT = measure.CACHE.parents[1]
ROWS = int(os.environ.get("GEOMML_PEER_ROWS", "250"))
Outcomes = dict[str, tuple[np.ndarray, np.ndarray, float]]  # by table: our L, the peer's, and its time ÷ ours


def tables(data: Path) -> dict[str, Split]:
    """Up to ROWS rows to train on, and the others to test on. Columns that are constant in training are left out."""
    found = {}
    for name in table_names(data / "data"):
        X, y = load_table(data / "data", name)
        train, test = np.split(np.random.RandomState(0).permutation(len(y)), [min(ROWS, len(y) * 2 // 3)])
        found[name] = standardised(X[:, np.ptp(X[train], axis=0) > 0], y, train, test)
    return found


def side_by_side(name: str, inputs: dict[str, list[Any]], peer_name: str = "", **parameters: Any) -> Outcomes:
    """For the tables on which the peer gives a finite answer. Ours must give one on all."""
    with tempfile.TemporaryDirectory() as scratch:
        path, fits = Path(scratch, "fits"), [(peer_name or name, parameters, arrays) for arrays in inputs.values()]
        path.write_text(json.dumps(fits, default=np.ndarray.tolist))
        subprocess.run([peer_python(), "-m", "benchmarks.drop_in_worker", path], check=True, cwd=ROOT)
        theirs = json.loads(path.read_text())
    outcomes = {}
    for (table, arrays), peer in zip(inputs.items(), theirs, strict=True):
        if "failure" in (own := fitted(metric_learn, name, parameters, arrays)):
            raise RuntimeError(f"{name} failed on {table}: {own['failure']}")
        if "failure" not in peer:
            outcomes[table] = (
                np.array(own["components"]),
                np.array(peer["components"]),
                peer["seconds"] / own["seconds"],
            )
    return outcomes


def speeds(name: str, outcomes: Outcomes) -> Iterator[Figure]:
    ratios = {table: outcome[2] for table, outcome in outcomes.items()}
    yield Figure(f"The peer's {name} time ÷ ours, geometric mean", geometric_mean(ratios.values()), "{:.1f}x")
    yield Figure(f"The same, least ({min(ratios, key=ratios.get)})", min(ratios.values()), "{:.1f}x")


def objectives(name: str, ratios: dict[str, float]) -> Iterator[Figure]:
    what = f"`{name}`: objective ÷ the peer's"
    yield Figure(f"{what}, geometric mean", geometric_mean(ratios.values()), "{:.3f}")
    yield Figure(f"{what}, worst table ({max(ratios, key=ratios.get)})", max(ratios.values()), "{:.3f}")


def one_import(_: Path) -> Iterator[Figure]:
    script = (ROOT / "examples/metric_learn_tour.py").read_text("utf-8")
    theirs = script.replace("import geomml.metric_learn as metric_learn", "import metric_learn")
    status = subprocess.run([peer_python(), "-W", "ignore", "-c", theirs], stdout=subprocess.DEVNULL).returncode
    yield Figure("Exit status of `examples/metric_learn_tour.py` under the peer", status, "{}", is_wrong=status != 0)


def closed_forms(data: Path) -> Iterator[Figure]:
    """On dependent columns the peer's RCA and LFDA invert rounding error, so such tables are left out for them."""
    rows = {name: split[:2] for name, split in tables(data).items()}
    regular = {name: (X, y) for name, (X, y) in rows.items() if np.linalg.cond(X) < 1e5}
    # The peer's k shrinks for good once it meets a small class.
    large = {name: [X, y] for name, (X, y) in regular.items() if np.bincount(y).min() > 7}
    chunked = {
        name: [X, np.where(np.arange(len(y)) % 25, 2 * y + np.arange(len(y)) % 2, -1)]
        for name, (X, y) in regular.items()
    }
    for what, name, inputs, options, most in [
        ("`Covariance`", "Covariance", {name: [X] for name, (X, _) in rows.items()}, {}, 1e-6),
        ("`RCA`", "RCA", chunked, {}, 1e-6),
        ("`RCA(n_components=2)`", "RCA", chunked, {"n_components": 2}, 1e-6),
        ("`LFDA`", "LFDA", large, {}, np.inf),
        ("`LFDA`, with the peer's two faults mended", "LFDA", large, {"peer_name": "mended LFDA"}, 1e-6),
    ]:
        gaps = []
        for table, (ours, theirs, _) in side_by_side(name, inputs, **options).items():
            own, peer = (pdist(rows[table][0] @ L.T) for L in (ours, theirs))
            gaps.append(np.abs(own - peer).max() / peer.mean())
        yield Figure(
            f"{what}: largest gap in distance ÷ the mean, {len(gaps)} tables",
            max(gaps),
            "{:.0e}",
            is_wrong=max(gaps) > most,
        )


def mlkr(data: Path) -> Iterator[Figure]:
    inputs = {name: [scale(X), y] for name, (X, y) in folder_tables(data / "regression", ROWS).items()}
    outcomes = side_by_side("MLKR", inputs)
    values = {name: [mlkr_value(L, *inputs[name]) for L in outcome[:2]] for name, outcome in outcomes.items()}
    yield from objectives("MLKR", {name: ours / theirs for name, (ours, theirs) in values.items()})
    yield from speeds("MLKR", outcomes)


def lsml(data: Path) -> Iterator[Figure]:
    rows, inputs = {name: list(split[:2]) for name, split in tables(data).items()}, {}
    for name, (X, y) in rows.items():
        with warnings.catch_warnings(action="ignore"):
            index = metric_learn.Constraints(y).positive_negative_pairs(20 * (y.max() + 1) ** 2, True, 0)
        quadruplets = X[np.column_stack(index)]
        inputs[name] = [quadruplets[:, :, np.ptp(quadruplets, axis=(0, 1)) > 0]]
    outcomes = side_by_side("LSML", inputs)
    values = {name: [lsml_value(L, *inputs[name]) for L in outcome[:2]] for name, outcome in outcomes.items()}
    yield from objectives("LSML", {name: ours / theirs for name, (ours, theirs) in values.items()})
    yield from speeds("LSML", outcomes)
    yield from speeds("LSML_Supervised", side_by_side("LSML_Supervised", rows, random_state=0))


def scml(data: Path) -> Iterator[Figure]:
    splits = {name: split for name, split in tables(data).items() if split[0].shape[1] <= 100}
    for kind in ("SCML", "SCML_Supervised"):
        inputs = {name: list(split[:2]) for name, split in splits.items()}
        if kind == "SCML":
            with warnings.catch_warnings(action="ignore"):
                inputs = {
                    k: [X[metric_learn.Constraints(y).generate_knntriplets(X, 2, 4)]] for k, (X, y) in inputs.items()
                }
        outcomes, gaps = side_by_side(kind, inputs, random_state=0), []
        for name, outcome in outcomes.items():
            train, y_train, test, y_test = splits[name]
            gaps.append(np.subtract(*(accuracy(train @ L.T, y_train, test @ L.T, y_test) for L in outcome[:2])))
        yield Figure(f"`{kind}`: accuracy − the peer's, mean of {len(gaps)} tables", np.mean(gaps), "{:+.2f}")
        yield Figure("The same, median", np.median(gaps), "{:+.2f}")
        yield from speeds(kind, outcomes)


def memory(data: Path) -> Iterator[Figure]:
    for name in ("LFDA", "MLKR"):
        peak = measure.in_fresh_process(_letter_peak, data, name)
        yield Figure(f"`{name}` on all 20,000 rows of letter: the whole process", peak, "{:,.0f} MB")


def _letter_peak(data: Path, name: str) -> float:
    """Two classes are LFDA's worst case. MLKR's memory does not grow with the iterations."""
    X, y = load_table(data / "data", "letter", None)
    with warnings.catch_warnings(action="ignore"):
        metric_learn.LFDA().fit(X, y % 2) if name == "LFDA" else metric_learn.MLKR(max_iter=2).fit(X, y)
    return measure.peak_megabytes()


BENCHMARKS = [one_import, closed_forms, mlkr, lsml, scml, memory]
