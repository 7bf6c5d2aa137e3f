"""Saved models in MLflow: registered by name, and fetched again."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from mlflow.artifacts import download_artifacts
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from pipeline.errors import UserError
from pipeline.results.run_folder import RunFolder
from pipeline.tracking import cause
from pipeline.tracking.client import own_environment
from pipeline.tracking.entries import JOB_TAG, PARENT, ROWS_TAG, SWEEP_TAG, WITHHELD, identifier
from pipeline.tracking.evaluations import mark_version
from pipeline.tracking.runs import Runs
from pipeline.tracking.store import Store
from pipeline.tracking.tracker import log_model

VERSION_TAGS = ["final_model", "verdict", "validation", "converged"]
VERSIONS_TAG = "mlflow.modelVersions"  # Where the Models tab looks for a model's registered names.
REGISTERED = re.compile(r"models:/(?P<name>[^/]+?)(/(?P<version>\w+)|@(?P<alias>[^/@]+))/?")
LOGGED = re.compile(r"models:/(?P<id>m-[0-9a-f]+)/?")
OF_A_RUN = re.compile(r"(runs:/)?(?P<id>[0-9a-f]{32})(/model)?/?")
ADDRESSES = "models:/NAME/VERSION, models:/NAME/latest, models:/NAME@ALIAS, models:/m-ID or runs:/ID/model"


class Fetched(NamedTuple):
    run_id: str
    saved: Path


class Registered(NamedTuple):
    address: str
    failure: str | None  # Of its control or of a validation.


def check_name(name: str) -> None:
    if not name.strip() or re.search(r"[/:@]", name):
        raise UserError(f"{name!r} cannot name a registered model. It must not be blank, or contain /, : or @.")


def register(store: Store, run_id: str, name: str, saved: Path) -> Registered:
    """The version under that name is new unless it is the latest already. `saved` is the run's model."""
    check_name(name)
    client = store.client()
    try:
        runs = Runs(store, client.get_run(run_id).info.experiment_id)
        if (model_id := log_model(runs, run_id, saved)) is None:
            raise UserError(f"MLflow at {store.address} has no logged models. Registering needs MLflow 3.")
        try:
            client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        latest = _latest(store, name)
        if latest is None or latest.run_id != run_id:
            latest = _new_version(store, name, run_id, model_id)
        failure = mark_version(runs, latest)
    except (MlflowException, OSError) as error:
        raise UserError(f"MLflow could not register run {run_id} as {name!r} ({cause(error)}).") from None
    return Registered(f"models:/{name}/{latest.version}", failure)


def _latest(store: Store, name: str, stage: str = "latest") -> ModelVersion | None:
    versions = store.client().get_registered_model(name).latest_versions or []
    staged = [one for one in versions if stage.lower() in ("latest", str(one.current_stage).lower())]
    return max(staged, key=lambda one: int(one.version), default=None)


def _new_version(store: Store, name: str, run_id: str, model_id: str) -> ModelVersion:
    client = store.client()
    model, tags = client.get_logged_model(model_id), client.get_run(run_id).data.tags
    about = {key: tags[key] for key in VERSION_TAGS if key in tags}
    # By its place: a database's registry would look up a model's id in MLflow's global store, not in ours.
    version = client.create_model_version(name, model.artifact_location, run_id, about, model_id=model_id)
    listed = [*json.loads(model.tags.get(VERSIONS_TAG, "[]")), {"name": name, "version": version.version}]
    client.set_logged_model_tags(model_id, {VERSIONS_TAG: json.dumps(listed)})
    return version


def fetch(store: Store, address: str, output_dir: Path, destination: Path) -> Fetched:
    """The model of a run's id or of a models:/ or runs:/ address, with the rest of its run's folder where possible.

    A remote store has no rows, so that folder is looked for in `output_dir` too.
    """
    client = store.client()
    try:
        run_id, place = _resolved(store, address)
        if run_id and store.has_run(run_id, whole=False):
            run = client.get_run(run_id)
            if {"result.json", "model"} <= {item.path for item in client.list_artifacts(run_id)}:
                return Fetched(run_id, Path(client.download_artifacts(run_id, "", str(destination))) / "model")
            if own := _own_model(run, output_dir):
                return Fetched(run_id, own)
            place = place or _place_of_model(store, run)
        if place is None:
            raise UserError(f"MLflow has no model for run {run_id}: the store at {store.address} has no such run.")
        with own_environment(store.uri):
            return Fetched(run_id, Path(download_artifacts(place, dst_path=str(destination), tracking_uri=store.uri)))
    except (MlflowException, OSError) as error:
        raise UserError(f"MLflow has no model for {address} ({cause(error)}).") from None


def _resolved(store: Store, address: str) -> tuple[str, str | None]:
    """The run's id, which is empty if it has none, and the model's place, if the address names a model."""
    client = store.client()
    if found := OF_A_RUN.fullmatch(address):
        return found["id"], None
    if found := LOGGED.fullmatch(address):
        model = client.get_logged_model(found["id"])
        return model.source_run_id or "", model.artifact_location
    if not (found := REGISTERED.fullmatch(address)):
        raise UserError(f"{address} is not the address of a model. Write {ADDRESSES}.")
    if found["alias"]:
        version = client.get_model_version_by_alias(found["name"], found["alias"])
    elif found["version"].isdecimal():
        version = client.get_model_version(found["name"], found["version"])
    elif (version := _latest(store, found["name"], found["version"])) is None:
        raise UserError(f"The model {found['name']!r} has no version {found['version']!r}. Write {ADDRESSES}.")
    return version.run_id or "", client.get_model_version_download_uri(version.name, version.version)


def _own_model(run: Run, output_dir: Path) -> Path | None:
    sweep, job = (identifier(run.data.tags.get(tag, "")) for tag in (SWEEP_TAG, JOB_TAG))
    for folder in map(RunFolder, (output_dir / "sweeps" / sweep).glob(f"{job}-*")):
        if folder.model.is_dir() and (record := folder.record()) and record.mlflow_run_id == run.info.run_id:
            return folder.model
    return None


def _place_of_model(store: Store, run: Run) -> str:
    if model := Runs(store, run.info.experiment_id).model(run.info.run_id):
        return str(model.artifact_location)
    if run.data.tags.get(ROWS_TAG) == WITHHELD:
        reason = "Its model was not uploaded, since it holds rows. Give its folder, or have its owner register it."
    elif run.data.tags.get(JOB_TAG) == PARENT:
        reason = "A sweep's parent run never has one. Name one of its jobs."
    else:
        reason = "Name a job that has finished."
    raise UserError(f"MLflow has no model for run {run.info.run_id}. {reason}")
