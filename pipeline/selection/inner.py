"""The inner loop: score every kernel candidate and C on each fold, sharing all that they have in common."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from pipeline.data.sample import Sample
from pipeline.kernels.base import Kernel
from pipeline.kernels.computing.arena import until_next_arena
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.model import one_vs_one
from pipeline.model.training import TrainingSet
from pipeline.selection.design import Design, Selection
from pipeline.selection.metrics import Metric, Outcome
from pipeline.selection.parallel.places import Place
from pipeline.selection.parallel.workers import Workers
from pipeline.selection.table import SearchTable, Trial
from solvers.compilation import Floats

Trials = list[list[Trial]]  # [kernel candidate][C]


def search_tables(
    pool: Workers, place: Place, design: Design, selections: Sequence[Selection], advance: Callable[[], None]
) -> Iterator[SearchTable]:
    """Each selection's table in turn. Calls `advance` once per fold and kernel candidate."""
    search = design.search
    folds = [(selection, fold) for selection in selections for fold in range(len(design.inner_splits(selection)))]
    shares = _shares(len(folds), len(search.candidates), pool.count)
    results = pool.in_order(
        partial(place.call_in_steps, len(part), advance, score_fold, *fold, part)
        for fold, parts in zip(folds, shares, strict=True)
        for part in parts
    )

    def whole(parts: list[list[int]]) -> Trials:
        trials = {index: row for part in parts for index, row in zip(part, next(results), strict=True)}
        return [trials[index] for index in range(len(search.candidates))]

    scored = map(whole, shares)
    for selection in selections:
        yield SearchTable(search.candidates, search.Cs, [next(scored) for _ in design.inner_splits(selection)])


def _shares(n_folds: int, n_candidates: int, threads: int) -> list[list[list[int]]]:
    """Each fold's candidates, as one list per task. The folds that would leave threads idle at the end are divided."""
    leftover = n_folds % threads
    # A thread sets a fold up once for all its parts, so a single last fold can go out candidate by candidate.
    n_parts = n_candidates if leftover == 1 else min(n_candidates, threads // math.gcd(leftover, threads))
    # Dealt back and forth, because the cost rises along the candidates.
    owners = itertools.cycle([*range(n_parts), *reversed(range(n_parts))])
    divided: list[list[int]] = [[] for _ in range(n_parts)]
    for index in range(n_candidates):
        divided[next(owners)].append(index)
    return [[list(range(n_candidates))]] * (n_folds - leftover) + [divided] * leftover


def score_fold(
    design: Design,
    selection: Selection,
    fold: int,
    candidates: Sequence[int],
    advance: Callable[[], None] = lambda: None,
) -> Trials:
    search, which = design.search, (design, selection, fold)
    training, held_out, blocks = until_next_arena(which, partial(_set_up, *which))
    trials = []
    for index in candidates:
        kernel = training.resolve(search.candidates[index])
        machines, evidence = training.solve(kernel, search.Cs)
        scores = _scores(machines, kernel, blocks, held_out, search.metric, design.positive)
        n_support = machines.coef.any(axis=1).sum(axis=0)
        trials.append([Trial(*row) for row in zip(scores.tolist(), n_support.tolist(), evidence, strict=True)])
        advance()
    return trials


def _set_up(design: Design, selection: Selection, fold: int) -> tuple[TrainingSet, Sample, list[Pairwise]]:
    """What a fold's candidates share: its training set, its held-out rows, and the pairs between them."""
    sample, search, split = design.sample, design.search, design.inner_splits(selection)[fold]
    plan = search.plan(sample, split)
    training = TrainingSet(sample.take(split.train), search.recipe, plan, search.ladder_top)
    held_out = sample.take(split.test)
    step = one_vs_one.block_length(len(sample.classes), len(search.Cs))
    blocks = [
        training.pairs_with(training.preprocessor.transform(held_out.X[start : start + step]))
        for start in range(0, len(held_out), step)
    ]
    return training, held_out, blocks


def _scores(
    machines: one_vs_one.Machines, kernel: Kernel, blocks: list[Pairwise], truth: Sample, metric: Metric, positive: int
) -> Floats:
    """One score per C; NaN where the kernel overflowed on a held-out row."""
    predicted, decisions, finite = [], [], np.ones(machines.bias.shape[1], dtype=bool)
    for pairs in blocks:
        values = machines.pair_decisions(kernel, pairs)
        finite &= np.isfinite(values).all(axis=(0, 2))
        predicted.append(one_vs_one.winners(values, machines.n_classes))
        if metric.ranks:
            decisions.append(one_vs_one.class_decisions(np.nan_to_num(values, posinf=0, neginf=0), machines.n_classes))
    ranked = np.concatenate(decisions, axis=2) if metric.ranks else None
    scores = [
        metric.compute(Outcome(truth, codes, None if ranked is None else ranked[:, index], positive))
        for index, codes in enumerate(np.concatenate(predicted, axis=1))
    ]
    return np.where(finite, scores, np.nan)
