"""Nested cross-validation, and the single selection that it repeats."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from pipeline.errors import UserError
from pipeline.learners.model import Model
from pipeline.objects import rows_of
from pipeline.selection.advice import advise
from pipeline.selection.blocks import Subset, gain_with, worths
from pipeline.selection.checkpoints import Checkpoints, Storage
from pipeline.selection.confounds import Control, beside_confounds
from pipeline.selection.design import Design, Selection
from pipeline.selection.executor import Advance, Executor, InlineExecutor
from pipeline.selection.grid import strategy_of
from pipeline.selection.held_out import HeldOut, baseline_of
from pipeline.selection.importance import Importance, shuffle_columns
from pipeline.selection.out_of_fold import calibrated
from pipeline.selection.permutation import shuffled
from pipeline.selection.result import CurvePoint, NestedResult, Permuted, SearchedFold
from pipeline.selection.search import SearchTable
from pipeline.selection.strategy import Searched
from pipeline.selection.sureness import with_sureness
from pipeline.support.messages import series
from pipeline.support.workspace import Workspace


def select(executor: Executor) -> tuple[SearchTable, Model]:
    """Search on all rows, and refit the winner."""
    with executor:
        final, _ = _select_and_test(executor, Checkpoints(executor.design, None), lambda: None)
    assert final is not None
    return final


def run_study(
    executor: Executor, *, permutations: int = 0, advance: Advance = lambda: None, storage: Storage | None = None
) -> NestedResult:
    """What `storage` holds is not computed again, and each finished part is added to it."""
    design: Design = executor.design
    checkpoints = Checkpoints(design, storage)
    with executor:
        final, folds = _select_and_test(executor, checkpoints, advance)
        seconds = checkpoints.seconds
        draws = (partial(_permute, executor, number, checkpoints, advance) for number in range(permutations))
        permuted = list(executor.in_order(draws))
        parts = (partial(_on_part, executor, number, checkpoints, advance) for number in range(len(design.smaller)))
        curve, held_out = list(executor.in_order(parts)), _held_out(design, folds)
        again = (
            partial(
                _repeat, executor, f"blocks-{at}", design.outer_ticks, checkpoints, advance, score_blocks, one, held_out
            )
            for at, one in enumerate(design.block_subsets)
        )
        of_subsets = dict(zip(design.block_subsets, executor.in_order(again), strict=True))
        control = _control(executor, checkpoints, advance) if design.has_control else None
    assert final is not None
    table, model = final
    tables: dict[Selection, SearchTable] = {number: fold.search for number, fold in enumerate(folds)}
    inner_fits = strategy_of(design.search).inner_fits(design, tables | {None: table})
    study = NestedResult(
        sample=replace(design.sample, X=rows_of(design.sample.X).sharing(0).bare),
        learner=design.search.learner,
        held_out=held_out,
        scores=held_out.estimates(),
        baseline=baseline_of(design).mean,
        folds=folds,
        model=model,
        search=table,
        diagnostics=[*inner_fits, *(fold.diagnostics for fold in folds), model.diagnostics],
        permutations=permuted,
        warnings=[],
        seconds=seconds,
        importance=_importance(design, held_out, folds, model),
        learning_curve=[*filter(None, curve), _point(design, held_out)] if curve else [],
        worths=worths(design.sample, of_subsets) if of_subsets else {},
        control=control,
    )
    return replace(study, warnings=advise(study, design))


def _importance(design: Design, held_out: HeldOut, folds: Sequence[SearchedFold], model: Model) -> Importance | None:
    if not design.search.importance:
        return None
    parts, selects = [fold.shuffled_columns for fold in folds], any(step.selects for step in design.search.recipe.steps)
    return Importance.of(parts, held_out.test_to_train, model, held_out.prediction.positive, selects)


def _held_out(design: Design, folds: Sequence[SearchedFold]) -> HeldOut:
    return HeldOut.of(design, folds, [fold.inner_score for fold in folds])


def _select_and_test(
    executor: Executor, checkpoints: Checkpoints, advance: Advance
) -> tuple[tuple[SearchTable, Model] | None, list[SearchedFold]]:
    """The selection on all rows, if the design has one, and each outer fold's."""
    design: Design = executor.design
    numbers, table = range(len(design.outer)), checkpoints.final_table()
    done: dict[Selection, Any] = {number: fold for number in numbers if (fold := checkpoints.fold(number))}
    stored = [] if table is None else [Searched(None, table)]
    found = [*done, *(one.selection for one in stored)]
    missing = [one for one in [*([None] if design.final else []), *numbers] if one not in found]
    for _ in range(design.ticks(found)):
        advance()

    def finish(searched: Searched) -> Any:
        if searched.selection is None:
            return searched.table, executor.call(final_model, searched)
        fold = executor.call(tested_fold, searched.selection, searched)
        checkpoints.save_fold(searched.selection, fold)
        return fold

    futures = {}
    for searched in itertools.chain(stored, strategy_of(design.search).search(executor, missing, advance)):
        if searched.selection is None and searched.kept is None and not stored:
            checkpoints.save_final_table(searched.table)
        futures[searched.selection] = executor.submit(partial(finish, searched))
    done |= {selection: executor.result(future) for selection, future in futures.items()}
    return done.get(None), [done[number] for number in numbers]


def _permute(executor: Executor, number: int, checkpoints: Checkpoints, advance: Advance) -> Permuted:
    ticks = executor.design.outer_ticks
    return Permuted(
        **_repeat(executor, f"permutation-{number}", ticks, checkpoints, advance, score_permutation, number)
    )


def _control(executor: Executor, checkpoints: Checkpoints, advance: Advance) -> Control:
    return Control(**_repeat(executor, "control", executor.design.outer_ticks, checkpoints, advance, score_control))


def _on_part(executor: Executor, number: int, checkpoints: Checkpoints, advance: Advance) -> CurvePoint | None:
    ticks = executor.design.smaller[number].outer_ticks
    content = _repeat(executor, f"curve-{number}", ticks, checkpoints, advance, score_part, number)
    return CurvePoint(**content) if content else None


def _repeat(
    executor: Executor, name: str, ticks: int, checkpoints: Checkpoints, advance: Advance, *task: Any
) -> dict[str, Any]:
    """A task that runs the whole nested procedure again, unless a checkpoint has its result."""
    if (content := checkpoints.load(name, timed=False)) is None:
        checkpoints.save(name, content := executor.call_in_ticks(ticks, advance, *task))
    else:
        for _ in range(ticks):
            advance()
    return content


def score_permutation(
    design: Design, workspace: Workspace, number: int, advance: Advance = lambda: None
) -> dict[str, Any]:
    design = shuffled(design, number)
    folds = _all_folds(design, workspace, advance)
    held_out = _held_out(design, folds)
    scores = held_out.scores.tolist() if held_out.pools_folds else [fold.score for fold in folds]
    return asdict(Permuted(held_out.mean, scores, [fold.inner_score for fold in folds]))


def score_control(design: Design, workspace: Workspace, advance: Advance = lambda: None) -> dict[str, Any]:
    design = design.with_shuffled_features()
    return asdict(Control.of(design, _held_out(design, _all_folds(design, workspace, advance))))


def score_part(design: Design, workspace: Workspace, number: int, advance: Advance = lambda: None) -> dict[str, Any]:
    """Empty if so few rows give no model. That must not cost the study."""
    part = design.smaller[number]
    try:
        held_out = _held_out(part, _all_folds(part, workspace, advance))
    except UserError:
        return {}
    # These training sets overlap less than the whole ones do, so the whole ones' correction is enough.
    return asdict(_point(part, replace(held_out, test_to_train=design.test_to_train)))


def score_blocks(
    design: Design, workspace: Workspace, names: Subset, whole: HeldOut, advance: Advance = lambda: None
) -> dict[str, Any]:
    part = design.on_blocks(names)
    try:
        held_out = _held_out(part, _all_folds(part, workspace, advance))
    except UserError as error:
        raise UserError(f"With {series(list(map(repr, names)))} as the only columns: ", error.message) from None
    gain = whole.metric.sign * (whole.mean - held_out.mean) + 0.0
    found = gain_with(gain, whole.spread_against(held_out), len(design.sample.layout.blocks))
    return {"score": asdict(held_out.estimate()), "gain": asdict(found)}


def _point(design: Design, held_out: HeldOut) -> CurvePoint:
    score = held_out.estimate()
    return CurvePoint(round(np.mean([len(split.train) for split in design.outer])), score.mean, score.low, score.high)


def _all_folds(design: Design, workspace: Workspace, advance: Advance) -> list[SearchedFold]:
    return _select_and_test(InlineExecutor(design, workspace), Checkpoints(design, None), advance)[1]


def final_model(design: Design, workspace: Workspace, searched: Searched) -> Model:
    model, out_of_fold = strategy_of(design.search).refit(design, workspace, searched)
    model = calibrated(design, None, model, out_of_fold).finished(design.sample)
    model = replace(model, positive=design.task.prediction(design.sample, design.sample.y, None).positive)
    return with_sureness(design, searched, model, out_of_fold) if design.is_whole else model


def tested_fold(design: Design, workspace: Workspace, number: int, searched: Searched) -> SearchedFold:
    """The model's one look at the test rows."""
    model, out_of_fold = strategy_of(design.search).refit(design, workspace, searched)
    beside = None
    if design.compares_confounds:
        beside = beside_confounds(design, number, model, out_of_fold := list(out_of_fold))
    split, table, model = design.outer[number], searched.table, calibrated(design, number, model, out_of_fold)
    model = with_sureness(design, searched, model, out_of_fold) if design.is_whole else model
    held_out = design.sample.take(split.test)
    predicted, decisions, marks = model.assess(held_out.X)
    scores = design.task.scores(design.task.prediction(held_out, predicted, decisions))
    search, shuffled_columns = design.search, None
    if search.importance:
        shuffled_columns = shuffle_columns(model, held_out, design.task, search.metric, [search.recipe.seed, number])
    return SearchedFold(
        repeat=split.repeat,
        fold=split.fold,
        score=scores.get(design.search.metric.name),
        scores=scores,
        inner_score=table.best.mean_score,
        kernel=table.best.candidate.family,
        params=model.params,
        n_train=len(split.train),
        diagnostics=replace(model.diagnostics, facts=model.facts),
        search=table,
        test_rows=split.test,
        predicted=predicted,
        decisions=decisions,
        shuffled_columns=shuffled_columns,
        beside_confounds=beside,
        marks=marks,
    )
