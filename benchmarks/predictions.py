"""Each prediction's interval, set and flag on fresh rows, and what they add to the time of predicting."""

import statistics
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.measurement import Work, print_header, print_row, seconds_of
from benchmarks.tables import Table, listed
from pipeline import Model, nested_cv, read_data
from pipeline.data.readers import ReadOptions
from pipeline.data.sample import Sample
from pipeline.results.new_rows import predict_file

ROWS, PREDICTED_ROWS, ROUNDS = 600, 100_000, 5
STRANGERS = {"table salt": "[Na+].[Cl-]", "cisplatin": "N.N.Cl[Pt]Cl"}
QUICK: dict[str, Any] = {"repeats": 1, "progress": False, "independent": True}


def _frame(sample: Sample) -> pd.DataFrame:
    frame = pd.DataFrame(sample.X).add_prefix("x")
    return frame.astype({f"x{at}": "category" for at in sample.layout.categorical})


def _on_fresh_rows(table: Table, seed: int, **keywords: Any) -> tuple[pd.DataFrame, Sample]:
    train, test = table.split(ROWS, seed)
    kept = list(_frame(train))
    model = nested_cv(_frame(train), train.y, task=train.task, keep=kept, random_state=seed, **QUICK, **keywords).model
    return model.predict_frame(_frame(test)), test


def _measures(found: pd.DataFrame, y: Any) -> list[float]:
    """The coverage, the width over that of a constant band with the same coverage, and the share that is unusual."""
    covered = float(np.mean((found["low"] <= y) & (y <= found["high"])))
    constant = 2 * np.quantile(np.abs(found["prediction"] - y), covered)
    return [covered, float((found["high"] - found["low"]).mean() / constant), float(found["unusual"].mean())]


def _line(title: str, measures: Any) -> list[str]:
    covered, width, unusual = np.mean(measures, axis=0)
    return [title, f"{covered:.1%}", f"{width:.2f}", f"{unusual:.1%}"]


def on_tables(folder: Path, seeds: int) -> None:
    print_header("Regression", "Covered", "Width over a constant band's", "Unusual")
    every = []
    for table in (table for table in listed(folder) if not len(table.sample.classes)):
        runs = (_on_fresh_rows(table, seed) for seed in range(seeds))
        every.append(np.mean([_measures(found, test.y) for found, test in runs], axis=0))
        print_row(_line(table.name, every[-1:]))
    print_row(_line("mean", every))
    print()


def on_classes(folder: Path, seeds: int) -> None:
    print_header("Classes, 90% sets", "Tables", "Covered", "The rarest class", "Labels in a set", "Unusual")
    lines = []
    for table in (table for table in listed(folder) if len(table.sample.classes)):
        found, test = _on_fresh_rows(table, 0, coverage=0.9)
        sets = found["set"].str.split("|")
        hits = np.array([str(label) in own for label, own in zip(test.y, sets, strict=True)])
        lines.append(
            [hits.mean(), hits[test.y == test.rarer_class()].mean(), sets.map(len).mean(), found["unusual"].mean()]
        )
    covered, rarest, size, unusual = np.mean(lines, axis=0)
    print_row(["mean", str(len(lines)), f"{covered:.1%}", f"{rarest:.1%}", f"{size:.2f}", f"{unusual:.1%}"])
    print()


def growing_noise(rows: int, seed: int) -> tuple[Any, Any]:
    """It grows tenfold with the first of five features, on which the mean does not depend."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, 5))
    return X, 3 * np.sin(3 * X[:, 1]) + 2 * X[:, 2] + (0.1 + 0.9 * X[:, 0]) * rng.normal(size=rows)


def on_hard_rows(folder: Path, seeds: int) -> None:
    print_header("Rows", "Covered", "Width over a constant band's", "Unusual")
    every, noisiest = [], []
    for seed in range(seeds):
        X, y = growing_noise(ROWS + 5000, seed)
        found = nested_cv(X[:ROWS], y[:ROWS], **QUICK).model.predict_frame(X[ROWS:])
        every.append(_measures(found, y[ROWS:]))
        noisiest.append(_measures(found[(part := X[ROWS:, 0] > 0.8)], y[ROWS:][part]))
    print_row(_line("noise that grows with a feature", every))
    print_row([*_line("its noisiest fifth", noisiest)[:2], "", ""])
    target = "measured log solubility in mols per litre"
    data = read_data(folder / "molecules/ESOL.csv", target=target, molecules="smiles", drop="*")
    for scheme in ("scaffold", "stratified"):
        study = nested_cv(data, scheme=scheme, repeats=1, progress=False)
        assert study.coverage
        parts = {"all": study.coverage} | {part.name: part for part in study.coverage.parts}
        for name in ("all", "the least familiar fifth"):
            print_row([f"ESOL, {scheme} folds, {name}", f"{parts[name].mean:.1%}", "", ""])
        flags = study.model.predict_frame(list(STRANGERS.values()))["unusual"]
        print_row([f"ESOL, {scheme} folds, {' and '.join(STRANGERS)}", "", "", ", ".join(map(str, flags))])
    print()


def _ratio(new: Work, old: Work) -> str:
    times = [(seconds_of(new), seconds_of(old)) for _ in range(ROUNDS)]
    return f"{statistics.median(a for a, _ in times):.2f} s ({statistics.median(a / b for a, b in times):.2f}×)"


def in_time(folder: Path, seeds: int) -> None:
    """Against the same model without its new parts."""
    print_header(f"{PREDICTED_ROWS:,} rows of 20 columns", "From file to file", "In Python")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1000 + PREDICTED_ROWS, 20)).round(4)).add_prefix("x")
    y, new = np.sin(frame["x0"][:1000]) + frame["x1"][:1000] + rng.normal(0, 0.5, 1000), frame[1000:]
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        new.to_csv(path := Path(scratch, "new.csv"), index=False)

        def as_command(model: Model) -> Work:
            return lambda: predict_file(model, path, Path(scratch, "out.csv"), [], ReadOptions(), None)

        for title, target, learner in (("SVR", y, "svm"), ("SVM", y > 0, "svm"), ("ridge", y, "ridge")):
            model = nested_cv(frame[:1000], target, learner=learner, **QUICK).model
            pair = model, replace(model, familiarity=None, band=None)
            in_python = (lambda one=one: one.predict_frame(new) for one in pair)
            print_row([title, _ratio(*map(as_command, pair)), _ratio(*in_python)])


PARTS = {"tables": on_tables, "classes": on_classes, "hard": on_hard_rows, "time": in_time}
