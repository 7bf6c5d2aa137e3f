"""One fit."""

from dataclasses import replace
from typing import Any, Self

from pipeline.api.estimator import Classifier, KernelEstimator, Regressor, Seed
from pipeline.errors import UserError, checked_number, errors_worded
from pipeline.kernels.families import AUTO, as_kernel, check_suits, without_grid
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.vector_kernels import RBF
from pipeline.learners.learner import Candidate
from pipeline.learners.model import Model
from pipeline.learners.svm.tuning import SVM, as_solver
from pipeline.learners.training import ClassWeight, TrainingSet
from pipeline.messages import as_keywords
from pipeline.selection.executor import Executor
from pipeline.steps.grid import StepGrid
from pipeline.workspace import Workspace
from solvers import Solver


class SingleFit(KernelEstimator):
    C: float
    _imputes = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row's weight multiplies its C."""
        with errors_worded(as_keywords(self._keywords)):
            recipe, kernel = self._recipe(StepGrid("none")), self._kernel()
            svm = self._svm(SVM((kernel,), checked_number("C", self.C), as_solver(self.solver), gamma_from_data=False))
            sample = self._sample(X, y, sample_weight)[0]
            check_suits(kernel, sample.layout.kind)
            params = {name: value for name, value in svm.batches[0][0].items() if name in ("C", "epsilon")}

            def fit() -> Model:
                return Model.trained(svm, TrainingSet.of(sample, recipe), Candidate(0, params, kernel), Workspace())

            with Executor(None, 1) as executor:
                model = executor.result(executor.submit(fit))
        return self._adopt(model.finished(sample), svm, sample)

    def _kernel(self) -> Kernel:
        """A family's name means its default parameters here, not its default grid."""
        if isinstance(self.kernel, str) and self.kernel == AUTO:
            raise UserError(
                "kernel='auto' chooses by cross-validation, so it needs KernelSearchCV, KernelRegressionCV or "
                "nested_cv."
            )
        return without_grid(self.kernel) if isinstance(self.kernel, str) else as_kernel(self.kernel)

    def _svm(self, svm: SVM) -> SVM:
        return svm


class KernelSVC(Classifier, SingleFit):
    """One SVM with the given kernel and C, on the rows as they are.

    After `fit`: `classes_`, `support_` (row numbers), `n_support_` (per class), `rkhs_norm_`, `margin_` and `model_`.
    """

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


class KernelSVR(Regressor, SingleFit):
    """One ε-SVR with the given kernel and C, on the rows and the target as they are. `epsilon` is in its units.

    After `fit`: `support_` (row numbers), `n_support_`, `rkhs_norm_` and `model_`.
    """

    def __init__(
        self,
        kernel: str | Kernel = RBF(),  # noqa: B008 (kernels are immutable)
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        solver: str | Solver = "smo",
        random_state: Seed = 0,
        memory_gb: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.epsilon = epsilon
        self.solver = solver
        self.random_state = random_state
        self.memory_gb = memory_gb

    def _svm(self, svm: SVM) -> SVM:
        epsilon = checked_number("epsilon", self.epsilon, allow_zero=True)
        return replace(svm, epsilons=epsilon, standardises_target=False)
