"""Small studies drawn from large real tables: how often does an interval hold the final model's score on other rows?"""

import functools
import itertools
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy import spatial
from sklearn.model_selection import LeaveOneGroupOut, ShuffleSplit, TimeSeriesSplit

from benchmarks import verdicts
from benchmarks.measurement import print_header, print_row, share_with_error
from pipeline import Study, nested_cv
from pipeline.config import DatasetConfig
from pipeline.data.sample import Sample
from pipeline.kernels import RBF
from pipeline.objects.collection import dense
from pipeline.selection import breakdown
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate
from pipeline.steps.preprocessing import Preprocessor
from pipeline.support.arrays import Indices
from pipeline.sweeps.datasets import load_dataset
from pipeline.tasks import find_metric

PARTS = ("folds", "designs", "verdicts", "sensitivity")
# Each with its target, where that is not the last column.
CLASSES: dict[str, str | None] = {"magic04/magic04.data": None, "a9a/a9a": None}
TABLES = CLASSES | {"regression/california.csv": "median_house_value", "regression/kin8nm.txt": None}
SIZES = {100: 1, 300: 2 / 3, 1000: 1 / 3}  # With each one's share of the studies.
METRICS = ("accuracy", "roc_auc", "rmse")
TRUTH_ROWS, GROUP_ROWS, SITE_ROWS, SITES, REQUIRED = 10_000, 5, 100, 10, 0.9
Outcomes = dict[tuple[str, str], tuple[Estimate, float]]  # By measure and design: the estimate, and the truth.


class Draw(NamedTuple):
    sample: Sample
    rest: Sample
    seed: int

    def study(self, **arguments: Any) -> Study:
        sample, grid = self.sample, {"kernel": RBF(scale=[0.5, 2]), "C": [0.5, 8], "inner": 3}
        grid |= {"epsilon": 0.1} if sample.task == "regression" else {"positive": 1}
        with warnings.catch_warnings(action="ignore"):
            settings = grid | {"groups": sample.groups, "task": sample.task, "random_state": self.seed} | arguments
            return nested_cv(sample.X, sample.y, independent=True, progress=False, **settings)  # type: ignore[arg-type]

    def on_rest(self, study: Study) -> HeldOut:
        task = study.held_out.task
        prediction = task.prediction(self.rest, *study.model.decide(self.rest.X))
        return HeldOut.of_test_set(prediction, np.arange(len(self.rest)), task, study.held_out.metric)


@functools.cache
def table(path: Path, target: str | None) -> Sample:
    """In an order in which neighbours are alike in their features and their target, as a group's rows are."""
    sample = load_dataset(DatasetConfig("file", str(path), target=target)).sample
    X = dense(Preprocessor.fit(sample.X, sample.weights, "standard", sample.layout.categorical).transform(sample.X))
    places = np.column_stack([np.clip(X, -3, 3), (sample.y - sample.y.mean()) / sample.y.std()])
    shuffled = np.random.default_rng(0).permutation(len(X))
    order: Indices = shuffled[spatial.KDTree(places[shuffled], leafsize=GROUP_ROWS).indices]
    return replace(sample, X=X).take(order)


def draw(whole: Sample, rows: int, groups: int, block: int, seed: int) -> Draw:
    """Each group comes from a block of so many neighbours, and the truth from the other blocks."""
    rng = np.random.default_rng([seed, rows])
    blocks, size = rng.choice(len(whole) // block, groups, replace=False), rows // groups
    drawn = np.concatenate([first * block + rng.choice(block, size, replace=False) for first in blocks])
    rest = rng.permutation(np.flatnonzero(~np.isin(np.arange(len(whole)) // block, blocks)))[:TRUTH_ROWS]
    sample = replace(whole.take(drawn), groups=None if size == 1 else np.repeat(np.arange(groups), size))
    return Draw(sample, whole.take(rest), seed)


def outcomes(design: str, held_out: HeldOut, on_rest: HeldOut) -> Outcomes:
    truths, found = on_rest.task.scores(on_rest.prediction), {}
    for name in (name for name in METRICS if name in truths):
        scored = replace(held_out, metric=find_metric(name))
        # The mean of the AUCs within sites is another quantity than the AUC over all of them.
        if scored.scores_rows_together or (not scored.pooled and len(scored.scored_folds) == len(scored.by_fold)):
            found[scored.metric.title, design] = scored.estimate(), truths[name]
    return found


def by_folds(whole: Sample, rows: int, grouped: bool, seed: int) -> Outcomes:
    size = GROUP_ROWS if grouped else 1
    drawn = draw(whole, rows, rows // size, size, seed)
    study = drawn.study(repeats=verdicts.REPEATS)
    on_rest, once = drawn.on_rest(study), verdicts.first_repeat(study.held_out)
    return outcomes("once", once, on_rest) | outcomes("repeated", study.held_out, on_rest)


def by_other_designs(whole: Sample, rows: int, _grouped: bool, seed: int) -> Outcomes:
    plain, sites, found = draw(whole, rows, rows, 1, seed), draw(whole, rows, SITES, SITE_ROWS, seed), Outcomes()
    designs = {
        "folds in time order": (plain, TimeSeriesSplit(5)),
        "one split, a third for testing": (plain, ShuffleSplit(1, test_size=1 / 3, random_state=seed)),
        "10 sites in 5 folds": (sites, 5),
        "10 sites, each left out": (sites, LeaveOneGroupOut()),
    }
    for design, (drawn, outer) in designs.items():
        study = drawn.study(outer=outer)
        found |= outcomes(design, study.held_out, drawn.on_rest(study))
    study = plain.study()
    on_rest, first = plain.on_rest(study), np.arange(rows)
    test = HeldOut.of_test_set(on_rest.prediction.take(first), first, on_rest.task, on_rest.metric)
    found |= outcomes("a test file", test, on_rest)
    for (name, estimate), truth in zip(
        breakdown.rates(study.held_out).items(), breakdown.rates(on_rest).values(), strict=True
    ):
        if estimate and truth:
            found[breakdown.RATE_TITLES[name], "5 folds"] = estimate, truth.mean
    return found


def _study(simulate: Callable[..., Outcomes], path: Path, target: str | None, *arguments: Any) -> Outcomes:
    try:
        return simulate(table(path, target), *arguments)
    except ValueError:  # The design is refused for this draw, as it would be for a user.
        return {}


def summarised(
    simulate: Callable[..., Outcomes], folder: Path, rows: int, grouped: bool, studies: int
) -> dict[Any, list[str]]:
    """The ideal width is each table's own: twice the 95th percentile of the estimate's error."""
    covered: dict[Any, list[bool]] = defaultdict(list)
    widths: dict[Any, list[float]] = defaultdict(list)
    for name, target in TABLES.items():
        table(folder / name, target)  # A missing file is an error, not a refused draw.
        jobs = (joblib.delayed(_study)(simulate, folder / name, target, rows, grouped, seed) for seed in range(studies))
        found = defaultdict(list)
        for key, (estimate, truth) in itertools.chain(*(one.items() for one in joblib.Parallel(-1)(jobs))):
            found[key].append([estimate.mean - truth, estimate.low - truth, estimate.high - truth])
        for key, lines in found.items():
            errors, low, high = np.array(lines).T
            covered[key] += list((low <= 0) & (high >= 0))
            widths[key] += list((high - low) / (2 * np.quantile(np.abs(errors), 0.95)))
    return {
        key: [f"{len(hits)}", share_with_error(float(np.mean(hits)), len(hits)), f"{np.mean(widths[key]):.2f}"]
        for key, hits in covered.items()
    }


def reached_sensitivity(path: Path, target: str | None, rows: int, metric: str, seed: int) -> float:
    drawn = draw(table(path, target), rows, rows, 1, seed)
    found = breakdown.rates(drawn.on_rest(drawn.study(sensitivity=REQUIRED, metric=metric, outer=2, inner=5)))
    return found["sensitivity"].mean if found["sensitivity"] else np.nan


def measure(folder: Path, parts: Sequence[str], studies: int, sets: int) -> None:
    if "folds" in parts:
        print_header("Metric", "Rows", "Groups", "Studies", "5 folds cover", "Width", "10 × 5 folds cover", "Width")
        for (rows, share), grouped in itertools.product(SIZES.items(), (False, True)):
            found = summarised(by_folds, folder, rows, grouped, round(share * studies))
            for metric in dict.fromkeys(metric for metric, _ in found):
                groups = f"of {GROUP_ROWS}" if grouped else "none"
                print_row([metric, f"{rows:,}", groups, *found[metric, "once"], *found[metric, "repeated"][1:]])
        print()
    if "designs" in parts:
        print_header("Design, at 300 rows", "Measure", "Studies", "Covers", "Width")
        for (metric, design), cells in sorted(
            summarised(by_other_designs, folder, 300, False, studies).items(), key=lambda item: item[0][1]
        ):
            print_row([design, metric, *cells])
        print()
    if "verdicts" in parts:
        verdicts.measure(sets)
        print()
    if "sensitivity" in parts:
        print_header("Table", "Rows", "Tuned by", "Studies", f"Sensitivity on fresh rows, for {REQUIRED}", "Its SD")
        for (name, target), rows, metric in itertools.product(CLASSES.items(), (100, 300), ("accuracy", "roc_auc")):
            jobs = (
                joblib.delayed(reached_sensitivity)(folder / name, target, rows, metric, seed)
                for seed in range(studies)
            )
            reached = np.array(joblib.Parallel(-1)(jobs))
            print_row([Path(name).stem, rows, metric, studies, f"{reached.mean():.3f}", f"{reached.std():.3f}"])
