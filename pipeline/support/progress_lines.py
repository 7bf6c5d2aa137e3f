"""Where no bar can be drawn, as in a log file: a line of progress now and then."""

import threading
import time
from collections.abc import Callable

from pipeline.support.messages import duration

FIRST_SECONDS, LONGEST_SECONDS = 30, 1800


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
