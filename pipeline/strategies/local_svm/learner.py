"""Local SVMs as a strategy. Each cell is a task, and their out-of-fold outputs together stand for the inner folds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from pipeline.config import CELL_SIZE, Config, SearchConfig
from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.errors import UserError
from pipeline.learners.edges import Winner
from pipeline.learners.learner import Account, Candidate, Diagnostics, Fitted
from pipeline.learners.model import Model
from pipeline.learners.svm import SVM
from pipeline.learners.training import Recipe, TrainingSet
from pipeline.objects import VECTORS
from pipeline.selection.design import Design, Selection
from pipeline.selection.executor import Advance, Executor
from pipeline.selection.out_of_fold import OutOfFold, scores_of
from pipeline.selection.search import Parts, Search, SearchTable, Trial
from pipeline.selection.strategy import RACED_SHARE, Searched, Strategy
from pipeline.strategies.local_svm.partition import LARGEST, Partition
from pipeline.strategies.local_svm.search import SEARCHES, CellSearch, CellSplit, SearchedCell, together
from pipeline.support.arrays import Indices
from pipeline.support.messages import Message, Setting
from pipeline.support.resources import GIGABYTE
from pipeline.support.workspace import Workspace

SIZE = Setting("learner.cell_size")
DATA_COPIES = 4  # Of all rows, while they are scaled and divided.
MOST_ROWS = 5  # Times the cell size. Only equal rows make a cell larger, and a random part of them is used.
OFFERED_FROM_ROWS = 20_000
TRAIN, TEST = 1, 2


@dataclass(frozen=True, eq=False)
class LocalSVM(Strategy, SVM):
    """As an SVM, it is that of one cell. Its table has one line, for all the cells together."""

    cell_size: int = CELL_SIZE

    name = "local_svm"
    title = "local SVMs"
    keys = (*SVM.keys, SIZE.key)
    takes = (VECTORS,)
    listed_facts = ()
    needs_convergence = False  # Each cell bars its own candidates.

    @classmethod
    def from_config(cls, config: Config, kind: str, **own_fields: Any) -> Self:
        size = config.learner.cell_size
        return super().from_config(config, kind, cell_size=CELL_SIZE if size is None else size, **own_fields)

    @classmethod
    def target_grids(cls, config: Config, target: str, rows: int) -> dict[str, Any]:
        size = config.learner.cell_size or CELL_SIZE
        return super().target_grids(config, target, min(rows, size)) | {SIZE.key: size}

    def prepared(self, sample: Sample, recipe: Recipe, needs: Sequence[Setting]) -> tuple[Self, Sample]:
        learner, sample = super().prepared(sample, recipe, needs)
        if searched := recipe.steps.searched:
            raise UserError(
                Setting("learner", self.name),
                " prepares the features once, before it divides the rows, so it cannot search a list in ",
                searched[0],
                ". Give one value, and no preset that sets several.",
            )
        if supervised := [step.key for step in recipe.steps if step.supervised]:
            raise UserError(
                Setting("learner", self.name),
                " prepares the features once, before it divides the rows. So ",
                supervised[0],
                " would see the labels of the rows that the cells are tuned on. Leave it out, or use ",
                Setting("learner", "svm"),
                ".",
            )
        if (bytes_ := 16 * sample.X.shape[1] * len(sample) / self.cell_size) > recipe.memory_gb * GIGABYTE:
            raise UserError(
                f"The cells' centres would take {bytes_ / GIGABYTE:.1f} GB. Keep fewer features, or raise ",
                SIZE,
                ".",
            )
        return replace(learner, budget=None), sample  # Each cell has a budget of its own.

    def search(self, executor: Executor, selections: Sequence[Selection], advance: Advance) -> Iterator[Searched]:
        """The selection on all rows comes last, since no checkpoint holds it."""
        return (self._search(executor, one, advance) for one in sorted(selections, key=lambda one: one is None))

    def _search(self, executor: Executor, selection: Selection, advance: Advance) -> Searched:
        design: Design = executor.design
        train, partition, cells = executor.result(
            executor.submit(partial(executor.call, divide, selection, self.cell_size))
        )
        search, splits = design.search, design.held_out_splits(selection)
        within = SEARCHES[train.sample.target.kind](search, train)
        sides = np.zeros((len(splits), len(design.sample)), np.int8)
        for own, split in zip(sides, splits, strict=True):
            own[split.train], own[split.test] = TRAIN, TEST
        tasks = (partial(executor.call, search_cell, within, rows, _folds(sides[:, rows])) for rows in cells)
        found, ticks = list[SearchedCell](), design.ticks([selection])
        for cell in executor.in_order(tasks):
            found.append(cell)
            for _ in range(ticks * (len(found) - 1) // len(cells), ticks * len(found) // len(cells)):
                advance()
        rows, predictor = np.concatenate(cells), within.predictor(partition, [one.cell for one in found])
        folds = [
            OutOfFold(split._replace(test=rows[own[rows] == TEST]), np.hstack([one.out_of_fold[at] for one in found]))
            for at, (own, split) in enumerate(zip(sides, splits, strict=True))
        ]
        scores, inner_fits = scores_of(design, predictor, folds), together([one.inner_fits for one in found])
        # The first fold stands for all fits, so that they are counted once.
        fits = [inner_fits, *[Diagnostics(0, facts=inner_fits.facts)] * (len(scores) - 1)]
        table = self.table(search, [{0: Trial(*trial)} for trial in zip(scores, fits, strict=True)])
        table.parts = Parts("cell", self.candidates, [one.params for one in predictor.cells], predictor.table())
        table.remarks = list(_warn_of_own_folds(sum(one.own_folds for one in predictor.cells), len(cells)))
        fitted = Fitted(predictor, {"cell_size": self.cell_size}, together([one.refit for one in found]))
        return Searched(selection, table, (search.model(train, search.recipe.steps.preparations[0], fitted), folds))

    def table(self, search: Search, folds: Sequence[Mapping[int, Trial]]) -> SearchTable:
        params = {"cell_size": self.cell_size, **search.recipe.steps.preparations[0].params}
        return SearchTable(search, [Candidate(0, params)], folds)

    def refit(self, design: Design, workspace: Workspace, searched: Searched) -> tuple[Model, Iterable[OutOfFold]]:
        """Each cell was refitted at the end of its own search."""
        model, folds = searched.kept
        return model, folds

    @classmethod
    def account(cls, config: Config, target: str, fits: Sequence[Mapping[str, Any]]) -> Account:
        svm = super().account(config, target, fits)
        method = (
            f"The local model is not one SVM: k-means divided each training set into cells of about "
            f"{config.learner.cell_size or CELL_SIZE:,} examples, each with an SVM of its own that was tuned by "
            f"{TUNED_BY[target](config.search)}. A new example was predicted by the SVM of its cell."
        )
        if any(facts["cells_with_own_folds"] for facts in fits):
            method += (
                " A cell that the inner folds could not tune had random folds, which ignored any groups or time order."
            )
        return replace(
            svm,
            method="local support vector machines",
            plural=True,
            heading=Account.heading,
            sentences=(method, *svm.sentences),
            caveat=_caveat(fits[-1]),
            part="cell",
            part_has="its own SVM",
        )

    def advise(self, winner: Winner) -> Iterator[str]:
        """No one candidate has won, so none is on an edge."""
        return iter(())

    def work(self, design: Design, selections: Sequence[Selection]) -> Iterator[tuple[int, float]]:
        """Rows cost as much as the cells that they fill."""
        rows = min(self.cell_size, len(design.sample)) * 4 // 5
        for selection in selections:
            for fold in design.scored_folds(selection):
                share = RACED_SHARE if design.search.race and fold.number and not design.search.probability else 1.0
                yield rows, share * len(design.split_of(fold).train) / rows
            yield rows, len(design.training_rows(selection)) / len(self.batches) / rows

    @classmethod
    def offers(cls, design: Design) -> Iterator[Message]:
        search, sample = design.search, design.sample
        suits = type(search.learner) is SVM and sample.layout.kind in cls.takes and not search.recipe.steps.searched
        if suits and len(sample) >= OFFERED_FROM_ROWS:
            yield Message(" With ", Setting("learner", cls.name), ", time grows only in proportion to the rows.")

    def thread_bytes(self, sample: Sample, recipe: Recipe, folds: Iterable[tuple[int, int]]) -> float:
        cell = sample.take(np.arange(min(len(sample), int(LARGEST * self.cell_size))))
        return super().thread_bytes(cell, recipe, [(len(cell) * 4 // 5, len(cell) // 5)])

    def shared_bytes(self, sample: Sample) -> float:
        return float(8 * DATA_COPIES * sample.X.size)


def _tuned_for_classes(search: SearchConfig) -> str:
    smooth = search.metric != "accuracy" or search.criterion == "smooth"
    loss = "the Brier score of calibrated decision values" if smooth else "accuracy"
    return f"{loss}, and calibrated on its inner held-out decision values"


TUNED_BY: dict[str, Callable[[SearchConfig], str]] = {
    Classes.kind: _tuned_for_classes,
    Numbers.kind: lambda search: "absolute error" if search.metric == "mae" else "squared error",
}


def _caveat(facts: Mapping[str, Any]) -> str:
    (smallest, _, largest), constant = facts["cell_rows"], facts["constant_cells"]
    if facts["cells"] == 1:
        gain = f"The {smallest:,} rows make only one cell, so local SVMs gain nothing here over "
        return str(Message(gain, Setting("learner", SVM.name), "."))
    return (
        f"This model is not one SVM. The rows are divided into {facts['cells']:,} cells of {smallest:,} to {largest:,}"
        " rows, and each cell has its own search and its own exact fit"
        + (f", except for {constant:,} with too little variation to fit, which predict a constant" if constant else "")
        + ". Predictions can jump at the border between two cells, and one SVM on all rows may score higher."
    )


def divide(
    design: Design, workspace: Workspace, selection: Selection, size: int
) -> tuple[TrainingSet, Partition, list[Indices]]:
    """The training set without its features, and each cell's rows of the study."""
    recipe, rows = design.search.recipe, design.training_rows(selection)
    train = TrainingSet.of(design.training_sample(selection), recipe)
    partition, cells = Partition.fit(train.sample.X, size, recipe.seed)
    rng = np.random.default_rng(recipe.seed)
    cells = [np.sort(rng.permutation(cell)[: MOST_ROWS * size]) for cell in cells]
    labels = replace(train, sample=train.sample.labels_only())
    return labels, partition, [rows[train.rows[cell]] for cell in cells]


def search_cell(
    design: Design, workspace: Workspace, within: CellSearch, rows: Indices, folds: list[CellSplit]
) -> SearchedCell:
    sample = design.sample.take(rows)
    return within.run(replace(sample, X=within.steps.transform(sample.X)), folds, workspace)


def _folds(sides: np.ndarray) -> list[CellSplit]:
    return [(np.flatnonzero(own == TRAIN), np.flatnonzero(own == TEST)) for own in sides]


def _warn_of_own_folds(count: int, cells: int) -> Iterator[str]:
    if count:
        yield Message(
            f"The inner folds could not tune {count:,} of the final model's {cells:,} cells, as happens when a cell is "
            "one group or one period. Those were tuned and calibrated on random folds of their own rows. The nested "
            "score is still honest, but a larger ",
            SIZE,
            " may suit these rows better.",
        )
