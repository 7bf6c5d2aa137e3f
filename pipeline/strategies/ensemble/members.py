"""The machines that may become members: which there are, and how they are fitted."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pipeline.data.sample import Classes, Numbers
from pipeline.learners.kernel.expansion import KernelExpansion
from pipeline.learners.kernel.fold import KernelOnFold
from pipeline.learners.kernel_ridge import KernelRidge
from pipeline.learners.learner import Answer, Candidate, Diagnostics, Fitted, Learner
from pipeline.learners.svm import SVM
from pipeline.learners.training import TrainingSet
from pipeline.strategies.ensemble.predictor import Blend, BlendOfClasses, BlendOfNumbers, Member
from pipeline.strategies.ensemble.views import VIEWS, FittedView, View, through
from pipeline.strategies.ensemble.weights import Pick
from pipeline.support.workspace import Workspace

SQUARES, SVM_LOSSES = "squares", {Classes.kind: "hinge", Numbers.kind: "tube"}
LARGEST_SVM_C = {"hinge": 128, "tube": 8}  # Beyond it, fits on noisy rows are slow.
TUBE = 0.1  # Its ε, for the standardised target.
COMPARED_ROWS = 1000  # Of a fold's training rows. With more, only the members that are chosen get them all.
Views = dict[str, FittedView]  # By their titles.


@dataclass(frozen=True, eq=False)
class Members(Learner):
    """A member is a view, a kernel and a loss. A candidate is one with a C, and a batch holds those of a view."""

    ridge: KernelRidge
    svm: SVM  # With the same kernels.
    views: Sequence[View] = VIEWS
    target: str = Classes.kind

    certificate: ClassVar[Mapping[str, str]] = {**SVM.certificate, **KernelRidge.certificate}
    convergence_remedy = SVM.convergence_remedy

    @cached_property
    def members(self) -> list[list[Candidate]]:
        """Each with its values of C."""
        loss, numbers = SVM_LOSSES[self.target], itertools.count()
        largest = max(LARGEST_SVM_C[loss], self.svm.Cs[0])
        grids = {SQUARES: self.ridge.points, loss: [point for point in self.svm.points if point["C"] <= largest]}
        return [
            [Candidate(next(numbers), {**own, **point, "view": view.title, "loss": loss}, own.kernel) for point in grid]
            for view in self.views
            for own, *_ in self.ridge.batches
            for loss, grid in grids.items()
            if loss == SQUARES or view.with_svm
        ]

    @cached_property
    def batches(self) -> list[list[Candidate]]:
        return [[one for own in self.members for one in own if one["view"] == view.title] for view in self.views]

    def on_fold(self, train: TrainingSet, tests: Sequence[Any], workspace: Workspace) -> "_OnFold":
        return _OnFold(self, train, tests, workspace, {})

    def viewed(self, train: TrainingSet, candidate: Candidate, views: Views) -> TrainingSet:
        """A view that `views` lacks is fitted and added.

        The classes get equal weight, and a member's sigmoid restores their shares. Otherwise its values would rise and
        fall with the shares in each fold, and the sigmoid would magnify that.
        """
        if (title := candidate["view"]) not in views:
            views[title] = next(view for view in self.views if view.title == title).fit(train)
        recipe = replace(train.recipe, class_weight="balanced" if len(train.sample.classes) else None)
        return replace(through(views[title], train), recipe=recipe)

    def fit(self, train: TrainingSet, candidate: Candidate, workspace: Workspace) -> Fitted:
        """One member, on rows that have been through its view."""
        return (self.ridge if candidate["loss"] == SQUARES else self.svm).fit(train, candidate, workspace)

    def blend(self, train: TrainingSet, picks: Sequence[Pick], workspace: Workspace) -> Fitted:
        order = train.sample.order_by_stratum()  # So that the places of each member's vectors are known.
        positions = train.rows[order]
        train = replace(train, sample=train.sample.take(order), rows=np.arange(len(order)))
        views, members, fits = Views(), [], []
        for pick in picks:
            one = self.members[pick.member][pick.place]
            machine, _, diagnostics = self.fit(self.viewed(train, one, views), one, workspace)
            assert isinstance(machine, KernelExpansion)
            params = {**one.kernel.params(), "C": one["C"]}
            places = train.rows if machine.support is None else machine.support
            members.append(Member(one["view"], one["loss"], params, pick.weight, pick.sigmoid, machine, places))
            fits.append(diagnostics)
        kept = np.unique(np.concatenate([one.places for one in members]))
        members = [replace(one, places=np.searchsorted(kept, one.places)) for one in members]
        kind: type[Blend] = BlendOfClasses if len(train.sample.classes) else BlendOfNumbers
        worst = self.together(fits)
        diagnostics = replace(worst, facts={**worst.facts, "views_tried": len(self.views)})
        return Fitted(kind(train.sample.X[kept], positions[kept], views, members), {}, diagnostics)

    def together(self, fits: Sequence[Diagnostics]) -> Diagnostics:
        return Diagnostics.of_all(fits, self.certificate)


class _OnFold(NamedTuple):
    learner: Members
    train: TrainingSet
    tests: Sequence[Any]
    workspace: Workspace
    views: Views

    def predict(self, candidates: Sequence[Candidate], *, with_decisions: bool) -> Iterator[Sequence[Answer]]:
        """All members of a view share its distances, and the two losses share a kernel's matrices."""
        ridge, svm = self.learner.ridge, self.learner.svm
        train = compared_part(self.learner.viewed(self.train, candidates[0], self.views))
        tests = list(map(self.views[candidates[0]["view"]].transform, self.tests))
        squares = ridge.on_fold(train, tests, self.workspace)
        boxed = KernelOnFold(svm.losses[self.learner.target](squares.loss.matrices, svm), squares.tests)
        for (_, loss), own in itertools.groupby(candidates, lambda one: (one.kernel, one["loss"])):
            yield from (squares if loss == SQUARES else boxed).predict(list(own), with_decisions=with_decisions)


def compared_part(train: TrainingSet) -> TrainingSet:
    """The rows on which members are compared. A rare class keeps more than its share."""
    if len(sample := train.sample) <= COMPARED_ROWS:
        return train
    strata = sample.y if len(sample.classes) else np.zeros(len(sample), np.int64)
    counts, share = np.bincount(strata), COMPARED_ROWS / len(sample)
    kept = np.clip(np.ceil(share * counts), COMPARED_ROWS // (4 * len(counts)), counts).astype(np.int64)
    order = np.random.default_rng(train.recipe.seed).permutation(len(sample))
    rows = np.sort(np.concatenate([order[strata[order] == code][:count] for code, count in enumerate(kept)]))
    return replace(train, sample=sample.take(rows), rows=train.rows[rows])
