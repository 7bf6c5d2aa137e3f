"""One job of a sweep: run the study and write its folder. It never talks to a tracking store."""

import errno
import inspect
import time
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pipeline.config import GROUPS, OPTIONS, Config, LearnerConfig, is_anothers_grid
from pipeline.data.dataset import Dataset, fingerprint
from pipeline.data.questions import Unanswered
from pipeline.errors import UserError
from pipeline.learners.model import Model
from pipeline.reporting.plots import write_plots
from pipeline.results import provenance
from pipeline.results.provenance import check_unchanged, digest
from pipeline.results.run import Run
from pipeline.results.run_folder import RunFolder
from pipeline.results.saved_model import write_model
from pipeline.results.sweep_folder import PlannedJob, SweepFolder
from pipeline.selection import checkpoints
from pipeline.selection.design import Design
from pipeline.selection.executor import ClusterLost
from pipeline.selection.forecast import Forecast
from pipeline.selection.nested import run_study
from pipeline.selection.search import Search
from pipeline.support.packing import Unsaveable
from pipeline.sweeps.builder import build_design, build_executor, build_search
from pipeline.sweeps.datasets import Datasets, data_paths, dataset_name, relocated
from pipeline.sweeps.defaults import settled
from pipeline.sweeps.listener import Listener
from pipeline.sweeps.settings import runnable, uses
from pipeline.tracking.pyfunc import describe_for_mlflow

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
TIME_LIMIT = "The launcher's time limit (hydra.launcher.timeout_min) ended this job. Its finished folds are kept."


@dataclass(frozen=True)
class Invocation:
    """What comes from the command that is running now, and not from the sweep's folder, which may be anyone's."""

    project: Path | None  # Where git may be asked.
    trusted: Sequence[str] | None = None  # The user's functions that may be imported. None allows all.
    changes: dict[str, Any] = field(default_factory=dict)  # To the stored settings.
    readings: dict[int, dict[str, Any]] = field(default_factory=dict)  # By job: the keys of an `EarlierReading`.


@dataclass(frozen=True)
class Job:
    number: int
    config: Config
    facets: dict[str, str]  # What tells it from others: its groups, then any other key that the sweep varies.
    findings: dict[str, str] | None = field(default_factory=dict)  # About its data. None until that has been inspected.
    deals_quickly: bool = True  # As in `Resampling`.
    forecast: Forecast | None = field(default=None, compare=False)  # If it has been timed already.

    @classmethod
    def of(cls, number: int, config: Config, varied: Mapping[str, str]) -> Self:
        named = {group: getattr(config, group).name for group in GROUPS if uses(group, config)}
        named["dataset"] = dataset_name(config.dataset)
        if config.learner.name == LearnerConfig().name and "learner" not in varied:  # The default goes unsaid.
            del named["learner"]
        others = {key: value for key, value in varied.items() if key not in (*GROUPS, "dataset.path", "dataset.id")}
        return cls(number, config, named | {key: value.strip("'") for key, value in others.items()})

    @classmethod
    def stored(cls, sweep: SweepFolder, number: int, invocation: Invocation) -> Self:
        planned = sweep.manifest.jobs[number]
        changes = relocated(planned.config.dataset, sweep.unchanged_file) | invocation.changes
        changes |= invocation.readings.get(number, {})
        config = runnable(planned.config, sweep.manifest.origin.code_dirs, invocation.trusted, changes)
        return cls(number, config, planned.facets, planned.findings, planned.deals_quickly)

    @property
    def name(self) -> str:
        return self.planned().name

    @cached_property
    def search(self) -> Search:
        return build_search(self.config)

    @property
    def has_its_files(self) -> bool:
        return all(Path(path).exists() for path in data_paths(self.config.dataset).values())

    def planned(self) -> PlannedJob:
        return PlannedJob.of(self.number, self.facets, self.config, self.findings, self.deals_quickly)

    def inspected(self, datasets: Datasets) -> Self:
        if self.findings is not None:
            return self
        config, findings = datasets.inspect(self.config)
        return replace(self, config=config, findings=findings)

    def arrived(self, datasets: Datasets) -> Self:
        """If its file was not there when the sweep began, the keys that are still null get their defaults now."""
        if self.findings is not None:
            return self
        job = self.inspected(datasets)
        (config,) = settled([(job.config, job.dataset(datasets).sample)], typed=OPTIONS)
        return replace(job, config=config)

    def dataset(self, datasets: Datasets) -> Dataset:
        return datasets.get(self.config.dataset, self.config.report.by, self.findings)

    def prepare(self, datasets: Datasets) -> tuple[Dataset, Design, Forecast | None]:
        """Read the data and lay out the folds. Whatever is wrong with the data shows here, before any fit."""
        dataset = self.dataset(datasets)
        return build_design(self.config, dataset, self.search, deals_quickly=self.deals_quickly, forecast=self.forecast)


def inspected_jobs(jobs: Sequence[Job], datasets: Datasets) -> list[Job]:
    """Those of a new sweep, each with what was found in its data. One whose file is not there yet is left as it is."""
    found: dict[str, Job] = {}
    several = len({job.facets["dataset"] for job in jobs}) > 1
    for job in reversed(jobs):  # So that the first job's data is the one at hand afterwards.
        if (name := _what_is_inspected(job.config)) not in found:
            found[name] = replace(job, findings=None)
            try:
                found[name] = found[name].inspected(datasets) if job.has_its_files else found[name]
            except Unanswered as error:
                raise Unanswered(f"{job.facets['dataset']}: " if several else "", error.message) from None
    twins = (found[_what_is_inspected(job.config)] for job in jobs)
    return [
        replace(job, config=replace(job.config, dataset=twin.config.dataset, cv=twin.config.cv), findings=twin.findings)
        for job, twin in zip(jobs, twins, strict=True)
    ]


def _what_is_inspected(config: Config) -> str:
    return repr([config.dataset, config.cv, config.report.by])


def distinct_jobs(configs: Sequence[Config], varied: Sequence[Mapping[str, str]]) -> dict[int, dict[str, str]]:
    """Of jobs that differ only in keys that they do not use, the first: its place, and the varied keys it uses."""
    firsts: dict[str, Mapping[str, str]] = {}
    kept = {}
    for place, (config, values) in enumerate(zip(configs, varied, strict=True)):
        used = {
            key: value
            for key, value in values.items()
            if uses(key.lstrip("+"), config) and not is_anothers_grid(key, config, configs)
        }
        if firsts.setdefault(repr(used), values) == values:
            kept[place] = used
    return kept


def run_job(
    job: Job,
    sweep: SweepFolder,
    project: Path | None,
    datasets: Datasets,
    listener: Listener,
    run_id: str | None = None,
) -> None:
    """A failure is recorded, not raised, so that the other jobs still run, unless it would fail them too."""
    folder = sweep.run(job.number)
    with sweep.claim(job.number):
        if folder.finished:
            return
        try:
            job = job.arrived(datasets)
            folder.begin(job.config)
            _study(job, sweep, project, datasets, listener, run_id)
        except UserError as error:
            folder.fail(str(error))
            if isinstance(error, ClusterLost):
                raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise
            if type(error).__name__ == "UncompletedJobError":  # What submitit raises at the signal before the end.
                folder.fail(TIME_LIMIT)
            else:
                folder.fail(f"Unexpected {type(error).__name__}: {error}\n\n{traceback.format_exc()}")


def _check_files(job: Job, sweep: SweepFolder, datasets: Datasets) -> None:
    planned = data_paths(sweep.manifest.jobs[job.number].config.dataset)
    for key, place in data_paths(job.config.dataset).items():
        known = sweep.manifest.files.get(planned.get(key, ""))
        try:
            check_unchanged(place, known.sha256 if known else None)
        except UserError:
            datasets.forget()
            raise


def _study(
    job: Job, sweep: SweepFolder, project: Path | None, datasets: Datasets, listener: Listener, run_id: str | None
) -> None:
    started, folder, permutations = time.perf_counter(), sweep.run(job.number), job.config.report.permutations
    try:
        dataset, design, forecast = job.prepare(datasets)
    finally:  # Afterwards, so that an edit during the reading shows too. It explains any error better.
        _check_files(job, sweep, datasets)
    identity = " ".join([fingerprint(dataset.sample), *design.fingerprints.values()])
    origin, learner = sweep.manifest.origin.with_git_of(project), design.search.learner
    software = [checkpoints.FORMAT, provenance.versions(), repr(origin.git["kernelsweep"]), _own_code(job)]
    steps = design.total_ticks(permutations)
    advance = listener.job_started(job.number, job.name, steps)
    with build_executor(job.config, design, str(folder.path), listener.warn) as executor:
        estimates = [forecast.message(executor.threads)] if forecast else []
        for note in filter(None, [*estimates, *learner.cost_notes(design.sample)]):
            listener.note(note)
        study = run_study(
            executor, permutations=permutations, advance=advance, storage=folder.checkpoints(identity, software)
        )
    run = Run.of(job.config, dataset, design, study, origin, job=job.number, mlflow_run_id=run_id)
    listener.job_scored(run.record)
    write_run(run, folder, started)


def write_run(run: Run, folder: RunFolder, started: float) -> None:
    """Into a folder that has its config. `started` is when the work on it began, by `time.perf_counter`."""
    run.write_tables(folder)
    warnings = [*run.record.warnings, *_save(run.model, folder.model), *write_plots(folder.plots, run)]
    seconds = run.record.seconds | {"total": max(time.perf_counter() - started, run.record.seconds["study"])}
    folder.finish(run.noting(warnings=warnings, seconds=seconds).record)


def _save(model: Model, folder: Path) -> list[str]:
    """Returns a warning if it cannot be: the scores are worth keeping without it."""
    try:
        write_model(model, folder)
    except Unsaveable as error:
        return [str(error)]
    describe_for_mlflow(folder)
    return []


def _own_code(job: Job) -> list[str | None]:
    """A hash of each module with a function of the user's, since one is often mended between a failure and a resume."""
    modules = map(inspect.getmodule, job.search.own_code.values())
    return [digest(Path(getattr(module, "__file__", None) or "")) for module in modules]
