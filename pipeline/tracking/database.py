"""A local store's SQLite file: made, upgraded and moved so that neither a kill nor a second process can harm it."""

import functools
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from filelock import FileLock

from pipeline.errors import UserError
from pipeline.tracking.worker import delegated

ARTIFACT_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
SET_RUN_PLACE = "UPDATE runs SET artifact_uri = :place WHERE run_uuid = :id"
SET_MODEL_PLACE = "UPDATE logged_models SET artifact_location = :place WHERE model_id = :id"


def database_path(output_dir: Path) -> Path:
    return output_dir / "mlflow.db"


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"


def create(database: Path, artifacts: Path) -> None:
    """MLflow's migrations survive neither a kill nor a second process, so they run on a private file."""
    database.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-store-", dir=database.parent) as folder:
        fresh = Path(folder) / database.name
        _open(fresh, artifacts)
        try:
            os.link(fresh, database)
        except OSError:  # Another sweep was first, or this file system has no hard links.
            if not database.exists():
                fresh.replace(database)


@delegated
def _open(database: Path, artifacts: Path) -> None:
    """MLflow makes the tables that it lacks, or refuses it."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(sqlite_uri(database), artifacts.as_uri()).engine.dispose()


def upgrade(database: Path) -> None:
    """To the schema of the installed MLflow. The old file stays beside it."""
    if _is_current(_schema(database)):
        return
    with (
        FileLock(database.with_name(".lock")),
        tempfile.TemporaryDirectory(prefix=".new-store-", dir=database.parent) as folder,
    ):
        if _is_current(schema := _schema(database)):
            return
        copy = Path(shutil.copy(database, folder))
        if subprocess.run(
            [sys.executable, "-m", "mlflow", "db", "upgrade", sqlite_uri(copy)], capture_output=True
        ).returncode:
            raise UserError(
                f"{database} has a schema ({schema.revision}) that this MLflow cannot upgrade. Install a newer MLflow."
            )
        if _schema(copy).revision == schema.revision:  # Replacing it would only lose what others have written since.
            return
        shutil.copy(database, database.with_name(f"{database.name}.{schema.revision}.bak"))
        copy.replace(database)


class _Schema(NamedTuple):
    revision: str
    tables: tuple[str, ...]  # Their CREATE statements.


def _schema(database: Path) -> _Schema:
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            (revision,) = connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()
            tables = connection.execute(
                "SELECT sql FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
            )
            return _Schema(str(revision), tuple(statement for (statement,) in tables))
    except sqlite3.Error as error:
        raise UserError(
            f"{database} cannot be opened as an MLflow store ({error}). If it is damaged, move it away: "
            "`python -m pipeline resume SWEEP` puts each sweep into a new one."
        ) from None


@functools.cache
def _is_current(schema: _Schema) -> bool:
    """Whether MLflow takes it as it is. It is shown an empty twin, since it migrates a store that lacks a table."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        twin = Path(folder) / "twin.db"
        try:
            with closing(sqlite3.connect(twin)) as connection, connection:
                connection.execute("BEGIN")  # Or each table would wait for the disk.
                for statement in schema.tables:
                    connection.execute(statement)
                connection.execute("INSERT INTO alembic_version VALUES (?)", [schema.revision])
            _open(twin, Path(folder))
        except Exception:  # MLflow's refusal, or whatever one of its migrations raises.
            return False
        return _schema(twin).revision == schema.revision


def set_place(uri: str, statement: str, identifier: str, place: str) -> None:
    """Of a run's or a model's artifacts. MLflow has no call for it."""
    import sqlalchemy

    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).begin() as connection:
        connection.execute(sqlalchemy.text(statement), {"place": place, "id": identifier})


def is_on_this_machine(place: str) -> bool:
    """Whether artifacts there are reached without a network: it is a path, or points into the same store."""
    return bool(re.match(r"(file://|[A-Za-z]:|\.|models:|runs:|mlflow-artifacts:)?[/\\](?![/\\])", place))


def remote_places(database: Path, artifacts: Path) -> list[str]:
    """Where it keeps artifacts that are neither in its own folder nor on this machine."""
    query = " UNION ".join(f"SELECT {column} FROM {table}" for table, column in ARTIFACT_PATHS)
    with suppress(sqlite3.Error), closing(sqlite3.connect(database, timeout=60)) as connection:  # MLflow fails too.
        places = [str(place) for (place,) in connection.execute(query) if place]
        return [one for one in places if not (one.startswith(f"{artifacts.as_uri()}/") or is_on_this_machine(one))]
    return []


def follow_move(database: Path, artifacts: Path) -> None:
    """MLflow stores absolute paths to its artifacts. The default experiment's tells where the folder was."""
    # A store that cannot be written is still good for reading scores.
    with suppress(sqlite3.Error), closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        query, new = "SELECT artifact_location FROM experiments WHERE experiment_id = 0", artifacts.as_uri()
        old = next(connection.execute(query), [""])[0].removesuffix("/0")
        if not old.startswith("file:") or old == new:
            return
        for table, column in ARTIFACT_PATHS:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/' "
                f"AND substr({column} || '/', 1, length(:new) + 1) != :new || '/'",
                {"old": old, "new": new},
            )
