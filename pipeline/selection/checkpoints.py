"""The finished parts of a study as plain data and arrays, from which an interrupted one goes on."""

import time
from dataclasses import astuple, fields
from typing import Any, Protocol

from pipeline.learners.learner import Diagnostics
from pipeline.selection.design import Design
from pipeline.selection.grid import strategy_of
from pipeline.selection.result import SearchedFold
from pipeline.selection.search import SearchTable, Trial

FORMAT = 7  # Parts of another format are made again.
MARK = "mark_"


class Storage(Protocol):
    def load(self, name: str) -> dict[str, Any] | None: ...

    def save(self, name: str, content: dict[str, Any]) -> None: ...


class Checkpoints:
    """With no storage, nothing is kept."""

    def __init__(self, design: Design, storage: Storage | None) -> None:
        self._design, self._storage = design, storage
        self._started, self._earlier_seconds = time.perf_counter(), 0.0

    @property
    def seconds(self) -> float:
        """With the time that went into the parts that were loaded."""
        return self._earlier_seconds + time.perf_counter() - self._started

    def load(self, name: str, *, timed: bool = True) -> dict[str, Any] | None:
        content = None if self._storage is None else self._storage.load(name)
        if content is not None:
            self._earlier_seconds = max(self._earlier_seconds, timed * content.pop("seconds"))
        return content

    def save(self, name: str, content: dict[str, Any]) -> None:
        if self._storage is not None:
            self._storage.save(name, content | {"seconds": self.seconds})

    def final_table(self) -> SearchTable | None:
        content = self.load("final")
        return None if content is None else self._table(content["search"])

    def save_final_table(self, table: SearchTable) -> None:
        if self._storage is not None:
            self.save("final", {"search": _plain_table(table)})

    def fold(self, number: int) -> SearchedFold | None:
        if (content := self.load(f"fold-{number}")) is None:
            return None
        content |= {"diagnostics": Diagnostics(*content["diagnostics"]), "search": self._table(content["search"])}
        marks = {name.removeprefix(MARK): content.pop(name) for name in list(content) if name.startswith(MARK)}
        return SearchedFold(**content, marks=marks)

    def save_fold(self, number: int, fold: SearchedFold) -> None:
        if self._storage is not None:
            content = {field.name: getattr(fold, field.name) for field in fields(fold)}
            content |= {"diagnostics": astuple(fold.diagnostics), "search": _plain_table(fold.search)}
            marks = {MARK + name: values for name, values in content.pop("marks").items()}
            self.save(f"fold-{number}", content | marks)

    def _table(self, plain: list[Any]) -> SearchTable:
        folds: list[dict[int, Trial]] = [{} for _ in max(plain, key=len)]
        for number, trials in enumerate(plain):
            for fold, (score, diagnostics, *rest) in zip(folds, trials, strict=False):
                fold[number] = Trial(score, Diagnostics(*diagnostics), *rest)
        return strategy_of(self._design.search).table(self._design.search, folds)


def _plain_table(table: SearchTable) -> list[Any]:
    """[candidate][fold]"""
    return [[(one.score, astuple(one.diagnostics), *one[2:]) for one in line.trials] for line in table.lines]
