"""The SVM: the hinge loss over each pair of classes, and the ε-tube for numbers. Both are box QPs for `solvers`."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pipeline.config import DEFAULT_CS, DEFAULT_EPSILONS, Config, given
from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.errors import UserError, check_choice, checked_grid
from pipeline.kernels.families import title_of
from pipeline.kernels.kernel import Kernel
from pipeline.learners.edges import Winner, warn_of_edge
from pipeline.learners.kernel.expansion import KernelExpansion, Machines
from pipeline.learners.kernel.fold import COSTS, Loss, Matrices
from pipeline.learners.kernel.learner import KernelLearner
from pipeline.learners.kernel.memory import Budget
from pipeline.learners.kernel.one_vs_one import OneVsOne
from pipeline.learners.learner import Account, Candidate, Diagnostics, Fitted, Solving
from pipeline.learners.predictor import Frame
from pipeline.learners.training import Recipe, TargetScale
from pipeline.objects import VECTORS
from pipeline.steps.chain import Stored
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Either, Message, Setting
from pipeline.support.trust import Trusted
from solvers import CVXPY, OSQP, SMO, RegressionProblem, Solution, Solver
from solvers.class_pairs import VERDICT, ClassPairs, PairPaths

SOLVERS: dict[str, type[Solver]] = {solver.name: solver for solver in (SMO, OSQP, CVXPY)}
SOLVER_TITLES = {"smo": "sequential minimal optimisation", "osqp": "OSQP"}
EPSILON = Setting("search.epsilon")
ROUNDING = 1e-15
MOST_C_TIMES_ROWS = 2**20
ON_CONVERGENCE = Message(
    "The KKT violation decides convergence, with the rule and the default tolerance of LIBSVM: every training row's "
    "value meets its optimality condition that closely. The relative duality gap multiplies those small errors by C, "
    "so it can be large for a large C. To confirm that no score depends on this, lower ",
    Setting("solver.tol"),
    ".",
)


@dataclass(frozen=True, eq=False)
class SupportVectors(KernelExpansion):
    support: Indices = field()
    bounded: NDArray[np.bool_]  # Whether each is at its bound in any pair.

    name = "svm"
    machines_type: ClassVar[type[Machines]] = OneVsOne

    def facts(self) -> dict[str, Any]:
        bounded = int(self.bounded.sum())
        counts = {"n_support": len(self.support), "n_free": len(self.support) - bounded, "n_bounded": bounded}
        return super().facts() | counts | self._per_class()

    def _per_class(self) -> dict[str, Any]:
        assert isinstance(self.machines, OneVsOne)
        return {"n_support_per_class": np.diff(self.machines.class_starts).tolist()}

    def caption(self, learner_title: str, rows: int) -> tuple[str, list[str]]:
        return f"{title_of(self.kernel.family)} kernel", [
            f"{len(self.support):,} of {rows:,} rows are support vectors."
        ]

    def _own_arrays(self) -> dict[str, NDArray[Any]]:
        return {"support": self.support, "bounded": self.bounded}

    @classmethod
    def from_stored(cls, stored: Stored, frame: Frame, trusted: Trusted, **own_fields: Any) -> Self:
        arrays = stored.arrays
        return super().from_stored(stored, frame, trusted, support=arrays["support"], bounded=arrays["bounded"])


class RegressionVectors(SupportVectors):
    name = "svr"
    machines_type = Machines

    def _per_class(self) -> dict[str, Any]:
        return {}

    def _own_arrays(self) -> dict[str, NDArray[Any]]:
        """It is stored as two classes, of which the first has all rows."""
        return {"class_starts": np.array([0, len(self.support), len(self.support)])} | super()._own_arrays()


class BoxLoss(Loss):
    """Each C starts from the last one's solution, and only the rows with a coefficient are kept."""

    learner: "SVM"
    expansion: ClassVar[type[SupportVectors]]
    account: ClassVar[Account]
    effort: ClassVar[float]  # Time grows as this times the rows
    exponent: ClassVar[float]  # to this power.
    scale = TargetScale()  # C and ε are for the target standardised by this.

    @staticmethod
    def epsilons(svm: "SVM", sample: Sample) -> Any:
        """Their grid, if this loss has one."""
        if svm.epsilons is not None:
            raise sample.target.unsuited(EPSILON)

    def _path_to(self, candidates: Sequence[Candidate]) -> list[float]:
        """From the grid's first C, so that no answer depends on which others are wanted. A lone fit is polished."""
        Cs = list(self.matrices.sharing.Cs or [candidates[0]["C"]])
        return Cs[: max(Cs.index(max(one["C"] for one in candidates)) + 1, 2)]

    def predictor(self, kernel: Kernel, machines: Machines, candidate: Candidate) -> SupportVectors:
        matrices, largest = self.matrices, np.abs(machines.coef).max(axis=(1, 2))
        support, bounds = largest.nonzero()[0], self.scale.spread * candidate["C"] * matrices.weights
        return self.expansion(
            kernel,
            kernel.median_distance(matrices.priors),
            matrices.features[support],
            machines.keeping(support),
            matrices.train.rows[matrices.order[support]],
            np.isclose(largest, bounds, rtol=ROUNDING, atol=0)[support],
        )


class Hinge(BoxLoss):
    expansion, effort, exponent = SupportVectors, 1, 2
    account = Account(
        "soft-margin support vector machines",
        plural=True,
        noun="SVMs",
        heading="Kernel SVM selection",
        classes="classes were separated one against one",
    )

    @cached_property
    def _starts(self) -> Indices:
        return np.concatenate([[0], np.cumsum(self.matrices.train.sample.class_counts())])

    @cached_property
    def _by_pair(self) -> ClassPairs:
        return ClassPairs(self.matrices.cache, self._starts, self.matrices.weights)

    def solve(self, candidates: Sequence[Candidate]) -> tuple[Machines, list[Diagnostics]]:
        Cs = self._path_to(candidates)
        places = [Cs.index(one["C"]) for one in candidates]
        found, wanted = self.learner.solver.pair_paths(self._by_pair, Cs, min(places)), np.subtract(places, min(places))
        found = PairPaths(found.coef.take(wanted, axis=2), found.verdicts.take(wanted, axis=1))
        diagnostics = _diagnostics(found.verdicts, self._supports(found))
        return OneVsOne(found.coef, found.of("bias").copy(), self._starts), diagnostics

    @staticmethod
    def _supports(found: PairPaths) -> list[int]:
        """A row counts once, in however many pairs it is a support vector."""
        counts = found.of("n_support")[0] if len(found.verdicts) == 1 else found.coef.any(axis=1).sum(axis=0)
        return list(map(int, counts))


class Tube(BoxLoss):
    """The machines that come out are in the target's own units."""

    expansion, effort, exponent = RegressionVectors, 5, 2.2
    account = Account(
        "ε-support vector regression",
        noun="SVR",
        heading="Support vector regression",
        sentences=(
            "For each SVR fit, the target was standardised on the training examples, so C and ε apply to that scale. "
            "Predictions and errors are in the target's own units.",
        ),
    )

    def __init__(self, matrices: Matrices, learner: "SVM") -> None:
        super().__init__(matrices, learner)
        self.scale = matrices.train.target_scale if learner.standardises_target else TargetScale()

    @staticmethod
    def grids(rows: int) -> dict[str, list[float]]:
        """C times the rows sets how little it is regularised. Beyond the limit, its fits take most of a search."""
        Cs = [*DEFAULT_CS[:4], *(C for C in DEFAULT_CS[4:] if C * rows <= MOST_C_TIMES_ROWS)]
        return {COSTS.key: Cs, EPSILON.key: list(DEFAULT_EPSILONS)}

    @staticmethod
    def epsilons(svm: "SVM", sample: Sample) -> Any:
        if any({"epsilon", "tube"} & kernel.params().keys() for kernel in svm.kernels):
            raise UserError("In a regression, epsilon and tube are the SVR's own. Rename your kernel's parameter.")
        return DEFAULT_EPSILONS if svm.epsilons is None else svm.epsilons

    def solve(self, candidates: Sequence[Candidate]) -> tuple[Machines, list[Diagnostics]]:
        matrices, found = self.matrices, dict[tuple[float, float], Solution]()
        problem = RegressionProblem(matrices.cache, self.scale.standardised(matrices.train.sample.y), matrices.weights)
        epsilons = list(dict.fromkeys(one["epsilon"] for one in candidates))
        # In a race, a tube cannot start from another's last solution, since that one may have been dropped.
        for together in [[epsilon] for epsilon in epsilons] if self.learner.races else [epsilons]:
            Cs = self._path_to([one for one in candidates if one["epsilon"] in together])
            grid = itertools.chain(*self.learner.solver.grid(problem, Cs, together))
            found |= dict(zip(itertools.product(together, Cs), grid, strict=True))
        solutions = [found[one["epsilon"], one["C"]] for one in candidates]
        coef = self.scale.spread * np.array([solution.coef for solution in solutions]).T[:, None]
        bias = self.scale.restored(np.array([[solution.bias for solution in solutions]]))
        verdicts = np.array([[[getattr(solution, name) for name in VERDICT] for solution in solutions]])
        diagnostics = _diagnostics(verdicts, [solution.n_support for solution in solutions])
        return Machines(coef, bias), list(map(self._in_own_units, diagnostics))

    def _in_own_units(self, found: Diagnostics) -> Diagnostics:
        facts = {name: value for name, value in found.facts.items() if name != "margin"}
        return replace(found, facts=facts | {"rkhs_norm": self.scale.spread * facts["rkhs_norm"]})

    def fit(self, candidate: Candidate) -> Fitted:
        fitted = super().fit(candidate)
        if self.scale == TargetScale():
            return fitted
        return fitted._replace(params=fitted.params | {"tube": self.scale.spread * candidate["epsilon"]})


def _diagnostics(verdicts: Floats, supports: Sequence[int]) -> list[Diagnostics]:
    """Each model's certificate: the sum of its pairs' objectives, and the worst of the rest."""
    total, worst = (dict(zip(VERDICT, one.T.tolist(), strict=True)) for one in (verdicts.sum(0), verdicts.max(0)))
    found = []
    for at, n_support in enumerate(supports):
        norm = math.sqrt(worst["squared_norm"][at])
        facts = {
            "n_support": n_support,
            "rkhs_norm": norm,
            "margin": 1 / norm if norm else math.inf,
            "objective": total["objective"][at],
            "kkt_violation": worst["kkt_violation"][at],
            "duality_gap": worst["duality_gap"][at],
            "iterations": int(total["iterations"][at]),
        }
        found.append(Diagnostics(len(verdicts), len(verdicts) - int(total["converged"][at]), facts))
    return found


@dataclass(frozen=True, eq=False)
class SVM(KernelLearner):
    solver: Solver = field(default_factory=SMO)
    epsilons: Any = None  # For regression. It gets the default ones when it is prepared.
    standardises_target: bool = True
    races: bool = False

    name = "svm"
    title = "SVM"
    keys: ClassVar[tuple[str, ...]] = (*KernelLearner.keys, "solver", EPSILON.key)
    losses: ClassVar[Mapping[str, type[BoxLoss]]] = {Classes.kind: Hinge, Numbers.kind: Tube}
    certificate: ClassVar[Mapping[str, str]] = {"kkt_violation": "KKT violation", "duality_gap": "duality gap"}
    listed_facts: ClassVar[tuple[str, ...]] = ("n_support",)
    # Where a class is outnumbered everywhere, the hinge loss is least for a constant, which ranks nothing.
    gains_by_weights = ("balanced_accuracy", "roc_auc")
    convergence_remedy = Message(
        "Scale the features, try smaller values of ",
        COSTS,
        ", or raise ",
        Either(Message(Setting("solver.max_iter")), "the solver's max_iter"),
        ".",
    )

    def __post_init__(self) -> None:
        if self.epsilons is not None:
            object.__setattr__(self, "epsilons", checked_grid(EPSILON, self.epsilons, allow_zero=True))
        super().__post_init__()

    @classmethod
    def from_config(cls, config: Config, kind: str, **own_fields: Any) -> Self:
        solver: Any = config.solver.name
        if not isinstance(solver, Solver):
            check_choice(Setting("solver"), solver, SOLVERS)
            solver = SOLVERS[solver](**given(config.solver))
        return super().from_config(config, kind, solver=solver, epsilons=config.search.epsilon, **own_fields)

    @property
    def points(self) -> list[dict[str, Any]]:
        """Among equals with one C, the wider tube is preferred."""
        tubes = [{}] if self.epsilons is None else [{"epsilon": epsilon} for epsilon in reversed(self.epsilons)]
        return [point | tube for point in super().points for tube in tubes]

    def prepared(self, sample: Sample, recipe: Recipe, needs: Sequence[Setting]) -> tuple[Self, Sample]:
        svm = replace(self, epsilons=self.losses[sample.target.kind].epsilons(self, sample))
        return KernelLearner.prepared(svm, sample, recipe, needs)

    def for_race(self) -> Self:
        return replace(self, races=True)

    def working_bytes(self, budget: Budget, rows: int, cached_rows: int) -> int:
        return self.solver.working_bytes(min(rows, budget.pair_rows), cached_rows)

    def description(self) -> dict[str, Any]:
        return super().description() | {"solver": self.solver.name}

    @classmethod
    def account(cls, config: Config, target: str, fits: Sequence[Mapping[str, Any]]) -> Account:
        name = str(config.solver.name)
        solving = Solving(
            "dual problems",
            SOLVER_TITLES.get(name, name),
            config.solver.tol,
            dict(cls.certificate),
            str(ON_CONVERGENCE),
        )
        return replace(cls.losses[target].account, solving=solving)

    def _edges_of_loss(self, winner: Winner) -> Iterator[str]:
        yield from super()._edges_of_loss(winner)
        if self.epsilons is not None:
            yield from warn_of_edge(EPSILON, winner, self.epsilons, (lambda e: e / 10, lambda e: e * 3), "epsilon")

    def rough_seconds(self, sample: Sample, rows: int) -> float:
        width = min(sample.X.shape[1], 1000) if sample.layout.kind == VECTORS else 0
        seconds = (1.5e-9 + 2e-12 * width) * rows**2 * self.losses[sample.target.kind].effort
        if isinstance(self.solver, SMO):
            return 5e-4 + seconds
        return (0.01 + 40 * seconds) * (4 if isinstance(self.solver, CVXPY) else 1)

    def growth(self, sample: Sample, rows: int) -> float:
        """Rows that the cache cannot hold are computed again and again."""
        cached = 1.0 if self.budget is None else self._plan(self.budget, rows).cache_bytes / (8 * rows**2)
        return float(rows ** self.losses[sample.target.kind].exponent * (1 if cached == 1 else 2 / cached**0.3))

    def remedies(self) -> Iterator[Message]:
        if self.solver.name != SMO.name:
            yield Message(" ", Setting("solver", SMO.name), " reaches the same optimum far sooner.")
