"""Ctrl-C and SIGTERM both become a KeyboardInterrupt in the main thread."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

SIGNALS = {signal.SIGINT, signal.SIGTERM}
RETRY_SECONDS = 0.05


def handle_interrupts(*, exclusive: bool) -> None:
    """With `exclusive`, no library can intercept them. Call that before any thread starts.

    `solvers.ctrl_c` recovers most of the signals that OSQP and SCS intercept, but not all. A signal that every thread
    blocks reaches no handler, only the thread that waits for it. Child processes inherit the block, hence the choice.
    """
    for number in SIGNALS:
        signal.signal(number, signal.default_int_handler)
    sys.unraisablehook = _repeat_lost_interrupt
    if exclusive and hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        threading.Thread(target=_wait, name="interrupts", daemon=True).start()


@contextmanager
def signals_for_children() -> Iterator[None]:
    """Lifts the block while this thread starts other processes, which could otherwise never be cancelled."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def interrupts_held() -> Iterator[None]:
    """An interrupt takes effect when the block ends."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: list[int] = []
    before = {number: signal.signal(number, lambda number, _frame: arrived.append(number)) for number in SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if arrived:
            outer = before[signal.Signals(arrived[0])]  # Within another such block, it goes on waiting.
            (outer if callable(outer) else signal.default_int_handler)(arrived[0], None)


def _wait() -> None:
    signal.sigwait(SIGNALS)
    _thread.interrupt_main()
    os._exit(128 + signal.sigwait(SIGNALS))  # A second one does not wait for the clean-up.


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that lands in a finaliser. Raised again at once, it would land in this hook."""
    if not isinstance(lost.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(lost)
        return
    timer = threading.Timer(RETRY_SECONDS, _thread.interrupt_main)
    timer.daemon = True
    with suppress(RuntimeError):  # The interpreter is already exiting.
        timer.start()
