"""Saving a model that was fitted in Python."""

import os
from pathlib import Path

from sklearn.utils.validation import check_is_fitted

from pipeline.api.estimator import KernelEstimator
from pipeline.errors import UserError
from pipeline.learners.model import Model
from pipeline.results.outputs import check_outside_runs
from pipeline.results.saved_model import write_model
from pipeline.tracking.pyfunc import describe_for_mlflow

OF_A_MODEL = ("model.json", "arrays.npz")


def save_model(estimator: KernelEstimator | Model, folder: str | os.PathLike[str]) -> Path:
    """Save a model for `load_model`, the `predict` command and MLflow.

    Parameters
    ----------
    estimator
        One of this package's estimators after `fit`, or a study's `model`.
    folder
        A new folder, or one with a model to replace. A run's own model is never replaced.

    Returns
    -------
    Path
        That folder.

    Examples
    --------
    >>> svc = KernelSVC("linear").fit([[0], [1], [3], [4]], ["low", "low", "high", "high"])
    >>> save_model(svc, "model").name
    'model'
    """
    if not isinstance(estimator, KernelEstimator | Model):
        raise UserError(
            "save_model takes a fitted KernelSVC, KernelSearchCV, KernelSVR or KernelRegressionCV, or a study's model."
        )
    check_is_fitted(estimator)
    model, path = estimator if isinstance(estimator, Model) else estimator.model_, Path(folder).expanduser()
    if path.is_file():
        raise UserError(f"{folder} is a file, and a model is saved as a folder. Name a new one.")
    check_outside_runs(path.resolve())
    # Other libraries call their file model.json too.
    if path.exists() and any(path.iterdir()) and not all((path / name).exists() for name in OF_A_MODEL):
        raise UserError(f"{folder} holds other files. Name a new folder, or one with a model to replace.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_model(model, path)
    describe_for_mlflow(path)
    return path
