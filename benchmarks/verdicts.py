"""How often the verdict prefers one of two equally good learners, and how often it finds a worse one."""

import warnings
from functools import partial

import joblib
import numpy as np
from scipy import stats

from benchmarks.measurement import print_header, print_row, share_with_error
from pipeline import nested_cv
from pipeline.comparison.statistics import ALPHA, BETTER, WORSE, Difference, all_pairs
from pipeline.config import CLASSIFICATION, REGRESSION
from pipeline.kernels import RBF
from pipeline.selection.held_out import HeldOut
from pipeline.tasks.task import MARGIN

ROWS, REPEATS = 100, 10
EFFECTS = (1.0, 1.0, 0.4)  # Of the target on each learner's three columns.


def first_repeat(held_out: HeldOut) -> HeldOut:
    """Its folds are those of the same study without repeats."""
    repeats = round(held_out.repeats)
    lines, folds = np.arange(len(held_out.rows) // repeats), len(held_out.inner_scores) // repeats
    parts = held_out.prediction.take(lines), held_out.rows[lines], held_out.folds[lines], held_out.inner_scores[:folds]
    return HeldOut(*parts, held_out.task, held_out.metric, False, held_out.test_to_train, held_out.seed)


def claims(seed: int, task: str, repeats: int = REPEATS) -> list[list[bool]]:
    """Without repeats and with them: a false win by the verdict, one by a plain t-test, and the worse one found."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=ROWS) if task == REGRESSION else np.arange(ROWS) % 2
    X = rng.normal(size=(ROWS, 3 * len(EFFECTS))) + 0.7 * np.outer(y, np.repeat(EFFECTS, 3))
    epsilon, margin = (0.1, MARGIN * y.std()) if task == REGRESSION else (None, MARGIN)
    study = partial(
        nested_cv,
        y=y,
        independent=True,
        kernel=RBF(scale=[0.5, 2]),
        C=[0.5, 8],
        epsilon=epsilon,
        inner=3,
        repeats=repeats,
    )
    with warnings.catch_warnings(action="ignore"):
        repeated = [study(own, random_state=seed, progress=False).held_out for own in np.split(X, len(EFFECTS), 1)]

    def verdict(run: HeldOut, other: HeldOut) -> str:
        found: Difference = all_pairs([run, other])[0, 1]
        return found.verdict(margin)

    answers = []
    for first, equal, worse in ([first_repeat(run) for run in repeated], repeated):
        differences = first.scores - equal.scores
        plain = np.ptp(differences) > 1e-12 and stats.ttest_1samp(differences, 0).pvalue < ALPHA
        answers.append([verdict(first, equal) in (BETTER, WORSE), bool(plain), verdict(worse, first) == WORSE])
    return answers


def measure(sets: int) -> None:
    print_header("Task", "Outer folds", "Data sets", "False wins", "Those of a plain paired t-test", "Power")
    for task in (CLASSIFICATION, REGRESSION):
        rates = np.mean(joblib.Parallel(-1)(joblib.delayed(claims)(seed, task) for seed in range(sets)), axis=0)
        for repeats, own in zip((1, REPEATS), rates, strict=True):
            print_row([task, f"{repeats} × 5", f"{sets:,}", *(share_with_error(rate, sets) for rate in own)])
