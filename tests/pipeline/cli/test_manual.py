"""The commands in the README and the manual, on generated files with the names that they use."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from pipeline.cli.arguments import parse_arguments
from pipeline.cli.composition import compose_sweep
from pipeline.cli.main import COMMANDS

ROOT = Path(__file__).parents[3]
PAGES = "".join(page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
LINES = [line for block in re.findall(r"```sh\n(.*?)```", PAGES, re.DOTALL) for line in block.splitlines()]
ARGUMENTS = [
    tuple(shlex.split(found[1], comments=True))
    for line in LINES
    if (found := re.match(r"(?:\S+=\S+ )?python -m pipeline (.*)", line))
]
QUICK = ("search.C=1", "cv.outer=2", "cv.inner=2")
# The tests of launchers, clusters and servers run these with what they need.
NEEDS_MORE = ("hydra/launcher=", "cluster.scheduler=", "tracking.uri=")


def write_files():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X.assign(diagnosis=y)[1::9].to_csv("other_site.csv", index=False)
    X, y, made = X[::9], y[::9], ROOT / "tests/stored/1/data"
    X.assign(diagnosis=y).to_excel("patients.xlsx", index=False)
    X.rename(columns={"mean texture": "logS"}).to_csv("compounds.csv", index=False)
    sites = np.resize(["Cleveland", "Hungary", "VA Long Beach"], len(X))
    X.assign(id=X.index, dataset_location=sites, grade=3 * y + X.index % 2).to_csv("heart.csv", index=False)
    X.assign(patient=X.index).to_csv("new.csv", index=False)
    pd.read_csv(made / "strings.csv").to_csv("messages.tsv", sep="\t", index=False)
    pd.read_csv(made / "sets.csv").rename(columns={"bag": "patient"}).to_csv("cells.csv", index=False)
    shutil.make_archive("MUTAG", "zip", made, "graphs")
    np.save("K.npy", np.corrcoef(X)), y.to_csv("labels.csv", index=False)
    X.rename(index="S{}".format).T.to_csv("counts.tsv", sep="\t"), y.rename(index="S{}".format).to_csv("samples.csv")
    X.assign(patient=np.arange(len(X)) // 2, diagnosis=y).to_csv("visits.csv", index=False)
    people = pd.DataFrame({"age": 40 + X.index % 31, "sex": np.resize(["f", "m"], len(X)), "diagnosis": y})
    X.add_prefix("g_").join(people).to_csv("cohort.csv", index=False)
    X.assign(site=sites).join(people).to_csv("brains.csv", index=False)
    for name, columns in {"mrna": X.iloc[:, :20], "mirna": X.iloc[:, 20:], "pheno": y}.items():
        columns.rename(index="S{}".format).to_csv(f"{name}.csv", index_label="sample")
    rings = [f"C1{'C' * size}{atom}1" for size in range(1, 5) for atom in "CON"]
    smiles = ["C" * length + ring for ring in rings for length in range(1, 6)]
    random = np.random.RandomState(0)
    assay = pd.DataFrame({"smiles": smiles, "purity": random.rand(len(smiles))})
    assay.assign(logS=random.normal(-0.4 * assay.smiles.str.len())).to_csv("assay.csv", index=False)
    Path("mine/kernel").mkdir(parents=True)
    Path("mine/my_kernels.py").write_text(re.search("```py\n(.*?)```", PAGES, re.DOTALL)[1])
    Path("mine/kernel/laplacian.yaml").write_text(re.search("```yaml\n(name: custom.*?)```", PAGES, re.DOTALL)[1])


@pytest.mark.slow
def test_every_command_works(command, small_sweep):
    write_files()
    (run,) = command("kernel=linear", "dataset=file", "dataset.path=patients.xlsx", *QUICK).folders
    places = {
        "outputs/sweeps/SWEEP/RUN": run,
        "RUN": run,
        "outputs/sweeps/SWEEP": run.parent,
        "outputs/sweeps/OTHER": small_sweep,
    }
    assert len(ARGUMENTS) > 20
    for words in dict.fromkeys(ARGUMENTS):
        if any(word.startswith(NEEDS_MORE) for word in words):
            assert compose_sweep(parse_arguments(list(words)))[0]
        elif words[0] != "ui":  # It never ends, and has a test of its own.
            quick = QUICK[1:] if "learner=forest" in words else QUICK
            quick = QUICK[:1] if {"preset=fast", "cv.share_folds=true"} & {*words} else quick
            done = command(*(places.get(word, word) for word in words), *([] if words[0] in COMMANDS else quick))
            assert done.status == 0, (words, done.stderr)
