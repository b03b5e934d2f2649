import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import geomml
from geomml._api.table_encoder import TableEncoder
from tests.support import plant_table, run

X, Y = plant_table().drop(columns=["id", "kind"]), plant_table()["kind"]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table, lambda frame: frame.to_dict("records")])
def test_it_gives_standardised_numbers_and_indicators(library):
    numbers = make_pipeline(SimpleImputer(), StandardScaler()).fit_transform(X.drop(columns="soil"))
    encoder = TableEncoder()
    expected = np.hstack([numbers, pd.get_dummies(X["soil"])])
    np.testing.assert_allclose(encoder.fit_transform(library(X), Y), expected, atol=1e-12)
    assert (list(encoder.feature_names_in_), encoder.n_features_in_) == (list(X), 4)
    np.testing.assert_array_equal(encoder.transform(X.iloc[:, ::-1]), encoder.transform(X.to_numpy()))


@pytest.mark.filterwarnings("ignore:There are few rows")
def test_as_a_pipeline_step():
    pipeline = make_pipeline(TableEncoder(categorical=["leaves"], ignore=2), geomml.GMML(), KNeighborsClassifier())
    with pytest.warns(UserWarning, match="unseen in training"):
        assert cross_val_score(pipeline, X, Y, cv=3).mean() > 0.5
    frame = clone(pipeline[0]).set_params(categorical=None).set_output(transform="pandas").fit_transform(X[5:])
    assert list(frame) == ["height", "leaves", "soil=clay", "soil=sand", "soil=wet peat"]
    assert frame.index[0] == 5


def test_notices_and_a_failed_refit():
    with pytest.warns(UserWarning, match=r"Set aside 'id' \(identifier\)"):
        encoder = TableEncoder().fit(plant_table())
    with pytest.raises(ValueError, match="infinite value in the numeric column 'height'"):
        encoder.fit(X.assign(height=[np.inf, *X["height"][1:]]))
    with pytest.raises(NotFittedError):
        encoder.transform(X)
    assert not hasattr(encoder, "categories_")


def test_it_is_saved_and_pickled_in_the_stable_form(folder):
    encoder = TableEncoder(missing=[3]).fit(X)
    geomml.save(encoder, "m")
    assert b"_tables" not in pickle.dumps(encoder)
    for loaded in (geomml.load("m"), pickle.loads(pickle.dumps(encoder))):
        np.testing.assert_array_equal(loaded.transform(X), encoder.transform(X))
        assert (repr(loaded), loaded.categories_) == (repr(encoder), encoder.categories_)
    X.to_csv("t.csv", index=False)
    run("transform m t.csv -o out.npy")
    np.testing.assert_allclose(np.load("out.npy"), encoder.transform(X))
    with pytest.raises(NotFittedError):
        geomml.save(TableEncoder(), "m")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_own_checks():
    check_estimator(TableEncoder())
