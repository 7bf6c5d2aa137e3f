"""A learner with a kernel: its grid of kernels and C, and whether the data and the memory allow it."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from types import UnionType
from typing import Any, ClassVar, Self

from pipeline.config import DEFAULT_CS, Config, given
from pipeline.data.layout import Layout
from pipeline.data.sample import Sample
from pipeline.errors import UserError, checked_grid
from pipeline.kernels.blocks import ForEachBlock
from pipeline.kernels.custom import Custom
from pipeline.kernels.families import AUTO, automatic_families, check_suits, default_grids, family
from pipeline.kernels.kernel import Kernel, Normalised, OnColumns
from pipeline.kernels.ladder import top_of_ladder
from pipeline.kernels.pooled import PooledKernel
from pipeline.kernels.prior import Priors, PriorSettings
from pipeline.kernels.string_kernels import Subsequence
from pipeline.kernels.tanimoto import Tanimoto
from pipeline.kernels.vector_kernels import RBF, Hellinger
from pipeline.learners.edges import Neighbours, Winner, warn_of_edge
from pipeline.learners.kernel.fold import COSTS, KernelOnFold, Loss, Matrices, Sharing
from pipeline.learners.kernel.keys import build_kernels
from pipeline.learners.kernel.memory import Budget, MemoryPlan
from pipeline.learners.learner import Candidate, Fitted, Learner
from pipeline.learners.training import Recipe, TrainingSet
from pipeline.objects import COLLECTIONS, VECTORS, rows_of
from pipeline.steps.grid import StepGrid
from pipeline.support.messages import Message, Setting
from pipeline.support.resources import GIGABYTE
from pipeline.support.workspace import Workspace

# The next value below and above. An offset's grid is a choice between two kernels, not a range.
NEIGHBOURS: dict[str, Neighbours] = {
    **dict.fromkeys(("scale", "sigma", "c", "gamma", "weight"), (lambda value: value / 2, lambda value: value * 2)),
    **dict.fromkeys(("degree", "k", "h"), (lambda value: value - 1, lambda value: value + 1)),
    "decay": (lambda value: value / 2, lambda value: (1 + value) / 2),
}
SLOW_SUBSEQUENCE_STEPS = 4e11


@dataclass(frozen=True, eq=False)
class KernelLearner(Learner):
    """A subclass gives the losses, and any settings of theirs."""

    kernels: tuple[Kernel, ...]  # Each may hold a grid.
    Cs: Any = DEFAULT_CS
    _: KW_ONLY
    prior: PriorSettings = field(default_factory=PriorSettings)
    gamma_from_data: bool = True
    option: str | None = None  # The `kernel=` that it goes by, if any.
    grids: dict[str, Any] = field(default_factory=dict)  # The families' defaults that its kernels were made from.
    budget: Budget | None = None  # Once it is prepared, that of all rows, so that every fold is planned alike.

    losses: ClassVar[Mapping[str, type[Loss]]]  # By the kind of target.
    keys: ClassVar[tuple[str, ...]] = ("kernel", "prior", COSTS.key)
    takes: ClassVar[tuple[str, ...]] = (VECTORS, *COLLECTIONS)
    needs_convergence = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "Cs", checked_grid(COSTS, self.Cs))
        if not self.kernels:
            raise UserError(Setting("kernel"), " is an empty list. Give at least one.")
        _ = self.batches  # A grid that is too large is refused here.

    @classmethod
    def from_config(cls, config: Config, kind: str, **own_fields: Any) -> Self:
        option, grids = config.kernel.name if isinstance(config.kernel.name, str) else None, config.default_grids
        kernels = build_kernels(config.kernel.name, given(config.kernel), kind, grids)
        used = default_grids(kernels, grids)
        if option == AUTO and config.kernel.families is None:
            used[AUTO] = {"families": automatic_families(kind, grids)}
        keys: Any = config.prior
        prior = PriorSettings(keys.quantile, keys.sample_size)
        return cls(tuple(kernels), config.search.C, prior=prior, option=option, grids=used, **own_fields)

    @classmethod
    def target_grids(cls, config: Config, target: str, rows: int) -> dict[str, Any]:
        return cls.losses[target].grids(rows)

    @abstractmethod
    def working_bytes(self, budget: Budget, rows: int, cached_rows: int) -> int:
        """What its loss needs for a fit on so many rows, beside the cache."""

    @property
    def points(self) -> list[dict[str, Any]]:
        """The loss's own grid, in the order of preference."""
        return [{"C": C} for C in self.Cs]

    @cached_property
    def batches(self) -> list[list[Candidate]]:
        """Among equals, the smaller C is preferred, and then the smoother kernel."""
        kernels, points = [one for kernel in self.kernels for one in kernel.candidates()], self.points
        return [
            [Candidate(at * len(kernels) + k, {**point, **params}, kernel) for at, point in enumerate(points)]
            for k, (kernel, params) in enumerate((kernel, kernel.params()) for kernel in kernels)
        ]

    def prepared(self, sample: Sample, recipe: Recipe, needs: Sequence[Setting]) -> tuple[Self, Sample]:
        super().prepared(sample, recipe, needs)
        for kernel in self.kernels:
            check_suits(kernel, sample.layout.kind)
            kernel.located(sample.layout.find_all)
        learner = self._for_blocks(sample.layout, recipe.steps)
        learner._check_steps(recipe.steps)
        # One matrix over all rows for each kernel that learns nothing, if they all fit.
        shared = len(self._parts(PooledKernel))
        if 8 * shared * len(sample) ** 2 > recipe.memory_gb * GIGABYTE / 2:
            shared = 0
        sample = replace(sample, X=rows_of(sample.X).sharing(shared).bare)
        return replace(learner, budget=Budget.of(sample, recipe.memory_gb)), sample

    def _for_blocks(self, layout: Layout, steps: StepGrid) -> Self:
        """A kernel that names its own columns is left as it is."""
        if len(layout.kernel_blocks) < 2 or self._parts(OnColumns | ForEachBlock):
            return self
        if own := next((step for step in steps if step.any_width), None):
            raise UserError(own.key, " mixes all columns, so the blocks could not have kernels of their own.")
        mixes = any(step.centres and not step.keeps_columns for step in steps)
        fingerprints = () if mixes else layout.molecules
        # It is meant for the fingerprints, and does not suit the other blocks.
        kernels = [family(RBF.name, {}) if fingerprints and one == Tanimoto() else one for one in self.kernels]
        for_each = partial(ForEachBlock, blocks=layout.kernel_blocks, fingerprints=fingerprints)
        return replace(self, kernels=tuple(map(for_each, dict.fromkeys(kernels))))

    def _check_steps(self, steps: StepGrid) -> None:
        of_counts = self._parts(Hellinger | Tanimoto)
        if of_counts and (step := next((step for step in steps if step.centres), None)):
            subject = f"The {of_counts[0].title} kernel takes counts or shares as they are, so it cannot follow "
            raise UserError(subject, step.key, ". Set ", replace(step.key, value=step.neutral), ".")
        if self._parts(OnColumns) and (keys := [step.key for step in steps if not step.keeps_columns]):
            raise UserError("The kernel names columns, which ", keys[0], " may drop or mix. Use only one of the two.")

    def thread_bytes(self, sample: Sample, recipe: Recipe, folds: Iterable[tuple[int, int]]) -> float:
        budget = self.budget or Budget.of(sample, recipe.memory_gb)
        plans = [self._plan(budget, len(sample)), *(self._plan(budget, *sizes) for sizes in set(folds))]
        return max(plan.total_bytes for plan in plans)

    def shared_bytes(self, sample: Sample) -> float:
        return rows_of(sample.X).reserved_bytes

    def on_fold(self, train: TrainingSet, tests: Sequence[Any], workspace: Workspace) -> KernelOnFold:
        loss = self._loss(train, workspace, sum(test.shape[0] for test in tests))
        return KernelOnFold(loss, [loss.matrices.held_out(test, len(self.batches[0])) for test in tests])

    def fit(self, train: TrainingSet, candidate: Candidate, workspace: Workspace) -> Fitted:
        return self._loss(train, workspace).fit(candidate)

    def _loss(self, train: TrainingSet, workspace: Workspace, test_rows: int | None = None) -> Loss:
        """With no test rows, for one fit."""
        sample, recipe = train.sample, train.recipe
        priors = Priors(sample.X, sample.weights, self.prior, recipe.seed, self.gamma_from_data)
        if sample.layout.blocks:
            priors = replace(
                priors, blocks=train.steps.columns.by_block, targets=partial(sample.target.columns, sample)
            )
        plan = self._plan(self.budget or Budget.of(sample, recipe.memory_gb), len(sample), test_rows)
        matrices = Matrices(train, priors, plan, workspace, Sharing() if test_rows is None else self._sharing)
        return self.losses[sample.target.kind](matrices, self)

    def _plan(self, budget: Budget, rows: int, test_rows: int | None = None) -> MemoryPlan:
        working_bytes = partial(self.working_bytes, budget, rows)
        if test_rows is None:
            return budget.plan(working_bytes, rows, self.prior.sample_size)
        measures = set().union(*(batch[0].kernel.base_matrices() for batch in self.batches))
        width = test_rows + (0 if self._sharing.only_ladder else rows)
        columns = len(measures) * width if len(self.batches) > 1 else 0
        return budget.plan(working_bytes, rows, self.prior.sample_size, len(self.batches[0]), columns)

    @cached_property
    def _sharing(self) -> Sharing:
        kernels = [batch[0].kernel for batch in self.batches]
        top = top_of_ladder(kernels)
        return Sharing(self.Cs, top, top is not None and all(type(one) is type(top) for one in kernels))

    def _parts(self, kind: type | UnionType) -> list[Any]:
        """The distinct kernels of this kind in all candidates."""
        parts = (part for batch in self.batches for part in batch[0].kernel.walk())
        return list(dict.fromkeys(part for part in parts if isinstance(part, kind)))

    @property
    def prior_quantile(self) -> float:
        return self.prior.quantile

    @property
    def own_code(self) -> dict[str, Any]:
        return {part.reference: part.function for part in self._parts(Custom)}

    def default_grids(self) -> dict[str, Any]:
        return self.grids

    def description(self) -> dict[str, Any]:
        return {
            "kernel": self.option or ", ".join(kernel.family for kernel in self.kernels),
            "kernel_grid": [_described(kernel) for kernel in self.kernels],
        }

    def _edges_of_loss(self, winner: Winner) -> Iterator[str]:
        return warn_of_edge(COSTS, winner, self.Cs, (lambda C: C / 4, lambda C: C * 4))

    def advise(self, winner: Winner) -> Iterator[str]:
        yield from self._edges_of_loss(winner)
        own = next(kernel for kernel in self.kernels if winner.candidate.kernel in kernel.candidates())
        if any(isinstance(part, Custom) for part in own.walk()):
            return
        for name, values in own.grid().items():
            if steps := NEIGHBOURS.get(name.rpartition(".")[2]):
                has_key = "." not in name and name != "weight" and self.option not in (None, "composite")
                yield from warn_of_edge(Setting(f"kernel.{name}") if has_key else None, winner, values, steps, name)

    def cost_notes(self, sample: Sample) -> Iterator[str]:
        kernels = self._parts(Subsequence)
        characters = sum(map(len, sample.X.items())) if kernels else 0
        if sum(kernel.params()["k"] for kernel in kernels) * characters**2 > SLOW_SUBSEQUENCE_STEPS:
            yield Message(
                f"The subsequence kernel compares each of {characters:,} characters with every other, which can take "
                "from minutes to hours. ",
                Setting("kernel", "spectrum"),
                " takes seconds.",
            )


def _described(kernel: Kernel) -> dict[str, Any]:
    parts = list(kernel.walk())
    scaled = [part for part in parts if part.own_settings().get("scale") and not isinstance(part, Custom)]
    return {
        "family": kernel.family,
        "params": kernel.params(),
        "python": repr(kernel),
        "normalised": any(isinstance(part, Normalised) for part in parts),
        "on_columns": any(isinstance(part, OnColumns) for part in parts),
        "uses_prior": bool(scaled),
        "distances": list(dict.fromkeys(part.measure.title for part in scaled)),
    }
