"""`python -m pipeline resume`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.cli import terminal
from pipeline.cli.commands.parsing import add_trust, command_parser, parse_with_changes
from pipeline.cli.config.launcher import PREFIX, stored_launcher
from pipeline.cli.config.schema import READING_KEYS
from pipeline.credentials import without_credentials
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.results.sweep_folder import SweepFolder

KEYS = ("n_jobs", "memory_gb", "tracking.uri", "tracking.experiment", "cluster.scheduler", f"{PREFIX}*", *READING_KEYS)


def run_resume(argv: list[str]) -> int:
    description = "Finish a sweep that was interrupted, try its failed jobs again, and upload what MLflow lacks."
    parser = command_parser("resume", description)
    parser.add_argument("sweep", metavar="SWEEP", type=Path)
    parser.add_argument("--no-launcher", action="store_true", help="run the jobs in this process")
    add_trust(parser)
    options, changes = parse_with_changes(parser, argv, KEYS)
    typed = [without_credentials(word) for word in argv if word.partition("=")[0] in changes or word == "--no-launcher"]

    from pipeline.cli.running.datasets import Datasets
    from pipeline.cli.running.execution import Execution
    from pipeline.cli.running.job import Invocation, Job
    from pipeline.cli.running.launchers import Launcher
    from pipeline.cli.running.start import check_clusters
    from pipeline.results.data_files import unchanged_file
    from pipeline.results.sweep_folder import SweepFolder
    from pipeline.tracking.store import open_store
    from pipeline.tracking.tracker import Tracker

    sweep = SweepFolder.at(options.sweep)
    manifest, uri = sweep.manifest, _tracking_uri(sweep, changes)
    experiment = changes.pop("tracking.experiment", None) or manifest["experiment"]
    launching = {key.removeprefix(PREFIX): changes.pop(key) for key in list(changes) if key.startswith(PREFIX)}
    if launching and (options.no_launcher or not manifest["launcher"]):
        raise UserError(f"{PREFIX}{next(iter(launching))} has no effect, because these jobs run without a launcher.")
    with sweep.claim():
        missing = [number for number, run in enumerate(sweep.runs) if run.record() is None]
        for number in missing:
            with sweep.claim(number):  # A launcher's processes can outlive the command that started them.
                pass
        for path in manifest["files"] if missing else ():
            unchanged_file(path, manifest["files"], sweep.path)
        launcher = None
        if missing and manifest["launcher"] and not options.no_launcher:
            launcher = Launcher(stored_launcher(manifest["launcher"], _first_config(sweep), launching, options.trust))
        invocation = Invocation(_project(sweep), options.trust, _without_stored_cluster(sweep, missing, changes))
        jobs = [Job.stored(sweep, number, invocation) for number in missing]
        check_clusters(jobs)
        terminal.inform(f"{len(sweep.runs) - len(missing)} of {len(sweep.runs)} jobs are finished.")
        with terminal.waiting("Opening the MLflow store"):
            store = open_store(sweep.output_dir, uri)
            tracker = Tracker(store, store.experiment_id(experiment), sweep)
        status = Execution(sweep, jobs, tracker, Datasets(), invocation, launcher, typed).run()
        return status or int(tracker.problem is not None)


def _first_config(sweep: "SweepFolder") -> dict[str, Any]:
    return dict(sweep.manifest["jobs"][0]["config"])


def _project(sweep: "SweepFolder") -> Path | None:
    """Git is asked only where the user is, and only if the sweep was started there."""
    here = Path.cwd()
    return here if str(here) == sweep.manifest["origin"]["directory"] and not here.is_relative_to(sweep.path) else None


def _without_stored_cluster(sweep: "SweepFolder", numbers: list[int], changes: dict[str, Any]) -> dict[str, Any]:
    """What a Dask scheduler sends back is unpickled, so only the user may name one."""
    addresses = (sweep.manifest["jobs"][number]["config"].get("cluster", {}).get("scheduler") for number in numbers)
    if "cluster.scheduler" not in changes and (address := next(filter(None, addresses), None)):
        again = shlex.quote(f"cluster.scheduler={address}")
        terminal.warn(f"The jobs run here, with the same results. To use the sweep's Dask cluster again, add {again}.")
    return {"cluster.scheduler": None} | changes


def _tracking_uri(sweep: "SweepFolder", changes: dict[str, Any]) -> str | None:
    """The stored address has no credentials, so the environment may supply them."""
    from pipeline.tracking.store import is_plain_address

    stored, ambient = _first_config(sweep)["tracking"]["uri"], os.environ.get("MLFLOW_TRACKING_URI", "")
    if "tracking.uri" in changes or without_credentials(ambient) == stored:
        return changes.pop("tracking.uri", ambient) or None
    if not is_plain_address(stored):
        raise UserError(
            "The sweep's tracking address has options or a scheme that could load code. If you trust it, add "
            f"{shlex.quote(f'tracking.uri={stored}')}. To track in the output folder, add tracking.uri=null."
        )
    return None if stored is None else str(stored)
