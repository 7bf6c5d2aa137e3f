"""A sweep whose jobs have ended: its report, its place in MLflow, and a run's model in the registry."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pipeline.credentials import without_credentials
from pipeline.errors import UserError
from pipeline.messages import quote
from pipeline.reporting.report import Report, write_report
from pipeline.reporting.report.gallery import searches_on_one_scale
from pipeline.results.run_folder import RunFolder
from pipeline.results.saved_model import find_model_folder
from pipeline.results.stored_run import read_sources
from pipeline.results.sweep_folder import MANIFEST, SweepFolder
from pipeline.tracking import models
from pipeline.tracking.store import Store, is_plain_address, open_store
from pipeline.tracking.tracker import Tracker


def publish(sweep: SweepFolder, tracker: Tracker) -> Report:
    """Write the report, and give MLflow all that it lacks."""
    tracker.catch_up()
    report = write_report(read_sources([sweep.path]), sweep.path)
    with TemporaryDirectory() as scratch:
        plots: dict[int, Path] = {}
        for comparison in report.comparisons:
            plots |= searches_on_one_scale(comparison, Path(scratch))
        tracker.conclude(report.comparisons, report.verdict, plots)
    tracker.end(report.files, sweep.unfinished())
    return report


def upload(sweep: SweepFolder, store: Store, experiment: str | None = None) -> None:
    """Unlike a running sweep, it raises if the store fails."""
    name = experiment or store.ambient_experiment() or sweep.manifest.experiment
    with sweep.claim():
        tracker = Tracker(store, store.experiment_id(name), sweep)
        tracker.begin()
        publish(sweep, tracker)
    if tracker.problem:
        raise UserError(f"MLflow lacks part of {sweep.path} ({tracker.problem}). Try again when the store works.")


def register_folder(path: Path, name: str, changes: dict[str, Any]) -> str:
    """In the store that its sweep is tracked in, after an upload if that lacks the run."""
    models.check_name(name)
    run = RunFolder(find_model_folder(path).resolve().parent)
    if not (run.finished and (run.path.parent / MANIFEST).exists()):
        raise UserError(f"{path} is not a finished run in a sweep's folder. In Python, study.save() makes one.")
    sweep = SweepFolder(run.path.parent)
    store = open_store(sweep.output_dir, stored_tracking_uri(sweep, changes))
    if not store.has_run(tracked_id(run)):
        upload(sweep, store)
    return models.register(store, tracked_id(run), name)


def tracked_id(run: RunFolder) -> str:
    record = run.record()
    return (record and record.mlflow_run_id) or ""


def stored_tracking_uri(sweep: SweepFolder, changes: dict[str, Any]) -> str | None:
    """The stored address has no credentials, so the environment may supply them."""
    stored, ambient = sweep.manifest.jobs[0].config.tracking.uri, os.environ.get("MLFLOW_TRACKING_URI", "")
    if "tracking.uri" in changes or without_credentials(ambient) == stored:
        return changes.pop("tracking.uri", ambient) or None
    if not is_plain_address(stored):
        raise UserError(
            "The sweep's tracking address has options or a scheme that could load code. If you trust it, add "
            f"{quote(f'tracking.uri={stored}')}. To track in the output folder, add tracking.uri=null."
        )
    return stored
