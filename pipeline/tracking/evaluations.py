"""An evaluation as an MLflow run of its own, which names the run whose model it scored."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.comparison.runs import FAILED, LEAKED
from pipeline.errors import UserError
from pipeline.results.breakdown import SeparateTest
from pipeline.results.evaluation import FILE, Evaluation
from pipeline.support.interrupts import interrupts_held
from pipeline.tracking import cause, entries, markdown, summaries, view
from pipeline.tracking.runs import Runs, State
from pipeline.tracking.store import Destination, Store

if TYPE_CHECKING:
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
            evaluated = evaluation.evaluated_run_id
            subject = runs.state(evaluated) if evaluated and store.has_run(evaluated) else None
            run_id = runs.create(_name(evaluation, subject))
            runs.log(run_id, metrics, params)
            summaries.update(runs, runs.state(run_id), {key: text for key, text in tags.items() if text})
            for path in files:
                if path.name == FILE:
                    evaluation.model_copy(update={"mlflow_run_id": run_id}).write(path)
            runs.upload(run_id, files)
            runs.close(run_id, "FINISHED")
            if found.failed and subject:
                _mark(runs, subject, evaluation.warnings[0])
            view.install(runs)
            return run_id
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"MLflow did not take it ({cause(error)}).") from None


def _name(evaluation: Evaluation, subject: State | None) -> str:
    tags = subject.tags if subject else {}
    model = f"{tags['sweep']} #{tags[entries.JOB_TAG]}" if "sweep" in tags else Path(evaluation.model).name
    return f"{model} evaluation on {Path(evaluation.data).name}"


def experiment_of(store: Store, run_id: str | None) -> str | None:
    """Its name, if the store has that run."""
    if not (run_id and store.has_run(run_id)):
        return None
    client = store.client()
    return str(client.get_experiment(client.get_run(run_id).info.experiment_id).name)


def _mark(runs: Runs, run: State, failure: str) -> None:
    """The run's folder stays as it is, but MLflow must no longer recommend it."""
    store, verdict = runs.store, LEAKED if run.tags.get("verdict") == LEAKED else FAILED
    summaries.update(runs, run, entries.verdict_tags(verdict), failure)
    if run.tags.get("recommended") == "true" and store.has_run(parent := run.tags[entries.PARENT_TAG], whole=False):
        state, job = runs.state(parent), f"#{run.tags[entries.JOB_TAG]}"
        summaries.fail_sweep(runs, state, f"{FAILED}: {job}", f"{job}: {failure}")
    for version in store.client().search_model_versions(f"run_id = '{run.run_id}'"):
        mark_version(runs, version)


def mark_version(runs: Runs, version: "ModelVersion") -> str | None:
    """Returns the headline if its run has failed: in its control, on its own test set, or in an evaluation since."""
    client, tags = runs.store.client(), runs.state(str(version.run_id)).tags
    later = summaries.later_failures(runs).get(str(version.run_id))
    if (failure := summaries.own_failure(tags) or later) is None:
        return None
    marks = {"verdict": LEAKED if tags.get("verdict") == LEAKED else FAILED}
    if later or tags.get("validation") == "failed":
        marks["validation"] = "failed"
    for key, value in marks.items():
        client.set_model_version_tag(version.name, version.version, key, value)
    if not version.description:
        client.update_model_version(version.name, version.version, markdown.escaped(failure))
    return failure
