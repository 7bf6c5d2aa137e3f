"""Runs a varied set of studies with the released code, for test_gate.py: `make gate` does both.

It is started in an empty folder with the release first on the path, so it may use only what that release has.
"""

import json
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import pipeline
from pipeline.cli.main import run
from pipeline.selection import nested
from tests.stored.make import STUDIES as KINDS
from tests.stored.make import write_data

QUICK = ("search.C=[1,8]", "cv.outer=3", "cv.inner=2", "memory_gb=1")
CLINIC = ("dataset=file", "dataset.path=data/clinic.csv", "dataset.target=outcome", "dataset.drop=[site,day,weight]")
ROLES = (*CLINIC[:3], "kernel.scale=[1,2]")
LONG = ("-m", "dataset=moons", "kernel=linear,rbf", "report.permutations=1", "model.probability=true")
STUDIES = {
    **KINDS,
    "solvers": ("-m", "dataset=moons", "solver=smo,osqp,cvxpy", "kernel.scale=[0.5,1]"),
    "kernels": ("-m", "dataset=iris,wine", "kernel=linear,polynomial,rational_quadratic,auto"),
    "metrics": ("-m", *CLINIC, "search.metric=roc_auc,mcc", "model.class_weight={sick:3}", "cv.repeats=2"),
    "groups": (*ROLES, "dataset.groups=site", "dataset.drop=[day,weight]", "report.permutations=2"),
    "one_group_out": (*ROLES, "dataset.groups=site", "dataset.drop=[day,weight]", "cv.scheme=leave_one_group_out"),
    "time": (*ROLES, "dataset.time=day", "dataset.drop=[site,weight]"),
    "weights": (*ROLES, "dataset.weights=weight", "dataset.drop=[site,day]", "model.class_weight=balanced"),
    "test_file": (*CLINIC, "dataset.test_path=data/clinic.xlsx", "model.probability=true", "preprocess.scale=minmax"),
    "commas": ("dataset=file", "dataset.path=data/commas.csv", "dataset.drop=site", "cv.group_duplicates=true"),
    "custom": ("dataset=moons", "kernel=custom", "kernel.function=own_kernel.laplace", "kernel.params={width:[1,2]}"),
    "failed_job": ("-m", "dataset=moons", "kernel.scale=1", "solver.max_iter=100000,1"),
    "launcher": ("-m", "dataset=moons", "kernel=linear,rbf", "hydra/launcher=joblib", "hydra.launcher.n_jobs=1"),
    "whole": LONG,
}
KERNEL = "import numpy as np\ndef laplace(X, Z, width):\n    return np.exp(-abs(X[:, None] - Z).sum(axis=2) / width)\n"


def write_clinic(folder, rows=90):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "patient_id": rng.permutation(rows) + 500,
            "site": rng.choice(["Åre", "Bern", "Cork", "Derry", "Eger", "Faro"], rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(rows), "D"),
            "weight": rng.integers(1, 4, rows),
            "marker": rng.normal(5, 2, rows).round(3),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(20, 80, rows)),
            "smoker": rng.choice(["yes", "no", "NA"], rows),
        }
    )
    frame["outcome"] = np.where(frame.marker + rng.normal(size=rows) > 5.5, "sick", "well")
    frame.to_csv(folder / "clinic.csv", index=False)
    frame[::2].to_excel(folder / "clinic.xlsx", index=False)
    frame.to_csv(folder / "commas.csv", index=False, sep=";", decimal=",", encoding="cp1252")


def sweep_of(argv):
    before = set(Path().glob("outputs/sweeps/*"))
    with suppress(KeyboardInterrupt):
        assert run([*argv, *QUICK]) in (0, 1), argv
    (sweep,) = set(Path().glob("outputs/sweeps/*")) - before
    return sweep


def interrupted(argv, after_folds):
    tested_fold, calls = nested.tested_fold, []

    def stopping(*arguments):
        calls.append(1)
        if len(calls) > after_folds:
            raise KeyboardInterrupt
        return tested_fold(*arguments)

    with patch.object(nested, "tested_fold", stopping):
        return sweep_of([*argv, "n_jobs=1"])


def main(released):
    assert Path(pipeline.__file__).is_relative_to(released), f"{pipeline.__file__} is not the release"
    write_data(Path("data")), write_clinic(Path("data"))
    Path("own_kernel.py").write_text(KERNEL)
    Path("data/points.csv").write_text("x1,x2\n0.1,0.9\n1.2,-0.4\n0.5,0.3\n")
    sweeps = {name: sweep_of(argv) for name, argv in STUDIES.items()}
    sweeps["unfinished"] = interrupted(LONG, after_folds=4)
    index = {}
    for name, sweep in sweeps.items():
        dataset = json.loads((sweep / "sweep.json").read_text())["jobs"][0]["config"]["dataset"]
        rows = "data/points.csv" if dataset["name"] == "moons" else dataset["path"]
        rows = rows and str(Path(rows).resolve().relative_to(Path.cwd()))
        index[name] = {"sweep": str(sweep), "rows": rows}
        if rows:
            folder = next(sweep.glob("0-*"))
            assert run(["predict", str(folder), rows, "-o", f"{name}.csv", "--trust", "own_kernel.laplace"]) == 0
    Path("index.json").write_text(json.dumps(index, indent=2))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
