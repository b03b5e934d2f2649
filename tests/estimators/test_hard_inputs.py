"""Inputs that break other metric learners, against every estimator. Any warning fails a test."""

import pickle
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn import config_context
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import scale

from benchmarks.protocol import score
from geomml import GMML, GMMLCV, ITML, LMNN, MLKR, MMC, SDML
from geomml.pairs import PairGMML, PairITML, PairMMC, PairSDML
from tests.support import (
    LEARNERS,
    ORDER_LEARNERS,
    PAIR_LEARNERS,
    ROW_LEARNERS,
    allocating_under,
    index_pairs,
    index_tuples,
    needs_shared,
    public_table,
)

# Where the columns say nothing of the order, SCML rightly says so.
pytestmark = pytest.mark.filterwarnings("ignore:No direction orders the triplets")

IRIS, SPECIES = load_iris(return_X_y=True)
ESTIMATORS = ROW_LEARNERS + PAIR_LEARNERS + ORDER_LEARNERS
each_learner = pytest.mark.parametrize("kind", LEARNERS)
each_pair_learner = pytest.mark.parametrize("kind", PAIR_LEARNERS)
each_estimator = pytest.mark.parametrize("kind", ESTIMATORS)


def fit(kind, X, y, **parameters):
    if kind is MLKR and len(y) > 1000:
        # A step's time grows with the scored rows, and its memory does not.
        parameters |= {"max_scored_rows": 100, "tol": 0.5}
    if kind in ROW_LEARNERS:
        return kind(**parameters).fit(X, y)
    if kind in ORDER_LEARNERS:
        return kind(**parameters).fit(index_tuples(kind, y), points=X)
    index, signs = index_pairs(y)
    rows = np.asarray(X)
    usable = (signs == 1) | (rows[index[:, 0]] != rows[index[:, 1]]).any(axis=1)
    return kind(**parameters).fit(index[usable], signs[usable], points=X)


def assert_works(model, X):
    mapped = model.transform(X)
    assert mapped.dtype.kind == "f"
    assert np.isfinite(mapped).all()
    assert np.ptp(mapped, axis=0).max() > 0
    assert model.feature_importances_.sum() == pytest.approx(1)


def assert_same_distances(first, second, tolerance):
    found, expected = pdist(first), pdist(second)
    np.testing.assert_allclose(found / found.mean(), expected / expected.mean(), atol=tolerance)


AWKWARD = {
    "a copied column": (np.c_[IRIS, IRIS[:, 0]], SPECIES),
    "a sum of columns": (np.c_[IRIS, IRIS[:, 0] + IRIS[:, 1]], SPECIES),
    "one column": (IRIS[:, 2:3], SPECIES),
    "duplicates in a class": (IRIS.repeat(4, axis=0), SPECIES.repeat(4)),
    "duplicates across classes": (np.r_[IRIS, IRIS[:20]], np.r_[SPECIES, np.ones(20, int)]),
    "a class of one row": (IRIS[:101], SPECIES[:101]),
    "a class of k rows": (IRIS[:103], SPECIES[:103]),
    "classes that are single points": (np.eye(3)[SPECIES], SPECIES),
    "one column of noise": (np.random.default_rng(0).normal(size=(150, 1)), SPECIES),
    "binary columns": ((np.median(IRIS, axis=0) < IRIS) * 1.0, SPECIES),
}


@each_estimator
@pytest.mark.parametrize("n_components", [None, 1])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_tables_work(kind, case, n_components):
    X, y = AWKWARD[case]
    assert_works(fit(kind, X, y, n_components=n_components), X)


@each_estimator
@pytest.mark.parametrize("standardize", [True, False])
def test_a_constant_column_gets_no_weight(kind, standardize):
    model = fit(kind, np.c_[IRIS, np.full(150, 0.1)], SPECIES, standardize=standardize)
    assert not model.components_[:, 4].any()
    assert_works(model, np.c_[IRIS, np.arange(150)])


@each_estimator
def test_a_column_that_is_constant_within_classes_leads(kind):
    # MLKR stops at any metric that predicts without error, and iris's own columns all but give one.
    others = np.random.default_rng(0).permutation(IRIS) if kind is MLKR else IRIS
    assert fit(kind, np.c_[others, SPECIES], SPECIES).feature_importances_.argmax() == 4
    # SDML's objective favours a bloc of correlated columns over one that stands alone.
    if kind not in (SDML, PairSDML):
        labels = SPECIES % 2 if kind is MLKR else SPECIES
        assert fit(kind, np.c_[others, SPECIES % 2], labels).feature_importances_.argmax() == 4


@each_estimator
@pytest.mark.parametrize("case", ["times 0.01", "times 1,000", "plus 1e8", "wine", "wdbc"])
def test_units_and_offsets_change_no_distance(kind, case):
    X, y = {
        "times 0.01": (IRIS * 0.01, SPECIES),
        "times 1,000": (IRIS * 1000, SPECIES),
        "plus 1e8": (IRIS + 1e8, SPECIES),
        "wine": load_wine(return_X_y=True),
        "wdbc": load_breast_cancer(return_X_y=True),
    }[case]
    centred = X - X[0]
    raw, standard = fit(kind, X, y).transform(X), fit(kind, scale(centred), y).transform(scale(centred))
    assert_same_distances(raw, standard, 1e-5)


@each_estimator
@pytest.mark.parametrize("seed", range(12))
def test_a_few_repeated_rows_with_random_labels(kind, seed):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(3, [2, 30][seed % 2])) + 1e5)[np.arange(12) % 3]
    prior = {"prior": "covariance"} if seed > 7 and "prior" in kind().get_params() else {}
    assert_works(fit(kind, X, rng.permutation(12) % 2, **prior), X)


@each_estimator
def test_forty_rows_by_four_thousand_columns(kind):
    X, y = np.random.default_rng(0).normal(size=(40, 4000)).astype(np.float32), np.arange(40) % 2
    with allocating_under(120):  # one d by d matrix takes 128 MB
        model = fit(kind, X, y)
        assert_works(model, X)
        assert model.transform(X).dtype == np.float32


@each_learner
@pytest.mark.parametrize(
    "labels",
    [
        lambda y: np.array(["b", "a"])[y],
        lambda y: y.astype(bool),
        lambda y: 1 - 2 * y,
        lambda y: y.astype(float),
        lambda y: pd.Series(pd.Categorical.from_codes(y, ["z", "a", "unused"])),
        lambda y: [[1, "1"][code] for code in y],
        lambda y: [("a", int(code)) for code in y],
    ],
)
def test_any_labels_give_the_same_result(kind, labels):
    X, y = IRIS[50:], SPECIES[50:] - 1
    np.testing.assert_allclose(kind().fit(X, labels(y)).components_, kind().fit(X, y).components_, atol=1e-9)


@each_estimator
@pytest.mark.parametrize("form", [lambda X: X.astype(int), np.float32, np.asfortranarray, np.array, pd.DataFrame])
def test_any_array_works_and_is_left_unchanged(kind, form):
    whole = np.rint(IRIS * 10)
    X = form(whole)
    if isinstance(X, np.ndarray):
        X.flags.writeable = False
    mapped = fit(kind, X, SPECIES).transform(X)
    np.testing.assert_array_equal(X, whole)
    assert mapped.dtype == (np.float32 if form is np.float32 else np.float64)
    assert_same_distances(mapped, fit(kind, whole, SPECIES).transform(whole), 1e-3)


@each_estimator
@pytest.mark.slow
def test_nine_thousand_rows_of_noise_need_no_n_by_n_array(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(9000, 27)), rng.integers(2, size=9000)
    with allocating_under(320):  # one in float32 takes 324 MB
        assert_works(fit(kind, X, y), X)


@needs_shared
@each_estimator
def test_all_of_voice(kind):
    X, y = public_table("voice", None)
    assert_works(fit(kind, X, y), X)


@each_learner
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.zeros(150), "only 1 class.*at least 2"),
        (np.arange(150), "class of its own"),
        (IRIS[:, 0], "continuous"),
        (SPECIES[:, None], r"one-dimensional.*\(150, 1\)"),
        (SPECIES[1:], "150 rows but y has 149"),
        ([None, *SPECIES[1:]], "missing labels"),
    ],
)
def test_unusable_labels(kind, y, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(IRIS, y)


@each_estimator
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_column_that_is_not_finite_is_named(kind, value):
    good = pd.DataFrame(IRIS, columns=list("abcd"))
    bad = good.copy()
    bad.loc[7, "c"] = value
    with pytest.raises(ValueError, match="NaN or infinity in column 'c'"):
        fit(kind, bad, SPECIES)
    with pytest.raises(ValueError, match="NaN or infinity in column 2"):
        fit(kind, bad.to_numpy(), SPECIES)
    with pytest.raises(ValueError, match="NaN or infinity in column 'c'"):
        fit(kind, good, SPECIES).transform(bad)


@each_estimator
@pytest.mark.parametrize("factor", [1e170, 1e-170])
def test_values_that_cannot_be_squared_are_refused(kind, factor):
    with pytest.raises(ValueError, match="too large or too small to square in column 1"):
        fit(kind, IRIS * [1, factor, 1, 1], SPECIES)


BAD_PARAMETERS = [
    *(("t", value) for value in (-0.1, 1.1, np.nan)),
    *(("prior", value) for value in (np.eye(3), np.tril(np.ones((4, 4))), 2 - np.eye(4), "random")),
    *(("n_components", value) for value in (0, 5, 1.5)),
    ("ts", [0.5, 2]),
    ("regularization", -1),
    ("regularizations", [-1]),
    ("standardize", "yes"),
    ("max_iter", 0),
    ("n_neighbors", 0),
    ("n_constraints", 0),
    ("random_state", "seed"),
    ("gamma", 0),
    ("beta", -1),
    ("n_basis", 0),
    ("embedding", "whitened"),
    *((name, value) for name in ("init", "basis") for value in ("pca", np.eye(3), np.zeros((4, 4)))),
    ("init", np.eye(4)[:2]),
    ("bounds", (0, 1)),
    ("sparsity_param", -1),
]


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [(kind, *bad) for kind in ESTIMATORS for bad in BAD_PARAMETERS if bad[0] in kind().get_params()],
)
def test_a_bad_parameter_is_named(kind, name, value):
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        fit(kind, IRIS, SPECIES, **{name: value})


@pytest.mark.parametrize("extra", [IRIS[:, 0], IRIS[:, 0] + IRIS[:, 1], np.ones(150), SPECIES, np.eye(150)])
@pytest.mark.parametrize(
    ("kind", "none"),
    [(GMML, {"regularization": 0}), (PairGMML, {"regularization": 0}), (GMMLCV, {"regularizations": [0]})],
)
def test_singular_data_without_regularization(kind, none, extra):
    with pytest.raises(ValueError, match="regularization"):
        fit(kind, np.c_[IRIS, extra], SPECIES, **none)


@pytest.mark.parametrize("kind", [LMNN, ITML, SDML, MMC, PairITML, PairSDML, PairMMC, MLKR, *ORDER_LEARNERS])
@pytest.mark.parametrize("max_iter", [1, 3])
def test_too_few_iterations_always_warn(kind, max_iter, wine):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = fit(kind, *wine, max_iter=max_iter)
    assert model.n_iter_ == max_iter
    assert_works(model, wine[0])


@each_pair_learner
def test_a_dissimilar_pair_of_equal_points_is_skipped(kind):
    index, signs = index_pairs(SPECIES)
    with pytest.warns(UserWarning, match="Skipped 1 dissimilar"):
        model = kind().fit(IRIS[np.r_[index, [[3, 3]]]], np.r_[signs, -1])
    np.testing.assert_allclose(model.components_, kind().fit(IRIS[index], signs).components_, atol=1e-8)


@each_pair_learner
def test_pairs_of_one_kind_or_of_equal_points(kind):
    index, signs = index_pairs(SPECIES)
    with pytest.raises(ValueError, match="no usable dissimilar"):
        kind().fit(IRIS[index], np.ones(len(index)))
    index[signs == 1, 1] = index[signs == 1, 0]
    assert_works(kind().fit(IRIS[index], signs), IRIS)


@each_pair_learner
def test_eight_pairs_give_a_usable_metric(kind):
    index, signs = index_pairs(SPECIES, 8)
    held_out, truth = index_pairs(SPECIES, seed=1)
    model = kind().fit(IRIS[index], signs)
    assert model.pair_distance(IRIS[held_out]).mean() > 0.01
    assert model.score(IRIS[held_out], truth) > 0.7


@each_pair_learner
def test_pairs_at_one_distance_give_one_threshold_in_any_order(kind):
    model, rng = fit(kind, IRIS, SPECIES), np.random.default_rng(0)
    pairs, signs = np.stack([IRIS[:5], IRIS[:5] + 0.3], axis=1), np.array([1, -1, 1, -1, 1])
    thresholds = []
    for order in (rng.permutation(5) for _ in range(8)):
        thresholds.append(model.calibrate_threshold(pairs[order], signs[order]).threshold_)
        assert model.score(pairs[order], signs[order]) == 0.5
        assert (model.predict(pairs) == 1).all()
    np.testing.assert_allclose(thresholds, thresholds[0], rtol=1e-12)


@pytest.mark.parametrize("kind", [SDML, PairSDML])
def test_an_unbounded_sdml_gives_the_largest_weight_that_works(kind):
    with pytest.raises(ValueError, match="largest weight that works") as refusal:
        fit(kind, IRIS, SPECIES, balance_param=100)
    largest = float(str(refusal.value).split("here is ")[1].split(". ")[0])
    assert_works(fit(kind, IRIS, SPECIES, balance_param=largest), IRIS)
    with pytest.raises(ValueError, match="balance_param"):
        fit(kind, IRIS, SPECIES, balance_param=1.01 * largest)


@each_estimator
def test_a_refit_that_fails_leaves_nothing(kind):
    model = fit(kind, pd.DataFrame(IRIS).add_prefix("c"), SPECIES)
    with pytest.raises(ValueError, match=r"1 class|no usable|no chunk|2 values|has shape"):
        model.fit(*((IRIS, -np.ones(150)) if kind in ROW_LEARNERS else (IRIS.reshape(-1, 2, 4), np.ones(75))))
    assert vars(model).keys() == vars(kind()).keys()


@each_learner
@pytest.mark.parametrize("prices", [np.random.default_rng(0).integers(100, high, 150) for high in (250, 6000)])
def test_whole_number_measurements_are_warned_of(kind, prices):
    with pytest.warns(UserWarning, match="measurements such as prices") as caught:
        kind().fit(IRIS, np.r_[prices[:-12], np.repeat(prices[-2:], 6)] * 1.0)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "y", [np.arange(150) * 2 // 3, np.arange(150) // 3 * 1000, (np.arange(150) * 2 // 3 * 7).astype(str)]
)
def test_many_real_classes_are_not_warned_of(y):
    assert_works(GMML().fit(IRIS, y), IRIS)


@each_learner
@pytest.mark.parametrize("width", [1, 2, 30])
@pytest.mark.parametrize("n_rows", [4, 12])
@pytest.mark.parametrize("seed", range(2))
def test_two_contradictory_points_stay_apart(kind, width, n_rows, seed):
    points = np.random.default_rng(seed).normal(size=(2, width))
    model = kind().fit(points[np.arange(n_rows) % 2], np.arange(n_rows) // 2 % 2)
    floor = 1e-4 * max(np.linalg.norm(model.components_, 2) * pdist(points)[0], 1)
    assert pdist(model.transform(points))[0] > floor


@pytest.mark.parametrize("shape", [(150, 60), (70, 120)])
def test_lmnn_does_not_fit_the_noise_in_few_smooth_rows(shape):
    rng, (n_rows, width) = np.random.default_rng(0), shape
    y, grid = np.arange(n_rows + 500) % 8, np.linspace(0, 1, width)
    bumps = np.exp(-(((grid - np.linspace(0, 1, 5)[:, None]) / 0.2) ** 2))
    X = scale(
        (rng.normal(size=(8, 5))[y] + rng.normal(0, 0.5, (len(y), 5))) @ bumps + rng.normal(0, 0.01, (len(y), width))
    )
    split = X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]
    assert score(LMNN(), split) > score(None, split) - 3 > score(LMNN(ridge=0), split)


@each_pair_learner
@pytest.mark.parametrize("form", ["points", "routed points", "array"])
def test_cross_validation_of_pairs_listed_by_kind(kind, form):
    index, signs = index_pairs(SPECIES, 120)
    index, signs = index[np.argsort(signs)], np.sort(signs)
    pairs, extra = (IRIS[index], {}) if form == "array" else (index, {"points": IRIS})
    with config_context(enable_metadata_routing=form == "routed points"):
        scores = cross_val_score(kind(), pairs, signs, cv=3, params=extra, error_score="raise")
        search = GridSearchCV(kind(), {"standardize": [True]}, cv=3, error_score="raise").fit(pairs, signs, **extra)
    assert scores.min() > 0.8
    assert search.best_score_ == pytest.approx(scores.mean())
    if form != "routed points":
        assert cross_val_score(kind(), pairs, signs, cv=3, params=extra, scoring="roc_auc") == pytest.approx(
            scores, abs=0.01
        )


@each_pair_learner
def test_fit_transform_of_pairs_and_the_points_that_are_held(kind):
    index, signs = index_pairs(SPECIES)
    model = kind()
    np.testing.assert_array_equal(model.fit_transform(index, signs, points=IRIS), model.transform(IRIS))
    with pytest.raises(ValueError, match="points=X"):
        pickle.loads(pickle.dumps(model)).predict(index)
    with pytest.raises(ValueError, match="pairs are not rows"):
        model.fit_transform(IRIS[index], signs)


@each_estimator
def test_threads_leave_the_warning_filters_alone(kind):
    frame = pd.DataFrame(IRIS).add_prefix("c")
    model, before, interval = fit(kind, frame, SPECIES), list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: (model.pair_distance(IRIS.reshape(-1, 2, 4)), model.transform(frame)), range(24)))
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == before
