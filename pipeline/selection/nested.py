"""Nested cross-validation, and the single selection that it repeats."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from pipeline.data.sample import Sample
from pipeline.errors import UserError, check_whole
from pipeline.model.model import Model
from pipeline.model.training import fit_model
from pipeline.selection.advice import advise
from pipeline.selection.intervals import Estimate, estimate
from pipeline.selection.metrics import METRICS, Outcome, all_scores
from pipeline.selection.search import Search, score_folds
from pipeline.selection.splits import Split, check_splits, make_splits
from pipeline.selection.study import Fold, Study
from pipeline.selection.table import SearchTable
from pipeline.selection.workers import workers


@dataclass(frozen=True, eq=False)
class Design:
    """Every split of a study, checked before anything is fitted."""

    sample: Sample
    search: Search
    positive: int
    final: list[Split]  # The inner folds of all rows.
    outer: list[Split]
    inner: list[list[Split]]  # The inner folds of each outer training set.

    @classmethod
    def flat(cls, sample: Sample, search: Search, inner: Any) -> Self:
        """One selection on all rows, with no estimate of how good it is."""
        sample.check_learnable()
        search.check_size(sample)
        search.recipe.class_weights(sample)
        final = make_splits(sample, np.arange(len(sample)), inner, search.recipe.seed, key="cv.inner")
        check_splits(sample, final, search.metric)
        return cls(sample, search, sample.rarer_class(), final, [], [])

    @classmethod
    def nested(cls, sample: Sample, search: Search, outer: Any, inner: Any, repeats: int) -> Self:
        check_whole("cv.repeats", repeats, 1)
        design, seed = cls.flat(sample, search, inner), search.recipe.seed
        splits = make_splits(sample, np.arange(len(sample)), outer, seed, key="cv.outer", repeats=repeats)
        if len(splits) < 2:
            raise UserError("The outer splitter must give at least two splits, or there is no interval.")
        check_splits(sample, splits, search.metric)
        within = [make_splits(sample, split.train, inner, seed, key="cv.inner") for split in splits]
        check_splits(sample, itertools.chain(*within), search.metric)
        return replace(design, outer=splits, inner=within)

    @property
    def steps(self) -> int:
        """How often a run reports progress: once per inner fold and kernel candidate."""
        return sum(map(len, [self.final, *self.inner])) * len(self.search.candidates)


def select(design: Design, n_jobs: int) -> tuple[SearchTable, Model]:
    """Search on all rows, and refit the winner."""
    table, model, _ = _run(design, n_jobs, lambda: None)
    return table, model


def run_study(design: Design, n_jobs: int, advance: Callable[[], None] = lambda: None) -> Study:
    started = time.perf_counter()
    table, model, folds = _run(design, n_jobs, advance)
    study = Study(
        sample=design.sample,
        positive=design.positive,
        metric=design.search.metric_name,
        scores=_estimates(design, folds),
        folds=folds,
        model=model,
        search=table,
        warnings=[],
        seconds=time.perf_counter() - started,
    )
    return replace(study, warnings=advise(study, design.search))


def _run(design: Design, n_jobs: int, advance: Callable[[], None]) -> tuple[SearchTable, Model, list[Fold]]:
    sample, search = design.sample, design.search
    selections = [design.final, *design.inner]
    splits = list(itertools.chain(*selections))
    with workers(search.threads(sample, splits, n_jobs)) as pool:
        scored = score_folds(pool, sample, splits, search, design.positive, advance)
        tables = (SearchTable(search.candidates, search.Cs, [next(scored) for _ in folds]) for folds in selections)
        final = next(tables)
        model = pool.submit(partial(fit_model, sample, search.recipe, final.best.kernel, final.best.C))
        folds = [pool.submit(partial(_test, design, *pair)) for pair in zip(design.outer, tables, strict=True)]
        return final, pool.result(model), [pool.result(fold) for fold in folds]


def _test(design: Design, split: Split, table: SearchTable) -> Fold:
    """Refit an outer fold's winner, and only then look at its test rows."""
    model = fit_model(design.sample.take(split.train), design.search.recipe, table.best.kernel, table.best.C)
    held_out = design.sample.take(split.test)
    predicted, decisions = model.decide(held_out.X)
    scores = all_scores(Outcome(held_out, predicted, decisions, design.positive))
    return Fold(
        repeat=split.repeat,
        fold=split.fold,
        score=scores[design.search.metric_name],
        scores=scores,
        params=model.params,
        median_distance=model.median_distance,
        n_support=model.n_support,
        n_bounded=model.n_bounded,
        evidence=model.evidence,
        search=table,
        test_rows=split.test,
        predicted=predicted,
        decisions=decisions,
    )


def _estimates(design: Design, folds: list[Fold]) -> dict[str, Estimate]:
    test_to_train = sum(len(split.test) for split in design.outer) / sum(len(split.train) for split in design.outer)
    tested = design.sample.take(np.unique(np.concatenate([split.test for split in design.outer])))
    return {
        name: estimate([fold.scores[name] for fold in folds], test_to_train, metric, tested)
        for name, metric in METRICS.items()
        if all(name in fold.scores for fold in folds)
    }
