"""What the architecture page says can be added is added here, in the way that it says."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ROOT = Path(__file__).parents[1]

ADDITIONS = """
from dataclasses import dataclass
import numpy as np
from scipy.spatial.distance import cdist
from pipeline.data import readers
from pipeline.data.table import Table
from pipeline.kernels import Kernel
from pipeline.learners.svm import SOLVERS
from pipeline.tasks.class_metrics import METRICS, confusion
from pipeline.tasks.task import Metric
from solvers import SMO

@dataclass(frozen=True, repr=False)
class Laplacian(Kernel):
    reach: float = 1.0
    name, default_grid = "laplacian", {}
    def __post_init__(self):
        self._check("reach")
    def fill(self, pairs, rows, out):
        out[:] = np.exp(-cdist(pairs.left[rows], pairs.right, "cityblock") / self._single("reach"))
    def diagonal(self, pairs):
        return np.ones(len(pairs.left))

class Mine(SMO):
    name = "mine"

class Counting:
    recognises = lambda source: source.first_bytes.startswith(b"count")
    read = lambda source: [Table("made", ["x", "y"], [np.arange(40) / 7, np.arange(40) // 20], np.arange(40))]

SOLVERS["mine"] = Mine
readers.READERS = (Counting, *readers.READERS)
METRICS["worst_recall"] = Metric("worst_recall", "recall", lambda o: min(confusion(o).diagonal() / confusion(o).sum(1)))

from pipeline.cli.main import run
study = "--config-dir . kernel=laplacian solver=mine dataset=file dataset.path=data search.metric=worst_recall"
from pathlib import Path
assert run(study.split()) == run(["predict", str(next(Path().glob("outputs/sweeps/*"))), "data", "-o", "out.csv"]) == 0
"""


@pytest.mark.slow
def test_each_needs_one_entry_and_at_most_one_config_file(tmp_path):
    files = {
        "kernel/laplacian.yaml": "name: laplacian\nparams: {reach: [2, 3]}",
        "solver/mine.yaml": "name: mine",
        "data": "count",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    subprocess.run([sys.executable, "-c", ADDITIONS], cwd=tmp_path, check=True)
    result = json.loads(next(tmp_path.glob("outputs/sweeps/*/*/result.json")).read_text())
    assert (result["kernel"], result["solver"], result["metric"]) == ("laplacian", "mine", "worst_recall")
    assert (result["final"]["params"]["reach"] in (2, 3), result["score"]["mean"] > 0.8) == (True, True)


# One wraps a scikit-learn estimator. The other has its own fit, facts and stored form.
LEARNERS = {
    "bayes": """
from sklearn.naive_bayes import GaussianNB
from pipeline.learners.estimator import EstimatorLearner

class Bayes(EstimatorLearner):
    name, title = "bayes", "naive Bayes"
    default_grid = {"var_smoothing": [1e-9, 10.0]}
    def estimator(self):
        return GaussianNB()
""",
    "centroids": """
from dataclasses import dataclass
import numpy as np
from scipy.spatial.distance import cdist
from pipeline.learners.learner import Candidate, Diagnostics, Fitted, Learner
from pipeline.learners.logistic import LinearScores

@dataclass(frozen=True, eq=False)
class Means(LinearScores):
    name = "means"
    def outputs(self, features):
        return -cdist(self.coef, features)

class Centroids(Learner):
    name, title = "centroids", "nearest centroids"
    batches = [[Candidate(0, {})]]
    def fit(self, train, candidate, workspace):
        X, y = train.sample.X, train.sample.y
        means = np.array([X[y == code].mean(axis=0) for code in range(y.max() + 1)])
        facts = {"separation": float(cdist(means, means).max())}
        return Fitted(Means(means, np.zeros(len(means))), {}, Diagnostics(facts=facts))
""",
}


@pytest.mark.slow
def test_a_learner_is_one_module_and_one_config_file(tmp_path):
    for folder in ("pipeline", "conf"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for name, code in LEARNERS.items():
        (tmp_path / f"pipeline/learners/{name}.py").write_text(code)
        (tmp_path / f"conf/learner/{name}.yaml").write_text(f"name: {name}")
    X, y = make_moons(90, noise=0.3, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    commands = """
from pathlib import Path
from pipeline.cli.main import run
from pipeline.tracking.store import open_store
assert run("-m learner=centroids,bayes dataset=file dataset.path=rows.csv cv.outer=3".split()) == 0
(first,) = Path().glob("outputs/sweeps/*/0-*")
assert run(["predict", str(first), "rows.csv", "-o", "out.csv"]) == 0
client = open_store(Path("outputs").resolve(), None).client()
assert len(client.search_runs(["1"], "metrics.separation > 1")) == 1
"""
    subprocess.run(
        [sys.executable, "-c", commands], cwd=tmp_path, check=True, env=os.environ | {"PYTHONPATH": str(ROOT)}
    )
    (sweep,) = tmp_path.glob("outputs/sweeps/*")
    model = make_pipeline(StandardScaler(), NearestCentroid())
    held_out = cross_val_predict(model, X, y, cv=StratifiedKFold(3, shuffle=True, random_state=0))
    np.testing.assert_array_equal(pd.read_csv(next(sweep.glob("0-*/predictions.csv"))).prediction, held_out)
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "out.csv").prediction, model.fit(X, y).predict(X))
    assert len(list(sweep.glob("*/plots/*.png"))) == 6
    assert "Nearest centroids and naive Bayes were evaluated" in (sweep / "report.md").read_text()


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("pipeline", "solvers", cache_dir=None)
    imports = nx.DiGraph(
        (module, other) for module in graph.modules for other in graph.find_modules_directly_imported_by(module)
    )
    assert len(imports) > 100
    assert [circle for circle in nx.strongly_connected_components(imports) if len(circle) > 1] == []
