"""Runs as they are read back from their folders, with nothing fitted and no data file opened."""

import os
import string
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.config import DATA_FILES, Config
from pipeline.data.sample import NO_CLASSES, Sample
from pipeline.data.tags import is_own_header
from pipeline.errors import UserError
from pipeline.results import data_summary
from pipeline.results.files import as_text, as_written, damaged
from pipeline.results.findings import SeparateTest
from pipeline.results.provenance import Origin
from pipeline.results.record import DataFacts, Record
from pipeline.results.run_folder import RunFolder
from pipeline.results.saved_model import saved_support
from pipeline.results.sweep_folder import MANIFEST, SweepFolder
from pipeline.selection.held_out import HeldOut
from pipeline.support.arrays import Indices
from pipeline.tasks import find_metric
from pipeline.tasks.classification import Classification
from pipeline.tasks.regression import Regression
from pipeline.tasks.task import TIE, TINY_FOLD, Metric, Prediction, Task


@dataclass(frozen=True, eq=False)
class StoredRun:
    tag: str  # "#3", or "B3" for job 3 of the second of several sweeps.
    folder: RunFolder
    config: Config
    record: Record
    kept: bool = True  # False if the user has no such folder.
    in_memory: HeldOut | None = None

    @cached_property
    def held_out(self) -> HeldOut:
        if self.in_memory is not None:
            return self.in_memory
        path, metric = self.folder.path / "predictions.csv", find_metric(self.record.metric)
        with stored_table(path) as table:
            held_out = self._held_out(table, metric)
        means = [held_out.mean]
        if held_out.pools_folds and held_out.scored_folds and not self.record.pooled_folds:  # As 0.1 and 0.2 took it.
            means.append(float(np.mean([metric.compute(held_out.by_fold[at]) for at in held_out.scored_folds])))
        if not any(abs(mean - self.record.score.mean) <= 1000 * metric.tie(self.record.score.mean) for mean in means):
            raise damaged(path, "it does not give the score in result.json", "Restore both.")
        return held_out

    @cached_property
    def test(self) -> HeldOut | None:
        """None without a test set. So too where format 1 left out the weights that its score needs."""
        path, stored = self.folder.path / "test_predictions.csv", self.record.test
        if stored is None or self.folder.path == Path():  # A study in memory has no folder.
            return None
        with stored_table(path) as table:
            task, prediction = self._prediction(table)
            test = HeldOut.of_test_set(prediction, _column(table, "row", int), task, find_metric(self.record.metric))
            if len(table) != stored.rows:
                raise ValueError("rows are missing")
        metric = task.metrics[task.default_metric]
        if abs(metric.compute(prediction) - (score := stored.scores[metric.name])) <= 1000 * metric.tie(score):
            return test
        if self.record.first_format:
            return None
        raise damaged(path, "it does not give the test score in result.json", "Restore both.")

    def brought_up_to_date(self) -> "StoredRun":
        """An earlier version's run gets today's scores, from its predictions. Its folder stays as it is."""
        return self._with_tiny_folds_pooled()._with_todays_intervals()

    def _with_tiny_folds_pooled(self) -> "StoredRun":
        record = self.record
        if record.pooled_folds or all(fold.n_test >= TINY_FOLD and fold.score is not None for fold in record.folds):
            return self
        held_out = self.held_out
        task, metric, truth = held_out.task, held_out.metric, held_out.prediction.truth
        pooled = {
            name: score
            for name, score in held_out.estimates().items()
            if replace(held_out, metric=task.metrics[name]).pools_folds
        }
        changes: dict[str, Any] = {"scores": record.scores | pooled}
        if metric.name in pooled:
            note = (
                f"An earlier version gave this run {record.shown(record.score.mean)}, the mean over folds that are too "
                f"small for that. The {metric.title} here is that of all held-out rows together."
            )
            kept = [warning for warning in record.warnings if "over all held-out rows together" not in warning]
            changes |= {"score": pooled[metric.name], "pooled_folds": True, "warnings": [*kept, note]}
            changes["baseline"] = metric.compute(task.baseline(truth, truth))
            if record.permutation:  # Its p stands, but its draws cannot be held against the new score.
                changes["permutation"] = record.permutation.model_copy(update={"draws": []})
        return replace(self, record=record.model_copy(update=changes))

    def _with_todays_intervals(self) -> "StoredRun":
        record = self.record
        if not record.first_format:
            return self
        if self.config.cv.repeats > 1 or record.design.groups:
            old, scores = record.score, record.scores | self.held_out.estimates()
            record = record.model_copy(update={"score": scores[record.metric], "scores": scores})
            if record.score.high - record.score.low > old.high - old.low + TIE:
                note = (
                    f"Version 0.1 gave this run the interval {record.shown(old.low)} to {record.shown(old.high)}. "
                    "With repeats or groups that was too narrow, so the one here is wider than that in result.json."
                )
                record = record.model_copy(update={"warnings": [*record.warnings, note]})
        if record.test and self.test:
            found = SeparateTest.of(self.test, record.scores, calibrated=bool(record.probability))
            record = record.model_copy(
                update={"test": found.model_copy(update={"fingerprint": record.test.fingerprint})}
            )
            record = record.with_warning(record.failure)
        return replace(self, record=record)

    def _prediction(self, table: pd.DataFrame) -> tuple[Task, Prediction]:
        return _numbers(table) if self.record.is_regression else _classes(table, self.record.dataset)

    @property
    def data_summary(self) -> Path | None:
        """A run of format 1 has none."""
        return path if (path := self.folder.path / data_summary.FILE).exists() else None

    @cached_property
    def support(self) -> Indices:
        return saved_support(self.folder.model)

    def _held_out(self, table: pd.DataFrame, metric: Metric) -> HeldOut:
        folds = self.record.folds
        numbers = {(str(fold.repeat), str(fold.fold)): number for number, fold in enumerate(folds)}
        places = np.array([numbers[key] for key in zip(table["repeat"], table["fold"], strict=True)], dtype=np.int64)
        table = table.iloc[np.argsort(places, kind="stable")]
        if np.bincount(places).tolist() != [fold.n_test for fold in folds]:
            raise ValueError("rows are missing")
        task, prediction = self._prediction(table)
        if metric.ranks and prediction.decisions is None:
            raise ValueError("it has no decision values")
        return HeldOut(
            prediction=prediction,
            rows=_column(table, "row", int),
            folds=np.sort(places),
            inner_scores=np.array([fold.inner_score for fold in folds]),
            task=task,
            metric=metric,
            pooled=self.record.pooled,
            test_to_train=len(table) / sum(fold.n_train for fold in folds),
            seed=self.config.seed,
        )


@contextmanager
def stored_table(path: Path, **options: Any) -> Iterator[pd.DataFrame]:
    """By default as text. An error in reading it, or in the block that uses it, says that it is damaged."""
    try:
        with path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":
                raise ValueError("it is cut short")
        yield pd.read_csv(path, keep_default_na=False, encoding="utf-8", **(options or {"dtype": str}))
    except UserError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(path, error, "Restore it.") from None


def _column(table: pd.DataFrame, name: str, kind: type) -> Any:
    return np.array(table[name].tolist(), dtype=kind) if name in table else None


def _truth(table: pd.DataFrame, y: Any, classes: Any) -> Sample:
    tags = {as_written(name): table[name].map(as_written).to_numpy(object) for name in table if not is_own_header(name)}
    weights, groups = _column(table, "weight", float), _column(table, "group", int)
    return Sample(np.empty((len(y), 0)), y, classes, weights, groups, tags=tags)


def _numbers(table: pd.DataFrame) -> tuple[Task, Prediction]:
    y, predicted = (np.array(table[key].tolist(), dtype=float) for key in ("label", "prediction"))
    return Regression(), Prediction(_truth(table, y, NO_CLASSES), predicted)


def _classes(table: pd.DataFrame, data: DataFacts) -> tuple[Task, Prediction]:
    codes = {as_text(name): code for code, name in enumerate(data.classes)}
    y, predicted = (np.array([codes[name] for name in table[key]]) for key in ("label", "prediction"))
    task, decisions = Classification(0 if data.positive is None else data.classes.index(data.positive)), None
    if "decision" in table:
        decisions = np.outer(np.where(np.arange(2) == task.positive, 1, -1), _column(table, "decision", float))
    elif names := [name for name in table if name.startswith("decision_")]:
        decisions = np.array(table[names].to_numpy().tolist(), dtype=float).T
    return task, task.prediction(_truth(table, y, np.array(data.classes)), predicted, decisions)


@dataclass(frozen=True)
class Unfinished:
    tag: str
    name: str
    reason: str | None  # None if it did not fail, but has not run to its end.


@dataclass(frozen=True)
class Source:
    """What one argument of a command names: a sweep, or a single run."""

    letter: str
    path: Path
    origin: Origin
    runs: list[StoredRun]
    unfinished: list[Unfinished]


def data_files(folder: RunFolder) -> list[Path]:
    """Every place where a run's data files may be now."""
    dataset = folder.config().dataset
    paths = [path for key in DATA_FILES if (path := getattr(dataset, key))]
    if (folder.path.parent / MANIFEST).exists():
        paths = [place for path in paths for place in SweepFolder(folder.path.parent).places_of(path)]
    return list(map(Path, paths))


def model_files(saved: Path) -> list[Path]:
    """A saved model's folder, and the data that it was trained and tested on, if it has its run around it."""
    run = RunFolder(saved.resolve().parent)
    with suppress(UserError):  # A model predicts without its config.
        return [saved, *data_files(run)]
    return [saved]


def read_sources(paths: Sequence[Path]) -> list[Source]:
    distinct = list({path.expanduser().resolve(): path for path in paths}.values())
    letters = [f"{string.ascii_uppercase[n % 26] * (n // 26 + 1)}" for n in range(len(distinct))]
    sources = [
        _source(path, letter if len(distinct) > 1 else "#") for path, letter in zip(distinct, letters, strict=True)
    ]
    folders = [run.folder.path for source in sources for run in source.runs]
    if len(set(folders)) < len(folders):
        raise UserError("A run is named twice, once by itself and once through its sweep. Leave one out.")
    return sources


def _source(path: Path, letter: str) -> Source:
    alone = RunFolder(path.expanduser().resolve())
    if record := alone.record():
        run = StoredRun(f"{letter}{record.job}", alone, alone.config(), record).brought_up_to_date()
        return Source(letter, alone.path, record.origin, [run], [])
    sweep, runs, unfinished = SweepFolder.at(path), [], []
    for number, folder in enumerate(sweep.runs):
        if record := folder.record():
            runs.append(StoredRun(f"{letter}{number}", folder, folder.config(), record).brought_up_to_date())
        else:
            unfinished.append(Unfinished(f"{letter}{number}", sweep.manifest.jobs[number].name, folder.failure()))
    return Source(letter, sweep.path, sweep.manifest.origin, runs, unfinished)
