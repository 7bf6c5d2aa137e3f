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
import yaml
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_moons
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

ROOT = Path(__file__).parents[1]
ADDED = Path(__file__).with_name("extension")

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
assert run("-m learner=centroids,bayes dataset=file dataset.path=rows.csv cv.outer=3 cv.repeats=1".split()) == 0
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


# An option: a process gets pipeline/config.py with one line more, and nothing else.
AFTER = "class SearchConfig(Section):\n"
DECLARATION = '    patience: int = option(3, "[rounds](method.md) to wait, up to `cv.inner`", check=whole(1))\n'
WITH_THE_OPTION = f"""
import importlib.util, sys
spec = importlib.util.find_spec("pipeline.config")
module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
source = spec.loader.get_source(spec.name)
assert source.count({AFTER!r}) == 1
exec(compile(source.replace({AFTER!r}, {AFTER + DECLARATION!r}), spec.origin, "exec"), vars(module))
"""
COMMAND = "from pipeline.cli.main import main; main()"
IN_PYTHON = """
import inspect, json
from sklearn.datasets import load_iris
from pipeline import UserError, nested_cv

rows = load_iris(return_X_y=True)
quick = {"learner": "logistic", "outer": 2, "inner": 2, "repeats": 1, "progress": False}
try:
    nested_cv(*rows, patience=0, **quick)
except UserError as error:
    refusal = str(error)
nested_cv(*rows, patience=7, **quick).save()
print(json.dumps([inspect.signature(nested_cv).parameters["patience"].kind.name, nested_cv.__doc__, refusal]))
"""


@pytest.fixture
def python(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("PYTHONUTF8", "1")

    def run(code, *words, status=0):
        done = subprocess.run(
            [sys.executable, "-c", WITH_THE_OPTION + code, *words], capture_output=True, encoding="utf-8", cwd=tmp_path
        )
        assert done.returncode == status, done.stderr
        return done

    return run


def stored(folder):
    (path,) = folder.glob("outputs/sweeps/*/0*/config.yaml")
    return yaml.safe_load(path.read_text(encoding="utf-8"))["search"]["patience"]


def test_no_file_knows_of_the_new_option():
    files = [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("conf/**/*.yaml"), ROOT / "docs/configuration.md"]
    assert len(files) > 100
    assert [path for path in files if "patience" in path.read_text(encoding="utf-8")] == []


def test_a_new_option_is_composed(python):
    assert yaml.safe_load(python(COMMAND, "--cfg", "job").stdout)["search"]["patience"] == 3
    assert yaml.safe_load(python(COMMAND, "search.patience=7", "--cfg", "job").stdout)["search"]["patience"] == 7


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("search.patience=0", "search.patience must be a whole number of at least 1, not 0."),
        ("search.patience=long", "search.patience: "),
        ("search.patiense=2", "Did you mean search.patience?"),
    ],
)
def test_a_slip_in_a_new_option_is_refused(word, message, python):
    assert message in python(COMMAND, word, status=2).stderr


def test_a_new_option_is_in_the_help_and_the_manual(python):
    assert "search.patience=3 rounds to wait, up to cv.inner" in " ".join(python(COMMAND, "--help").stdout.split())
    page = python("from pipeline.cli.reference import PAGE, with_table; print(with_table(PAGE.read_text()))").stdout
    assert "| `search.patience` | `3` | [rounds](method.md) to wait, up to `cv.inner` |" in page.splitlines()


@pytest.mark.slow
def test_a_commands_run_stores_a_new_option(python, tmp_path):
    python(COMMAND, "dataset=iris", "learner=logistic", "cv.outer=2", "cv.inner=2", "search.patience=7")
    assert stored(tmp_path) == 7


@pytest.mark.slow
def test_a_new_option_is_a_documented_keyword_and_a_saved_study_stores_it(python, tmp_path):
    kind, docstring, refusal = json.loads(python(IN_PYTHON).stdout.splitlines()[-1])
    assert kind == "KEYWORD_ONLY"
    assert "patience Rounds to wait, up to `inner`." in " ".join(docstring.split())
    assert refusal == "patience= must be a whole number of at least 1, not 0."
    assert stored(tmp_path) == 7


# A strategy: one module and one config file.
WITH_BEST_THREE = """
from pathlib import Path
import pandas as pd
import pipeline.strategies
pipeline.strategies.__path__.append("strategies")
from pipeline import nested_cv
from pipeline.cli.main import run

words = "--config-dir . learner=best_three dataset=file dataset.path=rows.csv search.C=[0.25,2] kernel.sigma=[0.5,1,4]"
folds = "cv.outer=3", "cv.inner=5", "cv.repeats=1", "search.race=false"
assert run([*words.split(), *"search.metric=roc_auc model.sensitivity=0.9 solver.tol=1e-6".split(), *folds]) == 0
assert run(["predict", str(next(Path().glob("outputs/sweeps/*"))), "rows.csv", "-o", "command.csv"]) == 0

rows = pd.read_csv("rows.csv")
options = dict(C=[0.25, 2], sigma=[0.5, 1, 4], metric="roc_auc", sensitivity=0.9, tol=1e-6)
options |= dict(outer=3, inner=5, repeats=1, race=False)
model = nested_cv(rows.drop(columns="y"), rows.y, learner="best_three", **options).model
pd.DataFrame({"risk": model.predict_proba(rows)[:, 1], "label": model.predict(rows)}).to_csv("python.csv")
"""


class Averaged(ClassifierMixin, BaseEstimator):
    def __init__(self, points=()):
        self.points = points

    def fit(self, X, y):
        self.classes_, self.members_ = np.unique(y), [svc().set_params(**one).fit(X, y) for one in self.points]
        return self

    def decision_function(self, X):
        return np.mean([one.decision_function(X) for one in self.members_], axis=0)

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


def svc(**params):
    return make_pipeline(StandardScaler(), SVC(tol=1e-6, **params))


@pytest.mark.slow
def test_a_new_strategy_is_calibrated_saved_and_reported(tmp_path):
    X, Y = make_moons(400, noise=0.35, random_state=0)
    for name, text in {
        "strategies/best_three.py": (ADDED / "best_three.py").read_text(),
        "learner/best_three.yaml": "name: best_three",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    pd.DataFrame(X).add_prefix("x").assign(y=Y).to_csv(tmp_path / "rows.csv", index=False)
    subprocess.run([sys.executable, "-c", WITH_BEST_THREE], cwd=tmp_path, check=True)

    inner = StratifiedKFold(5, shuffle=True, random_state=0)
    grid = {"svc__C": [0.25, 2], "svc__gamma": [2, 1 / 2, 1 / 32]}
    found = GridSearchCV(svc(), grid, cv=inner, scoring="roc_auc").fit(X, Y).cv_results_
    best = [found["params"][at] for at in np.argsort(found["mean_test_score"])[-3:]]
    risk = CalibratedClassifierCV(Averaged(best), cv=inner, ensemble=False).fit(X, Y).predict_proba(X)[:, 1]
    (folder,) = tmp_path.glob("outputs/sweeps/*/0-*")
    result = json.loads((folder / "result.json").read_text())
    by_command, in_python = pd.read_csv(tmp_path / "command.csv"), pd.read_csv(tmp_path / "python.csv")
    for risks, labels in ((by_command.probability_1, by_command.prediction), (in_python.risk, in_python.label)):
        np.testing.assert_allclose(risks, risk, atol=1e-4)
        np.testing.assert_array_equal(labels, risks >= result["final"]["threshold"])
    held_out = pd.read_csv(folder / "predictions.csv")
    assert held_out.prediction[held_out.label == 1].mean() == pytest.approx(0.9, abs=0.04)
    assert not [warning for warning in result["warnings"] if "could not be drawn" in warning]
    assert {"search", "boundary", "reliability"} <= {path.stem for path in folder.glob("plots/*.png")}
    assert "The average of three SVMs was evaluated" in (folder.parent / "report.md").read_text()


# A task: one module.
WITH_COUNTS = """
import pandas as pd, pytest
from pathlib import Path
from pipeline import load_model, load_study, nested_cv
from pipeline.cli.main import run

rows = pd.read_csv("rows.csv")
X, y = rows.drop(columns="visits"), rows.visits
study = nested_cv(X, y, task="counts", learner="ridge", outer=3, repeats=1)
load_study(study.save("python")).report("python.html")
print(study.model)
with pytest.raises(UserError, match="cannot be negative"):
    nested_cv(X, y - 1, task="counts")
with pytest.raises(UserError, match="probability.* is for classes"):
    nested_cv(X, y, task="counts", probability=True)

job = "dataset=file dataset.path=rows.csv dataset.test_path=new.csv dataset.task=counts cv.outer=3 cv.repeats=1"
assert run(f"-m learner=svm,boosting {job}".split()) == 0
(folder,) = Path().glob("outputs/sweeps/*/0-*")
assert run(["predict", str(folder), "new.csv", "-o", "out.csv"]) == 0
assert load_model(folder).task == "counts"
"""


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    """The counts have so few values that they would otherwise be read as classes."""
    folder, rng = tmp_path_factory.mktemp("counts"), np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(160, 2)), columns=["a", "b"])
    rows["visits"] = rng.poisson(np.exp(0.5 + 0.6 * rows.a)).clip(max=5)
    rows[:120].to_csv(folder / "rows.csv", index=False)
    rows[120:].to_csv(folder / "new.csv", index=False)
    done = subprocess.run(
        [sys.executable, "-c", (ADDED / "counts.py").read_text() + WITH_COUNTS],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return folder, done.stdout


def deviance(lines):
    return mean_poisson_deviance(lines.label, lines.prediction.clip(lower=0.01))


@pytest.mark.slow
def test_every_run_is_scored_by_a_new_tasks_metric(counted):
    runs = [path.parent for path in counted[0].glob("*/sweeps/*/*/result.json")]
    assert len(runs) == 3
    for run in runs:
        record, held_out = json.loads((run / "result.json").read_text()), pd.read_csv(run / "predictions.csv")
        assert (record["task"], record["metric"], list(record["scores"])) == ("counts", "deviance", ["deviance", "mae"])
        assert record["score"]["mean"] == pytest.approx(np.mean([deviance(one) for _, one in held_out.groupby("fold")]))
        assert record["score"]["low"] < record["score"]["mean"] < record["score"]["high"]
        assert json.loads((run / "model/model.json").read_text())["task"] == "counts"


@pytest.mark.slow
def test_a_new_tasks_saved_model_predicts_what_was_scored(counted):
    (run,) = counted[0].glob("outputs/sweeps/*/0-*")
    predicted, tested = pd.read_csv(counted[0] / "out.csv"), pd.read_csv(run / "test_predictions.csv")
    assert list(predicted) == ["prediction", "low", "high", "unusual"]
    np.testing.assert_allclose(predicted.prediction, tested.prediction)
    assert json.loads((run / "result.json").read_text())["test"]["score"] == pytest.approx(deviance(tested))


@pytest.mark.slow
def test_a_new_task_is_reported_in_its_own_words_and_with_its_own_plots(counted):
    folder, printed = counted
    (sweep,) = folder.glob("outputs/sweeps/*")
    report = (sweep / "report.md").read_text()
    assert "2 features, counts)" in printed and "To count new rows" in printed
    assert "Always predicting the mean count scores" in report and "| Poisson deviance |" in report
    assert "predicted against observed" in report and "Poisson deviance" in (folder / "python.html").read_text()
    plots = {path.stem for path in sweep.glob("0-*/plots/*.png")}
    assert plots == {"search", "predicted", "residuals", "test_predicted", "test_residuals"}


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("pipeline", "solvers", cache_dir=None)
    imports = nx.DiGraph(
        (module, other) for module in graph.modules for other in graph.find_modules_directly_imported_by(module)
    )
    assert len(imports) > 100
    assert [circle for circle in nx.strongly_connected_components(imports) if len(circle) > 1] == []
