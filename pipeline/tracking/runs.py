"""One parent run per sweep and one child per job, always addressed by id: MLflow's active run is global state."""

import getpass
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.results.record import Record
from pipeline.results.run_folder import RunFolder
from pipeline.tracking import entries
from pipeline.tracking.store import Store


@dataclass(frozen=True)
class Run:
    store: Store
    experiment_id: str
    id: str

    def log_config(self, config: dict[str, Any]) -> None:
        self.store.client().log_batch(self.id, params=list(entries.params(config)))

    def log_record(self, record: Record) -> None:
        client = self.store.client()
        client.log_batch(self.id, metrics=entries.metrics(record), tags=entries.tags(record))
        client.log_inputs(self.id, [entries.dataset(record)])

    def log_folder(self, folder: RunFolder) -> None:
        client = self.store.client()
        client.log_artifacts(self.id, str(folder.path))
        client.log_artifacts(self.id, str(folder.plots))  # The comparison page shows only top-level files.

    def child(self, name: str, folder: Path) -> AbstractContextManager["Run"]:
        return tracked_run(self.store, self.experiment_id, name, {"mlflow.parentRunId": self.id, "folder": str(folder)})


@contextmanager
def tracked_run(store: Store, experiment_id: str, name: str, tags: dict[str, str]) -> Iterator[Run]:
    """A run that ends FINISHED, FAILED with the reason, or KILLED, according to how the block is left."""
    client = store.client()
    tags = {"mlflow.user": _user(), "mlflow.source.name": "kernelsweep", "mlflow.source.type": "LOCAL", **tags}
    run_id = client.create_run(experiment_id, tags=tags, run_name=name[:250]).info.run_id
    status = "KILLED"
    try:
        yield Run(store, experiment_id, run_id)
        status = "FINISHED"
    except Exception as error:
        status = "FAILED"
        client.set_tag(run_id, "error", str(error)[: entries.MAX_VALUE_LENGTH])
        raise
    finally:
        client.set_terminated(run_id, status)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
