"""The selection of local SVMs. Each cell is a task, and their held-out values together stand for the inner folds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pipeline.learners.learner import Diagnostics, Fitted
from pipeline.learners.local_svm import LocalSVM
from pipeline.learners.local_svm.cell import predictor_of
from pipeline.learners.local_svm.partition import Partition
from pipeline.learners.local_svm.search import CellSearch, CellSplit, SearchedCell, together
from pipeline.learners.model import Model
from pipeline.learners.predictor import Predictor
from pipeline.learners.training import TrainingSet
from pipeline.selection.class_shares import evened
from pipeline.selection.design import Design, Selection
from pipeline.selection.executor import Advance, Executor
from pipeline.selection.resampling import Split
from pipeline.selection.search_table import SearchTable, Trial
from pipeline.support.arrays import Floats, Indices
from pipeline.support.workspace import Workspace

MOST_ROWS = 5  # Times the cell size. Only equal rows make a cell larger, and a random part of them is used.
TRAIN, TEST = 1, 2


class Division(NamedTuple):
    train: TrainingSet  # Without its features.
    partition: Partition
    cells: list[Indices]  # As rows of the study.


class TableAndModel(NamedTuple):
    table: SearchTable
    model: Model


def select_in_cells(executor: Executor, selection: Selection, advance: Advance) -> TableAndModel:
    design: Design = executor.design
    division: Division = executor.result(executor.submit(partial(executor.call, divide, selection)))
    train, search, splits = division.train, design.search, design.held_out_splits(selection)
    assert isinstance(search.learner, LocalSVM)
    within = CellSearch.of(search.learner.svm, search.judging, train)
    roles = np.zeros((len(splits), len(design.sample)), np.int8)
    for own, split in zip(roles, splits, strict=True):
        own[split.train], own[split.test] = TRAIN, TEST
    tasks = (partial(executor.call, search_cell, within, rows, _folds(roles[:, rows])) for rows in division.cells)
    found: list[SearchedCell] = []
    ticks, count = design.ticks([selection]), len(division.cells)
    for cell in executor.in_order(tasks):
        found.append(cell)
        for _ in range(ticks * (len(found) - 1) // count, ticks * len(found) // count):
            advance()
    predictor = predictor_of(division.partition, [one.cell for one in found])
    held_out = [_held_out(division.cells, found, roles, fold) for fold in range(len(splits))]
    (choice,), refits = search.candidates, [one.refit for one in found]
    model = search.model(train, choice, Fitted(predictor, dict(choice.own), together(refits)))
    if search.probability:
        truth = evened(design.sample, [rows for rows, _ in held_out])
        outputs = np.hstack([outputs for _, outputs in held_out])
        model = search.calibrated(model, predictor.pair_decisions(outputs), truth, within.class_weights, design.task)
    scored = [(split, *fold) for fold, split in zip(held_out, splits, strict=True) if split.scored]
    scores = _scores(design, predictor, scored)
    inner_fits = together([one.inner_fits for one in found])
    # The first fold stands for all fits, so that they are counted once.
    fits = [inner_fits, *[Diagnostics(0, facts=inner_fits.facts)] * (len(scores) - 1)]
    return TableAndModel(SearchTable(search, [{0: Trial(*trial)} for trial in zip(scores, fits, strict=True)]), model)


def divide(design: Design, workspace: Workspace, selection: Selection) -> Division:
    learner, recipe = design.search.learner, design.search.recipe
    assert isinstance(learner, LocalSVM)
    rows = np.arange(len(design.sample)) if selection is None else design.outer[selection].train
    train = TrainingSet.of(design.sample if selection is None else design.sample.take(rows), recipe)
    partition, cells = Partition.fit(train.sample.X, learner.cell_size, recipe.seed)
    rng = np.random.default_rng(recipe.seed)
    cells = [np.sort(rng.permutation(cell)[: MOST_ROWS * learner.cell_size]) for cell in cells]
    labels = replace(train, sample=train.sample.labels_only())
    return Division(labels, partition, [rows[train.rows[cell]] for cell in cells])


def search_cell(
    design: Design, workspace: Workspace, within: CellSearch, rows: Indices, folds: list[CellSplit]
) -> SearchedCell:
    sample = design.sample.take(rows)
    return within.run(replace(sample, X=within.steps.transform(sample.X)), folds, workspace)


def _folds(roles: np.ndarray) -> list[CellSplit]:
    return [(np.flatnonzero(own == TRAIN), np.flatnonzero(own == TEST)) for own in roles]


def _held_out(
    cells: Sequence[Indices], found: Sequence[SearchedCell], roles: np.ndarray, fold: int
) -> tuple[Indices, Floats]:
    """The test rows of an inner fold, and their outputs."""
    rows = [cell[roles[fold, cell] == TEST] for cell in cells]
    return np.concatenate(rows), np.hstack([one.held_out[fold] for one in found])


def _scores(design: Design, predictor: Predictor, folds: Sequence[tuple[Split, Indices, Floats]]) -> list[float]:
    """Each fold comes with its test rows and their outputs."""
    task, metric = design.task, design.search.metric
    predictions = [
        task.prediction(
            design.truth_of(split, rows), predictor.predictions(outputs), predictor.class_decisions(outputs)
        )
        for split, rows, outputs in folds
    ]
    if not folds[0][0].pooled:
        return list(map(metric.compute, predictions))
    return list(task.parts_of_pooled(predictions, metric).tolist())
