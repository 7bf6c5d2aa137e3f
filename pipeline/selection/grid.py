"""The usual strategy: score the candidates on each inner fold, and refit the best."""

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pipeline.data.sample import Sample
from pipeline.learners.learner import Answer, Diagnostics, OnFold
from pipeline.learners.model import Model
from pipeline.learners.training import TrainingSets
from pipeline.selection.design import Design, InnerFold, Selection
from pipeline.selection.executor import Advance, Executor
from pipeline.selection.out_of_fold import OutOfFold
from pipeline.selection.resampling import Split, partners, round_of
from pipeline.selection.search import Search, SearchTable, Trial
from pipeline.selection.strategy import RACED_SHARE, Searched, Strategy
from pipeline.support.arrays import Floats
from pipeline.support.workspace import Workspace
from pipeline.tasks import smooth_loss
from pipeline.tasks.race import Race, by_unit, deviate_for

Trials = dict[int, Trial]  # By the candidates' numbers.
WHOLE_TABLE_SECONDS = 0.2  # For each repeat, by the learner's rough estimate.


class Pass(NamedTuple):
    """The fits on one set of training rows. With shared folds, two selections score them on a fold each."""

    folds: tuple[InnerFold, ...]
    wanted: tuple[frozenset[int] | None, ...]  # For each: the candidates that are still in its race, or None for all.


class Grid(Strategy):
    def search(self, executor: Executor, selections: Sequence[Selection], advance: Advance) -> Iterator[Searched]:
        design: Design = executor.design
        for selection, folds in _trials(executor, selections, advance):
            yield Searched(selection, self.table(design.search, _with_pooled_scores(design, selection, folds)))

    def refit(self, design: Design, workspace: Workspace, searched: Searched) -> tuple[Model, Iterable[OutOfFold]]:
        sample, train = design.sample, partial(self.train, design.search, searched.table, workspace)

        def out_of_fold(split: Split) -> OutOfFold:
            model = train(sample.take(split.train))
            return OutOfFold(split, np.hstack(list(model.in_blocks(sample.X[split.test]))), model)

        splits = (split for split in design.held_out_splits(searched.selection) if split.trains)
        return train(design.training_sample(searched.selection)), map(out_of_fold, splits)

    def train(self, search: Search, table: SearchTable, workspace: Workspace, sample: Sample) -> Model:
        """What the table calls for, on these rows."""
        return search.fit(sample, table.best.candidate, workspace)

    def work(self, design: Design, selections: Sequence[Selection]) -> Iterator[tuple[int, float]]:
        search = design.search
        for folds in itertools.chain(*rounds(design, itertools.chain(*map(design.scored_folds, selections)))):
            raced = search.race and all(fold.number and not _stays_whole(design, fold.selection) for fold in folds)
            yield len(design.split_of(folds[0]).train), RACED_SHARE if raced else 1.0
        for selection in selections:
            fits = 1 + design.refits_inner_folds * len(design.held_out_splits(selection))
            yield len(design.training_rows(selection)), fits / len(search.batches)

    def inner_fits(self, design: Design, tables: Mapping[Selection, SearchTable]) -> list[Diagnostics]:
        """A fit that two selections share counts once."""
        fits: dict[Hashable, Diagnostics] = {}
        for selection, table in tables.items():
            names = [_training_set(design, fold) for fold in design.scored_folds(selection)]
            for line in table.lines:
                fits |= {
                    (name, line.candidate.number): one.diagnostics
                    for name, one in zip(names, line.trials, strict=False)
                }
        return list(fits.values())


def strategy_of(search: Search) -> Strategy:
    return search.learner if isinstance(search.learner, Strategy) else Grid()


def _trials(
    executor: Executor, selections: Sequence[Selection], advance: Advance
) -> Iterator[tuple[Selection, list[Trials]]]:
    """Each selection in turn, with those of each of its folds."""
    design: Design = executor.design
    if design.search.race or design.shares_fits:
        for together in side_by_side(design, selections, executor.threads):
            found = _in_rounds(executor, together, advance)
            yield from ((selection, found[selection]) for selection in together if selection in selections)
        return
    passes = [Pass((fold,), (None,)) for selection in selections for fold in design.scored_folds(selection)]
    scored = _run(executor, passes, advance)
    for selection in selections:
        yield selection, [next(scored)[0] for _ in design.scored_folds(selection)]


def _training_set(design: Design, fold: InnerFold) -> tuple[int, Hashable]:
    """Its round in a race, and a name that is equal for folds with the same training rows."""
    if not design.shares_fits or fold.selection is None:
        return fold.number, fold
    others = partners(design.outer, fold.selection)
    pair = fold.selection, others[fold.number]
    return round_of(*pair, len(others) + 1), frozenset(pair)


def rounds(design: Design, folds: Iterable[InnerFold]) -> list[list[tuple[InnerFold, ...]]]:
    """Round by round, the folds that have their training rows in common. Each selection's keep their order."""
    found: dict[int, dict[Hashable, list[InnerFold]]] = defaultdict(lambda: defaultdict(list))
    for fold in folds:
        number, name = _training_set(design, fold)
        found[number][name].append(fold)
    return [list(map(tuple, found[number].values())) for number in sorted(found)]


def side_by_side(design: Design, selections: Sequence[Selection], threads: int) -> Iterator[list[Selection]]:
    """The selections that can share fits, or else enough to keep the threads busy."""
    if design.shares_fits:
        repeats = itertools.groupby(selections, lambda selection: design.outer[selection or 0].repeat)
        return (_with_partners(design, list(together)) for _, together in repeats)
    return (list(selections[start : start + 3 * threads]) for start in range(0, len(selections), 3 * threads))


def _with_partners(design: Design, selections: list[Selection]) -> list[Selection]:
    """A resumed race takes in the finished folds again. Their candidates can change the last digit of a shared fit."""
    if (last := selections[-1]) is None or not design.search.race:
        return selections
    return [*([None] if None in selections else []), *sorted([last, *partners(design.outer, last)])]


def _in_rounds(executor: Executor, selections: list[Selection], advance: Advance) -> dict[Selection, list[Trials]]:
    """In a round, a selection has at most one fold. Its race sees its own scores alone."""
    design: Design = executor.design
    search = design.search
    folds = {selection: design.scored_folds(selection) for selection in selections}
    numbers, deviate = range(len(search.candidates)), deviate_for(search.metric)
    races = {selection: Race(numbers, len(own), deviate) for selection, own in folds.items()}
    found: dict[Selection, list[Trials]] = {selection: [] for selection in selections}

    def wanted(fold: InnerFold) -> frozenset[int] | None:
        return None if _stays_whole(design, fold.selection) else frozenset(races[fold.selection].running)

    every_round = rounds(design, itertools.chain(*folds.values()))
    for of_round in every_round if search.race else [list(itertools.chain(*every_round))]:
        passes = [Pass(together, tuple(map(wanted, together))) for together in of_round]
        for one, results in zip(passes, _run(executor, passes, advance), strict=True):
            for fold, trials in zip(one.folds, results, strict=True):
                race = races[fold.selection]
                running = set(race.running)
                found[fold.selection].append(
                    {number: trial._replace(parts=None, contends=number in running) for number, trial in trials.items()}
                )
                if search.race and not design.pools(fold.selection):  # A pooled fold alone has no score to race by.
                    race.record({number: trial.parts for number, trial in trials.items()})
    return found


def _stays_whole(design: Design, selection: Selection) -> bool:
    """A study shows its final search. Where it costs little, the losers of that race are fitted to the end."""
    if selection is not None or not design.outer:
        return False
    search, rows = design.search, (len(split.train) for split in design.final[1:])
    seconds = len(search.candidates) * sum(search.learner.rough_seconds(design.sample, count) for count in rows)
    return seconds <= WHOLE_TABLE_SECONDS * (design.outer[-1].repeat + 1)


def _with_pooled_scores(design: Design, selection: Selection, folds: list[Trials]) -> list[Trials]:
    """Pooled folds get their pseudo-values as scores, whose mean is the score of all their rows."""
    if not design.pools(selection):
        return folds
    for number in folds[0]:
        predictions = [prediction for fold in folds if (prediction := fold[number].prediction)]
        scores = np.full(len(folds), math.nan)
        if len(predictions) == len(folds):
            scores = design.task.parts_of_pooled(predictions, design.search.metric)
        for fold, score in zip(folds, scores.tolist(), strict=True):
            fold[number] = fold[number]._replace(score=score, prediction=None)
    return folds


def _run(executor: Executor, passes: Sequence[Pass], advance: Advance) -> Iterator[list[Trials]]:
    shares = _shares(len(passes), len(executor.design.search.batches), executor.threads)
    results = executor.in_order(
        partial(executor.call_in_ticks, len(part) * len(one.folds), advance, score_pass, one, part)
        for one, parts in zip(passes, shares, strict=True)
        for part in parts
    )
    for one, parts in zip(passes, shares, strict=True):
        whole: list[Trials] = [{} for _ in one.folds]
        for _ in parts:
            for trials, more in zip(whole, next(results), strict=True):
                trials.update(more)
        yield whole


def _shares(n_folds: int, n_batches: int, threads: int) -> list[list[list[int]]]:
    """Each fold's batches, as one list per task. The folds that would leave threads idle at the end are divided."""
    leftover = n_folds % threads
    # A thread sets a fold up once for all its parts, so a single last fold can go out batch by batch.
    n_parts = n_batches if leftover == 1 else min(n_batches, threads // math.gcd(leftover, threads))
    # Dealt back and forth, because the cost rises along the batches.
    owners = itertools.cycle([*range(n_parts), *reversed(range(n_parts))])
    divided: list[list[int]] = [[] for _ in range(n_parts)]
    for number in range(n_batches):
        divided[next(owners)].append(number)
    return [[list(range(n_batches))]] * (n_folds - leftover) + [divided] * leftover


def score_pass(
    design: Design, workspace: Workspace, one: Pass, batches: Sequence[int], advance: Advance = lambda: None
) -> list[Trials]:
    """For each of its folds, a trial of each wanted candidate of these batches."""
    search, which, found = design.search, (design, one.folds), [Trials() for _ in one.folds]
    splits = list(map(design.split_of, one.folds))
    judges = [_Judge(design, split, design.truth_of(split)) for split in splits]
    for at in batches:
        steps, place = divmod(at, len(search.learner.batches))
        batch = zip(search.batches[at], search.learner.batches[place], strict=True)
        wanted = {both.number: own for both, own in batch if any(_has(running, both.number) for running in one.wanted)}
        if wanted:
            sets, tests = workspace.rows(which, partial(_rows, *which))
            on_fold = workspace.kept((*which, steps), partial(_set_up, search, steps, sets, tests, workspace))
            answers = on_fold.predict(list(wanted.values()), with_decisions=search.metric.ranks or search.is_smooth)
            for number, by_fold in zip(wanted, answers, strict=True):
                for trials, own, answer, judge in zip(found, one.wanted, by_fold, judges, strict=True):
                    if _has(own, number):
                        trials[number] = judge.trial(answer)
        for _ in one.folds:
            advance()
    return found


def _has(wanted: frozenset[int] | None, number: int) -> bool:
    return wanted is None or number in wanted


def _rows(design: Design, folds: Sequence[InnerFold]) -> tuple[TrainingSets, list[Sample]]:
    splits, sample = [design.split_of(fold) for fold in folds], design.sample
    return TrainingSets(sample.take(splits[0].train), design.search.recipe), [sample.take(one.test) for one in splits]


def _set_up(search: Search, steps: int, sets: TrainingSets, tests: list[Sample], workspace: Workspace) -> OnFold:
    train = sets.after(search.recipe.steps.preparations[steps].steps)
    return search.learner.on_fold(train, [train.steps.transform(test.X) for test in tests], workspace)


@dataclass(frozen=True, eq=False)
class _Judge:
    """Scores every candidate's answer on one fold."""

    design: Design
    split: Split
    truth: Sample

    def trial(self, answer: Answer) -> Trial:
        if answer.predicted is None:
            return Trial(math.nan, answer.diagnostics)
        search, task, truth, diagnostics = self.design.search, self.design.task, self.truth, answer.diagnostics
        prediction = task.prediction(truth, answer.predicted, answer.decisions)
        if self.split.pooled:
            score, kept = math.nan, prediction if search.metric.ranks else replace(prediction, decisions=None)
        else:
            score, kept = search.metric.compute(prediction), None
        races = (
            search.race and not self.split.pooled and (diagnostics.converged or not search.learner.needs_convergence)
        )
        if not search.is_smooth or answer.decisions is None:
            gains = task.parts_of_gain(prediction, search.metric) if races else None
            parts = None if gains is None else by_unit(gains, truth.groups)
            return Trial(score, diagnostics, parts=parts, prediction=kept)
        leads = smooth_loss.leads_of(answer.decisions) if answer.leads is None else answer.leads
        losses, by_row = smooth_loss.losses(leads, truth.y, self._loss_weights)
        parts = by_unit(-by_row, truth.groups) if races else None
        return Trial(score, diagnostics, losses, self._total_weight, parts, kept)

    @cached_property
    def _loss_weights(self) -> Floats:
        design, split, truth = self.design, self.split, self.truth
        if not (power := smooth_loss.BALANCE.get(design.search.metric.name)):
            return truth.row_weights
        sized = design.sample.labels_only().take(split.train) if split.pooled else truth
        return np.asarray(truth.row_weights / sized.class_totals()[truth.y] ** power)

    @cached_property
    def _total_weight(self) -> float:
        return float(self._loss_weights.sum())
