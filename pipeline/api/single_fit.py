"""One fit."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self, cast

from pipeline.api.estimator import Classifier, KernelEstimator, Regressor
from pipeline.api.keywords import Keys, composed
from pipeline.errors import UserError, checked_number, errors_worded
from pipeline.kernels.families import AUTO, as_kernel, check_suits, without_grid
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.vector_kernels import RBF
from pipeline.learners.learner import Candidate
from pipeline.learners.model import Model
from pipeline.learners.svm import SVM
from pipeline.learners.training import ClassWeight, TrainingSet
from pipeline.objects import VECTORS
from pipeline.selection.executor import Executor
from pipeline.support.workspace import Workspace
from pipeline.sweeps.builder import build_search


@dataclass(repr=False, eq=False)
class SingleFit(KernelEstimator):
    kernel: str | Kernel = RBF()  # noqa: RUF009 (kernels are immutable)
    _: KW_ONLY
    C: float = 1.0

    _imputes = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row's weight multiplies its C."""
        with errors_worded(self._spelling):
            (keys, defaults), kernel = self._keys(), self._kernel()
            keys |= {"kernel.name": kernel, "preprocess.scale": "none", **self._point()}
            search = build_search(composed(keys, defaults), VECTORS)
            svm = replace(cast(SVM, search.learner), gamma_from_data=False, standardises_target=False)
            sample = self._sample(X, y, sample_weight)[0]
            check_suits(kernel, sample.layout.kind)
            params = {name: value for name, value in svm.batches[0][0].items() if name in ("C", "epsilon")}

            def fit() -> Model:
                train = TrainingSet.of(sample, search.recipe)
                return Model.trained(svm, train, Candidate(0, params, kernel), Workspace())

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

    def _point(self) -> Keys:
        """One number for each key that takes a grid in a search."""
        return {"search.C": checked_number("C", self.C)}


@dataclass(repr=False, eq=False, kw_only=True)
class KernelSVC(SingleFit, Classifier):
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

    class_weight: ClassWeight = None


@dataclass(repr=False, eq=False, kw_only=True)
class KernelSVR(SingleFit, Regressor):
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

    epsilon: float = 0.1

    def _point(self) -> Keys:
        return super()._point() | {"search.epsilon": checked_number("epsilon", self.epsilon, allow_zero=True)}
