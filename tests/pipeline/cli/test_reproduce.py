import json
import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import make_moons

QUICK = ("search.C=[1,8]", "cv.outer=3", "cv.inner=2")


@pytest.fixture
def frame(command):
    X, y = make_moons(80, noise=0.3, random_state=0)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
    frame.to_csv("data.csv", index=False)
    return frame


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_it_matches_from_elsewhere_with_other_threads_until_one_cell_changes(command, frame, tmp_path):
    data = ("dataset=file", "dataset.path=data.csv", "dataset.test_path=data.csv", "dataset.test_overlap=keep")
    done = command("-m", *data, "kernel=rbf,linear", "n_jobs=2", "report.permutations=1", *QUICK)
    before = contents(done.output_dir)
    Path("elsewhere").mkdir(), os.chdir("elsewhere")
    again = command("reproduce", done.sweeps[0], "n_jobs=1")
    assert (again.status, "of all 2 runs match" in again.stdout) == (0, True)
    assert "n_jobs: 1" in next(Path().glob("outputs/sweeps/*/0-*/config.yaml")).read_text()
    frame.to_csv("kept.csv", index=False, sep=";")
    frame.loc[7, "a"] += 1e-6
    frame.to_csv(tmp_path / "data.csv", index=False)
    changed = command("reproduce", done.folders[1])
    assert changed.status == 1
    assert f"The data has changed: {tmp_path / 'data.csv'}" in changed.stdout
    assert command("reproduce", done.folders[1], "dataset.path=kept.csv", "dataset.test_path=kept.csv").status == 0
    assert contents(done.output_dir) == before


@pytest.mark.slow
def test_another_selection_is_named_with_the_versions_that_differ(command):
    (folder,) = command("dataset=moons", *QUICK).folders
    record = json.loads((folder / "result.json").read_text())
    record["folds"][1]["candidate"]["C"], record["versions"]["numpy"] = 99, "1.0"
    (folder / "result.json").write_text(json.dumps(record))
    done = command("reproduce", folder)
    assert done.status == 1
    assert "1 of 4 selections chose other parameters" in done.stdout
    assert "Versions differ: numpy 1.0 →" in done.stdout


@pytest.mark.slow
def test_a_stored_config_imports_no_code_untrusted(command):
    Path("stored_kernel.py").write_text("def dot(X, Z):\n    return X @ Z.T\n")
    (sweep,) = command(
        "dataset=moons", "kernel=composite", "kernel.expression=custom(stored_kernel.dot)", *QUICK
    ).sweeps
    del sys.modules["stored_kernel"]
    assert "--trust" in command("reproduce", sweep).stderr
    assert (command("report", sweep).status, "stored_kernel" in sys.modules) == (0, False)
    assert command("reproduce", sweep, "--trust", "stored_kernel.dot").status == 0


@pytest.mark.slow
def test_a_copied_project_is_judged_by_its_own_data(command, frame, tmp_path_factory):
    (sweep,) = command("dataset=file", "dataset.path=data.csv", "kernel=linear", *QUICK).sweeps
    copy = Path(shutil.copytree(".", tmp_path_factory.mktemp("copy") / "project"))
    frame.assign(a=frame.a + (frame.index == 3)).to_csv(copy / "data.csv", index=False)
    done = command("reproduce", copy / "outputs/sweeps" / sweep.name)
    assert (done.status, f"The data has changed: {copy / 'data.csv'}" in done.stdout) == (1, True)


def as_made_elsewhere(folder, version=None, commit=None):
    """Gives the run another selection in one fold, and perhaps another maker."""
    record = json.loads((folder / "result.json").read_text())
    record["folds"][1]["candidate"]["C"] = 99
    if version:
        record["versions"]["kernelsweep"] = version
    if commit:
        record["origin"]["git"]["kernelsweep"] = {"commit": commit, "dirty": False}
    (folder / "result.json").write_text(json.dumps(record))


@pytest.mark.slow
@pytest.mark.parametrize(("maker", "named"), [({"version": "0.0.9"}, "0.0.9"), ({"commit": "abc" * 13}, "abcabcabca")])
def test_another_version_may_choose_otherwise_and_is_named(command, maker, named):
    (folder,) = command("dataset=moons", *QUICK).folders
    as_made_elsewhere(folder, **maker)
    done = command("reproduce", folder)
    assert (done.status, "Reproduced within tolerance" in done.stdout) == (0, True)
    account = (done.sweeps[-1] / "reproduction.txt").read_text()
    assert "1 of 4 selections chose other parameters" in account
    assert named in account.partition("The versions differ: ")[2].partition("made the original")[0]


@pytest.mark.slow
def test_another_version_must_come_to_about_the_same_score_on_the_same_rows(command, frame):
    (folder,) = command("dataset=file", "dataset.path=data.csv", "kernel.scale=1", *QUICK).folders
    as_made_elsewhere(folder, version="0.0.9")
    config = (folder / "config.yaml").read_text()
    (folder / "config.yaml").write_text(config.replace("  scale: 1\n", "  scale: 0.001\n"))
    done = command("reproduce", folder)
    assert (done.status, "differs: the score is 0." in done.stdout, "versions differ" in done.stdout) == (1, True, True)
    (folder / "config.yaml").write_text(config)
    frame.assign(a=frame.a + 1e-6).to_csv("data.csv", index=False)
    done = command("reproduce", folder)
    assert (done.status, "differs: the training rows differ." in done.stdout) == (1, True)
