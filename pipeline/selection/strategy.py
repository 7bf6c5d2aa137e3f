"""How a selection gets from its rows and inner folds to a table, a model and out-of-fold outputs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pipeline.learners.learner import Diagnostics
from pipeline.learners.model import Model
from pipeline.selection.design import Design, Selection
from pipeline.selection.executor import Advance, Executor
from pipeline.selection.out_of_fold import OutOfFold
from pipeline.selection.search import Search, SearchTable, Trial
from pipeline.support.messages import Message
from pipeline.support.workspace import Workspace

RACED_SHARE = 0.4  # Of a fold's work, once a race has begun to drop candidates.


class Searched(NamedTuple):
    selection: Selection
    table: SearchTable
    kept: Any = None  # Whatever else `refit` needs. A checkpoint holds only tables, so this is searched for again.


class Strategy(ABC):
    """A learner that is also a strategy is selected by these methods. Any other is selected by `Grid`."""

    @abstractmethod
    def search(self, executor: Executor, selections: Sequence[Selection], advance: Advance) -> Iterator[Searched]:
        """Each selection once, in any order, from its own inner folds alone.

        The work goes to the executor. `advance` is called as often as `Design.ticks` says.
        """

    @abstractmethod
    def refit(self, design: Design, workspace: Workspace, searched: Searched) -> tuple[Model, Iterable[OutOfFold]]:
        """The model of all the selection's rows. Most studies never read the outputs, so they should be lazy."""

    @abstractmethod
    def work(self, design: Design, selections: Sequence[Selection]) -> Iterator[tuple[int, float]]:
        """For the forecast: numbers of training rows, each with how often the whole grid is fitted on so many."""

    def table(self, search: Search, folds: Sequence[Mapping[int, Trial]]) -> SearchTable:
        """From each inner fold's trials, also when they come from a checkpoint."""
        return SearchTable(search, search.candidates, folds)

    def inner_fits(self, design: Design, tables: Mapping[Selection, SearchTable]) -> list[Diagnostics]:
        return [trial.diagnostics for table in tables.values() for line in table.lines for trial in line.trials]

    @classmethod
    def offers(cls, design: Design) -> Iterator[Message]:
        """To a long study with another learner: how this one would save time."""
        return iter(())
