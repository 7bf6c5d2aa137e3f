"""Progress through long work: a bar, or where none can be drawn, as in a log file, a line now and then."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Column

from pipeline.support.messages import duration

QUIET_SECONDS = 2.0
FIRST_SECONDS, LONGEST_SECONDS = 30, 1800


def new_bar(console: Console, *, redirects: bool = True) -> Progress:
    """With `redirects`, whatever is printed meanwhile goes above it."""
    return Progress(
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=44)),
        BarColumn(bar_width=24),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=console,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=600,
        redirect_stdout=redirects,
        redirect_stderr=redirects,
        disable=not console.is_terminal,
    )


@contextmanager
def progress_bar(title: str, steps: int, wanted: bool) -> Iterator[Callable[[], None]]:
    """For a call from Python, whose streams are left as they are. It shows only once the work has taken a while."""
    if not wanted:
        yield lambda: None
    elif not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield ProgressLines(steps, lambda line: print(f"{title}: {line}", file=sys.stderr)).advance
    else:
        # In a notebook it is drawn as text too, since rich's own way there needs ipywidgets.
        bar = new_bar(Console(file=sys.stderr, force_terminal=True, force_jupyter=False), redirects=False)
        task, due = bar.add_task(title, total=steps), time.monotonic() + QUIET_SECONDS

        def advance() -> None:
            bar.advance(task)
            if time.monotonic() >= due:
                bar.start()  # Only the first call does anything.

        try:
            yield advance
        finally:
            bar.disable = True  # After Ctrl-C, a thread that is still at work must not start it again.
            bar.live.stop()


class ProgressLines:
    """The pauses between the lines grow, so that a long study leaves a short log."""

    def __init__(self, steps: int, say: Callable[[str], None], clock: Callable[[], float] = time.monotonic) -> None:
        self._steps, self._say, self._clock, self._lock = steps, say, clock, threading.Lock()
        self._started, self._done, self._due = clock(), 0, float(FIRST_SECONDS)

    def advance(self) -> None:
        with self._lock:  # The folds' threads call it.
            self._done, spent = self._done + 1, self._clock() - self._started
            if spent >= self._due and self._done < self._steps:
                self._due = spent + min(max(FIRST_SECONDS, spent / 3), LONGEST_SECONDS)
                self._say(f"{100 * self._done // self._steps}% done after {duration(spent)}.")
