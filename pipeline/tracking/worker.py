"""A second process for MLflow's SQL store, whose import then runs on another core beside that of our own libraries.

It only answers calls, one at a time, and it ends with the command, however that ends. Without it, a call runs here.
"""

import gc
import importlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import IO, Any, NoReturn, TypeVar, cast

from pipeline.support.interrupts import SIGNALS

Result = TypeVar("Result")
PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
# A call must be complete when it is answered.
ENVIRONMENT = {"MLFLOW_ENABLE_ASYNC_LOGGING": "false", "OPENBLAS_NUM_THREADS": "1"}
STORE_ONLY = ("mlflow.genai", "mlflow.gateway")
BROKEN = (EOFError, OSError, pickle.UnpicklingError)


class _Worker:
    def __init__(self) -> None:
        command, pipe = [sys.executable, "-c", PROGRAM, *sys.path], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | ENVIRONMENT)
        self._calls, self._answers = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        self._lock = threading.Lock()
        self._has_answered = False

    def answer(self, request: bytes) -> bytes | None:
        """None if it is gone, and cannot have begun the work."""
        with self._lock:
            try:
                if self._process.poll() is not None:
                    return None
                if not self._has_answered:
                    self._has_answered = bool(pickle.load(self._answers))
                _send(self._calls, request)
                return bytes(pickle.load(self._answers))
            except BaseException as error:
                self.stop()  # After an interrupt, its late answer would be taken for that of the next call.
                if not isinstance(error, BROKEN):
                    raise
        if self._has_answered:
            raise OSError("The process that writes to MLflow's store has died")
        return None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in (self._calls, self._answers):
            with suppress(OSError):
                stream.close()


_workers: list[_Worker] = []


@contextmanager
def started() -> Iterator[None]:
    """Where MLflow is loaded already, or no process can start, there is none."""
    if "mlflow" not in sys.modules:
        with suppress(OSError):
            _workers.append(_Worker())
    try:
        yield
    finally:
        while _workers:
            _workers.pop().stop()


def is_started() -> bool:
    return bool(_workers)


def call(function: Callable[..., Result], /, *arguments: Any, **options: Any) -> Result:
    """The function, its arguments and its result must be picklable."""
    answer = _workers[0].answer(pickle.dumps((function, arguments, options))) if _workers else None
    if answer is None:
        return function(*arguments, **options)
    result, error, cause = pickle.loads(answer)
    if error is not None:
        raise error from cause
    return cast(Result, result)


def import_mlflow() -> None:
    """With a worker, the parts that only the store needs are imported when first used. They are half of its time."""
    names = STORE_ONLY if _workers and "mlflow" not in sys.modules else ()
    sys.modules.update({name: _Postponed(name) for name in names})
    try:
        importlib.import_module("mlflow")
    finally:
        for name in names:
            _withdraw(name)


class _Postponed(ModuleType):
    def __getattr__(self, attribute: str) -> Any:
        _withdraw(self.__name__)
        return getattr(importlib.import_module(self.__name__), attribute)


def _withdraw(name: str) -> None:
    if isinstance(sys.modules.get(name), _Postponed):
        del sys.modules[name]


def serve() -> NoReturn:
    for number in SIGNALS:  # They may go to the whole group, and the command then still has its runs to close.
        signal.signal(number, signal.SIG_IGN)
    answers, requests = os.fdopen(os.dup(1), "wb"), queue.SimpleQueue[bytes]()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # What a library prints is no answer.

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # Even within a call, so that nothing is written after the command was killed.

    threading.Thread(target=listen, daemon=True).start()
    gc.disable()
    try:
        importlib.import_module("mlflow.store.tracking.sqlalchemy_store")
        importlib.import_module("pipeline.tracking.store")
        gc.freeze()
        gc.enable()
        _send(answers, b"ready")
        while True:
            _send(answers, _answer(requests.get()))
    finally:
        os._exit(1)  # The command goes on without it, and reports a fault that it meets itself.


def _answer(request: bytes) -> bytes:
    try:
        function, arguments, options = pickle.loads(request)
        return pickle.dumps((function(*arguments, **options), None, None))
    except Exception as error:
        innermost: BaseException = error
        while (inner := innermost.__cause__ or innermost.__context__) is not None:
            innermost = inner
        return pickle.dumps((None, _portable(error), _portable(innermost) if innermost is not error else None))


def _portable(error: BaseException) -> BaseException:
    try:
        return cast(BaseException, pickle.loads(pickle.dumps(error)))
    except Exception:
        return RuntimeError(str(error))


def _send(stream: IO[bytes], message: bytes) -> None:
    pickle.dump(message, stream)
    stream.flush()
