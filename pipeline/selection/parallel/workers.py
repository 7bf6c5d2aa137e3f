"""A pool of threads that keeps results in order, holds BLAS to one thread each, and stops on Ctrl-C."""

import functools
import itertools
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from solvers.cancellation import cancelled_by

Result = TypeVar("Result")
POLL_SECONDS = 0.1


class Workers:
    def __init__(self, executor: ThreadPoolExecutor, count: int, stop: threading.Event) -> None:
        self._executor, self.count, self._stop = executor, count, stop

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        def run() -> Result:
            with cancelled_by(self._stop):
                return task()

        return self._executor.submit(run)

    def in_order(self, tasks: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """Run a little ahead of the consumer, so that what it submits meanwhile does not wait behind all the rest."""
        futures = map(self.submit, tasks)
        ahead = deque(itertools.islice(futures, 3 * self.count))
        while ahead:
            yield self.result(ahead.popleft())
            ahead.extend(itertools.islice(futures, 1))

    def result(self, future: Future[Result]) -> Result:
        while not wait([future], POLL_SECONDS).done:
            _reclaim_ctrl_c()
        return future.result()


@contextmanager
def workers(count: int) -> Iterator[Workers]:
    """Even a single worker is a thread of its own, which leaves the caller free to notice Ctrl-C."""
    executor, stop = ThreadPoolExecutor(count, "fold"), threading.Event()
    try:
        with one_blas_thread():
            yield Workers(executor, count, stop)
    finally:
        stop.set()
        executor.shutdown(wait=False, cancel_futures=True)
        _reclaim_ctrl_c()


def one_blas_thread() -> Any:
    """BLAS's own threads would compete with ours, and their number could change a sum's last bits."""
    return _libraries().limit(limits=1, user_api="blas")


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def _reclaim_ctrl_c() -> None:
    """OSQP swaps the SIGINT handler during a solve, and two solves at once can leave its own in place."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, handler)
