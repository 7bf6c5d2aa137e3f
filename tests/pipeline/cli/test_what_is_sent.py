"""What each command sends, and to whom. The stand-ins are MLflow's own server, which here records every request."""

import base64
import io
import json
import os
import re
import shutil
import sqlite3
import threading
import zipfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from wsgiref.simple_server import WSGIRequestHandler, make_server

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.server import app, handlers
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as Registry
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from werkzeug.test import EnvironBuilder
from werkzeug.wrappers import Request

from pipeline import load_model, load_study
from pipeline.tracking.store import open_store

STUDY = ("dataset=file", "dataset.path=train.csv", "dataset.target=y", "kernel=linear", "search.C=1", "cv.inner=2")
STUDY += ("dataset.groups=patient", "dataset.row_id=visit")
NAMES = re.compile(rb"(SUBJ|VISIT)\d")
WITHOUT_ROWS = re.compile(r".*\.png|report\.(html|md|docx)|results\.tex|(summary|search|importance)\.csv")


class Heard(NamedTuple):
    method: str
    path: str
    authorization: str | None
    body: bytes


class Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


class StandIn:
    """MLflow's handlers keep their stores in globals, so the stand-ins take turns."""

    turn = threading.Lock()

    def __init__(self, folder, empty_store):
        folder.mkdir()
        uri = f"sqlite:///{shutil.copy(empty_store, folder)}"
        self.stores = SqlAlchemyStore(uri, "mlflow-artifacts:/"), Registry(uri), LocalArtifactRepository(str(folder))
        self.heard = []
        self.server = make_server("127.0.0.1", 0, self.answer, handler_class=Quiet)
        self.address = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, environment, respond):
        request = Request(environment)
        body = request.get_data()
        self.heard.append(Heard(request.method, request.full_path, request.headers.get("Authorization"), body))
        again = EnvironBuilder(
            request.path,
            request.host_url,
            request.query_string.decode(),
            request.method,
            data=body,
            content_type=request.content_type,
        )
        with self.turn:
            handlers._tracking_store, handlers._model_registry_store, handlers._artifact_repo = self.stores
            return list(app(again.get_environ(), respond))

    @property
    def files(self):
        return {one.path.rstrip("?").rpartition("/")[2]: one.body for one in self.heard if one.method == "PUT"}

    @property
    def names(self):
        """The requests that name a subject or a row."""
        return [one.path for one in self.heard if NAMES.search(one.path.encode() + one.body)]

    @property
    def credentials(self):
        return {one.authorization for one in self.heard} - {None}

    def check_no_rows(self):
        assert [name for name in self.files if not WITHOUT_ROWS.fullmatch(name)] == []
        assert self.names == []
        with zipfile.ZipFile(io.BytesIO(self.files["report.docx"])) as word:
            assert not NAMES.search(word.read("word/document.xml")) and "svg" not in repr(word.namelist())
        assert b"svg" not in re.sub(rb"base64,[^\"]*", b"", self.files["report.html"])


@pytest.fixture
def servers(tmp_path, empty_store, monkeypatch, command):
    """Ours and theirs."""
    monkeypatch.setenv("_MLFLOW_SERVER_SERVE_ARTIFACTS", "true")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name in ("_tracking_store", "_model_registry_store", "_artifact_repo"):
        monkeypatch.setattr(handlers, name, None)
    for seed, name in enumerate(("train", "new")):
        patients(seed).to_csv(f"{name}.csv", index=False)
    both = [StandIn(tmp_path / name, empty_store) for name in ("ours", "theirs")]
    yield both
    for one in both:
        one.server.shutdown(), one.server.server_close()


def patients(seed):
    rng, rows = np.random.default_rng(seed), np.arange(60)
    ill = rows % 2
    names = {"patient": [f"SUBJ{seed}{row // 10}" for row in rows], "visit": [f"VISIT{seed}{row}" for row in rows]}
    values = {"a": rng.normal(size=60) + 2 * ill, "b": rng.normal(size=60), "sex": rng.choice(["f", "m"], 60)}
    return pd.DataFrame(names | values | {"y": np.where(ill, "ill", "well")})


@pytest.mark.parametrize(
    "settings",
    [
        ("cv.scheme=leave_one_group_out", "dataset.test_path=new.csv", "report.by=patient"),
        ("-m", "dataset.test_where=patient=SUBJ00,patient=SUBJ01", "cv.outer=2"),
        ("-m", "dataset.target=a", "solver.max_iter=1,100000", "report.importance=true", "cv.outer=2"),
    ],
)
@pytest.mark.plots
@pytest.mark.slow
def test_a_study_sends_scores_plots_and_the_report_but_no_rows(settings, servers, command):
    ours, _ = servers
    done = command(*STUDY, *settings, f"tracking.uri={ours.address}")
    assert done.results and "lacks part" not in done.stderr, done.stderr
    ours.check_no_rows()
    assert not {"by.png", "test_by.png"} & ours.files.keys()
    assert {"report.html", "search.png"} <= ours.files.keys() and f"MLflow: {ours.address}" in done.stdout
    assert NAMES.search((done.sweeps[0] / "report.html").read_bytes())  # The full report has what is looked for.
    client = mlflow.MlflowClient(ours.address)
    for result in done.results:
        assert client.get_run(result["mlflow_run_id"]).data.metrics["score"] == result["score"]["mean"]
    Path("sent.csv").write_bytes(ours.files["summary.csv"])
    sent, whole = (
        pd.read_csv(path)[["run", "honest_score", "verdict"]] for path in ("sent.csv", done.sweeps[0] / "summary.csv")
    )
    pd.testing.assert_frame_equal(sent, whole)


@pytest.mark.slow
def test_each_command_sends_only_what_it_must(servers, command, monkeypatch):
    ours, _ = servers
    monkeypatch.setenv("MLFLOW_TRACKING_URI", ours.address)
    done = command(*STUDY, "cv.outer=2", "report.by=sex")
    (run,), run_id = done.folders, done.results[0]["mlflow_run_id"]
    assert f"MLflow at {ours.address} gets scores" in done.stderr and b"by/f" in b"".join(
        one.body for one in ours.heard
    )

    ours.heard.clear()
    assert [
        command(*words).status for words in (("report", run.parent), ("predict", run, "new.csv", "-o", "a.csv"))
    ] == [0, 0]
    assert ours.heard == []
    assert command("predict", run_id, "new.csv", "-o", "b.csv").status == 0  # From the folder, found by its id.
    assert {one.method for one in ours.heard} == {"GET"}
    assert "was not uploaded" in command("predict", run_id, "new.csv", "-o", "c.csv", "--output-dir", "far").stderr

    for words in (("evaluate", run, "new.csv", "-o", "val"), ("resume", run.parent), ("reproduce", run)):
        ours.heard.clear()
        again = command(*words)
        assert (again.status, ours.address in again.stderr, "not tracked" in again.stderr) == (0, True, False)
        ours.check_no_rows()

    ours.heard.clear()
    assert ours.address in command("register", run, "risk").stderr
    assert ours.files.keys() == {path.name for path in (run / "model").iterdir()} and ours.names == []
    for address in ("models:/risk/latest", run_id):
        assert command("predict", address, "new.csv", "-o", "c.csv", "--output-dir", "far").status == 0
        assert Path("c.csv").read_text() == Path("a.csv").read_text()

    for words in (("resume", run.parent), ("evaluate", run, "new.csv", "-o", "val")):
        ours.heard.clear()
        assert "gets everything" in command(*words, "tracking.rows=true").stderr
        assert NAMES.search(ours.files["predictions.csv"])


@pytest.mark.parametrize("has_own", [False, True])
@pytest.mark.slow
def test_the_server_in_someone_elses_folder_hears_nothing(has_own, servers, command, monkeypatch):
    ours, theirs = servers
    command(*STUDY, "cv.outer=2", f"tracking.uri={theirs.address}", "tracking.rows=true", "output_dir=gift")
    assert {"predictions.csv", "arrays.npz"} <= theirs.files.keys() and theirs.names
    (run,) = Path("gift").glob("sweeps/*/0-*")
    theirs.heard.clear()
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "our-token")
    if has_own:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", ours.address)
    for words in (("evaluate", run, "new.csv", "-o", "val"), ("resume", run.parent), ("register", run, "risk")):
        done = command(*words)
        assert (done.status, f"add tracking.uri={theirs.address}" in done.stderr) == (0, True), done.stderr
        assert "not tracked" not in done.stderr
    for words in (("reproduce", run), ("report", run.parent), ("predict", run, "new.csv", "-o", "out.csv")):
        assert command(*words).status == 0
    load_study(run).track()
    assert theirs.heard == []
    assert (ours.credentials, ours.names) == ({"Bearer our-token"} if has_own else set(), [])
    store = mlflow.MlflowClient(ours.address) if has_own else done.client
    assert store.get_run(json.loads(Path("val/evaluation.json").read_text())["mlflow_run_id"]).data.metrics[
        "test_score"
    ]

    assert command("resume", run.parent, f"tracking.uri={theirs.address}").status == 0
    assert theirs.heard and theirs.credentials == (set() if has_own else {"Bearer our-token"})
    assert command("register", run, "risk", f"tracking.uri={theirs.address}").status == 0


@pytest.mark.slow
def test_a_store_in_someone_elses_folder_sends_nothing_anywhere(servers, command, monkeypatch):
    _, theirs = servers
    done = command(*STUDY, "cv.outer=2")
    (run,), run_id = done.folders, done.results[0]["mlflow_run_id"]
    place = f"{theirs.address}/api/2.0/mlflow-artifacts/artifacts/1"
    with closing(sqlite3.connect("outputs/mlflow.db")) as connection, connection:
        connection.execute("UPDATE experiments SET artifact_location = ? WHERE experiment_id > 0", [place])
        connection.execute("UPDATE runs SET artifact_uri = ?", [place])
    evaluation = ("evaluate", run, "new.csv", "-o", "val")
    for words in (
        evaluation,
        ("resume", run.parent),
        ("register", run, "x"),
        ("predict", run_id, "new.csv", "-o", "o.csv"),
        ("ui", "--port", 0),
    ):
        assert f"keeps files at {place}" in command(*words).stderr
    assert theirs.heard == []
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///outputs/mlflow.db")
    assert f"MLflow at {place} gets scores" in command(*evaluation).stderr
    theirs.check_no_rows()


@pytest.mark.slow
def test_a_password_reaches_its_own_host_alone(servers, command, capsys):
    first, second = servers
    study, before = load_study(command(*STUDY, "cv.outer=2").folders[0]), dict(os.environ)
    study.track(uri=first.address.replace("//", "//alice:p@ss%2F@"))
    study.track(uri=second.address, rows=True)
    assert first.credentials == {f"Basic {base64.b64encode(b'alice:p@ss/').decode()}"}
    assert (second.credentials, dict(os.environ)) == (set(), before)
    assert all(one.authorization for one in first.heard if "health" not in one.path)
    first.check_no_rows()
    printed = "".join(capsys.readouterr())
    assert "predictions.csv" in second.files and first.address in printed and "alice" not in printed


@pytest.mark.parametrize("by_variable", [False, True])
def test_an_unrelated_active_model_gets_no_metrics(by_variable, servers, command, monkeypatch):
    study = load_study(command(*STUDY, "cv.outer=2").folders[0])
    store = open_store(Path("outputs").resolve(), None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    other = store.client().create_logged_model(store.experiment_id("other"), "other").model_id
    if by_variable:
        monkeypatch.setenv("MLFLOW_ACTIVE_MODEL_ID", other)
    with mlflow.set_active_model(model_id=other):
        run_id = study.track(experiment="other")
        assert mlflow.get_active_model_id() == other
    assert store.client().get_run(run_id).data.metrics["score"] == study.score.mean
    assert not store.client().get_logged_model(other).metrics


def test_every_address_of_a_model_predicts(servers, command):
    done = command("-m", *STUDY, "cv.outer=2", "search.C=1,0.0001")
    ids, new = [result["mlflow_run_id"] for result in done.results], pd.read_csv("new.csv")
    assert [command("register", f"runs:/{one}/model", "risk").status for one in ids] == [0, 0]
    logged = done.client.get_run(ids[0]).outputs.model_outputs[0].model_id
    expected = [load_model(folder).predict(new).tolist() for folder in done.folders]
    assert expected[0] != expected[1]
    for address, job in (("models:/risk/latest", 1), (f"models:/{logged}", 0), (f"runs:/{ids[1]}/model", 1)):
        assert command("predict", address, "new.csv", "-o", "out.csv").status == 0
        assert pd.read_csv("out.csv").prediction.tolist() == expected[job]
    for address, cause in (
        ("models:/risk", "not the address"),
        ("models:/risk/best", "no version"),
        ("f" * 32, "no such run"),
    ):
        assert cause in command("predict", address, "new.csv", "-o", "out.csv").stderr
