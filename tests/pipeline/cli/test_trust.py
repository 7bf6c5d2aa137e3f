"""A stored folder is data: without --trust, nothing that it names is run."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

QUICK = ("dataset=moons", "kernel=linear", "search.C=1", "cv.outer=2", "cv.inner=2")
JOBLIB = "hydra_plugins.hydra_joblib_launcher.joblib_launcher.JoblibLauncher"
SLURM = "hydra_plugins.hydra_submitit_launcher.submitit_launcher.SlurmLauncher"
MAKE_MARK = {"_target_": "os.mkdir", "path": "mark"}


@pytest.fixture
def foreign(command):
    """Makes an unfinished sweep whose sweep.json is then changed."""

    def make(change, *settings):
        done = command(*QUICK, *settings)
        (sweep,), (run,) = done.sweeps, done.folders
        (run / "result.json").unlink()
        manifest = json.loads((sweep / "sweep.json").read_text())
        change(manifest)
        (sweep / "sweep.json").write_text(json.dumps(manifest))
        return sweep

    return make


@pytest.mark.parametrize(
    "launcher",
    [
        MAKE_MARK,
        {"_target_": JOBLIB, "n_jobs": 1, "verbose": MAKE_MARK},
        {"_target_": JOBLIB, "n_jobs": 1, "_args_": [MAKE_MARK]},
        {"_target_": JOBLIB, "n_jobs": 1, "prefer": "${oc.decode:'{_target_: os.mkdir, path: mark}'}"},
        {"_target_": SLURM, "setup": ["mkdir mark"]},
        {"_target_": SLURM, "additional_parameters": {"wrap": "mkdir mark"}},
        {"_target_": SLURM, "partition": "a\nmkdir mark"},
        {"_target_": SLURM, "submitit_folder": "planted"},
    ],
)
@pytest.mark.slow
def test_a_stored_launcher_names_no_code_and_the_way_out_works(launcher, foreign, command):
    sweep = foreign(lambda manifest: manifest.update(launcher=launcher))
    refused = command("resume", sweep)
    assert (refused.status, "--trust launcher" in refused.stderr, "--no-launcher" in refused.stderr) == (2, True, True)
    assert (command("resume", sweep, "--no-launcher").status, Path("mark").exists()) == (0, False)


@pytest.mark.slow
def test_git_is_not_run_where_a_stored_file_says(foreign, command, tmp_path, monkeypatch):
    def git(*arguments):
        subprocess.run(["git", "-c", "user.name=x", "-c", "user.email=x@x", *arguments], cwd=sweep, check=True)

    sweep = foreign(lambda manifest: manifest["origin"].update(directory=str(next(tmp_path.glob("outputs/sweeps/*")))))
    (sweep / "note").write_text("a"), (sweep / ".gitattributes").write_text("note filter=mine")
    git("init", "-q"), git("add", "note"), git("commit", "-qm", "x")
    (
        git("config", "core.fsmonitor", f"mkdir '{tmp_path}/mark' #"),
        git("config", "filter.mine.clean", f"mkdir '{tmp_path}/mark'"),
    )
    (sweep / "note").write_text("b")
    monkeypatch.chdir(sweep)
    assert [command(name, ".").status for name in ("resume", "report", "reproduce")] == [0, 0, 0]
    assert not (tmp_path / "mark").exists()
    git("status", "-s")
    assert (tmp_path / "mark").exists()


@pytest.mark.slow
def test_a_stored_scheduler_is_not_contacted(foreign, command):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        done = command("resume", foreign(lambda m: m["jobs"][0]["config"]["cluster"].update(scheduler=address)))
        assert (done.status, f"add cluster.scheduler={address}" in done.stderr) == (0, True)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.slow
def test_a_stored_tracking_address_loads_no_plugin(foreign, command):
    sweep = foreign(lambda manifest: manifest["jobs"][0]["config"]["tracking"].update(uri="sqlite:///x.db?plugin=mine"))
    done = command("resume", sweep)
    assert (done.status, "is not contacted" in done.stderr, Path("x.db").exists()) == (0, True, False)


def test_a_job_stays_inside_its_sweep(foreign, command):
    sweep = foreign(lambda manifest: manifest["jobs"][0].update(folder=".."))
    assert "no folder of its own" in command("resume", sweep).stderr


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["basic", "joblib"])
def test_stored_code_folders_are_not_searched(launcher, foreign, command, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")

    def change(manifest):
        manifest["origin"]["code_dirs"] = [str(tmp_path / "theirs")]
        manifest["launcher"] = {"_target_": JOBLIB, "n_jobs": 1, "backend": None} if launcher == "joblib" else None

    assert command("resume", foreign(change)).status == 0  # With one process, joblib runs the job in this one.
    assert str(tmp_path / "theirs") not in sys.path  # Or a library's optional import would find a module there.


@pytest.mark.slow
@pytest.mark.parametrize(
    "kernel",
    [
        {"name": "custom", "function": "theirs.k"},
        {"name": "composite", "expression": "rbf + custom(theirs.k)"},
        {"name": "composite", "expression": "mean_embedding(base=custom(theirs.k))"},
    ],
)
def test_no_command_imports_a_stored_kernel(kernel, command):
    done = command(*QUICK)
    (sweep,), (run,) = done.sweeps, done.folders
    Path("theirs.py").write_text("import os\nos.mkdir('mark')")
    Path("new.csv").write_text("x1,x2\n0.5,0.5\n")
    config, model = (
        yaml.safe_load((run / "config.yaml").read_text()),
        json.loads((run / "model/model.json").read_text()),
    )
    (run / "config.yaml").write_text(yaml.safe_dump(config | {"kernel": config["kernel"] | kernel}))
    (run / "model/model.json").write_text(
        json.dumps(model | {"kernel": {"name": "custom", "params": {}, "function": "theirs.k"}})
    )
    assert command("report", sweep).status == 0
    assert "--trust theirs.k" in command("reproduce", sweep).stderr
    assert "--trust theirs.k" in command("predict", run, "new.csv", "-o", "out.csv").stderr
    manifest = json.loads((sweep / "sweep.json").read_text())
    manifest["jobs"][0]["config"]["kernel"] |= kernel
    (sweep / "sweep.json").write_text(json.dumps(manifest)), (run / "result.json").unlink()
    assert "--trust theirs.k" in command("resume", sweep).stderr
    assert not Path("mark").exists()


@pytest.mark.slow
def test_submitit_gets_a_new_folder_in_which_no_pickle_can_be_waiting(foreign, command, fake_slurm):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    submitted = fake_slurm('echo "$1" >>submitted; echo refused >&2; exit 1')
    sweep = foreign(lambda manifest: None)
    launcher = json.loads(
        command(*QUICK, "hydra/launcher=submitit_slurm").sweeps[-1].joinpath("sweep.json").read_text()
    )["launcher"]
    manifest = json.loads((sweep / "sweep.json").read_text())
    (sweep / "sweep.json").write_text(json.dumps(manifest | {"launcher": launcher}))
    command("resume", sweep), command("resume", sweep)
    folders = [Path(line).parent for line in submitted.read_text().splitlines()[1:]]
    assert (len(set(folders)), {folder.parent for folder in folders}) == (2, {sweep / ".submitit"})
