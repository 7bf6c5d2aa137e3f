from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

from pipeline import UserError, load_study
from pipeline.selection import nested

FILE = ("dataset=file", "dataset.path=genes.csv", "cv.outer=3", "cv.inner=2")
QUICK = (*FILE, "search.C=[1,8]", "kernel.scale=[0.5,1]")
F_SCORE = "sklearn.feature_selection._univariate_selection.f_classif"


@pytest.fixture
def genes(command):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    table = pd.DataFrame(rng.normal(size=(60, 30)).round(3), columns=[f"g{number}" for number in range(30)])
    table["g7"] += 3 * y
    table.assign(outcome=np.where(y, "ill", "well")).to_csv("genes.csv", index=False)
    return table


@pytest.mark.plots
@pytest.mark.slow
def test_a_study_with_selection_is_reported_tracked_used_and_reproduced(command, genes):
    steps = ("preprocess.select=[3,6]", "preprocess.relevance=[false,true]", "search.criterion=smooth")
    done = command(*QUICK, *steps, "report.importance=true", "report.permutations=2", "model.probability=true")
    (run,), (sweep,) = done.folders, done.sweeps
    table = pd.read_csv(run / "importance.csv")
    assert list(table)[:5] == ["feature", "importance", "low", "high", "selected_share"]
    assert (len(table), table.feature[0], table.selected_share[0]) == (30, "g7", 1)
    assert "clearly matters: g7" in done.stdout
    assert {"preprocess.select", "preprocess.relevance", "smooth_loss"} <= set(pd.read_csv(run / "search.csv"))

    report = (sweep / "report.md").read_text()
    for words in (
        "Correlated columns can stand in",
        "stability index",
        "F-scores were kept (3 or 6)",
        "Brier score of their",
    ):
        assert words in report.replace("\\", "")
    tracked = done.client.get_run(done.results[0]["mlflow_run_id"])
    assert tracked.data.metrics["importance/g7"] == pytest.approx(table.importance[0])
    assert {"importance.csv", "importance.png"} <= {one.path for one in done.client.list_artifacts(tracked.info.run_id)}

    model = load_study(run).model
    few = genes[model.layout.required]
    few.to_csv("new.csv", index=False)
    assert (len(few.columns) in (3, 6), command("predict", run, "new.csv", "-o", "out.csv").status) == (True, 0)
    served = mlflow.pyfunc.load_model(str(run / "model")).predict(few)
    assert pd.read_csv("out.csv").prediction.tolist() == served.prediction.tolist() == model.predict(genes).tolist()
    assert command("reproduce", sweep).status == 0


@pytest.mark.slow
def test_an_interrupted_study_resumes_to_the_same_importance(command, genes, outcomes, monkeypatch):
    words = (*QUICK, "preprocess.select=[3,6]", "search.criterion=smooth", "report.importance=true", "n_jobs=1")
    (whole,), tested_fold = command(*words).sweeps, nested.tested_fold

    def failing(design, workspace, number, table):
        if number == 2:
            raise UserError("The lights went out.")
        return tested_fold(design, workspace, number, table)

    with monkeypatch.context() as patch:
        patch.setattr(nested, "tested_fold", failing)
        broken = command(*words).sweeps[1]
    assert (command("resume", broken, "n_jobs=2").status, outcomes(broken)) == (0, outcomes(whole))
    for name in ("importance.csv", "search.csv"):
        assert next(broken.glob(f"*/{name}")).read_text() == next(whole.glob(f"*/{name}")).read_text()


@pytest.mark.slow
def test_your_own_transformer_needs_trust_wherever_its_name_is_stored(command, genes):
    Path("own_steps.py").write_text(
        "from sklearn.feature_selection import SelectKBest\ndef best():\n    return SelectKBest(k=4)\n"
    )
    done = command(*QUICK, "preprocess.function=own_steps.best")
    (run,) = done.folders
    assert (f"--trust {F_SCORE}" in done.stdout, done.results[0]["transformer"]) == (True, "SelectKBest(k=4)")
    assert "--trust own_steps.best" in command("reproduce", run).stderr
    assert command("reproduce", run, "--trust", "own_steps.best").status == 0
    assert f"--trust {F_SCORE}" in command("predict", run, "genes.csv", "-o", "out.csv").stderr
    assert command("predict", run, "genes.csv", "-o", "out.csv", "--trust", F_SCORE).status == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("preprocess.select=31", "preprocess.select asks for 31, but the data has 30 features"),
        ("preprocess.select=3,6", "'preprocess.select=[3,6]' to search them within one study"),
        ("-m preprocess.select=3,31", "preprocess.select asks for 31"),
        ("preprocess.pca=0.95", "preprocess.pca must be a whole number"),
        ("preprocess.function=absent.make", "Put absent.py in the working directory"),
        ("preset=acurate", "Did you mean accurate?"),
    ],
)
def test_a_step_that_cannot_work_is_refused_before_any_work(command, genes, words, message):
    done = command(*FILE, *words.split())
    assert (done.status, done.sweeps, message in " ".join(done.stderr.split())) == (2, [], True)
