import json

import numpy as np
import pytest
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import geomml
from geomml._api.methods import METHODS
from geomml._learners.solvers import nca
from tests.support import blobs, plant_table


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "chebyshev", "gmml"])
def test_figures_equal_scikit_learns(name):
    X, y = blobs(200, c=2, seed=4)
    X += 5 * np.random.default_rng(0).normal(size=X.shape)
    # Under Chebyshev distance the gaps' indicator would tie many rows at 1.
    X[::9, 1] = 0 if name == "chebyshev" else np.nan
    steps = (
        [geomml.GMML(standardize=False), KNeighborsClassifier(5)]
        if name == "gmml"
        else [KNeighborsClassifier(5, metric=name)]
    )
    pipeline, folds = (
        make_pipeline(make_union(make_pipeline(SimpleImputer(), StandardScaler()), MissingIndicator()), *steps),
        StratifiedKFold(4, shuffle=True, random_state=7),
    )
    result, scores = (
        geomml.compare(X, y, [name], k=5, folds=4, seed=7, baselines=False)[name],
        cross_val_score(pipeline, X, y, cv=folds),
    )
    assert result.accuracy == pytest.approx(scores.mean())
    assert result.accuracy_std == pytest.approx(scores.std(ddof=1))
    assert result.balanced_accuracy == pytest.approx(
        balanced_accuracy_score(y, cross_val_predict(pipeline, X, y, cv=folds))
    )


def test_shuffled_labels_score_at_chance():
    # With this many columns, a learner that saw a test row's label would score far higher.
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(160, 100)), rng.permutation(160) % 2
    comparison = geomml.compare(X, y, "euclidean,gmml,gmml-cv,local-gmml", folds=3, baselines=False)
    assert all(0.38 < result.accuracy < 0.62 for result in comparison.methods)
    assert comparison.recommended == "euclidean"
    leaked = geomml.GMMLCV().fit_transform(X, y)
    assert cross_val_score(KNeighborsClassifier(3), leaked, y).mean() > 0.66


def test_the_simplest_method_that_is_not_clearly_beaten():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = rng.normal(size=(400, 30))
    X[:, 0] += 12 * y
    X[:, :20] += 8 * rng.normal(size=(400, 1))
    comparison = geomml.compare(X, y, ["local-gmml", "gmml", "euclidean"], k=3, baselines=False)
    assert comparison.recommended == "gmml"
    assert comparison["gmml"].gain == pytest.approx(comparison["gmml"].accuracy - comparison["euclidean"].accuracy)
    assert "a clear gain" in comparison.verdict


def test_groups_keep_copies_on_one_side():
    rng = np.random.default_rng(0)
    groups = np.arange(400) // 5
    X, y = rng.normal(size=(80, 4))[groups], rng.integers(2, size=80)[groups]
    loose, grouped = (
        geomml.compare(X, y, ["euclidean"], k=3, groups=given, baselines=False) for given in (None, groups)
    )
    assert loose["euclidean"].accuracy > 0.9 > 0.65 > grouped["euclidean"].accuracy
    assert "Duplicate rows" in " ".join(loose.warnings)


def test_every_method_finishes_on_a_data_frame_with_text(monkeypatch):
    monkeypatch.setattr(nca, "MOST_ROWS", 30)
    frame = plant_table()
    comparison = geomml.compare(frame.drop(columns="kind"), frame["kind"], "all", folds=2, baselines=False)
    summary = json.loads(json.dumps(comparison.to_dict(), allow_nan=False))
    assert [(result["error"], result["accuracy"] > 0.5) for result in summary["methods"]] == [(None, True)] * (
        len(METHODS) - 1
    )
    assert (summary["data"]["categorical"], summary["data"]["set_aside"]) == (["soil"], ["id"])
    assert "sample of 30 rows" in comparison["nca"].notes[0]
    assert comparison.verdict in repr(comparison)
    assert comparison._repr_html_().count("<tr>") == 2 + 4 + len(METHODS)


def test_a_failure_or_a_delay_stops_no_other_method(monkeypatch, iris):
    def broken(*_, **__):
        raise RuntimeError("no luck")

    monkeypatch.setattr(geomml.LMNN, "fit", broken)
    comparison = geomml.compare(*iris, ["lmnn", "gmml"], baselines=False)
    assert (comparison["lmnn"].error, comparison["lmnn"].accuracy, comparison.recommended) == ("no luck", None, "gmml")
    comparison = geomml.compare(*iris, ["itml", "euclidean"], time_budget=1e-9)
    assert ("time budget" in comparison["itml"].error, comparison.recommended) == (True, "euclidean")


def test_a_large_table_is_sampled_and_says_so():
    comparison = geomml.compare(*blobs(3000), ["gmml"], max_rows=500, baselines=False)
    assert "sample of 500 of the 3,000 rows" in comparison.warnings[-1]
    assert comparison.fit_model().describe()["training_rows"] == 3000


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": ["gml"]}, "Did you mean 'gmml'"),
        ({"methods": ["mlkr"]}, "regression only"),
        ({"k": 500}, "smaller k"),
        ({"folds": 1}, "folds"),
        ({"groups": [1]}, "groups"),
    ],
)
def test_bad_requests(settings, message, iris):
    with pytest.raises(ValueError, match=message):
        geomml.compare(*iris, **settings)


@pytest.mark.parametrize(("n_rows", "n_classes"), [(20, 2), (48, 2), (90, 9)])
@pytest.mark.slow
def test_boosting_can_split_a_small_table(n_rows, n_classes):
    y = np.arange(n_rows) % n_classes
    X = np.random.default_rng(0).normal(size=(n_rows, 3)) + 12 * y[:, None]
    assert geomml.compare(X, y, "euclidean")["boosting"].accuracy > 0.85
