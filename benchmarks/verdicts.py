"""How often the verdict prefers one of two equally good learners, and how often it finds a worse one."""

import warnings
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from scipy import stats

from benchmarks.measurement import print_header, print_row, share_with_error
from pipeline import nested_cv
from pipeline.comparison.statistics import ALPHA, BETTER, WORSE, Difference, all_pairs
from pipeline.config import CLASSIFICATION, REGRESSION
from pipeline.kernels import RBF
from pipeline.selection.held_out import HeldOut

ROWS = 100
EFFECTS = (1.0, 1.0, 0.4)  # Of the target on each learner's three columns.


def first_repeat(held_out: HeldOut) -> HeldOut:
    """Its folds are those of the same study without repeats."""
    repeats = round(held_out.repeats)
    lines, folds = np.arange(len(held_out.rows) // repeats), len(held_out.inner_scores) // repeats
    parts = held_out.prediction.take(lines), held_out.rows[lines], held_out.folds[lines], held_out.inner_scores[:folds]
    return HeldOut(*parts, held_out.task, held_out.metric, False, held_out.test_to_train, held_out.seed)


def compared(seed: int, task: str, repeats: int | None = None) -> list[HeldOut]:
    """Three studies with the default design: two of equally good columns, and one of worse."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=ROWS) if task == REGRESSION else np.arange(ROWS) % 2
    X = rng.normal(size=(ROWS, 3 * len(EFFECTS))) + 0.7 * np.outer(y, np.repeat(EFFECTS, 3))
    settings: dict[str, Any] = {"kernel": RBF(scale=[0.5, 2]), "C": [0.5, 8], "repeats": repeats, "random_state": seed}
    settings |= {"epsilon": 0.1} if task == REGRESSION else {}
    with warnings.catch_warnings(action="ignore"):
        studies = [nested_cv(own, y, independent=True, progress=False, **settings) for own in np.split(X, 3, 1)]
    return [study.held_out for study in studies]


def claims(repeated: list[HeldOut]) -> list[list[bool]]:
    """With one repeat and with all: a false win by the verdict, one by a plain t-test, and the worse one found."""
    margin = repeated[0].task.default_margin(repeated[0].prediction.truth, repeated[0].metric)

    def verdict(run: HeldOut, other: HeldOut) -> str:
        found: Difference = all_pairs([run, other])[0, 1]
        return found.verdict(margin)

    answers = []
    for first, equal, worse in ([first_repeat(run) for run in repeated], repeated):
        differences = first.scores - equal.scores
        plain = np.ptp(differences) > 1e-12 and stats.ttest_1samp(differences, 0).pvalue < ALPHA
        answers.append([verdict(first, equal) in (BETTER, WORSE), bool(plain), verdict(worse, first) == WORSE])
    return answers


def measure(sets: int, store: Path) -> None:
    print_header("Task", "Outer folds", "Data sets", "False wins", "Those of a plain paired t-test", "Power")
    stored = joblib.Memory(store, verbose=0).cache(compared)
    for task, count in ((CLASSIFICATION, sets), (REGRESSION, sets // 2)):
        found = joblib.Parallel(-1)(joblib.delayed(stored)(seed, task) for seed in range(count))
        for repeats, own in zip((1, found[0][0].whole_repeats), np.mean(list(map(claims, found)), axis=0), strict=True):
            print_row([task, f"{repeats} × 5", f"{count:,}", *(share_with_error(rate, count) for rate in own)])
