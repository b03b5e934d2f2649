import doctest
import pickle
import runpy

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.covariance import graphical_lasso
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.protocol import accuracy
from geomml import metric_learn as ml
from geomml.pairs import QuadrupletLSML, TripletSCML
from tests.support import ROOT, allocating_under, index_pairs, index_tuples

X, Y = load_iris(return_X_y=True)
INDEX, SIGNS = index_pairs(Y, 60)
PAIRS = X[INDEX]
CLASSES = [getattr(ml, name) for name in ml.__all__ if name[0].isupper()]
ESTIMATORS = [kind for kind in CLASSES if kind is not ml.Constraints]
each_estimator = pytest.mark.parametrize("kind", ESTIMATORS)


def new(kind, **parameters):
    usual = {"random_state": 0, "n_chunks": 30, "balance_param": None}
    return kind(**{name: usual[name] for name in usual.keys() & kind().get_params().keys()} | parameters)


def numbers_and_targets(kind):
    if kind in (ml.SCML, ml.LSML):
        return (index_tuples(TripletSCML if kind is ml.SCML else QuadrupletLSML, Y, 60),)
    return (INDEX, SIGNS) if kind in (ml.ITML, ml.SDML, ml.MMC) else (np.arange(150), Y)


def test_the_tour_runs_and_uses_every_class(capsys):
    runpy.run_path(str(ROOT / "examples/metric_learn_tour.py"))
    printed = capsys.readouterr().out.split()
    assert len(ESTIMATORS) == 17
    assert {kind.__name__ for kind in ESTIMATORS} | {"NonPSDError", "PreprocessorError"} <= set(printed)


@pytest.mark.parametrize("kind", CLASSES)
def test_each_example_runs(kind):
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(kind.__doc__, {}, kind.__name__, None, 0))
    assert outcome.attempted > 0 == outcome.failed


@each_estimator
def test_identifiers_give_what_points_do_and_awkward_columns_work(kind):
    rows, (numbers, *targets) = np.c_[X, np.ones(150), X[:, 0] + X[:, 1]], numbers_and_targets(kind)
    rows.flags.writeable = False
    model = new(kind).fit(rows[numbers], *targets)
    by_name = new(kind, preprocessor=lambda names: rows[names.astype(int)]).fit(numbers.astype(str), *targets)
    np.testing.assert_array_equal(by_name.transform(["3", "4"]), pickle.loads(pickle.dumps(model)).transform(rows[3:5]))
    assert hasattr(model, "predict") != hasattr(model, "fit_transform")
    distances = model.pair_distance(rows[INDEX])
    assert distances[SIGNS == 1].mean() < distances[SIGNS == -1].mean()


@each_estimator
def test_bad_input_is_named_and_leaves_no_fit(kind):
    (numbers, *targets), model = numbers_and_targets(kind), new(kind)
    with pytest.raises(ValueError, match="NaN or infinity in column 2"):
        model.fit((X * [1, 1, np.nan, 1])[numbers], *targets)
    with pytest.raises(ValueError, match=r"2D array|needs input of shape"):
        model.fit(numbers, *targets)
    with pytest.raises(NotFittedError):
        model.transform(X)


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if kind.__name__.endswith("_Supervised")])
def test_a_negative_label_is_none_and_names_are_classes(kind):
    rows, labels = np.r_[100 * X[:20], X], np.r_[np.full(20, -1), Y]
    expected = new(kind).fit(X, np.array(["a", "b", "c"])[Y]).get_mahalanobis_matrix()
    np.testing.assert_allclose(new(kind).fit(rows, labels).get_mahalanobis_matrix(), expected, atol=1e-5)
    with pytest.raises(ValueError, match="negative label means none"):
        new(kind).fit(X, np.where(Y, 1, -1))


@pytest.mark.parametrize(
    ("kind", "old", "name"),
    [
        (ml.LMNN, "k", "n_neighbors"),
        (ml.RCA_Supervised, "num_chunks", "n_chunks"),
        (ml.SDML_Supervised, "num_constraints", "n_constraints"),
        (ml.ITML_Supervised, "convergence_threshold", "tol"),
    ],
)
def test_old_names_warn_and_take_effect(kind, old, name):
    with pytest.warns(FutureWarning, match=name):
        model = kind(**{old: 7})
    assert getattr(clone(model), name) == 7
    with pytest.warns(FutureWarning, match=name):
        assert getattr(new(kind).set_params(**{old: 8}).fit(X, Y), name) == 8


def test_covariance_is_the_pseudo_inverse_off_the_rows_too():
    rows, elsewhere = np.c_[X, 3 * X[:, 0], np.ones(150)], np.random.default_rng(0).normal(size=(9, 6))
    expected = pdist(elsewhere, "mahalanobis", VI=np.linalg.pinv(np.cov(rows.T), 1e-10))
    np.testing.assert_allclose(pdist(ml.Covariance().fit(rows).transform(elsewhere)), expected, rtol=1e-8)


def test_sdml_weighs_sums_over_unequal_numbers_of_pairs():
    pairs, signs = PAIRS[np.r_[0:60:2, 1:20:2]], SIGNS[np.r_[0:60:2, 1:20:2]]
    steps = pairs[:, 0] - pairs[:, 1]
    expected = graphical_lasso(np.eye(4) + 0.003 * (steps.T * signs) @ steps, 0.01, tol=1e-9, enet_tol=1e-10)[1]
    np.testing.assert_allclose(ml.SDML(0.003).fit(pairs, signs).get_mahalanobis_matrix(), expected, atol=1e-5)
    with pytest.warns(UserWarning, match="can be unbounded"):
        assert ml.SDML().fit(pairs, signs).score(pairs, signs) > 0.8
    with pytest.raises(ValueError, match="largest weight that works"):
        ml.SDML(0.6).fit(pairs, signs)


def test_mmc_takes_its_scale_from_init_or_diagonal_c():
    similar, plain = PAIRS[SIGNS == 1], np.sum(np.diff(PAIRS[SIGNS == 1], axis=1) ** 2)
    for settings, total in [({}, plain / 100), ({"init": 3 * np.eye(4)}, 0.03 * plain), ({"diagonal": True}, 2)]:
        model = ml.MMC(diagonal_c=4, **settings).fit(PAIRS, SIGNS)
        assert np.sum(model.pair_distance(similar) ** 2) == pytest.approx(total)
        assert model.converged_


def test_priors_by_name():
    nothing_broken = np.concatenate([PAIRS[:, :1].repeat(2, axis=1), PAIRS], axis=1)
    found = ml.LSML(prior="covariance").fit(nothing_broken).get_mahalanobis_matrix()
    np.testing.assert_allclose(np.linalg.inv(found), np.cov(np.unique(X[INDEX.ravel()], axis=0).T), atol=1e-9)
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        ml.ITML(prior=np.ones((4, 4))).fit(PAIRS, SIGNS)
    with pytest.raises(ValueError, match="prior must be 'identity'"):
        ml.ITML(prior="pca").fit(PAIRS, SIGNS)


@pytest.mark.parametrize("init", ["auto", "pca", "identity", "random", np.eye(2, 3)])
def test_mlkr_takes_every_start(init):
    assert ml.MLKR(2, init, 0.01, random_state=0).fit(X[:, :3], X[:, 3]).components_.shape == (2, 3)


def test_pairs_need_signs_and_weights_are_left_alone():
    with pytest.raises(ValueError, match=r"\+1 for similar and -1"):
        ml.ITML().fit(PAIRS, SIGNS.clip(0))
    assert ml.ITML(gamma=np.inf).fit(PAIRS[:4], SIGNS[:4], bounds=[0.5, 9]).score(PAIRS[:4], SIGNS[:4]) == 1
    weights = np.ones(50)
    assert ml.LSML_Supervised(n_constraints=50, weights=weights).fit(X, Y).w_[0] == 0.02
    assert weights[0] == 1


def test_scml_takes_wide_rows_in_their_span():
    rows, labels = np.random.default_rng(0).normal(size=(40, 4000)), np.arange(40) % 2
    rows[:, :400] += labels[:, None]
    with allocating_under(60):
        mapped = new(ml.SCML_Supervised).fit(rows[:30], labels[:30]).transform(rows)
    assert accuracy(mapped[:30], labels[:30], mapped[30:], labels[30:]) == 100


@pytest.mark.parametrize(("kind", "keyword"), [(ml.SCML, "triplets"), (ml.LSML, "quadruplets")])
def test_orders_go_by_their_own_keyword(kind, keyword):
    tuples = X[numbers_and_targets(kind)[0]]
    model = new(kind).fit(**{keyword: tuples})
    for method in (model.predict, model.decision_function, model.score):
        np.testing.assert_array_equal(method(**{keyword: tuples}), method(tuples))
    assert model.classes_.tolist() == [0, 1]


@pytest.mark.parametrize("regularization", [0, 1])
def test_lmnn_takes_both_ends_of_regularization_and_numbers_the_classes(regularization):
    model = ml.LMNN(regularization=regularization).fit(X, Y + 5)
    assert model.labels_.tolist() == [0, 1, 2]
    assert KNeighborsClassifier(3).fit(model.transform(X), Y).score(model.transform(X), Y) > 0.9
