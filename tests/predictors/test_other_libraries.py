"""The estimators work inside scikit-learn's tools, and leave other libraries as they found them."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import BaggingRegressor
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.impute import SimpleImputer
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.pipeline import make_pipeline

from geomml import GMMLCV, BoostedGMML, MetricClassifier, MetricNeighbors, MetricRegressor, TableEncoder
from tests.support import plant_table, thresholds

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
WHOLE = RNG.normal(size=(150, 4))
X = pd.DataFrame(np.where(RNG.random(WHOLE.shape) < 0.04, np.nan, WHOLE), columns=["rain", "moon", "sun", "tide"])
Y = WHOLE[:, 0] + WHOLE[:, 2]


@pytest.mark.parametrize("selector", [RFE(MetricRegressor()), SelectFromModel(MetricRegressor())], ids=type)
def test_selectors_take_missing_values(selector):
    assert selector.fit(X, Y).get_feature_names_out().tolist() == ["rain", "sun"]


def test_bagging_takes_missing_values():
    assert BaggingRegressor(MetricRegressor(), 2, random_state=0).fit(X[:100], Y[:100]).score(X[100:], Y[100:]) > 0.7


def test_column_names_pass_through_a_pipeline():
    assert make_pipeline(SimpleImputer(), TableEncoder()).fit(X).get_feature_names_out().tolist() == list(X)


@pytest.mark.parametrize("kind", [TableEncoder, MetricClassifier, MetricNeighbors, BoostedGMML])
def test_a_series_is_one_row_under_set_output(kind):
    table = plant_table()
    model = kind().set_output(transform="pandas").fit(rows := table.drop(columns="kind"), table["kind"])
    pd.testing.assert_frame_equal(model.transform(rows.iloc[4]), model.transform(rows[4:5]))


def test_groups_reach_an_inner_learner():
    model = MetricClassifier(GMMLCV(cv=LeaveOneGroupOut())).fit(WHOLE, Y > 0, groups=np.arange(150) % 4)
    assert sum(key.startswith("split") for key in model.metric_.cv_results_) == 4


def test_an_inner_learners_seed_is_used():
    first, again, other = (MetricClassifier(BoostedGMML(random_state=n)).fit(X, Y > 0).transform(X) for n in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("change", [lambda X: X + 1.7e9, lambda X: X * 1e-36], ids=["offset", "tiny unit"])
def test_trees_on_unranked_columns_do_not_depend_on_their_scale(change):
    rows, labels = thresholds(500)
    plain, changed = (
        MetricRegressor("boosted-gmml", ranks=False).fit(each[:300], labels[:300]).score(each[300:], labels[300:])
        for each in (rows, change(rows))
    )
    assert changed == pytest.approx(plain, abs=0.03)


def test_a_fit_leaves_lightgbms_warnings_on(capsys):
    lightgbm.train({"verbose": 1, "num_threads": 1}, lightgbm.Dataset(WHOLE, Y), 1)
    MetricClassifier("boosted-gmml").fit(WHOLE, Y > 0)
    capsys.readouterr()
    lightgbm.train({"depht": 3, "num_threads": 1}, lightgbm.Dataset(WHOLE, Y), 1)
    assert "Unknown parameter: depht" in capsys.readouterr().out
