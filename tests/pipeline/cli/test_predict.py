import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from pipeline import UserError, load_model
from pipeline.data.readers import source
from pipeline.tracking.ui import _answers, _stop

QUICK = ("kernel.scale=1", "search.C=4", "cv.outer=2", "cv.inner=2", "solver.tol=1e-7")


def people(seed, rows, labels=("-1", "+", "=2+2")):
    rng = np.random.default_rng(seed)
    age, town = rng.integers(20, 80, rows), rng.choice(["Oslo", "Åre", "Rome"], rows)
    return pd.DataFrame(
        {
            "id": [f"00{row}" for row in range(rows)],
            "age": age,
            "dose": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows).round(2)),
            "town": town,
            "label": np.where(age > 55, labels[0], np.where(town == "Oslo", labels[1], labels[2])),
        }
    )


def read(path):
    return pd.read_csv(path, dtype={"id": str, "prediction": str, "label": str})


@pytest.fixture
def trained(command):
    def train(*settings):
        people(0, 120).to_csv("train.csv", index=False)
        done = command("dataset=file", "dataset.path=train.csv", *QUICK, *settings)
        assert done.status == 0, done.stderr
        return done.folders[-1], done.results[-1]

    return train


@pytest.mark.slow
def test_predictions_equal_scikit_learns_whatever_the_new_files_form(trained, command, monkeypatch):
    folder, result = trained()
    train, new = people(0, 120), people(1, 450)
    new.loc[3, "town"], new.loc[5, "age"], new.loc[6, "id"] = "Bern", np.nan, "@cmd"
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    steps = make_column_transformer((numbers, ["age", "dose"]), (OneHotEncoder(handle_unknown="ignore"), ["town"]))
    svc = SVC(C=4, gamma=0.5 / result["final"]["params"]["sigma"] ** 2, tol=1e-7)
    expected = make_pipeline(steps, svc).fit(train, train.label).predict(new)
    assert load_model(folder).predict(new).tolist() == expected.tolist()

    monkeypatch.setattr(source, "CHUNK_CELLS", 1)
    shuffled = new[["town", "dose", "id", "age"]].assign(extra="x").rename(columns=str.upper)
    shuffled.to_csv("new.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    for run in (folder, folder.parent, result["mlflow_run_id"]):
        done = command("predict", run, "new.csv", "-o", "out.csv", "--id", "id")
        assert "1 rows of new.csv have a value of 'town'" in done.stderr
        assert read("out.csv").prediction.tolist() == [label.replace("=", "'=") for label in expected]
        assert read("out.csv").id.tolist() == [name.replace("@", "'@") for name in new.id]

    new.iloc[:, :-1].to_csv("bare.csv", index=False, header=False)
    assert "No header" in command("predict", folder, "bare.csv", "-o", "bare_out.csv").stderr
    assert read("bare_out.csv").prediction.equals(read("out.csv").prediction)


@pytest.mark.slow
def test_a_mistake_is_named_and_loses_nothing(trained, command):
    folder, _ = trained()
    Path("out.csv").write_text("earlier")
    Path("unclear.csv").write_text("age;dose;town\n30;1,234;Oslo\n")
    Path("padded.csv").write_text(",7,30,0.5,Oslo\n,8,40,0.5,Oslo\n")
    people(1, 30).drop(columns=["dose", "town"]).to_csv("short.csv", index=False)
    people(1, 30).astype({"age": str}).replace({"age": {str(people(1, 30).age[29]): "old"}}).to_csv(
        "word.csv", index=False
    )
    for words, message in {
        ("short.csv", "-o", "out.csv"): "needs: dose, town",
        ("word.csv", "-o", "out.csv"): "column 'age': 'old' is not a finite number",
        ("train.csv", "-o", "out.csv", "--id", "key"): "no column 'key'",
        ("train.csv", "-o", "train.csv"): "overwrite the data",
        ("train.csv", "-o", "."): "not a regular file",
        ("unclear.csv", "-o", "out.csv"): "--decimal=comma",
        ("padded.csv", "-o", "out.csv"): "padding or a feature",
        ("train.csv", "-o", "no/such.csv"): "Cannot write",
    }.items():
        done = command("predict", folder, *words, "--overwrite")
        assert (done.status, message in done.stderr) == (2, True), done.stderr
    assert Path("out.csv").read_text() == "earlier"
    assert not list(Path().glob(".*partial"))


def test_numbers_as_column_names_and_an_empty_row(command):
    spectra = pd.DataFrame(np.random.default_rng(0).random((60, 4)), columns=["400", "410", "420", "430"])
    spectra.assign(kind=np.where(spectra["400"] > 0.5, "hot", "cold")).to_csv("train.csv", index=False)
    (folder,) = command("dataset=file", "dataset.path=train.csv", *QUICK).folders
    spectra.loc[5] = np.nan
    spectra.iloc[:, ::-1].to_csv("new.csv", index=False)
    assert "the first at line 7" in command("predict", folder, "new.csv", "-o", "out.csv").stderr
    assert read("out.csv").prediction.tolist() == load_model(folder).predict(spectra.dropna()).tolist()


def test_a_saved_model_is_plain_data_and_damage_is_reported(trained):
    folder = trained("model.probability=true")[0] / "model"
    assert {path.name for path in folder.iterdir()} == {
        "model.json",
        "arrays.npz",
        "MLmodel",
        "python_env.yaml",
        "requirements.txt",
    }
    description, arrays = json.loads((folder / "model.json").read_text()), (folder / "arrays.npz").read_bytes()
    (folder / "arrays.npz").write_bytes(arrays[:-40])
    with pytest.raises(UserError, match="damaged or incomplete"):
        load_model(folder)
    (folder / "model.json").write_text(json.dumps(description | {"format": 4}))
    with pytest.raises(UserError, match="Upgrade"):
        load_model(folder)


@pytest.mark.slow
def test_a_loaded_model_gives_the_test_files_probabilities(trained, command):
    people(1, 40).to_csv("test.csv", index=False)
    folder, result = trained("model.probability=true", "dataset.test_path=test.csv")
    command("predict", folder, "test.csv", "-o", "out.csv")
    recorded, predicted = (
        read(path).filter(regex="^(pred|prob)") for path in (folder / "test_predictions.csv", "out.csv")
    )
    pd.testing.assert_frame_equal(recorded, predicted)
    assert predicted.shape == (40, 4)
    assert result["probability"]["log_loss"] < np.log(3)
    assert (folder / "plots/reliability.png").exists()


@pytest.mark.slow
def test_roles_from_the_command_line(command):
    frame = people(0, 120, ("yes", "no", "no")).assign(
        site=np.arange(120) % 6, w=1 + np.arange(120) % 3, t=range(120, 0, -1)
    )
    frame.loc[0, "label"] = None
    frame.to_csv("train.csv", index=False)
    start = ("dataset=file", "dataset.path=train.csv", "dataset.target=label", "dataset.weights=w", *QUICK)
    done = command(*start, "dataset.groups=site", "cv.scheme=leave_one_group_out", "dataset.positive=no")
    (result,), table = done.results, read(done.folders[0] / "predictions.csv")
    assert table.row.tolist() == list(range(1, 120))
    assert (table.fold.groupby(frame.site[table.row].to_numpy()).nunique() == 1).all()
    assert result["score"]["mean"] == pytest.approx(np.average(table.label == table.prediction, weights=frame.w[1:]))
    assert ((table.decision > 0) == (table.prediction == "no")).all()
    table = read(command(*start, "dataset.time=t").folders[-1] / "predictions.csv")
    assert (table.row.max(), table.fold.is_monotonic_decreasing) == (78, True)


@pytest.mark.slow
def test_sparse_models_take_shorter_and_longer_rows(command):
    rng = np.random.default_rng(0)
    X = rng.random((200, 40)) * (rng.random((200, 40)) < 0.1)
    y = np.where(X[:, :10].sum(axis=1) > 0.4, 1, -1)
    dump_svmlight_file(X, y, "train", zero_based=False)
    done = command("dataset=file", "dataset.path=train", "preprocess.scale=none", *QUICK)
    svc = SVC(C=4, gamma=0.5 / done.results[0]["final"]["params"]["sigma"] ** 2, tol=1e-7).fit(X, y)
    for new, as_seen in ((X[:, :30], X * (np.arange(40) < 30)), (np.hstack([X, X]), X)):
        dump_svmlight_file(new, y, "new", zero_based=False)
        remarks = command("predict", done.folders[0], "new", "-o", "out.csv").stderr
        assert pd.read_csv("out.csv").prediction.tolist() == svc.predict(as_seen).tolist()
        assert ("are ignored" in remarks) == (new.shape[1] > 40)
    assert (
        load_model(done.folders[0]).predict(load_svmlight_file("train")[0]).astype(int).tolist()
        == svc.predict(X).tolist()
    )


@pytest.mark.slow
def test_mlflow_loads_the_model_in_a_new_process_and_serves_it(trained):
    folder, result = trained("model.probability=true")
    new = people(1, 20)
    new.to_csv("new.csv", index=False)
    expected = load_model(folder).predict(new).tolist()
    environment = {**os.environ, "MLFLOW_TRACKING_URI": f"sqlite:///{Path('outputs/mlflow.db').resolve()}"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    script = (
        "import sys, mlflow, pandas; model = mlflow.pyfunc.load_model(sys.argv[1]);"
        "labels = model.predict(pandas.read_csv('new.csv')).prediction.tolist();"
        "print(model.metadata.signature.inputs.input_names(), labels)"
    )
    uri = f"runs:/{result['mlflow_run_id']}/model"
    printed = subprocess.check_output([sys.executable, "-c", script, uri], env=environment, text=True)
    assert printed.strip() == f"{['age', 'dose', 'town']} {expected}"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve = ["models", "serve", "-m", folder / "model", "--env-manager", "local", "-h", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen([sys.executable, "-m", "mlflow", *serve], env=environment) as server:
        try:
            address, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 180
            while not _answers(address) and server.poll() is None and time.monotonic() < deadline:
                time.sleep(0.5)
            bodies = {
                "application/json": f'{{"dataframe_records": {new.to_json(orient="records")}}}',
                "text/csv": new.to_csv(index=False),
            }
            for kind, body in bodies.items():
                request = urllib.request.Request(f"{address}/invocations", body.encode(), {"Content-Type": kind})
                answer = json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))
                assert [row["prediction"] for row in answer["predictions"]] == expected
        finally:
            _stop(server.pid)


@pytest.mark.slow
def test_titanic_in_two_commands(command, public_data):
    done = command("dataset=file", f"dataset.path={public_data}/titanic_kaggle/train.csv", "dataset.target=Survived")
    test = public_data / "titanic_kaggle/test.csv"
    assert command("predict", done.folders[0], test, "-o", "out.csv", "--id", "PassengerId").status == 0
    joined = pd.read_csv(test).merge(pd.read_csv("out.csv"), validate="1:1")
    survival = joined.groupby("Sex").prediction.mean()
    assert (len(joined), survival["female"] > 0.6, survival["male"] < 0.2) == (418, True, True)


@pytest.mark.slow
def test_a_model_from_a9a_predicts_a_file_with_one_feature_fewer(command, public_data):
    lines = (public_data / "a9a/a9a").read_text().splitlines(keepends=True)
    Path("a9a").write_text("".join(lines[:1500] + [line for line in lines if " 123:" in line]))
    done = command("dataset=file", "dataset.path=a9a", "preprocess.scale=none", *QUICK)
    assert done.results[0]["dataset"]["features"] == 123
    command("predict", done.folders[0], public_data / "a9a/a9a.t", "-o", "out.csv")
    assert set(read("out.csv").prediction) == {"-1", "+1"}
    assert np.mean(pd.read_csv("out.csv").prediction == load_svmlight_file(public_data / "a9a/a9a.t")[1]) > 0.82
