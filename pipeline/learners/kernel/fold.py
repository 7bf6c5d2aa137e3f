"""The matrices of one training set, which all kernels and values of C share, and a loss that is solved on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pipeline.config import DEFAULT_CS
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.ladder import HeldOutLadder, Ladder
from pipeline.kernels.matrix import KernelMatrix
from pipeline.kernels.prior import Priors
from pipeline.learners.kernel.expansion import Fill, KernelExpansion, Machines, block_length
from pipeline.learners.kernel.memory import MemoryPlan
from pipeline.learners.learner import Answer, Candidate, Diagnostics, Fitted
from pipeline.learners.training import TrainingSet
from pipeline.objects import Objects
from pipeline.support.messages import Setting
from pipeline.support.workspace import Workspace
from solvers.gram import RowCache

COSTS = Setting("search.C")


class Sharing(NamedTuple):
    """What a fold's candidates have in common. The default is for one fit."""

    Cs: Sequence[float] = ()
    ladder_top: Kernel | None = None
    only_ladder: bool = False  # Then no distances need to be kept.


class HeldOutBlock(NamedTuple):
    size: int
    filler: Callable[[Kernel], Fill]


class Matrices:
    """The training rows, sorted by class if they have one. `cache` has the Gram matrix of the kernel that is served."""

    def __init__(
        self, train: TrainingSet, priors: Priors, plan: MemoryPlan, workspace: Workspace, sharing: Sharing
    ) -> None:
        self._arena = workspace.arena(plan.cache_bytes + plan.base_bytes)
        self.train, self.priors, self.sharing = train, priors, sharing
        sample, weights = train.sample, train.weights
        self.order = sample.order_by_stratum()
        self.features = sample.X[self.order]
        self.weights = np.ones(len(sample)) if weights is None else weights[self.order]
        self._share = None if sharing.Cs or isinstance(self.features, Objects) else workspace.share
        self._keep_in = self._arena if plan.base_bytes else None
        room = self._arena.take(RowCache.capacity_within(len(sample), plan.cache_bytes), len(sample))
        self._top = self._resolve(sharing.ladder_top) if sharing.ladder_top and len(room) == len(sample) else None
        self.cache = RowCache(room) if self._top is None else Ladder(room, self._top)
        self._pairs = self._pairs_with(self.features)

    def serve(self, kernel: Kernel) -> Kernel:
        """Returns it with absolute parameters, and with the places of any columns that it names."""
        self._arena.check_open()
        resolved = self._resolve(kernel)
        self.cache.serve(KernelMatrix(resolved, self._pairs, self._share))
        return resolved

    def _resolve(self, kernel: Kernel) -> Kernel:
        columns, layout = self.train.steps.columns, self.train.sample.layout
        return kernel.located(
            lambda column: [at for one in layout.find_all(column) for at in columns.places(one)]
        ).resolved(self.priors)

    def _pairs_with(self, features: Any) -> Pairwise:
        keeps = self._top is None or not self.sharing.only_ladder
        return Pairwise(self.features, features, keep_in=self._keep_in if keeps else None)

    def held_out(self, features: Any, n_models: int) -> list[HeldOutBlock]:
        step = block_length(len(self.train.sample.classes), n_models)
        return [self._block(features[start : start + step]) for start in range(0, features.shape[0], step)]

    def _block(self, features: Any) -> HeldOutBlock:
        pairs, size = self._pairs_with(features), features.shape[0]
        if self._top is None or self._keep_in is None or not self.sharing.only_ladder:
            return HeldOutBlock(size, lambda kernel: partial(kernel.fill, pairs))
        return HeldOutBlock(size, HeldOutLadder(self._keep_in.take(len(self.order), size), self._top, pairs).filler)


class Loss(ABC):
    """What kernel machines differ in. It only reads its matrices, so several losses can be solved on the same."""

    expansion: ClassVar[type[KernelExpansion]]

    def __init__(self, matrices: Matrices, learner: Any) -> None:
        self.matrices, self.learner = matrices, learner

    @staticmethod
    def grids(rows: int) -> dict[str, list[float]]:
        """As `Learner.target_grids`."""
        return {COSTS.key: list(DEFAULT_CS)}

    @abstractmethod
    def solve(self, candidates: Sequence[Candidate]) -> tuple[Machines, list[Diagnostics]]:
        """One model per candidate, on the kernel that is served."""

    def predictor(self, kernel: Kernel, machines: Machines, candidate: Candidate) -> KernelExpansion:
        return self.expansion(kernel, kernel.median_distance(self.matrices.priors), self.matrices.features, machines)

    def fit(self, candidate: Candidate) -> Fitted:
        kernel = self.matrices.serve(candidate.kernel)
        machines, (diagnostics,) = self.solve([candidate])
        params = {**candidate, **candidate.kernel.params(), **kernel.params()}
        return Fitted(self.predictor(kernel, machines, candidate), params, diagnostics)


class KernelOnFold(NamedTuple):
    """A batch is one kernel with every C."""

    loss: Loss
    tests: Sequence[list[HeldOutBlock]]

    def predict(self, candidates: Sequence[Candidate], *, with_decisions: bool) -> Iterable[Sequence[Answer]]:
        kernel = self.loss.matrices.serve(candidates[0].kernel)
        solved = self.loss.solve(candidates)
        return zip(*(answers(blocks, kernel, *solved, with_decisions) for blocks in self.tests), strict=True)


def answers(
    blocks: list[HeldOutBlock], kernel: Kernel, machines: Machines, diagnostics: list[Diagnostics], with_decisions: bool
) -> Iterator[Answer]:
    """Each model's, for one set of held-out rows."""
    parts, decisions, leads, finite = [], [], [], np.ones(len(diagnostics), dtype=bool)
    for block in blocks:
        outputs = machines.outputs(block.filler(kernel), block.size)
        is_finite = np.isfinite(outputs)
        finite &= is_finite.all(axis=(0, 2))
        parts.append(machines.predictions(outputs))
        if with_decisions:
            decisions.append(machines.class_decisions(np.where(is_finite, outputs, 0.0)))
            leads.append(machines.leads(outputs))
    ranked, leading = _joined(decisions), _joined(leads)
    for at, predicted in enumerate(np.concatenate(parts, axis=1)):
        own_decisions, own_leads = (None if every is None else every[:, at] for every in (ranked, leading))
        yield Answer(predicted if finite[at] else None, own_decisions, diagnostics[at], own_leads)


def _joined(blocks: list[Any]) -> Any:
    return np.concatenate(blocks, axis=2) if blocks and blocks[0] is not None else None
