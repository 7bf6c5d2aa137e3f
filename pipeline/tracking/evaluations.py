"""An evaluation as an MLflow run of its own, which names the run whose model it scored."""

import time
from collections.abc import Sequence
from pathlib import Path

from mlflow.entities import RunTag

from pipeline.errors import UserError
from pipeline.interrupts import interrupts_held
from pipeline.results.evaluation import FILE, Evaluation
from pipeline.results.findings import SeparateTest
from pipeline.tracking import entries
from pipeline.tracking.store import Store, cause


def log_evaluation(
    store: Store, experiment: str, evaluation: Evaluation, found: SeparateTest, files: Sequence[Path]
) -> None:
    """Its score is `test_score`, so that a search for the best `score` never finds it."""
    client = store.client()
    tags = {
        "mlflow.source.name": "kernelsweep",
        "evaluated_run": evaluation.evaluated_run_id,
        "metric": evaluation.metric,
        "validation": entries.validation(found) if evaluation.nested else None,
        "verdict": "failed validation" if found.failed else "evaluation",
        "warnings": "\n".join(evaluation.warnings),
        entries.POSITION_TAG: time.strftime("%Y-%m-%d_%H-%M-%S"),
    }
    values = entries.of_test_set(found) | {"nested_score": evaluation.nested and evaluation.nested.mean}
    metrics = entries.as_metrics([(name, value, 0) for name, value in values.items()], int(evaluation.finished * 1000))
    params = entries.params({name: getattr(evaluation, name) for name in ("model", "data", "rows", "command")})
    try:
        with interrupts_held():
            name = f"evaluation on {Path(evaluation.data).name}"[:250]
            run = client.create_run(_experiment_id(store, experiment, evaluation), run_name=name)
            run_id = run.info.run_id
            store.keep_artifacts(run)
            shown = [RunTag(key, text[: entries.MAX_VALUE_LENGTH]) for key, text in tags.items() if text]
            client.log_batch(run_id, metrics, list(params), shown)
            for path in files:
                if path.name == FILE:
                    evaluation.model_copy(update={"mlflow_run_id": run_id}).write(path)
                store.upload(run_id, path)
            client.set_terminated(run_id)
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"MLflow did not take it ({cause(error)}).") from None


def _experiment_id(store: Store, name: str, evaluation: Evaluation) -> str:
    if evaluation.evaluated_run_id and store.has_run(evaluation.evaluated_run_id):
        return str(store.client().get_run(evaluation.evaluated_run_id).info.experiment_id)
    return store.experiment_id(name)
