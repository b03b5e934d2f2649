"""Promises that must hold, or else come with a warning that names the cause."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from geomml import MetricClassifier, MetricRegressor
from geomml._model import training
from geomml._model.rules.cells import cells_of
from geomml._model.training_data import Cases, TrainingData
from geomml._model.validation.folds import ENOUGH_RARE_ROWS, Folds
from geomml._tables.read import table_from_arrays


def noisy(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    return X, X[:, 0] + rng.normal(size=n_rows)


@pytest.mark.parametrize("grouping", ["one group", "a group for each class"])
def test_groups_that_leave_no_row_out_warn_and_stay_calibrated(grouping):
    X, values = noisy(2600)
    y = values > 0
    with pytest.warns(UserWarning, match="groups leave only 0 validation rows"):
        model = MetricClassifier().fit(X[:600], y[:600], groups=y[:600] * (grouping != "one group"))
    assert model.predict_proba(X[600:]).max(axis=1).mean() == pytest.approx(model.score(X[600:], y[600:]), abs=0.06)


def test_intervals_of_one_group_warn_and_hold():
    X, y = noisy(2600)
    with pytest.warns(UserWarning, match="groups"):
        low, high = MetricRegressor().fit(X[:600], y[:600], groups=np.zeros(600)).predict_interval(X[600:]).T
    assert np.mean((low <= y[600:]) & (y[600:] <= high)) == pytest.approx(0.9, abs=0.04)


def test_rare_events_are_left_out_in_numbers():
    X, values = noisy(10_000)
    y = (values > np.quantile(values, 0.98)).astype(int)
    data = TrainingData.of_table(table_from_arrays(X, y))
    cases = Cases(data, merge=True)
    shares = Folds(cases, data.features, np.random.default_rng(0)).take(1)
    assert sum(shares) @ cases.target.labels >= ENOUGH_RARE_ROWS


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_auto_ranks_rare_events_as_well_as_the_kernel(seed):
    X, values = noisy(8000, seed)
    y = values > np.quantile(values, 0.985)
    auto, kernel = (MetricClassifier(rule=rule).fit(X[:2000], y[:2000]) for rule in ("auto", "kernel"))
    scores = [roc_auc_score(y[2000:], model.predict_proba(X[2000:])[:, 1]) for model in (auto, kernel)]
    assert scores[0] > scores[1] - 0.005


@pytest.mark.parametrize(("offset", "scale"), [(1e8, 1), (-3e6, 1), (0, 1e25), (0, 1e-30)])
@pytest.mark.parametrize("metric", ["euclidean", "auto"])
@pytest.mark.slow
def test_units_do_not_spoil_a_table_that_is_held_in_float32(offset, scale, metric, monkeypatch):
    monkeypatch.setattr(training, "FLOAT64_CELLS", 100)
    X, values = noisy(700)
    plain, moved = (
        MetricRegressor(metric, ranks=False).fit(rows[:500], values[:500]).predict(rows[500:])
        for rows in (X, X * scale + [offset, 0, 0, 0, 0])
    )
    np.testing.assert_allclose(moved, plain, atol=0.02)
    assert MetricRegressor(metric, ranks=False).fit(X, values)._model.members[0].points.dtype == np.float32


def test_an_offset_moves_no_row_to_another_cell():
    X = noisy(2000)[0]
    assert np.mean(cells_of(X, 300)[1] == cells_of(X + 1e9, 300)[1]) > 0.95
