"""Runs whatever a sweep still lacks, keeps MLflow in step, and ends with the report."""

import gc
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from pipeline.errors import UserError
from pipeline.results.files import command_line, near
from pipeline.results.sweep_folder import SweepFolder
from pipeline.selection.executor import ClusterLost
from pipeline.support.credentials import without_credentials
from pipeline.support.trust import trust_flags
from pipeline.sweeps.datasets import Datasets
from pipeline.sweeps.job import NO_ROOM, TIME_LIMIT, Invocation, Job, run_job
from pipeline.sweeps.launchers import TRUST_NAME, Launcher, doubtful_keys
from pipeline.sweeps.listener import Listener
from pipeline.sweeps.publishing import publish
from pipeline.tracking import cause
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
    listener: Listener
    launcher: Launcher | None = None
    resume_with: Sequence[str] = ()  # What `resume` must be told again, as it would not take it from the folder.

    def run(self) -> int:
        """Returns the exit status."""
        if notice := self.tracker.destination.notice:
            self.listener.inform(notice)
        try:
            self.tracker.begin()
            with suppress(ClusterLost):  # Its job has recorded it.
                self._run_jobs()
            report = publish(self.sweep, self.tracker, {job.number for job in self.jobs})
            failed = self.sweep.unfinished()
        except BaseException as error:
            self.tracker.abandon()
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise UserError(
                    f"Cannot write any more: {error.strerror}. Make room, then continue with: {self._resume_command}"
                ) from None
            if isinstance(error, KeyboardInterrupt):
                if self.launcher is not None and self.launcher.is_remote:
                    self.listener.inform("Submitted jobs run on unless you cancel them.")
                self.listener.inform(f"To continue: {self._resume_command}")
            raise
        self.listener.sweep_ended(self.sweep, report, self.tracker.destination.store.address)
        if self.tracker.problem:
            self.listener.warn(
                f"MLflow lacks part of this sweep ({self.tracker.problem}). To upload it later: {self._resume_command}"
            )
        if self.launcher and any((run.failure() or "").startswith(TIME_LIMIT) for run in self.sweep.runs):
            minutes = 2 * self.launcher.settings.get("timeout_min", 60)
            self.listener.inform(
                f"To continue with more time: {self._resume_command} hydra.launcher.timeout_min={minutes}"
            )
        elif failed and (self.launcher or any(job.config.cluster.scheduler for job in self.jobs)):
            self.listener.inform(f"To try the unfinished jobs again: {self._resume_command}")
        return int(failed is not None)

    @property
    def _resume_command(self) -> str:
        trusted = [name for job in self.jobs for name in job.search.own_code]
        if self.launcher and doubtful_keys(self.launcher.settings):
            trusted.append(TRUST_NAME)
        schedulers = {job.config.cluster.scheduler for job in self.jobs} - {None}
        words = [*self.resume_with, *(f"cluster.scheduler={address}" for address in schedulers if len(schedulers) == 1)]
        distinct = dict.fromkeys(map(without_credentials, words))
        return command_line(["resume", near(self.sweep.path), *distinct]) + trust_flags(dict.fromkeys(trusted))

    def _run_jobs(self) -> None:
        for run in self.sweep.runs:
            run.tidy()
        with self.listener.running(len(self.sweep.runs)):
            if self.launcher and self.jobs:
                self._launch(self.launcher)
                return
            for job in self.jobs:
                if job is not self.jobs[0]:
                    gc.collect()  # The last job's figures are cycles, which would otherwise pile up.
                run_id = self.tracker.begin_job(job.number)
                run_job(job, self.sweep, self.invocation.project, self.datasets, self.listener, run_id)
                if job is not self.jobs[-1]:  # That one is uploaded while the report is drawn.
                    self.tracker.sync_job(job.number)

    def _launch(self, launcher: Launcher) -> None:
        stop, waiting = threading.Event(), {job.number: job for job in self.jobs}

        def watch() -> None:
            while not stop.wait(WATCH_SECONDS):
                for number in list(waiting):
                    if not stop.is_set() and self.sweep.run(number).ended:
                        self.listener.job_ended(waiting.pop(number).name, len(self.sweep.runs) - len(waiting))
                        self.tracker.sync_job(number)

        watcher = threading.Thread(target=watch, name="uploads", daemon=True)
        for number in waiting:
            self.tracker.relaunch(number)
        self.listener.jobs_launched(len(waiting))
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
            self.listener.warn(
                f"Slurm's time limit ended a job. {OTHERS_RUN} Add hydra.launcher.timeout_min to give more."
            )
        elif launcher.is_remote:
            self.listener.warn(f"{reason} {OTHERS_RUN}")
        elif launcher.is_joblib and len(numbers) > 1:  # One process that dies takes the whole pool with it.
            for half in filter(None, (left[: len(left) // 2], left[len(left) // 2 :])):
                self._launch_until_ended(launcher, half)
        else:
            for number in left:
                self.sweep.run(number).fail(f"{reason} Its finished folds are kept.")


def check_clusters(jobs: list[Job]) -> None:
    for address in {job.config.cluster.scheduler for job in jobs} - {None}:
        from pipeline.selection.cluster import connect

        connect(str(address)).close()
