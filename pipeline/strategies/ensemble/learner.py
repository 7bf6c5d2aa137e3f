"""The ensemble as a strategy. Its table has a line for each list of steps, with the score of that whole ensemble."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from pipeline.config import DEFAULT_EPSILONS, Config
from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.errors import UserError
from pipeline.kernels.families import AUTO
from pipeline.kernels.vector_kernels import Hellinger
from pipeline.learners.kernel.expansion import KernelExpansion
from pipeline.learners.kernel.fold import KernelOnFold
from pipeline.learners.kernel.learner import KernelLearner
from pipeline.learners.kernel_ridge import KernelRidge, NumberSquares
from pipeline.learners.learner import Account, Answer, Candidate, Diagnostics, Fitted, Learner, Solving
from pipeline.learners.model import Model
from pipeline.learners.predictor import LogProbabilities, NumericOutput
from pipeline.learners.svm import EPSILON, SVM, Hinge
from pipeline.learners.training import Recipe, TrainingSet, TrainingSets
from pipeline.objects import VECTORS
from pipeline.selection.design import Design, InnerFold, Selection, part_of
from pipeline.selection.executor import Advance, Executor
from pipeline.selection.grid import Grid, rounds, side_by_side
from pipeline.selection.out_of_fold import OutOfFold, scores_of
from pipeline.selection.search import Search, SearchTable, Trial
from pipeline.selection.strategy import Searched
from pipeline.steps.step import stays_sparse
from pipeline.strategies.ensemble.predictor import Blend, BlendOfClasses, BlendOfNumbers, Member
from pipeline.strategies.ensemble.views import VIEWS, FittedView, View, through
from pipeline.strategies.ensemble.weights import MOST_MEMBERS, Contest, Pick
from pipeline.support.arrays import Floats
from pipeline.support.messages import Message, Setting
from pipeline.support.workspace import Workspace
from pipeline.tasks import smooth_loss

# What `kernel=auto` stands for on a table.
GRIDS = {AUTO: {"families": ["rbf", "manhattan"]}, "rbf": {"scale": [0.5, 2]}, "manhattan": {"scale": [1, 4]}}
SQUARES, HINGE = "squares", "hinge"
LARGEST_HINGE_C = 512  # Beyond it, fits on noisy rows are slow.
COMPARED_ROWS = 1000  # Of a fold's training rows. With more, only the members that are chosen get them all.
SIDE_BY_SIDE = 6  # Selections whose members' values are held at once.
Tried = dict[int, tuple[Floats, Diagnostics]]  # By member: [C, value, row], and how its fits went.


@dataclass(frozen=True, eq=False)
class Ensemble(Grid, Learner):
    """A member is a view, a kernel and a loss. A candidate is one with a C, and a batch holds those of a view."""

    ridge: KernelRidge
    svm: SVM | None  # With the same kernels. A regression has none, once it is prepared.
    views: Sequence[View] = VIEWS

    name = "ensemble"
    title = "kernel ensemble"
    keys = (*KernelLearner.keys, "solver")
    takes = KernelLearner.takes
    certificate: ClassVar[Mapping[str, str]] = {**KernelRidge.certificate, **SVM.certificate}
    listed_facts = SVM.listed_facts
    convergence_remedy = SVM.convergence_remedy

    @classmethod
    def from_config(cls, config: Config, kind: str) -> Self:
        if kind == VECTORS and config.default_grids is None:
            config = config.changed({"default_grids": GRIDS})
        if config.search.epsilon not in (None, list(DEFAULT_EPSILONS)):
            raise UserError(EPSILON, " is not used by the ensemble, which fits numbers by kernel ridge. Leave it out.")
        return cls(KernelRidge.from_config(config, kind), SVM.from_config(config, kind))

    @classmethod
    def target_grids(cls, config: Config, target: str, rows: int) -> dict[str, Any]:
        """Its probabilities cost no further fit."""
        return NumberSquares.grids(rows) | {Setting("model.probability").key: target == Classes.kind}

    def prepared(self, sample: Sample, recipe: Recipe, needs: Sequence[Setting]) -> tuple[Self, Sample]:
        ridge, sample = KernelLearner.prepared(self.ridge, sample, recipe, needs)
        svm = replace(self.svm, budget=ridge.budget) if self.svm and sample.target.kind == Classes.kind else None
        kernels = (part for kernel in ridge.kernels for part in kernel.walk())
        is_table = sample.layout.kind == VECTORS and not stays_sparse(sample, recipe.steps.most_features(sample))
        is_table = is_table and not any(isinstance(part, Hellinger) for part in kernels)  # Counts stay as they are.
        learner = replace(self, ridge=ridge, svm=svm, views=self.views if is_table else self.views[:1])
        ridge.check_memory(self.name, sample, recipe, learner._values_bytes(sample))
        return learner, sample

    @cached_property
    def members(self) -> list[list[Candidate]]:
        """Each with its values of C."""
        Cs, numbers = self.ridge.Cs, itertools.count()
        grids = {SQUARES: Cs} | ({HINGE: [C for C in Cs if max(LARGEST_HINGE_C, Cs[0]) >= C]} if self.svm else {})
        return [
            [Candidate(next(numbers), {**own, "C": C, "view": view.title, "loss": loss}, own.kernel) for C in grid]
            for view in self.views
            for own, *_ in self.ridge.batches
            for loss, grid in grids.items()
        ]

    @cached_property
    def batches(self) -> list[list[Candidate]]:
        return [[one for own in self.members for one in own if one["view"] == view.title] for view in self.views]

    def _view(self, candidate: Candidate, train: TrainingSet) -> FittedView:
        return next(view for view in self.views if view.title == candidate["view"]).fit(train)

    def on_fold(self, train: TrainingSet, tests: Sequence[Any], workspace: Workspace) -> "_OnFold":
        if len(sample := train.sample) > COMPARED_ROWS:
            share, strata = COMPARED_ROWS / len(sample), sample.target.strata(sample.y)
            rows = part_of(
                replace(sample, groups=None), np.arange(len(sample)), share, strata, False, [train.recipe.seed]
            )
            train = replace(train, sample=sample.take(rows), rows=train.rows[rows])
        return _OnFold(self, train, tests, workspace)

    def fit(self, train: TrainingSet, candidate: Candidate, workspace: Workspace) -> Fitted:
        """One member, on rows that have been through its view."""
        learner = self.svm if self.svm and candidate["loss"] == HINGE else self.ridge
        return learner.fit(train, candidate, workspace)

    def blend(self, train: TrainingSet, picks: Sequence[Pick], workspace: Workspace) -> Fitted:
        strata = train.sample.target.strata(train.sample.y)
        order = np.arange(len(train.sample)) if strata is None else np.argsort(strata, kind="stable")
        # In the order in which a kernel machine keeps them, so that its vectors' places are known.
        positions, train = (
            train.rows[order],
            replace(train, sample=train.sample.take(order), rows=np.arange(len(order))),
        )
        views, members, fits = dict[str, FittedView](), [], []
        for pick in picks:
            one = self.members[pick.member][pick.place]
            if one["view"] not in views:
                views[one["view"]] = self._view(one, train)
            machine, _, diagnostics = self.fit(through(views[one["view"]], train), one, workspace)
            assert isinstance(machine, KernelExpansion)
            params, places = {**one.kernel.params(), "C": one["C"]}, machine.support
            places = train.rows if places is None else places
            members.append(Member(one["view"], one["loss"], params, pick.weight, pick.sigmoid, machine, places))
            fits.append(diagnostics)
        kept = np.unique(np.concatenate([one.places for one in members]))
        members = [replace(one, places=np.searchsorted(kept, one.places)) for one in members]
        kind: type[Blend] = BlendOfClasses if len(train.sample.classes) else BlendOfNumbers
        return Fitted(kind(train.sample.X[kept], positions[kept], views, members), {}, _together(fits))

    def search(self, executor: Executor, selections: Sequence[Selection], advance: Advance) -> Iterator[Searched]:
        for together in side_by_side(executor.design, selections, max(1, executor.threads // len(self.views))):
            wanted = [one for one in together if one in selections]
            lists = range(len(executor.design.search.recipe.steps.preparations))
            found = [self._search(executor, wanted, steps, advance) for steps in lists]
            for selection in wanted:
                trials = zip(*(own[selection].trials for own in found), strict=True)
                table = self.table(executor.design.search, [dict(enumerate(fold)) for fold in trials])
                yield Searched(selection, table, found[table.best.candidate.number][selection])

    def _search(
        self, executor: Executor, selections: list[Selection], steps: int, advance: Advance
    ) -> dict[Selection, "_Found"]:
        """After one list of steps."""
        design: Design = executor.design
        folds = {one: _usable_folds(design, one) for one in selections}
        contests = {
            one: Contest(_truths(design, own), len(self.members), design.search.race) for one, own in folds.items()
        }
        fits: dict[InnerFold, list[Diagnostics]] = {}
        for passes in rounds(design, itertools.chain(*folds.values())):
            running = {fold: contests[fold.selection].running for fold in itertools.chain(*passes)}
            results = executor.in_order(
                partial(executor.call, try_members, together, steps, view.title, [running[fold] for fold in together])
                for together in passes
                for view in self.views
            )
            for together in passes:
                tried: list[Tried] = [{} for _ in together]
                for _ in self.views:
                    for fold, own, more in zip(together, tried, next(results), strict=True):
                        own.update(more)
                        if design.split_of(fold).scored:
                            advance()
                for fold, own in zip(together, tried, strict=True):
                    contests[fold.selection].record({member: values for member, (values, _) in own.items()})
                    fits[fold] = [diagnostics for _, diagnostics in own.values()]
        return {one: self._concluded(executor, contests[one], folds[one], steps, fits) for one in selections}

    def _concluded(
        self,
        executor: Executor,
        contest: Contest,
        folds: list[InnerFold],
        steps: int,
        fits: dict[InnerFold, list[Diagnostics]],
    ) -> "_Found":
        design: Design = executor.design
        *ensembles, final = map(contest.ensemble, (*range(len(contest.parts)), None))
        if not all([*ensembles, final]):
            raise UserError("No member of the ensemble converged on every inner fold. ", self.convergence_remedy)
        picks = [ensemble for ensemble, part in zip(ensembles, contest.parts, strict=True) for _ in part]
        splits = list(map(design.split_of, folds))
        refitted = [
            at
            for at, one in enumerate(splits)
            if np.count_nonzero(design.sample.row_weights[one.train]) > COMPARED_ROWS
        ]
        held_out = [OutOfFold(split, contest.outputs(picks[at], at)) for at, split in enumerate(splits)]
        tasks = (partial(executor.call, refit_on_fold, folds[at], steps, picks[at]) for at in refitted)
        for at, (outputs, diagnostics) in zip(refitted, executor.in_order(tasks), strict=True):
            held_out[at] = OutOfFold(splits[at], outputs)
            fits[folds[at]].append(diagnostics)
        scores = scores_of(design, LogProbabilities() if len(design.sample.classes) else NumericOutput(), held_out)
        scored = [fits[fold] for fold in folds if design.split_of(fold).scored]
        scored[0] += [one for fold in folds if not design.split_of(fold).scored for one in fits[fold]]
        return _Found(final, held_out, [Trial(*one) for one in zip(scores, map(_together, scored), strict=True)])

    def table(self, search: Search, folds: Sequence[Mapping[int, Trial]]) -> SearchTable:
        candidates = [Candidate(at, one.params) for at, one in enumerate(search.recipe.steps.preparations)]
        return SearchTable(replace(search, criterion="metric", race=False), candidates, folds)

    def refit(self, design: Design, workspace: Workspace, searched: Searched) -> tuple[Model, Iterable[OutOfFold]]:
        sample, steps = design.training_sample(searched.selection), searched.table.best.candidate.number
        return _model(design.search, workspace, sample, steps, searched.kept.picks), searched.kept.held_out

    def work(self, design: Design, selections: Sequence[Selection]) -> Iterator[tuple[int, float]]:
        folds = [fold for one in selections for fold in _usable_folds(design, one)]
        for first, *_ in itertools.chain(*rounds(design, folds)):
            yield min(len(design.split_of(first).train), COMPARED_ROWS), 1.0
        sizes = [len(design.split_of(fold).train) for fold in folds]
        for rows in (
            *(size for size in sizes if size > COMPARED_ROWS),
            *map(len, map(design.training_rows, selections)),
        ):
            yield min(rows, COMPARED_ROWS), 0.3 * max(1, rows / COMPARED_ROWS) ** 2.5

    def rough_seconds(self, sample: Sample, rows: int) -> float:
        return 2 * self.ridge.rough_seconds(sample, rows)

    def growth(self, sample: Sample, rows: int) -> float:
        return float(rows**2.5)

    def thread_bytes(self, sample: Sample, recipe: Recipe, folds: Iterable[tuple[int, int]]) -> float:
        compared = {(min(rows, COMPARED_ROWS), tested) for rows, tested in folds}
        copies = 0 if sample.layout.kind != VECTORS else 8 * (MOST_MEMBERS + len(self.views)) * sample.X.size
        return self.ridge.thread_bytes(sample, recipe, compared) + copies

    def shared_bytes(self, sample: Sample) -> float:
        return self.ridge.shared_bytes(sample) + self._values_bytes(sample)

    def _values_bytes(self, sample: Sample) -> float:
        width = len(sample.classes) if len(sample.classes) > 2 else 1
        return 8 * SIDE_BY_SIDE * sum(map(len, self.members)) * width * len(sample)

    @property
    def prior_quantile(self) -> float:
        return self.ridge.prior_quantile

    @property
    def own_code(self) -> dict[str, Any]:
        return self.ridge.own_code

    def default_grids(self) -> dict[str, Any]:
        return self.ridge.default_grids()

    def description(self) -> dict[str, Any]:
        return {"solver": self.svm.solver.name} if self.svm else {}

    def cost_notes(self, sample: Sample) -> Iterator[str]:
        return self.ridge.cost_notes(sample)

    def remedies(self) -> Iterator[Message]:
        return self.svm.remedies() if self.svm else iter(())

    @classmethod
    def account(cls, config: Config, target: str, fits: Sequence[Mapping[str, Any]]) -> Account:
        solving = KernelRidge.account(config, target, fits).solving
        if target == Classes.kind:
            hinge = SVM.account(config, target, fits).solving
            assert solving and hinge
            both = f"{solving.solver} and {hinge.solver}"
            solving = Solving("problems", both, hinge.tolerance, dict(cls.certificate), f"{solving.note} {hinge.note}")
        return Account(
            "an ensemble of kernel machines",
            noun="kernel ensemble",
            heading="Kernel ensemble",
            sentences=(ON_MEMBERS[target], ON_WEIGHTS),
            classes="each member's class probabilities were averaged",
            solving=solving,
        )


ON_MEMBERS = {
    Classes.kind: "Its candidate members were SVMs and kernel ridge models, over several kernels and views of the "
    "features. Each took the C with the least out-of-fold log loss after Platt's sigmoid.",
    Numbers.kind: "Its candidate members were kernel ridge models, over several kernels and views of the features. "
    "Each took the C with the least out-of-fold squared error.",
}
ON_WEIGHTS = (
    "Their weights were non-negative, summed to 1, and minimised the out-of-fold squared error with a small ridge "
    f"penalty (stacking); at most {MOST_MEMBERS} members were kept. For the inner score and any calibration, each "
    "inner fold was predicted by an ensemble that had been chosen without it."
)


class _Found(NamedTuple):
    picks: list[Pick]
    held_out: list[OutOfFold]
    trials: list[Trial]  # Of the folds that are scored.


class _OnFold(NamedTuple):
    learner: Ensemble
    train: TrainingSet
    tests: Sequence[Any]
    workspace: Workspace

    def predict(self, candidates: Sequence[Candidate], *, with_decisions: bool) -> Iterator[Sequence[Answer]]:
        """All members of a view share its distances, and the two losses share a kernel's matrices."""
        view, svm = self.learner._view(candidates[0], self.train), self.learner.svm
        tests = list(map(view.transform, self.tests))
        by_loss = {SQUARES: (squares := self.learner.ridge.on_fold(through(view, self.train), tests, self.workspace))}
        if svm:
            by_loss[HINGE] = KernelOnFold(Hinge(squares.loss.matrices, svm), squares.tests)
        for (_, loss), own in itertools.groupby(candidates, lambda one: (one.kernel, one["loss"])):
            yield from by_loss[loss].predict(list(own), with_decisions=with_decisions)


def try_members(
    design: Design,
    workspace: Workspace,
    folds: Sequence[InnerFold],
    steps: int,
    view: str,
    running: Sequence[Collection[int]],
) -> list[Tried]:
    """For each of these folds, which have their training rows in common: its running members of this view."""
    learner, sample, recipe = design.search.learner, design.sample, design.search.recipe
    assert isinstance(learner, Ensemble)
    found, splits = [Tried() for _ in folds], list(map(design.split_of, folds))
    wanted = {at: own for at in sorted(set().union(*running)) if (own := learner.members[at])[0]["view"] == view}
    if not wanted:
        return found
    sets = workspace.rows((design, tuple(folds), Ensemble), lambda: TrainingSets(sample.take(splits[0].train), recipe))
    train = sets.after(recipe.steps.preparations[steps].steps)
    on_fold = learner.on_fold(train, [train.steps.transform(sample.X[one.test]) for one in splits], workspace)
    answers = on_fold.predict(list(itertools.chain(*wanted.values())), with_decisions=True)
    for member, candidates in wanted.items():
        by_fold = zip(*itertools.islice(answers, len(candidates)), strict=True)
        for tried, members, split, path in zip(found, running, splits, by_fold, strict=True):
            if member in members:
                values = np.array([_values(one, len(sample.classes), len(split.test)) for one in path])
                tried[member] = values, _together([one.diagnostics for one in path])
    return found


def _values(answer: Answer, n_classes: int, rows: int) -> Floats:
    """As a `Sigmoid` takes them."""
    if answer.predicted is None or not answer.diagnostics.converged:
        return np.full((n_classes if n_classes > 2 else 1, rows), np.nan)
    if answer.decisions is None:
        return answer.predicted[None]
    if n_classes == 2:
        return answer.decisions[1:]
    return smooth_loss.leads_of(answer.decisions) if answer.leads is None else answer.leads


def refit_on_fold(
    design: Design, workspace: Workspace, fold: InnerFold, steps: int, picks: Sequence[Pick]
) -> tuple[Floats, Diagnostics]:
    split = design.split_of(fold)
    model = _model(design.search, workspace, design.sample.take(split.train), steps, picks)
    return np.hstack(list(model.in_blocks(design.sample.X[split.test]))), model.diagnostics


def _model(search: Search, workspace: Workspace, sample: Sample, steps: int, picks: Sequence[Pick]) -> Model:
    assert isinstance(search.learner, Ensemble)
    workspace.release()
    preparation = search.recipe.steps.preparations[steps]
    train = TrainingSet.of(sample, search.recipe, preparation.steps)
    return search.model(train, preparation, search.learner.blend(train, picks, workspace))


def _usable_folds(design: Design, selection: Selection) -> list[InnerFold]:
    """Also those that do not define the metric, since a member's error is taken row by row."""
    return [InnerFold(selection, at) for at, split in enumerate(design.held_out_splits(selection)) if split.trains]


def _truths(design: Design, folds: Sequence[InnerFold]) -> list[Sample]:
    """Class weights count in the choice as they do in the fits."""
    truths, recipe = [design.truth_of(design.split_of(fold)) for fold in folds], design.search.recipe
    if recipe.class_weight is None:
        return truths
    factors = recipe.class_weights(design.sample.labels_only().take(design.training_rows(folds[0].selection)))
    return [replace(one, weights=one.row_weights * factors[one.y]) for one in truths]


def _together(parts: Sequence[Diagnostics]) -> Diagnostics:
    return Diagnostics.of_all(parts, Ensemble.certificate)
