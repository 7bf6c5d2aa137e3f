"""The SVM as a learner: its grid of kernels and C, and whether the data and the memory allow it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from pipeline.config import DEFAULT_CS, DEFAULT_EPSILONS, Config, check, given
from pipeline.data.sample import Sample
from pipeline.data.targets import unsuited
from pipeline.errors import UserError, check_choice, checked_grid
from pipeline.kernels.custom import Custom
from pipeline.kernels.families import AUTO, automatic_families, check_suits, default_grids
from pipeline.kernels.kernel import Kernel, Normalised, OnColumns
from pipeline.kernels.ladder import top_of_ladder
from pipeline.kernels.pooled import PooledKernel
from pipeline.kernels.prior import Priors, PriorSettings
from pipeline.kernels.string_kernels import Subsequence
from pipeline.kernels.vector_kernels import Hellinger
from pipeline.learners.edges import Neighbours, Winner, warn_of_edge
from pipeline.learners.learner import Candidate, Fitted, Judging, Learner
from pipeline.learners.svm.fitting import ClassProblems, Problems, RegressionProblems, Sharing, SVMOnFold
from pipeline.learners.svm.kernel_keys import build_kernels
from pipeline.learners.svm.memory import Budget, MemoryPlan
from pipeline.learners.training import Recipe, TargetScale, TrainingSet
from pipeline.objects import VECTORS, rows_of
from pipeline.steps.grid import COMPONENTS, RELEVANCE, StepGrid
from pipeline.support.messages import Either, Message, Setting
from pipeline.support.resources import GIGABYTE
from pipeline.support.workspace import Workspace
from solvers import CVXPY, OSQP, SMO, Solver

SOLVERS: dict[str, type[Solver]] = {solver.name: solver for solver in (SMO, OSQP, CVXPY)}
EPSILON = Setting("search.epsilon")
# The next value below and above. An offset's grid is a choice between two kernels, not a range.
NEIGHBOURS: dict[str, Neighbours] = {
    **dict.fromkeys(("scale", "sigma", "c", "gamma", "weight"), (lambda value: value / 2, lambda value: value * 2)),
    **dict.fromkeys(("degree", "k", "h"), (lambda value: value - 1, lambda value: value + 1)),
    "decay": (lambda value: value / 2, lambda value: (1 + value) / 2),
}
SLOW_SUBSEQUENCE_STEPS = 4e11


def as_solver(solver: Any) -> Solver:
    if isinstance(solver, Solver):
        return solver
    check_choice(Setting("solver"), solver, SOLVERS)
    return SOLVERS[solver]()


@dataclass(frozen=True, eq=False)
class SVM(Learner):
    kernels: tuple[Kernel, ...]  # Each may hold a grid.
    Cs: Any = DEFAULT_CS
    solver: Solver = field(default_factory=SMO)
    prior: PriorSettings = field(default_factory=PriorSettings)
    gamma_from_data: bool = True
    option: str | None = None  # The `kernel=` that it goes by, if any.
    epsilons: Any = None  # For regression. It gets the default ones when it is prepared.
    standardises_target: bool = True
    budget: Budget | None = None  # Once it is prepared, that of all rows, so that every fold is planned alike.
    races: bool = False
    grids: dict[str, Any] = field(default_factory=dict)  # The families' defaults that its kernels were made from.

    name = "svm"
    title = "SVM"
    keys: ClassVar[tuple[str, ...]] = ("kernel", "solver", "prior", "search.C", "search.epsilon")
    needs_convergence = True
    gains_by_weights = ("balanced_accuracy", "roc_auc")
    convergence_remedy = Message(
        "Scale the features, try smaller values of ",
        Setting("search.C"),
        ", or raise ",
        Either(Message(Setting("solver.max_iter")), "the solver's max_iter"),
        ".",
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "Cs", checked_grid(Setting("search.C"), self.Cs))
        if self.epsilons is not None:
            object.__setattr__(self, "epsilons", checked_grid(EPSILON, self.epsilons, allow_zero=True))
        if not self.kernels:
            raise UserError(Setting("kernel"), " is an empty list. Give at least one.")
        _ = self.batches  # A grid that is too large is refused here.

    @classmethod
    def from_config(cls, config: Config, kind: str) -> Self:
        solver: Any = config.solver.name
        if not isinstance(solver, Solver):
            check_choice(Setting("solver"), solver, SOLVERS)
            for name, value in given(config.solver).items():
                check(Setting(f"solver.{name}"), value)
            solver = SOLVERS[solver](**given(config.solver))
        option, grids = config.kernel.name if isinstance(config.kernel.name, str) else None, config.default_grids
        kernels = build_kernels(config.kernel.name, given(config.kernel), kind, grids)
        used = default_grids(kernels, grids)
        if option == AUTO and config.kernel.families is None:
            used[AUTO] = {"families": automatic_families(kind, grids)}
        prior: Any = config.prior
        return cls(
            tuple(kernels),
            config.search.C,
            solver,
            PriorSettings(prior.quantile, prior.sample_size),
            option=option,
            grids=used,
            epsilons=config.search.epsilon,
        )

    @cached_property
    def batches(self) -> list[list[Candidate]]:
        """Among equals, the smaller C is preferred, then the wider tube, and then the smoother kernel."""
        kernels = [one for kernel in self.kernels for one in kernel.candidates()]
        tubes = [{}] if self.epsilons is None else [{"epsilon": epsilon} for epsilon in reversed(self.epsilons)]
        points = [{"C": C, **tube} for C in self.Cs for tube in tubes]
        return [
            [Candidate(at * len(kernels) + k, {**point, **params}, kernel) for at, point in enumerate(points)]
            for k, (kernel, params) in enumerate((kernel, kernel.params()) for kernel in kernels)
        ]

    def prepared(self, sample: Sample, recipe: Recipe, needs: Sequence[Setting]) -> tuple[Self, Sample]:
        if sample.is_regression and self.epsilons is None:
            return replace(self, epsilons=DEFAULT_EPSILONS).prepared(sample, recipe, needs)
        if not sample.is_regression and self.epsilons is not None:
            raise unsuited(EPSILON, sample.task)
        if sample.is_regression and any({"epsilon", "tube"} & kernel.params().keys() for kernel in self.kernels):
            raise UserError("In a regression, epsilon and tube are the SVR's own. Rename your kernel's parameter.")
        for kernel in self.kernels:
            check_suits(kernel, sample.layout.kind)
            kernel.located(lambda column: [sample.layout.find(column)])
        self._check_steps(recipe.steps)
        # One matrix over all rows for each kernel that learns nothing, if they all fit.
        shared = len(self._parts(PooledKernel))
        if 8 * shared * len(sample) ** 2 > recipe.memory_gb * GIGABYTE / 2:
            shared = 0
        sample = replace(sample, X=rows_of(sample.X).sharing(shared).bare)
        return replace(self, budget=Budget.of(sample, recipe.memory_gb)), sample

    def judged_by(self, judging: Judging) -> Self:
        return replace(self, races=True) if judging.race else self

    def _check_steps(self, steps: StepGrid) -> None:
        if self._parts(Hellinger):
            subject = "The Hellinger kernel takes counts or shares as they are"
            if steps.scale != ("none",):
                raise UserError(f"{subject}. Set ", Setting("preprocess.scale", "none"), ".")
            if COMPONENTS in steps.beyond_scaling:
                raise UserError(f"{subject}, so it cannot follow ", COMPONENTS, ".")
        if self._parts(OnColumns) and (keys := [key for key in steps.beyond_scaling if key != RELEVANCE]):
            raise UserError("The kernel names columns, which ", keys[0], " may drop or mix. Use only one of the two.")

    def thread_bytes(self, sample: Sample, recipe: Recipe, folds: Iterable[tuple[int, int]]) -> float:
        budget = self.budget or Budget.of(sample, recipe.memory_gb)
        plans = [self._plan(budget, len(sample)), *(self._plan(budget, *sizes) for sizes in set(folds))]
        return max(plan.total_bytes for plan in plans)

    def shared_bytes(self, sample: Sample) -> float:
        return rows_of(sample.X).reserved_bytes

    def on_fold(self, train: TrainingSet, tests: Sequence[Any], workspace: Workspace) -> SVMOnFold:
        problems = self._problems(train, workspace, sum(test.shape[0] for test in tests))
        return SVMOnFold(problems, tests, len(self.batches[0]))

    def fit(self, train: TrainingSet, candidate: Candidate, workspace: Workspace) -> Fitted:
        return self._problems(train, workspace).fit(candidate)

    def _problems(self, train: TrainingSet, workspace: Workspace, test_rows: int | None = None) -> Problems:
        """With no test rows, for one fit."""
        sample, recipe = train.sample, train.recipe
        priors = Priors(sample.X, sample.weights, self.prior, recipe.seed, self.gamma_from_data)
        plan = self._plan(self.budget or Budget.of(sample, recipe.memory_gb), len(sample), test_rows)
        arguments = train, priors, self.solver, plan, workspace, Sharing() if test_rows is None else self._sharing
        if not sample.is_regression:
            return ClassProblems(*arguments)
        return RegressionProblems(*arguments, scale=train.target_scale if self.standardises_target else TargetScale())

    def _plan(self, budget: Budget, rows: int, test_rows: int | None = None) -> MemoryPlan:
        if test_rows is None:
            return budget.plan(self.solver, rows, self.prior.sample_size)
        measures = set().union(*(batch[0].kernel.base_matrices() for batch in self.batches))
        width = test_rows + (0 if self._sharing.only_ladder else rows)
        columns = len(measures) * width if len(self.batches) > 1 else 0
        return budget.plan(self.solver, rows, self.prior.sample_size, len(self.batches[0]), columns)

    @cached_property
    def _sharing(self) -> Sharing:
        kernels = [batch[0].kernel for batch in self.batches]
        top = top_of_ladder(kernels)
        return Sharing(self.Cs, top, top is not None and all(type(one) is type(top) for one in kernels), self.races)

    def _parts(self, kind: type) -> list[Any]:
        """The distinct kernels of this kind in all candidates."""
        parts = (part for batch in self.batches for part in batch[0].kernel.walk())
        return list(dict.fromkeys(part for part in parts if isinstance(part, kind)))

    @property
    def own_code(self) -> dict[str, Any]:
        return {part.reference: part.function for part in self._parts(Custom)}

    def default_grids(self) -> dict[str, Any]:
        return self.grids

    def description(self) -> dict[str, Any]:
        return {
            "kernel": self.option or ", ".join(kernel.family for kernel in self.kernels),
            "kernel_grid": [_described(kernel) for kernel in self.kernels],
            "solver": self.solver.name,
        }

    def advise(self, winner: Winner) -> Iterator[str]:
        yield from warn_of_edge(Setting("search.C"), winner, self.Cs, (lambda C: C / 4, lambda C: C * 4))
        if self.epsilons is not None:
            yield from warn_of_edge(EPSILON, winner, self.epsilons, (lambda e: e / 10, lambda e: e * 3), "epsilon")
        family = next(kernel for kernel in self.kernels if winner.candidate.kernel in kernel.candidates())
        if any(isinstance(part, Custom) for part in family.walk()):
            return
        for name, values in family.grid().items():
            if steps := NEIGHBOURS.get(name.rpartition(".")[2]):
                has_key = "." not in name and name != "weight" and self.option not in (None, "composite")
                yield from warn_of_edge(Setting(f"kernel.{name}") if has_key else None, winner, values, steps, name)

    def rough_seconds(self, sample: Sample, rows: int) -> float:
        width = min(sample.X.shape[1], 1000) if sample.layout.kind == VECTORS else 0
        seconds = (1.5e-9 + 2e-12 * width) * rows**2 * (5 if sample.is_regression else 1)
        if isinstance(self.solver, SMO):
            return 5e-4 + seconds
        return (0.01 + 40 * seconds) * (4 if isinstance(self.solver, CVXPY) else 1)

    def growth(self, sample: Sample, rows: int) -> float:
        """Rows that the cache cannot hold are computed again and again."""
        cached = 1.0 if self.budget is None else self._plan(self.budget, rows).cache_bytes / (8 * rows**2)
        return float(rows ** (2.2 if sample.is_regression else 2) * (1 if cached == 1 else 2 / cached**0.3))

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
    return {
        "family": kernel.family,
        "params": kernel.params(),
        "python": repr(kernel),
        "normalised": any(isinstance(part, Normalised) for part in parts),
        "on_columns": any(isinstance(part, OnColumns) for part in parts),
        "uses_prior": any(part.own_settings().get("scale") and not isinstance(part, Custom) for part in parts),
    }
