"""A second process for MLflow, whose import then runs on another core beside that of our own libraries.

It answers one call at a time, and ends with the command, however that ends. Without it, a call runs in this process.
It is ready in time only while the modules of `delegated` functions import neither scikit-learn nor numba.
"""

import functools
import gc
import os
import pickle
import queue
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import IO, Any, NoReturn, ParamSpec, TypeVar, cast

from pipeline.errors import UserError
from pipeline.support.interrupts import SIGNALS
from pipeline.tracking import cause

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
# A call must be complete when it is answered.
ENVIRONMENT = {"MLFLOW_ENABLE_ASYNC_LOGGING": "false", "OPENBLAS_NUM_THREADS": "1"}
POLL_SECONDS = 0.1

_lock = threading.Lock()
_process: subprocess.Popen[bytes] | None = None


@contextmanager
def started() -> Iterator[None]:
    """There is none on a single core, where MLflow is loaded already, or where no process can start."""
    global _process
    # `available_cores` would first import joblib and NumPy.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if cores != 1 and "mlflow" not in sys.modules:
        command, pipe = [sys.executable, "-c", PROGRAM, *sys.path], subprocess.PIPE
        with suppress(OSError):
            _process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | ENVIRONMENT)
    try:
        yield
    finally:
        _stop()


def delegated(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """It runs in the worker, if there is one. It should take and return plain data, or MLflow loads here too."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with _lock:
            if _process and _process.poll() is None:
                return cast(Result, _ask(_process, functools.partial(call, *arguments, **options)))
        return function(*arguments, **options)

    return call


def _ask(process: Any, request: Callable[[], Any]) -> Any:
    try:
        # Pickled twice, so that its listener imports nothing.
        _send(process.stdin, pickle.dumps((request, dict(os.environ))))
        while os.name == "posix" and not select.select([process.stdout], [], [], POLL_SECONDS)[0]:
            pass  # A signal that reached another thread is handled only when this one wakes.
        result, error = pickle.load(process.stdout)
    except BaseException as failure:
        _stop()  # After an interrupt, its late answer would be taken for that of the next call.
        if not isinstance(failure, EOFError | OSError | pickle.UnpicklingError):
            raise
        result, error = None, OSError("The process that writes to MLflow has died")
    if error:
        raise error
    return result


def _stop() -> None:
    global _process
    process, _process = _process, None
    if process:
        process.kill()
        with suppress(OSError):
            process.communicate()


def serve() -> NoReturn:
    for number in SIGNALS:  # They may go to the whole group, and the command then still has its runs to close.
        signal.signal(number, signal.SIG_IGN)
    calls, answers, requests = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), queue.SimpleQueue[bytes]()
    for stream in (0, 1):  # What a library prints is no answer. On Windows, some hang in loading while stdin is read.
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(calls))
        finally:
            os._exit(0)  # Even within a call, so that nothing is written after the command was killed.

    threading.Thread(target=listen, daemon=True).start()
    gc.disable()
    with suppress(Exception):  # The call that needs it will say what is wrong.
        import_module("mlflow.store.tracking.sqlalchemy_store")
    gc.freeze()
    gc.enable()
    try:
        while True:
            _send(answers, _outcome(*pickle.loads(requests.get())))
    finally:
        os._exit(1)


def _outcome(request: Callable[[], Any], environment: dict[str, str]) -> tuple[Any, Exception | None]:
    os.environ.update(environment | ENVIRONMENT)  # A user's module may have set a server's credentials since the start.
    try:
        return request(), None
    except UserError as error:
        return None, error
    except Exception as error:  # A library's own may not survive pickling, and none keeps its cause.
        return None, RuntimeError(cause(error))


def _send(stream: IO[bytes], message: Any) -> None:
    stream.write(pickle.dumps(message))
    stream.flush()
