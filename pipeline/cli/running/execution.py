"""Runs whatever a sweep still lacks, keeps MLflow in step, and ends with the report."""

import gc
import shlex
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.cli import terminal
from pipeline.cli.config.launcher import TRUST_NAME, needs_trust
from pipeline.cli.running.datasets import Datasets
from pipeline.cli.running.job import NO_ROOM, TIME_LIMIT, Invocation, Job, run_job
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
OTHERS_RUN = "Other jobs may still be running. Resume the sweep when they are done."


@dataclass(frozen=True)
class Execution:
    sweep: SweepFolder  # Claimed by the caller.
    jobs: list[Job]  # Those that are not finished.
    tracker: Tracker
    datasets: Datasets
    invocation: Invocation
    launcher: Launcher | None = None
    resume_with: Sequence[str] = ()  # What `resume` must be told again, as it would not take it from the folder.

    def run(self) -> int:
        """Returns the exit status."""
        resume = self._resume_command()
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
                if self.launcher is not None and self.launcher.is_remote:
                    terminal.inform("Submitted jobs run on unless you cancel them.")
                terminal.inform(f"To go on: {resume}")
            raise
        print_summary(self.sweep, self.datasets.warned, report)
        if self.tracker.problem:
            terminal.warn(f"MLflow lacks part of this sweep ({self.tracker.problem}). To upload it later: {resume}")
        if self.launcher and any((run.failure() or "").startswith(TIME_LIMIT) for run in self.sweep.runs):
            minutes = 2 * self.launcher.settings.get("timeout_min", 60)
            terminal.inform(f"To go on with more time: {resume} hydra.launcher.timeout_min={minutes}")
        elif self.launcher and failed:
            terminal.inform(f"To try the unfinished jobs again: {resume}")
        return int(failed > 0)

    def _resume_command(self) -> str:
        trusted = [kernel.reference for job in self.jobs for kernel in job.custom_kernels]
        if self.launcher and needs_trust(self.launcher.settings):
            trusted.append(TRUST_NAME)
        schedulers = {job.config.cluster.scheduler for job in self.jobs} - {None}
        words = [*self.resume_with, *(f"cluster.scheduler={address}" for address in schedulers if len(schedulers) == 1)]
        command = shlex.join(
            ["python", "-m", "pipeline", "resume", terminal.near(self.sweep.path), *dict.fromkeys(words)]
        )
        return command + terminal.trusting(dict.fromkeys(trusted))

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
                run_id = self.tracker.begin_job(job.number)
                run_job(job, self.sweep, self.invocation.project, self.datasets, progress.start_job, run_id)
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
            launcher.launch(self.sweep, numbers, self.invocation)
            return
        except Exception as error:
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise
            failure, reason = error, f"The launcher gave up ({cause(error)}). Was a job out of memory or time?"
        left = [number for number in numbers if not self.sweep.run(number).ended]
        if refusal := launcher.refusal(failure):
            for number in left:
                self.sweep.run(number).fail(refusal)
        elif "(state: TIMEOUT)" in str(failure):
            terminal.warn(f"Slurm's time limit ended a job. {OTHERS_RUN} Add hydra.launcher.timeout_min to give more.")
        elif launcher.is_remote:
            terminal.warn(f"{reason} {OTHERS_RUN}")
        elif launcher.is_joblib and len(numbers) > 1:  # One process that dies takes the whole pool with it.
            for half in filter(None, (left[: len(left) // 2], left[len(left) // 2 :])):
                self._launch_until_ended(launcher, half)
        else:
            for number in left:
                self.sweep.run(number).fail(f"{reason} Its finished folds are kept.")
