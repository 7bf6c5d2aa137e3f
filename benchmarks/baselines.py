"""Whether the other learners are fair opponents: each against its tuning in version 0.2.0, and against no tuning."""

import itertools
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import commands
from benchmarks.learners import searched
from benchmarks.measurement import print_header, print_row
from benchmarks.tables import listed
from pipeline.api.keywords import composed
from pipeline.config import REGRESSION
from pipeline.data.sample import Sample
from pipeline.results.stored_config import EARLIER_GRIDS
from pipeline.support.workspace import Workspace
from pipeline.sweeps.builder import build_search
from pipeline.sweeps.defaults import FOR_A_RARE_CLASS, settled
from pipeline.tasks import task_of

SWEEP = "-m", "learner=svm,logistic,forest,boosting", "n_jobs=1"
# By the most training rows. None of these had a part in choosing the grids.
TABLES = {
    300: [
        *("kr.vs.kp", "colic", "crx", "spambase", "Caravan", "Mroz", "car", "vehicle", "hypothyroid"),
        *("cpu.act", "sensory", "socmob", "no2", "concrete", "Carseats"),
    ],
    2000: ["spambase", "cpu.act"],
}
SPLITS = {300: 2, 2000: 1}
LINEAR = "linear"  # Logistic or ridge regression.
LEARNERS = LINEAR, "forest", "boosting"
TODAY, EARLIER, UNTUNED = "today", "0.2.0", "untuned"
AS_SHIPPED = {  # scikit-learn's defaults.
    "logistic": {"C": [1.0]},
    "ridge": {"alpha": [1.0]},
    "forest": {"n_estimators": [100]},
    "boosting": {"max_iter": [100]},
}
SETTINGS: dict[str, dict[str, Any]] = {
    TODAY: {},
    EARLIER: {"search.criterion": "metric", "search.race": False, "default_grids": EARLIER_GRIDS},
    UNTUNED: {"default_grids": {name: {"classes": grid, "numbers": grid} for name, grid in AS_SHIPPED.items()}},
}
ERROR, AUC, RMSE, SECONDS = "error, %", "AUC, %", "RMSE", "CPU seconds"


def compare(folder: Path, store: Path) -> None:
    """What `store` holds is not run again."""
    tables, found = {table.name: table for table in listed(folder)}, {}
    store.mkdir(parents=True, exist_ok=True)
    for rows, names in TABLES.items():
        for name, learner, setting in itertools.product(names, LEARNERS, SETTINGS):
            paths = [store / f"{name}-{rows}-{learner}-{setting}-{seed}.json" for seed in range(SPLITS[rows])]
            for seed, path in enumerate(paths):
                if not path.exists():
                    path.write_text(json.dumps(_trial(*tables[name].split(rows, seed), learner, setting)))
            splits = pd.DataFrame([json.loads(path.read_text()) for path in paths])
            found[f"{name}, {tables[name].training_rows(rows):,}", learner, setting] = splits.mean()
    for measure, values in pd.DataFrame(found).iterrows():
        _print(str(measure), values.dropna().unstack([1, 2], sort=False))


def time_sweep(other: Path) -> None:
    """Against another version's checkout. A short run comes first, so that neither pays for compilation."""
    seconds = []
    for code in (Path(__file__).parents[1], other):
        commands.run("-m", "learner=svm,boosting", "learner.params={max_iter:2}", "cv.repeats=1", code=code)
        seconds.append(commands.run(*SWEEP, code=code).cpu_seconds)
    print_header("CPU time", "This version", "The other", "Ratio")
    print_row([f"`{' '.join(SWEEP)}`", *(f"{one:.0f} s" for one in seconds), f"{seconds[0] / seconds[1]:.2f}"])


def _trial(train: Sample, test: Sample, learner: str, setting: str) -> dict[str, float]:
    """One search by accuracy or RMSE, and the winner's scores on the test rows."""
    task, classes = task_of(train), train.task != REGRESSION
    name = learner if learner != LINEAR else "logistic" if classes else "ridge"
    config = composed({"learner.name": name, **SETTINGS[setting]}, {})
    (config,) = settled([(config, train)], FOR_A_RARE_CLASS if classes else ())
    search, started = build_search(config), time.process_time()
    if setting == UNTUNED:
        search, train = search.prepared(train)
        model = search.fit(train, search.candidates[0], Workspace())
    else:
        model = searched(train, search)
    seconds, scores = time.process_time() - started, task.scores(task.prediction(test, *model.decide(test.X)))
    if classes:
        return {ERROR: 100 * (1 - scores["accuracy"]), AUC: 100 * scores["roc_auc"], SECONDS: seconds}
    return {RMSE: scores["rmse"], SECONDS: seconds}


def _print(measure: str, values: pd.DataFrame) -> None:
    """Each table, and the mean of the paired changes with its standard error."""
    print_header(f"{measure}: table, training rows", *map(", ".join, values))
    for name, row in values.iterrows():
        print_row([name, *(f"{value:.4g}" for value in row)])
    is_ratio = measure in (RMSE, SECONDS)
    values = 100 * np.log(values) if is_ratio else values
    changes = (None if one == TODAY else values[learner, TODAY] - values[learner, one] for learner, one in values)
    title = "100 × log of today's over it" if is_ratio else "today's minus it"
    print_row([title, *("" if change is None else f"{change.mean():+.2f} ± {change.sem():.2f}" for change in changes)])
    print()
