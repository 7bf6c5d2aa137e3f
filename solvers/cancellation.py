"""Lets the thread that receives Ctrl-C stop the fits that run on other threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


class Cancelled(BaseException):
    """Raised inside a fit whose result is no longer wanted."""


@contextmanager
def cancelled_by(stop: threading.Event) -> Iterator[None]:
    """Fits on this thread end at their next checkpoint once `stop` is set."""
    token = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(token)


def checkpoint() -> None:
    """Call between pieces of work that each take a fraction of a second."""
    stop = _stop.get()
    if stop is not None and stop.is_set():
        raise Cancelled
