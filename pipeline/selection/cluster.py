"""A study's tasks on a Dask cluster. Each of our threads hands over one task at a time and waits for it."""

import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from importlib import metadata
from typing import Any

from pipeline.errors import UserError
from pipeline.selection.design import Design
from pipeline.selection.executor import POLL_SECONDS, ClusterLost, Executor
from pipeline.support.messages import Setting
from pipeline.support.resources import one_thread
from solvers.cancellation import Cancelled, checkpoint

try:
    import cloudpickle  # type: ignore[import-untyped]  # It also sends what a script or a notebook defines.
    import distributed
except ImportError:
    raise UserError(Setting("cluster.scheduler"), " needs Dask: install kernelsweep with its extra [dask].") from None

CONNECT_SECONDS = 5
WORKERS_SECONDS = 300  # How long to wait for the first worker, which may be in a queue.
RESTART_SECONDS = 30  # And for one to come back after the last has gone, as a nanny or a scaler restarts it.


@contextmanager
def on_cluster(address: str, design: Design, name: str, note: Callable[[str], None]) -> Iterator[Executor]:
    """The workers keep the design under `name`. A study that is resumed thus replaces what a killed one left."""
    client = connect(address)
    try:
        _wait_for_a_worker(client, address, note)
        _check_versions(client)
        client.register_plugin(_Resident(cloudpickle.dumps(design)), name=name)
        try:
            yield _Cluster(design, sum(client.nthreads().values()), client, name, note)
        finally:
            if client.status == "running":
                with suppress(OSError, ValueError):
                    client.unregister_worker_plugin(name)
    finally:
        client.close(timeout=2)


def connect(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answers at {address} ({error}). Check ", Setting("cluster.scheduler"), "."
        ) from None


def _wait_for_a_worker(client: Any, address: str, note: Callable[[str], None]) -> None:
    for waited in range(WORKERS_SECONDS):  # In short waits, which let Ctrl-C through.
        with suppress(TimeoutError):
            client.wait_for_workers(1, timeout=1)
            return
        if not waited:
            note(f"The Dask scheduler at {address} has no worker yet. Waiting up to {WORKERS_SECONDS} s for one.")
    raise ClusterLost(f"No worker joined the Dask scheduler at {address} within {WORKERS_SECONDS} s. Start some.")


def _check_versions(client: Any) -> None:
    for package in ("kernelsweep", "numpy", "numba", "scikit-learn"):
        for worker, version in client.run(metadata.version, package, on_error="return").items():
            if version != metadata.version(package):
                found = version if isinstance(version, str) else "none"
                raise UserError(
                    f"The Dask worker {worker} has {package} {found}, and this machine {metadata.version(package)}. "
                    "Install the same on both, or their results could differ."
                )


class _Cluster(Executor):
    def __init__(self, design: Design, threads: int, client: Any, name: str, note: Callable[[str], None]) -> None:
        super().__init__(design, threads)
        self._client, self._name, self._note = client, name, note
        self._watching = threading.Lock()
        self._deserted_at: float | None = None

    def call(self, task: Callable[..., Any], *arguments: Any) -> Any:
        future = self._client.submit(_run_on_worker, self._name, cloudpickle.dumps((task, arguments)), pure=False)
        while True:
            checkpoint()
            try:
                with suppress(TimeoutError):
                    return pickle.loads(future.result(timeout=10 * POLL_SECONDS))
                self._check_workers()
            except distributed.KilledWorker:
                raise UserError(
                    "A fold killed several Dask workers. Lower ", Setting("memory_gb"), " to what one has."
                ) from None
            except (distributed.CancelledError, OSError) as error:
                raise ClusterLost(f"The Dask cluster was lost ({error}). Restart it, then resume the sweep.") from None

    def _check_workers(self) -> None:
        """Dask itself would wait for ever."""
        with self._watching:
            if self._client.nthreads():
                self._deserted_at = None
            elif self._deserted_at is None:
                self._deserted_at = time.monotonic()
                self._note(f"The last Dask worker has gone. Waiting {RESTART_SECONDS} s for another.")
            elif time.monotonic() - self._deserted_at > RESTART_SECONDS:
                raise ClusterLost("No Dask worker is left. The finished folds are kept: start one, then resume.")

    def call_in_ticks(self, ticks: int, advance: Callable[[], None], task: Callable[..., Any], *arguments: Any) -> Any:
        result = self.call(task, *arguments)
        for _ in range(ticks):
            advance()
        return result


class _Resident(distributed.WorkerPlugin):
    """The data, which goes to the scheduler once and from there to every worker, also to those that join later."""

    def __init__(self, pickled_design: bytes) -> None:
        self._pickled_design = pickled_design

    def setup(self, worker: Any) -> None:
        self._loading, self._threads = threading.Lock(), worker.state.nthreads

    def teardown(self, worker: Any) -> None:
        if "_executor" in vars(self):
            self._executor.stop()

    @cached_property
    def _executor(self) -> Executor:
        """A thread keeps its big matrices until it ends, so tasks run on only as many as the budget has room for."""
        design = pickle.loads(self._pickled_design)
        return Executor(design, design.threads(self._threads))

    def run(self, task: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        with self._loading:
            executor = self._executor
            one_thread("blas")  # Never undone, since another study may be running on this worker.
        try:
            return executor.submit(partial(executor.call, task, *arguments)).result()
        except (Cancelled, CancelledError):
            raise RuntimeError("The study was stopped.") from None


def _run_on_worker(name: str, pickled_task: bytes) -> bytes:
    """Bytes in and out, so that Dask does not look into the arguments for tasks of its own."""
    resident: Any = distributed.get_worker().plugins[name]
    return cloudpickle.dumps(resident.run(*pickle.loads(pickled_task)))
