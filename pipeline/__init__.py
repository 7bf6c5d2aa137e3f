"""Choose a kernel SVM by nested cross-validation. The kernels are in `pipeline.kernels`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.api.cross_validation import nested_cv
    from pipeline.api.data import read_data
    from pipeline.api.saving import save_model
    from pipeline.api.search import KernelRegressionCV, KernelSearchCV
    from pipeline.api.single_fit import KernelSVC, KernelSVR
    from pipeline.api.study import Study, load_study
    from pipeline.api.verdicts import compare
    from pipeline.errors import UserError
    from pipeline.learners.model import Model
    from pipeline.results.saved_model import load_model

__all__ = [
    "KernelRegressionCV",
    "KernelSVC",
    "KernelSVR",
    "KernelSearchCV",
    "Model",
    "Study",
    "UserError",
    "compare",
    "load_model",
    "load_study",
    "nested_cv",
    "read_data",
    "save_model",
]

# Loaded on first use, so that `python -m pipeline --help` does not wait for scikit-learn and numba.
_HOMES = {
    "KernelSVC": "pipeline.api.single_fit",
    "KernelSVR": "pipeline.api.single_fit",
    "KernelRegressionCV": "pipeline.api.search",
    "KernelSearchCV": "pipeline.api.search",
    "Model": "pipeline.learners.model",
    "Study": "pipeline.api.study",
    "UserError": "pipeline.errors",
    "compare": "pipeline.api.verdicts",
    "load_model": "pipeline.results.saved_model",
    "load_study": "pipeline.api.study",
    "nested_cv": "pipeline.api.cross_validation",
    "read_data": "pipeline.api.data",
    "save_model": "pipeline.api.saving",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
