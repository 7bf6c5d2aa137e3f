"""Runs a varied set of studies with a release's code, for test_gate.py: `make gate` does both.

It is started in an empty folder with the release first on the path, so it may use only what that release has.
"""

import json
import sys
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyreadstat
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pipeline
from pipeline.cli.main import run
from pipeline.reporting import style
from pipeline.selection import nested
from tests.pipeline.cli import test_manual
from tests.stored.make import STUDIES as KINDS
from tests.stored.make import write_data

QUICK = ("search.C=[1,8]", "cv.outer=3", "cv.inner=2", "memory_gb=1")
CLINIC = ("dataset=file", "dataset.path=data/clinic.csv", "dataset.target=outcome", "dataset.drop=[site,day,weight]")
ROLES = (*CLINIC[:3], "kernel.scale=[1,2]")
PAIR = ("-m", "kernel=linear,rbf", "kernel.scale=1")
MARKER = (*CLINIC[:2], "dataset.target=marker", CLINIC[3])
VISITS = ("dataset=file", "dataset.path=data/visits.csv")
STUDIES = {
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
}
# Each is run twice: to its end, and until it is interrupted in its second job.
INTERRUPTED = {
    "moons": (*PAIR, "dataset=moons", "report.permutations=1", "model.probability=true"),
    "visits": (*PAIR, *VISITS),
    "thousands": (*PAIR, "dataset=file", "dataset.path=data/thousands.csv"),
}
STUDIES_SINCE_2 = {
    "learners": ("-m", *CLINIC, "learner=svm,logistic,boosting", "model.probability=true"),
    "regressors": ("-m", *MARKER, "learner=svm,ridge,boosting", "search.metric=mae"),
    "sensitivity": (*CLINIC, "model.sensitivity=0.9", "report.by=smoker"),
    "weighted_probabilities": (*VISITS, "model.class_weight=balanced", "model.probability=true"),
    "evidence": (*CLINIC, "report.importance=true", "report.learning_curve=true", "preprocess.select=[1,3]"),
    "fast": (*CLINIC, "preset=fast"),
    "test_rows": (*CLINIC[:3], "dataset.drop=[day,weight]", "dataset.test_where=site=Bern"),
    "time_shuffled": (*STUDIES["time"], "report.permutations=2"),
    "regression_groups": (
        *MARKER[:3],
        "dataset.groups=site",
        "dataset.drop=[day,weight]",
        "cv.scheme=leave_one_group_out",
    ),
}
INTERRUPTED_SINCE_2 = {
    "labels_file": (*PAIR, "dataset=file", "dataset.path=data/features.csv", "dataset.labels=data/outcomes.csv"),
    "survey": (*PAIR, "dataset=file", "dataset.path=data/survey.sav"),
    "threshold": (*PAIR, *VISITS, "model.sensitivity=0.8", "model.class_weight=balanced"),
    "tiny_folds": (*PAIR, "dataset=file", "dataset.path=data/numbers.csv", "cv.outer=10"),
    "tiny_class_folds": (*PAIR, *CLINIC, "search.metric=mcc", "cv.outer=12"),
    "own_pipeline": ("-m", *VISITS, "learner=logistic,custom", "learner.function=own_code.first_columns"),
    "seen_test_rows": (*PAIR, *STUDIES["groups"][:-1], "dataset.test_path=data/clinic.xlsx"),
}
KERNEL = "import numpy as np\ndef laplace(X, Z, width):\n    return np.exp(-abs(X[:, None] - Z).sum(axis=2) / width)\n"
PIPELINE = """from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
def first_columns():
    return make_pipeline(make_column_transformer(("passthrough", [0, 1, 2])), LogisticRegression())
"""
TRUSTED = [
    "own_kernel.laplace",
    "own_code.first_columns",
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
]
TRUST = [word for name in TRUSTED for word in ("--trust", name)]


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


def write_doubtful(folder, rows=120):
    """Files that the releases took as they were, and in which later versions find something or ask."""
    rng = np.random.default_rng(2)
    patient = np.arange(rows) // 3
    level = rng.normal(size=rows // 3)[patient]
    ill = (level > np.quantile(level, 0.15)).astype(int)
    visits = pd.DataFrame(
        {
            "patient_id": patient + 100,
            "marker": (level + rng.normal(0, 0.4, rows)).round(2),
            "pressure": np.where(rng.random(rows) < 0.1, -999, rng.integers(90, 160, rows)),
            "ward": rng.choice(["North", "north", "South"], rows),
            "ill": ill,
        }
    )
    pd.concat([visits, visits[:6]]).to_csv(folder / "visits.csv", index=False)

    x, names = rng.normal(size=(2, 60)).round(2), np.arange(60)
    outcome = np.where(x[0] + rng.normal(0, 0.5, 60) > 0, "sick", "well")
    features = pd.DataFrame({"a": x[0], "b": x[1]})
    features.set_axis([f"S{n}" for n in names]).to_csv(folder / "features.csv", index_label="sample")
    outcomes = pd.DataFrame({"sample": [f"P{n}" for n in rng.permutation(names)], "outcome": outcome})
    outcomes.to_csv(folder / "outcomes.csv", index=False)
    counts = [f"{count:,}".replace(",", ".") for count in rng.integers(1001, 9999, 60)]
    features.assign(cells=counts, outcome=outcome).to_csv(folder / "thousands.csv", index=False, sep=";", decimal=",")
    pyreadstat.write_sav(
        features.assign(region=rng.integers(1, 9, 60), smoker=rng.choice(["yes", "no", "NA"], 60), outcome=outcome),
        folder / "survey.sav",
        variable_measure={"region": "nominal"},
    )


def save_blank(_figure, path):
    for ending in style.FORMATS:
        path.with_suffix(f".{ending}").touch()


def sweep_of(argv):
    given = {word.partition("=")[0] for word in argv}
    if any(word.startswith("learner=") and "svm" not in word for word in argv):
        given.add("search.C")
    if "preset=fast" in argv:  # Its inner folds are the other outer ones.
        given.add("cv.inner")
    words = [*argv] + [word for word in QUICK if word.partition("=")[0] not in given]
    before = set(Path().glob("outputs/sweeps/*"))
    with suppress(KeyboardInterrupt):
        assert run(words) in (0, 1), argv
    (sweep,) = set(Path().glob("outputs/sweeps/*")) - before
    return sweep


def interrupted(argv):
    """After the first fold of its second job."""
    tested_fold, before = nested.tested_fold, set(Path().glob("outputs/sweeps/*"))

    def stopping(*arguments):
        (sweep,) = set(Path().glob("outputs/sweeps/*")) - before
        if any(sweep.glob("1-*/checkpoints/fold-*")):
            raise KeyboardInterrupt
        return tested_fold(*arguments)

    with patch.object(nested, "tested_fold", stopping):
        return sweep_of([*argv, "n_jobs=1"])


def saved_from_python():
    """One study that can be run again from its config, and one whose rows and pipeline were given only in Python."""
    data = pipeline.read_data("data/visits.csv")
    frame = pd.read_csv("data/clinic.csv")
    frame[["marker", "age", "smoker"]].to_csv("data/columns.csv", index=False)
    studies = {
        "python_file": pipeline.nested_cv(data, kernel="linear", C=[1, 8], outer=3, inner=2, probability=True),
        "python_pipeline": pipeline.nested_cv(
            frame[["marker", "age", "smoker"]],
            frame.outcome,
            learner=make_pipeline(StandardScaler(), LogisticRegression()),
            params={"logisticregression__C": [0.1, 1]},
            outer=3,
            inner=2,
        ),
    }
    sweeps = {
        name: Path(study.save("outputs")).resolve().parent.relative_to(Path.cwd()) for name, study in studies.items()
    }
    for study in studies.values():
        study.track()
    return sweeps


def entry(name, sweep):
    """Also writes what each of its models predicts."""
    dataset = json.loads((sweep / "sweep.json").read_text())["jobs"][0]["config"]["dataset"]
    rows = {"moons": "data/points.csv"}.get(dataset["name"], dataset["path"])
    rows = "data/columns.csv" if name == "python_pipeline" else rows
    rows = rows and str(Path(rows).resolve().relative_to(Path.cwd()))
    for number, record in enumerate(sorted(sweep.glob("*/result.json")) if rows else ()):
        assert run(["predict", str(record.parent), rows, "-o", f"predicted/{name}-{number}.csv", *TRUST]) == 0, name
    return {"sweep": str(sweep), "rows": rows}


def main(released):
    assert Path(pipeline.__file__).is_relative_to(released), f"{pipeline.__file__} is not the release"
    is_first = not hasattr(pipeline, "load_study")
    write_data(Path("data")), write_clinic(Path("data")), write_doubtful(Path("data"))
    Path("own_kernel.py").write_text(KERNEL), Path("own_code.py").write_text(PIPELINE)
    Path("data/points.csv").write_text("x1,x2\n0.1,0.9\n1.2,-0.4\n0.5,0.3\n")
    Path("predicted").mkdir(), Path("../manual").mkdir()
    with chdir("../manual"):
        test_manual.write_files()

    twice = INTERRUPTED | ({} if is_first else INTERRUPTED_SINCE_2)
    once = STUDIES | ({} if is_first else STUDIES_SINCE_2) | {f"whole_{name}": argv for name, argv in twice.items()}
    sweeps = {name: sweep_of(argv) for name, argv in KINDS.items()}
    if not is_first:  # Drawing takes most of the time, and the first studies have real pictures.
        style._save = save_blank
    sweeps |= {name: sweep_of(argv) for name, argv in once.items()} | ({} if is_first else saved_from_python())
    index = {
        "finished": {name: entry(name, sweep) for name, sweep in sweeps.items()},
        "unfinished": {name: str(interrupted(argv)) for name, argv in twice.items()},
        "commands": list(dict.fromkeys(test_manual.ARGUMENTS)),
    }
    if not is_first:
        assert run(["evaluate", str(next(sweeps["learners"].glob("0-*"))), "data/clinic.xlsx", "-o", "evaluation"]) == 0
    Path("index.json").write_text(json.dumps(index, indent=2))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
