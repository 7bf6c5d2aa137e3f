"""The settings that every fit in a study shares."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pipeline.data.labels import find_label
from pipeline.data.preprocessing import SCALINGS
from pipeline.data.sample import Sample
from pipeline.errors import UserError, check_choice, check_whole, checked_number
from pipeline.kernels.prior import PriorSettings
from pipeline.model.resources import default_memory_gb
from solvers import CVXPY, OSQP, SMO, Solver
from solvers.compilation import Floats

SOLVERS: dict[str, type[Solver]] = {solver.name: solver for solver in (SMO, OSQP, CVXPY)}

ClassWeight = str | Mapping[Any, float] | None


def as_solver(solver: Any) -> Solver:
    if isinstance(solver, Solver):
        return solver
    check_choice("solver", solver, SOLVERS)
    return SOLVERS[solver]()


@dataclass(frozen=True)
class Recipe:
    solver: Solver = field(default_factory=SMO)
    scaling: str = "standard"
    class_weight: ClassWeight = None
    prior: PriorSettings = field(default_factory=PriorSettings)
    gamma_from_data: bool = True
    seed: int = 0
    memory_gb: float = field(default_factory=default_memory_gb)

    def __post_init__(self) -> None:
        check_choice("preprocess.scale", self.scaling, SCALINGS)
        check_whole("seed", self.seed, 0, 2**32 - 1)
        checked_number("memory_gb", self.memory_gb)
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                checked_number(f"The weight of class {label!r}", weight)
        elif self.class_weight not in (None, "balanced"):
            raise UserError(
                f"model.class_weight must be null, balanced, or a weight per label, not {self.class_weight!r}."
            )

    def class_weights(self, sample: Sample) -> Floats:
        """One factor on C per class. `balanced` gives every class of these rows the same total weight."""
        if isinstance(self.class_weight, Mapping):
            weights = np.ones(len(sample.classes))
            for label, weight in self.class_weight.items():
                weights[find_label(label, sample.names, "model.class_weight")] = weight
            return weights
        if self.class_weight is None:
            return np.ones(len(sample.classes))
        totals = sample.class_totals()
        return np.asarray(totals.mean() / totals)
