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
from pipeline.selection.executor import Executor
from pipeline.steps.grid import StepGrid
from pipeline.support.messages import as_keywords
from pipeline.support.workspace import Workspace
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
    """One support vector classifier, with the given kernel and C. Like scikit-learn's `SVC`, it scales nothing.

    Parameters
    ----------
    kernel
        A kernel object or a family's name. The default is an RBF kernel whose σ is the median distance.
    C
        The penalty on errors.
    solver
        "smo", "osqp" or "cvxpy", or a solver object.
    class_weight
        "balanced", or a factor on C for each label.
    random_state
        The seed of the rows on which the median distance is measured.
    memory_gb
        The memory that fitting may use. The default is half of what is available.

    Attributes
    ----------
    support_ : ndarray
        The support vectors' positions among the training rows.
    n_support_ : ndarray
        How many each class has.
    rkhs_norm_ : float
        The norm of the fitted function in the kernel's feature space.
    margin_ : float
        The inverse of that norm.
    classes_ : ndarray
        The labels.
    model_ : Model
        The fitted model.

    Examples
    --------
    >>> svc = KernelSVC("linear", C=10).fit([[0], [1], [3], [4]], ["low", "low", "high", "high"])
    >>> sorted(svc.support_.tolist()), round(svc.margin_, 3)
    ([1, 2], 1.0)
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
    """One ε-support vector regression. Like scikit-learn's `SVR`, it scales neither the features nor the target.

    Parameters
    ----------
    kernel
        A kernel object or a family's name. The default is an RBF kernel whose σ is the median distance.
    C
        The penalty on errors.
    epsilon
        Errors up to this size cost nothing. It is in the units of the target.
    solver
        "smo", "osqp" or "cvxpy", or a solver object.
    random_state
        The seed of the rows on which the median distance is measured.
    memory_gb
        The memory that fitting may use. The default is half of what is available.

    Attributes
    ----------
    support_ : ndarray
        The support vectors' positions among the training rows.
    n_support_ : ndarray
        Their number.
    rkhs_norm_ : float
        The norm of the fitted function in the kernel's feature space.
    model_ : Model
        The fitted model.

    Examples
    --------
    >>> svr = KernelSVR("linear", C=100, epsilon=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> svr.predict([[1.5]]).round(3).tolist()
    [4.0]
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
