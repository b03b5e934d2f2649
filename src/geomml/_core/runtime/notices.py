"""Warnings that point at the caller's own line, however deep they are raised."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_silent = ContextVar("silent", default=False)


@contextmanager
def silenced() -> Iterator[None]:
    """Drops geomml's own warnings, on this thread alone."""
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)


def warn(*messages: str | Warning) -> None:
    if _silent.get() or not messages:
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(("geomml.", "sklearn.utils.")):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, stacklevel=level)
