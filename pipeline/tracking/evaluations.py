"""An evaluation as an MLflow run of its own, which names the run whose model it scored."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.comparison.runs import FAILED, LEAKED
from pipeline.errors import UserError
from pipeline.results.breakdown import SeparateTest
from pipeline.results.evaluation import FILE, Evaluation
from pipeline.support.interrupts import interrupts_held
from pipeline.tracking import cause, entries
from pipeline.tracking.runs import Runs
from pipeline.tracking.store import Destination, Store

if TYPE_CHECKING:
    from mlflow.entities import Run
    from mlflow.entities.model_registry import ModelVersion


def log_evaluation(destination: Destination, evaluation: Evaluation, found: SeparateTest, files: Sequence[Path]) -> str:
    """Returns its run's id. Its score is `test_score`, so that a search for the best `score` never finds it."""
    store, runs = destination.store, Runs(destination.store, destination.experiment_id)
    tags = {
        "evaluated_run": evaluation.evaluated_run_id,
        "metric": evaluation.metric,
        "validation": evaluation.validation,
        "verdict": FAILED if found.failed else "evaluation",
        "warnings": "\n".join(evaluation.warnings),
        entries.POSITION_TAG: time.strftime("%Y-%m-%d_%H-%M-%S"),
    }
    values = entries.of_test_set(found) | {"nested_score": evaluation.nested and evaluation.nested.mean}
    metrics = entries.as_metrics([(name, value, 0) for name, value in values.items()], int(evaluation.finished * 1000))
    params = entries.params({name: getattr(evaluation, name) for name in ("model", "data", "rows", "command")})
    try:
        with interrupts_held():
            run_id = runs.create(f"evaluation on {Path(evaluation.data).name}")
            runs.log(run_id, metrics, params, {key: text for key, text in tags.items() if text})
            for path in files:
                if path.name == FILE:
                    evaluation.model_copy(update={"mlflow_run_id": run_id}).write(path)
            runs.upload(run_id, files)
            runs.close(run_id, "FINISHED")
            if found.failed and evaluation.evaluated_run_id and store.has_run(evaluation.evaluated_run_id):
                _mark(store, store.client().get_run(evaluation.evaluated_run_id), evaluation.warnings[0])
            return run_id
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"MLflow did not take it ({cause(error)}).") from None


def experiment_of(store: Store, run_id: str | None) -> str | None:
    """Its name, if the store has that run."""
    if not (run_id and store.has_run(run_id)):
        return None
    client = store.client()
    return str(client.get_experiment(client.get_run(run_id).info.experiment_id).name)


def later_failures(runs: Runs) -> dict[str, str]:
    """The headlines of the evaluations that have failed, by the run that they are about."""
    failed = runs.search("tags.validation = 'failed'", "tags.evaluated_run != ''")
    return {run.tags["evaluated_run"]: _headline(run.tags) for run in failed}


def failure_of(store: Store, run: "Run") -> str | None:
    """In its control, on its own test set, or in an evaluation since."""
    if run.data.tags.get("validation") == "failed" or run.data.tags.get("verdict") == LEAKED:
        return _headline(run.data.tags)
    return later_failures(Runs(store, run.info.experiment_id)).get(run.info.run_id)


def _headline(tags: Mapping[str, str]) -> str:
    return tags.get("warnings", FAILED).partition("\n")[0]


def _mark(store: Store, run: "Run", failure: str) -> None:
    """The run's folder stays as it is, but MLflow must no longer recommend it."""
    client, tags = store.client(), run.data.tags
    Runs(store, run.info.experiment_id).log(run.info.run_id, tags=entries.verdict_tags(FAILED))
    if tags.get("recommended") == "true" and store.has_run(parent := tags["mlflow.parentRunId"], whole=False):
        client.set_tag(parent, "verdict", f"{FAILED}: {run.info.run_name}")
    for version in client.search_model_versions(f"run_id = '{run.info.run_id}'"):
        mark_version(store, version, failure)


def mark_version(store: Store, version: "ModelVersion", failure: str) -> None:
    client = store.client()
    for key, value in (("verdict", FAILED), ("validation", "failed")):
        client.set_model_version_tag(version.name, version.version, key, value)
    if not version.description:
        client.update_model_version(version.name, version.version, failure)
