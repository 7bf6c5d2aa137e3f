"""For each metric of classes: whether the smooth criterion chooses as well as the metric itself.

None of these tables had a part in choosing the loss.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks.learners import searched
from benchmarks.measurement import print_header, print_row
from pipeline.api.keywords import as_keys, composed
from pipeline.config import DatasetConfig
from pipeline.data.sample import Sample
from pipeline.sweeps.builder import build_search
from pipeline.sweeps.datasets import load_dataset
from pipeline.sweeps.defaults import settled
from pipeline.tasks import task_of
from pipeline.tasks.class_metrics import METRICS

TRAINING_ROWS, MOST_TEST_ROWS = (150, 300), 1500
# Files in the folder. Beside one may stand the labels that are set against all others.
TABLES: dict[str, dict[str, Any]] = {
    "two classes": {
        **dict.fromkeys(["spambase/spambase.arff", "crx/crx.data", "raisin/Raisin_Dataset.xlsx", "a9a/a9a.t"]),
    },
    "a rare class": {
        "winequality/winequality-red.csv": ["7", "8"],
        "arff/hypothyroid.arff": ["compensated_hypothyroid", "primary_hypothyroid"],
        "letter/letter.arff": ["B", "E", "R"],
        "tables/eucalyptus.arff": ["best"],
    },
    "several classes": {
        **dict.fromkeys(["tables/eucalyptus.arff", "svmguide2/svmguide2", "tabular/splice.arff"]),
    },
}


def compare(folder: Path, draws: int) -> None:
    print(f"The smooth criterion's gain in test score, in points ± its standard error, over {draws} draws per table\n")
    print_header("Tables", *(metric.title for metric in METRICS.values()))
    every = []
    for kind, tables in TABLES.items():
        samples = [_loaded(folder / name, rare) for name, rare in tables.items()]
        gains = joblib.Parallel(-1)(joblib.delayed(_gains)(one, seed) for one in samples for seed in range(draws))
        print_row([f"{len(tables)} with {kind}", *_with_errors(gains)])
        every += gains
    print_row(["all", *_with_errors(every)])


def _loaded(path: Path, rare: list[str] | None) -> Sample:
    sample = load_dataset(DatasetConfig("file", str(path))).sample
    if rare is None:
        return sample
    y = np.isin(np.array(sample.names)[sample.y], rare).astype(np.int64)
    return replace(sample, y=y, classes=np.array(["rest", "rare"]))


def _gains(sample: Sample, seed: int) -> list[float]:
    size = TRAINING_ROWS[seed % len(TRAINING_ROWS)]
    train, test = train_test_split(np.arange(len(sample)), train_size=size, random_state=seed, stratify=sample.y)
    rows = sample.take(train), sample.take(test[:MOST_TEST_ROWS])
    return [100 * (_score(*rows, metric, "smooth") - _score(*rows, metric, "metric")) for metric in METRICS]


def _score(train: Sample, test: Sample, metric: str, criterion: str) -> float:
    """Of the model that a race chooses, with the class weights that a study would have."""
    keys = as_keys({"metric": metric, "criterion": criterion, "race": True})
    model = searched(train, build_search(settled([(composed(keys, {}), train)], keys)[0]))
    return METRICS[metric].compute(task_of(train).prediction(test, *model.decide(test.X)))


def _with_errors(gains: list[list[float]]) -> list[str]:
    return [f"{one.mean():+.2f} ± {one.std(ddof=1) / np.sqrt(len(one)):.2f}" for one in np.transpose(gains)]
