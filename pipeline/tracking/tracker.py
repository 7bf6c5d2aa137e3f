"""One parent run per sweep and one child per job, always addressed by id: MLflow's active run is global state.

Every call brings MLflow in line with the folders, and may be repeated. None raises: a store that fails must not stop a
study.
"""

import getpass
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.comparison.runs import Comparison
from pipeline.results import without_rows
from pipeline.results.record import Record
from pipeline.results.run import load_run
from pipeline.results.run_folder import RunFolder
from pipeline.results.sweep_folder import SweepFolder
from pipeline.support.interrupts import interrupts_held
from pipeline.tracking import cause, entries, summaries, view
from pipeline.tracking.entries import JOB_TAG, PARENT, PARENT_TAG, ROWS_TAG, SWEEP_TAG, WITHHELD
from pipeline.tracking.environment import PYTHON_ENV, write_environment
from pipeline.tracking.pyfunc import write_mlmodel
from pipeline.tracking.runs import Runs, State
from pipeline.tracking.store import Destination


class Tracker:
    def __init__(self, destination: Destination, sweep: SweepFolder) -> None:
        self.destination, self._sweep = destination, sweep
        self._runs = Runs(destination.store, destination.experiment_id)
        self._manifest = sweep.manifest if destination.with_rows else without_rows.manifest(sweep.manifest)
        self._names = entries.child_names(self._manifest)
        self._ids: dict[str, str] = {}
        self._statuses: dict[str, str] = {}
        self._begun: dict[int, str] = {}
        self._lock = threading.RLock()
        self.problem: str | None = None  # Once set, the store is left alone until `catch_up`.

    def begin(self) -> None:
        """Find the runs that the sweep already has, and open its parent run."""
        manifest, self.problem = self._manifest, None
        with self._guarded():
            for known in (self._ids, self._statuses, self._begun):  # Someone may have deleted runs meanwhile.
                known.clear()
            self._find()
            orphans = [] if PARENT in self._ids else list(self._ids.values())
            run_id = self._open(PARENT, entries.parent_name(manifest), self._sweep.path, {})
            for child in orphans:
                self._runs.log(child, tags={PARENT_TAG: run_id})
            described = {"jobs": len(manifest.jobs), "command": manifest.origin.command}
            self._runs.log(run_id, params=entries.params(described))
            view.install(self._runs, {job.config.learner.name for job in manifest.jobs})

    def begin_job(self, number: int) -> str | None:
        """Returns the run's id, unless the store is down."""
        if self.problem is None:
            with self._guarded():
                job = self._manifest.jobs[number]
                name, varied = self._names[number]
                shown = {"metric": job.config.search.metric, "varied": varied}
                run_id = self._open(str(number), name, self._sweep.path / Path(job.folder).name, shown)
                config = job.config.flat() | {"dataset.name": job.facets["dataset"]}
                self._runs.log(run_id, params=entries.params(config))
                self._begun[number] = run_id
                return run_id
        return None

    def relaunch(self, number: int) -> None:
        """If it fails again, the new reason is to be uploaded."""
        if self._statuses.get(str(number)) == "FAILED":
            self._statuses[str(number)] = "SCHEDULED"

    def sync_job(self, number: int) -> None:
        """Upload the job if it has ended, unless that is done."""
        folder, key = self._sweep.run(number), str(number)
        status = "FINISHED" if folder.finished else "FAILED" if folder.failure() else None
        if self.problem or status is None:
            return
        if self._statuses.get(key) == status:
            with self._guarded():
                _note_id(folder, self._ids[key])  # It may have been tracked elsewhere since.
            return
        with interrupts_held():
            self._replace_deleted(key)
            if run_id := self._begun.pop(number, None) or self.begin_job(number):
                self._upload(number, run_id, status)

    @contextmanager
    def syncing(self, number: int) -> Iterator[None]:
        """`sync_job`, while the block runs. However that ends, the upload is finished first."""
        with ThreadPoolExecutor(1, "upload") as thread:
            with interrupts_held():  # The pool would not wait for a thread whose start was interrupted.
                upload = thread.submit(self.sync_job, number)
            try:
                yield
            finally:
                with interrupts_held():
                    upload.result()

    def _upload(self, number: int, run_id: str, status: str) -> None:
        folder, with_rows = self._sweep.run(number), self.destination.with_rows
        with self._guarded():
            _note_id(folder, run_id)
            if record := folder.record():
                if with_rows:
                    self._upload_all(run_id, folder, record)
                else:
                    self._upload_without_rows(run_id, folder)
                self._runs.log(run_id, tags={ROWS_TAG: "included" if with_rows else WITHHELD})
            reason = folder.failure()
            self._close(str(number), status, reason if with_rows else reason and without_rows.FAILED)

    def _upload_all(self, run_id: str, folder: RunFolder, record: Record) -> None:
        self._log(run_id, record, sorted(folder.plots.glob("*.png")))
        self._runs.upload_contents(run_id, folder.path)
        if folder.model.exists():
            log_model(self._runs, run_id, folder.model)

    def _upload_without_rows(self, run_id: str, folder: RunFolder) -> None:
        record = without_rows.run(load_run(folder.path)).record
        self._log(run_id, record, without_rows.files(folder, record))

    def _log(self, run_id: str, record: Record, files: Sequence[Path]) -> None:
        """The files go to the top level, which is all that the comparison page shows."""
        self._runs.log(run_id, metrics=entries.metrics(record), tags=entries.tags(record))
        self._runs.log_dataset(run_id, *entries.dataset(record))
        self._runs.upload(run_id, files)

    def catch_up(self) -> None:
        """Try again if the store was down, and upload all that is missing."""
        if self.problem:
            self.begin()
        self._replace_deleted(PARENT)
        for number in range(len(self._sweep.runs)):
            self.sync_job(number)

    def conclude(self, comparisons: Sequence[Comparison], description: str, plots: Mapping[int, Path]) -> None:
        """What is known only of the whole sweep. `plots` replace the jobs' top-level ones of the same names."""
        if self.problem is None:
            with self._guarded():
                self._ids.clear()  # A child that someone has deleted meanwhile takes no tags.
                states, later = self._find(), summaries.later_failures(self._runs)
                failed = {int(key): later[run_id] for key, run_id in self._ids.items() if run_id in later}
                for number, verdict in entries.verdicts(comparisons, failed).items():
                    if run := states.get(str(number)):
                        summaries.update(self._runs, run, entries.verdict_tags(verdict), failed.get(number))
                        if number in plots:
                            self._runs.upload(run.run_id, [plots[number]])
                metrics = entries.sweep_metrics(comparisons)
                self._runs.log(self._ids[PARENT], metrics)
                # The store keeps metrics from before a `resume`, which may no longer hold.
                parent = states[PARENT]._replace(metrics={metric.key: metric.value for metric in metrics})
                winners = [comparison.recommended.record.job for comparison in comparisons]
                since = [f"#{number}: {failed[number]}" for number in winners if number in failed]
                summaries.update_sweep(self._runs, parent, entries.sweep_tags(comparisons, failed), description, since)

    def end(self, files: list[Path], error: str | None) -> None:
        if self.problem is None:
            with self._guarded():
                self._runs.upload(self._ids[PARENT], files)
                self._close(PARENT, "FAILED" if error else "FINISHED", error)

    def abandon(self) -> None:
        """Leave no run RUNNING, not even one whose creation was interrupted."""
        if self.problem is None:
            with self._guarded():
                self._find("attributes.status = 'RUNNING'")
                for key in [key for key, status in self._statuses.items() if status == "RUNNING"]:
                    self._close(key, "KILLED", None)

    def _replace_deleted(self, key: str) -> None:
        deleted = False
        if self.problem is None and key in self._ids:
            with self._guarded():
                deleted = self._runs.state(self._ids[key]).is_deleted
        if deleted:
            self.begin()

    def _find(self, *conditions: str) -> dict[str, State]:
        own = f"tags.`{SWEEP_TAG}` = '{entries.identifier(self._manifest.id)}'"
        found = {run.tags[JOB_TAG]: run for run in self._runs.search(own, *conditions)}
        for key, run in found.items():
            self._ids[key], self._statuses[key] = run.run_id, run.status
            if self.destination.with_rows and run.tags.get(ROWS_TAG) == WITHHELD and run.status == "FINISHED":
                self._statuses[key] = "SCHEDULED"  # For the rest of its files.
        return found

    def _open(self, key: str, name: str, folder: Path, shown: dict[str, str]) -> str:
        if key in self._ids:
            self._runs.reopen(self._ids[key])
            if self._statuses[key] != "FINISHED":
                summaries.update(self._runs, self._runs.state(self._ids[key]), {"error": ""})
        else:
            tags = {
                "mlflow.user": _user(),
                "mlflow.source.type": "LOCAL",
                "folder": folder.relative_to(self._sweep.output_dir).as_posix(),
                SWEEP_TAG: entries.identifier(self._manifest.id),
                JOB_TAG: key,
                entries.POSITION_TAG: entries.position(self._manifest, None if key == PARENT else int(key)),
                "sweep": entries.short_id(self._manifest),
                **{tag: text for tag, text in shown.items() if text},
                **({} if key == PARENT else {PARENT_TAG: self._ids[PARENT]}),
            }
            self._ids[key] = self._runs.create(name, tags)
        self._statuses[key] = "RUNNING"
        return self._ids[key]

    def _close(self, key: str, status: str, error: str | None) -> None:
        ended = self._runs.state(self._ids[key])._replace(status=status)
        summaries.update(self._runs, ended, {"error": error or ""})
        self._runs.close(self._ids[key], status)
        self._statuses[key] = status

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        # A query that is cut short keeps its lock on SQLite, for which `abandon` would then wait in vain.
        with interrupts_held(), self._lock:
            try:
                yield
            except Exception as error:
                self.problem = cause(error)


def log_model(runs: Runs, run_id: str, saved: Path) -> str | None:
    """A run's model, as the Models tab lists them. It may be repeated. Returns its id, if the store has such models."""
    if (begun := runs.begin_model(run_id)) is None:
        return None
    model_id, is_complete = begun
    if not is_complete:
        with TemporaryDirectory() as scratch:
            copy = Path(shutil.copytree(saved, Path(scratch, "model"), copy_function=shutil.copyfile))
            copy.chmod(0o700)
            if not (copy / PYTHON_ENV).exists():  # Format 1 has none.
                write_environment(copy)
            write_mlmodel(copy, run_id=run_id, model_id=model_id)
            runs.complete_model(run_id, model_id, copy)
    return model_id


def _note_id(folder: RunFolder, run_id: str) -> None:
    if (record := folder.record()) and record.mlflow_run_id != run_id:
        folder.note_mlflow_run(run_id)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
