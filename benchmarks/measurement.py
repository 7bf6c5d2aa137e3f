"""Runs one contender in a process of its own, so that it can be stopped and its memory is its own."""

import multiprocessing
import statistics
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import psutil

# A short run is repeated until this much time is spent, and the median counts. Shared machines are noisy.
REPEAT_SECONDS, MAX_REPEATS = 10, 9

Work = Callable[[], Any]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    finished: bool = True  # If not, it took longer than `seconds`.
    peak_gb: float = 0.0  # Above what the process held before.
    result: Any = None

    def time(self) -> str:
        return f"{'' if self.finished else '> '}{self.seconds:.3g} s"

    def against(self, ours: "Measurement") -> str:
        return f"{self.time()} ({'' if self.finished else '> '}{self.seconds / ours.seconds:.1f}×)"


def measure(prepare: Callable[[], Work], limit: float | None = None) -> Measurement:
    """`prepare` does the imports and the warm-up, untimed, and returns the work to time."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.Process(target=_run, args=(prepare, sender))
    process.start()
    sender.close()
    try:
        receiver.recv()
        runs: list[Measurement] = []
        while sum(run.seconds for run in runs) < REPEAT_SECONDS and len(runs) < MAX_REPEATS:
            if limit is not None and not receiver.poll(limit):
                return Measurement(limit, finished=False)
            runs.append(receiver.recv())
        return Measurement(statistics.median(run.seconds for run in runs), True, runs[0].peak_gb, runs[0].result)
    finally:
        process.kill()
        process.join()


def _run(prepare: Callable[[], Work], sender: Any) -> None:
    work, process = prepare(), psutil.Process()
    before = peak = process.memory_info().rss

    def watch() -> None:
        nonlocal peak
        while True:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    sender.send("ready")
    for _ in range(MAX_REPEATS):
        started = time.perf_counter()
        result = work()
        sender.send(Measurement(time.perf_counter() - started, True, (peak - before) / 2**30, result))


def seconds_of(work: Work) -> float:
    """One run, in this process."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def print_header(*columns: str) -> None:
    print_row(columns)
    print("|" + "---|" * len(columns))


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def share_with_error(share: float, count: int) -> str:
    return f"{share:.1%} ± {100 * (share * (1 - share) / count) ** 0.5:.1f}"
