"""MLflow's runs, read and written as plain data, so that only the worker need load MLflow."""

import itertools
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pipeline.tracking.store import Store
from pipeline.tracking.worker import delegated

if TYPE_CHECKING:
    from mlflow.entities import LoggedModel, Run

MAX_VALUE_LENGTH = 6000  # Of a param or a tag.
SOURCE_TAG, SOURCE = "mlflow.source.name", "kernelsweep"
OURS = f"tags.`{SOURCE_TAG}` = '{SOURCE}'"  # As a condition of a search.
SCORES = ("score", "score_low", "score_high", "test_score")
SHOWN_PARAMS = ("dataset", "learner", "kernel", "solver", "search.metric")
Texts = Mapping[str, str]


class Metric(NamedTuple):
    key: str
    value: float
    milliseconds: int
    step: int


class State(NamedTuple):
    run_id: str
    status: str
    is_deleted: bool
    tags: dict[str, str]
    params: dict[str, str]
    metrics: dict[str, float]


@dataclass(frozen=True)
class Runs:
    """Those of one experiment."""

    store: Store
    experiment_id: str

    @delegated
    def experiment_tags(self) -> dict[str, str]:
        return dict(self.store.client().get_experiment(self.experiment_id).tags)

    @delegated
    def offer_tags(self, of_runs: Mapping[str, Texts], of_experiment: Texts) -> None:
        """The experiment gets its own last, so they are there only once every run has been tagged."""
        from mlflow.entities import RunTag
        from mlflow.exceptions import MlflowException

        client = self.store.client()
        # A store may be read-only, and on a shared server only the experiment's owner may be allowed to.
        with suppress(MlflowException):
            for run_id, tags in of_runs.items():
                client.log_batch(run_id, tags=[RunTag(*entry) for entry in _cut(tags).items()])
            for key, text in of_experiment.items():
                client.set_experiment_tag(self.experiment_id, key, text)

    @delegated
    def search(self, *conditions: str) -> list[State]:
        search = partial(self.store.client().search_runs, [self.experiment_id], " and ".join(conditions))
        pages = [search()]
        while pages[-1].token:
            pages.append(search(page_token=pages[-1].token))
        return list(map(_state, itertools.chain(*pages)))

    @delegated
    def state(self, run_id: str) -> State:
        return _state(self.store.client().get_run(run_id))

    @delegated
    def create(self, name: str, tags: Texts | None = None) -> str:
        own = _cut({SOURCE_TAG: SOURCE, **(tags or {})})
        run = self.store.client().create_run(self.experiment_id, tags=own, run_name=name[:250])
        self.store.keep_artifacts(run)
        return str(run.info.run_id)

    @delegated
    def reopen(self, run_id: str) -> None:
        self.store.client().update_run(run_id, "RUNNING")

    @delegated
    def close(self, run_id: str, status: str) -> None:
        self.store.client().set_terminated(run_id, status)

    @delegated
    def log(
        self, run_id: str, metrics: Sequence[Metric] = (), params: Texts | None = None, tags: Texts | None = None
    ) -> None:
        from mlflow import entities

        self.store.client().log_batch(
            run_id,
            [entities.Metric(*metric) for metric in metrics],
            [entities.Param(*entry) for entry in _cut(params).items()],
            [entities.RunTag(*entry) for entry in _cut(tags).items()],
        )

    @delegated
    def delete_tag(self, run_id: str, key: str) -> None:
        self.store.client().delete_tag(run_id, key)

    @delegated
    def log_dataset(self, run_id: str, name: str, digest: str, profile: str) -> None:
        from mlflow.entities import Dataset, DatasetInput

        dataset = Dataset(name, digest, "code", '{"tags": {}}', profile=profile)
        self.store.client().log_inputs(run_id, [DatasetInput(dataset)])

    @delegated
    def upload(self, run_id: str, paths: Sequence[Path]) -> None:
        """Files and folders, each under its own name."""
        client = self.store.client()
        for path in paths:
            if path.is_dir():
                client.log_artifacts(run_id, str(path), path.name)
            else:
                client.log_artifact(run_id, str(path))

    @delegated
    def upload_contents(self, run_id: str, folder: Path) -> None:
        self.store.client().log_artifacts(run_id, str(folder))

    def model(self, run_id: str) -> "LoggedModel | None":
        own = f"source_run_id = '{run_id}'"
        return next(iter(self.store.client().search_logged_models([self.experiment_id], own)), None)

    @delegated
    def begin_model(self, run_id: str) -> tuple[str, bool] | None:
        """The id of the run's model, and whether it is complete. A server older than MLflow 3 has no logged models."""
        from mlflow.exceptions import MlflowException

        client = self.store.client()
        try:
            model = self.model(run_id)
        except MlflowException as error:
            if error.error_code != "ENDPOINT_NOT_FOUND":
                raise
            return None
        if model is None:
            run = client.get_run(run_id)
            name = re.sub(r"""[/:.%"']""", "_", run.info.run_name)
            params = {key: run.data.params[key] for key in SHOWN_PARAMS if key in run.data.params}
            model = client.create_logged_model(self.experiment_id, name, run_id, params=params)
        if not (is_complete := model.status == "READY"):
            self.store.keep_artifacts(model)
        return str(model.model_id), is_complete

    @delegated
    def complete_model(self, run_id: str, model_id: str, folder: Path) -> None:
        from mlflow import entities

        client = self.store.client()
        client.log_model_artifacts(model_id, str(folder))
        if not ((outputs := client.get_run(run_id).outputs) and outputs.model_outputs):
            client.log_outputs(run_id, [entities.LoggedModelOutput(model_id, 0)])
        # The run's own entries again, so that its history gets no second point.
        scores = [one for name in SCORES for one in client.get_metric_history(run_id, name)[-1:]]
        client.log_batch(run_id, [entities.Metric(one.key, one.value, one.timestamp, 0, model_id) for one in scores])
        client.finalize_logged_model(model_id, "READY")


def _cut(texts: Texts | None) -> dict[str, str]:
    return {key: text[:MAX_VALUE_LENGTH] for key, text in (texts or {}).items()}


def _state(run: "Run") -> State:
    info, data = run.info, run.data
    return State(info.run_id, info.status, info.lifecycle_stage == "deleted", data.tags, data.params, data.metrics)
