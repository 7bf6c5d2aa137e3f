import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pipeline import UserError
from pipeline.tracking import database
from pipeline.tracking.store import open_store

OLD_STORE = Path(__file__).parents[2] / "stored/1/mlflow.sql"


@pytest.fixture
def old(tmp_path):
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as connection:
        connection.executescript(OLD_STORE.read_text())
    return tmp_path / "mlflow.db"


@pytest.mark.slow
def test_an_old_store_is_upgraded_once_and_its_backup_is_untouched(old, monkeypatch):
    before = old.read_bytes()
    assert open_store(old.parent, None).client().search_experiments()
    (backup,) = old.parent.glob("mlflow.db.*.bak")
    assert backup.read_bytes() == before != old.read_bytes()

    upgraded = old.read_bytes()
    monkeypatch.setattr(database, "FileLock", None)  # A current store needs no lock, and so no copy.
    database.upgrade(old)
    assert old.read_bytes() == upgraded


@pytest.mark.slow
def test_a_store_of_a_newer_mlflow_is_refused_and_untouched(old):
    with closing(sqlite3.connect(old)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'future'")
    before = old.read_bytes()
    with pytest.raises(UserError, match=r"schema \(future\).*newer MLflow"):
        database.upgrade(old)
    assert (old.read_bytes(), list(old.parent.glob("*.bak"))) == (before, [])
