"""How well `novelty` ranks the known outliers of the very table that a model was fitted on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from benchmarks.measure import Figure, Unavailable
from geomml import MetricNeighbors


def own_rows(data: Path) -> Iterator[Figure]:
    if not (paths := sorted((data / "outliers").glob("*.npz"))):
        raise Unavailable("There are no tables in the folder `outliers`.")
    areas = []
    for path in paths:
        with np.load(path) as table:
            X, is_odd = table["X"], table["y"]
        scores = MetricNeighbors().fit(X).novelty(X), -IsolationForest(random_state=0).fit(X).score_samples(X)
        areas.append([100 * roc_auc_score(is_odd, each) for each in scores])
    for name, mean in zip(("`novelty`", "an isolation forest"), np.mean(areas, axis=0), strict=True):
        yield Figure(f"Mean ROC AUC on {len(paths)} tables: {name}", mean)


BENCHMARKS = [own_rows]
