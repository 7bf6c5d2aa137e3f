"""A sweep whose jobs have ended: its report, its place in MLflow, and a run's model in the registry."""

from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pipeline.errors import UserError
from pipeline.reporting.report import Report, write_report
from pipeline.reporting.report.gallery import searches_on_one_scale
from pipeline.results.files import near
from pipeline.results.run import read_sources
from pipeline.results.run_folder import RunFolder
from pipeline.results.saved_model import find_model_folder
from pipeline.results.sweep_folder import SweepFolder
from pipeline.support.credentials import without_credentials
from pipeline.support.messages import quote
from pipeline.tracking.database import database_path
from pipeline.tracking.evaluations import experiment_of
from pipeline.tracking.store import Store, open_store, open_stored, tracking_uri
from pipeline.tracking.tracker import Tracker

if TYPE_CHECKING:
    from pipeline.tracking.models import Registered


def publish(sweep: SweepFolder, tracker: Tracker, just_run: Collection[int] = ()) -> Report:
    """Write the report, and give MLflow all that it lacks and may have. `just_run` holds the numbers of jobs."""
    with tracker.syncing(max(just_run)) if just_run else nullcontext():
        sources = read_sources([sweep.path])
        sent = report = write_report(sources, sweep.path)
    tracker.catch_up()
    with TemporaryDirectory() as scratch:
        if not tracker.destination.with_rows and tracker.problem is None:
            sent = write_report(sources, Path(scratch), with_rows=False)
        plots: dict[int, Path] = {}
        for comparison in sent.comparisons:
            plots |= searches_on_one_scale(comparison, Path(scratch))
        tracker.conclude(sent.comparisons, sent.verdict, plots)
        tracker.end(sent.files, sweep.unfinished())
    return report


def upload(sweep: SweepFolder, store: Store, experiment: str | None, rows: bool, inform: Callable[[str], None]) -> None:
    """Unlike a running sweep, it raises if the store fails."""
    name = experiment or store.ambient_experiment() or sweep.manifest.experiment
    with sweep.claim():
        tracker = Tracker(store.destination(name, rows), sweep)
        if notice := tracker.destination.notice:
            inform(notice)
        tracker.begin()
        publish(sweep, tracker)
    if tracker.problem:
        raise UserError(f"MLflow lacks part of {sweep.path} ({tracker.problem}). Try again when the store works.")


def register_folder(
    path: Path, name: str, changes: Mapping[str, Any], inform: Callable[[str], None]
) -> tuple[Store, "Registered"]:
    """After an upload of its sweep, if the store lacks the run."""
    from pipeline.tracking import models  # It loads MLflow, which a sweep leaves to the worker.

    models.check_name(name)
    run = RunFolder(find_model_folder(path).resolve().parent)
    if not (run.finished and (sweep := SweepFolder.around(run))):
        raise UserError(f"{path} is not a finished run in a sweep's folder. In Python, study.save() makes one.")
    rows = bool(changes.get("tracking.rows"))
    store = store_for(sweep, sweep.output_dir, changes, inform)
    if rows or not store.has_run(tracked_id(run)):
        upload(sweep, store, experiment_of(store, tracked_id(run)), rows, inform)
    return store, models.register(store, tracked_id(run), name, run.model)


def tracked_id(run: RunFolder) -> str:
    record = run.record()
    return (record and record.mlflow_run_id) or ""


def store_for(
    sweep: SweepFolder | None, output_dir: Path, changes: Mapping[str, Any], inform: Callable[[str], None]
) -> Store:
    """The store that this command or the environment names, or else one on this machine.

    The folder may be anyone's, so the address in it is never contacted on its word.
    """
    stored, typed = sweep and sweep.manifest.jobs[0].config.tracking.uri, changes.get("tracking.uri")
    uri = None if "tracking.uri" in changes and not typed else tracking_uri(typed)
    if stored and "tracking.uri" not in changes and stored != without_credentials(uri or ""):
        if uri is None and (store := open_stored(output_dir, stored)):
            return store
        inform(
            f"This sweep was tracked at {stored}. You have not named that, so it is not contacted, and the store is "
            f"{without_credentials(uri) if uri else near(database_path(output_dir))}. To use the sweep's, add "
            f"{quote(f'tracking.uri={stored}')}."
        )
    output_dir.mkdir(parents=True, exist_ok=True)
    return open_store(output_dir, uri)
