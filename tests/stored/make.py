"""Writes the fixtures of a stored format from generated data: `python tests/stored/make.py NEW_FOLDER`."""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline import load_model
from pipeline.cli.main import run as run_command
from pipeline.data.kinds import KINDS
from pipeline.data.kinds.batch import Remarks
from pipeline.data.readers import ReadOptions
from pipeline.tracking.environment import UNKNOWN_SOURCE

ROWS = 30
QUICK = ("cv.outer=2", "cv.inner=2", "cv.repeats=1", "cv.independent=true")
TABLE = ("dataset=file", "dataset.path=data/table.csv")
NUMBERS = ("dataset=file", "dataset.path=data/numbers.csv")
ONE = ("kernel.scale=1", "search.C=8")
STUDIES = {
    "vector": (*TABLE, "kernel.scale=[0.5,1]", "model.probability=true"),
    "composite": (
        *TABLE,
        "kernel=composite",
        "kernel.expression=0.5*rbf(scale=1,columns=[a,kind])+normalised(linear)**2",
    ),
    "sparse": ("dataset=file", "dataset.path=data/sparse.svm", "kernel=polynomial", "preprocess.scale=none"),
    "string": (
        "dataset=strings",
        "dataset.path=data/strings.csv",
        "kernel=composite",
        "kernel.expression=spectrum(k=2)+subsequence(k=3)",
    ),
    "graph": (
        "dataset=graphs",
        "dataset.path=data/graphs",
        "kernel=composite",
        "kernel.expression=weisfeiler_lehman(h=2)*shortest_path",
    ),
    "set": (
        "dataset=sets",
        "dataset.path=data/sets.csv",
        "kernel=composite",
        "kernel.expression=mean_embedding(scale=1)+embedding_rbf(linear)",
    ),
    "gram": ("dataset=gram", "dataset.path=data/gram.csv", "dataset.labels=data/labels.txt"),
    "logistic": (*TABLE, "learner=logistic", "model.probability=true"),
    "forest": (*TABLE, "learner=forest", "learner.params={n_estimators:2,max_depth:2}"),
    "steps": (
        *TABLE,
        *("kernel=laplace", "preprocess.scale=quantile", "preprocess.select=3", "preprocess.pca=2"),
        "preprocess.relevance=true",
    ),
    "transformer": (*TABLE, "preprocess.function=sklearn.preprocessing.Normalizer"),
    "threshold": (*TABLE, "dataset.positive=[mid,high]", "model.threshold=youden"),
    "svr": NUMBERS,
    "local_svm": ("dataset=file", "dataset.path=data/long.csv", "learner=local_svm", "learner.cell_size=50", *ONE),
    "local_svr": (
        *("dataset=file", "dataset.path=data/long.csv", "dataset.target=a"),
        *("learner=local_svm", "learner.cell_size=50", *ONE),
    ),
    "ridge": (*NUMBERS, "learner=ridge"),
    "regression_forest": (*NUMBERS, "learner=forest", "learner.params={n_estimators:2,max_depth:2}"),
    "boosting": (*TABLE, "learner=boosting", "learner.params={max_iter:2,max_leaf_nodes:3,min_samples_leaf:2}"),
    "kernel_ridge_classes": (*TABLE, "learner=kernel_ridge", "kernel=manhattan"),
    "kernel_ridge": (*NUMBERS, "learner=kernel_ridge"),
    "ensemble_classes": (*TABLE, "learner=ensemble"),
    "ensemble": (*NUMBERS, "learner=ensemble"),
    "label_sets": (*TABLE, "model.coverage=0.8", "model.class_weight={low:3}"),
    "blocks": (*TABLE, "dataset.blocks={first:[a],second:[b,kind]}"),
    "deconfounded": (*NUMBERS, "dataset.confounds=[kind]", "preprocess.deconfound=combat"),
    "text": ("dataset=file", "dataset.path=data/notes.csv", "dataset.text=note"),
    "molecules": ("dataset=file", "dataset.path=data/molecules.csv", "dataset.molecules=smiles"),
}


def write_data(folder):
    rng, y = np.random.default_rng(0), np.arange(ROWS) % 3
    labels, X = np.array(["low", "mid", "high"])[y], (rng.normal(size=(ROWS, 2)) + y[:, None]).round(2)
    (folder / "graphs").mkdir(parents=True)
    table = pd.DataFrame(
        {"a": X[:, 0], "b": np.append(np.nan, X[1:, 1]), "kind": rng.choice(["u", "v"], ROWS), "y": labels}
    )
    table.to_csv(folder / "table.csv", index=False)
    table.assign(y=(100 + 10 * X.sum(axis=1) + y).round(1)).to_csv(folder / "numbers.csv", index=False)
    pd.concat([table.assign(a=table.a + shift) for shift in (0, 5, 10)]).to_csv(folder / "long.csv", index=False)
    (folder / "sparse.svm").write_text(
        "".join(f"{code} {1 + code}:{a} {4 + n % 9}:{b}\n" for n, (code, (a, b)) in enumerate(zip(y, X, strict=True)))
    )
    texts = ["".join(rng.choice(list("aé猫"), 9, p=np.roll([0.6, 0.3, 0.1], code))) for code in y]
    pd.DataFrame({"text": texts, "y": labels}).to_csv(folder / "strings.csv", index=False)
    points = {
        "bag": [f"b{n // 3}" for n in range(3 * ROWS)],
        "x": rng.normal(y.repeat(3)).round(2),
        "y": labels.repeat(3),
    }
    pd.DataFrame(points).to_csv(folder / "sets.csv", index=False)
    np.savetxt(folder / "gram.csv", X @ X.T, "%.4f", ",")
    np.savetxt(folder / "labels.txt", labels, "%s")
    edges = [
        f"{5 * n + 1 + a}, {5 * n + 1 + b}"
        for n in range(ROWS)
        for a in range(5)
        for b in range(a)
        if rng.random() < 0.3 + 0.25 * y[n]
    ]
    files = {
        "A": edges,
        "graph_indicator": np.arange(5 * ROWS) // 5 + 1,
        "node_labels": rng.integers(2, size=5 * ROWS),
        "graph_labels": labels,
    }
    notes = [" ".join(rng.choice(["red", "wet", "old"], 4, p=np.roll([0.6, 0.3, 0.1], code))) for code in y]
    pd.DataFrame({"a": X[:, 0], "note": notes, "y": labels}).to_csv(folder / "notes.csv", index=False)
    smiles = ["C" * (1 + n // 3) + ("O", "N", "Cl")[code] for n, code in enumerate(y)]
    pd.DataFrame({"smiles": smiles, "y": labels}).to_csv(folder / "molecules.csv", index=False)
    for name, lines in files.items():
        (folder / f"graphs/G_{name}.txt").write_text("".join(f"{line}\n" for line in lines))


def main(target):
    target.mkdir()
    work = Path(tempfile.mkdtemp(prefix="kernelsweep-"))
    write_data(work / "data")
    expected = {}
    for name, argv in STUDIES.items():
        output = "outputs" if name == "vector" else "others"
        grid = [] if any(word.startswith("learner=") for word in argv) else ["search.C=[1,8]"]
        with chdir(work):
            assert run_command([*argv, *grid, *QUICK, f"output_dir={output}"]) == 0
        run = max(work.glob(f"{output}/sweeps/*/0-*"), key=lambda path: path.stat().st_mtime)
        shutil.copytree(run / "model", target / "models" / name)
        data = next(word for word in argv if word.startswith("dataset.path=")).partition("=")[2]
        model = load_model(run)
        expected[name] = {"data": data, "decisions": decisions(model, work / data).round(10).tolist()}
    (target / "expected.json").write_text(json.dumps(expected) + "\n")
    shutil.copytree(work / "data", target / "data")
    shutil.copytree(
        work / "outputs/sweeps",
        target / "outputs/sweeps",
        ignore=shutil.ignore_patterns(".*", "figures", "*.png", "report.html", "*.docx"),
    )
    shutil.copytree(
        work / "outputs/artifacts",
        target / "outputs/artifacts",
        ignore=shutil.ignore_patterns("figures", "plots", "*.png", "report.html", "*.docx"),
    )
    (target / "mlflow.sql").write_text("\n".join(sqlite3.connect(work / "outputs/mlflow.db").iterdump()) + "\n")
    for path in target.rglob("requirements.txt"):  # Its first line says where this checkout is.
        path.write_text(f"{UNKNOWN_SOURCE}\n" + path.read_text().partition("\n")[2])
    shutil.rmtree(work)


def decisions(model, path):
    """[class, row], or a regression's predictions, for the file as `predict` reads it."""
    (batch,) = KINDS[model.layout.kind].read_new(
        model.layout, path, ReadOptions(expected=model.layout.header), Remarks()
    )
    predicted, ranked = model.decide(batch.X)
    return predicted if ranked is None else ranked


if __name__ == "__main__":
    main(Path(sys.argv[1]))
