"""What a person sees while a sweep runs: its data sets and its progress."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from numba.core import event

from pipeline.cli import terminal
from pipeline.cli.summary import first_look, print_summary
from pipeline.data.dataset import Dataset
from pipeline.reporting.report import Report
from pipeline.results.record import Record
from pipeline.results.sweep_folder import SweepFolder
from pipeline.support.messages import counted
from pipeline.support.progress import ProgressLines, new_bar
from pipeline.sweeps.data_description import describe
from pipeline.sweeps.listener import Listener


class TerminalListener(Listener):
    """One bar for the whole sweep. Where stderr is no terminal, one line per job, and some within a long one."""

    inform = staticmethod(terminal.inform)
    note = staticmethod(terminal.note)
    warn = staticmethod(terminal.warn)
    waiting = staticmethod(terminal.waiting)
    reading = staticmethod(terminal.reading)

    def __init__(self) -> None:
        self._warned: set[str] = set()

    def dataset_read(self, dataset: Dataset) -> None:
        terminal.inform("\n".join(describe(dataset)))
        for warning in dataset.warnings:
            terminal.warn(warning)
            self._warned.add(warning)

    @contextmanager
    def running(self, n_jobs: int) -> Iterator[None]:
        self._bar, self._n_jobs = new_bar(terminal.messages), n_jobs
        self._task = self._bar.add_task("Starting", total=n_jobs)
        # Older versions of rich print an empty line when a disabled bar ends.
        with (
            nullcontext() if self._bar.disable else self._bar,
            event.install_listener("numba:compile", _CompilationNotice()),
        ):
            yield

    def job_started(self, number: int, name: str, steps: int) -> Callable[[], None]:
        self._show(f"[{number + 1}/{self._n_jobs}] {name}" if self._n_jobs > 1 else name, number)
        if self._bar.disable:
            return ProgressLines(steps, terminal.note).advance
        done = itertools.count(1)
        return lambda: self._bar.update(self._task, completed=number + 0.97 * min(next(done) / steps, 1))

    def job_scored(self, record: Record) -> None:
        terminal.note(first_look(record, alone=self._n_jobs == 1))

    def jobs_launched(self, count: int) -> None:
        self._show(f"Launched {counted(count, 'job')}", self._n_jobs - count)

    def job_ended(self, name: str, ended: int) -> None:
        self._show(f"[{ended}/{self._n_jobs}] {name} has ended", ended)

    def sweep_ended(self, sweep: SweepFolder, report: Report, store: str) -> None:
        print_summary(sweep, self._warned, report, store)

    def _show(self, description: str, completed: int) -> None:
        self._bar.update(self._task, description=terminal.plain(description).plain, completed=completed)
        if self._bar.disable:
            terminal.note(description)


class _CompilationNotice(event.Listener):
    told = False

    def on_start(self, _event: event.Event) -> None:
        if not _CompilationNotice.told:
            _CompilationNotice.told = True
            terminal.note("Compiling the numerical code for this machine. This happens once and takes some seconds.")

    def on_end(self, _event: event.Event) -> None:
        pass
