"""A stored row's point never holds its own label, however the row came to be stored."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from geomml import MetricClassifier, MetricRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
# The labels are noise, so whatever the stored encodings tell of them has leaked.
X = pd.DataFrame(
    {
        "id": [f"r{n}" for n in range(600)],
        "age": RNG.integers(18, 80, 600),
        "street": pd.Categorical([f"street {n}" for n in RNG.integers(200, size=600)]),
        "note": [" ".join(f"word{n}" for n in words) for words in RNG.integers(900, size=(600, 8))],
    }
)
Y = RNG.random(600) < 0.5
CHANGES = {
    "replaced by themselves": lambda model: model.add(X, Y, replace=True),
    "replaced with a number edited": lambda model: model.add(X.assign(age=X["age"] + 1), Y, replace=True),
    "replaced with the text edited": lambda model: model.add(X.assign(note=X["note"] + " more"), Y, replace=True),
    "removed and added again": lambda model: model.remove(X["id"][:400]).add(X[:400], Y[:400]),
    "added again under other ids": lambda model: model.add(X.assign(id=X["id"] + "b"), Y).remove(X["id"]),
}


def leak(encoded, labels):
    return max(abs(roc_auc_score(labels, column) - 0.5) for column in encoded.T)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.slow
def test_the_stored_encodings_tell_nothing_of_labels_that_are_noise(change):
    model = MetricClassifier("local-gmml").fit(X, Y)
    # Without their out-of-fold encodings, the same rows do show their labels.
    assert leak(model._model.columns(replace(model._model.rows.features, cross_fitted=None)), Y) > 0.2
    changed = change(model)._model
    assert leak(changed.columns(changed.rows.features), changed.rows.target.labels) < 0.12


@pytest.mark.parametrize("count", [1, 4])
def test_rows_that_come_back_get_about_the_encodings_of_their_category(count):
    rng = np.random.default_rng(0)
    shops = rng.integers(40, size=1200)
    table = pd.DataFrame({"shop": pd.Categorical(shops), "size": rng.normal(size=1200)})
    values = np.linspace(-2, 2, 40)[shops] + rng.normal(0, 0.5, 1200)
    model = MetricRegressor("gmml").fit(table, values).remove(range(count))
    changed = model.add(table[:count].set_axis(5000 + np.arange(count)), values[:count])._model
    stored, encoder = changed.rows.features[-count:], changed.columns.encoder
    assert stored.cross_fitted == pytest.approx(encoder(replace(stored, cross_fitted=None))[:, -2:], abs=0.1)


@pytest.mark.parametrize("settings", [{"metric_only": True}, {"rule": "plain", "n_neighbors": 3}], ids=str)
def test_fit_transform_gives_each_row_its_own_point_without_its_label(settings):
    points = MetricClassifier("euclidean", **settings).fit_transform(X, Y)
    assert leak(points, Y) < 0.12 and np.corrcoef(points[:, 0], X["age"])[0, 1] > 0.95
