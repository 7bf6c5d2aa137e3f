"""The main command: check everything, then run each job under one parent run and summarise."""

import secrets
import time
from pathlib import Path

from pipeline.cli.arguments import Arguments
from pipeline.cli.composition import Composed
from pipeline.cli.datasets import Datasets
from pipeline.cli.job import Job, run_job
from pipeline.cli.launch import launch
from pipeline.cli.progress import sweep_progress
from pipeline.cli.settings import resolve
from pipeline.cli.summary import print_summary
from pipeline.errors import UserError
from pipeline.tracking.runs import tracked_run
from pipeline.tracking.store import open_store


class _JobsFailed(Exception):
    pass


def run_sweep(arguments: Arguments, composed: list[Composed]) -> int:
    """Returns the exit status."""
    configs = resolve([job.config for job in composed])
    jobs = [Job(number, config, composed[number].varied) for number, config in enumerate(configs)]
    datasets = Datasets()
    _refuse_if_no_job_can_start(jobs, datasets)
    output_dir, tracking = _output_dir(configs[0].output_dir), configs[0].tracking
    sweep = output_dir / "sweeps" / f"{time.strftime('%Y-%m-%d_%H-%M-%S')}-{secrets.token_hex(3)}"
    # MLflow nests runs only within one experiment, so a sweep over several data sets is named after all of them.
    experiment = tracking.experiment or "+".join(dict.fromkeys(job.facets["dataset"] for job in jobs))[:250]
    status = 0
    with sweep_progress(len(jobs)) as progress:
        store = open_store(output_dir, tracking.uri)
        try:
            with tracked_run(
                store, store.experiment_id(experiment), f"sweep {sweep.name}", {"folder": str(sweep)}
            ) as parent:
                parent.log_config({"jobs": len(jobs), "overrides": " ".join(arguments.overrides) or None})
                launch(arguments, sweep, lambda number: run_job(jobs[number], sweep, parent, datasets, progress))
                if failed := sum(job.folder(sweep).failure() is not None for job in jobs):
                    raise _JobsFailed(f"{failed} of {len(jobs)} jobs failed.")
        except _JobsFailed:
            status = 1
    print_summary(jobs, sweep, datasets.warned)
    return status


def _refuse_if_no_job_can_start(jobs: list[Job], datasets: Datasets) -> None:
    """A wrong path or column then leaves no failed runs behind. One bad file among good ones fails on its own."""
    errors = []
    for job in jobs:
        try:
            job.prepare(datasets)
            return
        except UserError as error:
            errors.append(error)
    raise errors[0]


def _output_dir(name: str) -> Path:
    folder = Path(name).expanduser().resolve()
    try:
        (folder / "sweeps").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Set output_dir to another folder.") from None
    return folder
