"""Values as they come: skewed, never negative, with a wild one among them, or drifting in time."""

import re

import numpy as np
import pandas as pd
import pytest

import geomml
from geomml import MetricRegressor
from tests.support import run

each_metric = pytest.mark.parametrize("metric", ["local-gmml", "kernel-gmml", "boosted-gmml"])
X = np.random.default_rng(0).normal(size=(4000, 4))
NOISE = np.random.default_rng(1).normal(size=4000)


def coverage_by_fifth(model, y):
    lower, upper = model.predict_interval(X[1000:]).T
    held = (lower <= y[1000:]) & (y[1000:] <= upper)
    return np.array([each.mean() for each in np.array_split(held[np.argsort(model.predict(X[1000:]))], 5)])


@each_metric
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.filterwarnings("ignore:.*unlike all")
@pytest.mark.slow
def test_intervals_hold_for_dear_items_as_for_cheap(metric, sign):
    y = sign * np.exp(11 + 0.7 * X[:, 0] + 0.4 * X[:, 1] + 0.25 * NOISE)
    fifths = coverage_by_fifth(MetricRegressor(metric).fit(X[:1000], y[:1000]), y)
    assert 0.82 < fifths.min() <= fifths.max() < 0.97


@each_metric
@pytest.mark.slow
def test_a_count_with_many_zeros_is_never_negative(metric):
    y = np.random.default_rng(2).poisson(np.where(X[:, 0] > 0.3, 8 * np.exp(0.5 * X[:, 1]), 0)).astype(float)
    model = MetricRegressor(metric).fit(X[:1000], y[:1000])
    bounds = model.predict_interval(X)
    assert model.predict(X).min() == bounds.min() == 0
    assert coverage_by_fifth(model, y).min() > 0.8
    assert np.median(bounds[X[:, 0] < -0.5, 1]) < np.median(bounds[X[:, 0] > 1, 1]) / 4
    assert model.add(X[:50] + 0.01, np.full(50, -30.0)).predict_interval(X).min() < 0


@each_metric
@pytest.mark.parametrize("wild", [999999, -1e12])
@pytest.mark.slow
def test_one_wild_value_harms_only_its_neighbourhood(metric, wild):
    y = 50 + 10 * X[:, 0] + NOISE
    with pytest.warns(UserWarning, match=re.escape(f"counts {wild:.12g} as")):
        model = MetricRegressor(metric).fit(X[:600], np.r_[wild, y[1:600]])
    assert np.mean(np.abs(model.predict(X[600:]) - y[600:]) > 6) < 0.04
    with pytest.warns(UserWarning, match="1 of the values"):
        model.add(X[600:601], [wild])
    assert np.mean(np.abs(model.predict(X[600:]) - y[600:]) > 6) < 0.08


def test_a_wild_value_among_a_few_ratings():
    with pytest.warns(UserWarning, match=r"counts \S+ as 9"):
        model = MetricRegressor("euclidean").fit(X[:200], np.r_[999, np.arange(199) % 5 + 1])
    assert model.add(X[200:201], [3]).predict(X).max() < 9


def test_a_long_tail_is_not_wild():
    model = MetricRegressor("euclidean").fit(X[:600], np.exp(2 * X[:600, 0]))
    assert (model._model.rows.target.low, model._model.rows.target.high) == (-np.inf, np.inf)


def test_audit_names_the_wild_value_and_few_others(folder):
    frame = pd.DataFrame(X[:400].round(3)).add_prefix("x").assign(price=(50 + 10 * X[:, 0] + NOISE)[:400].round(2))
    frame.loc[7, "price"] = 999999
    frame.to_csv("t.csv", index=False)
    run("audit t.csv --label price -o found.csv")
    rows = pd.read_csv("found.csv")["row"].tolist()
    assert (rows[0], len(rows) < 12) == (8, True)


@pytest.mark.parametrize("method", ["local-gmml", "kernel-gmml", "boosted-gmml"])
@pytest.mark.parametrize("flags", ["", "--ignore sold"])
@pytest.mark.slow
def test_under_time_later_rows_follow_the_latest(method, flags, folder):
    days = np.arange(2400) // 2
    price = np.exp(5 + 0.3 * X[:2400, 0] + days / 1500 + 0.1 * NOISE[:2400]).round(2)
    sold = (np.datetime64("2020-01-01") + days).astype(str)
    frame = pd.DataFrame(X[:2400].round(3)).add_prefix("x").assign(sold=sold, price=price)
    frame[:2000].to_csv("old.csv", index=False)
    frame[2000:].to_csv("new.csv", index=False)
    run(f"fit old.csv --label price --time sold --method {method} {flags} -o m")
    told = run("predict m new.csv --interval 0.9 -o p.csv").stderr
    found = pd.read_csv("p.csv")
    assert np.mean(found["prediction"] / price[2000:]) > (0.8 if flags else 0.92)
    if not flags:
        assert np.mean((found["lower"] <= price[2000:]) & (price[2000:] <= found["upper"])) > 0.8
        assert "400 rows lie past the training dates: 'sold' ends at 2022-09-26" in " ".join(told.split())
        assert "past the" not in run("predict m old.csv").stderr
        assert geomml.load("m").add("new.csv")._model.schema.last_time > geomml.load("m")._model.schema.last_time
