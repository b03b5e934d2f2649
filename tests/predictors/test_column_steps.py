"""The steps that learn from labels: which labels reach a row, and their answers beside exact ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from geomml._api.methods import fit_settings
from geomml._columns import text
from geomml._columns.step import TrainingRows
from geomml._columns.target_encoding import fit_effects
from geomml._model.training import Training
from geomml._model.training_data import TrainingData
from geomml._tables.read import table_from_arrays
from tests.support import order_table

ORDERS = order_table()
TABLE = table_from_arrays(ORDERS.drop(columns="late"), ORDERS["late"])


@pytest.mark.parametrize("fitter", [fit_effects, text.fit_text_effects])
def test_a_folds_labels_never_reach_its_columns(fitter):
    labels, folds = TABLE.codes, np.arange(900) % 3
    rows = TrainingRows(TABLE.features, TABLE.schema, None, labels, 2, folds, earlier=(np.zeros((900, 0)),))
    flipped = replace(rows, labels=np.where(folds == 0, 1 - labels, labels))
    before, after = (next(fitter(each))[1][:, 0] for each in (rows, flipped))
    # Only the scale that all rows share may move.
    assert np.corrcoef(before[folds == 0], after[folds == 0])[0, 1] > 1 - 1e-5
    assert np.corrcoef(before[folds == 1], after[folds == 1])[0, 1] < 0.9


def test_a_value_that_names_a_given_group_tells_nothing():
    rng, family = np.random.default_rng(0), np.arange(1200) // 20
    frame = pd.DataFrame({"family": [f"f{each}" for each in family], "x": rng.normal(size=1200)})
    table = table_from_arrays(frame, rng.normal(size=60)[family], task="regression")

    def correlation(table):
        data = TrainingData.of_table(table)
        features = Training(data, fit_settings(data.target, "euclidean")).stored_features(None)
        return features.cross_fitted[:, 0] @ (table.labels - table.labels.mean()) / 1200 / table.labels.std()

    assert correlation(table) > 0.9
    assert abs(correlation(replace(table, groups=family))) < 0.05


def test_the_steps_get_the_folds_that_judge_the_rule():
    data = TrainingData.of_table(TABLE)
    training = Training(data, fit_settings(data.target, "euclidean"))
    ((folds, *_),), left_out = data.cache, [training.cases.first_row[out > 0] for out in training.held_out()]
    assert len(left_out) > 1
    for number, rows in enumerate(left_out):
        assert sorted(rows) == np.flatnonzero(np.frombuffer(folds, np.int64) == number).tolist()


def test_effects_are_near_the_best_linear_prediction_with_known_variances():
    rng = np.random.default_rng(0)
    codes, spreads = rng.integers(150, size=(3, 3000)), np.array([1, 0.3, 0])
    y = sum(spread * rng.normal(size=150)[each] for spread, each in zip(spreads, codes, strict=True))
    y += rng.normal(size=3000)
    frame = pd.DataFrame({f"c{j}": [f"v{value:03}" for value in each] for j, each in enumerate(codes)})
    table = table_from_arrays(frame, y)
    rows = TrainingRows(table.features, table.schema, None, y, 0, np.arange(3000) % 10, earlier=(np.zeros((3000, 0)),))
    found = [step.table[:-1, 0] for step, _ in fit_effects(rows)]
    design = np.hstack([spread * np.eye(150)[each] for spread, each in zip(spreads[:2], codes[:2], strict=True)])
    for own, exact in zip(found[:2], Ridge(1).fit(design, y).coef_.reshape(2, -1), strict=True):
        assert np.corrcoef(own, exact)[0, 1] > 0.995
    assert found[2].std() < 0.35 * found[0].std()


def test_the_ridge_solver_agrees_with_scikit_learns():
    rng = np.random.default_rng(0)
    matrix = sparse.csr_array(rng.random((300, 80)) * (rng.random((300, 80)) < 0.05), dtype=np.float32)
    outcomes, weights = rng.normal(size=(300, 20)), rng.integers(3, size=300).astype(float)
    centred = outcomes - np.average(outcomes, 0, weights)
    exact = Ridge(text.RIDGE, fit_intercept=False).fit(matrix.toarray(), centred, weights).coef_.T
    np.testing.assert_allclose(text._ridge(matrix, outcomes, weights), exact, atol=1e-3)
