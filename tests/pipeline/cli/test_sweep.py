import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.datasets import dump_svmlight_file, load_iris, make_moons
from sklearn.metrics.pairwise import euclidean_distances, polynomial_kernel, rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pipeline.sweeps import job

QUICK = ("kernel.scale=[0.5,1]", "search.C=[1,8]", "cv.outer=3", "cv.inner=3")
PEER_KERNELS = {
    "linear": lambda X, Z, p: p["gamma"] * X @ Z.T,
    "polynomial": lambda X, Z, p: polynomial_kernel(X, Z, p["degree"], p["gamma"], p["offset"]),
    "rbf": lambda X, Z, p: rbf_kernel(X, Z, 0.5 / p["sigma"] ** 2),
    "rational_quadratic": lambda X, Z, p: p["c"] / (euclidean_distances(X, Z, squared=True) + p["c"]),
}


def test_the_main_command(tmp_path, finished):
    argv = [sys.executable, "-m", "pipeline", "kernel=rbf", "solver=osqp", "-m"]
    process = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)
    done = finished(process.returncode, process.stdout, process.stderr, tmp_path / "outputs")
    assert done.status == 0, done.stderr
    noise = [line for line in done.stderr.splitlines() if not line.startswith(("Compiling", "breast_cancer", "  "))]
    assert noise == ["Nested accuracy 0.974 (0.953 to 0.987), baseline 0.627. The summary follows."]
    assert [path.name for path in tmp_path.iterdir()] == ["outputs"]
    assert "python -m pipeline ui" in done.stdout

    (result,), (parent, child) = done.results, done.runs
    final, metrics = result["final"], child.data.metrics
    assert result["score"]["mean"] == pytest.approx(0.975, abs=0.005)
    assert (result["format"], result["solver"], result["unconverged_fits"]) == (3, "osqp", 0)
    assert (parent.info.status, child.info.status) == ("FINISHED", "FINISHED")
    assert child.info.run_id == result["mlflow_run_id"]
    assert child.info.run_name == f"{done.sweeps[0].name[-6:]} #0 breast_cancer rbf osqp"
    assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert child.data.tags["dataset.fingerprint"] == result["dataset"]["fingerprint"]
    assert child.data.tags["version.numpy"] == np.__version__
    assert {"kernel": "rbf", "solver": "osqp", "cv.outer": "5", "seed": "0"}.items() <= child.data.params.items()
    assert (metrics["best_C"], metrics["best_sigma"]) == (final["params"]["C"], final["params"]["sigma"])
    assert metrics["best_sigma"] == pytest.approx(metrics["best_scale"] * 6.382, rel=1e-4)
    assert metrics["n_support"] == final["n_support"] == metrics["n_free"] + metrics["n_bounded"]
    assert metrics["n_support"] == metrics["n_support_class/benign"] + metrics["n_support_class/malignant"]
    series = done.client.get_metric_history(child.info.run_id, "fold/score")
    assert {point.step: point.value for point in series} == dict(enumerate(fold["score"] for fold in result["folds"]))
    artifacts = {
        item.path for folder in (None, "plots") for item in done.client.list_artifacts(child.info.run_id, folder)
    }
    assert artifacts >= {"config.yaml", "result.json", "predictions.csv", "search.csv"}
    assert artifacts >= {"plots/boundary.png", "plots/search.png", "plots/confusion.png"}


@pytest.mark.parametrize("dataset", ["breast_cancer", "iris"])
@pytest.mark.slow
def test_scikit_learn_recomputes_the_outer_predictions(dataset, command, cancer):
    kernels = f"kernel={','.join(PEER_KERNELS)}"
    done = command(f"dataset={dataset}", "-m", kernels, *QUICK, "cv.repeats=2", "solver.tol=1e-7")
    X = cancer[0] if dataset == "breast_cancer" else load_iris().data
    assert [result["kernel"] for result in done.results] == list(PEER_KERNELS)
    for folder, result in zip(done.folders, done.results, strict=True):
        table = pd.read_csv(folder / "predictions.csv")
        assert sorted(table.row) == sorted(2 * list(range(len(X))))
        for fold in result["folds"]:
            repeat = table[table["repeat"] == fold["repeat"]]
            train, test = repeat[repeat.fold != fold["fold"]], repeat[repeat.fold == fold["fold"]]
            Z = StandardScaler().fit(X[train.row]).transform(X)
            gram = PEER_KERNELS[result["kernel"]](Z, Z[train.row], fold["params"])
            svc = SVC(kernel="precomputed", C=fold["params"]["C"], tol=1e-7).fit(gram[train.row], train.label)
            assert svc.predict(gram[test.row]).tolist() == test.prediction.tolist()
            expected = svc.decision_function(gram[test.row])  # Positive for malignant, the rarer class.
            np.testing.assert_allclose(test.filter(like="decision").squeeze(axis=1), expected, atol=1e-3)
            assert fold["score"] == pytest.approx(svc.score(gram[test.row], test.label))
            assert fold["n_support"] == pytest.approx(len(svc.support_), abs=1)  # Iris has a duplicate row.


def test_every_view_shows_one_score_when_folds_are_unequal(command):
    X, y = make_moons(17, noise=0.5, random_state=1)
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}).to_csv("few.csv", index=False)
    done = command("dataset=file", "dataset.path=few.csv", *QUICK, "cv.outer=5")
    table = pd.read_csv(done.folders[0] / "predictions.csv")
    right = table.label == table.prediction
    score = right.groupby(table.fold).mean().mean()
    assert abs(score - right.mean()) > 0.002
    assert done.results[0]["score"]["mean"] == done.runs[1].data.metrics["score"] == pytest.approx(score)
    assert f"\n{score:.3f} " in done.stdout
    assert f"Score to publish: {score:.3f}" in (done.sweeps[0] / "report.md").read_text()
    assert pd.read_csv(done.sweeps[0] / "summary.csv").score[0] == pytest.approx(score)


@pytest.mark.slow
def test_a_failed_job_and_a_finished_one_are_separate_runs(command):
    done = command("-m", "dataset=moons", "solver.max_iter=1,100000", *QUICK)
    parent, first, second = done.runs
    assert done.status == 1
    assert [run.info.status for run in (parent, first, second)] == ["FAILED", "FAILED", "FINISHED"]
    assert first.data.tags["mlflow.parentRunId"] == second.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert "score" in second.data.metrics.keys() - first.data.metrics.keys()
    assert first.data.tags["error"] in done.stderr
    assert "Traceback" not in done.stderr
    assert "failed" in done.stdout
    assert first.data.tags["error"][:40] in (done.sweeps[0] / "report.html").read_text()
    assert pd.read_csv(done.sweeps[0] / "summary.csv").status.tolist() == ["finished", "failed"]


@pytest.mark.slow
def test_a_crash_leaves_nothing_behind_for_the_next_study(command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(job, "run_study", lambda *_, **__: 1 / 0)
        crashed = command("dataset=moons", *QUICK)
    assert (crashed.status, "ZeroDivisionError" in crashed.stderr) == (1, True)
    runs = command("dataset=moons", *QUICK).runs
    assert [run.info.status for run in runs] == ["FAILED", "FAILED", "FINISHED", "FINISHED"]
    assert "mlflow.parentRunId" not in runs[2].data.tags


def test_an_unconverged_refit_is_flagged_wherever_its_score_appears(command):
    # At this C a fit takes one update per pair of rows: enough for the inner folds, too few for the refits.
    done = command("dataset=moons", "kernel.scale=1", "search.C=1e-5", "cv.inner=2", "solver.max_iter=100")
    (result,) = done.results
    assert result["unconverged_fits"] == 6
    assert not any(fold["converged"] for fold in result["folds"])
    assert f"{result['score']['mean']:.3f} !" in done.stdout
    assert f"Score to publish: {result['score']['mean']:.3f} !" in (done.sweeps[0] / "report.md").read_text()
    assert r"\dagger" in (done.sweeps[0] / "results.tex").read_text()
    assert "The score is unreliable" in done.stderr
    assert done.runs[1].data.tags["converged"] == "false"


@pytest.mark.slow
def test_a_key_may_serve_only_some_jobs(command):
    done = command("kernel=rbf,polynomial", "-m", "dataset=moons", "kernel.degree=2", *QUICK)
    configs = [yaml.safe_load((folder / "config.yaml").read_text()) for folder in done.folders]
    assert [config["kernel"]["degree"] for config in configs] == [None, 2]
    assert configs[0]["memory_gb"] > 0
    search = pd.read_csv(done.folders[1] / "search.csv")
    assert (len(search), search.selected.sum(), set(search.degree)) == (4 * 4, 4, {2})


@pytest.mark.plots
@pytest.mark.slow
def test_files_with_a_test_set_and_awkward_names(command):
    X, y = make_moons(120, noise=0.2, random_state=0)
    labels = np.array(["=1+1", "[b]$x^$ é"])[y]
    for name, rows in (("train, v=2 (é).csv", slice(80)), ("test.csv", slice(80, None))):
        pd.DataFrame({"kind": labels[rows], "a": X[rows, 0], "b": X[rows, 1]}).to_csv(name, index=False)
        dump_svmlight_file(X[rows], y[rows], name.replace(".csv", ".svm"), zero_based=False)
    train = "dataset.path=train, v=2 (é)"
    command("dataset=file", f"{train}.csv", "dataset.test_path=test.csv", "dataset.target=kind", *QUICK)
    done = command("dataset=file", f"{train}.svm", "dataset.test_path=test.svm", *QUICK)
    table, libsvm = done.results
    assert table["dataset"]["classes"] == ["=1+1", "[b]$x^$ é"]
    assert not any("drawn" in warning for warning in table["warnings"])
    assert (table["score"], table["test"]["score"]) == (libsvm["score"], libsvm["test"]["score"])
    predictions = pd.read_csv(done.folders[0] / "test_predictions.csv")
    assert set(predictions.label) == {"'=1+1", "[b]$x^$ é"}
    assert table["test"]["score"] == (predictions.label == predictions.prediction).mean() > 0.85


@pytest.mark.slow
def test_a_users_own_config_group(command):
    Path("mine/kernel").mkdir(parents=True)
    Path("mine/kernel/cubic.yaml").write_text("name: polynomial\ndegree: 3\noffset: 1\n")
    Path("mine/kernel/rbf.yaml").write_text("name: rbf\nscale: 1\n")
    done = command("dataset=moons", "--config-dir", "mine", "kernel=cubic", "search.C=1")
    assert "rbf.yaml is ignored" in done.stderr
    assert done.results[0]["final"]["params"]["degree"] == 3


@pytest.mark.slow
def test_svmguide1_with_its_test_file(command, public_data):
    path = public_data / "svmguide1/svmguide1"
    (result,) = command("dataset=file", f"dataset.path={path}", f"dataset.test_path={path}.t").results
    assert (result["dataset"]["rows"], result["test"]["rows"]) == (3089, 4000)
    assert result["test"]["score"] >= 0.96
