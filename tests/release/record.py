"""Freeze a release: at its commit, run `python -m tests.release.record COMMIT`. It replaces no earlier record."""

import json
import pickle
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import make_pipeline

import geomml
from geomml import GMML, MetricClassifier, MetricRegressor, TableEncoder
from geomml._storage.records import VERSION
from tests.release.answers import Cubed, answers_of, rows_for
from tests.release.surface import surface
from tests.storage.models import estimators
from tests.support import blobs, order_table, plant_table, run

HERE = Path(__file__).parent.resolve()
COMMANDS = {
    "table": "--label kind --method local-gmml",
    "table-manhattan": "--label kind --method manhattan --scoring f1",
    "table-chebyshev": "--label kind --method chebyshev",
    "table-plain": "--label kind --method gmml -k 3",
    "table-plain-euclidean": "--label kind --method euclidean -k 4",
    "table-metric-only": "--label kind --method gmml --metric-only",
    "table-components": "--label kind --method gmml-cv --components 2",
    "table-streamed": "--label kind --stream",
    "table-values": "--label height --ignore kind --method local-gmml",
    "table-plain-values": "--label height --ignore kind --method gmml -k 3",
    "table-boosted": "--label kind --method boosted-gmml",
    "table-boosted-components": "--label kind --method boosted-gmml --components 2",
    "table-unlabelled": "--no-label --ignore kind --weight height=2",
    "table-unlabelled-metric-only": "--no-label --ignore kind --metric-only",
    "table-grouped": "--label kind --group leaves --method gmml",
}
ORDER_COMMANDS = {
    "orders": "--label late --method local-gmml --scoring balanced_accuracy",
    "orders-timed": "--label weight --ignore late --time placed --method boosted-gmml",
    "orders-metric-only": "--label late --method gmml --metric-only",
}


def models():
    """One of every kind that a file can hold."""
    (X, y), plants = blobs(60, 4), plant_table(60)
    plants.loc[3, "leaves"] = 9999
    plants.to_csv("plants.csv", index=False)
    for name, flags in COMMANDS.items():
        run(f"fit plants.csv {flags} -o {name}")
    orders = order_table(200)
    orders.to_csv("orders.csv", index=False)
    for name, flags in ORDER_COMMANDS.items():
        run(f"fit orders.csv {flags} -o {name}")
    run(f"add {HERE / 'version_1/table.model'} plants.csv --label kind -o table-from-version-1")
    more, frame = plant_table(20, seed=2), plants.drop(columns="kind")
    with mock.patch("geomml._model.rules.kernel.CELL_ROWS", 20):
        in_cells = MetricClassifier(rule="kernel").fit(X, y)
    return {
        **{name: model for name, (model, _) in estimators().items()},
        **{name: geomml.load(name) for name in [*COMMANDS, *ORDER_COMMANDS, "table-from-version-1"]},
        "table-added": geomml.load("table").add(more),
        "table-new-class": geomml.load("table").add(more.assign(height=more["height"] + 2000, kind="cedar")),
        "MatchGMML": geomml.pairs.MatchGMML().fit(X, X + np.sin(X)),
        "MetricClassifier": MetricClassifier().fit(X, y),
        "MetricRegressor": MetricRegressor().fit(X, X[:, 0] * X[:, 1]),
        "TableEncoder": TableEncoder().fit(frame),
        "cosine": MetricClassifier("cosine", rule="vote").fit(X, np.array(["a", "b", "c"])[y]),
        "weighted": MetricClassifier(GMML(), class_weight="balanced").fit(X, y, 1 + np.arange(60) % 3),
        "cells": in_cells,
        "pipeline": make_pipeline(TableEncoder(), MetricClassifier()).fit(frame, plants["kind"]),
        "pipeline-chain": make_pipeline(TableEncoder(), "passthrough", GMML(), MetricRegressor()).fit(frame, y),
        **models_of_raw_tables(plants, orders),
        **models_of_numbers(X, y),
    }


def models_of_raw_tables(plants, orders):
    frame, kinds, more = plants.drop(columns="kind"), plants["kind"], plant_table(20, seed=2)
    more = more.assign(id="new " + more["id"], soil=more["soil"].replace("sand", "loam"))
    features, late = orders.drop(columns="late"), orders["late"]
    shuffled = frame.drop(columns="id").set_axis(np.random.default_rng(0).permutation(60) + 100)
    return {
        "table-removed": geomml.load("table").remove(["p003", "p010"]),
        "table-lost-class": geomml.load("table-boosted").remove(plants["id"][kinds == "moss"]),
        "table-new-category": geomml.load("table").add(more),
        "table-boosted-new-class": geomml.load("table-boosted").add(more.assign(height=3200, kind="cedar")),
        "table-estimator": MetricClassifier().fit(frame, kinds),
        "table-estimator-indexed": MetricRegressor().fit(shuffled, plants["height"] + plants["leaves"] % 7),
        "table-from-python": geomml.fit(shuffled, (kinds == "fern").to_numpy(), method="gmml"),
        "table-integer-classes": geomml.fit(frame, 8 + np.arange(60) % 3, method="euclidean"),
        "orders-estimator": MetricClassifier("boosted-gmml").fit(features, late),
        "orders-estimator-added": MetricClassifier().fit(features[:150], late[:150]).add(features[150:], late[150:]),
        "orders-unlabelled": geomml.fit(features[:40]),
        "orders-BoostedGMML": geomml.BoostedGMML().fit(features, late),
        "orders-TableEncoder": TableEncoder(dates="placed", text="note").fit(features[:40]),
        "pipeline-boosted": make_pipeline(geomml.BoostedGMML(), MetricClassifier("euclidean")).fit(frame, kinds),
    }


def models_of_numbers(X, y):
    frame, values = pd.DataFrame(X, columns=list("abcd")), X[:, 0] * X[:, 1] + X[:, 2]
    bag = sparse.random_array((60, 1100), density=0.02, format="csr", random_state=0)
    with mock.patch("geomml._model.members.selection.member_weights", return_value=np.array([0.6, 0.4])):
        blends = MetricClassifier("boosted-gmml").fit(X, y), MetricRegressor("boosted-gmml").fit(X, values)
    return {
        **dict(zip(["blend", "blend-values"], blends, strict=True)),
        "BoostedGMML": geomml.BoostedGMML("continuous").fit(X, values),
        "adjusted": MetricRegressor(rule="adjusted").fit(X, values),
        "named-estimator": MetricRegressor().fit(frame, values),
        "removed": MetricClassifier().fit(X, y).remove([0, 16]),
        "bag": MetricClassifier().fit(bag, y),
    }


def write_lines(path, entries):
    """JSON with one entry a line."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    with path.open("x") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    commit, folder = sys.argv[1], HERE / f"version_{VERSION}"
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), warnings.catch_warnings(action="ignore"):
        public = surface()
        with mock.patch("geomml._trees.growing.MOST_TREES", 10):  # so that the files stay small
            fitted = models()
    write_lines(HERE / f"surfaces/{commit}.json", public)
    folder.mkdir()
    for name, model in fitted.items():
        geomml.save(model, folder / f"{name}.model")
    write_lines(folder / "answers.json", {name: answers_of(model, rows_for(name)) for name, model in fitted.items()})
    # scikit-learn's own pickles hold only between like versions, so a Pipeline's steps are kept without it.
    kept = {name: [step for _, step in model.steps] if "pipeline" in name else model for name, model in fitted.items()}
    X, y = blobs(60, 4)
    others = {"index": geomml.NeighborIndex(), "drop-in": geomml.metric_learn.LMNN(), "own": MetricClassifier(Cubed())}
    kept |= {name: model.fit(X, y) for name, model in others.items()}
    del kept["searched"]
    (HERE / f"pickles/{commit}.pickle").write_bytes(pickle.dumps(kept, protocol=4))
    write_lines(HERE / f"pickles/{commit}.json", {name: answers_of(kept[name], rows_for(name)) for name in others})
