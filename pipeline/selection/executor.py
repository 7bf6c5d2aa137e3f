"""Where a study's tasks run. A task is a pure function of the design, a workspace and a few small arguments."""

import itertools
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from typing import Any, Self, TypeVar

from pipeline.errors import UserError
from pipeline.support.guard import diverting_warnings
from pipeline.support.resources import one_thread
from pipeline.support.workspace import Workspace, serially
from solvers.cancellation import Cancelled, cancelled_by

Result = TypeVar("Result")
Advance = Callable[[], None]
POLL_SECONDS = 0.1


class ClusterLost(UserError):
    """No further job could run either."""


class Executor:
    """Threads of this process, each with a workspace. As a context, it holds BLAS to one thread and stops on Ctrl-C.

    Even a single worker is a thread of its own, which leaves the caller free to notice Ctrl-C.
    """

    def __init__(self, design: Any, threads: int) -> None:
        self.design, self.threads = design, threads
        self._pool, self._stop, self._own = ThreadPoolExecutor(threads, "fold"), threading.Event(), threading.local()

    def __enter__(self) -> Self:
        self._held = ExitStack()
        self._held.enter_context(one_thread("blas"))
        if self.threads > 1:
            self._held.enter_context(diverting_warnings())
        return self

    def __exit__(self, *_error: object) -> None:
        self.stop()
        self._held.close()

    def stop(self) -> None:
        self._stop.set()
        self._pool.shutdown(wait=False, cancel_futures=True)

    @property
    def workspace(self) -> Workspace:
        """The calling thread's."""
        if not hasattr(self._own, "workspace"):
            self._own.workspace = Workspace(partial(_share, weakref.proxy(self)) if self.threads > 1 else serially)
        workspace: Workspace = self._own.workspace
        return workspace

    def call(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """From a function that was submitted. It returns when the task has ended."""
        return task(self.design, self.workspace, *arguments)

    def call_in_ticks(self, ticks: int, advance: Advance, task: Callable[..., Any], *arguments: Any) -> Any:
        """For a task that takes `advance` as its last argument, and calls it so many times."""
        return self.call(task, *arguments, advance)

    def submit(self, function: Callable[[], Result]) -> Future[Result]:
        def run() -> Result:
            with cancelled_by(self._stop):
                return function()

        return self._pool.submit(run)

    def in_order(self, functions: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """Run a little ahead of the consumer, so that what it submits meanwhile does not wait behind all the rest."""
        futures = map(self.submit, functions)
        ahead = deque(itertools.islice(futures, 3 * self.threads))
        while ahead:
            yield self.result(ahead.popleft())
            ahead.extend(itertools.islice(futures, 1))

    def result(self, future: Future[Result]) -> Result:
        while not wait([future], POLL_SECONDS).done:
            pass  # A signal that reached another thread is handled only when this one wakes.
        return future.result()


def _share(executor: Executor, pieces: Sequence[Callable[[], None]]) -> None:
    """Idle threads take pieces from the end. The caller does all that are not begun, so none waits in the queue."""
    try:
        offers = [(piece, executor.submit(piece)) for piece in pieces[:0:-1]]
    except (RuntimeError, ReferenceError):  # It has been stopped.
        raise Cancelled from None
    serially(pieces[:1])
    for piece, offer in reversed(offers):
        if offer.cancel():
            piece()
        else:
            offer.result()


class InlineExecutor(Executor):
    """For a task that has tasks of its own: they run at once, on its thread and in its workspace."""

    def __init__(self, design: Any, workspace: Workspace) -> None:
        super().__init__(design, 1)
        self._own.workspace = workspace

    def submit(self, function: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_result(function())
        return future
