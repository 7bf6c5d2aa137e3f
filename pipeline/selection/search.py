"""What a study searches, and whether the data and the memory allow it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pipeline.data.sample import Sample
from pipeline.errors import UserError, check_choice, checked_grid
from pipeline.kernels.base import Kernel
from pipeline.kernels.families import check_suits
from pipeline.kernels.histograms import Hellinger
from pipeline.kernels.ladder import top_of_ladder
from pipeline.kernels.pooled import PooledKernel
from pipeline.model.recipe import Recipe
from pipeline.model.resources import GIGABYTE, MemoryPlan
from pipeline.model.training import memory_for_folds, memory_plan
from pipeline.selection.metrics import METRICS, Metric
from pipeline.selection.splits import Split
from solvers import ProblemTooLarge

DEFAULT_CS = (0.125, 0.5, 2, 8, 32, 128, 512)


@dataclass(frozen=True)
class Search:
    """What is searched, and how each candidate is fitted and scored."""

    kernels: tuple[Kernel, ...]
    Cs: tuple[float, ...]
    metric_name: str
    recipe: Recipe
    probability: bool = False
    title: str | None = field(default=None, compare=False)  # The `kernel=` that it goes by, if any.
    candidates: list[Kernel] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "Cs", checked_grid("search.C", self.Cs))
        check_choice("search.metric", self.metric_name, METRICS)
        if not self.kernels:
            raise UserError("kernel is an empty list. Give at least one.")
        object.__setattr__(self, "candidates", [one for kernel in self.kernels for one in kernel.candidates()])

    @property
    def metric(self) -> Metric:
        return METRICS[self.metric_name]

    @property
    def name(self) -> str:
        return self.title or ", ".join(kernel.family for kernel in self.kernels)

    @cached_property
    def ladder_top(self) -> Kernel | None:
        return top_of_ladder(self.candidates)

    def check_kernels(self, sample: Sample) -> None:
        for kernel in self.kernels:
            check_suits(kernel, sample.layout.kind)
            kernel.located(lambda column: [sample.layout.find(column)])
            if self.recipe.scaling != "none" and any(isinstance(part, Hellinger) for part in kernel.walk()):
                raise UserError("The Hellinger kernel takes counts or shares as they are. Set preprocess.scale=none.")

    def shared_matrices(self, rows: int) -> int:
        """How many matrices over all rows to keep for all folds: one per kernel that allows it, or none."""
        count = len({part for kernel in self.candidates for part in kernel.walk() if isinstance(part, PooledKernel)})
        return count if 8 * count * rows**2 <= self.recipe.memory_gb * GIGABYTE / 2 else 0

    def check_size(self, sample: Sample) -> None:
        """Refuse at once if the final fit, the largest, is beyond the solver or its memory."""
        try:
            self.recipe.solver.check_size(sample.largest_pair_rows())
        except ProblemTooLarge as error:
            raise UserError(str(error)) from None
        memory_plan(sample, self.recipe, rows=len(sample))

    def plan(self, sample: Sample, split: Split) -> MemoryPlan:
        measures = set().union(*(kernel.base_matrices() for kernel in self.candidates))
        width = len(split.test) + (len(split.train) if self.ladder_top is None else 0)
        columns = len(measures) * width if len(self.candidates) > 1 else 0
        return memory_plan(sample, self.recipe, rows=len(split.train), n_Cs=len(self.Cs), base_columns=columns)

    def threads(self, sample: Sample, splits: Sequence[Split], n_jobs: int) -> int:
        """As many of `n_jobs` as the memory budget has room for."""
        plans = [memory_plan(sample, self.recipe, rows=len(sample)), *(self.plan(sample, split) for split in splits)]
        room = memory_for_folds(sample, self.recipe) * GIGABYTE // max(plan.total_bytes for plan in plans)
        return max(1, min(n_jobs, int(room)))
