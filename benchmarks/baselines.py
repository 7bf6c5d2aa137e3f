"""Whether the other learners' default grids are fair: each against the same estimator as scikit-learn ships it."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.measurement import print_header, print_row
from pipeline.config import DatasetConfig
from pipeline.data.sample import Sample
from pipeline.learners.custom_estimator import CustomEstimator
from pipeline.learners.learner import Learner, learners
from pipeline.learners.training import Recipe
from pipeline.selection.design import Design
from pipeline.selection.executor import Executor
from pipeline.selection.nested import run_study
from pipeline.selection.resampling import Resampling
from pipeline.selection.search import Search
from pipeline.support.resources import available_cores
from pipeline.sweeps.datasets import load_dataset
from pipeline.tasks import find_metric

UNTUNED: dict[str, Any] = {
    "logistic": LogisticRegression(max_iter=5000),
    "forest": RandomForestClassifier(),
    "boosting": HistGradientBoostingClassifier(),
}


def compare(paths: list[Path]) -> None:
    configs = [DatasetConfig("file", str(path)) for path in paths] or [DatasetConfig(), DatasetConfig("wine")]
    print_header("Data", "Rows", *(f"{name}, {form}" for name in UNTUNED for form in ("our grid", "untuned")))
    table = []
    for dataset in map(load_dataset, configs):
        pairs = [(learners()[name](), CustomEstimator({}, estimator)) for name, estimator in UNTUNED.items()]
        table.append([error(dataset.sample, learner) for pair in pairs for learner in pair])
        print_row([dataset.name, f"{len(dataset.sample):,}", *(f"{value:.1f}" for value in table[-1])])
    errors = np.array(table)
    print_row(["mean", "", *(f"{value:.1f}" for value in errors.mean(axis=0))])
    gains = (errors[:, 1::2] - errors[:, ::2]).T
    cells = (f"{gain.mean():+.2f} ± {gain.std(ddof=1) / np.sqrt(len(gain)):.2f}" for gain in gains)
    print_row(["gain of the grid", "", *(part for cell in cells for part in (cell, ""))])


def error(sample: Sample, learner: Learner) -> float:
    """Nested, in %."""
    design = Design.nested(sample, Search(learner, find_metric("accuracy"), Recipe()), Resampling())
    return 100 * (1 - run_study(Executor(design, design.threads(available_cores()))).score.mean)
