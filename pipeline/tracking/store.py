"""Where runs are tracked: a SQLite file in the output folder, unless the user names another place."""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from pipeline.errors import UserError

# MLflow's run table shows no metric until asked. This saved view is what `ui` links to.
VIEW = "scores"
_COLUMNS = [
    *(f"metrics.`{name}`" for name in ("score", "score_low", "score_high", "n_support", "unconverged_fits")),
    *(f"params.`{name}`" for name in ("dataset", "kernel", "solver")),
]
EXPERIMENT_TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    f"mlflow.sharedViewState.{VIEW}": json.dumps({"selectedColumns": _COLUMNS}),
}


@dataclass(frozen=True)
class Store:
    uri: str
    artifacts: Path | None  # None leaves their place to the server.

    def client(self) -> MlflowClient:
        return MlflowClient(self.uri)

    def experiment_id(self, name: str) -> str:
        client = self.client()
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            location = None if self.artifacts is None else self.artifacts.as_uri()
            try:
                return str(client.create_experiment(name, location, EXPERIMENT_TAGS))
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Otherwise another sweep was just ahead of us.
                    raise
            return self.experiment_id(name)
        if experiment.lifecycle_stage == "deleted":
            raise UserError(
                f"The MLflow experiment {name!r} was deleted, which blocks its name. Set tracking.experiment to "
                f"another, or restore it with `mlflow experiments restore -x {experiment.experiment_id}`."
            )
        return str(experiment.experiment_id)


def database_path(output_dir: Path) -> Path:
    return output_dir / "mlflow.db"


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"


def open_store(output_dir: Path, uri: str | None) -> Store:
    """`output_dir` is absolute and exists."""
    artifacts = output_dir / "artifacts"
    if uri := uri or os.environ.get("MLFLOW_TRACKING_URI"):
        return Store(uri, artifacts if uri.startswith("sqlite") else None)
    database = database_path(output_dir)
    if not database.exists():
        _create_database(database, artifacts)
    return Store(sqlite_uri(database), artifacts)


def download_model(output_dir: Path, run_id: str, destination: Path) -> Path:
    if not os.environ.get("MLFLOW_TRACKING_URI") and not database_path(output_dir).exists():
        raise UserError(f"There is no MLflow store in {output_dir}. Pass --output-dir, or give the run's folder.")
    try:
        return Path(open_store(output_dir, None).client().download_artifacts(run_id, "model", str(destination)))
    except (MlflowException, OSError) as error:
        raise UserError(f"MLflow has no model for run {run_id}; a sweep's parent run never has one. {error}") from None


def _create_database(database: Path, artifacts: Path) -> None:
    """MLflow's first migration survives neither a kill nor a second process, so it runs on a private file."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory(prefix=".new-store-", dir=database.parent) as folder:
        fresh = Path(folder) / database.name
        SqlAlchemyStore(sqlite_uri(fresh), artifacts.as_uri()).engine.dispose()
        try:
            os.link(fresh, database)
        except OSError:  # Another sweep was first, or this file system has no hard links.
            if not database.exists():
                fresh.replace(database)
