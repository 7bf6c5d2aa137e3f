"""How often does an interval hold the final model's score on other rows, and how wide is it?"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn.model_selection import LeaveOneGroupOut, ShuffleSplit, TimeSeriesSplit

from benchmarks import verdicts
from benchmarks.draws import GROUP_ROWS, SUBGROUP, Draw, Studied, Table, draw, rows_of
from benchmarks.measurement import print_header, print_row, share_with_error
from pipeline import Study
from pipeline.config import REGRESSION
from pipeline.kernels import RBF
from pipeline.selection import breakdown
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate
from pipeline.tasks import find_metric

PARTS = ("default", "designs", "verdicts", "sensitivity")
SITE_ROWS, SITES, REQUIRED = 100, 10, 0.9
METRICS = ("accuracy", "balanced_accuracy", "roc_auc", "rmse", "mae", "r2")
OF_SUBGROUP = ("accuracy", "roc_auc", "rmse")
Outcomes = dict[Any, tuple[Estimate, float]]  # The estimate, and the truth.
# The intervals' factors were chosen on these.
TUNING = (
    Table("magic04/magic04.data"),
    Table("a9a/a9a"),
    Table("regression/california.csv", REGRESSION, "median_house_value"),
    Table("regression/kin8nm.txt", REGRESSION),
)


class Case(NamedTuple):
    table: Table
    rows: int
    about: str
    group_rows: int = 1


CASES = (
    Case(Table("spambase/spambase.arff"), 100, "two classes"),
    Case(Table("spambase/spambase.arff"), 300, "groups of 5", GROUP_ROWS),
    Case(Table("keel/banana.dat"), 100, "groups of 5", GROUP_ROWS),
    Case(Table("keel/banana.dat"), 1000, "two classes"),
    Case(Table("large/ijcnn1.trn.bz2"), 200, "10% positive"),
    Case(Table("tables/Default.csv", target="default", drop=("rownames",)), 600, "3% positive"),
    Case(Table("pendigits/pendigits.arff"), 150, "ten classes"),
    Case(Table("tables/cpu.act.arff", REGRESSION), 200, "skewed target"),
    Case(Table("regression/abalone.arff", REGRESSION), 300, "skewed target, groups of 5", GROUP_ROWS),
    Case(Table("tables/space_ga.arff", REGRESSION, "ln(VOTES/POP)"), 100, "regression"),
)


def studied(folder: Path, case: Case, seed: int) -> Studied | None:
    """None if the design is refused for this draw, as it would be for a user."""
    whole = rows_of(folder, case.table)
    try:
        return draw(whole, case.rows, case.rows // case.group_rows, case.group_rows, seed).studied()
    except ValueError:
        return None


def measures(held_out: HeldOut, study: Studied) -> Outcomes:
    found: dict[str, Estimate | None] = {name: one for name, one in held_out.estimates().items() if name in METRICS}
    found |= breakdown.rates(held_out) | (breakdown.calibration(held_out) if "slope" in study.truths else {})
    lines = np.flatnonzero(study.in_subgroup[held_out.rows])
    for name in (name for name in OF_SUBGROUP if name in held_out.task.metrics):
        found[f"{SUBGROUP} {name}"] = breakdown.estimate_on(held_out, lines, find_metric(name))
    return {name: (one, study.truths[name]) for name, one in found.items() if one and name in study.truths}


class Tally:
    """The ideal width is each case's own: twice the 95th percentile of the estimate's error."""

    def __init__(self) -> None:
        self._hits, self._widths = defaultdict[Any, list[bool]](list), defaultdict[Any, list[float]](list)

    def add(self, studies: Iterable[Outcomes]) -> None:
        """Those of one case."""
        found = defaultdict(list)
        for key, (estimate, truth) in itertools.chain(*(one.items() for one in studies)):
            found[key].append([estimate.mean - truth, estimate.low - truth, estimate.high - truth])
        for key, lines in found.items():
            errors, low, high = np.array(lines).T
            self._hits[key] += list((low <= 0) & (high >= 0))
            self._widths[key] += list((high - low) / (2 * np.quantile(np.abs(errors), 0.95)))

    @property
    def keys(self) -> list[Any]:
        return list(self._hits)

    def cells(self, key: Any) -> list[str]:
        hits = self._hits[key]
        return [f"{len(hits)}", share_with_error(float(np.mean(hits)), len(hits)), f"{np.mean(self._widths[key]):.2f}"]


def of_default_study(folder: Path, studies: int, store: Path) -> None:
    """`store` keeps the studies' predictions, so that a change to the intervals needs no new fits."""
    stored, jobs = joblib.Memory(store, verbose=0).cache(studied), list(itertools.product(range(studies), CASES))
    found = joblib.Parallel(-1)(joblib.delayed(stored)(folder, case, seed) for seed, case in jobs)
    by_case, repeated, once = Tally(), Tally(), Tally()
    for case in CASES:
        own = [study for (_, other), study in zip(jobs, found, strict=True) if other == case and study]
        repeated.add(outcomes := [measures(study.held_out, study) for study in own])
        once.add(measures(verdicts.first_repeat(study.held_out), study) for study in own)
        scores = [one[study.held_out.metric.name] for one, study in zip(outcomes, own, strict=True)]
        for key in (case, case.table.task):
            by_case.add({key: score} for score in scores)
    print_header("Table", "Rows", "Kind", "Studies", "The score's interval covers", "Width")
    for case in CASES:
        print_row([Path(case.table.file).name.partition(".")[0], f"{case.rows:,}", case.about, *by_case.cells(case)])
    for task in dict.fromkeys(case.table.task for case in CASES):
        print_row(["all", "", task, *by_case.cells(task)])
    print()
    print_header("Measure", "Studies", "The default covers", "Width", "One repeat covers", "Width")
    for name in repeated.keys:
        print_row([name.replace("_", " "), *repeated.cells(name), *once.cells(name)[1:]])


def _small_study(drawn: Draw, **arguments: Any) -> Study:
    """Four candidates, ranked by the metric on inner folds of their own, in one pass."""
    grid: dict[str, Any] = {"kernel": RBF(scale=[0.5, 2]), "C": [0.5, 8], "inner": 3, "repeats": 1}
    grid |= {"epsilon": 0.1} if drawn.sample.task == REGRESSION else {"positive": 1}
    return drawn.study(**grid | {"criterion": "metric", "race": False} | arguments)


def _scores(design: str, held_out: HeldOut, on_rest: HeldOut) -> Outcomes:
    truths, found = on_rest.task.scores(on_rest.prediction), {}
    for name in (name for name in OF_SUBGROUP if name in truths):
        scored = replace(held_out, metric=find_metric(name))
        # The mean of the AUCs within sites is another quantity than the AUC over all of them.
        if scored.scores_rows_together or (not scored.pooled and len(scored.scored_folds) == len(scored.by_fold)):
            found[design, scored.metric.title] = scored.estimate(), truths[name]
    return found


def by_other_designs(folder: Path, table: Table, rows: int, seed: int) -> Outcomes:
    whole, found = rows_of(folder, table), Outcomes()
    plain, sites = draw(whole, rows, rows, 1, seed), draw(whole, rows, SITES, SITE_ROWS, seed)
    designs = {
        "folds in time order": (plain, TimeSeriesSplit(5)),
        "one split, a third for testing": (plain, ShuffleSplit(1, test_size=1 / 3, random_state=seed)),
        "10 sites in 5 folds": (sites, 5),
        "10 sites, each left out": (sites, LeaveOneGroupOut()),
    }
    try:
        for design, (drawn, outer) in designs.items():
            study = _small_study(drawn, outer=outer)
            found |= _scores(design, study.held_out, drawn.on_rest(study))
    except ValueError:  # The design is refused for this draw, as it would be for a user.
        return {}
    on_rest, first = plain.on_rest(_small_study(plain)), np.arange(rows)
    test = HeldOut.of_test_set(on_rest.prediction.take(first), first, on_rest.task, on_rest.metric)
    return found | _scores("a test file", test, on_rest)


def reached_sensitivity(folder: Path, table: Table, rows: int, metric: str, seed: int) -> float:
    drawn = draw(rows_of(folder, table), rows, rows, 1, seed)
    found = breakdown.rates(drawn.on_rest(_small_study(drawn, sensitivity=REQUIRED, metric=metric, outer=2, inner=5)))
    return found["sensitivity"].mean if found["sensitivity"] else np.nan


def _for_each_seed(simulate: Callable[..., Any], studies: int, *arguments: Any) -> list[Any]:
    return list(joblib.Parallel(-1)(joblib.delayed(simulate)(*arguments, seed) for seed in range(studies)))


def measure(folder: Path, parts: Sequence[str], studies: int, sets: int, store: Path) -> None:
    if "default" in parts:
        of_default_study(folder, studies, store)
        print()
    if "designs" in parts:
        print_header("Design, at 300 rows", "Measure", "Studies", "Covers", "Width")
        tally = Tally()
        for table in TUNING:
            tally.add(_for_each_seed(by_other_designs, studies, folder, table, 300))
        for key in sorted(tally.keys):
            print_row([*key, *tally.cells(key)])
        print()
    if "verdicts" in parts:
        verdicts.measure(sets, store)
        print()
    if "sensitivity" in parts:
        print_header("Table", "Rows", "Tuned by", "Studies", f"Sensitivity on fresh rows, for {REQUIRED}", "Its SD")
        for table, rows, metric in itertools.product(TUNING[:2], (100, 300), ("accuracy", "roc_auc")):
            reached = np.array(_for_each_seed(reached_sensitivity, studies, folder, table, rows, metric))
            print_row([Path(table.file).stem, rows, metric, studies, f"{reached.mean():.3f}", f"{reached.std():.3f}"])
