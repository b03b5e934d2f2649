"""The KernelGMML transformer, its update, and the predictors under its Gaussian process."""

import pickle
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.utils import estimator_checks

import geomml
from geomml import KernelGMML, MetricClassifier, MetricRegressor
from geomml._jobs.export import recipe
from geomml._kernels import twin
from geomml._learners.solvers import gaussian_process as solver
from geomml._learners.solvers.gaussian_process import Kernel, Posterior, laplace
from geomml._learners.solvers.kernel_gmml import learn_process
from geomml._model.rules import gaussian_process
from geomml._model.store import Queries
from tests.estimators.test_hard_inputs import AWKWARD
from tests.support import run, thresholds

RNG = np.random.default_rng(0)
POINTS, ADDITIVE, TARGETS, NOISES = *RNG.normal(size=(3, 25, 3)), RNG.uniform(0.1, 0.5, 25)
X, VALUES = thresholds(400)
LABELS = {"values": VALUES, "two": 1 * (VALUES > 1), "three": np.digitize(VALUES, [0, 2])}


def textbook_kernel(points):
    r = cdist(points, points)
    return 1.3 * (1 + r) * np.exp(-r) + 0.4 * np.exp(-3 * r) + ADDITIVE @ ADDITIVE.T


def log_likelihood(points):
    return multivariate_normal(cov=textbook_kernel(points) + np.diag(NOISES)).logpdf(TARGETS.T).mean()


def test_d_less_s_is_the_gradient_of_the_likelihood(monkeypatch):
    monkeypatch.setattr(solver, "kernels", twin.NumpyKernels())
    monkeypatch.setattr(twin, "CUSP", 1e-12)
    kernel = Kernel.of(POINTS.astype(np.float32), ADDITIVE.astype(np.float32), 1.3, 0.4)
    posterior = Posterior.of(kernel.total, NOISES, TARGETS)
    assert_allclose(kernel.total, textbook_kernel(POINTS), atol=1e-5)
    assert_allclose(posterior.loss + np.log(2 * np.pi) / 2, -log_likelihood(POINTS) / 25, 1e-5)
    dissimilar, similar = (POINTS.T @ pull for pull in posterior.pulls(kernel, POINTS))
    steps = 1e-6 * np.eye(9).reshape(9, 3, 3)
    slopes = [
        (log_likelihood(POINTS + POINTS @ step) - log_likelihood(POINTS - POINTS @ step)) / 2e-6 for step in steps
    ]
    assert_allclose((dissimilar - similar).ravel(), slopes, atol=1e-4)


def test_the_laplace_approximation_is_at_the_mode():
    kernel, classes, weights = textbook_kernel(POINTS), 1.0 * (TARGETS[:, 0] > 0.8), 1 + NOISES

    def loss(coefficients):
        odds = kernel @ coefficients - 1
        return weights @ (np.logaddexp(0, odds) - classes * odds) + coefficients @ kernel @ coefficients / 2

    odds = laplace(kernel.astype(np.float32), classes, weights, np.full(25, -1.0), -1.0)[0]
    assert_allclose(odds, kernel @ minimize(loss, np.zeros(25), tol=1e-9).x - 1, atol=0.05)


def test_a_sample_that_lacks_the_rare_class_gives_a_finite_process():
    process = learn_process(
        np.float32(POINTS), np.arange(3), np.zeros((25, 1)), np.ones(25), True, 3, np.random.default_rng(0)
    )
    assert np.isfinite(process.factor).all()


@estimator_checks.parametrize_with_checks([KernelGMML(n_rounds=3)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("target", ["classes", "continuous"])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_tables_work(case, target):
    rows, y = AWKWARD[case]
    model = KernelGMML(target).fit(rows, y)
    assert np.isfinite(model.transform(rows)).all()
    assert np.isfinite(model.loss_curve_).all()
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_it_bends_the_columns_that_matter():
    model = KernelGMML("continuous").fit(X, VALUES)
    assert model.feature_importances_[4:].sum() < 0.05
    assert model.loss_curve_[-1] < model.loss_curve_[0]
    linear, kernel = (
        MetricRegressor(name).fit(X[:300], VALUES[:300]).score(X[300:], VALUES[300:])
        for name in ("local-gmml", "kernel-gmml")
    )
    assert kernel > linear + 0.03


def test_wide_rows_get_weights_and_very_wide_ones_are_refused():
    wide = np.random.default_rng(0).normal(size=(150, 2001))
    assert KernelGMML("continuous").fit(wide[:, :250], wide[:, 7]).feature_importances_.argmax() == 7
    with pytest.raises(ValueError, match="up to 2,000 encoded columns"):
        KernelGMML("continuous").fit(wide, wide[:, 7])


def test_a_weight_is_so_many_copies_in_any_order():
    weights = RNG.integers(4, size=100)
    copies = RNG.permutation(np.repeat(np.arange(100), weights))
    weighted = KernelGMML("continuous").fit(X[:100], VALUES[:100], weights)
    assert_allclose(
        weighted.transform(X), KernelGMML("continuous").fit(X[copies], VALUES[copies]).transform(X), atol=1e-9
    )


@pytest.mark.parametrize(
    "settings", [{"target": "auto"}, {"n_components": 0}, {"n_components": 99}, {"n_rounds": 0}], ids=str
)
def test_a_bad_parameter_is_named_and_leaves_nothing(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        (model := KernelGMML(**settings)).fit(X, VALUES > 0)
    assert vars(model).keys() == model.get_params().keys()


def fitted(target, n=300):
    return (MetricRegressor if target == "values" else MetricClassifier)(KernelGMML(n_rounds=6)).fit(
        X[:n], LABELS[target][:n]
    )


def answers(model):
    return getattr(model, "predict_proba", model.predict)(X[300:])


@pytest.mark.parametrize("target", LABELS)
def test_a_model_is_saved_explained_added_to_and_removed_from(target, folder):
    model = fitted(target)
    expected = answers(model)
    assert (model.members_, model.rule_) == ({"kernel-gmml": 1.0}, "gaussian process")
    geomml.save(model, "m")
    for loaded in (geomml.load("m"), pickle.loads(pickle.dumps(model))):
        assert_allclose(answers(loaded), expected)
    entry = model.explain(X[300:301])[0]
    assert entry["prediction"] == pytest.approx(model.predict(X[300:301])[0])
    before = model.score(X[300:], LABELS[target][300:])
    assert model.add(X[300:], LABELS[target][300:]).score(X[300:], LABELS[target][300:]) > before
    assert_allclose(answers(model.remove(range(300, 400))), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:These rows differ")
def test_a_third_class_can_be_added_and_removed():
    model, expected = fitted("two"), answers(fitted("two"))
    assert (model.add(X[300:320] + 5, [2] * 20).predict(X[300:320] + 5) == 2).all()
    assert_allclose(answers(model.remove(range(300, 320))), expected, atol=1e-4)


def test_the_weights_of_all_cases_give_the_prediction():
    entry = fitted("values").explain(X[300:301], k=300)[0]
    assert_allclose(sum(case["weight"] * case["label"] for case in entry["cases"]), entry["prediction"], 1e-3)


@pytest.mark.parametrize("target", ["values", "three"])
def test_leave_one_out_errors_are_those_of_refits(target):
    model = fitted(target, 120)._model
    rule, store = model.members[0].rule, model.predictor.stores[0]
    for point, error in zip(some := np.arange(0, 120, 17), rule.leave_one_out_errors(store, some), strict=True):
        others = replace(
            store, rows=replace(store.rows, weights=store.rows.weights * (store.rows.point_of_row != point))
        )
        # Leaving a row out keeps the prior mean and the other rows' weights.
        vars(others.rows).update(mean_outcome=store.rows.mean_outcome, masses=np.delete(store.rows.masses, point))
        answer = rule.refitted(others).scores(Queries(others, store.points[[point]]))[0]
        assert_allclose(error, store.rows.outcomes[point] - answer, atol=2e-3)


def test_a_column_that_acts_additively_still_counts_in_the_distance():
    rows = np.random.default_rng(0).random((300, 2))
    model = MetricRegressor("kernel-gmml").fit(rows, 10 * rows[:, 0] + (rows[:, 1] > 0.5))
    assert np.abs(rows[model.kneighbors(None, 1)[1][:, 0], 0] - rows[:, 0]).mean() < 0.05
    with pytest.warns(UserWarning, match="unlike all training rows"):
        model.predict_interval([[2.5, 0.4]])


def test_cells_agree_with_one_solve(monkeypatch):
    whole = answers(fitted("values"))
    monkeypatch.setattr(gaussian_process, "CELL_ROWS", (150, 150))
    assert len((model := fitted("values"))._model.members[0].rule.members) > 1
    assert np.corrcoef(answers(model), whole)[0, 1] > 0.98


@pytest.mark.parametrize("target", LABELS)
def test_a_small_addition_solves_only_its_cells(target, monkeypatch):
    monkeypatch.setattr(gaussian_process, "CELL_ROWS", (150, 150))
    before = (model := fitted(target))._model.members[0].rule
    for row in (300, 301):
        model.add(X[row : row + 1], LABELS[target][row : row + 1])
    rule, store = model._model.members[0].rule, model._model.predictor.stores[0]
    assert 0 < (rule.coefficients != before.coefficients).any(axis=(1, 2)).sum() <= 2 < len(rule.members)
    assert np.isin([300, 301], rule.members).all()
    found = (each.scores(Queries(store, store.points[300:])) for each in (rule, rule.refitted(store)))
    assert_allclose(*found, atol=0.15)


@pytest.mark.parametrize("flags", ["", "--components 2", "--metric-only"])
def test_the_command_fits_and_exports_it(flags, folder):
    table = pd.DataFrame(X[:200, :4], columns=[*"abcd"]).assign(late=LABELS["two"][:200])
    table.to_csv("t.csv", index=False)
    run(f"fit t.csv --label late --method kernel-gmml {flags} -o m")
    run("export m -o m.npz")
    run("export m -o m.onnx")
    expected, session = geomml.load("m").transform(table.drop(columns="late")), onnxruntime.InferenceSession("m.onnx")
    assert_allclose(recipe.transform(np.load("m.npz"), table), expected, atol=1e-8)
    inputs = {each.name: table[each.name].to_numpy(float) for each in session.get_inputs()}
    assert_allclose(session.run(None, inputs)[0], expected, atol=1e-8)


@pytest.mark.parametrize(("n_rows", "noise"), [(5, 0.3), (301, 0.3), (301, 1e-5)])
def test_the_posterior_holds_the_inverse_of_the_kernel(n_rows, noise):
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=(n_rows, 20)).astype(np.float32), rng.normal(size=(n_rows, 1))
    kernel = Kernel.of(points, points[:, :2] / 10, 1.0, 0.2).total
    posterior = Posterior.of(kernel, np.full(n_rows, noise), targets)
    inverse = np.linalg.inv(kernel + noise * np.eye(n_rows))
    np.testing.assert_allclose(posterior.half_inverse + posterior.half_inverse.T, inverse, atol=1e-4)
    np.testing.assert_allclose(posterior.coefficients, inverse @ targets, atol=1e-3)
