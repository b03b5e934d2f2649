"""Use every core on block-wise work.

The kernels, like NumPy's gathers, use one thread and release the GIL. So blocks run on Python threads while BLAS is
held to one thread. Holding it also stops the separate thread pools of NumPy and SciPy from fighting over cores.
"""

import contextvars
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from geomml._core.runtime.deadline import time_limit
from geomml._core.runtime.forking import fork_safe_lock

LIMITING_VARIABLES = ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_sharing = contextvars.ContextVar("sharing", default=False)

Task = TypeVar("Task")
Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller sees it)

    return ThreadpoolController().select(user_api="blas")


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@cache
def _quotas() -> list[int]:
    """Return the share of the host's cores that this process is held to, if any. BLAS knows of no container."""
    from joblib import cpu_count

    return [cores] if (cores := cpu_count()) < (os.cpu_count() or 1) else []


def _allowed_cores() -> int:
    """Users limit geomml as they limit BLAS. Where that is out of sight, as Apple's is, other limits are heeded."""
    if libraries := _blas().lib_controllers:
        return min([*_quotas(), *(library.num_threads for library in libraries)])
    settings = (os.environ.get(name, "").partition(",")[0].strip() for name in LIMITING_VARIABLES)
    limits = [int(setting) for setting in settings if setting.isdecimal() and int(setting)]
    return min(
        [os.cpu_count() or 1, *_quotas(), *limits, *(library.num_threads for library in _openmp().lib_controllers)]
    )


class _Hold:
    """The limit is process-wide: the first holder sets it and the last one lifts it."""

    lock = fork_safe_lock()
    holders = 0
    cores = 1
    limiter: Any = None


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Yields the number of cores that geomml may use."""
    with _Hold.lock:
        if _Hold.holders == 0:
            _Hold.cores = _allowed_cores()
            with _giving_up_control():
                _Hold.limiter = _blas().limit(limits=1)
        _Hold.holders += 1
    try:
        yield _Hold.cores
    finally:
        with _Hold.lock:
            _Hold.holders -= 1
            if _Hold.holders == 0:
                with _giving_up_control():
                    _Hold.limiter.restore_original_limits()


def _giving_up_control() -> Any:
    """A limit on no library, for the sake of its exit.

    Since threadpoolctl 3.8, a thread that limits OpenBLAS shuts all others out until it leaves such a context. The
    holder that lifts geomml's limit may be on another thread than the one that set it, and so may the user's limits.
    """
    return _blas().select(prefix=[]).limit()


def blas_for(size: int) -> AbstractContextManager[object]:
    """For work on matrices of this size. On small ones, BLAS threads cost more to wake than they save."""
    return single_threaded_blas() if size < 256 else nullcontext()


def share_out(
    work: Callable[[Sequence[Task]], Result],
    tasks: Sequence[Task],
    *,
    parallel: bool = True,
    on_new_threads: bool = False,
) -> list[Result]:
    """Call `work` on one run of tasks a core. The split is fixed, so that sums repeat exactly.

    `work` should call `check_deadline` between tasks, which is how Ctrl-C reaches the other threads. What it shares
    out in turn stays on its own thread. With `on_new_threads`, none of the work runs on the caller's thread.
    """
    if _sharing.get() or not (on_new_threads or (parallel and len(tasks) > 1)):
        return [work(tasks)]
    with single_threaded_blas() as cores:
        count = min(cores, len(tasks))
        if count == 1 and not on_new_threads:
            return [work(tasks)]
        runs = [tasks[len(tasks) * i // count : len(tasks) * (i + 1) // count] for i in range(count)]

        def alone(run: Sequence[Task]) -> Result:
            _sharing.set(True)
            return work(run)

        own, shared = ([], runs) if on_new_threads else (runs[:1], runs[1:])
        with ThreadPoolExecutor(len(shared)) as pool, time_limit():
            # The context carries NumPy's error state and the deadline.
            others = [pool.submit(contextvars.copy_context().run, alone, run) for run in shared]
            first = [contextvars.copy_context().run(alone, run) for run in own]
            # A signal that comes just as a wait begins is seen only when the wait ends, so each is short.
            while wait(others, timeout=0.1).not_done:
                pass
            return [*first, *(future.result() for future in others)]
