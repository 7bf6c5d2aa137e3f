"""Test errors of `preset=accurate` beside the default SVM, a tuned linear model and untuned ensembles."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn import ensemble
from sklearn.model_selection import train_test_split

from benchmarks.measurement import print_header, print_row
from pipeline.api.keywords import as_keys, composed
from pipeline.config import REGRESSION, DatasetConfig
from pipeline.data.builtin import BUILTIN
from pipeline.data.sample import Sample
from pipeline.learners.model import Model
from pipeline.selection.design import Design
from pipeline.selection.executor import Executor
from pipeline.selection.nested import select
from pipeline.selection.resampling import Resampling
from pipeline.support.arrays import Floats, Indices
from pipeline.support.workspace import Workspace
from pipeline.sweeps.builder import build_search
from pipeline.sweeps.datasets import load_dataset
from pipeline.sweeps.defaults import FOR_A_RARE_CLASS, settled

MOST_TRAINING_ROWS, MOST_TEST_ROWS = 1000, 4000
METHODS = ("default", "accurate", "linear", "forest", "boosting")
TWO, SEVERAL, OTHER = "two-classes", "several-classes", "further-classes"
# Files in the folder, or built-in sets, each with its target where that is not the last column.
TABLES: dict[str, dict[str, Any]] = {
    TWO: {
        **dict.fromkeys(["crx/crx.data", "arff/credit.g.arff", "tabular/colic.arff", "tabular/cylinder.bands.arff"]),
        **dict.fromkeys(["spambase/spambase.arff", "magic04/magic04.data", "svmguide1/svmguide1"]),
        **{"svmguide3/svmguide3": None, "tabular/covtype.csv": 0},
        **dict.fromkeys(["tabular/splice.arff", "arff/hypothyroid.arff"]),
    },
    SEVERAL: dict.fromkeys(
        [
            *("svmguide2/svmguide2", "segment/segment.arff", "pendigits/pendigits.arff", "letter/letter.arff"),
            "winequality/winequality-red.csv",
        ]
    ),
    REGRESSION: {
        **dict.fromkeys(f"regression/{name}.txt" for name in ("yacht", "energy", "concrete", "kin8nm")),
        **dict.fromkeys(["regression/abalone.arff", "regression/solubility_train.csv"]),
        "regression/california.csv": "median_house_value",
    },
    # These had no part in choosing the preset.
    OTHER: {
        **dict.fromkeys(["breast_cancer", "digits", "heart_scale/heart_scale", "raisin/Raisin_Dataset.xlsx"]),
        **{"titanic_kaggle/train.csv": "Survived", "keel/banana.dat": None, "a9a/a9a.t": None},
    },
}


def compare(folder: Path, tables: Sequence[str], seeds: Sequence[int]) -> None:
    for table in tables:
        regression = table == REGRESSION
        print(f"{table}: {'RMSE' if regression else 'error in %'} ± its standard error over {len(seeds)} splits\n")
        print_header("Data", "Training rows", *METHODS)
        results = []
        for source in TABLES[table]:
            name, sample = loaded(folder, table, source)
            results.append(np.array(joblib.Parallel(-1)(joblib.delayed(_trial)(sample, seed) for seed in seeds)))
            cells = (_with_error(errors, ".3g" if regression else ".1f") for errors in results[-1][:, :, 0].T)
            print_row([name, f"{len(divided(sample, 0)[0]):,}", *cells])
        errors, seconds = np.array(results).transpose(3, 2, 0, 1)
        _summarise(errors, seconds, regression)
        print()


def _summarise(errors: Floats, seconds: Floats, regression: bool) -> None:
    """Both are [method, data set, split]."""
    means, times = errors.mean(axis=2), seconds.mean(axis=2)
    if regression:
        logs = np.log(means / means[0])
        cells = (f"{np.exp(one.mean()):.3f} ± {np.exp(one.mean()) * _standard_error(one):.3f}" for one in logs[1:])
        print_row(["geometric mean, over the default's", "", "1", *cells])
    else:
        print_row(["mean", "", *(f"{mean:.2f}" for mean in means.mean(axis=1))])
        print_row(["minus the default's", "", "", *(_with_error(one - means[0], "+.2f") for one in means[1:])])
    print_row(["seconds, mean", "", *(f"{one.mean():.2f}" for one in times)])
    ratios = (f"{statistics.geometric_mean(one / times[0]):.1f}× ({max(one / times[0]):.1f}×)" for one in times[1:])
    print_row(["time over the default's: geometric mean (most)", "", "1", *ratios])


def _standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))


def _with_error(values: Floats, form: str) -> str:
    error = format(_standard_error(values), ".2g" if form.endswith("g") else form.lstrip("+"))
    return f"{format(values.mean(), form) if abs(values.mean()) < 1000 else f'{values.mean():,.0f}'} ± {_plain(error)}"


def _plain(number: str) -> str:
    return f"{float(number):,.0f}" if "e+" in number else number


def loaded(folder: Path, table: str, source: str) -> tuple[str, Sample]:
    config = DatasetConfig("file", str(folder / source), target=TABLES[table][source])
    config.task = REGRESSION if table == REGRESSION else None
    dataset = load_dataset(DatasetConfig(source) if source in BUILTIN else config)
    sample = dataset.sample
    if table == TWO:
        largest = sample.y == sample.class_counts().argmax()
        sample = replace(sample, y=largest.astype(np.int64), classes=np.array(["rest", "largest"]))
    return dataset.name if dataset.name != "train" else Path(source).parent.name, sample


def divided(sample: Sample, seed: int) -> tuple[Indices, Indices]:
    size, strata = min(MOST_TRAINING_ROWS, 2 * len(sample) // 3), None if sample.task == REGRESSION else sample.y
    train, test = train_test_split(np.arange(len(sample)), train_size=size, random_state=seed, stratify=strata)
    return train, test[:MOST_TEST_ROWS]


def _trial(sample: Sample, seed: int) -> list[tuple[float, float]]:
    """Each method's test error, and its seconds on one thread."""
    train, test = map(sample.take, divided(sample, seed))
    results = []
    for method in METHODS:
        started = time.perf_counter()
        model = _fitted(method, train, seed)
        seconds, predicted = time.perf_counter() - started, model.decide(test.X)[0]
        errors = (predicted - test.y).astype(float)
        error = np.sqrt(np.mean(errors**2)) if test.task == REGRESSION else 100 * np.mean(errors != 0)
        results.append((float(error), seconds))
    return results


def _fitted(method: str, train: Sample, seed: int) -> Model:
    """All get the same encoded features."""
    regression = train.task == REGRESSION
    learner: Any = ("ridge" if regression else "logistic") if method == "linear" else "svm"
    if is_untuned := method in ("forest", "boosting"):
        kind = "RandomForest" if method == "forest" else "HistGradientBoosting"
        learner = getattr(ensemble, kind + ("Regressor" if regression else "Classifier"))()
    keys = as_keys({"learner": learner, "preset": "accurate" if method == "accurate" else None, "random_state": seed})
    search = build_search(settled([(composed(keys, {}), train)], FOR_A_RARE_CLASS)[0])
    if is_untuned:
        search, train = search.prepared(train)
        return search.fit(train, search.candidates[0], Workspace())
    return select(Executor(Design.flat(train, search, Resampling()), 1))[1]
