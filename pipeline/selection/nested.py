"""Nested cross-validation, and the single selection that it repeats."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from pipeline.errors import UserError
from pipeline.learners.learner import Diagnostics
from pipeline.learners.model import Model
from pipeline.objects import rows_of
from pipeline.selection.advice import advise
from pipeline.selection.cells import TableAndModel, select_in_cells
from pipeline.selection.checkpoints import Checkpoints, Storage
from pipeline.selection.class_shares import evened
from pipeline.selection.design import Design, Selection
from pipeline.selection.executor import Advance, Executor, InlineExecutor
from pipeline.selection.held_out import HeldOut, baseline_score
from pipeline.selection.importance import Importance, shuffle_columns
from pipeline.selection.inner import search_tables
from pipeline.selection.learning_curve import CurvePoint
from pipeline.selection.permutation import shuffled
from pipeline.selection.result import NestedResult, Permuted, SearchedFold
from pipeline.selection.search_table import SearchTable
from pipeline.support.arrays import Floats
from pipeline.support.workspace import Workspace
from pipeline.tasks.calibration import Scale, on_final_scale

SCALE_ROWS = 500


def select(executor: Executor) -> tuple[SearchTable, Model]:
    """Search on all rows, and refit the winner."""
    with executor:
        table, model, _ = _select_and_test(executor, Checkpoints(executor.design, None), lambda: None)
    return table, model


def run_study(
    executor: Executor, *, permutations: int = 0, advance: Advance = lambda: None, storage: Storage | None = None
) -> NestedResult:
    """What `storage` holds is not computed again, and each finished part is added to it."""
    design: Design = executor.design
    checkpoints = Checkpoints(design, storage)
    with executor:
        table, model, folds = _select_and_test(executor, checkpoints, advance)
        seconds = checkpoints.seconds
        draws = (partial(_permute, executor, number, checkpoints, advance) for number in range(permutations))
        permuted = list(executor.in_order(draws))
        parts = (partial(_on_part, executor, number, checkpoints, advance) for number in range(len(design.smaller)))
        curve = list(executor.in_order(parts))
    held_out = _held_out(design, folds)
    study = NestedResult(
        sample=replace(design.sample, X=rows_of(design.sample.X).sharing(0).bare),
        learner_title=design.search.learner.title,
        held_out=held_out,
        scores=held_out.estimates(),
        baseline=baseline_score(design),
        folds=folds,
        model=model,
        search=table,
        diagnostics=[*_inner_fits(design, table, folds), *(fold.diagnostics for fold in folds), model.diagnostics],
        permutations=permuted,
        warnings=[],
        seconds=seconds,
        importance=_importance(design, held_out, folds, model),
        learning_curve=[*filter(None, curve), _point(design, held_out)] if curve else [],
    )
    return replace(study, warnings=advise(study, design))


def _inner_fits(design: Design, final: SearchTable, folds: Sequence[SearchedFold]) -> list[Diagnostics]:
    """A fit that two selections share counts once."""
    fits: dict[Any, Diagnostics] = {}
    for selection, table in [*enumerate(fold.search for fold in folds), (None, final)]:
        names = list(map(design.training_set, design.scored_folds(selection)))
        for line in table.lines:
            fits |= {
                (name, line.candidate.number): one.diagnostics for name, one in zip(names, line.trials, strict=False)
            }
    return list(fits.values())


def _importance(design: Design, held_out: HeldOut, folds: Sequence[SearchedFold], model: Model) -> Importance | None:
    if not design.search.importance:
        return None
    parts, selects = [fold.shuffled_columns for fold in folds], any(design.search.recipe.steps.select)
    return Importance.of(parts, held_out.test_to_train, model, held_out.prediction.positive, selects)


def _held_out(design: Design, folds: Sequence[SearchedFold]) -> HeldOut:
    return HeldOut.of(design, folds, [fold.inner_score for fold in folds])


def _select_and_test(
    executor: Executor, checkpoints: Checkpoints, advance: Advance
) -> tuple[SearchTable, Model, list[SearchedFold]]:
    design, final = executor.design, checkpoints.final_table()
    done = {number: fold for number in range(len(design.outer)) if (fold := checkpoints.fold(number))}
    missing = [number for number in range(len(design.outer)) if number not in done]
    for _ in range(design.ticks([*done, *([None] if final is not None else [])])):
        advance()
    if design.search.learner.tunes_itself:
        done |= _test_in_cells(executor, missing, advance, checkpoints)
        final, whole = select_in_cells(executor, None, advance)
        return final, whole.finished(design.sample), [done[number] for number in sorted(done)]
    tables = search_tables(executor, [*([None] if final is None else []), *missing], advance)
    if final is None:
        checkpoints.save_final_table(final := next(tables))
    model = executor.submit(partial(executor.call, final_model, final))
    done |= _test(executor, missing, tables, checkpoints)
    return final, executor.result(model), [done[number] for number in sorted(done)]


def _test(
    executor: Executor, numbers: Sequence[int], tables: Iterator[SearchTable], checkpoints: Checkpoints
) -> dict[int, SearchedFold]:
    def test(number: int, table: SearchTable) -> SearchedFold:
        fold: SearchedFold = executor.call(tested_fold, number, table)
        checkpoints.save_fold(number, fold)
        return fold

    futures = [executor.submit(partial(test, number, table)) for number, table in zip(numbers, tables, strict=True)]
    return dict(zip(numbers, map(executor.result, futures), strict=True))


def _test_in_cells(
    executor: Executor, numbers: Sequence[int], advance: Advance, checkpoints: Checkpoints
) -> dict[int, SearchedFold]:
    def test(number: int, selected: TableAndModel) -> SearchedFold:
        checkpoints.save_fold(number, fold := _tested(executor.design, number, *selected))
        return fold

    futures = [executor.submit(partial(test, number, select_in_cells(executor, number, advance))) for number in numbers]
    return dict(zip(numbers, map(executor.result, futures), strict=True))


def _permute(executor: Executor, number: int, checkpoints: Checkpoints, advance: Advance) -> Permuted:
    ticks = executor.design.outer_ticks
    return Permuted(
        **_repeat(executor, f"permutation-{number}", ticks, checkpoints, advance, score_permutation, number)
    )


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


def score_part(design: Design, workspace: Workspace, number: int, advance: Advance = lambda: None) -> dict[str, Any]:
    """Empty if so few rows give no model. That must not cost the study."""
    part = design.smaller[number]
    try:
        held_out = _held_out(part, _all_folds(part, workspace, advance))
    except UserError:
        return {}
    # These training sets overlap less than the whole ones do, so the whole ones' correction is enough.
    return asdict(_point(part, replace(held_out, test_to_train=design.test_to_train)))


def _point(design: Design, held_out: HeldOut) -> CurvePoint:
    score = held_out.estimate()
    return CurvePoint(round(np.mean([len(split.train) for split in design.outer])), score.mean, score.low, score.high)


def _all_folds(design: Design, workspace: Workspace, advance: Advance) -> list[SearchedFold]:
    inline, every = InlineExecutor(design, workspace), range(len(design.outer))
    if design.search.learner.tunes_itself:
        return list(_test_in_cells(inline, every, advance, Checkpoints(design, None)).values())
    return list(_test(inline, every, search_tables(inline, every, advance), Checkpoints(design, None)).values())


def final_model(design: Design, workspace: Workspace, table: SearchTable) -> Model:
    return _refit(design, workspace, None, table).finished(design.sample)


def tested_fold(design: Design, workspace: Workspace, number: int, table: SearchTable) -> SearchedFold:
    return _tested(design, number, table, _refit(design, workspace, number, table))


def _tested(design: Design, number: int, table: SearchTable, model: Model) -> SearchedFold:
    """The model's one look at the test rows."""
    split = design.outer[number]
    held_out = design.sample.take(split.test)
    predicted, decisions = model.decide(held_out.X)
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
    )


def _refit(design: Design, workspace: Workspace, selection: Selection, table: SearchTable) -> Model:
    """Its probabilities and its threshold come from its decision values on the selection's inner test folds."""
    sample, search = design.sample, design.search
    inner = [split for split in design.held_out_splits(selection) if split.trains]
    training = sample if selection is None else sample.take(design.outer[selection].train)
    model = search.fit(training, table.best.candidate, workspace)
    if not search.probability:
        return model
    folds, diagnostics = [], model.diagnostics
    for split in inner:
        helper = search.fit(sample.take(split.train), table.best.candidate, workspace)
        known = split.train[sample.row_weights[split.train] > 0]  # Rows on which both models were trained.
        both = sample.take(np.sort(np.random.default_rng(search.recipe.seed).permutation(known)[:SCALE_ROWS]))
        own, final = (Scale.of(_pair_decisions(one, both.X), both.row_weights) for one in (helper, model))
        folds.append((_pair_decisions(helper, sample.X[split.test]), own, final))
        diagnostics = diagnostics.counting(helper.diagnostics)
    held_out = evened(sample, [split.test for split in inner])
    weights = search.recipe.class_weights(training)
    return search.calibrated(
        replace(model, diagnostics=diagnostics), on_final_scale(folds), held_out, weights, design.task
    )


def _pair_decisions(model: Model, X: Any) -> Floats:
    return np.hstack([model.predictor.pair_decisions(outputs) for outputs in model.in_blocks(X)])
