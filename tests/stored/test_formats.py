"""What earlier releases stored still opens, and predicts the same. If this fails, mend the code, never the fixtures."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import sklearn

from pipeline import UserError, load_model
from pipeline.cli.main import run
from pipeline.kernels.serialisation import from_data
from pipeline.results.saved_model import write_model
from pipeline.tracking.store import open_store
from tests.stored.make import decisions

LAPLACIAN = "sklearn.metrics.pairwise.laplacian_kernel"
FORMATS = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))
MODELS = [
    pytest.param(folder, name, expected, id=f"{folder.name}-{name}")
    for folder in FORMATS
    for name, expected in json.loads((folder / "expected.json").read_text()).items()
]


def opened(folder):
    try:
        return load_model(folder)
    except UserError as error:
        # Only a model that skops holds can say the first, and one of molecules under another RDKit the second.
        if not any(words in str(error) for words in ("no longer opens as it was", "gives other fingerprints")):
            raise
        pytest.skip(str(error))


def test_the_first_format_is_there():
    assert {"1-vector", "1-composite", "1-string", "1-graph", "1-set"} <= {model.id for model in MODELS}


@pytest.mark.parametrize(("folder", "name", "expected"), MODELS)
def test_a_saved_model_predicts_the_same(folder, name, expected):
    model = opened(folder / "models" / name)
    np.testing.assert_allclose(decisions(model, folder / expected["data"]), expected["decisions"], atol=1e-8)


@pytest.mark.parametrize(
    "original",
    # A forest that skops holds is written back as arrays.
    sorted(path for path in FORMATS[-1].glob("models/*") if not (path / "estimator.skops").exists()),
    ids=lambda path: path.name,
)
def test_the_newest_format_is_what_is_written(original, tmp_path):
    write_model(opened(original), tmp_path)
    ours, theirs = (json.loads((folder / "model.json").read_text()) for folder in (tmp_path, original))
    theirs.get("transformer", {})["scikit-learn"] = sklearn.__version__
    assert ours == theirs
    with np.load(tmp_path / "arrays.npz") as written, np.load(original / "arrays.npz") as stored:
        np.testing.assert_equal(dict(written), dict(stored))


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({"name": "rational_quadratic", "params": {"c": 3.0}}, 3 / (3 + 18)),
        ({"name": "hellinger", "params": {}}, 2 * (0.2 * 0.8) ** 0.5),
        ({"name": "polynomial", "params": {"degree": 2, "offset": 1.0, "gamma": 0.5}}, (4 + 1) ** 2),
        ({"name": "custom", "params": {"gamma": 0.5}, "function": LAPLACIAN}, np.exp(-3)),
    ],
)
def test_a_kernel_without_a_fixture_is_still_read(stored, expected):
    assert from_data(stored, [LAPLACIAN])([[1.0, 4.0]], [[4.0, 1.0]])[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_sweep_and_its_store_work_with_every_command(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "moved"))
    with closing(sqlite3.connect("outputs/mlflow.db")) as connection:
        connection.executescript(Path("mlflow.sql").read_text())
    (sweep,) = Path("outputs/sweeps").iterdir()
    (run_folder,) = sweep.glob("0-*")
    summary, record = pd.read_csv(sweep / "summary.csv"), json.loads((run_folder / "result.json").read_text())
    assert run(["report", str(sweep)]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(sweep / "summary.csv")[summary.columns], summary)
    assert run(["predict", record["mlflow_run_id"], "data/table.csv", "-o", "out.csv"]) == 0
    served = mlflow.pyfunc.load_model(str(run_folder / "model")).predict(pd.read_csv("data/table.csv"))
    assert served.prediction.tolist() == pd.read_csv("out.csv").prediction.tolist()
    assert run(["resume", str(sweep)]) == 0
    client = open_store(Path("outputs").resolve(), None).client()
    tracked = client.get_run(record["mlflow_run_id"])
    assert (tracked.data.metrics["score"], len(client.search_runs([tracked.info.experiment_id]))) == (
        record["score"]["mean"],
        2,
    )
    assert run(["reproduce", str(sweep)]) == 0
