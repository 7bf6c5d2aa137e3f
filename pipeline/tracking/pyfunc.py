"""A saved model as an MLflow model. Stored models name this module as their loader, so it must not move."""

from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.model.model import Model
from pipeline.results.files import write_text
from pipeline.results.predictions import probability_columns
from pipeline.results.saved_model import load_model

REQUIREMENTS = ("mlflow", "numba", "numpy", "pandas", "scikit-learn", "scipy")


def describe_for_mlflow(model: Model, folder: Path) -> None:
    """Add MLflow's files to a saved model's folder."""
    import mlflow.models
    import mlflow.pyfunc
    from mlflow.types.schema import AnyType, ColSpec, Schema, TensorSpec

    features = model.layout.features
    if model.layout.first_index is None:
        # With a type such as double, MLflow would refuse a column that pandas has read as whole numbers.
        inputs = Schema([ColSpec(AnyType(), name) for name in features])
    else:
        inputs = Schema([TensorSpec(np.dtype(np.float64), (-1, len(features)))])
    outputs: list[Any] = [
        ColSpec("string", "prediction"),
        *(ColSpec("double", name) for name in probability_columns(model)),
    ]
    description = mlflow.models.Model(signature=mlflow.models.ModelSignature(inputs, Schema(outputs)))
    mlflow.pyfunc.add_to_model(description, loader_module=__name__)
    description.save(str(folder / "MLmodel"))
    # Listing kernelsweep itself would have pip fetch whatever a registry holds under that name.
    pins = "".join(f"{package}=={metadata.version(package)}\n" for package in REQUIREMENTS)
    write_text(folder / "requirements.txt", f"# And kernelsweep, from where you installed it.\n{pins}")


class _Predictor:
    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        result = pd.DataFrame({"prediction": self._model.predict(model_input)}, getattr(model_input, "index", None))
        if columns := probability_columns(self._model):
            result[columns] = self._model.predict_proba(model_input)
        return result


def _load_pyfunc(path: str) -> _Predictor:
    return _Predictor(load_model(path))
