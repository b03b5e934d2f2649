import os
import signal
import threading
import time
from types import SimpleNamespace

import pytest

from geomml._core.runtime import control_groups, threads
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
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(threads, "_quotas", list)
    for name in threads.LIMITING_VARIABLES:
        monkeypatch.setenv(name, setting)
    assert threads._allowed_cores() == expected


@pytest.mark.parametrize(
    ("line", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/pod/app", {"pod/cpu.max": "20000 100000", "pod/app/cpu.max": "max 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "12800000 100000"}, 64),
        ("4:cpu,cpuacct:/docker/abc", {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ("4:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(monkeypatch, tmp_path, line, files, expected):
    for name, text in {**files, "cgroup": f"9:pids:/elsewhere\n{line}"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(control_groups, "GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(control_groups, "MOUNT", tmp_path)
    monkeypatch.setattr(threads, "_quotas", threads._quotas.__wrapped__)
    monkeypatch.setattr(threads, "_blas", lambda: SimpleNamespace(lib_controllers=[SimpleNamespace(num_threads=64)]))
    assert threads._allowed_cores() == expected
