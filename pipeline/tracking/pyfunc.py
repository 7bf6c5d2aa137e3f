"""A saved model as an MLflow model. Stored models name this module as their loader, so it must not move."""

import functools
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.config import REGRESSION
from pipeline.data.layout import Layout
from pipeline.errors import UserError
from pipeline.learners.model import Model
from pipeline.objects import GramRows, Graphs
from pipeline.results.new_rows import probability_columns
from pipeline.results.saved_model import Description, has_probabilities, load_model
from pipeline.tasks.calibration import probabilities
from pipeline.tracking import set_mlflow_defaults
from pipeline.tracking.environment import PYTHON_ENV, write_environment
from pipeline.trust import Untrusted

LOADER = "pipeline.tracking.pyfunc"
TRUST_VARIABLE = "KERNELSWEEP_TRUST"
LOG = logging.getLogger("kernelsweep")


def describe_for_mlflow(folder: Path) -> None:
    """Add MLflow's files to a saved model's folder."""
    set_mlflow_defaults()  # From Python, this may be the first to import it.
    write_environment(folder)
    write_mlmodel(folder)


def write_mlmodel(folder: Path, run_id: str | None = None, model_id: str | None = None) -> None:
    import mlflow.models
    import mlflow.pyfunc
    from mlflow.types.schema import AnyType, ColSpec, Schema, TensorSpec

    saved = Description.read(folder / "model.json")
    layout = saved.layout
    outputs: list[Any] = [
        *(ColSpec(AnyType(), name) for name in _set_id(layout)),
        ColSpec("double" if saved.task == REGRESSION else "string", "prediction"),
        *(ColSpec("double", name) for name in probability_columns(saved.classes if has_probabilities(folder) else [])),
    ]
    if layout.first_index is not None or (layout.kind == GramRows.kind and not layout.has_header):
        inputs = Schema([TensorSpec(np.dtype(np.float64), (-1, len(layout.features)))])
    else:
        names = ["labels", "edges"] if layout.kind == Graphs.kind else [*_set_id(layout), *layout.required]
        # With a type such as double, MLflow would refuse a column that pandas has read as whole numbers.
        inputs = Schema([ColSpec(AnyType(), name) for name in names])
    signature = mlflow.models.ModelSignature(inputs, Schema(outputs))
    description = mlflow.models.Model(signature=signature, run_id=run_id, model_id=model_id)
    mlflow.pyfunc.add_to_model(description, loader_module=LOADER, python_env=PYTHON_ENV)
    description.save(str(folder / "MLmodel"))


def _set_id(layout: Layout) -> list[str]:
    return [] if layout.set_id is None else [layout.set_id]


class _Predictor:
    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        model = self._model
        watch = model.watch() if model.profile else None
        predicted, decisions = model.decide(model.checked(model_input), watch)
        for warning in watch.warnings("the input") if watch else []:
            LOG.warning(warning)  # `warnings` would show a repeated one only once.
        columns = {name: model_input[name].unique() for name in _set_id(model.layout)}
        columns["prediction"] = model.labels(predicted)
        if model.calibration and decisions is not None:
            columns |= dict(zip(probability_columns(model.classes), probabilities(decisions), strict=True))
        one_per_row = isinstance(model_input, pd.DataFrame) and not _set_id(model.layout)
        return pd.DataFrame(columns, model_input.index if one_per_row else None)


def _let_the_server_read_csv() -> None:
    """MLflow's server refuses CSV for signatures such as ours, and has no hook for reading it. So wrap its reader."""
    server: Any = sys.modules.get("mlflow.pyfunc.scoring_server")
    theirs = getattr(server, "parse_csv_input", None)
    if theirs is not None and not isinstance(theirs, functools.partial):
        server.parse_csv_input = functools.partial(_read_csv, theirs)


def _read_csv(theirs: Callable[..., pd.DataFrame], csv_input: Any, schema: Any = None) -> pd.DataFrame:
    """Any request that MLflow can read stays with MLflow."""
    from mlflow.types.schema import AnyType

    if schema is not None and schema.is_tensor_spec():
        return theirs(csv_input).astype(np.float64)
    if schema is not None and all(isinstance(column.type, AnyType) for column in schema.inputs):
        # As text, since the model knows whether "NA" and "007" are categories.
        return pd.read_csv(csv_input, dtype=str, keep_default_na=False)
    return theirs(csv_input, schema)


def _load_pyfunc(path: str) -> _Predictor:
    _let_the_server_read_csv()
    trusted = os.environ.get(TRUST_VARIABLE, "").replace(",", " ").split()
    try:
        return _Predictor(load_model(path, trusted))
    except Untrusted as error:
        raise UserError(f"{error} Through MLflow, set the environment variable {TRUST_VARIABLE}.") from None
