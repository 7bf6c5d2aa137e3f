"""A model on disk: model.json, arrays.npz and any files of its parts. Loading one runs no code from it."""

import math
import os
import tokenize
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict, field_serializer

from pipeline.data.layout import Layout
from pipeline.errors import UserError
from pipeline.learners.background import Background
from pipeline.learners.conformal import Band, LabelSets
from pipeline.learners.core import output_columns
from pipeline.learners.familiarity import Familiarity
from pipeline.learners.learner import Diagnostics, learners
from pipeline.learners.model import Model
from pipeline.learners.predictor import Frame, Predictor
from pipeline.learners.profile import Profile
from pipeline.learners.tree_import import ARCHIVED_LEARNERS, from_archive
from pipeline.results.files import damaged, plain, replacing
from pipeline.results.formats import Document
from pipeline.steps.chain import MISMATCH, Chain, Stored, Transform
from pipeline.steps.preprocessing import Unchanged
from pipeline.steps.step import step_kinds
from pipeline.support.arrays import Indices
from pipeline.support.messages import listing
from pipeline.support.packing import Unsaveable
from pipeline.support.trust import Trusted
from pipeline.tasks.calibration import Calibration
from pipeline.tasks.operating_point import Cutoff

# What zipfile and NumPy raise for changed bytes.
ARCHIVE_ERRORS = (EOFError, RuntimeError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)
OPTIONAL_IN_LAYOUT = ("given", "blocks", "confounds", "objects")


class Description(Document):
    """Any further keys are those of its steps and its predictor."""

    model_config = ConfigDict(extra="allow")
    FORMAT = 3
    REMEDY = "Restore it, or run the study again."

    task: str
    learner: str
    classes: list[Any]
    layout: Layout
    steps: list[str]
    predictor: str
    files: list[str]
    params: dict[str, Any]
    diagnostics: Diagnostics
    cutoff: Cutoff | None = None
    positive: Literal[0, 1] = 1  # Of two classes, unless the cutoff says which.

    @classmethod
    def migrated(cls, content: dict[str, Any], written_as: int) -> dict[str, Any]:
        """Format 1 knew only SVM classifiers."""
        if written_as != 1:
            return content
        facts = dict(content.pop("evidence"))
        counts = {name: facts.pop(name) for name in ("fits", "unconverged_fits")}
        squared_norm = facts.pop("squared_norm")
        facts["rkhs_norm"] = math.nan if squared_norm is None else math.sqrt(squared_norm)
        names = {"task": "classification", "learner": "svm", "steps": ["preprocessing"], "predictor": "svm"}
        return content | names | {"files": [], "diagnostics": counts | {"facts": facts}}

    @field_serializer("layout", mode="wrap")
    def _without_empty_parts(self, layout: Layout, usual: Any) -> Any:
        return {key: value for key, value in usual(layout).items() if value or key not in OPTIONAL_IN_LAYOUT}

    @property
    def has_archived_trees(self) -> bool:
        """Version 0.2 stored our forest and boosting with skops, as it did a user's own estimator."""
        return self.learner in ARCHIVED_LEARNERS and self.predictor in ("estimator", "regressor")

    @property
    def predictor_type(self) -> type[Predictor]:
        learners()  # Each brings its predictor.
        if self.predictor not in Predictor.by_name:
            raise UserError(f"This model is of a kind that this version lacks ({self.predictor}). Upgrade kernelsweep.")
        return Predictor.by_name[self.predictor]

    @property
    def transform_types(self) -> list[type[Transform]]:
        step_kinds()  # Each brings its transform.
        if unknown := [name for name in self.steps if name not in Transform.by_name]:
            raise UserError(f"This model has a step that this version lacks ({unknown[0]}). Upgrade kernelsweep.")
        return [Transform.by_name[name] for name in self.steps]


def write_model(model: Model, folder: Path) -> None:
    for column in model.layout.given:
        if not all(isinstance(value, str | int | float) for value in (column.label, *column.values)):
            raise Unsaveable(
                f"The model was not saved, because the name or the categories of column {column.name!r} are neither "
                "texts nor numbers. The scores are unaffected. Convert them, for example with astype(str)."
            )
    parts = [*(transform.stored() for transform in model.steps.transforms), model.predictor.stored()]
    parts += [one.stored() for one in (model.familiarity, model.band, model.label_sets, model.background) if one]
    summaries = [summary.arrays() for summary in (model.profile, model.calibration) if summary]
    arrays, files = _joined(*(part.arrays for part in parts), *summaries), _joined(*(part.files for part in parts))
    entries = _joined(*(part.description for part in parts))
    entries |= {"cutoff": model.cutoff} if model.cutoff else {}
    entries |= {"positive": 0} if len(model.classes) == 2 and not (model.positive or model.cutoff) else {}
    folder.mkdir(exist_ok=True)
    with replacing(folder / "arrays.npz") as file:
        np.savez_compressed(file, **arrays)
    for name, content in files.items():
        with replacing(folder / name) as file:
            file.write(content)
    Description(
        task=model.task,
        learner=model.learner,
        classes=model.classes.tolist(),
        layout=model.layout,
        steps=[transform.name for transform in model.steps.transforms],
        predictor=model.predictor.name,
        files=list(files),
        params=plain(model.params),
        diagnostics=model.diagnostics,
        **entries,
    ).write(folder / "model.json")


def _joined(*parts: Mapping[str, Any]) -> dict[str, Any]:
    if shared := [name for name, count in Counter(name for part in parts for name in part).items() if count > 1]:
        raise Unsaveable(f"The model was not saved, because two of its parts would store {shared[0]!r}.")
    return {name: value for part in parts for name, value in part.items()}


def load_model(run_folder: str | os.PathLike[str], trusted: Trusted = ()) -> Model:
    """Open a saved model, with its preprocessing. No code in the folder is run.

    Parameters
    ----------
    run_folder
        A run's folder, the `model` folder in it, or one that `save_model` wrote.
    trusted
        The custom kernels, and the types in a scikit-learn estimator, that the model may import: as objects or as
        names. An error lists any that are missing.

    Returns
    -------
    Model

    Examples
    --------
    >>> svc = KernelSVC("linear").fit([[0], [1], [3], [4]], ["low", "low", "high", "high"])
    >>> load_model(save_model(svc, "model")).predict([[3.5]]).tolist()
    ['high']
    """
    folder = find_model_folder(Path(run_folder))
    description = Description.read(folder / "model.json")
    layout, classes = description.layout, np.array(description.classes)
    trusted = trusted if isinstance(trusted, str) else list(trusted)  # Several parts read it.
    with _arrays(folder) as arrays:
        files = {name: (folder / Path(name).name).read_bytes() for name in description.files}
        stored = Stored(description.model_extra or {}, dict(arrays), files)
        steps = Chain(layout)
        for kind in description.transform_types:
            steps = steps.then(kind.from_stored(stored, steps, trusted))
        if layout.confounds and steps.columns.is_confound.any():
            raise ValueError(MISMATCH)
        frame = Frame(classes, layout.kind, steps.n_features)
        if isinstance(steps.transforms[-1], Unchanged):
            frame = frame._replace(as_input=steps.transform)
        if description.has_archived_trees:
            predictor = from_archive(stored, frame)
        else:
            predictor = description.predictor_type.from_stored(stored, frame, trusted)
        calibration = Calibration.from_arrays(arrays, len(classes))
        profile, cutoff = Profile.from_arrays(stored.arrays, layout), description.cutoff
        if cutoff and (calibration is None or len(classes) != 2 or cutoff.positive not in (0, 1)):
            raise ValueError(MISMATCH)
        sureness: dict[str, Any] = {
            "familiarity": Familiarity.from_stored(stored, steps, predictor),
            "band": Band.from_stored(stored),
            "label_sets": LabelSets.from_stored(stored, len(classes)),
            "background": Background.from_stored(stored, layout),
        }
    positive = cutoff.positive if cutoff else description.positive
    parts = layout, steps, predictor, description.params, description.diagnostics, calibration, cutoff, profile
    return Model(description.learner, classes, *parts, task=description.task, positive=positive, **sureness)


def saved_support(folder: Path) -> Indices:
    """The support vectors' places among the training rows, which needs no kernel."""
    with _arrays(folder) as arrays:
        return np.asarray(arrays["support"])


def saved_columns(folder: Path, saved: Description) -> list[str]:
    """As `Model.output_columns`, without loading parts that may need trust."""
    with _arrays(folder) as arrays:
        return output_columns(saved.classes if "slopes" in arrays else (), saved.model_extra or {})


def needs_trust(folder: Path) -> list[str]:
    """The names that a saved model must be trusted with."""
    description = Description.read(folder / "model.json")
    parts: list[Any] = [*description.transform_types]
    if not description.has_archived_trees:
        parts.append(description.predictor_type)
    return list(dict.fromkeys(name for part in parts for name in part.needs_trust(description.model_extra or {})))


@contextmanager
def _arrays(folder: Path) -> Iterator[Any]:
    try:
        with (folder / "arrays.npz").open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            yield arrays
    except UserError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, *ARCHIVE_ERRORS) as error:
        raise damaged(folder, repr(error), Description.REMEDY) from None


def find_model_folder(path: Path) -> Path:
    path = path.expanduser()
    for folder in (path / "model", path):
        if (folder / "model.json").is_file():
            return folder
    if (path / "result.json").is_file():
        raise UserError(f"{path} holds no saved model. The warnings in its result.json say if it could not be saved.")
    runs = sorted(found.parents[1] for found in path.glob("*/model/model.json"))
    if len(runs) == 1 and len(list(path.glob("*/result.json"))) <= 1:
        return runs[0] / "model"
    if runs:
        raise UserError(
            f"{path} is a sweep of {len(runs)} runs. Name one of its folders: {listing([run.name for run in runs])}. "
            "Its report says which is recommended."
        )
    raise UserError(f"{path} holds no saved model. Give a finished run's folder: outputs/sweeps/<sweep>/<run>.")
