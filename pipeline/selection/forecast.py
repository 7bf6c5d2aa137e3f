"""How long a study will take and how much memory, from a timed trial on some of its rows."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.learners.learner import Learner, learners
from pipeline.objects import rows_of
from pipeline.selection.design import Design, InnerFold
from pipeline.selection.executor import Executor
from pipeline.selection.grid import Pass, score_pass, strategy_of
from pipeline.selection.resampling import Resampling, Split
from pipeline.selection.search import Search
from pipeline.selection.strategy import Strategy
from pipeline.support.messages import DAY, Message, Setting, duration
from pipeline.support.resources import GIGABYTE, default_memory_gb
from pipeline.support.workspace import Workspace
from pipeline.tasks.task import Metric, Task

LONG_SECONDS = 30  # A shorter study gets no estimate.
FIRST_ROWS, TRIAL_SECONDS, TRIED_BATCHES = 250, 0.25, 8
MOST_TRIAL_SECONDS = 5
FURTHER_THREAD = 0.6  # Of the first one's speed. They share memory and Python's lock.
LAID_OUT_REPEATS = 20  # More are not laid out before the study is known to be possible.
LIBRARY_BYTES, TRIAL_BYTES = 0.4 * GIGABYTE, 800


@dataclass(frozen=True)
class Forecast:
    thread_seconds: float
    shared_bytes: float
    thread_bytes: float
    remedies: list[Message]

    def seconds(self, threads: int) -> float:
        return self.thread_seconds / (1 + FURTHER_THREAD * (threads - 1))

    def message(self, threads: int) -> Message | None:
        if (seconds := self.seconds(threads)) < LONG_SECONDS:
            return None
        memory = (self.shared_bytes + threads * self.thread_bytes) / GIGABYTE
        return Message(f"Expect about {duration(seconds)} and {memory:.1f} GB of memory.", *self.remedies)

    def check(self, threads: int, max_days: float) -> None:
        if (seconds := self.seconds(threads)) > max_days * DAY:
            raise UserError(
                f"This study would take about {duration(seconds)}, which is more than ",
                Setting("max_days", max_days),
                ".",
                *self.remedies,
                " To run it as it is, raise ",
                Setting("max_days"),
                ".",
            )


def planned(
    sample: Sample,
    search: Search,
    resampling: Resampling,
    task: Task,
    permutations: int,
    threads: Callable[[Design], int],
    max_days: float,
) -> tuple[Design, Forecast | None]:
    """Refuses what cannot finish. There is no forecast for a study that is plainly short."""
    deferred = resampling.repeats if resampling.repeats > LAID_OUT_REPEATS else 1
    design = Design.nested(sample, search, replace(resampling, repeats=resampling.repeats // deferred), task)
    forecast = _forecast(design, deferred, permutations, min(LONG_SECONDS, max_days * DAY))
    if forecast:
        forecast.check(threads(design), max_days)
    if deferred == 1:
        return design, forecast
    if (needed := deferred * _record_bytes(design) / GIGABYTE) > max(search.recipe.memory_gb, 2 * default_memory_gb()):
        raise UserError(
            Setting("cv.repeats", deferred),
            f" would need about {needed:,.0f} GB for its folds and their results. Ten are enough for the sharpest "
            "interval. To run it as it is, raise ",
            Setting("memory_gb"),
            ".",
        )
    return Design.nested(sample, search, resampling, task), forecast


def _forecast(design: Design, repeats: int, permutations: int, short: float) -> Forecast | None:
    """`repeats` multiplies those that the design has."""
    learner, sample, strategy = design.search.learner, design.sample, strategy_of(design.search)
    work = list(strategy.work(design, [None]))
    for one, times in [
        (design, repeats * (1 + permutations + design.further_studies)),
        *((part, repeats) for part in design.smaller),
    ]:
        work += [(rows, share * times) for rows, share in strategy.work(one, range(len(one.outer)))]
    memory, remedies = _memory(design, repeats), list(_remedies(design, repeats, permutations))
    candidates = len(design.search.candidates)
    if sum(share * candidates * learner.rough_seconds(sample, rows) for rows, share in work) < short:
        return None
    with Executor(design, 1) as executor:
        timed = executor.result(executor.submit(partial(executor.call, _timed, max(rows for rows, _ in work))))
    seconds = sum(share * _extrapolated(timed, learner, sample, rows, candidates) for rows, share in work)
    return Forecast(seconds, *memory, remedies)


def _timed(design: Design, workspace: Workspace, most_rows: int) -> list[tuple[int, float]]:
    """The seconds of one pass on more and more rows, until it is long enough to tell. Its results are not used."""
    order = np.random.default_rng(0).permutation(design.split_of(design.scored_folds(None)[0]).train)
    order = order[design.sample.row_weights[order] > 0]
    if (strata := design.task.strata(design.sample)) is not None:  # A row of each comes first.
        firsts = np.unique(strata[order], return_index=True)[1]
        order = np.concatenate([order[firsts], np.delete(order, firsts)])
    count, timed = len(design.search.batches), list[tuple[int, float]]()
    batches = np.unique(np.linspace(0, count - 1, TRIED_BATCHES).round().astype(int)).tolist()
    for rows in (min(FIRST_ROWS * 2**step, most_rows, len(order)) for step in itertools.count()):
        split = Split(np.sort(order[:rows]), design.final[0].test[: rows // 4 + 1])
        trial = replace(design, final=[split], search=replace(design.search, race=False, metric=_lenient(design)))
        with suppress(UserError):  # These few rows may not do. If all rows do not, the study says so.
            seconds = _seconds(trial, workspace, batches)
            if not timed or seconds < 4 * TRIAL_SECONDS:  # The first run may compile, and waits for fresh memory.
                seconds = min(seconds, _seconds(trial, workspace, batches))
            timed.append((rows, seconds * count / len(batches)))
        spent = timed[-1][1] * len(batches) / count if timed else 0
        # Until the time has doubled, it is mostly a fixed cost, which says nothing about more rows.
        is_telling = len(timed) > 1 and spent > TRIAL_SECONDS and timed[-1][1] > 2 * timed[0][1]
        if (
            is_telling
            or (len(timed) > 1 and spent > MOST_TRIAL_SECONDS)
            or rows >= min(most_rows, len(order), 64 * FIRST_ROWS)
        ):
            break
    workspace.release()
    return timed


def _seconds(trial: Design, workspace: Workspace, batches: list[int]) -> float:
    workspace.release()
    started = time.perf_counter()
    score_pass(trial, workspace, Pass((InnerFold(None, 0),), (None,)), batches)
    return time.perf_counter() - started


def _lenient(design: Design) -> Metric:
    """A few test rows may lack a class."""
    return design.task.metrics[design.task.default_metric]


def _extrapolated(
    timed: list[tuple[int, float]], learner: Learner, sample: Sample, rows: int, candidates: int
) -> float:
    """A fixed cost, plus one that grows as the learner says."""
    if not timed:
        return candidates * learner.rough_seconds(sample, rows)
    (first_rows, first), (last_rows, last) = timed[0], timed[-1]
    first_work, last_work, work = (learner.growth(sample, size) for size in (first_rows, last_rows, rows))
    if last_work <= first_work:
        return last * work / last_work
    rate = max(last - first, 0.02 * last) / (last_work - first_work)
    return max(last + rate * (work - last_work), min(first, last * rows / last_rows))


def _record_bytes(design: Design) -> float:
    splits = [*design.outer, *itertools.chain(*design.inner)]
    return sum(8 * (len(one.train) + len(one.test)) + TRIAL_BYTES * len(design.search.candidates) for one in splits)


def _memory(design: Design, repeats: int) -> tuple[float, float]:
    coordinates = rows_of(design.sample.X).coordinates
    data = 0 if coordinates is None else 3 * 8 * coordinates.size
    shared = LIBRARY_BYTES + data + design.search.learner.shared_bytes(design.sample) + repeats * _record_bytes(design)
    return shared, design.thread_bytes


def _remedies(design: Design, repeats: int, permutations: int) -> Iterator[Message]:
    for kind in learners().values():
        if issubclass(kind, Strategy):
            yield from kind.offers(design)
    yield from design.search.learner.remedies()
    if (repeats := repeats * design.resampling.repeats) > 1:
        yield Message(" ", Setting("cv.repeats", 1), f" is up to {repeats:,} times as fast, with a wider interval.")
    if permutations > 1:
        yield Message(" The time is in proportion to ", Setting("report.permutations", permutations), ".")
