import os
import signal
import threading
import time
from types import SimpleNamespace

import pytest

from geomml._core.runtime import threads
from geomml._core.runtime.deadline import OutOfTime, check_deadline, time_limit
from geomml._core.runtime.threads import share_out


@pytest.fixture
def three_cores(monkeypatch):
    monkeypatch.setattr(threads, "_allowed_cores", lambda: 3)


def test_runs_cover_the_tasks_in_order_and_inner_work_stays_on_its_thread(three_cores):
    assert share_out(lambda run: share_out(list, run), range(7)) == [[[0, 1]], [[2, 3]], [[4, 5, 6]]]


def test_a_deadline_reaches_every_thread(three_cores):
    with time_limit(-1), pytest.raises(OutOfTime):
        share_out(lambda run: run[0] == 2 and check_deadline(), range(3))


@pytest.mark.parametrize("waiting", [False, True])
def test_ctrl_c_calls_the_other_threads_off(three_cores, waiting):
    started, finished = threading.Barrier(3), []

    def work(run):
        started.wait()
        if run[0] == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        for _ in range(0 if waiting and run[0] == 0 else 2000):
            check_deadline()
            time.sleep(0.005)
        finished.append(run[0])

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            share_out(work, range(3))
    finally:
        signal.signal(signal.SIGINT, before)
    assert set(finished) <= {0}


@pytest.mark.parametrize(
    ("setting", "openmp", "expected"), [("", [], 8), ("3,1", [8], 3), ("many", [2], 2), ("0", [], 8)]
)
def test_cores_are_found_where_blas_is_out_of_sight(monkeypatch, setting, openmp, expected):
    for name, counts in [("_blas", []), ("_openmp", openmp)]:
        seen = SimpleNamespace(lib_controllers=[SimpleNamespace(num_threads=count) for count in counts])
        monkeypatch.setattr(threads, name, lambda seen=seen: seen)
    monkeypatch.setattr(threads, "_quotas", list)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    for name in threads.LIMITING_VARIABLES:
        monkeypatch.setenv(name, setting)
    assert threads._allowed_cores() == expected


@pytest.mark.parametrize(("quota", "expected"), [(2, 2), (128, 64)])
def test_a_containers_quota_limits_the_cores(monkeypatch, quota, expected):
    monkeypatch.setattr("joblib.cpu_count", lambda: quota)
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(threads, "_quotas", threads._quotas.__wrapped__)
    monkeypatch.setattr(threads, "_blas", lambda: SimpleNamespace(lib_controllers=[SimpleNamespace(num_threads=64)]))
    assert threads._allowed_cores() == expected
