"""One run: what a finished study yields, what its folder holds, and what every table, plot and report is made from."""

import string
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, cast

import pandas as pd

from pipeline.config import DATA_FILES, Config, files_of
from pipeline.data.dataset import Dataset
from pipeline.errors import UserError
from pipeline.learners.model import Model
from pipeline.results import data_summary, tables
from pipeline.results.breakdown import SeparateTest
from pipeline.results.files import write_csv
from pipeline.results.provenance import Origin
from pipeline.results.record import Fitting, Fold, Record
from pipeline.results.run_folder import RunFolder
from pipeline.results.saved_model import load_model, saved_support
from pipeline.results.sweep_folder import SweepFolder
from pipeline.selection.design import Design
from pipeline.selection.held_out import HeldOut
from pipeline.selection.result import NestedResult
from pipeline.support.arrays import Indices
from pipeline.support.trust import Trusted
from pipeline.tasks.task import TIE, TINY_FOLD

Held = TypeVar("Held")


class TableFile(NamedTuple):
    make: Callable[[Fitting], tables.Table | None]
    expected: Callable[[Record], int | None]  # What `counted` must give. None if the run has no such table.
    counted: Callable[[pd.DataFrame], int] = len
    texts: Sequence[str] = ()  # The columns in which digits are no number.
    optional: bool = False  # Whether a folder may lack it.


TABLES = {
    "search": TableFile(
        lambda fitting: tables.candidates(fitting.result),
        lambda record: len(record.selections),
        lambda frame: frame["selected"].eq(True).sum(),
    ),
    "importance": TableFile(
        lambda fitting: tables.importance(found) if (found := fitting.result.importance) else None,
        lambda record: record.importance.columns if record.importance else None,
        lambda frame: frame["importance"].astype(float).size,
        texts=["feature"],
    ),
    "data_summary": TableFile(
        lambda fitting: data_summary.data_summary(fitting.dataset),
        lambda record: record.dataset.rows,
        lambda frame: frame[data_summary.HEADER].astype({"missing": int, "count": int, "mean": float, "sd": float})[
            "rows"
        ][0],
        texts=["part", "column", "level"],
        optional=True,  # Format 1 has none.
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """Beyond its config and record, each part is made from `fitting`, or else read from `folder`, when first wanted."""

    config: Config
    record: Record
    fitting: Fitting | None = None  # With the training rows, so never in a folder.
    folder: RunFolder | None = None  # None until it is saved.
    place: str | None = None  # That folder's name, if a report may give it.
    tag: str = "#0"  # "#3", or "B3" for job 3 of the second of several sweeps.
    trusted: Trusted = ()  # What its stored model may import.
    _parts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, config: Config, dataset: Dataset, design: Design, result: NestedResult, origin: Origin, **about: Any
    ) -> Self:
        """`about` holds any further entries of the record on where it comes from."""
        fitting = Fitting.of(dataset, design, result, config.report.margin)
        about = {"job": 0, "mlflow_run_id": None} | about
        return cls(config, Record.of(fitting, origin=origin, **about).described(config), fitting)

    @classmethod
    def load(cls, folder: RunFolder, letter: str = "#") -> Self | None:
        """None if its job has not finished. An earlier version's run gets today's scores, but its files stay."""
        if (record := folder.record()) is None:
            return None
        config = folder.config()
        run = cls(config, record.described(config), None, folder, folder.path.name, f"{letter}{record.job}")
        return run._with_tiny_folds_pooled()._with_todays_intervals()

    def part(self, name: str, make: Callable[[Fitting], Held], read: Callable[[RunFolder], Held]) -> Held:
        """The one place that asks where a run comes from."""
        if name not in self._parts:
            self._parts[name] = make(self.fitting) if self.fitting else read(cast(RunFolder, self.folder))
        return cast(Held, self._parts[name])

    def having(self, **parts: Any) -> Self:
        """With these in place of its own parts."""
        return replace(self, _parts=self._parts | parts)

    def noting(self, **entries: Any) -> Self:
        """With these entries in its record."""
        return replace(self, record=self.record.model_copy(update=entries))

    @property
    def held_out(self) -> HeldOut:
        """Its `rows` are positions in the user's data."""
        return self.part(
            "held_out",
            lambda fitting: replace(rows := fitting.result.held_out, rows=fitting.dataset.rows[rows.rows]),
            lambda folder: tables.read_held_out(folder.table("predictions"), self.record, self.config.seed),
        )

    @property
    def test(self) -> HeldOut | None:
        return self.part(
            "test",
            lambda fitting: fitting.test,
            lambda folder: tables.read_test_set(folder.table("test_predictions"), self.record),
        )

    @property
    def model(self) -> Model:
        return self.part("model", lambda fitting: fitting.result.model, lambda one: load_model(one.path, self.trusted))

    @property
    def support(self) -> Indices:
        """The support vectors' places among the training rows. Unlike the model, they need no trust."""
        return self.part("support", lambda _: self.model.support, lambda folder: saved_support(folder.model))

    @property
    def folds(self) -> list[Fold]:
        """The record's, each with its test rows."""
        held_out, folds = self.held_out, self.record.folds
        params = self.part(  # A file has only the repr of an object, and no infinity.
            "params",
            lambda fitting: [one.params for one in fitting.result.folds],
            lambda _: [one.params for one in folds],
        )
        return [
            fold.model_copy(
                update={"params": params[number], "test_rows": held_out.rows[held_out.folds == number]}
                | {"predicted": answers.predicted, "decisions": answers.decisions}
            )
            for number, (fold, answers) in enumerate(zip(folds, held_out.by_fold, strict=True))
        ]

    def table(self, name: str) -> pd.DataFrame | None:
        """One of `TABLES`, if the run has it."""
        kind = TABLES[name]

        def read(folder: RunFolder) -> pd.DataFrame | None:
            count, path = kind.expected(self.record), folder.table(name)
            if count is None or (kind.optional and not path.exists()):
                return None
            with tables.stored(path) as cells:
                if kind.counted(frame := tables.as_frame(tables.parsed(cells, kind.texts))) != count:
                    raise ValueError("lines are missing")
                return frame

        frame = self.part(name, lambda fitting: tables.as_frame(one) if (one := kind.make(fitting)) else None, read)
        return None if frame is None else frame.copy()

    def write_tables(self, folder: RunFolder) -> None:
        assert self.fitting is not None
        calibrated = bool(self.record.probability)
        files = {name: kind.make(self.fitting) for name, kind in TABLES.items()}
        files["predictions"] = tables.predictions(self.held_out, self.record)
        files["test_predictions"] = tables.predictions_on_test_set(self.test, calibrated) if self.test else None
        if parts := self.fitting.result.search.parts:
            files[f"{parts.noun}s"] = parts.table
        for name, table in files.items():
            if table:
                write_csv(folder.table(name), *table)

    def _with_tiny_folds_pooled(self) -> Self:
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
        return self.noting(**changes)

    def _with_todays_intervals(self) -> Self:
        record = self.record
        if not record.first_format:
            return self
        if self.config.cv.repeats > 1 or record.design.groups:
            old, scores = record.score, self.held_out.estimates()
            for name, stored in record.scores.items():  # An interval that may have been published only grows.
                now = scores.get(name, stored)
                scores[name] = replace(now, low=min(now.low, stored.low), high=max(now.high, stored.high))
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
    runs: list[Run]
    unfinished: list[Unfinished]


def data_files(config: Config, folder: RunFolder | None) -> list[Path]:
    """Every place where a run's data files may be now."""
    paths = [path for key in DATA_FILES for path in files_of(getattr(config.dataset, key))]
    if sweep := SweepFolder.around(folder):
        paths = [place for path in paths for place in sweep.places_of(path)]
    return list(map(Path, paths))


def model_files(saved: Path) -> list[Path]:
    """A saved model's folder, and the data that it was trained and tested on, if it has its run around it."""
    run = RunFolder(saved.resolve().parent)
    with suppress(UserError):  # A model predicts without its config.
        return [saved, *data_files(run.config(), run)]
    return [saved]


def load_run(path: Path) -> Run:
    """From its folder, or from that of a sweep with no other."""
    (source,) = read_sources([path])
    if len(source.runs) != 1 or source.unfinished:
        names = ", ".join(str(run.place) for run in source.runs) or "none has finished"
        raise UserError(f"{path} is a sweep. Name the folder of one of its runs: {names}.")
    return source.runs[0]


def read_sources(paths: Sequence[Path]) -> list[Source]:
    distinct = list({path.expanduser().resolve(): path for path in paths}.values())
    letters = [f"{string.ascii_uppercase[n % 26] * (n // 26 + 1)}" for n in range(len(distinct))]
    sources = [
        _source(path, letter if len(distinct) > 1 else "#") for path, letter in zip(distinct, letters, strict=True)
    ]
    folders = [run.folder for source in sources for run in source.runs]
    if len(set(folders)) < len(folders):
        raise UserError("A run is named twice, once by itself and once through its sweep. Leave one out.")
    return sources


def _source(path: Path, letter: str) -> Source:
    alone = RunFolder(path.expanduser().resolve())
    if run := Run.load(alone, letter):
        return Source(letter, alone.path, run.record.origin, [run], [])
    sweep, runs, unfinished = SweepFolder.at(path), [], []
    for number, folder in enumerate(sweep.runs):
        if run := Run.load(folder):
            runs.append(replace(run, tag=f"{letter}{number}"))
        else:
            unfinished.append(Unfinished(f"{letter}{number}", sweep.manifest.jobs[number].name, folder.failure()))
    return Source(letter, sweep.path, sweep.manifest.origin, runs, unfinished)
