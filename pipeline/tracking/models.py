"""Saved models in MLflow: logged with their runs, registered by name, and fetched again."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.artifacts import download_artifacts
from mlflow.entities import LoggedModel, LoggedModelOutput, LoggedModelStatus, Metric, Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from pipeline.errors import UserError
from pipeline.tracking.environment import PYTHON_ENV, write_environment
from pipeline.tracking.pyfunc import write_mlmodel
from pipeline.tracking.store import Store, cause

SCORES = ("score", "score_low", "score_high")
SHOWN_PARAMS = ("dataset", "learner", "kernel", "solver", "search.metric")
VERSION_TAGS = ["final_model", "verdict", "converged"]
VERSIONS_TAG = "mlflow.modelVersions"  # Where the Models tab looks for a model's registered names.
REGISTERED = re.compile(r"models:/(?P<name>[^/]+?)(/(?P<version>\d+)|@(?P<alias>[^/@]+))")


def logged_model(store: Store, run: Run) -> LoggedModel | None:
    own = f"source_run_id = '{run.info.run_id}'"
    return next(iter(store.client().search_logged_models([run.info.experiment_id], own)), None)


def log_model(store: Store, run_id: str, saved: Path) -> str:
    """A run's model, as the Models tab lists them. It may be repeated. Returns the model's id."""
    client = store.client()
    run = client.get_run(run_id)
    if (model := logged_model(store, run)) is None:
        name = re.sub(r"""[/:.%"']""", "_", run.info.run_name)
        params = {key: run.data.params[key] for key in SHOWN_PARAMS if key in run.data.params}
        model = client.create_logged_model(run.info.experiment_id, name, run_id, params=params)
    if model.status == LoggedModelStatus.READY:
        return str(model.model_id)
    store.keep_artifacts(model)
    with TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(saved, Path(scratch, "model"), copy_function=shutil.copyfile))
        copy.chmod(0o700)
        if not (copy / PYTHON_ENV).exists():  # Format 1 has none.
            write_environment(copy)
        write_mlmodel(copy, run_id=run_id, model_id=model.model_id)
        client.log_model_artifacts(model.model_id, str(copy))
    if not (run.outputs and run.outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])
    # The run's own entries again, so that its history gets no second point.
    scores = [one for name in SCORES for one in client.get_metric_history(run_id, name)[-1:]]
    client.log_batch(run_id, [Metric(one.key, one.value, one.timestamp, 0, model.model_id) for one in scores])
    client.finalize_logged_model(model.model_id, "READY")
    return str(model.model_id)


def check_name(name: str) -> None:
    if not name.strip() or re.search(r"[/:@]", name):
        raise UserError(f"{name!r} cannot name a registered model. It must not be blank, or contain /, : or @.")


def register(store: Store, run_id: str, name: str) -> str:
    """Returns the address of the model's version under that name, which is new unless it is the latest already."""
    check_name(name)
    client = store.client()
    try:
        with TemporaryDirectory() as scratch:
            model_id = log_model(store, run_id, download_model(store, run_id, Path(scratch)))
        try:
            client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        versions = client.get_registered_model(name).latest_versions or []
        latest = max(versions, key=lambda one: int(one.version), default=None)
        if latest is None or latest.run_id != run_id:
            latest = _new_version(store, name, run_id, model_id)
    except MlflowException as error:
        raise UserError(f"MLflow could not register run {run_id} as {name!r} ({cause(error)}).") from None
    return f"models:/{name}/{latest.version}"


def _new_version(store: Store, name: str, run_id: str, model_id: str) -> ModelVersion:
    client = store.client()
    model, tags = client.get_logged_model(model_id), client.get_run(run_id).data.tags
    about = {key: tags[key] for key in VERSION_TAGS if key in tags}
    # By its place: a database's registry would look up a model's id in MLflow's global store, not in ours.
    version = client.create_model_version(name, model.artifact_location, run_id, about, model_id=model_id)
    listed = [*json.loads(model.tags.get(VERSIONS_TAG, "[]")), {"name": name, "version": version.version}]
    client.set_logged_model_tags(model_id, {VERSIONS_TAG: json.dumps(listed)})
    return version


def download_model(store: Store, address: str, destination: Path) -> Path:
    """`address` is a run's id, models:/NAME/VERSION or models:/NAME@ALIAS."""
    client = store.client()
    try:
        if found := REGISTERED.fullmatch(address):
            version = _version(store, found)
            place = client.get_model_version_download_uri(version.name, version.version)
            return Path(download_artifacts(place, dst_path=str(destination), tracking_uri=store.uri))
        return Path(client.download_artifacts(address, "model", str(destination)))
    except (MlflowException, OSError) as error:
        hint = "" if found else "; a sweep's parent run never has one"
        raise UserError(f"MLflow has no model for {'' if found else 'run '}{address}{hint}. {error}") from None


def download_run(store: Store, address: str, destination: Path) -> Path:
    """As `download_model`, but with the rest of the run's folder around the model, if the store has it."""
    client, run_id = store.client(), address
    with suppress(MlflowException, OSError):
        if found := REGISTERED.fullmatch(address):
            run_id = _version(store, found).run_id or ""
        if {"result.json", "model"} <= {item.path for item in client.list_artifacts(run_id)}:
            return Path(client.download_artifacts(run_id, "", str(destination))) / "model"
    return download_model(store, address, destination)


def _version(store: Store, address: re.Match[str]) -> ModelVersion:
    if address["alias"]:
        return store.client().get_model_version_by_alias(address["name"], address["alias"])
    return store.client().get_model_version(address["name"], address["version"])
