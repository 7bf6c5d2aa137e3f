"""Ctrl-C and SIGTERM both become a KeyboardInterrupt in the main thread."""

import _thread
import os
import signal
import threading

SIGNALS = {signal.SIGINT, signal.SIGTERM}


def handle_interrupts(*, exclusive: bool) -> None:
    """With `exclusive`, no library can intercept them. Call that before any thread starts.

    OSQP installs its own SIGINT handler during each solve and can drop the signal. A signal that every thread blocks
    reaches no handler, only the thread that waits for it. Child processes inherit the block, hence the choice.
    """
    for number in SIGNALS:
        signal.signal(number, signal.default_int_handler)
    if exclusive and hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        threading.Thread(target=_wait, name="interrupts", daemon=True).start()


def _wait() -> None:
    signal.sigwait(SIGNALS)
    _thread.interrupt_main()
    os._exit(128 + signal.sigwait(SIGNALS))  # A second one does not wait for the clean-up.
