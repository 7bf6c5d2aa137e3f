"""MLflow's client, kept apart from the state that the process holds for other uses of MLflow."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from pipeline.support.credentials import without_credentials

CREDENTIALS = tuple(
    f"MLFLOW_TRACKING_{name}" for name in ("USERNAME", "PASSWORD", "TOKEN", "AUTH", "AWS_SIGV4", "CLIENT_CERT_PATH")
)
ACTIVE_MODEL = ("MLFLOW_ACTIVE_MODEL_ID", "_MLFLOW_ACTIVE_MODEL_ID")
_environment_lock = threading.RLock()


class Client:
    """Has the methods of `MlflowClient`."""

    def __init__(self, uri: str) -> None:
        from mlflow import MlflowClient

        self._uri, self._client = uri, MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI"))

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._client, name)

        def call(*arguments: Any, **options: Any) -> Any:
            with own_environment(self._uri):
                return method(*arguments, **options)

        return call if callable(method) else method

    def log_batch(self, *arguments: Any, **options: Any) -> None:
        """MLflow would link each metric to the thread's active model. A new thread has none."""
        with own_environment(self._uri), ThreadPoolExecutor(1) as thread:
            thread.submit(self._client.log_batch, *arguments, **options).result()


@contextmanager
def own_environment(uri: str) -> Iterator[None]:
    """MLflow sends the environment's credentials to any host. If that names a server, they are for it alone."""
    with _environment_lock:
        ambient = os.environ.get("MLFLOW_TRACKING_URI", "")
        are_anothers = ambient.startswith("http") and _server(ambient) != _server(uri)
        names = (*ACTIVE_MODEL, *(CREDENTIALS if are_anothers else ()))
        hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
        try:
            yield
        finally:
            os.environ.update(hidden)


def _server(uri: str) -> tuple[str, str]:
    parts = urlsplit(without_credentials(uri))
    return parts.scheme, parts.netloc.lower()
