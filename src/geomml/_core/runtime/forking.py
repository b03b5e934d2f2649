"""Work in a forked child, such as a worker of gunicorn or of `multiprocessing`.

A fork copies no threads, so polars would wait for ever on a pool that it had started in the parent. In such a child,
all that reads a table through polars runs in a helper process, which starts when first needed and ends with it.
Neither loky nor `multiprocessing` can start that helper, since both refuse to in a `Pool`'s worker, which is a daemon.
"""

import io
import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
PF_FORKNOEXEC = 0x40
_at_fork = getattr(os, "register_at_fork", lambda **_: None)  # Windows has no fork


def fork_safe_lock() -> Any:
    """A lock that no child inherits from a thread that held it."""
    lock = threading.Lock()
    _at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


class Fork:
    """What this process has from its parent."""

    is_child = False
    stalls_polars = False
    helper: Any = None
    lock = threading.Lock()


def _note_fork() -> None:
    Fork.is_child, Fork.stalls_polars, Fork.helper, Fork.lock = True, "polars" in sys.modules, None, threading.Lock()


def _was_forked() -> bool:
    """Whether this process was forked, and has not started another program since. Only Linux tells."""
    with suppress(OSError), open("/proc/self/stat", "rb") as status:
        return bool(int(status.read().rpartition(b")")[2].split()[6]) & PF_FORKNOEXEC)
    return False


_at_fork(after_in_child=_note_fork)
if _was_forked():  # the fork came before geomml was imported, so the hook missed it
    _note_fork()


def needs_polars(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run a function in the helper wherever polars would stall. It must act only through its result."""

    @wraps(function)
    def routed(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return _ask_helper(routed, arguments, keywords) if Fork.stalls_polars else function(*arguments, **keywords)

    return routed


class _Pickler(pickle.Pickler):
    """polars pickles on its pool too, but hands a series to Arrow without it."""

    def reducer_override(self, value: Any) -> Any:
        polars = sys.modules["polars"]
        if isinstance(value, polars.Series):
            return polars.Series, (value.name, value.to_list() if value.dtype == polars.Object else value.to_arrow())
        return (polars.DataFrame, (value.get_columns(),)) if isinstance(value, polars.DataFrame) else NotImplemented


def _ask_helper(*call: Any) -> Any:
    from subprocess import PIPE, Popen

    _Pickler(pickled := io.BytesIO()).dump(call)
    request = pickle.dumps((os.getcwd(), pickled.getvalue()))
    with Fork.lock:
        # Until it has answered, the helper is not on offer, so an interrupted call leaves no answer for the next.
        helper, Fork.helper = Fork.helper, None
        if helper is None or helper.poll() is not None:
            start = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; import {__name__} as f; f.serve()"
            helper = Popen([sys.executable, "-c", start], stdin=PIPE, stdout=PIPE, start_new_session=True)
        try:
            helper.stdin.write(request)
            helper.stdin.flush()
            error, result = pickle.load(helper.stdout)
        except (EOFError, BrokenPipeError):
            raise OSError(
                f"polars cannot run after a fork, and geomml's helper process, {sys.executable}, failed. "
                "Load the model after the fork, or start workers by spawning."
            ) from None
        Fork.helper = helper
    if error is not None:
        raise error
    return result


def serve() -> None:
    """The helper's loop."""
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        folder, call = pickle.load(sys.stdin.buffer)
        try:
            os.chdir(folder)
            function, arguments, keywords = pickle.loads(call)
            answers.write(pickle.dumps((None, function(*arguments, **keywords))))
        except Exception as error:
            answers.write(pickle.dumps((error, None)))
        answers.flush()
