"""Other learners through the same folder, report, store and commands as the SVM."""

import json
import re
import shutil
import sys
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pipeline import UserError, load_model
from pipeline.cli.arguments import parse_arguments
from pipeline.cli.composition import compose_sweep
from pipeline.selection import nested
from pipeline.sweeps.start import plan_jobs

TREE = "sklearn.tree._tree.Tree"
TABLE = ("dataset=file", "dataset.path=table.csv", "cv.outer=3", "cv.inner=2", "--config-dir", "mine")
SVM = ("search.C=[1,8]", "kernel.scale=1")
OWN_FOREST = (
    "learner=custom",
    "learner.function=sklearn.ensemble.RandomForestClassifier",
    "learner.params={n_estimators:7}",
)
OWN = """
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

class Plain(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = GaussianNB().fit(X, y)
        return self
    def predict(self, X):
        return self.model_.predict(X)

def neighbours():
    return KNeighborsClassifier(algorithm="brute")

def with_a_lambda():
    return make_pipeline(FunctionTransformer(lambda X: X**3), LogisticRegression())
"""


@pytest.fixture
def table(command, monkeypatch):
    """Labels whose order as numbers is not their order as text."""
    X, y = make_classification(
        90, 4, n_informative=3, n_redundant=0, n_classes=3, n_clusters_per_class=1, random_state=0
    )
    frame = pd.DataFrame(X.round(3)).add_prefix("x").assign(y=np.array([2, 10, 7.5])[y])
    frame.to_csv("table.csv", index=False, float_format="%g")
    Path("mine/learner").mkdir(parents=True)
    Path("mine/learner/few_trees.yaml").write_text("name: forest\nparams: {n_estimators: 7, max_features: sqrt}")
    Path("mine/learner/few_rounds.yaml").write_text("name: boosting\nparams: {max_iter: [3, 9], max_leaf_nodes: 4}")
    Path("own_learners.py").write_text(OWN)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield pd.read_csv("table.csv", dtype={"y": str})
    sys.modules.pop("own_learners", None)


def tables_of(report):
    for block in re.findall(r"(?:^\|.*\n)+", report, re.MULTILINE):
        header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines())
        yield pd.DataFrame(rows, columns=header)


@pytest.mark.plots
@pytest.mark.slow
def test_five_learners_share_one_sweep_and_every_view(command, table):
    learners = "learner=svm,logistic,few_trees,few_rounds,custom"
    own = ("learner.function=own_learners.neighbours", "learner.params={n_neighbors:[9,3]}")
    done = command("-m", learners, *own, *TABLE, *SVM, "model.probability=true", "report.permutations=2")
    assert done.status == 0, done.stderr
    results, (sweep,) = done.results, done.sweeps
    assert [result["learner"] for result in results] == ["svm", "logistic", "forest", "boosting", "custom"]
    assert (results[2]["grid"]["n_estimators"], results[4]["grid"]) == ([7], {"n_neighbors": [9, 3]})
    assert len({json.dumps([result["design"], result["task"]]) for result in results}) == 1
    assert not [warning for result in results for warning in result["warnings"] if "could not" in warning]
    assert all(len(list(folder.glob("plots/*.png"))) == 4 for folder in done.folders)
    assert all(result["permutation"]["p_value"] == pytest.approx(1 / 3) for result in results)

    # The honest score, by hand.
    inner, outer = (
        np.array([[fold[key] for fold in one["folds"]] for one in results]) for key in ("inner_score", "score")
    )
    summary = pd.read_csv(sweep / "summary.csv")
    assert summary.honest_score.tolist() == pytest.approx([outer[inner.round(12).argmax(axis=0), range(3)].mean()] * 5)
    assert summary.verdict.notna().all()

    report = (sweep / "report.md").read_text()
    for found in tables_of(report):
        facts = found.filter(regex="Support|KKT|gap|Solver")
        assert (facts != "").all(axis=None)
    methods = report[report.index("## Methods") :]
    for named in ("support vector machines", "LogisticRegression", "RandomForestClassifier", "n\\_neighbors ∈ {9, 3}"):
        assert named in methods
    assert ("SVs" in done.stdout, "Support vectors" in (sweep / "results.tex").read_text()) == (False, False)

    tracked = {run.data.params["learner"]: run for run in done.runs if "learner" in run.data.params}
    for result in results:
        run = tracked[result["learner"]]
        assert run.data.metrics["score"] == result["score"]["mean"]
        assert {"n_support" in run.data.metrics, "kernel" in run.data.params} == {result["learner"] == "svm"}
    view = done.client.get_experiment(run.info.experiment_id).tags["mlflow.sharedViewState.scores"]
    assert ("n_support" in view, "varied" in view) == (False, True)
    assert tracked["logistic"].data.tags["varied"] == "learner=logistic"

    assert "--trust own_learners.neighbours" in command("reproduce", sweep).stderr
    assert command("reproduce", sweep, "--trust", "own_learners.neighbours", "n_jobs=1").status == 0


@pytest.mark.slow
def test_without_an_svm_nothing_speaks_of_one(command, table):
    done = command("-m", "learner=logistic,few_trees", *TABLE)
    files = [done.sweeps[0] / name for name in ("report.md", "summary.csv", "results.tex")]
    files += [folder / "search.csv" for folder in done.folders]
    for text in [done.stdout, *(path.read_text() for path in files)]:
        text = re.sub(r"kernelsweep|test_without_an_svm", "", text)
        assert not re.search(r"SV|[Ss]upport|kkt|KKT|[Kk]ernel|[Ss]olver|duality", text)
    expected = cross_val_predict(
        make_pipeline(StandardScaler(), RandomForestClassifier(7, min_samples_leaf=1, random_state=0)),
        table.drop(columns="y"),
        table.y,
        cv=StratifiedKFold(3, shuffle=True, random_state=0),
    )
    alone = command("learner=few_trees", "learner.params.min_samples_leaf=1", *TABLE).folders[-1]
    assert pd.read_csv(alone / "predictions.csv", dtype=str).prediction.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("learner=svm,forest kernel=rbf,linear", ["svm rbf smo", "svm linear smo", "forest"]),
        ("kernel=rbf,linear kernel.scale=1,2", ["rbf smo kernel.scale=1", "rbf smo kernel.scale=2", "linear smo"]),
        ("learner=logistic,svm search.C=1,2", ["logistic", "svm rbf smo search.C=1", "svm rbf smo search.C=2"]),
        (
            "learner=svm,logistic learner.params.C=1,2",
            ["svm rbf smo", *(f"logistic learner.params.C={C}" for C in "12")],
        ),
        (
            "learner=forest,custom learner.function=sklearn.svm.SVC learner.params.C=1,2",
            ["forest", "custom learner.params.C=1", "custom learner.params.C=2"],
        ),
        ("learner=logistic seed=0,0,1", ["logistic seed=0", "logistic seed=0", "logistic seed=1"]),
    ],
)
def test_jobs_that_differ_only_in_keys_that_they_do_not_use_run_once(words, names):
    jobs, _ = plan_jobs(*compose_sweep(parse_arguments(["-m", *words.split()])))
    assert [(job.number, job.name.removeprefix("breast_cancer ")) for job in jobs] == list(enumerate(names))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            "learner=forest kernel=rbf",
            "by learner=forest. It belongs to learner=svm or learner=ensemble or learner=local_svm",
        ),
        ("-m learner=forest,boosting solver=osqp", "solver is not used by learner=forest,boosting"),
        ("learner=logistic search.C=1", "Another learner's grid is learner.params"),
        ("learner=logistic prior.quantile=0.3", "prior.quantile is not used by learner=logistic"),
        ("learner.params={C:1}", "learner.params is not used by learner=svm"),
        ("learner=forest learner.function=a.b", "It belongs to learner=custom."),
        ("learner=random_forest", "Did you mean forest?"),
        ("learner=custom", "learner.function=my_models.neighbours"),
        ("learner=custom learner.function=absent.make", "Put absent.py in the working directory"),
        ("learner=custom learner.function=sklearn.linear_model.Ridge", "Ridge is for regression"),
        ("learner=custom learner.function=sklearn.pipeline.Pipeline", "Pipeline() failed with TypeError"),
        ("-m learner=svm,forest learner.params={C:1}", "'C', which is not a parameter of random forest"),
        (
            "-m learner=svm,custom learner.function=own_learners.neighbours model.class_weight=balanced",
            "model.class_weight needs an estimator whose fit takes sample_weight",
        ),
        ("-m learner=svm,forest dataset=strings dataset.path=texts.csv", "learner=forest cannot take strings"),
    ],
)
def test_what_cannot_combine_is_refused_before_any_work(words, message, command, table):
    shutil.copy(Path(__file__).parents[2] / "stored/1/data/strings.csv", "texts.csv")
    done = command(*words.split())
    assert (done.status, done.sweeps) == (2, [])
    assert message in " ".join(done.stderr.split())


@pytest.mark.slow
def test_a_linear_model_is_plain_arrays(command, table):
    (run,) = command("learner=logistic", *TABLE).folders
    assert not list(run.glob("model/*.skops"))
    with np.load(run / "model/arrays.npz") as arrays:
        scores = (table.drop(columns="y").to_numpy() - arrays["shift"]) / arrays["spread"] @ arrays["coef"].T
        expected = np.array(["2", "7.5", "10"])[(scores + arrays["intercept"]).argmax(axis=1)]
    assert command("predict", run, "table.csv", "-o", "out.csv").status == 0
    assert pd.read_csv("out.csv", dtype=str).prediction.tolist() == expected.tolist()
    assert (expected == table.y).mean() > 0.7


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["few_trees", "few_rounds"])
def test_our_own_trees_open_without_trust(learner, command, table, as_printed):
    done = command(f"learner={learner}", *TABLE, "model.probability=true")
    (run,) = done.folders
    assert ("--trust" in done.stdout, list(run.glob("model/*.skops"))) == (False, [])
    assert as_printed(done.stdout, "predict", NEW="table.csv").status == 0
    predicted = pd.read_csv("predictions.csv", dtype=str).prediction.tolist()
    assert load_model(run).predict(table).tolist() == predicted
    assert mlflow.pyfunc.load_model(str(run / "model")).predict(table).prediction.tolist() == predicted
    assert np.mean(table.y == predicted) > 0.7


@pytest.mark.slow
def test_a_users_trees_open_only_with_trust_and_the_printed_command_gives_it(command, table, as_printed, monkeypatch):
    done = command(*OWN_FOREST, *TABLE)
    (run,), path = done.folders, sys.path.copy()
    refused = command("predict", run, "table.csv", "-o", "predictions.csv", "--trust", "sklearn.svm.SVC")
    assert (refused.status, "skops cannot vouch" in refused.stderr, Path("predictions.csv").exists()) == (
        2,
        True,
        False,
    )
    assert as_printed(done.stdout, "predict", NEW="table.csv").status == 0
    assert sys.path == path
    trusted = re.findall(r"--trust (\S+)", refused.stderr)
    predicted = pd.read_csv("predictions.csv", dtype=str).prediction.tolist()
    assert load_model(run, trusted).predict(table).tolist() == predicted
    with pytest.raises(UserError, match="KERNELSWEEP_TRUST"):
        mlflow.pyfunc.load_model(str(run / "model"))
    monkeypatch.setenv("KERNELSWEEP_TRUST", ",".join(trusted))
    assert mlflow.pyfunc.load_model(str(run / "model")).predict(table).prediction.tolist() == predicted
    assert np.mean(table.y == predicted) > 0.7


def test_what_skops_vouches_for_needs_no_trust_and_not_the_function_that_made_it(command, table):
    (run,) = command("learner=custom", "learner.function=own_learners.neighbours", *TABLE).folders
    Path("own_learners.py").unlink()
    X = table.drop(columns="y")
    alone = make_pipeline(StandardScaler(), KNeighborsClassifier()).fit(X, table.y)
    assert load_model(run).predict(X).tolist() == alone.predict(X).tolist()


@pytest.mark.plots
@pytest.mark.slow
def test_an_own_class_that_gives_labels_alone_is_reported_and_imported_only_with_trust(command, table):
    done = command("-m", "learner=custom,logistic", "learner.function=own_learners.Plain", *TABLE)
    assert (done.status, done.results[0]["warnings"], len(list(done.folders[0].glob("plots/*.png")))) == (0, [], 3)
    del sys.modules["own_learners"]
    assert "own_learners.Plain" in command("predict", done.folders[0], "table.csv", "-o", "out.csv").stderr
    assert "own_learners" not in sys.modules
    assert (
        command("predict", done.folders[0], "table.csv", "-o", "out.csv", "--trust", "own_learners.Plain").status == 0
    )


def test_a_model_that_cannot_be_saved_costs_no_score(command, table):
    done = command("learner=custom", "learner.function=own_learners.with_a_lambda", *TABLE)
    assert (done.status, "The model was not saved" in done.stderr, "predict" in done.stdout.splitlines()[-1]) == (
        0,
        True,
        False,
    )
    assert done.results[0]["score"]["mean"] > 0.5
    assert "holds no saved model" in command("predict", done.folders[0], "table.csv", "-o", "out.csv").stderr


def test_a_model_that_no_longer_opens_as_it_was_is_refused(command, table, monkeypatch):
    (run,) = command(*OWN_FOREST, *TABLE).folders
    saved_with, before = sklearn.__version__, load_model(run, TREE).predict(table)
    monkeypatch.setattr(sklearn, "__version__", "9.9")
    np.testing.assert_array_equal(load_model(run, TREE).predict(table), before)
    refusal = f"saved with scikit-learn {saved_with}.*Install scikit-learn=={saved_with}"
    for changed in (lambda self, X: np.full((len(X), 3), 1 / 3), lambda self, X: self.renamed_):
        monkeypatch.setattr(RandomForestClassifier, "predict_proba", changed)
        with pytest.raises(UserError, match=refusal):
            load_model(run, TREE)
    monkeypatch.undo()
    (run / "model/estimator.skops").write_bytes(b"PK")
    with pytest.raises(UserError, match="damaged"):
        load_model(run, TREE)


@pytest.mark.slow
def test_an_interrupted_sweep_resumes_to_the_same_results(command, table, outcomes, monkeypatch):
    words = ("-m", "learner=few_rounds,custom", "learner.function=own_learners.Plain", *TABLE, "n_jobs=1")
    (whole,) = command(*words).sweeps
    tested_fold, tested = nested.tested_fold, []

    def failing(design, workspace, number, table):
        tested.append(number)
        if number == 2 and len(tested) <= 6:
            raise UserError("The lights went out.")
        return tested_fold(design, workspace, number, table)

    monkeypatch.setattr(nested, "tested_fold", failing)
    broken = command(*words)
    assert broken.status == 1
    assert "--trust own_learners.Plain" in command("resume", broken.sweeps[1]).stderr
    assert command("resume", broken.sweeps[1], "--trust", "own_learners.Plain").status == 0
    assert (tested[6:], outcomes(broken.sweeps[1])) == ([2, 2], outcomes(whole))


@pytest.mark.slow
def test_a_launcher_gives_what_one_process_does(command, table, outcomes):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    words = ("-m", "learner=few_rounds,custom", "learner.function=own_learners.Plain", *TABLE, "n_jobs=2")
    command(*words)
    done = command(*words, "hydra/launcher=joblib")
    assert (done.status, outcomes(done.sweeps[1])) == (0, outcomes(done.sweeps[0]))
