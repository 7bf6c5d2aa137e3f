"""The members on a selection's inner folds: the race, the choice, and outputs for rows that had no say in it."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pipeline.errors import UserError
from pipeline.learners.kernel.expansion import KernelExpansion
from pipeline.learners.learner import Answer, Diagnostics
from pipeline.learners.predictor import LogProbabilities, NumericOutput
from pipeline.learners.training import TrainingSet, TrainingSets
from pipeline.selection.class_shares import evened
from pipeline.selection.design import Design, InnerFold, Selection
from pipeline.selection.executor import Advance, Executor
from pipeline.selection.grid import rounds
from pipeline.selection.out_of_fold import OutOfFold, scores_of
from pipeline.selection.search import Trial
from pipeline.strategies.ensemble.members import COMPARED_ROWS, Members, Views
from pipeline.strategies.ensemble.predictor import values_of
from pipeline.strategies.ensemble.weights import Contest, Pick
from pipeline.support.arrays import Floats
from pipeline.support.workspace import Workspace
from pipeline.tasks import smooth_loss

Choice = tuple[int, int]  # A member, and the place of its C.


class Found(NamedTuple):
    picks: list[Pick]
    held_out: list[OutOfFold]
    trials: list[Trial]  # Of the folds that are scored.


class Tried(NamedTuple):
    """What one fold has shown."""

    values: dict[int, Floats]  # By member: [C, value, row].
    fits: list[Diagnostics]
    views: Views  # Only if the chosen members are to be fitted again, on more rows.

    def joined(self, other: "Tried") -> "Tried":
        return Tried(self.values | other.values, self.fits + other.fits, self.views | other.views)


class Refitted(NamedTuple):
    values: dict[Choice, Floats]
    fits: list[Diagnostics]


def ensembles(executor: Executor, selections: list[Selection], steps: int, advance: Advance) -> dict[Selection, Found]:
    """After one list of steps."""
    design: Design = executor.design
    folds = {one: usable_folds(design, one) for one in selections}
    contests = {one: _contest(design, own) for one, own in folds.items()}
    tried: dict[InnerFold, Tried] = {}
    for passes in rounds(design, itertools.chain(*folds.values())):
        running = {fold: contests[fold.selection].running for fold in itertools.chain(*passes)}
        for fold, found in _round(executor, passes, steps, running, advance).items():
            contests[fold.selection].record(found.values)
            tried[fold] = found
    wanted = {fold: _wanted(contests[one], at) for one in selections for at, fold in enumerate(folds[one])}
    refitted = _refitted(executor, {fold: tried[fold].views for fold in tried}, steps, wanted, advance)
    return {one: _concluded(design, contests[one], folds[one], tried, refitted) for one in selections}


def usable_folds(design: Design, selection: Selection) -> list[InnerFold]:
    """Also those that do not define the metric, since a member's error is taken row by row."""
    return [InnerFold(selection, at) for at, split in enumerate(design.held_out_splits(selection)) if split.trains]


def _members(design: Design) -> Members:
    assert isinstance(design.search.learner, Members)
    return design.search.learner


def _contest(design: Design, folds: Sequence[InnerFold]) -> Contest:
    """Class weights count in the choice, and in the members' intercepts."""
    tested, labels, recipe = (
        [design.split_of(fold).test for fold in folds],
        design.sample.labels_only(),
        design.search.recipe,
    )
    truth = evened(labels, tested)
    if recipe.class_weight is not None:
        factors = recipe.class_weights(labels.take(design.training_rows(folds[0].selection)))
        truth = replace(truth, weights=truth.row_weights * factors[truth.y])
    return Contest(truth, list(map(len, tested)), len(_members(design).members), design.search.race)


def _wanted(contest: Contest, fold: int) -> set[Choice]:
    """Those that predict it."""
    ensembles = [picks for _, picks in contest.ensembles_for(fold)]
    if not all([*ensembles, contest.ensemble()]):
        raise UserError("No member of the ensemble converged on every inner fold. ", Members.convergence_remedy)
    return {(one.member, one.place) for picks in ensembles for one in picks}


def _round(
    executor: Executor,
    passes: Sequence[tuple[InnerFold, ...]],
    steps: int,
    running: Mapping[InnerFold, Collection[int]],
    advance: Advance,
) -> dict[InnerFold, Tried]:
    """A task is one view on one set of training rows."""
    design: Design = executor.design
    tasks = list(itertools.product(passes, views := _members(design).views))
    results = executor.in_order(
        partial(executor.call, try_members, together, steps, view.title, [running[fold] for fold in together])
        for together, view in tasks
    )
    tried = {fold: Tried({}, [], {}) for fold in running}
    for (together, view), found in zip(tasks, results, strict=True):
        for fold, more in zip(together, found, strict=True):
            tried[fold] = tried[fold].joined(more)
            if design.split_of(fold).scored and (view is views[0] or not _is_large(design, fold)):
                advance()
    return tried


def _is_large(design: Design, fold: InnerFold) -> bool:
    return int(np.count_nonzero(design.sample.row_weights[design.split_of(fold).train])) > COMPARED_ROWS


def _refitted(
    executor: Executor,
    views: Mapping[InnerFold, Views],
    steps: int,
    wanted: Mapping[InnerFold, Collection[Choice]],
    advance: Advance,
) -> dict[InnerFold, Refitted]:
    """For the large folds. This takes most of their time, so most of their progress is reported here."""
    design: Design = executor.design
    passes = list(itertools.chain(*rounds(design, (fold for fold in wanted if _is_large(design, fold)))))
    results = executor.in_order(
        partial(executor.call, refit_members, together, steps, views[together[0]], [wanted[fold] for fold in together])
        for together in passes
    )
    refitted = {}
    for fold, found in zip(itertools.chain(*passes), itertools.chain.from_iterable(results), strict=True):
        refitted[fold] = found
        for _ in _members(design).views[1:] if design.split_of(fold).scored else ():
            advance()
    return refitted


def _set_up(
    design: Design, workspace: Workspace, folds: Sequence[InnerFold], steps: int
) -> tuple[Members, TrainingSet, list[Any]]:
    """The training rows that these folds have in common, and each one's test rows, after the steps."""
    sample, recipe, splits = design.sample, design.search.recipe, list(map(design.split_of, folds))
    sets = workspace.rows((design, tuple(folds), Members), lambda: TrainingSets(sample.take(splits[0].train), recipe))
    train = sets.after(recipe.steps.preparations[steps].steps)
    return _members(design), train, [train.steps.transform(sample.X[split.test]) for split in splits]


def try_members(
    design: Design,
    workspace: Workspace,
    folds: Sequence[InnerFold],
    steps: int,
    view: str,
    running: Sequence[Collection[int]],
) -> list[Tried]:
    """For each of these folds: its running members of this view."""
    learner, train, tests = _set_up(design, workspace, folds, steps)
    wanted = {at: own for at in sorted(set().union(*running)) if (own := learner.members[at])[0]["view"] == view}
    on_fold, n_classes = learner.on_fold(train, tests, workspace), len(train.sample.classes)
    found = [Tried({}, [], on_fold.views if _is_large(design, fold) else {}) for fold in folds]
    answers = on_fold.predict(list(itertools.chain(*wanted.values())), with_decisions=True)
    for member, candidates in wanted.items():
        by_fold = zip(*itertools.islice(answers, len(candidates)), strict=True)
        for tried, members, test, path in zip(found, running, tests, by_fold, strict=True):
            if member in members:
                tried.values[member] = np.array([_values(one, n_classes, test.shape[0]) for one in path])
                tried.fits.extend(one.diagnostics for one in path)
    return [one._replace(fits=[learner.together(one.fits)] if one.fits else []) for one in found]


def _values(answer: Answer, n_classes: int, rows: int) -> Floats:
    """As a `Sigmoid` takes them."""
    if answer.predicted is None or not answer.diagnostics.converged:
        return np.full((n_classes if n_classes > 2 else 1, rows), np.nan)
    if answer.decisions is None:
        return answer.predicted[None]
    if n_classes == 2:
        return answer.decisions[1:]
    return smooth_loss.leads_of(answer.decisions) if answer.leads is None else answer.leads


def refit_members(
    design: Design,
    workspace: Workspace,
    folds: Sequence[InnerFold],
    steps: int,
    views: Views,
    wanted: Sequence[Collection[Choice]],
) -> list[Refitted]:
    """For each of these folds: the members that predict it, now fitted on all the training rows."""
    learner, train, tests = _set_up(design, workspace, folds, steps)
    found = [Refitted({}, []) for _ in folds]
    for member, place in sorted(set().union(*wanted)):
        one = learner.members[member][place]
        machine, _, diagnostics = learner.fit(learner.viewed(train, one, views), one, workspace)
        assert isinstance(machine, KernelExpansion)
        for refitted, own, test in zip(found, wanted, tests, strict=True):
            if (member, place) in own:
                step = machine.block_length(test, train.steps.n_features)
                blocks = (views[one["view"]].transform(test[at : at + step]) for at in range(0, test.shape[0], step))
                refitted.values[member, place] = np.hstack([values_of(machine, block) for block in blocks])
                refitted.fits.append(diagnostics)
    return found


def _concluded(
    design: Design,
    contest: Contest,
    folds: Sequence[InnerFold],
    tried: Mapping[InnerFold, Tried],
    refitted: Mapping[InnerFold, Refitted],
) -> Found:
    held_out, scored, unscored = [], list[list[Diagnostics]](), []
    for at, fold in enumerate(folds):
        split, again = design.split_of(fold), refitted.get(fold, Refitted({}, []))
        held_out.append(OutOfFold(split, contest.outputs(at, again.values)))
        if split.scored:
            scored.append(tried[fold].fits + again.fits)
        else:
            unscored += tried[fold].fits + again.fits
    scored[0] += unscored  # So that every fit is counted.
    scores = scores_of(design, LogProbabilities() if len(design.sample.classes) else NumericOutput(), held_out)
    trials = [Trial(score, _members(design).together(fits)) for score, fits in zip(scores, scored, strict=True)]
    return Found(contest.ensemble(), held_out, trials)
