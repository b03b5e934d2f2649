import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from geomml import GMML, datasets
from geomml._jobs.comparison.study import GRID, score_split
from tests.support import blobs, run


@pytest.mark.slow
def test_without_voice_the_other_tables_run(folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    result = run("study --repeats 2 --out results --json")
    assert "To get Voice" in result.stderr
    records = pd.DataFrame(json.loads(result.stdout)["results"])
    pd.testing.assert_frame_equal(pd.read_csv("results/results.csv"), records)
    scores = records.pivot(index=["table", "scaling"], columns="method", values="accuracy")
    assert (scores.shape, set(records["table"])) == ((4, 6), {"iris", "diabetes"})
    X, y = datasets.load("diabetes")
    splits = StratifiedShuffleSplit(2, test_size=0.3, random_state=0)
    expected = cross_val_score(KNeighborsClassifier(3), X, y, cv=splits).mean()
    assert scores.loc[("diabetes", "raw"), "euclidean"] == pytest.approx(expected)
    assert all(imread(f"results/{name}.png").std() > 0.05 for name in ("accuracy", "accuracy-by-t", "heat-map"))


def test_the_grid_equals_separate_fits_and_the_choice_ignores_test_labels():
    X, y = blobs(200, c=2)
    X += 4 * np.random.default_rng(1).normal(size=X.shape)
    scores, grid = score_split(X[:120], y[:120], X[120:], y[120:], 0)
    for row, column in [(0, 8), (7, 1)]:
        mapped = GMML(GRID[column], regularization=GRID[row], standardize=False).fit(X[:120], y[:120]).transform(X)
        expected = KNeighborsClassifier(3).fit(mapped[:120], y[:120]).score(mapped[120:], y[120:])
        assert grid[row, column] == pytest.approx(expected)
    flipped, _ = score_split(X[:120], y[:120], X[120:], 1 - y[120:], 0)
    assert flipped["gmml-chosen-on-train"] == pytest.approx(1 - scores["gmml-chosen-on-train"])
    assert flipped["gmml-best-on-test"] == pytest.approx(1 - grid.min())
