"""What a file is not meant to hold cannot be read from it."""

import numpy as np
import pandas as pd
import pytest

import geomml
from tests.support import blobs, run, thresholds

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def arrays_in(path):
    with np.load(path) as file:
        return [file[name] for name in file.files]


def test_a_removed_row_cannot_be_solved_for_from_the_means(folder):
    rng = np.random.default_rng(0)
    numbers = rng.normal([170, 4000], [9, 700], (200, 2))
    table = pd.DataFrame(numbers, columns=["height", "pay"]).assign(site=rng.choice(["north", "south"], 200))
    model = geomml.MetricRegressor().fit(table, rng.normal(size=200) + numbers[:, 0])

    def errors():
        geomml.save(model, "m")
        guesses = [200 * each - numbers[1:].sum(axis=0) for each in arrays_in("m") if each.shape == (2,)]
        return np.abs((guesses - numbers[0]) / numbers.std(axis=0)).max(axis=1)

    assert errors().min() < 1e-9
    model.remove([0])
    assert errors().min() > 0.1


def test_a_removed_label_or_row_cannot_be_solved_for_from_what_the_members_keep():
    X, y = thresholds(300)
    base = geomml.MetricRegressor("boosted-gmml").fit(X, y).remove([0])._model.members[0].rule.base
    assert abs(300 * base - y[1:].sum() - y[0]) > 0.01
    model = geomml.MetricRegressor(ranks=False).fit(X, y)
    exact = model.metric_._metric.variance
    assert np.median(np.abs(model.remove([0]).metric_._metric.variance / exact - 1)) > 0.1 / 300


@pytest.mark.parametrize(("way", "n_alone"), [("fit", 0), ("fit", 1), ("partial_fit", 0)])
def test_a_saved_gmml_holds_no_training_row(folder, way, n_alone):
    X, y = blobs()
    y[:n_alone] = 9  # A class of one row has that row as its mean.
    geomml.save(getattr(geomml.GMML(), way)(X, y), "m")
    held = np.vstack([each.reshape(-1, 5) for each in arrays_in("m") if each.shape[-1:] == (5,)])
    sums = (held[:, None] + held).reshape(-1, 5)
    assert np.abs(np.vstack([held, sums])[:, None] - X).max(axis=2).min() > 1e-3


def test_an_export_holds_none_of_the_words(folder):
    rng = np.random.default_rng(0)
    notes = [
        " ".join(rng.choice(["leak", "noise", "draught", "damp", "crack", "smell", "rust"], 5)) for _ in range(120)
    ]
    notes[:2] = ["tenant quillfeather is in arrears"] * 2
    table = pd.DataFrame({"note": notes, "floor": rng.integers(9, size=120), "urgent": ["leak" in n for n in notes]})
    geomml.save(geomml.fit(table, "urgent", text="note"), "m")
    run("export m -o m.npz")
    assert "quillfeather" not in str([each.tolist() for each in arrays_in("m.npz")])
