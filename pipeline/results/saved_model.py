"""A model on disk: model.json and arrays.npz. Both are plain data, so loading one runs no code from it."""

import json
import os
import zipfile
import zlib
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.data.cells import Notation
from pipeline.data.layout import Layout
from pipeline.data.preprocessing import OneHot, Preprocessor
from pipeline.errors import UserError
from pipeline.kernels.families import FAMILIES
from pipeline.model.calibration import Calibration
from pipeline.model.evidence import Evidence
from pipeline.model.model import Model
from pipeline.model.one_vs_one import Machines
from pipeline.results.files import replacing, write_json

FORMAT = 1


def save_model(model: Model, folder: Path) -> None:
    steps, vectors = model.preprocessor, model.vectors
    arrays = {
        **{name: getattr(steps, name) for name in ("fill", "shift", "spread")},
        **asdict(model.machines),
        **(asdict(model.calibration) if model.calibration else {}),
        "support": model.support,
        "bounded": model.bounded,
    }
    if sparse.issparse(vectors):
        arrays |= {f"vectors_{part}": getattr(vectors, part) for part in ("data", "indices", "indptr")}
    else:
        arrays["vectors"] = vectors
    folder.mkdir(exist_ok=True)
    with replacing(folder / "arrays.npz") as file:
        present: dict[str, Any] = {name: array for name, array in arrays.items() if array is not None}
        np.savez_compressed(file, **present)
    description = {
        "format": FORMAT,
        "classes": model.classes.tolist(),
        "kernel": {"name": model.kernel.name, "params": model.kernel.params()},
        "params": model.params,
        "median_distance": model.median_distance,
        "evidence": asdict(model.evidence),
        "layout": asdict(model.layout),
        "one_hots": [step._asdict() for step in steps.one_hots],
    }
    write_json(folder / "model.json", description)


def load_model(run_folder: str | os.PathLike[str]) -> Model:
    """The final model of a run, with its preprocessing. Takes the run's folder, or the `model` folder in it."""
    folder = _find_model_folder(Path(run_folder).expanduser())
    try:
        description = json.loads((folder / "model.json").read_text(encoding="utf-8"))
        if description["format"] > FORMAT:
            raise UserError(
                f"The model in {folder} has format {description['format']}, and this version reads up to {FORMAT}. "
                "Upgrade kernelsweep."
            )
        with (folder / "arrays.npz").open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return _model(description, dict(arrays))
    except UserError:
        raise
    except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"The model in {folder} is damaged or incomplete ({error!r}). Restore it, or rerun.") from None


def _find_model_folder(path: Path) -> Path:
    for folder in (path / "model", path):
        if (folder / "model.json").is_file():
            return folder
    runs = sorted(found.parents[1] for found in path.glob("*/model/model.json"))
    if len(runs) == 1:
        return runs[0] / "model"
    if runs:
        raise UserError(f"{path} is a sweep of {len(runs)} runs. Name one of them, such as {runs[0]}.")
    raise UserError(f"{path} holds no saved model. Give a finished run's folder: outputs/sweeps/<sweep>/<run>.")


def _model(description: dict[str, Any], arrays: dict[str, Any]) -> Model:
    notation = description["layout"]["notation"]
    layout = Layout(**description["layout"] | {"notation": Notation(notation["decimal"], tuple(notation["missing"]))})
    width, one_hots = len(layout.features), [OneHot(**step) for step in description["one_hots"]]
    vectors = arrays.get("vectors")
    if vectors is None:
        parts = tuple(arrays[f"vectors_{part}"] for part in ("data", "indices", "indptr"))
        vectors = sparse.csr_matrix(parts, (len(arrays["support"]), width))
        vectors.check_format()
    model = Model(
        classes=np.array(description["classes"]),
        layout=layout,
        preprocessor=Preprocessor(width, one_hots, arrays.get("fill"), arrays.get("shift"), arrays.get("spread")),
        kernel=type(FAMILIES[description["kernel"]["name"]])(**description["kernel"]["params"]),
        params=description["params"],
        median_distance=description["median_distance"],
        vectors=vectors,
        machines=Machines(*(arrays[field.name] for field in fields(Machines))),
        support=arrays["support"],
        bounded=arrays["bounded"],
        evidence=Evidence(**description["evidence"]),
        calibration=Calibration(arrays["slopes"], arrays["intercepts"]) if "slopes" in arrays else None,
    )
    # The compiled loops trust these shapes.
    encoded_width = width + sum(len(step.codes) + step.pools_rest - 1 for step in one_hots)
    if vectors.shape != (len(model.machines.coef), encoded_width) or model.machines.n_classes != len(model.classes):
        raise ValueError("model.json and arrays.npz do not belong together")
    return model
