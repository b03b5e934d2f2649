"""The rules against plain formulas."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from geomml._columns.ranks import RankMap
from geomml._core.stats.distinct import distinct_rows
from geomml._model.rows import Rows
from geomml._model.rules import kernel
from geomml._model.rules.kernel import KernelRule
from geomml._model.rules.vote import Vote
from geomml._model.store import Queries, Store
from geomml._model.targets.classes import ClassTarget
from geomml._model.targets.values import ValueTarget


def cases_of(X, y, weights, n_classes, distance="euclidean"):
    first, places = distinct_rows(X)
    target = ClassTarget(y, n_classes) if n_classes else ValueTarget(y)
    return Store(Rows(places, target, weights, np.ones(len(y))), X[first], distance)


@pytest.mark.parametrize("n_classes", [3, 40])
@pytest.mark.parametrize("size", [1, 3, 20, 500])
@pytest.mark.parametrize("levels", [2, 5, 1000])
def test_the_vote_against_a_loop_with_ties(n_classes, size, levels):
    rng = np.random.default_rng(levels)
    X, y, weights = rng.integers(levels, size=(220, 4)) * 1.0, rng.integers(n_classes, size=200), rng.uniform(1, 2, 200)
    cases = cases_of(X[:200], y, weights, n_classes)
    for query, found in zip(X[200:], Vote(size).scores(Queries(cases, X[200:])), strict=True):
        distances = np.linalg.norm(X[:200] - query, axis=1)
        beyond = distances[distances > np.sort(distances)[min(size, 200) - 1] + 1e-9]
        leads = np.maximum(beyond.min(initial=np.inf) if len(beyond) else 1.5 * distances.max(), 0) - distances
        tally = np.bincount(y, weights * leads.clip(0), n_classes)
        np.testing.assert_allclose(found, tally / tally.sum(), atol=1e-9)


@pytest.mark.parametrize(
    ("shape", "distance"), [("laplace", "euclidean"), ("matern", "euclidean"), ("laplace", "manhattan")]
)
def test_the_kernel_rule_against_a_dense_solve(shape, distance):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(80, 3)) + 1e4, rng.normal(size=60), rng.uniform(0.5, 2, 60)
    cases = cases_of(X[:60], y, weights, 0, distance)
    rule = KernelRule.of(cases, (shape, 0.1))
    r = cdist(X, X[:60], distance.replace("manhattan", "cityblock")) / rule.unit
    r = np.sqrt(r**2 + 1e-5) if distance == "euclidean" else r
    K, mean = np.exp(-r / 2) if shape == "laplace" else (1 + r) * np.exp(-r), np.average(y, weights=weights)
    system = K[:60] + np.diag(0.1 * weights.mean() / weights)
    expected = K[60:] @ np.linalg.solve(system, y - mean) + mean
    np.testing.assert_allclose(rule.scores(Queries(cases, X[60:]))[:, 0], expected, atol=1e-3)
    points, influence = rule.influence(Queries(cases, X[60:]), 0)
    assert influence @ cases.rows.outcomes[points, 0] == pytest.approx(expected[0], abs=1e-3)
    without = K[0, 1:] @ np.linalg.solve(system[1:, 1:], y[1:] - mean) + mean
    assert rule.leave_one_out_errors(cases, cases.rows.point_of_row[:1])[0] == pytest.approx(y[0] - without, abs=1e-3)


def test_cells_come_near_one_solve(monkeypatch):
    X = np.random.default_rng(0).uniform(-2, 2, (1700, 2))
    cases = cases_of(X[:1500], np.sin(2 * X[:1500]).prod(axis=1), np.ones(1500), 0)
    whole = KernelRule.of(cases, ("laplace", 0.01)).scores(Queries(cases, X[1500:]))
    monkeypatch.setattr(kernel, "CELL_ROWS", 300)
    rule = KernelRule.of(cases, ("laplace", 0.01))
    assert rule.members.shape == (10, 300)
    assert np.abs(rule.scores(Queries(cases, X[1500:])) - whole).mean() < 0.005


@pytest.mark.parametrize("seed", range(10))
def test_ranked_columns_keep_order_and_tame_tails(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[
        rng.standard_cauchy(300),
        rng.lognormal(0, 3, 300),
        rng.poisson(0.05, 300) * rng.random(300),
        rng.normal(size=300),
    ]
    X[0, 3] = 1e12
    mapped = RankMap.of(X).apply(X)
    np.testing.assert_array_equal(rankdata(mapped, axis=0), rankdata(X, axis=0))
    assert np.abs(mapped).max() < 9
    assert np.corrcoef(mapped[1:, 3], X[1:, 3])[0, 1] > 0.98
    assert 0.8 < mapped[1:, 3].std() < 1.2
