"""A progress bar for long work in Python."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from pipeline.support.progress_lines import ProgressLines

QUIET_SECONDS = 2.0


@contextmanager
def progress_bar(title: str, steps: int, wanted: bool) -> Iterator[Callable[[], None]]:
    """It shows only once the work has taken a while. Outside a terminal or a notebook, it is a line now and then."""
    watched, lock = wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules), threading.Lock()
    if wanted and not watched:
        yield ProgressLines(steps, lambda line: print(f"{title}: {line}", file=sys.stderr)).advance
        return
    with tqdm(total=steps, desc=title, delay=QUIET_SECONDS, leave=False, disable=not watched) as bar:

        def advance() -> None:
            with lock:  # The folds' threads call it.
                bar.update()

        yield advance
