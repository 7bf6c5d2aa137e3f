"""Running a sweep or a run again in a new folder, and comparing the two."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.comparison.differences import beyond_tolerance, differences, likely_causes, other_version
from pipeline.config import DATA_FILE_KEYS, RESET_ON_REPRODUCE
from pipeline.errors import UserError
from pipeline.results.files import quoted, write_text
from pipeline.results.run import Run, Source, read_sources
from pipeline.results.sweep_folder import MANIFEST, SweepFolder
from pipeline.support.messages import series
from pipeline.sweeps.datasets import relocated
from pipeline.sweeps.earlier_reading import EarlierReading
from pipeline.sweeps.job import Job
from pipeline.sweeps.listener import Listener
from pipeline.sweeps.settings import runnable
from pipeline.sweeps.start import start_sweep


def reproduce(
    original: Path, changes: Mapping[str, Any], trusted: Sequence[str], argv: list[str], listener: Listener
) -> tuple[bool, str]:
    """Whether all matched, exactly or for another version within tolerance, and an account of it."""
    (source,) = read_sources([original])
    if not source.runs or any(job.reason is None for job in source.unfinished):
        raise UserError(f"{original} is not finished. First run: python -m pipeline resume {quoted(source.path)}")
    if unnamed := [part for run in source.runs for part in run.record.given_in_python]:
        raise UserError(
            f"{original} was made in Python, where it was given {series(unnamed)}. Run that code again instead."
        )
    for job in source.unfinished:
        listener.warn(f"{job.tag} had failed, so there is nothing to compare it with.")
    home = next((SweepFolder(path) for path in (source.path, source.path.parent) if (path / MANIFEST).exists()), None)
    jobs = _jobs(source, home, trusted, {**changes, "output_dir": _output_dir(source, home, changes)})
    jobs = _read_as_before(jobs, source.runs, changes, listener)
    project = None if Path.cwd().is_relative_to(home.path if home else source.path) else Path.cwd()
    sweep = start_sweep(jobs, argv, source.origin.code_dirs, project, listener)[1]
    return _compare(source.runs, sweep, same_files=home is not None and _digests(home) == _digests(sweep))


def _digests(sweep: SweepFolder) -> set[str | None]:
    return {file.sha256 for file in sweep.manifest.files.values()}


def _output_dir(source: Source, home: SweepFolder | None, changes: Mapping[str, Any]) -> str:
    wanted = str(changes.get("output_dir") or "outputs")
    if not Path(wanted).expanduser().resolve().is_relative_to(home.path if home else source.path):
        return wanted
    if "output_dir" in changes:
        raise UserError("output_dir lies inside the original, which must stay as it is.")
    return str(home.output_dir if home else source.path.parent / "outputs")


def _jobs(source: Source, home: SweepFolder | None, trusted: Sequence[str], changes: dict[str, Any]) -> list[Job]:
    jobs, moved = [], []
    for number, run in enumerate(source.runs):
        planned = home and home.manifest.jobs[run.record.job]
        moved.append(relocated((planned or run).config.dataset, lambda path: home.places_of(path)[0] if home else path))
        config = runnable(run.config, source.origin.code_dirs, trusted, RESET_ON_REPRODUCE | moved[-1] | changes)
        facets = (planned or Job.of(number, config, {})).facets
        deals_quickly = planned.deals_quickly if planned else not _is_earlier(run)
        jobs.append(Job(number, config, facets, run.record.dataset.findings, deals_quickly))
    for key in changes.keys() & DATA_FILE_KEYS:
        if len({str(paths.get(key)) for paths in moved}) > 1:
            raise UserError(f"The runs differ in {key}. Reproduce them one by one to give each its file.")
    return jobs


def _is_earlier(run: Run) -> bool:
    """Whether a version before the inspection of data made it."""
    return "findings" not in run.record.dataset.model_fields_set


def _read_as_before(jobs: list[Job], runs: list[Run], typed: Mapping[str, Any], listener: Listener) -> list[Job]:
    readings: dict[str, dict[str, Any]] = {}
    for job, run in zip(jobs, runs, strict=True):
        if (data := repr(job.config.dataset)) in readings or not _is_earlier(run):
            continue
        if run.folder and (earlier := EarlierReading.of([run.folder])):
            readings[data] = earlier.changes(job.config, typed, listener) or {}
    return [replace(job, config=job.config.changed(readings.get(repr(job.config.dataset), {}))) for job in jobs]


def _compare(originals: list[Run], sweep: SweepFolder, *, same_files: bool) -> tuple[bool, str]:
    lines, tolerated, causes, versions = [], [], dict[str, None](), dict[str, None]()
    for original, folder in zip(originals, sweep.runs, strict=True):
        if (again := Run.load(folder)) is None:
            lines.append(f"{original.tag} failed this time: {folder.failure()}")
            continue
        found, record = differences(original, again), again.record
        faults = found
        if version := other_version(original.record, record):
            versions[version], faults = None, beyond_tolerance(original.record, record)
        if faults:
            lines.append(f"{original.tag} differs: {'; '.join(faults)}.")
            causes |= dict.fromkeys(likely_causes(original, again, same_files=same_files))
        elif found:
            tolerated.append(f"{original.tag} is within tolerance: {'; '.join(found)}.")
    runs = f"all {len(originals)} runs" if len(originals) > 1 else "the run"
    if lines:
        verdict = f"NOT reproduced: {len(lines)} of {len(originals)} runs."
    elif tolerated:
        verdict = (
            f"Reproduced within tolerance: the data and folds of {runs} match, and no score moved by more than a "
            "quarter of its interval's width."
        )
    else:
        verdict = f"Reproduced: the data, folds, selections, predictions and scores of {runs} match."
    account = "\n".join([verdict, *lines, *tolerated, *versions, *causes])
    write_text(sweep.path / "reproduction.txt", f"{sweep.manifest.origin.command}\n{account}\n")
    return not lines, account
