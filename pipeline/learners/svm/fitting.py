"""The SVMs of one training set, with the matrices that all kernels, pairs of classes and values of C share."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.data.sample import Sample
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.ladder import HeldOutLadder, Ladder
from pipeline.kernels.matrix import KernelMatrix
from pipeline.kernels.prior import Priors
from pipeline.learners.learner import Answer, Candidate, Diagnostics, Fitted
from pipeline.learners.svm import one_vs_one
from pipeline.learners.svm.memory import MemoryPlan
from pipeline.learners.svm.one_vs_one import Machines
from pipeline.learners.svm.support_vectors import RegressionVectors, SupportVectors
from pipeline.learners.training import TargetScale, TrainingSet
from pipeline.objects import Objects, Sets
from pipeline.support.arrays import Floats, Indices
from pipeline.support.workspace import Workspace
from solvers import RegressionProblem, Solution, Solver
from solvers.class_pairs import VERDICT, ClassPairs, PairPaths
from solvers.gram import RowCache

ROUNDING = 1e-15


class Sharing(NamedTuple):
    """What a fold's candidates have in common. The default is for one fit."""

    Cs: Sequence[float] = ()
    ladder_top: Kernel | None = None
    only_ladder: bool = False  # Then no distances need to be kept.
    races: bool = False


class HeldOutBlock(NamedTuple):
    size: int
    filler: Callable[[Kernel], Callable[[Indices, Floats], None]]  # As `Machines.pair_decisions` takes it.


class Problems(ABC):
    """The training rows, sorted by class if they have one."""

    def __init__(
        self,
        train: TrainingSet,
        priors: Priors,
        solver: Solver,
        plan: MemoryPlan,
        workspace: Workspace,
        sharing: Sharing,
    ) -> None:
        self._arena = workspace.arena(plan.cache_bytes + plan.base_bytes)
        self._train, self._priors, self._solver, self._sharing = train, priors, solver, sharing
        (order, self.class_starts), weights = self._arranged(train.sample), train.weights
        self._rows, self._features = train.rows[order], train.sample.X[order]
        self._weights = np.ones(len(order)) if weights is None else weights[order]
        self._share = None if sharing.Cs or isinstance(self._features, Objects) else workspace.share
        self._keep_in = self._arena if plan.base_bytes else None
        room = self._arena.take(RowCache.capacity_within(len(order), plan.cache_bytes), len(order))
        self._top = self.resolve(sharing.ladder_top) if sharing.ladder_top and len(room) == len(order) else None
        self._cache = RowCache(room) if self._top is None else Ladder(room, self._top)
        self._pairs = self._pairs_with(self._features)

    @abstractmethod
    def _arranged(self, sample: Sample) -> tuple[Indices, Indices]:
        """The order of the rows, and `Machines.class_starts`."""

    @abstractmethod
    def _solved(self, candidates: Sequence[Candidate]) -> tuple[Machines, list[Diagnostics]]:
        """On whichever kernel the cache serves."""

    @abstractmethod
    def read(self, values: Floats, with_decisions: bool) -> tuple[NDArray[Any], Floats | None]:
        """From `Machines.pair_decisions` to predictions as [model, row], and decisions as [class, model, row]."""

    @abstractmethod
    def fit(self, candidate: Candidate) -> Fitted: ...

    def resolve(self, kernel: Kernel) -> Kernel:
        """With absolute parameters, and the places of any columns that it names."""
        steps, layout = self._train.steps, self._train.sample.layout
        return kernel.located(lambda column: steps.places(layout.find(column))).resolved(self._priors)

    def _pairs_with(self, features: Any) -> Pairwise:
        keeps = self._top is None or not self._sharing.only_ladder
        return Pairwise(self._features, features, keep_in=self._keep_in if keeps else None)

    def held_out(self, features: Any) -> HeldOutBlock:
        pairs, size = self._pairs_with(features), features.shape[0]
        if self._top is None or self._keep_in is None or not self._sharing.only_ladder:
            return HeldOutBlock(size, lambda kernel: partial(kernel.fill, pairs))
        return HeldOutBlock(size, HeldOutLadder(self._keep_in.take(len(self._rows), size), self._top, pairs).filler)

    def _path_to(self, candidates: Sequence[Candidate]) -> list[float]:
        """From the grid's first C, so that no answer depends on which others are wanted. A lone fit is polished."""
        Cs = list(self._sharing.Cs or [candidates[0]["C"]])
        return Cs[: max(Cs.index(max(one["C"] for one in candidates)) + 1, 2)]

    def solve(self, kernel: Kernel, candidates: Sequence[Candidate]) -> tuple[Machines, list[Diagnostics]]:
        """One model per candidate, for a kernel whose parameters are absolute."""
        self._arena.check_open()
        self._cache.serve(KernelMatrix(kernel, self._pairs, self._share))
        return self._solved(candidates)

    def _fit(self, candidate: Candidate, kind: type[SupportVectors], bound: float) -> Fitted:
        """`bound` is the largest coefficient that a row of weight 1 may have."""
        resolved = self.resolve(candidate.kernel)
        machines, (diagnostics,) = self.solve(resolved, [candidate])
        largest = np.abs(machines.coef).max(axis=(1, 2))
        support = largest.nonzero()[0]
        predictor = kind(
            kernel=resolved,
            median_distance=_median_distance(self._priors),
            vectors=self._features[support],
            machines=Machines(machines.coef[support], machines.bias, np.searchsorted(support, machines.class_starts)),
            support=self._rows[support],
            bounded=np.isclose(largest, bound * self._weights, rtol=ROUNDING, atol=0)[support],
        )
        return Fitted(predictor, {**candidate, **candidate.kernel.params(), **resolved.params()}, diagnostics)


class ClassProblems(Problems):
    def _arranged(self, sample: Sample) -> tuple[Indices, Indices]:
        return np.argsort(sample.y, kind="stable"), np.concatenate([[0], np.cumsum(sample.class_counts())])

    def _solved(self, candidates: Sequence[Candidate]) -> tuple[Machines, list[Diagnostics]]:
        Cs = self._path_to(candidates)
        found, wanted = self._solver.pair_paths(self._by_pair, Cs), [Cs.index(one["C"]) for one in candidates]
        found = PairPaths(found.coef.take(wanted, axis=2), found.verdicts.take(wanted, axis=1))
        by_C = enumerate(found.coef.any(axis=1).sum(axis=0).tolist())
        diagnostics = [_diagnostics(found.verdicts[:, at], n_support) for at, n_support in by_C]
        return Machines(found.coef, found.of("bias").copy(), self.class_starts), diagnostics

    def read(self, values: Floats, with_decisions: bool) -> tuple[NDArray[Any], Floats | None]:
        n_classes, decisions = len(self.class_starts) - 1, None
        if with_decisions:
            decisions = one_vs_one.class_decisions(np.nan_to_num(values, posinf=0, neginf=0), n_classes)
        return one_vs_one.winners(values, n_classes), decisions

    def fit(self, candidate: Candidate) -> Fitted:
        return self._fit(candidate, SupportVectors, candidate["C"])

    @cached_property
    def _by_pair(self) -> ClassPairs:
        return ClassPairs(self._cache, self.class_starts, self._weights)


class RegressionProblems(Problems):
    """C and ε are for the target standardised by `scale`. The machines that come out are in its own units."""

    def __init__(self, *arguments: Any, scale: TargetScale) -> None:
        super().__init__(*arguments)
        self._scale = scale

    def _arranged(self, sample: Sample) -> tuple[Indices, Indices]:
        return np.arange(len(sample)), np.array([0, len(sample), len(sample)])

    def _solved(self, candidates: Sequence[Candidate]) -> tuple[Machines, list[Diagnostics]]:
        problem = RegressionProblem(self._cache, self._scale.standardised(self._train.sample.y), self._weights)
        found, epsilons = (
            dict[tuple[float, float], Solution](),
            list(dict.fromkeys(one["epsilon"] for one in candidates)),
        )
        # In a race, a tube cannot start from another's last solution, since that one may have been dropped.
        for together in [[epsilon] for epsilon in epsilons] if self._sharing.races else [epsilons]:
            Cs = self._path_to([one for one in candidates if one["epsilon"] in together])
            grid = itertools.chain(*self._solver.grid(problem, Cs, together))
            found |= dict(zip(itertools.product(together, Cs), grid, strict=True))
        solutions = [found[one["epsilon"], one["C"]] for one in candidates]
        coef = self._scale.spread * np.array([solution.coef for solution in solutions]).T[:, None]
        bias = self._scale.restored(np.array([[solution.bias for solution in solutions]]))
        return Machines(coef, bias, self.class_starts), [self._diagnostics(solution) for solution in solutions]

    def _diagnostics(self, solution: Solution) -> Diagnostics:
        found = _diagnostics(np.array([[getattr(solution, name) for name in VERDICT]]), solution.n_support)
        facts = {name: value for name, value in found.facts.items() if name != "margin"}
        return replace(found, facts=facts | {"rkhs_norm": self._scale.spread * facts["rkhs_norm"]})

    def read(self, values: Floats, with_decisions: bool) -> tuple[NDArray[Any], Floats | None]:
        return values[0], None

    def fit(self, candidate: Candidate) -> Fitted:
        fitted = self._fit(candidate, RegressionVectors, self._scale.spread * candidate["C"])
        if self._scale == TargetScale():
            return fitted
        return fitted._replace(params=fitted.params | {"tube": self._scale.spread * candidate["epsilon"]})


class SVMOnFold:
    """A batch is one kernel with every C and ε, each of which starts from a neighbour's solution."""

    def __init__(self, problems: Problems, tests: Sequence[Any], batch_size: int) -> None:
        self._problems = problems
        step = one_vs_one.block_length(len(problems.class_starts) - 1, batch_size)
        self._tests = [
            [problems.held_out(test[start : start + step]) for start in range(0, test.shape[0], step)] for test in tests
        ]

    def predict(self, candidates: Sequence[Candidate], *, with_decisions: bool) -> Iterable[Sequence[Answer]]:
        kernel = self._problems.resolve(candidates[0].kernel)
        solved = self._problems.solve(kernel, candidates)
        return zip(*(self._answers(blocks, kernel, *solved, with_decisions) for blocks in self._tests), strict=True)

    def _answers(
        self,
        blocks: list[HeldOutBlock],
        kernel: Kernel,
        machines: Machines,
        diagnostics: list[Diagnostics],
        with_decisions: bool,
    ) -> Iterator[Answer]:
        parts, leads, finite = [], [], np.ones(len(diagnostics), dtype=bool)
        for block in blocks:
            values = machines.pair_decisions(block.filler(kernel), block.size)
            finite &= np.isfinite(values).all(axis=(0, 2))
            parts.append(self._problems.read(values, with_decisions))
            if with_decisions and (n_classes := machines.n_classes) > 2:
                leads.append(one_vs_one.leads(values, n_classes))
        decisions = [part for _, part in parts if part is not None]
        ranked, leading = (np.concatenate(some, axis=2) if some else None for some in (decisions, leads))
        for at, predicted in enumerate(np.concatenate([part for part, _ in parts], axis=1)):
            own_decisions, own_leads = (None if every is None else every[:, at] for every in (ranked, leading))
            yield Answer(predicted if finite[at] else None, own_decisions, diagnostics[at], own_leads)


def _diagnostics(verdicts: Floats, n_support: int) -> Diagnostics:
    """The certificates of one model's pairs of classes: the sum of their objectives, and the worst of the rest."""
    total, worst = (
        dict(zip(VERDICT, row.tolist(), strict=True)) for row in (verdicts.sum(axis=0), verdicts.max(axis=0))
    )
    norm = math.sqrt(worst["squared_norm"])
    facts = {
        "n_support": n_support,
        "rkhs_norm": norm,
        "margin": 1 / norm if norm else math.inf,
        "objective": total["objective"],
        "kkt_violation": worst["kkt_violation"],
        "duality_gap": worst["duality_gap"],
        "iterations": int(total["iterations"]),
    }
    return Diagnostics(len(verdicts), len(verdicts) - int(total["converged"]), facts)


def _median_distance(priors: Priors) -> float | None:
    if isinstance(priors.X, Sets):
        return priors.of_points.median_distance
    return None if isinstance(priors.X, Objects) else priors.median_distance
