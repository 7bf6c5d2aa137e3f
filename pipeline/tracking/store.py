"""Where runs are tracked: a SQLite file in the output folder, unless the user names another place."""

import os
import re
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from pipeline.errors import UserError
from pipeline.support.credentials import with_plain_login, without_credentials
from pipeline.support.messages import quote
from pipeline.tracking import cause
from pipeline.tracking.client import Client
from pipeline.tracking.database import (
    SET_MODEL_PLACE,
    SET_RUN_PLACE,
    create,
    database_path,
    follow_move,
    is_on_this_machine,
    remote_places,
    set_place,
    sqlite_uri,
    upgrade,
)
from pipeline.tracking.worker import delegated

if TYPE_CHECKING:
    from mlflow.entities import LoggedModel, Run

PROBE_SECONDS = 4
DATABASE_PORTS = {"postgresql": 5432, "mysql": 3306, "mssql": 1433}
DATABASES = ("sqlite", *DATABASE_PORTS)

EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


@dataclass(frozen=True)
class Destination:
    """The experiment that a command writes to, and what that may be given."""

    store: "Store"
    experiment_id: str
    remote: str | None  # The address, unless the entries and the files all stay on this machine.
    with_rows: bool

    @property
    def notice(self) -> str | None:
        if self.remote is None:
            return None
        if self.with_rows:
            return f"MLflow at {self.remote} gets everything, including rows, ids and models."
        return f"MLflow at {self.remote} gets scores, plots and the report, but no table of rows, no ids and no model."


@dataclass(frozen=True)
class Store:
    uri: str = field(repr=False)  # With any password, which so reaches no other host.
    artifacts: Path | None  # None leaves their place to the server.

    def client(self) -> Client:
        return Client(self.uri)

    @property
    def address(self) -> str:
        return without_credentials(self.uri)

    @delegated
    def destination(self, experiment: str, rows: bool) -> Destination:
        """`rows` is the user's word, in this command, that even a remote store may have them.

        A server on 127.0.0.1 counts as remote: it may be a tunnel, and it serves other users.
        """
        number, remote = self.experiment_id(experiment), self.address
        if _is_file(self.uri):
            place = self.client().get_experiment(number).artifact_location
            is_own = self.artifacts is not None and place.startswith(self.artifacts.as_uri())
            if is_own or is_on_this_machine(place):
                return Destination(self, number, None, True)
            remote = without_credentials(place)
        return Destination(self, number, remote, rows)

    def experiment_id(self, name: str) -> str:
        """The first thing asked of a store, so this is where one that does not work is refused."""
        try:
            return self._experiment_id(name)
        except UserError:
            raise
        except Exception as error:
            raise _unusable(self.uri, error) from None

    def _experiment_id(self, name: str) -> str:
        from mlflow.exceptions import MlflowException

        client = self.client()
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            location = None if self.artifacts is None else self.artifacts.as_uri()
            try:
                return str(client.create_experiment(name, location, EXPERIMENT_TAGS))
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Otherwise another sweep was just ahead of us.
                    raise
            return self._experiment_id(name)
        if experiment.lifecycle_stage == "deleted":
            other = quote(f"tracking.experiment={name}-2")
            variables = f"MLFLOW_DISABLE_TELEMETRY=true MLFLOW_TRACKING_URI={quote(without_credentials(self.uri))}"
            raise UserError(
                f"The MLflow experiment {name!r} was deleted, which blocks its name. Add {other}, or restore it: "
                f"{variables} python -m mlflow experiments restore -x {quote(experiment.experiment_id)}"
            )
        return str(experiment.experiment_id)

    @delegated
    def ambient_experiment(self) -> str | None:
        """The one that MLflow's own environment variables name."""
        from mlflow.exceptions import MlflowException

        name, number = os.environ.get("MLFLOW_EXPERIMENT_NAME"), os.environ.get("MLFLOW_EXPERIMENT_ID")
        if name or not number:
            return name
        try:
            return str(self.client().get_experiment(number).name)
        except MlflowException as error:
            raise UserError(f"MLFLOW_EXPERIMENT_ID={number} cannot be used ({cause(error)}). Unset it.") from None

    def has_run(self, run_id: str, *, whole: bool = True) -> bool:
        """With `whole`, only if it is finished and not deleted."""
        from mlflow.exceptions import MlflowException

        try:
            info = self.client().get_run(run_id).info
        except MlflowException:
            return False
        return not whole or bool(info.lifecycle_stage == "active" and info.status == "FINISHED")

    def keep_artifacts(self, owner: "Run | LoggedModel") -> None:
        """In a shared database, an experiment's folder is that of whoever made it. Each run gets its own user's."""
        from mlflow.entities import Run

        if isinstance(owner, Run):
            statement, identifier, place = SET_RUN_PLACE, owner.info.run_id, owner.info.artifact_uri
        else:
            statement, identifier, place = SET_MODEL_PLACE, owner.model_id, owner.artifact_location
        if self.artifacts is None or not place.startswith(("file:", "/")):
            return
        if not place.startswith(f"{self.artifacts.as_uri()}/") and _scheme(self.uri) in DATABASES:
            set_place(self.uri, statement, identifier, (self.artifacts / identifier / "artifacts").as_uri())


def _is_folder(uri: str) -> bool:
    return uri.startswith("file:") or not re.match(r"[\w+.-]{2,}:|databricks", uri)


def _is_file(uri: str) -> bool:
    return uri.startswith("sqlite:///") or _is_folder(uri)


def _database_of(uri: str) -> Path:
    return Path(unquote(uri.removeprefix("sqlite:///").partition("?")[0]))


def _scheme(uri: str) -> str:
    return re.split(r"[+:]", uri)[0]


def tracking_uri(configured: str | None) -> str | None:
    """None stands for the store in the output folder."""
    ambient = os.environ.get("MLFLOW_TRACKING_URI") or None
    uri = ambient if not configured or configured == without_credentials(ambient or "") else configured  # Its password.
    path = (uri or "").removeprefix("sqlite:///")
    # A relative path would name another file when the sweep is resumed from elsewhere.
    return sqlite_uri(Path(unquote(path)).resolve()) if uri and path != uri and "?" not in path else uri


def open_store(output_dir: Path, uri: str | None) -> Store:
    """`output_dir` is absolute and exists."""
    artifacts = output_dir / "artifacts"
    if uri is not None and _is_folder(uri):
        if os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() not in ("true", "1"):
            raise UserError(
                f"{uri} is a folder, and MLflow no longer tracks in folders. Name a database or a server, as in "
                "tracking.uri=sqlite:///mlflow.db; or unset tracking.uri and MLFLOW_TRACKING_URI."
            )
        return Store(uri, artifacts)
    if uri is not None and not uri.startswith("sqlite:///"):
        return Store(_reachable(uri), None if uri.startswith(("http", "databricks")) else artifacts)
    database = database_path(output_dir) if uri is None else _database_of(uri)
    if not database.exists():
        try:
            create(database, artifacts)
        except OSError:
            raise
        except Exception as error:
            raise UserError(f"Cannot create {database} ({cause(error)}). Is the disk full?") from None
    if uri is None:  # Another store is its owner's to maintain.
        upgrade(database)
        follow_move(database, artifacts)
        _refuse_remote_places(database, artifacts)
    return Store(uri or sqlite_uri(database), artifacts)


def open_stored(output_dir: Path, uri: str) -> Store | None:
    """The store that a sweep names, if it is a database on this machine. A folder makes none and contacts none."""
    database = _database_of(uri)
    if not (
        uri.startswith("sqlite:///") and "?" not in uri and is_on_this_machine(str(database)) and database.is_file()
    ):
        return None
    _refuse_remote_places(database, output_dir / "artifacts")
    return open_store(output_dir, uri)


def _refuse_remote_places(database: Path, artifacts: Path) -> None:
    """A store that came with a folder is data too, and MLflow would go wherever it says that its files are."""
    if (places := remote_places(database, artifacts)) and tracking_uri(None) != sqlite_uri(database):
        raise UserError(
            f"The MLflow store {database} keeps files at {without_credentials(places[0])}, which you have not named. "
            f"If you trust that address, set MLFLOW_TRACKING_URI={quote(sqlite_uri(database))}."
        )


def existing_store(output_dir: Path, configured: str | None = None) -> Store:
    if (uri := tracking_uri(configured)) is None and not database_path(output_dir).exists():
        raise UserError(f"There is no MLflow store in {output_dir}. Pass --output-dir, or give the run's folder.")
    return open_store(output_dir, uri)


@delegated
def _reachable(uri: str) -> str:
    """The address to give MLflow, whose own retries would take minutes to find that nothing is there."""
    import requests

    public = without_credentials(uri)
    try:
        parts = urlsplit(public)
        if uri.startswith("http"):
            with suppress(requests.exceptions.SSLError):  # It is there. MLflow has its own settings for certificates.
                requests.get(f"{public.rstrip('/')}/health", timeout=PROBE_SECONDS, allow_redirects=False)
        elif parts.hostname and (port := DATABASE_PORTS.get(_scheme(uri))):  # Others have no host and port there.
            socket.create_connection((parts.hostname, parts.port or port), PROBE_SECONDS).close()
    except (OSError, ValueError) as error:
        raise _unusable(uri, error) from None
    return with_plain_login(uri) if uri.startswith("http") else uri


def _unusable(uri: str, error: Exception) -> UserError:
    return UserError(
        f"The MLflow store at {without_credentials(uri)} cannot be used ({cause(error)}). Start it, or check "
        "tracking.uri and MLFLOW_TRACKING_URI. With neither, runs are tracked in the output folder."
    )
