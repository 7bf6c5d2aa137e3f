"""Version 0.1 stored a launcher's references to other keys unresolved."""

import json
from pathlib import Path

import pytest

from pipeline import UserError
from pipeline.results.sweep_folder import Manifest
from pipeline.sweeps.launchers import OWN_FOLDER, stored_launcher

SLURM = "hydra_plugins.hydra_submitit_launcher.submitit_launcher.SlurmLauncher"


def launcher_of(tmp_path, **settings):
    (path,) = Path(__file__).parents[1].glob("stored/1/outputs/sweeps/*/sweep.json")
    content = json.loads(path.read_text()) | {"launcher": {"_target_": SLURM, **settings}}
    content["jobs"][0]["config"]["n_jobs"] = 3
    (tmp_path / "sweep.json").write_text(json.dumps(content))
    return stored_launcher(Manifest.read(tmp_path / "sweep.json").launcher, {}, ())


def test_references_are_filled_in_and_need_no_trust(tmp_path):
    references = {"name": "${hydra.job.name}", "cpus_per_task": "${n_jobs}", "comment": "${solver.name}"}
    values = {"name": "kernelsweep", "cpus_per_task": 3, "comment": "smo"}
    found = launcher_of(tmp_path, submitit_folder=OWN_FOLDER, **references)
    assert found == {"_target_": SLURM, "submitit_folder": OWN_FOLDER, **values}


@pytest.mark.parametrize("reference", ["${oc.env:HOME}", "${no.such.key}", "${solver}"])
def test_any_other_reference_needs_trust(reference, tmp_path):
    with pytest.raises(UserError, match="--trust launcher"):
        launcher_of(tmp_path, name=reference)
