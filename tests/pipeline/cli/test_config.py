import re
from pathlib import Path

import pytest

from pipeline.config import CONFIG_DIR, GROUPS
from pipeline.sweeps.settings import options


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("kernel.sigam=2", "no setting kernel.sigam. Did you mean kernel.sigma?"),
        ("+cv.folds=3", "no setting cv.folds"),
        ("C=1", "Did you mean search.C?"),
        ("kernel=rfb", "no kernel 'rfb'. Did you mean rbf.*linear"),
        ("-m solver=smo,libsvm", "no solver 'libsvm'"),
        ("kernel=rbf kernel.gamma=0.125", "kernel.sigma=2"),
        ("kernel=linear kernel.degree=2", "belongs to kernel=polynomial"),
        ("solver.backend=SCS", "belongs to solver=cvxpy"),
        ("dataset.path=mine.csv", "belongs to dataset=file"),
        ("dataset=file", "add dataset.path"),
        ("dataset=file dataset.path=nowhere(1).csv", r"nowhere\(1\).csv"),
        ("kernel=rbf,linear", "Add -m"),
        ("search.C=1,10", r"'search.C=\[1,10\]'"),
        ("search.C=[1,-1]", "search.C must be a finite number above 0"),
        ("search.C=[1,", "Cannot read"),
        ("search.metric=auc", "one of accuracy"),
        ("kernel=polynomial kernel.degree=1.5", "whole number"),
        ("-m cv.outer=5,1", "cv.outer must be a whole number of at least 2"),
        ("cv.inner=many", "cv.inner: .*'many'"),
        ("cv.outer=400", "too many folds"),
        ("prior.quantile=50", "between 0 and 1"),
        ("preprocess.scale=standart", "Did you mean standard?"),
        ("model.class_weight={benin:2}", "Did you mean benign?"),
        ("solver.tol=0", "solver.tol"),
        ("default_grids=3", "a grid for each name"),
        ("dataset.task=ranking", "dataset.task must be one of classification, regression"),
        ("seed=-1", "seed"),
        ("n_jobs=0", "n_jobs"),
        ("memory_gb=0", "memory_gb"),
        ("-m output_dir=a,b", "the same for all jobs"),
        ("cv.scheme=leave_one_group_out", "dataset.groups"),
        ("cv.scheme=time cv.repeats=2", "no randomness"),
        ("dataset=iris dataset.positive=setosa", "needs two classes"),
        ("dataset.positive=malignent", "Did you mean malignant?"),
        ("dataset=openml", "add dataset.id"),
        ("predict nowhere new.csv -o out.csv", "holds no saved model"),
        (f"predict {'0' * 32} new.csv -o out.csv", "no model for run"),
        ("kernel=spectrum", "does not suit vectors. These do: linear, polynomial, rbf"),
        ("kernel=hellinger", "preprocess.scale=none"),
        ("kernel=composite kernel.expression=-0.5*rbf", "not be positive semidefinite"),
        ("kernel=composite kernel.expression=rbf+polynomial(degree=1.5)", "fractional power"),
        ("kernel=composite kernel.expression=rbf+spectrum", "different kinds of data"),
        ("kernel=composite kernel.expression=rbf(sigam=1)", "Did you mean sigma?"),
        ("kernel.columns=[mean_radios]", "Did you mean mean radius?"),
        ("kernel=auto kernel.k=3", "none of the families"),
        ("kernel=custom", "needs kernel.function"),
        ("kernel=custom kernel.function=nowhere.f", "Put nowhere.py in the working directory"),
        ("dataset=gram dataset.path=k.csv", "add dataset.labels"),
        ("dataset=graphs dataset.path=.", "ends in _A.txt"),
        ("experiment=hard_margin,sigma_range -m", "one at a time"),
        ("report.margin=0", "report.margin"),
        ("report.permutations=-1", "report.permutations"),
        ("report outputs", "not a sweep's folder"),
        ("resume nowhere", "does not exist"),
        ("reproduce nowhere seed=1", "cannot change seed"),
        ("hydra/launcher=slurm -m", "submitit_slurm"),
        ("search.c=1", "Did you mean search.C?"),
        ("kernel=gaussian", "Did you mean rbf"),
        ("predcit a b", "Did you mean predict"),
        ("rbf", "neither a command nor"),
        ("--fast", "neither a command nor"),
        ("--resolve", "Add --cfg job"),
        ("--cfg jobs", "invalid choice"),
        ("--config-name other", "neither a command nor"),
        ("tracking.uri=file:./mlruns", "no longer tracks in folders"),
        ("tracking.uri=mlruns", "no longer tracks in folders"),
        ("hydra.sweep.dir=elsewhere", "no effect.*output_dir"),
        ("hydra.run.dir=elsewhere", "no effect.*output_dir"),
        ("dataset=file dataset.path=a.csv dataset.drop=a,b", r"'dataset.drop=\[a,b\]' for all of them"),
        ("model.class_weight={>50K:many}", "a number for each label"),
        ("dataset=file dataset.path=a.csv dataset.test_labels=y.csv", "needs dataset.test_path"),
        ("ui --output-dir elsewhere", "no MLflow store"),
    ],
)
def test_a_mistake_is_refused_before_any_work(line, message, command):
    done = command(*line.split())
    assert done.status == 2
    assert re.search(message, done.stderr)
    assert (done.stderr.splitlines()[-1][:7], "Traceback" in done.stderr, done.stdout) == ("Error: ", False, "")
    assert (done.folders, done.runs) == ([], [])


@pytest.mark.parametrize(
    "key", ["search.C", "prior.quantile", "prior.sample_size", "preprocess.scale", "preprocess.relevance", "cv.outer"]
)
def test_a_key_that_needs_a_value_is_not_null(key, command):
    done = command(f"{key}=null")
    assert (done.status, key in done.stderr, done.folders) == (2, True, [])


def test_help_lists_the_users_options_and_values_and_runs_nothing(command):
    Path("mine/kernel").mkdir(parents=True)
    Path("mine/kernel/cubic.yaml").write_text("name: polynomial\ndegree: 3\n")
    done = command("--config-dir", "mine", "kernel=cubic,rbf", "tracking.uri=http://ann:secret@127.0.0.1:1", "--help")
    assert done.status == 0
    assert re.search(r"^  kernel=polynomial +the kernel family: auto, composite, cubic, ", done.stdout, re.MULTILINE)
    assert re.search(r"^  kernel.degree=3 +the polynomial's degree", done.stdout, re.MULTILINE)
    assert "secret" not in done.stdout
    assert not Path("outputs/sweeps").exists()


def test_flags_that_inform_run_nothing(command):
    assert "  name: linear\n" in command("-m", "kernel=linear,rbf", "--cfg", "job", "--resolve").stdout
    assert "kernel/rbf" in command("--info", "defaults").stdout
    assert re.fullmatch(r"kernelsweep \d+\.\d+\.\d+\n", command("--version").stdout)
    assert not Path("outputs/sweeps").exists()


@pytest.mark.parametrize("group", GROUPS)
def test_each_option_has_a_config_file(group):
    files = {path.stem for path in (CONFIG_DIR / group).glob("*.yaml")}
    assert files - {"rbf_or_laplace"} == set(options(group))  # That one is auto with two families.
