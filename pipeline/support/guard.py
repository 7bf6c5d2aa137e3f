"""Around each call of a scikit-learn estimator: one thread, its warnings collected, and its errors named."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from pipeline.errors import UserError
from pipeline.support.resources import one_thread


@dataclass
class CaughtWarnings:
    convergence_warning: bool = False
    remarks: set[str] = field(default_factory=set)


@contextmanager
def guarded(action: str) -> Iterator[CaughtWarnings]:
    """For a call of an estimator: OpenMP has one thread, warnings are collected, and an error says what failed."""
    try:
        with one_thread("openmp"), catching_warnings() as caught:
            yield caught
    except MemoryError:
        raise
    except Exception as error:
        raise UserError(f"{action} failed with {described(error)}") from error


def seeded(estimator: Any, seed: int) -> Any:
    """Changed in place, and held to one thread: the folds are what runs in parallel."""
    for name, value in estimator.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{name: seed})
        elif name.rpartition("__")[2] == "n_jobs" and value not in (None, 1):
            estimator.set_params(**{name: 1})
    return estimator


def described(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"


class _Warnings:
    """Warning filters belong to the process. So the first thread in diverts warnings, until the last is out."""

    lock, listeners, diversion, own = threading.Lock(), 0, ExitStack(), threading.local()


@contextmanager
def diverting_warnings() -> Iterator[None]:
    """Hold it while threads fit: scikit-learn saves and restores the handler, and so could undo a later change."""
    with _Warnings.lock:
        if not _Warnings.listeners:
            _Warnings.diversion.enter_context(warnings.catch_warnings())
            _divert_warnings()
        _Warnings.listeners += 1
    try:
        yield
    finally:
        with _Warnings.lock:
            _Warnings.listeners -= 1
            if not _Warnings.listeners:
                _Warnings.diversion.close()


@contextmanager
def catching_warnings() -> Iterator[CaughtWarnings]:
    outer, _Warnings.own.caught = getattr(_Warnings.own, "caught", None), CaughtWarnings()
    try:
        with diverting_warnings():
            yield _Warnings.own.caught
    finally:
        _Warnings.own.caught = outer


def _divert_warnings() -> None:
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **options: Any) -> None:
        if (caught := getattr(_Warnings.own, "caught", None)) is None:
            usual(message, category, *place, **options)
        elif issubclass(category, ConvergenceWarning):
            caught.convergence_warning = True
        else:
            caught.remarks.add(" ".join(str(message).split())[:300])

    warnings.simplefilter("always", ConvergenceWarning)
    warnings.simplefilter("always", UserWarning)
    warnings.showwarning = show
