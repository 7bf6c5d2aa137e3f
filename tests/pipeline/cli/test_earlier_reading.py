"""A sweep of an earlier version, on a file that it read without the keys that are now needed for that reading."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from pipeline.selection import nested, resampling

QUICK = ("dataset=file", "dataset.path=data.csv", "search.C=1", "kernel.scale=1", "cv.outer=2", "cv.inner=2")
# A column, the keys of its earlier reading, and how the file is written.
READINGS = {
    "thousands": (
        [f"{n % 9 + 1}.{101 + 7 * n}" for n in range(40)],
        {"decimal": "comma"},
        {"sep": ";", "decimal": ","},
    ),
    "stray word": (["refused", *(str(n % 17) for n in range(39))], {"categorical": "[c]"}, {}),
    "codes": (np.resize([1, 2, 3, 5, 8, 9, 7], 40), {"categorical": "[c]"}, {}),
    "marker": (np.resize(["yes", "no", "NA"], 40), {"not_missing": "[NA]"}, {}),
}


def write(column, **options):
    x = np.random.default_rng(0).normal(size=(2, 40)).round(2)
    frame = pd.DataFrame({"a": x[0], "b": x[1], "c": column, "y": np.where(x.sum(axis=0) > 0, "up", "down")})
    frame.to_csv("data.csv", index=False, **options)


def as_if_earlier(sweep, keys):
    """Those versions stored neither findings nor these keys."""
    unset, manifest = dict.fromkeys(keys), json.loads((sweep / "sweep.json").read_text())
    for job in manifest["jobs"]:
        del job["findings"], job["deals_quickly"]
        job["config"]["dataset"] |= unset
    (sweep / "sweep.json").write_text(json.dumps(manifest))
    for path in sweep.glob("*/result.json"):
        record, config = json.loads(path.read_text()), yaml.safe_load(path.with_name("config.yaml").read_text())
        del record["dataset"]["findings"]
        config["dataset"] |= unset
        path.write_text(json.dumps(record)), path.with_name("config.yaml").write_text(yaml.safe_dump(config))


def typed(keys):
    return [f"dataset.{key}={value}" for key, value in keys.items()]


@pytest.mark.slow
@pytest.mark.parametrize("name", READINGS)
def test_resume_and_reproduce_read_the_file_as_the_finished_run_did(command, name):
    column, keys, options = READINGS[name]
    write(column, **options)
    done = command("-m", *QUICK, "kernel=linear,rbf", *typed(keys))
    (sweep,), whole = done.sweeps, done.results
    as_if_earlier(sweep, keys)
    (done.folders[1] / "result.json").unlink()
    resumed = command("resume", sweep)
    assert resumed.status == 0, resumed.stderr
    assert f"dataset.{next(iter(keys))}=" in resumed.stdout + resumed.stderr
    assert resumed.results[1]["dataset"]["fingerprint"] == whole[1]["dataset"]["fingerprint"]
    assert command("reproduce", sweep).status == 0


@pytest.mark.slow
def test_a_checkpoint_alone_answers_the_question(command, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    column, keys, options = READINGS["thousands"]
    write(column, **options)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(nested, "tested_fold", interrupt)
        command(*QUICK, *typed(keys))
    (sweep,) = Path("outputs/sweeps").iterdir()
    as_if_earlier(sweep, keys)
    assert command("resume", sweep).status == 0
    assert "decimal: comma" in next(sweep.glob("0-*/config.yaml")).read_text()


@pytest.mark.slow
def test_resume_warns_where_no_key_restores_the_reading(command):
    write(np.arange(40) % 7 / 2)
    done = command("-m", *QUICK, "kernel=linear,rbf", "dataset.drop=c")
    as_if_earlier(done.sweeps[0], ["drop"])
    (done.folders[1] / "result.json").unlink()
    resumed = command("resume", done.sweeps[0])
    assert (resumed.status, "get other data than the earlier ones" in resumed.stderr) == (0, True)
    assert [result["dataset"]["features"] for result in resumed.results] == [2, 3]


@pytest.mark.slow
def test_many_small_groups_keep_the_folds_that_they_had(command, monkeypatch):
    write([f"p{n % 36}" for n in range(40)])
    grouped = ("-m", *QUICK, "kernel=linear,rbf", "dataset.groups=c")
    done = command(*grouped)
    (sweep,), folds = done.sweeps, done.results[0]["design"]["fingerprints"]
    as_if_earlier(sweep, [])
    (done.folders[1] / "result.json").unlink()
    monkeypatch.setattr(resampling, "MANY_GROUPS", 10)
    assert command("resume", sweep).results[1]["design"]["fingerprints"] == folds
    assert command("reproduce", sweep).status == 0
    assert command(*grouped).results[-1]["design"]["fingerprints"] != folds
