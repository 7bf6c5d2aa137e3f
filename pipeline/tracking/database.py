"""A local store's SQLite file: made, upgraded and moved so that neither a kill nor a second process can harm it."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

import sqlalchemy
from filelock import FileLock

from pipeline.errors import UserError

ARTIFACT_PATHS = {"experiments": "artifact_location", "runs": "artifact_uri", "logged_models": "artifact_location"}


def database_path(output_dir: Path) -> Path:
    return output_dir / "mlflow.db"


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"


def create(database: Path, artifacts: Path) -> None:
    """MLflow's migrations survive neither a kill nor a second process, so they run on a private file."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    database.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-store-", dir=database.parent) as folder:
        fresh = Path(folder) / database.name
        SqlAlchemyStore(sqlite_uri(fresh), artifacts.as_uri()).engine.dispose()
        try:
            os.link(fresh, database)
        except OSError:  # Another sweep was first, or this file system has no hard links.
            if not database.exists():
                fresh.replace(database)


def upgrade(database: Path) -> None:
    """To the schema of the installed MLflow. The old file stays beside it."""
    from mlflow.store.db.utils import _get_latest_schema_revision

    if _schema(database) == (latest := _get_latest_schema_revision()):
        return
    with (
        FileLock(database.with_name(".lock")),
        tempfile.TemporaryDirectory(prefix=".new-store-", dir=database.parent) as folder,
    ):
        if (schema := _schema(database)) == latest:
            return
        copy = Path(shutil.copy(database, folder))
        if subprocess.run(
            [sys.executable, "-m", "mlflow", "db", "upgrade", sqlite_uri(copy)], capture_output=True
        ).returncode:
            raise UserError(
                f"{database} has a schema ({schema}) that this MLflow cannot upgrade. Install a newer MLflow."
            )
        shutil.copy(database, database.with_name(f"{database.name}.{schema}.bak"))
        copy.replace(database)


def _schema(database: Path) -> str:
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            return str(connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])
    except sqlite3.Error as error:
        raise UserError(
            f"{database} cannot be opened as an MLflow store ({error}). If it is damaged, move it away: "
            "`python -m pipeline resume SWEEP` puts each sweep into a new one."
        ) from None


def set_artifact_uri(uri: str, run_id: str, artifact_uri: str) -> None:
    """MLflow has no call for it."""
    statement = sqlalchemy.text("UPDATE runs SET artifact_uri = :place WHERE run_uuid = :run")
    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).begin() as connection:
        connection.execute(statement, {"place": artifact_uri, "run": run_id})


def follow_move(database: Path, artifacts: Path) -> None:
    """MLflow stores absolute paths to its artifacts. The default experiment's tells where the folder was."""
    # A store that cannot be written is still good for reading scores.
    with suppress(sqlite3.Error), closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        query, new = "SELECT artifact_location FROM experiments WHERE experiment_id = 0", artifacts.as_uri()
        old = next(connection.execute(query), [""])[0].removesuffix("/0")
        if not old.startswith("file:") or old == new:
            return
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        for table in tables & ARTIFACT_PATHS.keys():
            column = ARTIFACT_PATHS[table]
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/' "
                f"AND substr({column} || '/', 1, length(:new) + 1) != :new || '/'",
                {"old": old, "new": new},
            )
