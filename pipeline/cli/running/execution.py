"""Runs whatever a sweep still lacks, keeps MLflow in step, and ends with the report."""

import gc
import threading
from dataclasses import dataclass, field
from typing import Any

from pipeline.cli import terminal
from pipeline.cli.running.datasets import Datasets
from pipeline.cli.running.job import NO_ROOM, Job, run_job
from pipeline.cli.running.launchers import Launcher
from pipeline.cli.running.progress import SweepProgress, sweep_progress
from pipeline.cli.running.summary import print_summary
from pipeline.errors import UserError
from pipeline.reporting.report import write_report
from pipeline.results.stored_run import read_sources
from pipeline.results.sweep_folder import SweepFolder
from pipeline.tracking.store import cause
from pipeline.tracking.tracker import Tracker

WATCH_SECONDS = 0.5


@dataclass(frozen=True)
class Execution:
    sweep: SweepFolder  # Claimed by the caller.
    jobs: list[Job]  # Those that are not finished.
    tracker: Tracker
    datasets: Datasets
    launcher: Launcher | None = None
    changes: dict[str, Any] = field(default_factory=dict)  # To the stored settings, for a launcher's processes.

    def run(self) -> int:
        """Returns the exit status."""
        resume = f"python -m pipeline resume {terminal.quoted(self.sweep.path)}"
        try:
            self.tracker.begin()
            self._run_jobs()
            self.tracker.catch_up()
            report = write_report(read_sources([self.sweep.path]), self.sweep.path)
            failed = sum(not run.finished for run in self.sweep.runs)
            self.tracker.end(
                report.files, f"{failed} of {len(self.sweep.runs)} jobs did not finish." if failed else None
            )
        except BaseException as error:
            self.tracker.abandon()
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise UserError(
                    f"Cannot write any more: {error.strerror}. Make room, then go on with: {resume}"
                ) from None
            if isinstance(error, KeyboardInterrupt):
                remote = self.launcher is not None and self.launcher.is_remote
                terminal.inform("Submitted jobs run on unless you cancel them. " * remote + f"To go on: {resume}")
            raise
        print_summary(self.sweep, self.datasets.warned, report)
        if self.tracker.problem:
            terminal.warn(f"MLflow lacks part of this sweep ({self.tracker.problem}). To upload it later: {resume}")
        return int(failed > 0)

    def _run_jobs(self) -> None:
        for run in self.sweep.runs:
            run.tidy()
        with sweep_progress(len(self.sweep.runs)) as progress:
            if self.launcher and self.jobs:
                self._launch(self.launcher, progress)
                return
            for job in self.jobs:
                if job is not self.jobs[0]:
                    gc.collect()  # The last job's figures are cycles, which would otherwise pile up.
                run_job(job, self.sweep, self.datasets, progress.start_job, self.tracker.begin_job(job.number))
                self.tracker.sync_job(job.number)

    def _launch(self, launcher: Launcher, progress: SweepProgress) -> None:
        stop, waiting = threading.Event(), {job.number: job for job in self.jobs}

        def watch() -> None:
            while not stop.wait(WATCH_SECONDS):
                for number in list(waiting):
                    if not stop.is_set() and self.sweep.run(number).ended:
                        progress.end_job(waiting.pop(number), len(self.sweep.runs) - len(waiting))
                        self.tracker.sync_job(number)

        watcher = threading.Thread(target=watch, name="uploads", daemon=True)
        progress.wait_for(len(waiting))
        watcher.start()
        try:
            self._launch_until_ended(launcher, list(waiting))
        finally:
            stop.set()
            watcher.join()

    def _launch_until_ended(self, launcher: Launcher, numbers: list[int]) -> None:
        try:
            launcher.launch(self.sweep, numbers, self.changes)
            return
        except Exception as error:
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise
            reason = f"The launcher gave up ({cause(error)}). Was a job out of memory or time?"
        left = [number for number in numbers if not self.sweep.run(number).ended]
        if launcher.is_remote:
            terminal.warn(f"{reason} Other jobs may still be running. Resume the sweep when they are done.")
        elif launcher.is_joblib and len(numbers) > 1:  # One process that dies takes the whole pool with it.
            for half in filter(None, (left[: len(left) // 2], left[len(left) // 2 :])):
                self._launch_until_ended(launcher, half)
        else:
            for number in left:
                self.sweep.run(number).fail(f"{reason} `python -m pipeline resume` goes on from its last fold.")
