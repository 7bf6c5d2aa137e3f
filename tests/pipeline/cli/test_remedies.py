"""Faults around tracking and launchers are named, and what we print as the way out works as printed."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from filelock import SoftFileLock
from sklearn.datasets import make_moons

from pipeline.results import sweep_folder
from pipeline.sweeps import job
from pipeline.tracking import store

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="runs POSIX shell commands")

QUICK = ("search.C=1", "cv.outer=2", "cv.inner=2")
MOONS = ("dataset=moons", "kernel=linear", *QUICK)


def write_moons(path):
    X, y = make_moons(60, noise=0.3, random_state=0)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(y=y)
    frame.to_csv(path, index=False)
    return frame


@pytest.fixture
def during_job(monkeypatch):
    """Calls a function after the first study, before its folder is finished."""

    def install(action):
        run_study, pending = job.run_study, [action]

        def wrapped(*arguments, **options):
            study = run_study(*arguments, **options)
            while pending:
                pending.pop()()
            return study

        monkeypatch.setattr(job, "run_study", wrapped)

    return install


@pytest.mark.slow
def test_a_deleted_experiment_has_two_remedies(command, tmp_path, finished):
    elsewhere = ("output_dir=my outputs 100%",)
    command(*MOONS, *elsewhere)
    done = finished(0, "", "", tmp_path / "my outputs 100%")
    done.client.delete_experiment(done.client.get_experiment_by_name("moons").experiment_id)
    message = command(*MOONS, *elsewhere).stderr
    other = shlex.split(re.search("Add (.*), or restore", message)[1])
    assert command(*MOONS, *elsewhere, *other).status == command("resume", done.sweeps[0], *other).status == 0
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(message.partition("restore it: ")[2], shell=True, check=True, env=os.environ | {"PATH": path})
    assert command(*MOONS, *elsewhere).status == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my outputs 100%", "outputs"]


@pytest.mark.slow
def test_the_commands_after_a_sweep_with_a_custom_kernel_work(command, as_printed, during_job, capsys, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    def forget_the_module():
        del sys.modules["printed_kernel"]
        sys.path.remove(str(Path("my code").resolve()))

    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("my code").mkdir()
    Path("my code/printed_kernel.py").write_text("def dot(X, Z):\n    return X @ Z.T\n")
    write_moons("d.csv").T.to_csv("it's turned.csv", header=False)
    during_job(interrupt)
    data = ("dataset=file", "dataset.path=it's turned.csv", "dataset.transpose=true", "output_dir=a b")
    with pytest.raises(KeyboardInterrupt):
        command(*data, "--config-dir", "my code", "kernel=custom", "kernel.function=printed_kernel.dot", *QUICK)
    forget_the_module()
    resumed = as_printed(capsys.readouterr().err, "resume")
    assert resumed.status == 0, resumed.stderr
    forget_the_module()
    assert as_printed(resumed.stdout, "predict", NEW="it's turned.csv").status == 0
    assert len(pd.read_csv("predictions.csv")) == 60


@pytest.mark.slow
def test_reproduce_says_how_to_finish_a_sweep(command, as_printed):
    (run,) = command(*MOONS).folders
    (run / "result.json").unlink()
    assert as_printed(command("reproduce", run.parent).stderr, "resume").status == 0
    assert command("reproduce", run.parent).status == 0


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["0", "sweep"])
def test_a_run_that_is_deleted_while_it_runs_is_tracked_again(victim, command, during_job, finished, tmp_path):
    def delete():
        done = finished(0, "", "", tmp_path / "outputs")
        (run,) = [run for run in done.runs if run.data.tags["kernelsweep.job"] == victim]
        done.client.delete_run(run.info.run_id)

    during_job(delete)
    done = command("-m", *MOONS, "seed=0,1")
    runs = {run.data.tags["kernelsweep.job"]: run for run in done.runs}
    assert ("Warning: MLflow" in done.stderr, [run.info.status for run in runs.values()]) == (False, ["FINISHED"] * 3)
    for number, result in enumerate(done.results):
        child = runs[str(number)]
        assert (child.info.run_id, child.data.metrics["score"]) == (result["mlflow_run_id"], result["score"]["mean"])
        assert child.data.tags["mlflow.parentRunId"] == runs["sweep"].info.run_id


@pytest.mark.slow
def test_a_file_that_is_edited_between_two_jobs_fails_the_later_one(command, during_job):
    frame = write_moons("d.csv")
    during_job(lambda: frame[1:].to_csv("d.csv", index=False))
    done = command("-m", "dataset=file", "dataset.path=d.csv", "dataset.keep=null,a", *MOONS[1:])
    assert (done.status, [result["dataset"]["rows"] for result in done.results]) == (1, [60])
    assert re.search(r"#1 .*d\.csv has changed since this sweep began", done.stderr)
    frame.to_csv("d.csv", index=False)
    assert [result["dataset"]["rows"] for result in command("resume", done.sweeps[0]).results] == [60, 60]


@pytest.mark.slow
def test_a_full_disk_while_the_store_is_made_is_one_line(spawn, tmp_path):
    script = (
        "import resource, signal, sys; signal.signal(signal.SIGXFSZ, signal.SIG_IGN);"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000)); from pipeline.cli.main import main; main()"
    )
    process = spawn("-c", script, *MOONS, cwd=tmp_path)
    *_, last = errors = process.communicate(timeout=300)[1].splitlines()
    assert (process.returncode, len(errors) < 6, "Is the disk full?" in last) == (2, True, True), errors
    assert [path.name for path in (tmp_path / "outputs").iterdir()] == ["sweeps"]


@pytest.mark.slow
def test_loading_a_model_leaves_mlflows_settings_alone(small_sweep):
    script = (
        "import os, sys, mlflow.pyfunc; before = dict(os.environ); mlflow.pyfunc.load_model(sys.argv[1]);"
        "print([name for name in os.environ if name.startswith('MLFLOW') and name not in before])"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW")}
    environment["MLFLOW_DISABLE_TELEMETRY"] = "true"
    model = next(small_sweep.glob("*/model"))
    assert subprocess.check_output([sys.executable, "-c", script, model], env=environment, text=True).strip() == "[]"


@pytest.mark.slow
def test_two_users_of_one_database_keep_their_own_artifacts(command, tmp_path):
    shared = f"tracking.uri=sqlite:///{tmp_path}/outputs/mlflow.db"
    done, _ = (command(*MOONS, shared, f"output_dir={user}") for user in ("first", "second"))
    client = store.open_store(tmp_path, shared.partition("=")[2]).client()
    for user in ("first", "second"):
        run_id = json.loads(next(Path(user).glob("sweeps/*/*/result.json")).read_text())["mlflow_run_id"]
        assert (tmp_path / user / "artifacts" / run_id / "artifacts/result.json").exists()
        assert "model" in [item.path for item in client.list_artifacts(run_id)]
        assert len(list(Path(user).glob("artifacts/**/artifacts"))) == 3  # Two runs and a model.
    assert done.status == 0


@pytest.mark.slow
def test_mlflows_variables_name_the_experiment(command, monkeypatch):
    def experiment(*settings):
        done = command(*MOONS, *settings)
        return done.client.get_experiment(done.client.get_run(done.results[-1]["mlflow_run_id"]).info.experiment_id)

    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "thesis")
    typed = experiment("tracking.experiment=2026_12")
    assert (experiment().name, typed.name) == ("thesis", "2026_12")
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", typed.experiment_id)
    assert experiment().name == "2026_12"


def test_a_databricks_profile_is_handed_to_mlflow(tmp_path):
    assert store.open_store(tmp_path, "databricks://scope:prefix") == store.Store("databricks://scope:prefix", None)


def test_a_lock_that_its_dead_owner_left_is_named(command, monkeypatch):
    (sweep,) = command(*MOONS).sweeps
    monkeypatch.setattr(sweep_folder, "FileLock", SoftFileLock)  # What filelock does where there is no flock.
    (sweep / ".lock").write_text("1\nanother-machine\n")
    Path(command("resume", sweep).stderr.partition("delete ")[2].strip()).unlink()
    assert command("resume", sweep).status == 0


@pytest.mark.slow
def test_slurms_refusal_is_named_and_resume_takes_other_settings(command, fake_slurm, as_printed):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    submitted = fake_slurm('cat "$1" >submitted; echo "sbatch: error: invalid partition specified" >&2; exit 1')
    references = ("hydra.launcher.cpus_per_task=${n_jobs}", "hydra.launcher.name=${dataset.name}", "n_jobs=3")
    launcher = ("hydra/launcher=submitit_slurm", "hydra.launcher.partition=nope", "hydra.launcher.setup=[module-load]")
    done = command(*MOONS, *launcher, *references)
    assert (done.status, "out of memory" in done.stderr) == (1, False)
    assert re.search("Slurm refused the submission: .*invalid partition specified", done.stderr)
    assert {"#SBATCH --cpus-per-task=3", "#SBATCH --job-name=moons"} <= set(submitted.read_text().splitlines())
    as_printed(done.stderr.rstrip() + " hydra.launcher.partition=short hydra.launcher.mem_gb=2", "resume")
    assert {"#SBATCH --partition=short", "#SBATCH --mem=2GB", "module-load"} <= set(submitted.read_text().splitlines())
    assert "has no setting" in command("resume", done.sweeps[0], "hydra.launcher.partiton=x").stderr


@pytest.mark.slow
def test_slurms_time_limit_is_named_and_resume_gives_more(command, fake_slurm, as_printed):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    start = "(SLURM_JOB_ID=7 bash submitted; touch ended) >log 2>&1 &"
    fake_slurm(f'cp "$1" submitted; rm -f ended; {start} echo "Submitted batch job 7"')
    Path("slow.py").write_text(  # It gets the signal that Slurm sends shortly before the limit.
        "import os, signal, time\n"
        "def k(X, Z):\n"
        "    if 'SLURM_JOB_ID' in os.environ and '--time=5' in open('submitted').read():\n"
        "        os.kill(os.getpid(), signal.SIGUSR2), time.sleep(1)\n"
        "    return X @ Z.T\n"
    )
    study = ("dataset=moons", "kernel=custom", "kernel.function=slow.k", *QUICK)
    errors = command(*study, "hydra/launcher=submitit_slurm", "hydra.launcher.timeout_min=5").stderr
    assert ("time limit" in errors, "Unexpected" in errors, "timeout_min=10" in errors) == (True, False, True)
    for _ in range(600):  # Or the first job's end would be taken for the second's.
        if not Path("ended").exists():
            time.sleep(0.1)
    done = as_printed(errors, "resume")
    assert (done.status, len(done.results)) == (0, 1)
