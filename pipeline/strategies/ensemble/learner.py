"""The ensemble as a strategy. Its table has a line for each list of steps, with the score of that whole ensemble."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from pipeline.config import DEFAULT_EPSILONS, Config
from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.errors import UserError
from pipeline.kernels.families import AUTO
from pipeline.kernels.tanimoto import Tanimoto
from pipeline.kernels.vector_kernels import Hellinger
from pipeline.learners.kernel.learner import KernelLearner
from pipeline.learners.kernel_ridge import KernelRidge, NumberSquares
from pipeline.learners.learner import Account, Candidate, Solving
from pipeline.learners.model import Model
from pipeline.learners.svm import EPSILON, SVM
from pipeline.learners.training import Recipe, TrainingSet
from pipeline.objects import VECTORS
from pipeline.selection.design import Design, Selection
from pipeline.selection.executor import Advance, Executor
from pipeline.selection.grid import Grid, rounds, side_by_side
from pipeline.selection.out_of_fold import OutOfFold
from pipeline.selection.search import Search, SearchTable, Trial
from pipeline.selection.strategy import Searched
from pipeline.steps.step import stays_sparse
from pipeline.strategies.ensemble.members import COMPARED_ROWS, LARGEST_SVM_C, TUBE, Members
from pipeline.strategies.ensemble.search import ensembles, usable_folds
from pipeline.strategies.ensemble.views import MOST_PIECES, PIECES
from pipeline.strategies.ensemble.weights import MOST_MEMBERS
from pipeline.support.messages import Message, Setting
from pipeline.support.workspace import Workspace

# What `kernel=auto` stands for on a table.
GRIDS = {AUTO: {"families": ["rbf", "manhattan"]}, "rbf": {"scale": [0.5, 2]}, "manhattan": {"scale": [1, 4]}}
SIDE_BY_SIDE = 6  # Selections whose members' values are held at once.
REFIT_SHARE = 0.15  # Of the time of all members on so many rows: that of the chosen ones.


class Ensemble(Grid, Members):
    name = "ensemble"
    title = "kernel ensemble"
    keys = (*KernelLearner.keys, "solver")
    takes = KernelLearner.takes
    listed_facts = SVM.listed_facts
    on_failed_fits = "Some fits of the ensemble's members did not converge, and were left out of it. "

    @classmethod
    def from_config(cls, config: Config, kind: str) -> Self:
        if kind == VECTORS and config.default_grids is None:
            config = config.changed({"default_grids": GRIDS})
        if config.search.epsilon not in (None, list(DEFAULT_EPSILONS)):
            raise UserError(EPSILON, f" is not used by the ensemble, whose ε is {TUBE}. Leave it out.")
        return cls(KernelRidge.from_config(config, kind), SVM.from_config(config, kind))

    @classmethod
    def target_grids(cls, config: Config, target: str, rows: int) -> dict[str, Any]:
        """Its probabilities cost no further fit."""
        return NumberSquares.grids(rows) | {Setting("model.probability").key: target == Classes.kind}

    def prepared(self, sample: Sample, recipe: Recipe, needs: Sequence[Setting]) -> tuple[Self, Sample]:
        ridge, sample = KernelLearner.prepared(self.ridge, sample, recipe, needs)
        tubes = [TUBE] if sample.target.kind == Numbers.kind else None
        svm = replace(self.svm, kernels=ridge.kernels, budget=ridge.budget, epsilons=tubes)
        views = self.views if _is_table(sample, recipe, ridge) else self.views[:1]
        learner = replace(self, ridge=ridge, svm=svm, views=views, target=sample.target.kind)
        ridge.check_memory(self.name, sample, recipe, learner._values_bytes(sample) + learner._copies_bytes(sample))
        return learner, sample

    def search(self, executor: Executor, selections: Sequence[Selection], advance: Advance) -> Iterator[Searched]:
        for together in side_by_side(executor.design, selections, max(1, executor.threads // len(self.views))):
            wanted = [one for one in together if one in selections]
            lists = range(len(executor.design.search.recipe.steps.preparations))
            found = [ensembles(executor, wanted, steps, advance) for steps in lists]
            for selection in wanted:
                trials = zip(*(own[selection].trials for own in found), strict=True)
                table = self.table(executor.design.search, [dict(enumerate(fold)) for fold in trials])
                yield Searched(selection, table, found[table.best.candidate.number][selection])

    def table(self, search: Search, folds: Sequence[Mapping[int, Trial]]) -> SearchTable:
        candidates = [Candidate(at, one.params) for at, one in enumerate(search.recipe.steps.preparations)]
        return SearchTable(replace(search, criterion="metric", race=False), candidates, folds)

    def refit(self, design: Design, workspace: Workspace, searched: Searched) -> tuple[Model, Iterable[OutOfFold]]:
        search, sample = design.search, design.training_sample(searched.selection)
        workspace.release()
        preparation = search.recipe.steps.preparations[searched.table.best.candidate.number]
        train = TrainingSet.of(sample, search.recipe, preparation.steps)
        fitted = self.blend(train, searched.kept.picks, workspace)
        return search.model(train, preparation, fitted), searched.kept.held_out

    def work(self, design: Design, selections: Sequence[Selection]) -> Iterator[tuple[int, float]]:
        """Only the chosen members get more rows than are compared, so their time is given as a multiple."""
        folds = [fold for one in selections for fold in usable_folds(design, one)]
        refits = [len(design.training_rows(one)) for one in selections]
        for first, *_ in itertools.chain(*rounds(design, folds)):
            rows = len(design.split_of(first).train)
            yield min(rows, COMPARED_ROWS), min(max(1, rows / COMPARED_ROWS), 2)  # The views get more rows too.
            refits += [rows] * (rows > COMPARED_ROWS)
        for rows in refits:
            yield min(rows, COMPARED_ROWS), 0.3 + REFIT_SHARE * max(1, rows / COMPARED_ROWS) ** 2.4

    def rough_seconds(self, sample: Sample, rows: int) -> float:
        return 2 * self.ridge.rough_seconds(sample, rows)

    def growth(self, sample: Sample, rows: int) -> float:
        return float(rows**2.5)

    def thread_bytes(self, sample: Sample, recipe: Recipe, folds: Iterable[tuple[int, int]]) -> float:
        compared = {(min(rows, COMPARED_ROWS), tested) for rows, tested in folds}
        largest = max(one.thread_bytes(sample, recipe, compared) for one in (self.ridge, self.svm))
        return largest + self._copies_bytes(sample)

    def _copies_bytes(self, sample: Sample) -> float:
        """Each member's vectors, and the steps from which a view is stretched."""
        if sample.layout.kind != VECTORS:
            return 0
        steps = min(MOST_PIECES, PIECES * sample.X.shape[1]) * len(sample) * (len(self.views) > 1)
        return float(8 * ((MOST_MEMBERS + len(self.views)) * sample.X.size + 3 * steps))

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
        return {"kernel_grid": self.ridge.description()["kernel_grid"], "solver": self.svm.solver.name}

    def cost_notes(self, sample: Sample) -> Iterator[str]:
        return self.ridge.cost_notes(sample)

    def remedies(self) -> Iterator[Message]:
        return self.svm.remedies()

    @classmethod
    def account(cls, config: Config, target: str, fits: Sequence[Mapping[str, Any]]) -> Account:
        ridge, svm = (kind.account(config, target, fits).solving for kind in (KernelRidge, SVM))
        assert ridge and svm
        solvers, notes = f"direct factorisation (kernel ridge) or by {svm.solver}", f"{ridge.note} {svm.note}"
        has_views = any(fit.get("views_tried", 1) > 1 for fit in fits)
        return Account(
            "an ensemble of kernel machines",
            noun="kernel ensemble",
            heading="Kernel ensemble",
            sentences=(ON_MEMBERS[target], *[ON_VIEWS] * has_views, ON_WEIGHTS),
            classes="the members' class probabilities were averaged",
            solving=Solving("problems", solvers, svm.tolerance, dict(cls.certificate), notes),
        )


def _is_table(sample: Sample, recipe: Recipe, ridge: KernelRidge) -> bool:
    """Only a dense table has several views. Counts stay as they are, for a kernel that needs them."""
    layout = sample.layout
    if layout.kind != VECTORS or layout.objects or stays_sparse(sample, recipe.steps.most_features(sample)):
        return False
    return not any(isinstance(part, Hellinger | Tanimoto) for kernel in ridge.kernels for part in kernel.walk())


ON_MEMBERS = {
    Classes.kind: "The ensemble's candidate members were kernel ridge models and SVMs (with C up to "
    f"{LARGEST_SVM_C['hinge']}), fitted with balanced class weights. Each took the C with the least out-of-fold log "
    "loss after Platt's sigmoid.",
    Numbers.kind: f"The ensemble's candidate members were kernel ridge models and SVRs (with ε = {TUBE} and C up to "
    f"{LARGEST_SVM_C['tube']}), for the standardised target. Each took the C with the least out-of-fold squared error.",
}
ON_VIEWS = (
    "Kernel ridge was tried on four views of the features, all learned within each training set, and the SVMs on the "
    "first and the last: as they were; weighted by the marginal likelihood of a Gaussian process; as normal scores of "
    "their ranks, weighted by the root mean square slopes of a pilot fit; and as those scores, stretched between "
    "quantiles by the marginal likelihood."
)
ON_WEIGHTS = (
    "The members' weights were non-negative, summed to 1, and minimised the out-of-fold squared error with a small "
    f"ridge penalty (stacking); at most {MOST_MEMBERS} members were kept. Where an inner fold had more than "
    f"{COMPARED_ROWS:,} training examples, members were compared on a sample of that size, and those chosen were "
    "fitted on all. For the inner score and any calibration, each inner fold was predicted by an ensemble that had "
    "been chosen without it."
)
