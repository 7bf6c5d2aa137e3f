"""One fit."""

from dataclasses import replace
from typing import Any, Self

from pipeline.errors import UserError, checked_number
from pipeline.estimators.base import Classifier, Seed
from pipeline.kernels.base import Kernel
from pipeline.kernels.families import AUTO, as_kernel, check_suits, without_grid
from pipeline.kernels.vector import RBF
from pipeline.model.recipe import ClassWeight
from pipeline.model.training import fit_model
from pipeline.selection.parallel.workers import workers
from solvers import Solver


class KernelSVC(Classifier):
    """One SVM with the given kernel and C, on the rows as they are.

    After `fit`: `classes_`, `support_` (row numbers), `n_support_` (per class), `rkhs_norm_`, `margin_` and `model_`.
    """

    _imputes = False

    def __init__(
        self,
        kernel: str | Kernel = RBF(),  # noqa: B008 (kernels are immutable)
        *,
        C: float = 1.0,
        solver: str | Solver = "smo",
        class_weight: ClassWeight = None,
        random_state: Seed = 0,
        memory_gb: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.solver = solver
        self.class_weight = class_weight
        self.random_state = random_state
        self.memory_gb = memory_gb

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row's weight multiplies its C."""
        recipe = replace(self._recipe("none"), gamma_from_data=False)
        kernel, C, sample = self._kernel(), checked_number("C", self.C), self._sample(X, y, sample_weight)[0]
        check_suits(kernel, sample.layout.kind)
        with workers(1) as pool:
            model = pool.result(pool.submit(lambda: fit_model(sample, recipe, kernel, C)))
        return self._adopt(model.detached(), sample)

    def _kernel(self) -> Kernel:
        """A family's name means its default parameters here, not its default grid."""
        if isinstance(self.kernel, str) and self.kernel == AUTO:
            raise UserError("kernel='auto' chooses by cross-validation, so it needs KernelSearchCV or nested_cv.")
        return without_grid(self.kernel) if isinstance(self.kernel, str) else as_kernel(self.kernel)
