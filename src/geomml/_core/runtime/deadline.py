"""A time limit that long loops check between steps, which also serves to call threads off."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Of each enclosing limit. Each is a list of one, so that threads with a copy of the context see it change.
_deadlines: ContextVar[tuple[list[float], ...]] = ContextVar("deadlines", default=())


class OutOfTime(Exception):
    """An enclosing `time_limit` has passed."""


@contextmanager
def time_limit(seconds: float = math.inf) -> Iterator[None]:
    """Threads that copy this context also run out of time as soon as the block is left, as by Ctrl-C."""
    deadline = [time.monotonic() + seconds]
    token = _deadlines.set((*_deadlines.get(), deadline))
    try:
        yield
    finally:
        deadline[0] = -math.inf
        _deadlines.reset(token)


def check_deadline() -> None:
    if any(time.monotonic() > deadline for (deadline,) in _deadlines.get()):
        raise OutOfTime
