"""From checked jobs to a new sweep's folder."""

import shlex
import time
from dataclasses import replace
from pathlib import Path

from pipeline.cli import terminal
from pipeline.cli.config.datasets import data_paths
from pipeline.cli.running.datasets import Datasets
from pipeline.cli.running.execution import Execution
from pipeline.cli.running.job import Invocation, Job
from pipeline.cli.running.launchers import Launcher
from pipeline.credentials import without_credentials
from pipeline.errors import UserError
from pipeline.results.data_files import describe_files
from pipeline.results.provenance import git_states
from pipeline.results.sweep_folder import SweepFolder, new_name
from pipeline.tracking.store import is_plain_address, open_store, tracking_uri
from pipeline.tracking.tracker import Tracker


def start_sweep(
    jobs: list[Job], argv: list[str], code_dirs: list[str], project: Path | None, launcher: Launcher | None = None
) -> tuple[int, SweepFolder]:
    """Returns the exit status too. Custom kernels were looked for in `code_dirs`, and git is asked in `project`."""
    datasets, first = Datasets(), jobs[0].config
    path = Path(first.output_dir).expanduser().resolve() / "sweeps" / new_name()
    # Before they are read, so that no edit can slip in between.
    files = describe_files((path for job in jobs for path in data_paths(job.config.dataset).values()), path)
    _refuse_if_no_job_can_start(jobs, datasets)
    check_clusters(jobs)
    output_dir, uri = _output_dir(first.output_dir), tracking_uri(first.tracking.uri)
    # MLflow nests runs only within one experiment, so a sweep over several data sets is named after all of them.
    datasets_name = "+".join(dict.fromkeys(job.facets["dataset"] for job in jobs))[:250]
    with terminal.waiting("Opening the MLflow store"):
        store = open_store(output_dir, uri)
        experiment = first.tracking.experiment or store.ambient_experiment() or datasets_name
        experiment_id = store.experiment_id(experiment)
    tracking = replace(first.tracking, uri=uri and without_credentials(uri))
    jobs = [replace(job, config=replace(job.config, tracking=tracking)) for job in jobs]
    manifest = {
        "origin": {
            "command": shlex.join(["python", "-m", "pipeline", *map(without_credentials, argv)]),
            "directory": str(Path.cwd()),
            "code_dirs": code_dirs,
            "started": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
            "git": git_states(project),
        },
        "experiment": experiment,
        "launcher": launcher and launcher.settings,
        "files": files,
        "jobs": [job.entry() for job in jobs],
    }
    sweep = SweepFolder.create(path, manifest)
    with sweep.claim():
        tracker, again = Tracker(store, experiment_id, sweep), [f"tracking.uri={tracking.uri}"]
        resume_with = [] if is_plain_address(tracking.uri) else again
        return Execution(sweep, jobs, tracker, datasets, Invocation(project), launcher, resume_with).run(), sweep


def check_clusters(jobs: list[Job]) -> None:
    for address in {job.config.cluster.scheduler for job in jobs} - {None}:
        from pipeline.selection.parallel.cluster import connect

        connect(str(address)).close()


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
