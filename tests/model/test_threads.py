"""A call sees the model before a change or after it, and no fit waits for another."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_array_equal
from sklearn.preprocessing import FunctionTransformer

from geomml import MetricClassifier
from geomml._model.batch import Batch

X = np.random.default_rng(0).normal(size=(120, 3))
Y = np.where(X[:, 0] > 0, "oak", "pine")


def test_a_prediction_that_a_change_overtakes_answers_as_before(monkeypatch):
    model = MetricClassifier().fit(X, Y)
    before, start = model.predict(X), Batch.__init__

    def overtaken(self, *arguments):
        monkeypatch.undo()
        model.add([[9, 9, 9]], ["ash"])  # This class sorts first, and so moves the others.
        start(self, *arguments)

    monkeypatch.setattr(Batch, "__init__", overtaken)
    assert_array_equal(model.predict(X), before)
    assert model.classes_.tolist() == ["ash", "oak", "pine"]


def test_changes_from_several_threads_are_all_kept():
    model = MetricClassifier().fit(X[:80], Y[:80])
    with ThreadPoolExecutor(4) as pool:
        changes = [pool.submit(model.add, X[n : n + 5], Y[n : n + 5]) for n in range(80, 120, 5)]
        changes += [pool.submit(model.remove, [n]) for n in range(4)]
    assert all(change.result() is model for change in changes)
    assert sorted(model.points()["id"]) == list(range(4, 120))


def test_two_fits_can_be_inside_their_learners_at_once():
    meeting, met = threading.Barrier(2, timeout=30), threading.local()

    def meet_once(rows):
        met.place = getattr(met, "place", None) or 1 + meeting.wait()
        return rows

    with ThreadPoolExecutor(2) as pool:
        scores = list(pool.map(lambda _: MetricClassifier(FunctionTransformer(meet_once)).fit(X, Y).score(X, Y), "ab"))
    assert min(scores) > 0.9
