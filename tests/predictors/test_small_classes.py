"""A class is predicted near its own rows, and only there, however it arrived and whatever the score."""

import numpy as np
import pytest

import geomml
from geomml import MetricClassifier

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def scored_by(scoring):
    return lambda X, y: geomml.compare(X, y, methods="euclidean", folds=2, baselines=False, scoring=scoring).fit_model()


FITS = {
    "plain": lambda X, y: MetricClassifier().fit(X, y),
    "vote": lambda X, y: MetricClassifier(rule="vote").fit(X, y),
    "balanced": lambda X, y: MetricClassifier(class_weight="balanced").fit(X, y),
    "balanced_accuracy": scored_by("balanced_accuracy"),
    "f1": scored_by("f1"),
}
every_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


def noisy(rng, n_rows, n_classes):
    X = rng.normal(size=(n_rows, 5))
    signal = X[:, 0] + n_classes * rng.normal(size=n_rows)
    return X, np.digitize(signal, np.quantile(signal, np.arange(1, n_classes) / n_classes))


def distant(rng, n_rows):
    return [0, 4, 4, 4, 0] + 0.3 * rng.normal(size=(n_rows, 5))


@every_fit
@pytest.mark.parametrize(("n_classes", "n_typos"), [(2, 1), (3, 1), (3, 4)])
@pytest.mark.slow
def test_mistyped_labels_leave_the_other_answers_alone(fit, n_classes, n_typos):
    X, y = noisy(np.random.default_rng(n_classes + n_typos), 1200, n_classes)
    clean = (fit(X[:600], y[:600]).predict(X[600:]) == y[600:]).mean()
    y[:n_typos] = 9
    predictions = fit(X[:600], y[:600]).predict(X[600:])
    assert (predictions == 9).mean() < 0.03
    assert (predictions == y[600:]).mean() > clean - 0.05


@every_fit
@pytest.mark.parametrize("size", [4, 15])
@pytest.mark.parametrize("arrival", ["fitted", "added", "added one by one"])
@pytest.mark.slow
def test_a_small_distant_class_is_predicted_there_and_nowhere_else(fit, size, arrival):
    rng = np.random.default_rng(size)
    (X, y), rows, labels = noisy(rng, 1000, 3), distant(rng, size), np.full(size, 9)
    if arrival == "fitted":
        model = fit(np.vstack([X[:600], rows]), np.append(y[:600], labels))
    else:
        model = fit(X[:600], y[:600])
        for part in np.array_split(np.arange(size), 1 if arrival == "added" else size):
            model.add(rows[part], labels[part])
    assert (model.predict(X[600:]) == 9).mean() < 0.01
    assert (model.predict(distant(rng, 100)) == 9).mean() > 0.9
    np.testing.assert_allclose(model.predict_proba(X[600:]).sum(axis=1), 1)


@pytest.mark.slow
def test_ten_distinct_rows_among_thousands_are_found():
    rng = np.random.default_rng(0)
    X, y = noisy(rng, 4000, 2)
    X[:10], y[:10] = distant(rng, 10), 9
    assert (MetricClassifier().fit(X, y).predict(distant(rng, 100)) == 9).mean() > 0.9


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_added_class_may_dwarf_all_the_others():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(8, 5)) + np.tile([[-4], [0]], (4, 1)), np.tile([0, 1], 4)
    model = MetricClassifier().fit(X, y).add(distant(rng, 200), [9] * 200)
    assert model.predict(X).tolist() == y.tolist()
    assert set(model.predict(distant(rng, 20))) == {9}
