"""MLflow, as a view of the run folders."""

import os
import warnings

from pipeline.support.credentials import scrubbed


def set_mlflow_defaults() -> None:
    """Call it before importing MLflow. A program that only loads a model keeps its own settings."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # The default waits four minutes for a dead server.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    warnings.filterwarnings("ignore", "IProgress not found")  # Its import says so in a notebook without widgets.


def cause(error: BaseException) -> str:
    """The innermost error's first line: the outer ones repeat whole requests."""
    while (inner := error.__cause__ or error.__context__) is not None:
        error = inner
    return scrubbed(str(error).strip().partition("\n")[0] or type(error).__name__)[:200]
