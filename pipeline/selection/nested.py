"""Nested cross-validation, and the single selection that it repeats."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

from pipeline.model.model import Model
from pipeline.objects import Objects
from pipeline.selection import scoring
from pipeline.selection.advice import advise
from pipeline.selection.checkpoints import Checkpoints, Storage
from pipeline.selection.design import Design
from pipeline.selection.inner import search_tables
from pipeline.selection.outer import final_model, tested_fold
from pipeline.selection.parallel.places import Place
from pipeline.selection.parallel.workers import Workers, workers
from pipeline.selection.permutation import score_permutation
from pipeline.selection.study import Fold, Permuted, Study
from pipeline.selection.table import SearchTable

Advance = Callable[[], None]


def select(design: Design, n_jobs: int) -> tuple[SearchTable, Model]:
    """Search on all rows, and refit the winner."""
    place = Place(design, design.threads(n_jobs))
    with workers(place.threads) as pool:
        table, model, _ = _select_and_test(pool, place, Checkpoints(design, None), lambda: None)
    return table, model


def run_study(
    place: Place, *, permutations: int = 0, advance: Advance = lambda: None, storage: Storage | None = None
) -> Study:
    """What `storage` holds is not computed again, and each finished part is added to it."""
    design, sample, checkpoints = place.design, place.design.sample, Checkpoints(place.design, storage)
    with workers(place.threads) as pool:
        table, model, folds = _select_and_test(pool, place, checkpoints, advance)
        seconds = checkpoints.seconds
        permuted = list(pool.in_order(partial(_permute, place, n, checkpoints, advance) for n in range(permutations)))
    study = Study(
        sample=replace(sample, X=sample.X.sharing(0)) if isinstance(sample.X, Objects) else sample,
        positive=design.positive,
        metric=design.search.metric_name,
        scores=scoring.estimates(design, folds),
        pooled=design.folding.pools,
        baseline=scoring.majority_baseline(design),
        folds=folds,
        model=model,
        search=table,
        families=[kernel.family for kernel in design.search.kernels],
        permutations=permuted,
        warnings=[],
        seconds=seconds,
    )
    return replace(study, warnings=advise(study, design))


def _select_and_test(
    pool: Workers, place: Place, checkpoints: Checkpoints, advance: Advance
) -> tuple[SearchTable, Model, list[Fold]]:
    design, final = place.design, checkpoints.final_table()
    done = {number: fold for number in range(len(design.outer)) if (fold := checkpoints.fold(number))}
    missing = [number for number in range(len(design.outer)) if number not in done]
    for _ in range(design.steps([*done, *([None] if final is not None else [])])):
        advance()
    tables = search_tables(pool, place, design, [*([None] if final is None else []), *missing], advance)
    if final is None:
        checkpoints.save_final_table(final := next(tables))

    def test(number: int, table: SearchTable) -> Fold:
        fold: Fold = place.call(tested_fold, number, table)
        checkpoints.save_fold(number, fold)
        return fold

    model = pool.submit(partial(place.call, final_model, final))
    futures = {number: pool.submit(partial(test, number, table)) for number, table in zip(missing, tables, strict=True)}
    done |= {number: pool.result(future) for number, future in futures.items()}
    return final, pool.result(model), [done[number] for number in sorted(done)]


def _permute(place: Place, number: int, checkpoints: Checkpoints, advance: Advance) -> Permuted:
    name, steps = f"permutation-{number}", place.design.steps(range(len(place.design.outer)))
    if content := checkpoints.load(name, timed=False):
        for _ in range(steps):
            advance()
        return Permuted(**content)
    permuted: Permuted = place.call_in_steps(steps, advance, score_permutation, number)
    checkpoints.save(name, asdict(permuted))
    return permuted
